"""Lost replies, half-made things, hidden things and full quotas: none may lead to a second of anything."""

import pytest

from tests.fakes.cloud import Profile, faults
from tests.fakes.kube import service
from tests.harness.services import (
    GROUPS,
    LB,
    delete,
    most_at_once,
    noted,
    ready,
    reports,
    serve,
    warned,
    written,
)
from tests.harness.world import World


@pytest.mark.parametrize(
    "fault",
    [faults.lost_reply(), faults.late(80), faults.error(500, after=True)],
    ids=lambda fault: fault.name,
)
@pytest.mark.parametrize(
    ("path", "kind"),
    [("loadbalancers$", "loadbalancer"), ("ports$", "port"), ("security-groups$", "security_group")],
)
async def test_a_create_with_an_unknown_result_is_looked_for_and_not_repeated(fault, path, kind):
    async with World(conf=GROUPS) as world:
        world.cloud.inject(fault, "POST", None, path)
        await serve(world)
        assert len(world.cloud.calls("POST", None, path)) == 1
        assert [each for each, _ in world.leftovers()].count(kind) == 1


@pytest.mark.parametrize(("own_port", "most"), [("true", 1), ("false", 2)])
async def test_a_twin_that_arrives_after_the_allowance_is_refused_for_its_port_or_else_removed(
    own_port, most
):
    async with World(conf=f"[Moorage]\nown-vip-port={own_port}") as world:
        counts = most_at_once(world, "loadbalancer")
        world.cloud.inject(faults.late(200), "POST", LB)
        address = await serve(world)
        published = world.one("loadbalancer")["id"]
        await world.wait(300)
        assert max(counts) == most
        assert (world.one("loadbalancer")["id"], world.address("web")) == (published, address)


async def test_deletion_waits_for_a_create_that_may_still_arrive():
    async with World() as world:
        world.cloud.inject(faults.late(20, reset=True), "POST", LB)
        world.kube.apply(service("web"))
        await reports(world, "UnknownResult")
        await delete(world)
        await world.wait(100)
        assert len(world.cloud.calls("DELETE", LB)) == 1 and world.leftovers() == []


async def test_a_batch_that_times_out_and_is_applied_is_not_sent_again():
    async with World() as world:
        await serve(world)
        world.cloud.inject(faults.lost_reply(), "PUT", LB, "members")
        world.add_node()
        await world.wait(200)
        assert len(world.cloud.calls("PUT", LB)) == 1 and len(world.rows("member")) == 4


@pytest.mark.parametrize("fault", [faults.lost_reply(), faults.late(15, reset=True)], ids=["lost", "late"])
async def test_there_is_one_floating_ip_whatever_becomes_of_the_reply(fault):
    async with World() as world:
        counts = most_at_once(world, "floatingip")
        world.cloud.inject(fault, "POST", "network", "floatingips")
        address = await serve(world)
        await world.wait(100)
        assert max(counts) == 1 and world.one("floatingip")["floating_ip_address"] == address


@pytest.mark.parametrize("fault", [faults.late(0.5, reset=True), faults.error(500)], ids=["reset", "error"])
async def test_a_group_gets_its_rules_whatever_the_first_try_did(fault):
    async with World(conf=GROUPS) as world:
        rule = world.cloud.inject(fault, "POST", "network", "security-group-rules")
        await serve(world, ports=[80, 81])
        (group,) = [row for row in world.rows("security_group") if row["name"] != "default"]
        assert rule.hits and len(group.below("security_group_rule")) == 2


async def test_without_a_router_there_is_no_floating_ip_and_the_cause_is_named():
    async with World() as world:
        _, subnet = world.project.add_network("island", "10.9.0.0/24", routed=False)
        counts = most_at_once(world, "floatingip")
        world.kube.apply(service("web", annotations=noted(subnet_id=subnet)))
        assert "router" in await reports(world, "NoRoute")
        await world.restart()
        await world.wait(300)
        assert max(counts) == 0 and not world.address("web")


async def test_services_that_come_and_go_at_once_leave_nothing():
    async with World() as world:
        for number in range(20):
            world.kube.apply(service(f"web-{number}"))
            await world.wait(0.02)
        for number in range(20):
            world.kube.delete("Service", f"default/web-{number}")
            await world.wait(0.03)
        await world.until(lambda: len(world.kube.list("Service")) == 1)
        assert world.leftovers() == []
        for kind in ("port", "floatingip"):
            sent = [call.body[kind]["description"] for call in world.cloud.calls("POST", None, f"{kind}s")]
            assert sent and all("[moorage:1:" in description for description in sent)


async def test_a_credential_without_reader_creates_nothing_and_is_told_so():
    async with World(running=False) as world:
        seeing, world.auth = world.auth, world.project.auth(world.project.credential(blind=True))
        world.kube.apply(service("web"))
        for _ in range(3):
            await world.restart()
            await world.wait(100)
        assert written(world) == [] and warned(world, "reader")
        world.auth = seeing
        await world.restart()
        await ready(world)


