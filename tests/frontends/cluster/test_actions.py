"""The choice of the next action, on plain values."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from moorage.frontends.cluster.cloud.machines import Slot
from moorage.frontends.cluster.rollout import actions
from moorage.frontends.cluster.rollout.actions import Add, Admit, BackUp, Goal, Remove
from moorage.frontends.cluster.rollout.fleet import Fleet, Machine, Status
from moorage.frontends.cluster.settings import versions
from moorage.frontends.cluster.settings.spec import ControlPlaneSettings, SettingError, Spec, WorkerSettings
from moorage.support.errors import UserError

OLD, NEW = "1.33.4", "1.34.3"
CONTROL, ALL = "control-plane", frozenset({"control-plane", "nodes"})


def goal(control_planes, workers, surge=1, zones=("a",), rolling=ALL):
    groups = {"nodes": WorkerSettings(count=workers, max_surge=surge)}
    control_plane = ControlPlaneSettings(count=control_planes)
    return Goal(
        Spec(name="c", kubernetes_version=NEW, zones=zones, control_plane=control_plane, node_groups=groups),
        rolling,
    )


def old(control_planes, workers, zones=("a",)):
    slots = [
        Slot(group, n + 1)
        for group, count in ((CONTROL, control_planes), ("nodes", workers))
        for n in range(count)
    ]
    zone = {slot: zones[(slot.number - 1) % len(zones)] for slot in slots}
    return Fleet(
        {slot: Machine(slot, version=OLD, zone=zone[slot], outdated="old") for slot in slots}, OLD, OLD
    )


def changed(fleet, key, **fields):
    slot = Slot.of(key)
    return replace(
        fleet, machines={**fleet.machines, slot: replace(fleet.machines.get(slot, Machine(slot)), **fields)}
    )


def told(fleet, wish):
    def word(action):
        match action:
            case Add(added):
                return "+" + ",".join(each.slot.key for each in added)
            case Admit(slots):
                return "=" + ",".join(slot.key for slot in slots)
            case Remove(machine):
                return "-" + machine.slot.key
        return type(action).__name__

    return (
        " ".join(map(word, actions.plan(fleet, wish)[0]))
        .replace("control-plane-", "c")
        .replace("nodes-", "n")
    )


def test_control_planes_go_first_and_each_new_server_comes_before_an_old_one_goes():
    assert (
        told(old(3, 1), goal(3, 1)) == "BackUp +c4 =c4 -c3 +c3 =c3 -c2 +c2 =c2 -c1 UpgradeProxy +n2 =n2 -n1"
    )


def test_the_first_worker_goes_alone_and_the_rest_by_the_surge():
    assert told(old(1, 4), goal(1, 4, surge=2)).endswith("+n5 =n5 -n4 +n4,n6 =n4,n6 -n3 -n2 +n2 =n2 -n1")


def test_update_repairs_and_scales_with_the_clusters_version_and_leaves_the_outdated():
    fleet, wish = (
        changed(old(1, 2), "nodes-1", status=Status.DEAD, outdated=""),
        goal(1, 3, rolling=frozenset()),
    )
    assert told(fleet, wish) == "-n1 +n1,n3"
    assert {each.version for each in actions.plan(fleet, wish)[1].machines.values()} == {OLD}


def test_a_new_control_plane_that_never_worked_goes_and_not_the_one_that_serves():
    fleet = changed(
        old(1, 0), "control-plane-2", version=NEW, zone="a", outdated="since mended", admitted=False
    )
    assert told(fleet, goal(1, 0)) == "BackUp -c2 +c2 =c2 -c1 UpgradeProxy"


def test_no_worker_is_made_that_could_be_newer_than_a_control_plane():
    mixed = changed(old(3, 1), "control-plane-1", version=NEW, outdated="")
    for fleet, wish in (
        (old(1, 1), goal(1, 1, rolling=frozenset({"nodes"}))),
        (replace(mixed, version=NEW), goal(3, 2, rolling=frozenset())),
    ):
        with pytest.raises(UserError, match="control planes first"):
            actions.plan(fleet, wish)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    before=st.tuples(st.sampled_from([1, 3, 5]), st.integers(0, 7)),
    wanted=st.tuples(st.sampled_from([1, 3, 5]), st.integers(0, 7)),
    surge=st.integers(1, 4),
    zones=st.sampled_from(["a", "ab", "abc"]).map(tuple),
)
def test_every_rollout_keeps_its_capacity_and_its_zones_and_resumes_as_it_would_have_gone_on(
    before, wanted, surge, zones
):
    fleet, wish = old(*before, zones), goal(*wanted, surge, zones)
    planned, left = actions.plan(fleet, wish)
    for index, action in enumerate(planned):
        resumed = actions.plan(replace(fleet, backed_up=False), wish)[0]
        assert [each for each in resumed if each != BackUp()] == [
            each for each in planned[index:] if each != BackUp()
        ]
        fleet = actions.after(fleet, action)
        for group, had, count, most in zip((CONTROL, "nodes"), before, wanted, (1, surge), strict=True):
            running = fleet.of(group, Status.RUNNING)
            assert min(had, count) <= sum(each.admitted for each in running)
            assert len(running) <= max(had, count + most)
        assert max((each.version for each in fleet.of("nodes")), default=OLD) <= min(
            e.version for e in fleet.of(CONTROL)
        )
    assert not left.outdated and left.proxy_version == NEW
    for group, count in zip((CONTROL, "nodes"), wanted, strict=True):
        spread = [sum(each.zone == zone for each in left.of(group)) for zone in zones]
        assert sum(spread) == count and max(spread) - min(spread) <= 1


@pytest.mark.parametrize(
    ("wanted", "control_planes", "workers", "message"),
    [
        ("1.36.0", ["1.34.3"], [], "no minor version can be skipped"),
        ("1.35.0", ["1.34.3", "1.33.4"], [], "a control plane runs 1.33"),
        ("1.34.2", ["1.34.3"], [], "cannot be downgraded"),
        ("1.35.0", ["1.34.3"], ["1.31.9"], "a worker runs 1.31"),
    ],
)
def test_a_version_outside_the_skew_is_refused(wanted, control_planes, workers, message):
    with pytest.raises(SettingError, match=message):
        versions.check(wanted, "1.34.3", control_planes, workers)
    versions.check("1.34.10", "1.34.3", control_planes, workers)
