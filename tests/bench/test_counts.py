"""The calls and cycles behind the targets of docs/performance.md, on virtual time.

The cases for 20 Nodes, an Ingress and Terraform are with the tests of those areas.
"""

from bench.api_server import PORTS
from bench.cases.startup import imported
from tests.fakes.kube import service
from tests.harness.services import LB
from tests.harness.world import World

NAMES = [f"web-{number}" for number in range(100)]


async def test_what_a_hundred_services_cost_to_create_to_follow_a_node_to_keep_and_to_restart():
    async with World(conf="create-monitor=true\n", nodes=2) as world:
        cloud = world.cloud
        for name in NAMES:
            world.kube.apply(service(name, PORTS))
        await world.wait(2 * cloud.cycle)
        assert all(map(world.address, NAMES)) and cloud.cycle_count() == 100

        await world.wait(10)
        cloud.forget()
        world.add_node()
        await world.wait(1.5 * len(PORTS) * cloud.cycle)
        assert cloud.cycle_count() == 300 and not cloud.busy()
        await world.wait(3)
        assert len(cloud.log) <= 700

        # Lists now have as many pages as those of 1,000 Services have on a cloud with the usual limit.
        cloud.page_size = 100
        cloud.forget()
        await world.crash()
        world.kube.apply(service("zebra", PORTS))
        world.start()
        await world.wait(60)
        created = cloud.log.index(cloud.calls("POST", LB)[0])
        assert sum(call.path.endswith("/members") for call in cloud.log[:created]) < 100
        assert (
            len(cloud.writes()) == 4
        )  # the new Service's port, load balancer, port's device and floating IP

        cloud.forget()
        await world.wait(60)
        assert cloud.writes() == [] and 30 <= len(cloud.log) <= 60


def test_help_imports_no_cloud_or_kubernetes_library():
    assert imported("--help") == []
