"""What seeds have found, as plain tests that depend on no seed."""

import math

import pytest

from tests.fakes.cloud import faults
from tests.fakes.kube import service
from tests.harness.clusterapi.manifests import SMALL
from tests.harness.clusterapi.world import Management
from tests.harness.services import (
    INTERNAL,
    LB,
    OVN,
    condition,
    delete,
    edit,
    most_at_once,
    noted,
    ready,
    reports,
    serve,
    served_by,
    warned,
)
from tests.harness.world import World

THREE = "max-shared-lb=3"


def joining(balancer, internal="false"):
    return {**noted(load_balancer_id=balancer["id"]), INTERNAL: internal}


def users_balancer(world):
    return world.project.create("loadbalancer", name="mine", vip_subnet_id=world.project.subnet_id)


def spare_address(world):
    row = world.project.create("floatingip", floating_network_id=world.project.external_network_id)
    return row["floating_ip_address"]


@pytest.mark.parametrize("change", ["internal", "external", "address"])
async def test_the_first_owner_cannot_change_an_address_that_others_publish(change):
    async with World() as world:
        internal, spare = str(change == "external").lower(), spare_address(world)
        address = await serve(world, annotations={INTERNAL: internal})
        await serve(world, "guest", [81], annotations=joining(world.one("loadbalancer"), internal))
        world.cloud.forget()
        if change == "address":
            edit(world, loadBalancerIP=spare)
        else:
            world.annotate("web", {INTERNAL: str(change == "internal").lower()})
        await reports(world, "SharingRefused")
        await world.wait(130)
        assert world.cloud.writes() == [] and world.address("web") == world.address("guest") == address
        await delete(world, "guest")
        await ready(world)
        assert world.address("web") not in (address, None)


@pytest.mark.parametrize("crash", [False, True])
async def test_a_late_join_does_not_bring_back_the_mark_of_an_owner_that_has_left(crash):
    async with World(conf=THREE) as world:
        theirs = users_balancer(world)
        await serve(world, "a", [80], annotations=joining(theirs, "true"))
        late = world.cloud.inject(faults.late(25, reset=True), "PUT", LB, "loadbalancers")
        world.kube.apply(service("b", [81], annotations=joining(theirs, "true")))
        await world.until(lambda: late.hits)
        if crash:
            await world.restart()
        await delete(world, "a")
        await world.wait(130)
        await delete(world, "b")
        assert not any(theirs["tags"]) and not theirs.children


async def test_a_listener_that_cannot_be_read_yet_is_not_left_on_a_shared_load_balancer():
    async with World() as world:
        theirs = users_balancer(world)
        world.cloud.lag["listener"] = 20
        world.kube.apply(service("web", annotations=joining(theirs, "true")))
        await world.until(lambda: theirs.below("listener"))
        await delete(world)
        assert not theirs.children


async def test_a_guest_that_is_moved_serves_on_its_old_load_balancer_until_the_new_one_does():
    async with World() as world:
        old, new = users_balancer(world), users_balancer(world)
        squatter = world.project.create(
            "listener", loadbalancer_id=new["id"], protocol="TCP", protocol_port=80
        )
        await serve(world, annotations=joining(old, "true"))
        world.annotate("web", joining(new, "true"))
        await reports(world, "PortConflict")
        await world.wait(130)
        assert world.address("web") == old["vip_address"] and old.below("listener") and old.below("pool")
        world.project.delete("listener", squatter["id"])
        await ready(world)
        assert world.address("web") == new["vip_address"] and not old.children and not any(old["tags"])


async def test_an_address_goes_on_serving_when_the_one_to_replace_it_is_not_to_be_had():
    async with World() as world:
        await serve(world)
        floating = world.one("floatingip")
        world.project.update("floatingip", floating["id"], port_id=None)
        edit(world, loadBalancerIP="127.24.9.9")
        await reports(world, "Forbidden")
        assert floating["port_id"] == world.one("loadbalancer")["vip_port_id"]


