"""An upgrade writes nothing for a converged owner, apart from the corrections that CHANGELOG.md lists."""

from pathlib import Path

import pytest

from tests.harness import released
from tests.harness.clusterapi.world import Management
from tests.harness.ingress.world import IngressWorld
from tests.harness.nodes import RouteWorld
from tests.harness.services import GROUPS, MONITORS, OVN, roll_nodes, served_by
from tests.harness.world import World

RECORDINGS = Path(__file__).with_name("c07158d")
SHARING = "max-shared-lb=3\n"


async def upgrade(world, recording):
    """Starts today's controller on what the release left. Returns its writes to the cloud and to the objects."""
    released.restore(world, RECORDINGS / f"{recording}.json")
    world.start()
    await world.wait(400)
    assert [each["message"] for each in world.kube.events() if each["type"] == "Warning"] == []
    written = [f"{call.verb} {call.resource} {call.key}" for call in world.kube.writes()]
    return world.cloud.writes(), [each for each in written if each.split()[1] not in ("events", "leases")]


async def delete_all(world, kind):
    for key, found in list(world.kube.store.objects[kind].items()):
        if found["metadata"].get("finalizers"):
            world.kube.delete(kind, key)
    await world.until(lambda: not any(each["metadata"].get("finalizers") for each in world.kube.list(kind)))


@pytest.mark.parametrize(
    ("recording", "profile", "conf"),
    [
        ("services-with-groups-and-monitors", "amphora", GROUPS + MONITORS),
        ("services-on-ovn", "ovn", OVN + GROUPS + MONITORS),
    ],
    ids=["amphora", "ovn"],
)
async def test_services_that_have_monitors_cost_no_write(recording, profile, conf):
    async with World(profile, conf=SHARING + conf, nodes=2, running=False) as world:
        assert await upgrade(world, recording) == ([], [])


async def test_at_default_settings_only_the_local_service_is_written_and_it_gets_a_monitor():
    async with World(conf=SHARING, nodes=2, running=False) as world:
        to_cloud, to_objects = await upgrade(world, "services")
        monitor = world.one("healthmonitor")
        assert monitor.root()["name"].endswith("_local")
        assert [(call.method, call.path) for call in to_cloud] == [
            ("PUT", f"/lbaas/pools/{monitor.parent['id']}/members"),  # they get the port to be probed on
            ("POST", "/lbaas/healthmonitors"),
        ]
        assert {each.split()[-1] for each in to_objects} <= {"default/local"}


async def test_upgraded_services_keep_their_shares_follow_the_nodes_and_leave_only_the_users_addresses():
    async with World(conf=SHARING, nodes=2, running=False) as world:
        await upgrade(world, "services")
        new = await roll_nodes(world)
        assert served_by(world) == dict.fromkeys((53, 80, 81, 82), new)  # 82 is another namespace's
        await delete_all(world, "Service")
        assert [kind for kind, _ in world.leftovers()] == ["floatingip", "floatingip"]


async def test_ingresses_cost_no_write_and_leave_nothing():
    async with IngressWorld(conf=GROUPS, running=False) as world:
        assert await upgrade(world, "ingresses") == ([], [])
        await delete_all(world, "Ingress")
        assert world.leftovers() == []


async def test_a_cluster_and_its_machines_cost_no_write_and_leave_nothing():
    async with Management(running=False) as world:
        assert await upgrade(world, "cluster-api") == ([], [])
        assert len(world.rows("server")) == 2
        await world.leaves_nothing()


async def test_nodes_and_their_routes_cost_no_write():
    async with RouteWorld(
        controllers=("cloud-node", "cloud-node-lifecycle", "route"), running=False
    ) as world:
        assert await upgrade(world, "nodes") == ([], [])
        assert len(world.routes()) == 2
