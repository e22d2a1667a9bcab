"""Annotations and the ledger can be edited, copied and mistyped. None of that may hurt anybody else."""

import json

import pytest

from moorage.plan import planner
from tests.fakes.cloud import faults
from tests.fakes.kube import service
from tests.harness.occm import OccmWorld
from tests.harness.services import (
    INTERNAL,
    LB,
    PREFIX,
    condition,
    delete,
    noted,
    ready,
    reports,
    serve,
    warned,
    written,
)
from tests.harness.world import World

LEDGER = "moorage/ledger"


async def edit_ledger(world, change):
    """A running controller goes by its memory, so the edit is made while none runs."""
    await world.crash()
    ledger = json.loads(world.service("web")["metadata"]["annotations"][LEDGER])
    change(ledger)
    world.annotate("web", {LEDGER: json.dumps(ledger)})
    world.cloud.forget()
    world.start()


@pytest.mark.parametrize("where", ["annotation", "ledger"])
async def test_another_spelling_of_its_own_id_does_not_make_a_load_balancer_its_own_twin(where):
    async with World() as world:
        await serve(world)
        balancer = world.one("loadbalancer")
        spelt = balancer["id"].upper()  # MySQL compares without case
        shown = world.project.call("GET", LB, f"/lbaas/loadbalancers/{balancer['id']}").body
        world.cloud.inject(faults.reply(200, shown), "GET", LB, spelt, times=None)
        if where == "ledger":
            await edit_ledger(world, lambda ledger: ledger["entries"]["loadbalancer/lb"].update(id=spelt))
        else:
            world.cloud.forget()
            world.annotate("web", noted(load_balancer_id=spelt))
        await world.wait(70)
        assert written(world) == [] and condition(world)["status"] == "True"


@pytest.mark.parametrize("id", ["..", "{}/status", "x" * 9000], ids=lambda id: id[:9])
async def test_text_that_is_no_id_reaches_no_url_and_stops_no_deletion(id):
    async with World() as world:
        await serve(world, "a")
        id = id.format(world.one("loadbalancer")["id"])
        world.cloud.forget()
        world.kube.apply(service("web", [81], annotations=noted(load_balancer_id=id)))
        await reports(world, "NotFound")
        await delete(world)
        assert not [call for call in world.cloud.log if id in call.path]


async def test_a_ledger_whose_last_address_is_none_still_gets_its_load_balancer():
    async with World() as world:
        await serve(world)
        await edit_ledger(world, lambda ledger: ledger["notes"].update(vip="no address"))
        port_id = world.one("loadbalancer")["vip_port_id"]
        world.project.delete("loadbalancer", world.one("loadbalancer")["id"])
        world.project.delete("port", port_id)
        await world.until(lambda: world.rows("loadbalancer"))


async def test_a_ledger_full_of_dead_ids_is_not_planned_once_for_each(monkeypatch):
    async with World() as world:
        await serve(world)
        dead = {f"security-group/k{number}": {"id": f"dead-{number}"} for number in range(100)}
        plans, plan = [], planner.plan
        monkeypatch.setattr(planner, "plan", lambda *given: plans.append(1) or plan(*given))
        await edit_ledger(world, lambda ledger: ledger["entries"].update(dead))
        await world.until(lambda: "dead" not in world.service("web")["metadata"]["annotations"][LEDGER])
        assert len(plans) < 30 and written(world) == []


async def test_the_ledger_cannot_fetch_a_floating_ip_from_a_namesake_in_another_cluster():
    async with OccmWorld() as theirs:
        port_id = theirs.served("web")["vip_port_id"]
        floating = theirs.one("floatingip")
        async with World(cloud=theirs.cloud, project=theirs.project, seed=1) as world:
            await serve(world)
            own = next(row for row in world.rows("floatingip") if row is not floating)
            await edit_ledger(
                world, lambda ledger: ledger["entries"]["floatingip/fip"].update(id=floating["id"])
            )
            world.project.delete("floatingip", own["id"])
            await world.wait(70)
            assert world.cloud.row("floatingip", floating["id"])["port_id"] == port_id


