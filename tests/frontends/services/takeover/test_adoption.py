"""Taking over what OCCM has made, between the two models."""

import itertools

import pytest

from tests.fakes.kube import service
from tests.harness.occm import OccmWorld
from tests.harness.operations import Site
from tests.harness.services import PREFIX

SHARERS = ("a", "founder", "z")


def shared(world, **fields):
    balancer = world.served("founder", **fields)
    for port, name in ((81, "a"), (82, "z")):
        world.served(name, port, on=balancer, **fields)
    return balancer


@pytest.mark.parametrize("shape", [{}, {"internal": True}, {"legacy": True}, {"group": True}], ids=str)
async def test_a_takeover_keeps_every_id_and_costs_one_cycle(shape):
    async with OccmWorld(conf=f"manage-security-groups={'group' in shape}") as world:
        balancer = world.served("web", **shape)
        before, address, name = world.project.inventory(), world.address("web"), balancer["name"]
        world.cloud.forget()
        await world.take_over()
        assert (world.project.inventory(), world.address("web"), balancer["name"]) == (before, address, name)
        assert world.cloud.cycle_count() == 1 and not world.warnings("web")
        assert all(call.method == "PUT" and "/ports" not in call.path for call in world.cloud.writes())

        world.cloud.forget()
        await world.restart()
        await world.wait(130)
        assert not world.cloud.writes()
        await world.delete("web")
        assert not world.leftovers()


@pytest.mark.parametrize("annotated", [True, False])
@pytest.mark.parametrize("shape", [{}, {"legacy": True}, {"group": True}], ids=str)
async def test_a_service_deleted_before_it_was_marked_leaves_nothing(shape, annotated):
    async with OccmWorld() as world:
        balancer = world.served("web", **shape)
        world.annotate("web", {f"{PREFIX}load-balancer-id": balancer["id"] if annotated else None})
        world.cloud.after.append(lambda call: call.method == "DELETE" and world.kill())
        world.kube.delete("Service", "default/web")
        for _ in range(6):
            await world.restart()
            await world.wait(10)
        assert not world.service("web") and not world.leftovers()


@pytest.mark.parametrize("marked", [True, False])
async def test_a_floating_ip_that_is_to_be_kept_stays_and_is_nobodys(marked):
    async with OccmWorld() as world:
        world.served("web", annotations={f"{PREFIX}keep-floatingip": "true"})
        floating = world.one("floatingip")
        world.start()
        if marked:
            await world.settle()
        await world.delete("web")
        assert world.leftovers() == [("floatingip", floating["id"])]
        assert "moorage" not in floating["description"]


async def test_a_floating_ip_that_occm_only_attached_is_not_deleted():
    async with OccmWorld() as world:
        world.served("web")
        floating = world.project.update("floatingip", world.one("floatingip")["id"], description="the user's")
        await world.take_over()
        await world.delete("web")
        assert world.leftovers() == [("floatingip", floating["id"])]


async def test_edits_that_occm_ignored_are_reported_and_left_until_the_next_edit():
    async with OccmWorld() as world:
        other = world.project.create("floatingip", floating_network_id=world.project.external_network_id)
        world.served(
            "web",
            sessionAffinity="ClientIP",
            loadBalancerIP=other["floating_ip_address"],
            annotations={f"{PREFIX}x-forwarded-for": "true"},
        )
        address = world.address("web")

        def state():
            return (
                world.one("listener")["protocol"],
                world.one("pool")["session_persistence"],
                world.address("web"),
            )

        await world.take_over()
        await world.restart()
        await world.wait(130)
        assert state() == ("TCP", None, address)
        assert len({warning for warning in world.warnings("web") if warning.startswith("LeftAsFound")}) == 3

        world.annotate("web", {f"{PREFIX}connection-limit": "500"})
        await world.settle()
        protocol, persistence, address = state()
        assert (protocol, persistence["type"], address) == ("HTTP", "SOURCE_IP", other["floating_ip_address"])


