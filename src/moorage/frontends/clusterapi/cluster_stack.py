"""OpenStackCluster -> Stack."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.clusterapi import adoption, ground, references, rules, servers
from moorage.frontends.clusterapi.adoption import BASTION, BASTION_ADDRESS, ENDPOINT
from moorage.frontends.clusterapi.endpoint import Endpoint
from moorage.frontends.clusterapi.family import Family
from moorage.frontends.clusterapi.ground import Ground
from moorage.frontends.clusterapi.members import Roster
from moorage.frontends.clusterapi.names import Names
from moorage.frontends.clusterapi.objects import OpenStackCluster
from moorage.frontends.clusterapi.specs import Bastion, ClusterSpec, Image, MachineSpec, NamedReference
from moorage.frontends.shared.infrastructure import part
from moorage.frontends.shared.infrastructure.machine import machine
from moorage.frontends.shared.infrastructure.network import network
from moorage.frontends.shared.infrastructure.part import Part
from moorage.model.balancer import FLOATING, Address
from moorage.model.marks import Owner, digest
from moorage.model.refs import Ref
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack


class Built(Struct, frozen=True):
    """A Stack, and what its status needs besides the Report."""

    stack: Stack
    ground: Ground
    roster: Roster | None
    whole: bool = True  # otherwise it is only what `upkeep` can do, and says nothing of the rest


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


def build(target: OpenStackCluster, owner: Owner, family: Family, snapshot: Snapshot) -> Built:
    spec, names = target.spec, names_of(target)
    base = ground.survey(target, names, snapshot)
    endpoint = Endpoint(target, owner, names, base, family.control_plane(target), snapshot)
    parts = [
        network(base.managed) if base.managed else Part(),
        *rules.managed_groups(spec, names, base.cidrs),
        _bastion(spec, spec.bastion_wanted, names, base, snapshot) if spec.bastion_wanted else Part(),
        endpoint.part(),
    ]
    found = nothing(target, owner, family, snapshot)
    stack = part.stack(
        owner, parts, claims=found.claims, balancer_claim=found.balancer_claim, keep=found.keep
    )
    return Built(replace(stack, revision=revision(spec)), base, endpoint.roster)


def revision(spec: ClusterSpec) -> str:
    return digest(msgspec.json.encode(spec).decode(), 10)


def _bastion(cluster: ClusterSpec, bastion: Bastion, names: Names, base: Ground, snapshot: Snapshot) -> Part:
    if bastion.spec is None:
        raise references.invalid("spec.bastion is enabled, and has no spec.")
    setting = servers.Setting(
        names=names,
        site=base.site,
        group=None if cluster.managed_security_groups is None else Ref("bastion"),
        port_security=not (base.managed and base.managed.port_security is False),
    )
    server = servers.server(
        snapshot,
        bastion_key(cluster),
        names.bastion,
        bastion.spec,
        setting,
        zone=bastion.availability_zone,
        user_data=b"",
        path="spec.bastion.spec",
    )
    floating = base.external and Address(
        network_id=base.external["id"],
        address=references.address(bastion.floating_ip, "spec.bastion.floatingIP"),
        description=names.description,
        tags=names.tags,
    )
    # It keeps nothing, so one in ERROR is simply made again.
    return machine(
        replace(server, floating=floating or None, floating_key=BASTION_ADDRESS, replace_on_error=True)
    )
