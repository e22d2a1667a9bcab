"""Members that are created together share a cycle, and never at another member's cost."""

from unittest.mock import Mock

import pytest

from moorage.engine.direct import recovery
from tests.fakes.cloud import faults
from tests.harness.terraform.stage import Ref, balancer, member


async def pool_of(stage):
    assert await stage.apply(balancer(stage.project)) == {}
    stage.cloud.forget()
    return stage["lb_pool.web"]["id"]


def ids(stage):
    return {
        each.state["address"]: each.state["id"] for name, each in stage.stored.items() if "member." in name
    }


def actual(stage):
    return {row["address"]: row["id"] for row in stage.project.rows("member")}


async def test_twenty_members_take_two_cycles_and_no_refusal(stage):
    await pool_of(stage)
    assert await stage.apply(balancer(stage.project, 20)) == {}
    assert (stage.cloud.cycle_count(), stage.cloud.statuses[409]) == (2, 0)
    assert ids(stage) == actual(stage) and len(actual(stage)) == 20


async def test_a_cloud_without_additive_only_gets_them_singly(new_stage):
    stage = new_stage("oldest")
    other = stage.project.create("member", await pool_of(stage), address="127.0.9.9", protocol_port=1)
    assert await stage.apply(balancer(stage.project, 5)) == {}
    assert [call.method for call in stage.cloud.writes("load-balancer")] == ["POST"] * 5
    assert actual(stage) == ids(stage) | {"127.0.9.9": other["id"]}


async def test_a_batch_does_not_take_over_a_member_that_exists(stage):
    pool = await pool_of(stage)
    other = stage.project.create("member", pool, address="127.0.1.1", protocol_port=8080, weight=7)
    errors = await stage.apply(balancer(stage.project, 4))
    assert list(errors) == ["lb_member.0"]
    assert f"terraform import openstack_lb_member_v2.NAME {pool}/{other['id']}" in errors["lb_member.0"]
    assert (other["weight"], len(ids(stage)), stage.cloud.cycle_count()) == (7, 3, 1)


async def test_one_address_spelt_twice_is_made_once(stage):
    await pool_of(stage)
    twins = {"lb_member.a": member(0, address="fd00::1"), "lb_member.b": member(0, address="FD00:0::1")}
    errors = await stage.apply(balancer(stage.project, 2) | twins)
    assert len(errors) == 1 and errors.keys() < twins.keys()
    assert ids(stage).keys() - {"FD00:0::1", "fd00::1"} == {"127.0.1.1", "127.0.1.2"}
    assert sorted(ids(stage).values()) == sorted(actual(stage).values())


async def test_a_refused_batch_fails_only_the_members_at_fault(stage):
    await pool_of(stage)
    stray = {"lb_member.stray": member(9, subnet_id="00000000-0000-0000-0000-000000000000")}
    errors = await stage.apply(balancer(stage.project, 3) | stray)
    assert list(errors) == ["lb_member.stray"]
    assert ids(stage) == actual(stage) and len(actual(stage)) == 3


@pytest.mark.parametrize(
    "fault", [faults.lost_reply(), faults.reset(), faults.late(20, reset=True)], ids=repr
)
async def test_a_batch_without_a_reply_is_sent_again_only_if_it_has_not_arrived(stage, fault):
    await pool_of(stage)
    stage.cloud.inject(fault, "PUT", "load-balancer")
    assert await stage.apply(balancer(stage.project, 5)) == {}
    assert stage.cloud.cycle_count() == 1
    assert ids(stage) == actual(stage) and len(actual(stage)) == 5


async def test_members_that_time_out_in_a_batch_all_reach_the_state(stage):
    await pool_of(stage)
    stage.cloud.stall("batch_update_members")
    members = {f"lb_member.{n}": member(n, timeouts={"create": f"{30 + n}s"}) for n in range(3)}
    assert (await stage.apply(balancer(stage.project) | members)).keys() == members.keys()
    assert ids(stage) == actual(stage) and len(actual(stage)) == 3


async def test_a_member_that_is_added_from_outside_just_before_a_delete_survives_it(stage):
    pool = await pool_of(stage)
    await stage.apply(balancer(stage.project, 4))

    def add(call):
        if call.write and call.service == "load-balancer" and "127.0.9.9" not in actual(stage):
            stage.project.create("member", pool, address="127.0.9.9", protocol_port=1, weight=7)

    stage.cloud.before.append(add)
    assert await stage.apply(balancer(stage.project)) == {}
    assert [(row["address"], row["weight"]) for row in stage.project.rows("member")] == [("127.0.9.9", 7)]


async def test_the_whole_list_is_one_cycle_and_undoes_outside_changes(stage):
    pool = await pool_of(stage)
    listed = [{"address": f"127.0.1.{n}", "protocol_port": 80} for n in range(1, 30)]
    configuration = balancer(stage.project) | {
        "lb_members.all": {"pool_id": Ref("lb_pool.web"), "member": listed}
    }
    assert await stage.apply(configuration) == {}
    before = actual(stage)
    assert (len(before), stage.cloud.cycle_count(), await stage.plan(configuration)) == (29, 1, {})

    stage.project.create("member", pool, address="127.0.9.9", protocol_port=1)
    assert await stage.apply(configuration) == {}
    assert (actual(stage), stage.cloud.cycle_count()) == (before, 2)


async def test_a_member_of_the_whole_list_can_lose_its_subnet(stage):
    await pool_of(stage)
    for subnet in (stage.project.subnet_id, None):
        listed = [{"address": "127.0.1.1", "protocol_port": 80, "subnet_id": subnet}]
        members = {"lb_members.all": {"pool_id": Ref("lb_pool.web"), "member": listed}}
        assert await stage.apply(balancer(stage.project) | members) == {}
        assert await stage.plan(balancer(stage.project) | members) == {}
        assert [row.get("subnet_id") for row in stage.project.rows("member")] == [subnet]


async def test_a_batch_looks_at_each_member_of_the_pool_twice_and_not_once_for_each_new_one(
    stage, monkeypatch
):
    pool = await pool_of(stage)
    for n in range(100):
        stage.project.create("member", pool, address=f"127.0.9.{n}", protocol_port=1)
    looks = Mock(wraps=recovery.stored_values)
    monkeypatch.setattr(recovery, "stored_values", looks)
    assert await stage.apply(balancer(stage.project, 10)) == {}
    assert 200 <= looks.call_count <= 300