async def test_what_was_edited_by_hand_under_occm_is_reported_and_left_until_the_next_edit():
    async with OccmWorld(conf="create-monitor=true") as world:
        world.served("web", externalTrafficPolicy="Local", healthCheckNodePort=31555)
        project, pool = world.project, world.one("pool")["id"]
        for member in world.rows("member"):
            member["monitor_port"] = 31555
        timing = {"delay": 5, "timeout": 3, "max_retries": 1, "max_retries_down": 3}
        monitor = project.create("healthmonitor", pool_id=pool, type="HTTP", url_path="/mine", **timing)
        kinds = ("healthmonitor", "pool", "listener", "loadbalancer")
        for kind in kinds:
            project.update(kind, world.one(kind)["id"], admin_state_up=False)
        address = world.address("web")
        world.cloud.forget()

        await world.take_over()
        await world.wait(130)
        assert not any(world.one(kind)["admin_state_up"] for kind in kinds) and monitor["url_path"] == "/mine"
        assert world.cloud.cycle_count() == 1 and world.address("web") == address
        assert [warning.partition(":")[0] for warning in world.warnings("web")] == ["LeftAsFound"] * 5

        world.annotate("web", {f"{PREFIX}connection-limit": "500"})
        await world.settle()
        assert all(world.one(kind)["admin_state_up"] for kind in kinds) and monitor["url_path"] == "/healthz"


