"""Builds the Stack of an OpenStackCluster, from four sections that can each fail without the others.

A new cluster gets nothing until all of its spec can be applied. In a running one, a section whose settings are
wrong is frozen: its resources are neither changed nor deleted, and the others take them from the status.
"""

import functools
from collections.abc import Callable
from enum import Enum, auto
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.clusterapi.api import fields
from moorage.frontends.clusterapi.api.objects import OpenStackCluster
from moorage.frontends.clusterapi.api.specs.cluster import BastionSpec, ClusterSpec
from moorage.frontends.clusterapi.api.specs.machine import MachineSpec
from moorage.frontends.clusterapi.api.specs.references import Image, NamedReference
from moorage.frontends.clusterapi.api.statuses import InstanceStatus
from moorage.frontends.clusterapi.related import RelatedObjects
from moorage.frontends.clusterapi.stacks import adoption, endpoint, networks, references, rules, servers
from moorage.frontends.clusterapi.stacks.adoption import BASTION, BASTION_ADDRESS, ENDPOINT
from moorage.frontends.clusterapi.stacks.endpoint import EndpointBuilder
from moorage.frontends.clusterapi.stacks.members import Membership
from moorage.frontends.clusterapi.stacks.names import CapoNames
from moorage.frontends.clusterapi.stacks.networks import BorrowedNetwork, ClusterNetworks
from moorage.frontends.clusterapi.stacks.ports import ClusterDefaults
from moorage.frontends.shared.infrastructure import part
from moorage.frontends.shared.infrastructure.groups import security_group
from moorage.frontends.shared.infrastructure.machine import machine
from moorage.frontends.shared.infrastructure.network import network
from moorage.frontends.shared.infrastructure.part import Id, Part
from moorage.model import owners
from moorage.model.balancer import FLOATING, Address
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.neutron import FLOATING_IP, NETWORK, PORT, ROUTER, SECURITY_GROUP, SUBNET, TRUNK
from moorage.model.kinds.nova import SERVER
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner, digest
from moorage.model.outcome import Halt, Problem
from moorage.model.refs import Ref
from moorage.model.snapshot import Snapshot
from moorage.model.stack import PortAddress, Stack
from moorage.plan.problems import attempt

T = TypeVar("T")


class StackSection(Enum):
    """A part of the Stack that is built, or frozen, as a whole."""

    NETWORK = auto()
    GROUPS = auto()
    BASTION = auto()
    ENDPOINT = auto()


# After an edit of one of its fixed fields, a section is frozen.
_FIXED_FIELDS = {
    StackSection.NETWORK: {
        "managedSubnets",
        "network",
        "subnets",
        "router",
        "externalNetwork",
        "enableExternalNetwork",
    },
    StackSection.GROUPS: {"managedSecurityGroups"},
    StackSection.BASTION: set(),
    StackSection.ENDPOINT: endpoint.FIXED_FIELDS,
}
_ALL_KINDS = owners.OPENSTACK_CLUSTER.kinds
_KINDS = {
    StackSection.NETWORK: (NETWORK, SUBNET, ROUTER),
    StackSection.GROUPS: (SECURITY_GROUP,),
    StackSection.BASTION: (SERVER, VOLUME, TRUNK, PORT),
    StackSection.ENDPOINT: (LOAD_BALANCER,),
}
_ADDRESS_KEYS = {StackSection.BASTION: BASTION_ADDRESS, StackSection.ENDPOINT: ENDPOINT}


class BuiltCluster(Struct, frozen=True):
    """A Stack, and what its status needs besides the Report."""

    stack: Stack
    networks: ClusterNetworks
    balancer_network: BorrowedNetwork | None  # if it is not the cluster's
    membership: Membership | None
    frozen: frozenset[StackSection]
    whole: bool  # all of the spec could be applied


def names_of(target: OpenStackCluster) -> CapoNames:
    return CapoNames(target.metadata.namespace, target.cluster_name, target.spec.tags)


