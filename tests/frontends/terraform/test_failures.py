"""A cloud that is busy, failing or silent, and a user who interrupts."""

import asyncio
import itertools
import json
from collections import Counter

import pytest

from moorage.frontends.terraform.private import Private
from moorage.model.kinds.octavia import POOL
from tests.fakes.cloud import faults
from tests.harness.terraform.stage import IMMUTABLE, MONITOR, OLD_BUSY, Failed, Ref, balancer, member, site


def now():
    return asyncio.get_running_loop().time()


async def assert_sound(stage, configuration):
    assert await stage.plan(configuration) == {}
    assert await stage.destroy() == {}
    assert stage.project.inventory() == stage.empty


@pytest.mark.parametrize(
    "fault", [IMMUTABLE, OLD_BUSY, faults.throttled(5), faults.refused()], ids=lambda f: f.name
)
async def test_every_write_outlasts_a_refusal_that_passes(stage, fault):
    rule = stage.cloud.inject(fault, "WRITE", "load-balancer", times=None, chance=0.6)
    assert await stage.apply(site(stage.project)) == {}
    edited = site(stage.project) | {"lb_monitor.a": MONITOR | {"delay": 9}}
    assert await stage.apply(edited) == {}
    await assert_sound(stage, edited)
    assert rule.hits > 5


@pytest.mark.parametrize(
    "fault", [faults.lost_reply(), faults.bad_gateway(), faults.late(0.2, reset=True)], ids=lambda f: f.name
)
async def test_what_has_a_natural_key_is_recovered(stage, fault):
    paths = "subnets add_router_interface ports security-group-rules listeners pools members healthmonitors"
    rules = [stage.cloud.inject(fault, "WRITE", path=f"/{path}$") for path in (*paths.split(), "floatingips")]
    assert await stage.apply(site(stage.project)) == {}
    assert all(rule.hits for rule in rules)
    await assert_sound(stage, site(stage.project))


@pytest.mark.parametrize(
    ("address", "path"),
    [
        ("lb_loadbalancer.web", "loadbalancers"),
        ("network.a", "networks"),
        ("router.a", "routers"),
        ("secgroup.a", "security-groups"),
        ("lb_l7policy.a", "l7policies"),
        ("lb_l7rule.a", "rules"),
    ],
)
async def test_what_has_none_is_sent_once_and_the_error_says_how_to_import_it(stage, address, path):
    stage.cloud.inject(faults.late(20, reset=True), "POST", path=f"/{path}$")
    errors = await stage.apply(site(stage.project))
    assert list(errors) == [address]
    [command] = [line.split() for line in errors[address].splitlines() if "terraform import" in line]

    await stage.import_(address, command[-1])
    assert await stage.apply(site(stage.project)) == {}
    assert len(stage.cloud.calls("POST", None, f"/{path}$")) == 1
    await assert_sound(stage, site(stage.project))


async def test_a_lost_refusal_does_not_make_somebody_elses_resource_ours(stage):
    project = stage.project
    lb = project.create("loadbalancer", vip_subnet_id=project.subnet_id)
    listener = {"loadbalancer_id": lb["id"], "protocol": "TCP", "protocol_port": 80}
    other = project.create("listener", **listener)
    stage.cloud.inject(faults.lost_reply(), "POST", "load-balancer")
    assert other["id"] in (await stage.apply({"lb_listener.a": listener}))["lb_listener.a"]
    assert stage.stored == {}


@pytest.mark.parametrize(("kind", "address"), [("member", "lb_member.0"), ("network", "network.a")])
async def test_a_full_quota_fails_at_once_with_its_cause(stage, kind, address):
    stage.project.set_quota(**{kind: 0})
    errors = await stage.apply(site(stage.project))
    assert list(errors) == [address] and "Have the quota raised" in errors[address]
    assert len(stage.cloud.calls("POST", None, f"/{kind}s$")) == 1


async def test_a_create_that_times_out_is_in_the_state(stage):
    stage.cloud.stall("create_load_balancer")
    configuration = balancer(stage.project)
    configuration["lb_loadbalancer.web"]["timeouts"] = {"create": "1m30s"}
    error = (await stage.apply(configuration))["lb_loadbalancer.web"]
    assert "after 90 s" in error and "PENDING_CREATE" in error and now() < 95
    assert [stage["lb_loadbalancer.web"]["id"]] == stage.project.inventory()["loadbalancer"]
    stage.cloud.release()
    assert await stage.apply(configuration) == {}
    await assert_sound(stage, configuration)