@pytest.mark.parametrize("guest", [False, True])
async def test_the_users_policies_pools_and_headers_on_a_services_listener_stay(guest):
    async with OccmWorld() as world:
        project = world.project
        theirs = project.create("loadbalancer", vip_subnet_id=project.subnet_id) if guest else None
        forwarded = {f"{PREFIX}x-forwarded-for": "true"}
        balancer = world.served("web", on=theirs, internal=True, annotations=forwarded)
        listener, default = world.one("listener"), world.one("pool")
        listener["protocol"] = default["protocol"] = "HTTP"
        project.update("listener", listener["id"], insert_headers={"X-Forwarded-Proto": "true"})
        fields = {"protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}
        pool = project.create("pool", loadbalancer_id=balancer["id"], name="static", **fields)
        for target in (pool, default):
            fields = {"action": "REDIRECT_TO_POOL", "redirect_pool_id": target["id"]}
            policy = project.create("l7policy", listener_id=listener["id"], **fields)
            project.create("l7rule", policy["id"], type="PATH", compare_type="STARTS_WITH", value="/a")
        before = project.inventory()

        await world.take_over()
        world.annotate("web", {f"{PREFIX}connection-limit": "500"})
        await world.settle()
        assert project.inventory() == before and listener["connection_limit"] == 500
        assert listener["insert_headers"] == {"X-Forwarded-For": "true", "X-Forwarded-Proto": "true"}
        assert not world.warnings("web")

        await world.delete("web")
        assert world.rows("pool") == ([pool] if guest else []) and not world.rows("listener")


async def test_a_replaced_pool_stays_while_a_policy_of_the_user_leads_to_it():
    async with OccmWorld() as world:
        world.served("web", annotations={f"{PREFIX}x-forwarded-for": "true"})
        listener, old = world.one("listener"), world.one("pool")
        listener["protocol"], old["protocol"] = "HTTP", "PROXY"
        fields = {"action": "REDIRECT_TO_POOL", "redirect_pool_id": old["id"]}
        policy = world.project.create("l7policy", listener_id=listener["id"], **fields)
        await world.take_over()
        world.annotate("web", {f"{PREFIX}connection-limit": "500"})
        await world.settle()
        assert [row["protocol"] for row in world.rows("pool")] == ["PROXY", "HTTP"]
        assert "somebody's L7 policy" in world.warnings("web")[-1]
        world.project.delete("l7policy", policy["id"])
        await world.wait(130)
        assert world.one("pool")["id"] == listener["default_pool_id"] != old["id"]


@pytest.mark.parametrize("first", SHARERS)
async def test_one_cycle_marks_a_shared_load_balancer_whoever_comes_first(first):
    async with OccmWorld(conf="max-shared-lb=3") as world:
        balancer = shared(world, sessionAffinity="ClientIP")
        before = world.project.inventory()
        world.cloud.forget()
        for name in SHARERS:
            if name != first:  # a ledger that cannot be read holds the others back
                world.annotate(name, {"moorage/ledger": '{"version": 99}'})
        await world.take_over()
        for name in SHARERS:
            if name != first:
                world.annotate(name, {"moorage/ledger": None})
        await world.settle(quiet=70)
        assert world.cloud.cycle_count() == 1 and world.project.inventory() == before
        assert sorted(tag.rpartition(":")[2] for tag in balancer["tags"] if tag.count(":") == 5) == [
            "guest",
            "guest",
            "lb",
        ]
        # Those that were marked by another know all the same that they have been taken over.
        assert not any(pool["session_persistence"] for pool in world.rows("pool"))
        assert all("LeftAsFound" in world.warnings(name)[-1] for name in SHARERS)


async def test_a_paused_sharer_is_not_marked_by_the_others():
    async with OccmWorld(conf="max-shared-lb=3") as world:
        balancer = shared(world)
        world.annotate("founder", {"moorage/paused": "true"})
        await world.take_over()
        assert [tag.rpartition(":")[2] for tag in balancer["tags"] if tag.count(":") == 5] == [
            "guest",
            "guest",
        ]


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("order", list(itertools.permutations(SHARERS)), ids="-".join)
async def test_a_shared_load_balancer_goes_with_its_last_service(order, marked):
    async with OccmWorld(conf="max-shared-lb=3") as world:
        shared(world)
        address = world.address("a")
        world.start()
        if marked:
            await world.settle()
        for gone, name in enumerate(order):
            assert len(world.rows("listener")) == 3 - gone and world.address(name) == address
            await world.delete(name)
        assert not world.leftovers()


@pytest.mark.parametrize("marked", [True, False])
async def test_a_load_balancer_whose_founder_left_under_occm_is_inherited(marked):
    async with OccmWorld(conf="max-shared-lb=3") as world:
        shared(world)
        world.deleted_by_occm("founder")
        before = world.project.inventory()
        world.cloud.forget()
        world.start()
        if marked:
            await world.settle()
            assert world.project.inventory() == before and world.cloud.cycle_count() == 1
        await world.delete("a", "z")
        assert not world.leftovers()


async def test_gc_removes_the_mark_of_a_guest_that_occm_deleted_after_a_rollback():
    class Operated(OccmWorld, Site):
        pass

    async with Operated() as world:
        balancer = world.served("web")
        world.served("guest", 81, on=balancer)
        await world.take_over()
        await world.crash()
        world.deleted_by_occm("guest")
        before = world.project.inventory()
        await world.gc(yes=True)
        assert world.project.inventory() == before
        await world.take_over()
        await world.delete("web")
        assert not world.leftovers()


async def test_a_users_load_balancer_outlives_the_service_that_occm_put_on_it():
    async with OccmWorld() as world:
        theirs = world.project.create("loadbalancer", name="by hand", vip_subnet_id=world.project.subnet_id)
        world.served("web", on=theirs, internal=True)
        await world.take_over()
        await world.delete("web")
        assert world.rows("loadbalancer") == [theirs]
        assert not world.rows("listener") and not any(theirs["tags"])


async def test_a_namesake_of_another_cluster_is_not_adopted():
    async with OccmWorld() as theirs:
        balancer = theirs.served("web")
        tags = list(balancer["tags"])
        async with OccmWorld(cloud=theirs.cloud, project=theirs.project, seed=1) as ours:
            ours.kube.apply(service("web"))
            await ours.take_over()
            assert ours.address("web") != theirs.address("web")
            await ours.delete("web")
            assert not ours.leftovers() and balancer["tags"] == tags and theirs.one("floatingip")["port_id"]


@pytest.mark.parametrize("pointed_at", [False, True])
async def test_a_load_balancer_that_occm_had_only_begun_is_reported_unless_its_id_is_given(pointed_at):
    async with OccmWorld() as world:
        world.kube.apply(service("web"))
        await world.wait(5)
        name = "kube_service_kubernetes_default_web"
        begun = world.project.create("loadbalancer", name=name, vip_subnet_id=world.project.subnet_id)
        world.annotate("web", {f"{PREFIX}load-balancer-id": begun["id"] if pointed_at else None})
        await world.take_over()
        assert world.address("web") and len(world.rows("loadbalancer")) == (1 if pointed_at else 2)
        assert [begun["id"] in warning for warning in world.warnings("web")] == ([] if pointed_at else [True])


async def test_a_cluster_whose_name_begins_like_ours_is_another_cluster():
    async with OccmWorld() as world:
        name = "kube_service_kubernetes_eu_default_web"
        theirs = world.project.create("loadbalancer", name=name, vip_subnet_id=world.project.subnet_id)
        world.kube.apply(service("web", annotations={f"{PREFIX}load-balancer-id": theirs["id"]}))
        await world.take_over()
        assert "for somebody else" in world.warnings("web")[-1] and not theirs["tags"]


async def test_sharers_that_were_all_deleted_before_the_takeover_leave_nothing():
    async with OccmWorld(conf="max-shared-lb=3") as world:
        shared(world)
        world.start()
        await world.delete(*SHARERS)
        assert not world.leftovers()