async def test_a_guest_that_turns_internal_before_it_serves_opens_no_port_to_the_internet():
    async with World() as world:
        await serve(world, "a", [80])
        world.project.set_quota(pool=1)
        world.kube.apply(service("web", [81], annotations=joining(world.one("loadbalancer"))))
        await reports(world, "QuotaExceeded")
        world.annotate("web", {INTERNAL: "true"})
        world.project.set_quota(pool=-1)
        await world.wait(200)
        await reports(world, "SharingRefused")
        assert world.one("listener")["protocol_port"] == 80


async def test_an_internal_service_is_told_of_a_floating_ip_that_is_not_its_to_detach():
    async with World() as world:
        await serve(world, annotations={INTERNAL: "true"})
        port_id, network_id = world.one("loadbalancer")["vip_port_id"], world.project.external_network_id
        theirs = world.project.create("floatingip", floating_network_id=network_id, port_id=port_id)
        await world.until(lambda: warned(world, "reachable from outside"))
        assert theirs["port_id"] == port_id


async def test_a_kept_address_that_is_left_to_the_others_is_not_adopted_by_a_namesake():
    async with World() as world:
        await serve(world, annotations=noted(keep_floatingip="true"))
        guest, floating = joining(world.one("loadbalancer")), world.one("floatingip")
        await serve(world, "other", [81], annotations=guest)
        await delete(world)
        await serve(world, annotations=guest)
        await delete(world, "other")
        await delete(world)
        assert world.leftovers() == [("floatingip", floating["id"])]


async def test_the_late_allocation_of_a_chosen_address_does_not_outlive_its_owner():
    async with World() as world:
        world.project.roles.append("admin")
        await serve(world)
        late = world.cloud.inject(faults.late(25, reset=True), "POST", "network", "floatingips")
        edit(world, loadBalancerIP="127.24.9.9")
        await world.wait(5)
        await delete(world)
        await world.wait(60)
        assert late.hits and world.leftovers() == []


async def test_a_guest_of_a_disabled_load_balancer_says_so_and_leaves_it_disabled():
    async with World() as world:
        theirs = users_balancer(world)
        await serve(world, annotations=joining(theirs, "true"))
        world.project.update("loadbalancer", theirs["id"], admin_state_up=False)
        assert "disabled" in await reports(world, "SharingRefused")
        assert not theirs["admin_state_up"]


async def test_an_internal_heir_serves_nothing_behind_the_address_that_the_first_owner_borrowed():
    async with World() as world:
        spare = spare_address(world)
        await serve(world, loadBalancerIP=spare)
        refused = world.cloud.inject(faults.lost_reply(), "PUT", LB, "loadbalancers")
        world.kube.apply(service("guest", [81], annotations=joining(world.one("loadbalancer"))))
        await world.until(lambda: refused.hits)
        world.annotate("guest", {INTERNAL: "true"})
        await delete(world, "web")
        await world.wait(130)
        assert "Detach that floating IP" in await reports(world, "SharingRefused", "guest")
        assert world.rows("listener") == []
        world.project.update("floatingip", world.one("floatingip")["id"], port_id=None)
        await ready(world, "guest")
        assert world.address("guest") == world.one("loadbalancer")["vip_address"]


@pytest.mark.parametrize("borrowed", [False, True])
async def test_an_heir_that_has_no_listener_for_the_moment_keeps_its_address(borrowed):
    async with World() as world:
        address = await serve(world, **({"loadBalancerIP": spare_address(world)} if borrowed else {}))
        await serve(world, "guest", [81], annotations=joining(world.one("loadbalancer")))
        world.annotate("guest", {"moorage/paused": "true"})
        (listener,) = world.project.rows("listener", protocol_port=81)
        world.project.delete("listener", listener["id"])
        await delete(world, "web")
        world.annotate("guest", {"moorage/paused": None})
        await world.wait(130)
        assert world.address("guest") == address == world.one("floatingip")["floating_ip_address"]
        assert [call for call in world.cloud.writes() if call.body == {"floatingip": {"port_id": None}}] == []