async def test_a_credential_that_goes_blind_neither_creates_nor_lets_go():
    async with World() as world:
        await serve(world)
        world.cloud.forget()
        world.auth = world.project.auth(world.project.credential(blind=True))
        await world.restart()
        await reports(world, "CannotReadBack")
        world.kube.delete("Service", "default/web")
        await world.wait(300)
        assert world.service("web") and written(world) == []


@pytest.mark.parametrize("kind", ["port", "loadbalancer", "floatingip", "member", "*"])
async def test_what_cannot_be_read_back_at_once_is_not_made_again(kind):
    async with World() as world:
        world.cloud.lag[kind] = 8
        await serve(world)
        await world.wait(60)
        made = [
            call.kind for call in world.cloud.calls("POST") if call.created and call.service != "identity"
        ]
        assert made == ["port", "loadbalancer", "floatingip"]


async def test_an_address_that_we_may_not_choose_is_explained_and_not_substituted():
    async with World() as world:
        world.kube.apply(service("web", loadBalancerIP="203.0.113.77"))
        assert "203.0.113.77" in await reports(world, "Forbidden")
        assert world.rows("floatingip") == [] and not world.address("web")


async def test_an_address_that_is_already_right_is_not_written():
    async with World() as world:
        held = world.project.create("floatingip", floating_network_id=world.project.external_network_id)
        assert await serve(world, loadBalancerIP=held["floating_ip_address"]) == held["floating_ip_address"]
        await world.restart()
        await world.wait(200)
        assert len(world.cloud.writes("network", "floatingips")) == 1


async def test_a_hidden_subnet_is_reported_with_the_project():
    async with World() as world:
        hidden = world.cloud.project(name="other").subnet_id
        world.kube.apply(service("web", annotations=noted(subnet_id=hidden)))
        message = await reports(world, "NotFound")
        assert hidden in message and world.project.id in message and written(world) == []


@pytest.mark.parametrize(
    ("quota", "limit"), [("floatingip", 0), ("loadbalancer", 0), ("member", 1), ("port", 4)]
)
async def test_retries_allocate_nothing_and_a_raised_quota_is_noticed(quota, limit):
    async with World() as world:
        world.project.set_quota(**{quota: limit})
        world.kube.apply(service("web"))
        message = await reports(world, "QuotaExceeded")
        assert quota in message.lower().replace(" ", "")
        held = len(world.leftovers())
        await world.wait(900)
        assert len(world.leftovers()) == held
        world.project.set_quota(**{quota: 100})
        await ready(world)
        await delete(world)
        assert world.leftovers() == []


async def test_a_bare_500_on_create_suggests_the_port_quota():
    async with World() as world:
        world.cloud.inject(faults.error(500), "POST", LB, times=None)
        world.kube.apply(service("web"))
        await world.wait(600)
        assert warned(world, "port quota") and len(world.cloud.calls("POST", LB)) < 15
        await delete(world)
        assert world.leftovers() == []


async def test_a_cloud_that_forbids_our_own_vip_port_makes_the_port_itself():
    async with World(Profile(vip_port_id=False)) as world:
        await serve(world)
        assert not [row for row in world.rows("port") if row["name"] == "moorage-vip"]
        await delete(world)
        assert world.leftovers() == []


async def test_a_service_for_which_nothing_was_sent_is_let_go_under_a_wrong_password():
    async with World() as world:
        await serve(world, "served")
        world.auth = {**world.auth, "password": "not-the-secret"}
        await world.restart()
        world.kube.apply(service("web"))
        assert "not-the-secret" not in await reports(world, "LoginFailed")
        await delete(world)
        world.kube.delete("Service", "default/served")
        await world.wait(300)
        assert await reports(world, "LoginFailed", "served")


async def test_credentials_of_another_project_block_instead_of_building_anew():
    async with World() as world:
        await serve(world)
        world.cloud.forget()
        world.auth = world.cloud.project(name="other").auth()
        await world.restart()
        assert world.project.id in await reports(world, "WrongProject")
        world.kube.delete("Service", "default/web")
        await world.wait(200)
        assert world.service("web") and written(world) == []


@pytest.mark.parametrize("ledger", [None, "", "{", "[]", '{"version": 1, "owner": "x", "entries": 3}'])
async def test_a_ledger_that_is_lost_or_spoilt_costs_no_write(ledger):
    async with World() as world:
        address = await serve(world)
        world.cloud.forget()
        await world.crash()
        world.annotate(
            "web", {"moorage/ledger": ledger, **noted(load_balancer_id=None, load_balancer_address=None)}
        )
        world.start()
        await world.wait(100)
        assert written(world) == [] and world.address("web") == address
        assert (
            world.one("loadbalancer")["id"]
            in world.service("web")["metadata"]["annotations"]["moorage/ledger"]
        )
