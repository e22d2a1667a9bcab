"""Deleting in the right order, and putting back what others have changed."""

import pytest

from tests.fakes.cloud import Profile, faults
from tests.fakes.kube import service
from tests.harness.services import LB, PREFIX, delete, edit, noted, ready, reports, serve, warned, written
from tests.harness.world import World


@pytest.mark.parametrize("effect", [True, False])
async def test_a_500_proves_neither_presence_nor_absence(effect):
    async with World() as world:
        await serve(world)
        world.cloud.inject(faults.error(500, after=effect), "DELETE", LB)
        lookups = world.cloud.inject(
            faults.error(500), "GET", LB, times=None, when=lambda _: world.cloud.calls("DELETE", LB)
        )
        world.kube.delete("Service", "default/web")
        await world.wait(200)
        assert world.service("web") and warned(world, "CloudUnavailable")
        lookups.remove()
        await world.until(lambda: not world.service("web"))
        assert world.leftovers() == []


async def test_a_load_balancer_that_is_already_gone_leaves_no_address_or_port():
    async with World(conf="manage-security-groups=true") as world:
        await serve(world)
        await world.crash()
        world.project.call(
            "DELETE", LB, f"/lbaas/loadbalancers/{world.one('loadbalancer')['id']}?cascade=true"
        )
        world.cloud.settle()
        assert world.rows("loadbalancer") == [] and world.rows("floatingip")
        world.kube.delete("Service", "default/web")
        world.start()
        await world.until(lambda: not world.service("web"))
        assert world.leftovers() == []


async def test_a_group_that_is_still_in_use_is_tried_again():
    async with World(conf="manage-security-groups=true") as world:
        await serve(world)
        in_use = world.cloud.inject(
            faults.error(409, "in use", type="SecurityGroupInUse"), "DELETE", None, "groups/", times=4
        )
        await delete(world)
        assert in_use.hits == 4 and world.leftovers() == []


@pytest.mark.parametrize("cascade", ["true", "false"])
async def test_a_pool_goes_before_its_listener(cascade):
    async with World(
        Profile(pool_holds_listener=True), conf=f"create-monitor=true\ncascade-delete={cascade}"
    ) as world:
        await serve(world, ports=[80, 81])
        edit(world, ports=world.service("web")["spec"]["ports"][:1])
        await world.settle()
        assert (len(world.rows("listener")), len(world.rows("pool"))) == (1, 1)
        world.cloud.forget()
        await delete(world)
        assert world.cloud.statuses[409] == 0 and world.leftovers() == []
        order = [call.kind for call in world.cloud.calls("DELETE", LB)]
        assert order == ([] if cascade == "true" else ["healthmonitor", "pool", "listener"]) + [
            "loadbalancer"
        ]


async def test_a_listener_that_somebody_added_keeps_the_load_balancer_and_its_address():
    async with World() as world:
        address = await serve(world)
        id = world.one("loadbalancer")["id"]
        theirs = world.project.create("listener", loadbalancer_id=id, protocol="TCP", protocol_port=22)
        await world.wait(130)
        await delete(world)
        assert world.rows("listener") == [theirs] and world.rows("pool") == []
        assert (
            world.one("floatingip")["floating_ip_address"] == address and world.one("floatingip")["port_id"]
        )
        assert "moorage:" not in repr([world.rows(kind) for kind in ("loadbalancer", "floatingip", "port")])
        assert warned(world, "LeftBehind")


async def test_a_service_that_returns_to_load_balancer_gets_a_new_one():
    async with World() as world:
        await serve(world)
        written_back = {
            k: v for k, v in world.service("web")["metadata"]["annotations"].items() if PREFIX in k
        }
        edit(world, type="NodePort")
        await world.settle()
        assert world.leftovers() == []
        world.annotate("web", written_back)  # as OCCM leaves them, or a GitOps tool puts them back
        edit(world, type="LoadBalancer")
        await ready(world)
        annotations = world.service("web")["metadata"]["annotations"]
        assert annotations[PREFIX + "load-balancer-id"] == world.one("loadbalancer")["id"]