def bastion_key(spec: ClusterSpec) -> str:
    """Returns the bastion's key. It follows the spec, so that an edit makes a new bastion and the old one goes."""
    bastion = spec.bastion or BastionSpec()
    return "b-" + digest(msgspec.json.encode((bastion.spec, bastion.availability_zone)).decode(), 8)


def teardown(target: OpenStackCluster, owner: Owner, related: RelatedObjects, snapshot: Snapshot) -> Stack:
    """Returns the Stack that wants nothing. It has the claims on what CAPO made, and the addresses to keep."""
    spec, names, namespace = target.spec, names_of(target), target.metadata.namespace
    found = adoption.pointers(target, names, related.machines_of(namespace, target.cluster_name), snapshot)
    claims = adoption.claims(target, names, found)

    record, published = related.capos_record(namespace, names.bastion), target.status.bastion
    server_ids, port_ids = servers.pointers(
        InstanceStatus(resources=published.resources) if published else None,
        record.status if record else None,
    )
    server_ids = [*found[BASTION], *server_ids]
    bastion = (spec.bastion and spec.bastion.spec) or MachineSpec(NamedReference(), Image())
    claims += servers.claims(snapshot, bastion_key(spec), names.bastion, bastion, server_ids, port_ids)

    # As with CAPO, an address that the spec names is the user's, even if we allocated it.
    named = references.address_or_none(spec.api_server.floating_ip.strip())
    keep = [FLOATING, ENDPOINT] if named else []
    named = references.address_or_none(spec.bastion.floating_ip.strip()) if spec.bastion else None
    keep += [BASTION_ADDRESS] if named else []
    claim = adoption.balancer_claim(target, names, found)
    return part.cluster_teardown(owner, _ALL_KINDS, claims=claims, balancer_claim=claim, keep=keep)