@pytest.mark.parametrize("moment", range(1, 17))
async def test_ctrl_c_during_any_write_leaves_every_id_in_the_state(new_stage, moment):
    stage, tasks = new_stage(latency=0.3), []

    def interrupt(call):
        tasks.append(None)
        if len(tasks) == moment:
            tasks[-1] = asyncio.create_task(stage.call("", "StopProvider"))

    stage.cloud.before.append(lambda call: call.write and interrupt(call))
    configuration = site(stage.project) | balancer(stage.project, 3)
    assert "Interrupted" in str(await stage.apply(configuration))
    assert await stage.destroy() == {}
    assert stage.project.inventory() == stage.empty


@pytest.mark.parametrize(
    "operation", ["load_balancer", "listener", "pool", "member", "health_monitor", "l7rule"]
)
async def test_a_create_that_ends_in_error_is_replaced_by_the_next_apply(stage, operation):
    stage.cloud.fail(f"create_{operation}")
    [(address, error)] = (await stage.apply(site(stage.project))).items()
    assert "is in ERROR" in error and stage[address]["in_error"]
    assert await stage.apply(site(stage.project)) == {}
    await assert_sound(stage, site(stage.project))


FAILING = {
    "listener": "lb_listener.web",
    "pool": "lb_pool.web",
    "member": "lb_member.0",
    "healthmonitor": "lb_monitor.a",
    "l7policy": "lb_l7policy.a",
    "l7rule": "lb_l7rule.a",
    "loadbalancer": "lb_loadbalancer.web",
}


async def test_a_load_balancer_in_error_is_reported_and_never_replaced_unasked(stage):
    await stage.apply(site(stage.project))
    address, writes = FAILING["loadbalancer"], len(stage.cloud.writes())
    id = stage[address]["id"]
    stage.cloud.force("loadbalancer", id, "ERROR")
    assert await stage.apply(site(stage.project)) == {}
    assert "is in ERROR" in stage.warnings[0] and len(stage.cloud.writes()) == writes

    renamed = site(stage.project)
    renamed[address]["name"] = "other"
    assert (await stage.plan(renamed))[address] == "update"
    assert "is in ERROR" in (await stage.apply(renamed))[address]
    stage.cloud.force("loadbalancer", id, "ACTIVE")
    assert await stage.apply(renamed) == {}
    assert (stage[address]["id"], stage[address]["in_error"]) == (id, False)


async def test_a_cloud_that_shows_nothing_for_a_moment_drops_nothing_from_the_state(stage):
    await stage.apply(site(stage.project))
    writes, until = len(stage.cloud.writes()), now() + 6
    id = stage["lb_loadbalancer.web"]["id"]
    gone = {"faultcode": "Client", "faultstring": f"Load Balancer {id} not found.", "debuginfo": None}
    rule = stage.cloud.inject(
        faults.reply(404, gone), "GET", "load-balancer", times=None, when=lambda _: now() < until
    )
    assert await stage.apply(site(stage.project)) == {}
    assert rule.hits and len(stage.cloud.writes()) == writes


@pytest.mark.parametrize("kind", [kind for kind in FAILING if kind != "loadbalancer"])
async def test_a_resource_in_error_shows_in_the_plan_and_is_repaired(stage, kind):
    await stage.apply(site(stage.project))
    address = FAILING[kind]
    stage.cloud.force(kind, stage[address]["id"], "ERROR")
    actions = await stage.plan(site(stage.project))
    assert actions[address] == "update"
    assert "is in ERROR" in stage.warnings[0]
    assert await stage.apply(site(stage.project)) == {}
    assert [row["provisioning_status"] for row in stage.project.rows(kind)] == ["ACTIVE"]
    await assert_sound(stage, site(stage.project))


@pytest.mark.parametrize("kind", FAILING)
async def test_destroy_works_with_anything_in_error_even_if_no_repair_does(stage, kind):
    await stage.apply(site(stage.project))
    stage.cloud.force(kind, stage[FAILING[kind]]["id"], "ERROR")
    stage.cloud.fail("update_pool", times=None)
    stage.cloud.fail("update_l7policy", times=None)
    assert await stage.destroy() == {}
    assert stage.project.inventory() == stage.empty
    assert stage.cloud.statuses[409] == 0


@pytest.mark.parametrize("kind", ["loadbalancer", "pool"])
async def test_a_child_that_its_failed_parent_keeps_stays_in_the_state_until_the_parent_goes(stage, kind):
    await stage.apply(balancer(stage.project, 1))
    parent = stage[FAILING[kind]]["id"]
    stage.cloud.force(kind, parent, "ERROR")
    stage.cloud.fail("update_pool", times=None)
    await stage.plan({})  # a plan that is never applied excuses nothing

    error = (await stage.apply(balancer(stage.project)))["lb_member.0"]
    assert parent in error and "is in ERROR" in error
    assert [stage["lb_member.0"]["id"]] == stage.project.inventory()["member"]

    assert await stage.apply(balancer(stage.project), replace=[FAILING[kind]]) == {}
    assert stage.project.rows("member") == [] and "lb_member.0" not in stage.stored


