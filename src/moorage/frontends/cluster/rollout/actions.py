"""Chooses what a command does to a cluster's servers, one action after another. Nothing here does I/O.

The preview prints `plan`, and the rollout carries it out. Whatever is cut short leaves a fleet from which
`next_action` goes on.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.cluster.cloud.machines import Slot
from moorage.frontends.cluster.rollout.fleet import Fleet, Machine, Status
from moorage.frontends.cluster.settings.spec import BASTION, CONTROL_PLANE, Spec
from moorage.frontends.cluster.settings.values import release
from moorage.support.errors import UserError


class Goal(Struct, frozen=True):
    spec: Spec
    rolling: frozenset[str] = frozenset()  # the groups whose outdated servers are replaced
    cloud_only: bool = False  # Kubernetes is neither asked nor told about workers


class BackUp(Struct, frozen=True):
    """Takes a snapshot of etcd."""


class Add(Struct, frozen=True):
    """Launches servers. Those that are not `admitted` are kept out of the load balancers."""

    machines: tuple[Machine, ...]


class Admit(Struct, frozen=True):
    """Waits until new servers work, and lets the load balancers send to them."""

    slots: tuple[Slot, ...]
    superseded: tuple[Slot, ...] = ()  # Nodes that new Pods should now avoid


class Remove(Struct, frozen=True):
    """Drains and deletes a server."""

    machine: Machine
    keeps_port: bool = False  # for the server that replaces a dead one
    successors: tuple[Slot, ...] = ()  # control planes that have to work first
    followers: tuple[Slot, ...] = ()  # Nodes that go next, and so must not get its Pods


class UpgradeProxy(Struct, frozen=True):
    """Upgrades kube-proxy and CoreDNS."""

    version: str


Action = BackUp | Add | Admit | Remove | UpgradeProxy


def plan(fleet: Fleet, goal: Goal) -> tuple[list[Action], Fleet]:
    """Returns all actions, and the fleet that they leave. Raises if there is no safe way."""
    if fleet.founded and not fleet.of(CONTROL_PLANE, Status.RUNNING):
        raise UserError(
            f"every control plane of {goal.spec.name} is in ERROR or gone, and a replacement would start an empty "
            "cluster, so nothing is changed. Have a server repaired, or run `moorage cluster restore`"
        )
    actions = []
    while action := next_action(fleet, goal):
        actions.append(action)
        fleet = after(fleet, action)
    return actions, fleet


def next_action(fleet: Fleet, goal: Goal) -> Action | None:
    """Returns what to do now: control planes first, since no other part may be newer than the oldest of them."""
    if not fleet.built:
        # A new cluster's servers boot side by side, and queue by themselves.
        amounts = {group: _missing(fleet, goal.spec, group) for group in goal.spec.groups}
        return Add(
            tuple(m for group, n in amounts.items() for m in _new(fleet, goal, group, n, admitted=True))
        )
    if action := _next_for(fleet, goal, [CONTROL_PLANE]):
        return action if fleet.backed_up or isinstance(action, Admit) else BackUp()
    if _versions(fleet) == {fleet.version} and fleet.proxy_version != fleet.version:
        return UpgradeProxy(fleet.version)
    groups = dict.fromkeys((*goal.spec.groups, *(slot.group for slot in sorted(fleet.machines))))
    return _next_for(fleet, goal, [group for group in groups if group != CONTROL_PLANE])


def after(fleet: Fleet, action: Action) -> Fleet:
    """Returns the fleet as it is once the action has succeeded."""
    machines = dict(fleet.machines)
    match action:
        case BackUp():
            return replace(fleet, backed_up=True)
        case UpgradeProxy(version):
            return replace(fleet, proxy_version=version)
        case Add(added):
            machines |= {each.slot: each for each in added}
            fleet = replace(fleet, founded=True, built=True)
        case Admit(slots):
            machines |= {slot: replace(machines[slot], admitted=True) for slot in slots}
            versions = (machines[slot].version for slot in slots if slot.control_plane)
            fleet = replace(fleet, version=max((fleet.version, *versions), key=release))
        case Remove(machine, keeps_port=True):
            machines[machine.slot] = Machine(machine.slot, Status.UNBUILT)
        case Remove(machine):
            del machines[machine.slot]
    return replace(fleet, machines=machines)


def surplus(fleet: Fleet, spec: Spec, group: str) -> list[Machine]:
    """Returns the machines beyond a group's count, the most dispensable first."""
    members, going = fleet.of(group), []
    while len(members) > _count(spec, group):
        zones = Counter(each.zone for each in members)
        ranks = {
            each: (
                each.status,
                not each.outdated,
                each.admitted,
                release(each.version) if each.version else (),
                -zones[each.zone],
                -each.slot.number,
            )
            for each in members
        }
        going.append(min(members, key=ranks.__getitem__))
        members.remove(going[-1])
    return going