class ClusterBuilder:
    """Builds one Stack from one Snapshot."""

    def __init__(
        self, target: OpenStackCluster, owner: Owner, related: RelatedObjects, snapshot: Snapshot
    ) -> None:
        self._target = target
        self._spec = target.spec
        self._status = target.status
        self._owner = owner
        self._related = related
        self._snapshot = snapshot
        self._names = names_of(target)
        self._edited = fields.edited_fields(target)
        self._problems: list[Problem] = []
        self._frozen: set[StackSection] = set()

    def build(self) -> BuiltCluster:
        """Returns the Stack. For a cluster that is not provisioned yet, it raises `Halt` at the first problem."""
        target, snapshot = self._target, self._snapshot
        if refusal := fields.edited(target):
            self._report(refusal)
        resolved = self._section(
            StackSection.NETWORK, lambda: networks.resolve(target, self._names, snapshot)
        )
        resolved = resolved or networks.as_published(self._status)
        groups = self._section(StackSection.GROUPS, lambda: self._groups(resolved))
        bastion = self._section(StackSection.BASTION, lambda: self._bastion(resolved))
        api = EndpointBuilder(target, self._owner, self._names, resolved, self._related, snapshot)
        parts = [
            network(resolved.managed) if resolved.managed else Part(),
            groups or Part(),
            bastion or Part(),
            self._section(StackSection.ENDPOINT, api.part) or api.as_found(self._problems[-1], self._edited),
        ]
        stack = self._stack(sum(parts, Part(problems=tuple(dict.fromkeys(self._problems)))))
        return BuiltCluster(
            stack, resolved, api.own_network, api.membership, frozenset(self._frozen), not self._problems
        )

    def _section(self, section: StackSection, build: Callable[[], T | None]) -> T | None:
        """Returns what `build` does, or None after freezing the section."""
        built = None if self._edited & _FIXED_FIELDS[section] else self._attempt(build)
        if built is None:
            self._frozen.add(section)
        return built

    def _attempt(self, build: Callable[[], T]) -> T | None:
        """Returns what `build` does, or None after reporting why it cannot."""
        built = attempt(build)
        if isinstance(built, Problem):
            self._report(built)
            return None
        return built

    def _report(self, problem: Problem) -> None:
        if not self._status.initialization.provisioned:
            raise Halt(problem)
        self._problems.append(problem)

    def _groups(self, resolved: ClusterNetworks) -> Part:
        """Returns the managed groups, each under its role as key. One with a wrong rule keeps those that it has."""
        if self._spec.managed_security_groups is None:
            return Part()
        bastion, groups = self._spec.bastion_wanted is not None, Part()
        for role in ("controlplane", "worker", *(["bastion"] if bastion else ())):
            wanted = self._attempt(
                functools.partial(rules.of_role, role, self._spec, resolved.cidrs, bastion=bastion)
            )
            groups += security_group(role, self._names.group(role), wanted)
        return groups

    def _bastion(self, resolved: ClusterNetworks) -> Part | None:
        """Returns the bastion, or None if it has to wait for a security group that cannot be made now."""
        bastion, status = self._spec.bastion_wanted, self._status
        if bastion is None:
            return Part()
        if bastion.spec is None:
            raise references.invalid("spec.bastion is enabled, and has no spec.")

        group: Id | None = None
        if StackSection.GROUPS not in self._frozen:
            group = None if self._spec.managed_security_groups is None else Ref("bastion")
        elif status.bastion_security_group:
            group = status.bastion_security_group.id
        elif status.control_plane_security_group:
            return None

        defaults = ClusterDefaults(
            names=self._names,
            location=resolved.location,
            group=group,
            port_security=not (resolved.managed and resolved.managed.port_security is False),
        )
        server = servers.server(
            self._snapshot,
            bastion_key(self._spec),
            self._names.bastion,
            bastion.spec,
            defaults,
            self._related.suppliers.supplies(
                self._target.metadata.namespace, self._names.bastion, bastion.spec
            ),
            zone=bastion.availability_zone,
            user_data=b"",
            path="spec.bastion.spec",
        )
        if resolved.external and not self._spec.bastion_pool:
            floating = Address(
                network_id=resolved.external["id"],
                address=references.address(bastion.floating_ip, "spec.bastion.floatingIP"),
                description=self._names.description,
                tags=self._names.tags,
            )
            server = replace(server, floating=floating)
        # It keeps nothing, so one in ERROR is simply made again.
        return machine(replace(server, floating_key=BASTION_ADDRESS, replace_on_error=True))

    def _stack(self, wanted: Part) -> Stack:
        """Returns the Stack. Frozen sections' kinds are left out, so nothing of theirs is looked for to be deleted."""
        frozen_kinds = {kind for section in self._frozen for kind in _KINDS[section]}
        frozen_addresses = [key for section, key in _ADDRESS_KEYS.items() if section in self._frozen]
        placed = {each.key for each in wanted.addresses}
        found = teardown(self._target, self._owner, self._related, self._snapshot)
        stack = part.stack(
            self._owner,
            (wanted, self._keep_addresses([key for key in frozen_addresses if key not in placed])),
            tuple(kind for kind in _ALL_KINDS if kind not in frozen_kinds),
            claims=(c for c in found.claims if c.kind not in frozen_kinds and c.key not in frozen_addresses),
            balancer_claim=found.balancer_claim,
            keep=found.keep,
        )
        return replace(stack, revision=digest(msgspec.json.encode(self._spec).decode(), 10))

    def _keep_addresses(self, keys: list[str]) -> Part:
        """Names these floating IPs wherever they are attached, since the planner releases any that a Stack omits."""
        status = self._status
        rows = self._snapshot.where(FLOATING_IP, owner=self._owner.tag) if keys else ()
        owned = {mark.key: row["floating_ip_address"] for row in rows for mark in row["marks"]}
        if status.bastion and status.bastion.floating_ip:
            owned.setdefault(BASTION_ADDRESS, status.bastion.floating_ip)
        network_id = status.external_network.id if status.external_network else None
        return Part(
            addresses=tuple(
                PortAddress(key, None, Address(network_id=network_id, address=owned[key]))
                for key in keys
                if key in owned
            )
        )