async def test_a_failed_pool_is_written_again_as_often_as_a_controller_would(stage):
    await stage.apply(balancer(stage.project, 1))
    stage.cloud.force("pool", stage["lb_pool.web"]["id"], "ERROR")
    stage.cloud.fail("update_pool", times=POOL.repair.tries - 1)
    assert await stage.apply(balancer(stage.project)) == {}
    assert stage.project.rows("member") == []


async def test_a_member_of_a_pool_that_stays_in_error_fails_at_once_and_names_the_pool(stage):
    await stage.apply(balancer(stage.project))
    pool = stage.stored.pop("lb_pool.web").state["id"]
    stage.cloud.force("pool", pool, "ERROR")
    stage.cloud.fail("update_pool", times=None)
    stage.stored.clear()
    began = now()
    errors = await stage.apply(
        {"lb_member.a": {"pool_id": pool, "address": "127.0.1.1", "protocol_port": 80}}
    )
    assert f"pool {pool} is in ERROR" in errors["lb_member.a"] and now() - began < 10


async def test_a_delete_ends_only_on_confirmed_absence(stage):
    await stage.apply(site(stage.project))
    stage.cloud.inject(faults.error(500, after=True), "DELETE", times=None, chance=0.5)
    stage.cloud.inject(faults.bad_gateway(), "DELETE", times=3)
    stage.cloud.inject(faults.bad_gateway(), "GET", "load-balancer", times=None, chance=0.2)
    stage.cloud.fail("delete_member")
    assert await stage.destroy() == {}
    assert stage.project.inventory() == stage.empty


async def test_a_healthy_load_balancer_keeps_a_listener_that_is_not_ours(stage):
    await stage.apply(balancer(stage.project))
    lb = stage["lb_loadbalancer.web"]["id"]
    other = stage.project.create("listener", loadbalancer_id=lb, protocol="TCP", protocol_port=443)
    assert list(await stage.destroy()) == list(stage.stored) == ["lb_loadbalancer.web"]
    assert stage.project.inventory()["listener"] == [other["id"]]


async def test_a_subnet_waits_for_its_last_port_to_go(stage):
    configuration = {name: site(stage.project)[name] for name in ("network.a", "subnet.a")}
    await stage.apply(configuration)
    port = stage.project.create("port", network_id=stage["network.a"]["id"])
    asyncio.get_running_loop().call_later(40, stage.project.delete, "port", port["id"])
    await assert_sound(stage, configuration)


async def test_a_cloud_that_is_slow_to_show_new_resources_gets_one_create_each(stage):
    stage.cloud.lag["*"] = 5
    assert await stage.apply(site(stage.project)) == {}
    assert len(stage.project.rows("member")) == 1
    assert set(Counter(call.path for call in stage.cloud.writes() if call.method == "POST").values()) == {1}
    await assert_sound(stage, site(stage.project))


async def test_a_credential_that_cannot_read_keeps_its_id_and_plans_no_twin(stage):
    stage.project.blind()
    assert "reader" in (await stage.apply({"network.a": {}}))["network.a"]
    assert stage["network.a"]["id"] in stage.project.inventory()["network"]
    with pytest.raises(Failed, match="reader"):
        await stage.plan({"network.a": {}})


@pytest.mark.parametrize("written_by_us", [True, False])
@pytest.mark.parametrize("address", ["network.a", "lb_pool.web"])
async def test_a_state_from_another_project_is_an_error(stage, address, written_by_us):
    await stage.apply(site(stage.project))
    stage.stored = {address: stage.stored[address]}
    if not written_by_us:
        stage.stored[address].private = b""
    stage.log_in(stage.cloud.project("other"))
    with pytest.raises(Failed, match=f"from project {stage.project.id}"):
        await stage.plan({})


async def test_a_state_of_the_first_release_plans_nothing_and_keeps_its_project(stage):
    configuration = site(stage.project)
    await stage.apply(configuration)
    ours = {"version": 1, "project": stage.project.id, "imported": False}  # all that it stored
    for stored in stage.stored.values():
        stored.private = json.dumps({"moorage": ours}).encode()
    assert Private.read(stored.private) == Private(stage.project.id)
    assert await stage.plan(configuration) == {}
    assert await stage.apply({}) == {} and stage.project.rows("loadbalancer") == []


