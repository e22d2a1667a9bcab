"""A cluster's machines as plain values: what the choice of the next action rests on."""

from collections.abc import Collection, Mapping
from datetime import datetime
from enum import IntEnum

from msgspec import Struct

from moorage.frontends.cluster.cloud import builder, machines
from moorage.frontends.cluster.cloud.machines import FoundMachine, Slot
from moorage.frontends.cluster.settings.spec import Spec
from moorage.frontends.cluster.settings.values import release
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.model.kind import Row, State

# Servers that do not name their version do not renew their certificates either, which last a year.
_UNRENEWED_AGE = 240 * 86400


class Status(IntEnum):
    """How far a machine is from serving, the furthest first."""

    DEAD = 0  # its server has run, and is now in ERROR, gone or out of etcd
    UNBUILT = 1  # it has no server yet, or one that is still being built
    RUNNING = 2


class Machine(Struct, frozen=True):
    slot: Slot
    status: Status = Status.RUNNING
    version: str = ""  # of Kubernetes
    zone: str = ""
    outdated: str = ""  # why a rollout would replace it
    admitted: bool = True  # load balancers send to it, or may


class Fleet(Struct, frozen=True):
    machines: Mapping[Slot, Machine]
    version: str  # the newest with which a control plane has served
    proxy_version: str  # of kube-proxy and CoreDNS
    founded: bool = True  # a server has been told to start the cluster
    built: bool = True  # every server of the first creation has run
    backed_up: bool = False  # in this command

    def of(self, group: str, *statuses: Status) -> list[Machine]:
        """Returns a group's machines in order: those with one of the statuses, or else all."""
        ordered = (self.machines[slot] for slot in sorted(self.machines) if slot.group == group)
        return [each for each in ordered if not statuses or each.status in statuses]

    @property
    def outdated(self) -> list[Machine]:
        return [self.machines[slot] for slot in sorted(self.machines) if self.machines[slot].outdated]


def describe(
    spec: Spec,
    record: ClusterRecord,
    found: Mapping[Slot, FoundMachine],
    api_members: Collection[str],
    now: float,
) -> Fleet:
    """Returns the fleet that the cloud shows. `api_members` are the addresses to which the API's load balancer sends.

    The record adds the machines that have run and left no trace in the cloud, since Kubernetes may still know them.
    """
    found = {**dict.fromkeys(map(Slot.of, record.booted), FoundMachine()), **found}
    # A load balancer that is new, or was made anew, takes every control plane.
    choosy = any(each.address in api_members and each.state is State.USABLE for each in found.values())

    def machine(slot: Slot, has: FoundMachine) -> Machine:
        status = _status(slot, has, record)
        if not slot.control_plane:
            admitted = slot.key not in record.awaited
        elif record.built:
            admitted = has.address in api_members if choosy else status is Status.RUNNING
        else:
            admitted = True
        if not (has.server and status is Status.RUNNING):
            return Machine(slot, status, admitted=admitted)
        version, zone = builder.version_of(has.server) or record.first_version, machines.zone_of(has.server)
        outdated = _why_outdated(spec, record, Machine(slot, status, version, zone), has.server, now)
        return Machine(slot, status, version, zone, outdated, admitted)

    described = {slot: machine(slot, has) for slot, has in found.items()}
    serving = (each.version for each in described.values() if each.slot.control_plane and each.admitted)
    version = max(filter(None, (record.kubernetes_version, *serving)), key=release)
    return Fleet(described, version, record.proxy_version, record.founded, record.built)


def made_at(server: Row) -> float:
    return datetime.fromisoformat(server["created"]).timestamp()


def _status(slot: Slot, has: FoundMachine, record: ClusterRecord) -> Status:
    if has.state is State.USABLE:
        return Status.DEAD if slot.key in record.leaving_etcd else Status.RUNNING
    return Status.DEAD if slot.key in record.booted and has.state is not State.PENDING else Status.UNBUILT


def _why_outdated(spec: Spec, record: ClusterRecord, machine: Machine, server: Row, now: float) -> str:
    slot = machine.slot
    if slot.group not in spec.groups:
        return ""
    if slot.is_node and machine.version != spec.kubernetes_version:
        return f"it has Kubernetes {machine.version}"
    if builder.made_with(server) != spec.server_settings(slot.group):
        return "its image, size or settings have changed"
    if machine.zone and (zones := spec.zones_of(slot.group)) and machine.zone not in zones:
        return "its zone is no longer wanted"
    if slot.control_plane and not builder.version_of(server) and now - made_at(server) > _UNRENEWED_AGE:
        return "it does not renew its certificates"
    return "it is marked for replacement" if server["id"] in record.forced else ""