@pytest.mark.parametrize("where", ["annotation", "ledger"])
async def test_an_administrators_credential_adopts_nothing_from_another_project(where):
    async with OccmWorld() as theirs:
        id = theirs.served("web")["id"]
        project = theirs.cloud.project("second", cidr="10.1.0.0/16")
        project.roles.append("admin")
        async with World(cloud=theirs.cloud, project=project, seed=1) as world:
            await serve(world)
            world.project.delete("loadbalancer", world.one("loadbalancer")["id"])
            if where == "ledger":
                await edit_ledger(world, lambda ledger: ledger["entries"]["loadbalancer/lb"].update(id=id))
            else:
                world.annotate("web", noted(load_balancer_id=id))
            await world.wait(70)
            await delete(world)
            assert not world.cloud.writes(LB, id, "moorage") and theirs.one("loadbalancer")["id"] == id


async def test_an_administrators_credential_does_not_build_on_a_port_of_another_project():
    async with World() as world:
        world.project.roles.append("admin")
        other = world.cloud.project("second", cidr="10.1.0.0/16")
        port = other.create("port", network_id=other.network_id)
        world.cloud.forget()
        world.kube.apply(service("web", annotations=noted(port_id=port["id"])))
        assert "another project" in await reports(world, "InUse", limit=30)
        assert written(world) == []


async def test_a_servers_port_is_not_taken_for_the_virtual_ip():
    async with World() as world:
        port = world.project.create("port", network_id=world.project.network_id, device_owner="compute:nova")
        world.cloud.forget()
        world.kube.apply(service("web", annotations=noted(port_id=port["id"])))
        assert "a server" in await reports(world, "InUse", limit=30)
        assert written(world) == []


async def test_a_first_owner_that_hides_its_address_cannot_put_its_guests_on_the_internet():
    async with World() as world:
        await serve(world, annotations={INTERNAL: "true", **noted(hostname="web.example")})
        joining = noted(load_balancer_id=world.one("loadbalancer")["id"])
        await serve(world, "b", [81], annotations={INTERNAL: "true", **joining})
        world.annotate("web", {INTERNAL: None, **noted(load_balancer_address=None)})
        await world.wait(70)
        assert world.rows("floatingip") == [] and condition(world)["reason"] == "SharingRefused"


def copy_of_web(theirs, world):
    """As `kubectl get -o yaml | kubectl apply -f -` makes it: with annotations and finalizer, and no status."""
    meta = theirs.service("web")["metadata"]
    manifest = service("web", theirs.service("web")["spec"]["ports"], annotations=meta["annotations"])
    manifest["metadata"]["finalizers"] = meta["finalizers"]
    world.kube.apply(manifest)


@pytest.mark.parametrize("guest", [False, True])
async def test_a_manifest_copied_from_a_cluster_that_runs_occm_takes_nothing_from_it(guest):
    async with OccmWorld() as theirs:
        theirs.served("web", 81, on=theirs.served("founder") if guest else None)
        await theirs.wait(600)
        async with World(cloud=theirs.cloud, project=theirs.project, seed=1) as world:
            world.cloud.forget()
            copy_of_web(theirs, world)
            await world.wait(70)
            assert written(world) == [] and warned(world, "NeedsAdoption")
            await delete(world)
            assert written(world) == []


async def test_a_service_restored_from_a_cluster_that_ran_occm_takes_over_once_it_has_its_status():
    async with OccmWorld() as theirs:
        theirs.served("web")
        await theirs.wait(600)
        async with World(cloud=theirs.cloud, project=theirs.project, seed=1) as world:
            copy_of_web(theirs, world)
            await reports(world, "NeedsAdoption", limit=30)
            world.kube.patch("Service", "default/web", {"status": theirs.service("web")["status"]})
            await ready(world)
            assert world.address("web") == theirs.address("web") and len(world.rows("loadbalancer")) == 1


async def test_a_hundred_unknown_annotations_make_a_few_events():
    async with World() as world:
        await serve(world, annotations={f"{PREFIX}x{number}": "" for number in range(100)})
        assert 1 < len(world.warnings("web")) < 25 and warned(world, "more warnings")


@pytest.mark.parametrize("moment", range(6))
async def test_an_id_that_is_edited_during_a_pass_is_not_written_over(moment):
    async with World() as world:
        await serve(world)
        theirs = world.project.create("loadbalancer", name="mine", vip_subnet_id=world.project.subnet_id)
        world.annotate("web", noted(connection_limit="5"))
        await world.wait(moment / 50)
        world.annotate("web", noted(load_balancer_id=theirs["id"]))
        await world.wait(130)
        assert world.service("web")["metadata"]["annotations"][f"{PREFIX}load-balancer-id"] == theirs["id"]
        assert condition(world, "web")["reason"] == "SharingRefused"