async def test_a_borrowed_address_that_was_never_published_comes_off_a_service_that_turns_internal():
    async with World() as world:
        world.kube.apply(service("web", loadBalancerIP=spare_address(world)))
        await world.until(lambda: world.one("floatingip")["port_id"])
        assert not world.address("web")
        edit(world, loadBalancerIP=None)
        world.annotate("web", {INTERNAL: "true"})
        await world.restart()
        await ready(world)
        assert world.one("floatingip")["port_id"] is None


async def test_a_list_from_before_a_late_create_arrived_permits_no_resend():
    async with World(conf="manage-security-groups=true\n[Moorage]\nown-vip-port=false") as world:
        world.cloud.inject(faults.late(25, reset=True), "POST", LB, "loadbalancers")
        world.cloud.inject(faults.slow(40), "POST", "network", "security-group-rules")
        world.cloud.inject(faults.slow(40), "PUT", "network", "ports")
        await serve(world)
        assert [call.method for call in world.cloud.writes() if call.path.endswith("loadbalancers")] == [
            "POST"
        ]


async def test_no_load_balancer_is_made_on_a_port_whose_delete_may_still_arrive():
    async with World() as world:
        await serve(world)
        late = world.cloud.inject(faults.late(25, reset=True), "DELETE", "network", "ports")
        world.cloud.inject(faults.error(503), "DELETE", "network", "ports", times=3)
        edit(world, type="ClusterIP")
        await world.until(lambda: late.hits)
        edit(world, type="LoadBalancer")
        await world.wait(200)
        await ready(world)
        assert world.one("floatingip")["port_id"] == world.one("loadbalancer")["vip_port_id"]


async def test_two_writes_of_one_round_can_share_an_entry_of_the_ledger(caplog):
    async with World() as world:
        await serve(world)
        (port,) = world.project.rows("port", name="moorage-vip")
        for _ in range(2):
            world.project.create("port", **{key: port[key] for key in ("name", "description", "network_id")})
        await world.wait(130)
        assert world.project.rows("port", name="moorage-vip") == [port]
        assert not any(record.exc_info for record in caplog.records)


@pytest.mark.parametrize("deleted", [True, False])
async def test_sight_that_returns_between_a_list_and_its_check_hides_no_port(deleted):
    async with World() as world:
        before, ports = len(world.rows("port")), most_at_once(world, "port")
        lost = world.cloud.inject(faults.lost_reply(), "POST", "network", "ports")
        world.kube.apply(service("web"))
        await world.until(lambda: lost.hits)
        await world.crash()
        await world.wait(200)
        checks = []

        def blind_until_the_check(call):
            if call.query.get("name") == ["default"]:
                checks.append(call)
            world.project.blind(call.path.endswith("ports") and not checks)

        world.cloud.before.append(blind_until_the_check)
        world.start()
        await (delete if deleted else ready)(world)
        assert checks and max(ports) == before + 1
        assert len(world.rows("port")) == before + (not deleted)


async def test_an_address_that_is_attached_late_comes_off_a_service_that_has_turned_internal():
    async with World(conf="[Moorage]\nrequest-timeout=6s") as world:
        world.cloud.inject(faults.late(20), "PUT", "network", "/floatingips/")
        world.kube.apply(service("web", loadBalancerIP=spare_address(world)))
        await world.wait(2)
        world.annotate("web", {INTERNAL: "true"})
        edit(world, loadBalancerIP=None)
        await world.wait(130)
        assert world.one("floatingip")["port_id"] is None
        assert world.address("web") == world.one("loadbalancer")["vip_address"]


def hide(world, seconds, *kinds):
    """The cloud leaves all rows of these kinds out of its lists, and answers 404 for them."""
    for row in (row for kind in kinds for row in world.rows(kind)):
        row.shown_at = world.cloud.store.now + seconds


async def test_a_load_balancer_that_octavia_denies_for_a_moment_is_not_made_again():
    async with World() as world:
        await serve(world)
        world.cloud.forget()
        hide(world, 6, "loadbalancer")
        await world.restart()
        await world.wait(130)
        assert world.cloud.writes() == [] and condition(world)["status"] == "True"