async def test_a_state_from_another_region_is_an_error(stage):
    await stage.apply({"network.a": {}})
    stage.log_in(stage.project, region="Elsewhere")
    with pytest.raises(Failed, match="provider is set to region Elsewhere"):
        await stage.plan({"network.a": {}})
    assert await stage.plan({"network.a": {"region": stage.project.region}}) == {}

    stage["network.a"]["region"] = "Elsewhere"
    with pytest.raises(Failed, match="in region Elsewhere"):
        await stage.plan({"network.a": {}})


@pytest.mark.parametrize("profile", ["gateway", "octavia14", "old", "oldest"])
async def test_other_clouds_take_the_same_configuration(new_stage, profile):
    stage = new_stage(profile)
    configuration = site(stage.project) | balancer(stage.project, 3)
    assert await stage.apply(configuration) == {}
    await assert_sound(stage, configuration)


async def test_ovn_takes_what_it_supports_and_refuses_the_rest_at_once(new_stage):
    stage = new_stage("ovn")
    configuration = balancer(stage.project, 3)
    for address in ("lb_listener.web", "lb_pool.web"):
        configuration[address]["protocol"] = "TCP"
    assert "Do without the feature" in (await stage.apply(configuration))["lb_pool.web"]
    assert len(stage.cloud.calls("POST", None, "/pools$")) == 1

    configuration["lb_pool.web"]["lb_method"] = "SOURCE_IP_PORT"
    configuration |= {f"lb_member.{n}": member(n, subnet_id=stage.project.subnet_id) for n in range(3)}
    assert await stage.apply(configuration) == {}
    await assert_sound(stage, configuration)


async def test_on_ovn_a_pool_and_a_monitor_can_be_changed_and_their_listener_deleted_afterwards(new_stage):
    stage = new_stage("ovn")
    pool = {"loadbalancer_id": Ref("lb_loadbalancer.web"), "protocol": "TCP", "lb_method": "SOURCE_IP_PORT"}
    configuration = balancer(stage.project) | {"lb_pool.web": pool, "lb_monitor.web": MONITOR}
    listener = configuration.pop("lb_listener.web")  # it has to come after the pool that it names
    configuration["lb_listener.web"] = listener | {"protocol": "TCP", "default_pool_id": Ref("lb_pool.web")}
    assert await stage.apply(configuration) == {}
    configuration["lb_pool.web"] = pool | {"persistence": [{"type": "SOURCE_IP"}]}
    assert await stage.apply(configuration) == {}
    configuration["lb_monitor.web"] = MONITOR | {"delay": 9}
    assert await stage.apply(configuration) == {}
    assert stage.project.rows("listener")[0]["provisioning_status"] == "PENDING_UPDATE"
    del configuration["lb_listener.web"]
    assert await stage.apply(configuration) == {}
    await assert_sound(stage, configuration)


async def test_the_rules_of_one_group_are_written_one_at_a_time(new_stage):
    stage = new_stage(latency=1.0)
    rule = site(stage.project)["secgroup_rule.a"]
    rules = {f"secgroup_rule.{n}": rule | {"port_range_min": n, "port_range_max": n} for n in range(1, 6)}
    assert await stage.apply({"secgroup.a": {"name": "a"}} | rules) == {}
    calls = stage.cloud.calls("POST", "network", "-rules$")
    assert len(calls) == 5 and all(one.time < other.sent for one, other in itertools.pairwise(calls))


async def test_a_destroy_that_meets_a_stuck_load_balancer_says_so_and_keeps_the_state(stage):
    await stage.apply(balancer(stage.project, 1))
    lb = stage["lb_loadbalancer.web"]["id"]
    stage.cloud.force("loadbalancer", lb, "PENDING_UPDATE")
    assert f"({lb}), which is PENDING_UPDATE" in (await stage.destroy())["lb_member.0"]
    assert stage.stored.keys() == balancer(stage.project, 1).keys()
    stage.cloud.force("loadbalancer", lb, "ACTIVE")
    await assert_sound(stage, balancer(stage.project, 1))


async def test_an_update_that_octavia_fails_is_an_error_and_is_planned_again(stage):
    await stage.apply(site(stage.project))
    edited = site(stage.project) | {"lb_monitor.a": MONITOR | {"delay": 9}}
    stage.cloud.fail("update_health_monitor")
    assert "is in ERROR" in (await stage.apply(edited))["lb_monitor.a"]
    assert await stage.plan(edited) == {"lb_monitor.a": "update"}  # though the API shows the new delay
    assert await stage.apply(edited) == {}
    await assert_sound(stage, edited)