@pytest.mark.parametrize("conf", ["", "[Moorage]\nown-vip-port=false"])
async def test_a_load_balancer_deleted_from_outside_is_rebuilt_at_the_same_addresses(conf):
    async with World(conf=conf) as world:
        address = await serve(world)
        old = dict(world.one("loadbalancer"))
        world.project.call("DELETE", LB, f"/lbaas/loadbalancers/{old['id']}?cascade=true")
        await world.wait(100)
        new = world.one("loadbalancer")
        assert new["id"] != old["id"] and new["vip_address"] == old["vip_address"]
        assert world.address("web") == address and world.one("floatingip")["port_id"] == new["vip_port_id"]


async def test_a_floating_ip_deleted_from_outside_is_no_longer_published():
    async with World() as world:
        await serve(world)
        world.project.set_quota(floatingip=0)
        world.project.delete("floatingip", world.one("floatingip")["id"])
        await reports(world, "QuotaExceeded")
        assert not world.address("web")
        world.project.set_quota(floatingip=1)
        await ready(world)
        assert world.address("web") == world.one("floatingip")["floating_ip_address"]


async def test_a_member_that_is_gone_before_its_delete_counts_as_deleted():
    async with World(conf="provider-requires-serial-api-calls=true") as world:
        await serve(world)

        def get_there_first(call):
            if call.method == "DELETE" and len(world.rows("member")) == 3:
                world.project.call("DELETE", LB, call.path)
                world.cloud.settle()

        world.cloud.before.append(get_there_first)
        world.kube.delete("Node", "node-1")
        await world.settle()
        assert [call.status for call in world.cloud.calls("DELETE", LB, client="moorage")] == [404]
        assert len(world.rows("member")) == 2 and world.warnings("web") == []
        assert world.cloud.calls("PUT", LB, "members$") == []


async def test_a_listener_follows_its_annotations():
    async with World() as world:
        await serve(world)
        listener = world.one("listener")["id"]
        world.annotate("web", noted(timeout_client_data="1234", connection_limit="7"))
        await world.settle()
        row = world.one("listener")
        assert (row["id"], row["timeout_client_data"], row["connection_limit"]) == (listener, 1234, 7)
        world.annotate("web", noted(x_forwarded_for="true"))
        await world.settle()
        row, pool = world.one("listener"), world.one("pool")
        assert (row["protocol"], row["insert_headers"], pool["protocol"]) == (
            "HTTP",
            {"X-Forwarded-For": "true"},
            "HTTP",
        )
        assert row["default_pool_id"] == pool["id"] and len(world.rows("member")) == 3


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        ("member", "weight", 0),
        ("member", "name", "drained"),
        ("pool", "lb_algorithm", "SOURCE_IP"),
        ("listener", "admin_state_up", False),
        ("listener", "allowed_cidrs", ["10.1.0.0/16"]),
        ("healthmonitor", "delay", 99),
        ("loadbalancer", "admin_state_up", False),
        ("floatingip", "port_id", None),
    ],
)
async def test_an_edit_from_outside_is_undone_with_one_write(kind, field, value):
    async with World(conf="create-monitor=true") as world:
        await serve(world)
        row = world.rows(kind)[0]
        before = row[field]
        world.project.update(kind, row["id"], **{field: value})
        world.cloud.forget()
        await world.wait(130)
        assert world.cloud.row(kind, row["id"])[field] in (before, ["0.0.0.0/0"])
        assert len(written(world)) == 1


async def test_a_paused_service_is_not_written_until_it_is_resumed():
    async with World() as world:
        await serve(world)
        world.annotate("web", {"moorage/paused": "true"})
        world.cloud.forget()
        world.add_node()
        await reports(world, "Paused")
        world.kube.delete("Service", "default/web")
        await world.wait(200)
        assert written(world) == []
        world.annotate("web", {"moorage/paused": None})
        await world.until(lambda: not world.service("web"), limit=10)
        assert world.leftovers() == []


async def test_a_service_of_another_class_is_left_alone_even_with_the_same_finalizer():
    async with World() as world:
        theirs = service("theirs", loadBalancerClass="example.com/other")
        theirs["metadata"]["finalizers"] = ["service.kubernetes.io/load-balancer-cleanup"]
        world.kube.apply(theirs)
        await world.wait(70)
        world.kube.delete("Service", "default/theirs")
        await world.wait(70)
        assert world.service("theirs") and written(world) == []