@pytest.mark.parametrize("guest", [False, True])
async def test_an_owner_that_is_deleted_while_octavia_denies_its_load_balancer_leaves_nothing(guest):
    async with World() as world:
        theirs = users_balancer(world)
        await serve(world, annotations=joining(theirs, "true") if guest else {})
        hide(world, 6, "loadbalancer")
        await delete(world)
        assert world.rows("loadbalancer") == [theirs] and not theirs.children


async def test_a_server_whose_delete_is_answered_with_a_false_404_is_not_left_behind():
    async with Management() as world:
        await world.build("worker")

        def deny(call):
            if (call.method, call.parts[0]) == ("DELETE", "servers"):
                world.cloud.before.remove(deny)
                hide(world, 6, "server")

        world.cloud.before.append(deny)
        await world.leaves_nothing()
        assert [call.status for call in world.cloud.calls("DELETE", path="/servers/")] == [404, 204]


async def test_only_a_load_balancer_that_somebody_else_has_deleted_gets_a_second_look():
    async with World() as world:
        await serve(world)
        world.project.delete("loadbalancer", world.one("loadbalancer")["id"])
        await world.until(lambda: world.rows("loadbalancer"))
        assert "missing-until" in str(world.kube.writes())
        await ready(world)
        world.kube.calls.clear()
        await delete(world)
        assert "missing-until" not in str(world.kube.writes())


async def test_a_guest_whose_children_are_missing_from_the_lists_does_not_leave_them_behind():
    async with World() as world:
        theirs = users_balancer(world)
        await serve(world, annotations=joining(theirs, "true"))
        await world.wait(60)
        for plural in ("listeners", "pools"):
            world.cloud.inject(faults.reply(200, {plural: []}), "GET", LB, f"/{plural}$", times=4)
        await delete(world)
        assert not theirs.children


async def test_a_group_that_neutron_denies_until_just_before_the_check_of_sight_is_not_made_again():
    async with World(conf="manage-security-groups=true") as world:
        await serve(world)
        await world.crash()
        (group,) = [row for row in world.rows("security_group") if row["name"] != "default"]
        group.shown_at = math.inf

        def recover(call):
            if group["id"] in call.parts:
                group.shown_at = 0

        world.cloud.after.append(recover)
        world.cloud.forget()
        world.start()
        await world.wait(130)
        assert group.shown_at == 0 and world.cloud.writes() == []


async def test_an_entry_of_the_ledger_that_expires_costs_a_converged_owner_no_write():
    async with World() as world:
        theirs = users_balancer(world)
        lost = world.cloud.inject(faults.reset(after=True), "PUT", LB, "loadbalancers")
        await serve(world, annotations=joining(theirs, "true"))
        assert lost.hits and "until" in world.service("web")["metadata"]["annotations"]["moorage/ledger"]
        world.kube.calls.clear()
        await world.wait(200)
        await world.restart()
        await world.wait(20)
        assert world.kube.writes() == []


async def test_a_second_address_that_arrives_late_on_the_port_of_a_former_bastion_is_deleted():
    async with Management() as world:
        await world.build(apiServer={})
        late = world.cloud.inject(faults.late(25, reset=True), "POST", "network", "/floatingips$")
        world.edit(bastion={"spec": SMALL})
        await world.until(lambda: world.cluster()["status"].get("bastion", {}).get("floatingIP"))
        world.cloud.stall("delete_server")
        world.edit(bastion={"spec": {"configDrive": True}})
        await world.wait(70)
        assert (
            late.hits and [call.status for call in world.cloud.calls("POST", path="floatingips")] == [201] * 3
        )
        world.cloud.release()
        await world.settle()
        await world.leaves_nothing()


async def test_the_late_release_of_a_kept_address_does_not_take_it_from_its_next_user():
    async with World() as world:
        address = await serve(world, "old", annotations=noted(keep_floatingip="true"))
        late = world.cloud.inject(faults.late(25, reset=True), "PUT", "network", "/floatingips/")
        world.kube.delete("Service", "default/old")
        await world.until(lambda: not world.one("floatingip")["port_id"])
        world.kube.apply(service("web", loadBalancerIP=address))
        port_id = await world.until(lambda: world.one("floatingip")["port_id"])
        (call,) = [each for each in world.cloud.writes() if each.fault == "late"]
        assert late.hits and call.time is None
        await world.until(lambda: call.time)
        assert world.one("floatingip")["port_id"] == port_id