def _next_for(fleet: Fleet, goal: Goal, groups: Sequence[str]) -> Action | None:
    """Returns the next action for these groups: repairs, then their counts, and last their outdated servers."""
    spec = goal.spec
    extra = [machine for group in groups for machine in surplus(fleet, spec, group)]
    members = [machine for group in groups for machine in fleet.of(group)]
    going = sorted((each for each in extra if each.status is Status.RUNNING), key=lambda each: each.admitted)

    # A dead member counts against etcd's quorum, and would do so more with a newcomer beside it.
    for machine in members:
        if machine.status is Status.DEAD:
            return Remove(machine, keeps_port=machine not in extra)
    for group in groups:
        needed = _missing(fleet, spec, group) + _surge(fleet, goal, group)
        if unneeded := fleet.of(group, Status.UNBUILT)[needed:]:
            return Remove(unneeded[-1])

    waiting = [each for each in members if each.status is Status.RUNNING and not each.admitted]
    if staying := [each.slot for each in waiting if each not in going and _is_watched(goal, each.slot.group)]:
        superseded = (each.slot for each in members if each.outdated and each.slot.group in goal.rolling)
        return Admit(tuple(staying), tuple(slot for slot in superseded if slot.is_worker))

    if missing := {group: amount for group in groups if (amount := _missing(fleet, spec, group))}:
        if CONTROL_PLANE in missing:
            return _add(fleet, goal, {CONTROL_PLANE: 1}, held=True)
        replacing = going or any(_surge(fleet, goal, group) for group in groups)
        return _add(fleet, goal, missing, held=bool(replacing))
    if going:
        return _remove(going, members)
    for group in groups:
        if amount := _surge(fleet, goal, group):
            return _add(fleet, goal, {group: amount}, held=True)
    return None


def _remove(going: Sequence[Machine], members: Sequence[Machine]) -> Remove:
    machine = going[0]
    if not machine.slot.control_plane:
        return Remove(machine, followers=tuple(each.slot for each in going[1:] if each.slot.is_node))
    current = (each for each in members if each.status is Status.RUNNING and not each.outdated)
    successors = tuple(each.slot for each in current if each not in going)
    return Remove(machine, successors=successors if machine.outdated and machine.admitted else ())


def _add(fleet: Fleet, goal: Goal, amounts: dict[str, int], *, held: bool) -> Add:
    added = (
        machine
        for group, amount in amounts.items()
        for machine in _new(fleet, goal, group, amount, admitted=not (held and _is_watched(goal, group)))
    )
    return Add(tuple(added))


def _new(fleet: Fleet, goal: Goal, group: str, amount: int, *, admitted: bool) -> Iterator[Machine]:
    """Yields new machines for a group. They take the slots that have been begun, and then the lowest free ones."""
    begun = {each.slot: each.admitted for each in fleet.of(group, Status.UNBUILT)}
    free = (slot for number in itertools.count(1) if (slot := Slot(group, number)) not in fleet.machines)
    running = fleet.of(group, Status.RUNNING)
    leaving = Counter(each.zone for each in running if each.outdated and group in goal.rolling)
    staying = Counter(each.zone for each in running) - leaving
    for slot in itertools.islice(itertools.chain(begun, free), amount):
        # The emptiest zone, and among those one from which a server is about to go.
        zone = min(goal.spec.zones_of(group), key=lambda zone: (staying[zone], -leaving[zone]), default="")
        staying[zone] += 1
        version = _version_for(fleet, goal, group)
        yield Machine(slot, version=version, zone=zone, admitted=admitted and begun.get(slot, True))


def _version_for(fleet: Fleet, goal: Goal, group: str) -> str:
    """Returns the version of a group's new servers. Only a rollout of the control planes raises the cluster's."""
    wanted = goal.spec.kubernetes_version
    if group == CONTROL_PLANE:
        return wanted if CONTROL_PLANE in goal.rolling and fleet.built else fleet.version
    mixed = len(_versions(fleet)) > 1
    if group != BASTION and (mixed or (group in goal.rolling and fleet.built and fleet.version != wanted)):
        raise UserError(
            f"the group {group} gets no server until every control plane has Kubernetes {wanted}, since no Node "
            "may be newer than they are. Run `rolling-update` for the control planes first"
        )
    return fleet.version


def _versions(fleet: Fleet) -> set[str]:
    return {each.version for each in fleet.of(CONTROL_PLANE, Status.RUNNING)}


def _count(spec: Spec, group: str) -> int:
    return spec.groups[group].count if group in spec.groups else 0


def _missing(fleet: Fleet, spec: Spec, group: str) -> int:
    return max(0, _count(spec, group) - len(fleet.of(group, Status.RUNNING)))


def _surge(fleet: Fleet, goal: Goal, group: str) -> int:
    """Returns how many servers beyond its count a group gets next. The first goes alone, in case it is broken."""
    running = fleet.of(group, Status.RUNNING)
    outdated = sum(bool(each.outdated) for each in running) if group in goal.rolling else 0
    proven = group in goal.spec.node_groups and outdated < len(running)
    return min(outdated, goal.spec.node_groups[group].max_surge if proven else 1)


def _is_watched(goal: Goal, group: str) -> bool:
    """Says whether Kubernetes is asked if a group's new servers work."""
    return group == CONTROL_PLANE or (group != BASTION and not goal.cloud_only)
