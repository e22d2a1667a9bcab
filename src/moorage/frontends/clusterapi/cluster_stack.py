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

from moorage.frontends.clusterapi import adoption, endpoint, fields, ground, references, rules, servers
from moorage.frontends.clusterapi.adoption import BASTION, BASTION_ADDRESS, ENDPOINT
from moorage.frontends.clusterapi.endpoint import Endpoint
from moorage.frontends.clusterapi.family import Family
from moorage.frontends.clusterapi.ground import Borrowed, Ground
from moorage.frontends.clusterapi.members import Roster
from moorage.frontends.clusterapi.names import Names
from moorage.frontends.clusterapi.objects import OpenStackCluster
from moorage.frontends.clusterapi.specs import Bastion, ClusterSpec, Image, MachineSpec, NamedReference
from moorage.frontends.shared.infrastructure import part
from moorage.frontends.shared.infrastructure.groups import security_group
from moorage.frontends.shared.infrastructure.machine import machine
from moorage.frontends.shared.infrastructure.network import network
from moorage.frontends.shared.infrastructure.part import CLUSTER_KINDS, Id, Part
from moorage.model.balancer import FLOATING, Address
from moorage.model.kinds.compute import SERVER, VOLUME
from moorage.model.kinds.neutron import FLOATING_IP, NETWORK, PORT, ROUTER, SECURITY_GROUP, SUBNET
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner, digest
from moorage.model.outcome import Halt, Problem
from moorage.model.refs import Ref
from moorage.model.snapshot import Snapshot
from moorage.model.stack import PortAddress, Stack
from moorage.plan.problems import attempt

T = TypeVar("T")


class Section(Enum):
    NETWORK = auto()
    GROUPS = auto()
    BASTION = auto()
    ENDPOINT = auto()


# After an edit of one of its fixed fields, a section is frozen.
_FIXED_FIELDS = {
    Section.NETWORK: {
        "managedSubnets",
        "network",
        "subnets",
        "router",
        "externalNetwork",
        "enableExternalNetwork",
    },
    Section.GROUPS: {"managedSecurityGroups"},
    Section.BASTION: set(),
    Section.ENDPOINT: endpoint.FIXED_FIELDS,
}
_KINDS = {
    Section.NETWORK: (NETWORK, SUBNET, ROUTER),
    Section.GROUPS: (SECURITY_GROUP,),
    Section.BASTION: (SERVER, VOLUME, PORT),
    Section.ENDPOINT: (LOAD_BALANCER,),
}
_ADDRESS_KEYS = {Section.BASTION: BASTION_ADDRESS, Section.ENDPOINT: ENDPOINT}


class Built(Struct, frozen=True):
    """A Stack, and what its status needs besides the Report."""

    stack: Stack
    ground: Ground
    balancer_network: Borrowed | None  # if it is not the cluster's
    roster: Roster | None
    frozen: frozenset[Section]
    whole: bool  # all of the spec could be applied


def names_of(target: OpenStackCluster) -> Names:
    return Names(target.metadata.namespace, target.cluster_name, target.spec.tags)


def bastion_key(spec: ClusterSpec) -> str:
    """It follows the spec, so that an edit makes a new bastion and the old one is no longer wanted."""
    bastion = spec.bastion or Bastion()
    return "b-" + digest(msgspec.json.encode((bastion.spec, bastion.availability_zone)).decode(), 8)


def nothing(target: OpenStackCluster, owner: Owner, family: Family, snapshot: Snapshot) -> Stack:
    spec, names, namespace = target.spec, names_of(target), target.metadata.namespace
    found = adoption.pointers(target, names, family.machines_of(namespace, target.cluster_name), snapshot)
    claims = adoption.claims(target, names, found)

    capos, published = family.server(namespace, names.bastion), target.status.bastion
    server_ids = [*found[BASTION], *([capos.status.instance_id] if capos else ())]
    held = [each.resources for each in (published, capos and capos.status) if each and each.resources]
    port_ids = [port.id for resources in held for port in resources.ports]
    bastion = (spec.bastion and spec.bastion.spec) or MachineSpec(NamedReference(), Image())
    claims += servers.claims(snapshot, bastion_key(spec), names.bastion, bastion, server_ids, port_ids)

    # As with CAPO, an address that the spec names is the user's, even if we allocated it.
    named = references.address_or_none(spec.api_server.floating_ip.strip())
    keep = [FLOATING, ENDPOINT] if named else []
    named = references.address_or_none(spec.bastion.floating_ip.strip()) if spec.bastion else None
    keep += [BASTION_ADDRESS] if named else []
    claim = adoption.balancer_claim(target, names, found)
    return part.cluster_teardown(owner, claims=claims, balancer_claim=claim, keep=keep)