async def test_a_service_that_never_got_its_finalizer_is_left_with_no_condition():
    async with World() as world:
        world.project.blind()
        world.kube.latency = lambda: 0.2
        await world.wait(10)
        world.kube.apply(service("web"))
        await world.wait(0.1)
        edit(world, type="NodePort")
        await world.wait(90)
        assert not world.service("web")["metadata"].get("finalizers") and not condition(world)


async def test_an_empty_list_of_addresses_does_not_let_a_loose_switch_take_the_address():
    async with World() as world:
        address = await serve(world)
        await world.crash()
        world.annotate("web", {INTERNAL: "yes"})
        for path, plural in (("/floatingips$", "floatingips"), ("/security-groups$", "security_groups")):
            world.cloud.inject(faults.reply(200, {plural: []}), "GET", "network", path)
        world.start()
        await world.wait(130)
        assert world.address("web") == address == world.one("floatingip")["floating_ip_address"]


async def test_a_pass_that_is_under_way_creates_nothing_more_once_its_service_is_being_deleted():
    async with World() as world:

        def delete_once(call):
            if (call.method, call.parts[-1]) == ("POST", "ports"):
                world.kube.delete("Service", "default/web")

        world.cloud.before.append(delete_once)
        world.kube.apply(service("web"))
        await world.until(lambda: not world.service("web"))
        assert not world.cloud.calls("POST", LB) and not world.leftovers()


async def test_a_pool_that_is_lost_while_a_change_of_protocol_is_refused_comes_back():
    async with World("ovn", conf=OVN) as world:
        await serve(world)
        world.annotate("web", noted(x_forwarded_for="true"))
        await reports(world, "Unsupported")
        world.project.delete("pool", world.one("pool")["id"])
        await world.wait(200)
        assert served_by(world) == {80: ["node-1", "node-2", "node-3"]}
        assert condition(world)["reason"] == "Unsupported"


async def test_a_load_balancer_that_has_survived_its_delete_gets_a_second_look_again():
    async with World() as world:
        await serve(world)
        world.cloud.fail("delete_load_balancer")
        world.kube.delete("Service", "default/web")
        await world.until(lambda: world.cloud.calls("DELETE", LB))
        refusal = world.cloud.inject(faults.refused(), "DELETE", LB, times=None)
        await world.until(lambda: refusal.hits)
        hide(world, 6, "loadbalancer")
        refusal.remove()
        await world.until(lambda: not world.service("web"))
        assert not world.leftovers()


async def test_a_change_of_protocol_goes_through_after_its_trial_was_refused_once():
    async with World() as world:
        await serve(world)
        world.cloud.inject(faults.error(400, "Not now."), "POST", LB, "/listeners$")
        world.annotate("web", noted(x_forwarded_for="true"))
        await world.settle()
        assert (
            world.one("listener")["protocol"] == "HTTP" and len(world.cloud.calls("POST", LB, "/pools$")) == 1
        )


async def test_an_attached_address_is_not_written_while_lists_are_empty():
    async with World() as world:
        await serve(world)
        address, end = world.one("floatingip"), world.cloud.store.now + 70

        def hide_from_lists(call):
            address.shown_at = 0 if address["id"] in call.parts else end

        world.cloud.before.append(hide_from_lists)
        await world.wait(150)
        assert not world.cloud.calls("PUT", "network", "/floatingips")


async def test_a_control_plane_stays_a_member_while_nova_and_neutron_deny_it_for_a_moment():
    async with Management() as world:
        await world.build("cp-1")
        members = [row["id"] for row in world.rows("member")]
        hide(world, 6, "server", "port")
        await world.restart()
        await world.wait(130)
        assert members and [row["id"] for row in world.rows("member")] == members