class Builder:
    """Builds one Stack from one Snapshot."""

    def __init__(self, target: OpenStackCluster, owner: Owner, family: Family, snapshot: Snapshot) -> None:
        self._target = target
        self._spec = target.spec
        self._status = target.status
        self._owner = owner
        self._family = family
        self._snapshot = snapshot
        self._names = names_of(target)
        self._edited = fields.edited_fields(target)
        self._problems: list[Problem] = []
        self._frozen: set[Section] = set()

    def build(self) -> Built:
        """Raises `Halt` at the first problem, unless the cluster has been provisioned."""
        target, snapshot = self._target, self._snapshot
        if refusal := fields.edited(target):
            self._report(refusal)
        base = self._section(Section.NETWORK, lambda: ground.survey(target, self._names, snapshot))
        base = base or ground.as_published(self._status)
        groups = self._section(Section.GROUPS, lambda: self._groups(base))
        bastion = self._section(Section.BASTION, lambda: self._bastion(base))
        api = Endpoint(target, self._owner, self._names, base, self._family.control_plane(target), snapshot)
        parts = [
            network(base.managed) if base.managed else Part(),
            groups or Part(),
            bastion or Part(),
            self._section(Section.ENDPOINT, api.part) or api.as_found(self._problems[-1], self._edited),
        ]
        stack = self._stack(sum(parts, Part(problems=tuple(dict.fromkeys(self._problems)))))
        return Built(stack, base, api.own_network, api.roster, frozenset(self._frozen), not self._problems)

    def _section(self, section: Section, build: Callable[[], T | None]) -> T | None:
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

    def _groups(self, base: Ground) -> Part:
        """Returns the managed groups, each under its role as key. One with a wrong rule keeps those that it has."""
        if self._spec.managed_security_groups is None:
            return Part()
        bastion, groups = self._spec.bastion_wanted is not None, Part()
        for role in ("controlplane", "worker", *(["bastion"] if bastion else ())):
            wanted = self._attempt(
                functools.partial(rules.of_role, role, self._spec, base.cidrs, bastion=bastion)
            )
            groups += security_group(role, self._names.group(role), wanted)
        return groups

    def _bastion(self, base: Ground) -> Part | None:
        """Returns the bastion, or None if it has to wait for a security group that cannot be made now."""
        bastion, status = self._spec.bastion_wanted, self._status
        if bastion is None:
            return Part()
        if bastion.spec is None:
            raise references.invalid("spec.bastion is enabled, and has no spec.")

        group: Id | None = None
        if Section.GROUPS not in self._frozen:
            group = None if self._spec.managed_security_groups is None else Ref("bastion")
        elif status.bastion_security_group:
            group = status.bastion_security_group.id
        elif status.control_plane_security_group:
            return None

        setting = servers.Setting(
            names=self._names,
            site=base.site,
            group=group,
            port_security=not (base.managed and base.managed.port_security is False),
        )
        server = servers.server(
            self._snapshot,
            bastion_key(self._spec),
            self._names.bastion,
            bastion.spec,
            setting,
            zone=bastion.availability_zone,
            user_data=b"",
            path="spec.bastion.spec",
        )
        floating = base.external and Address(
            network_id=base.external["id"],
            address=references.address(bastion.floating_ip, "spec.bastion.floatingIP"),
            description=self._names.description,
            tags=self._names.tags,
        )
        # It keeps nothing, so one in ERROR is simply made again.
        return machine(
            replace(server, floating=floating or None, floating_key=BASTION_ADDRESS, replace_on_error=True)
        )

    def _stack(self, wanted: Part) -> Stack:
        """Returns the Stack. Frozen sections' kinds are left out, so nothing of theirs is looked for to be deleted."""
        frozen_kinds = {kind for section in self._frozen for kind in _KINDS[section]}
        frozen_addresses = [key for section, key in _ADDRESS_KEYS.items() if section in self._frozen]
        placed = {each.key for each in wanted.addresses}
        found = nothing(self._target, self._owner, self._family, self._snapshot)
        stack = part.stack(
            self._owner,
            (wanted, self._keep_addresses([key for key in frozen_addresses if key not in placed])),
            tuple(kind for kind in CLUSTER_KINDS if kind not in frozen_kinds),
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
