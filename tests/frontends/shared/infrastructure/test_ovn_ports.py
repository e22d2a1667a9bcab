"""A user's own VIP port, which the OVN provider serves only in part."""

from tests.fakes.cloud import faults
from tests.fakes.kube import service
from tests.harness.world import World

CONF = "[LoadBalancer]\nlb-provider=ovn\nlb-method=SOURCE_IP_PORT\n"


def says(world, text):
    conditions = world.service("web").get("status", {}).get("conditions", ())
    return any(text in each["message"] for each in conditions)


async def test_a_port_that_ovn_would_not_serve_is_refused_with_the_cause():
    async with World("ovn", conf=CONF) as world:
        world.add_node()
        port = world.project.create("port", network_id=world.project.network_id, name="mine")["id"]
        world.kube.apply(service("web", annotations={"loadbalancer.openstack.org/port-id": port}))
        await world.until(lambda: says(world, "a name that begins with ovn-lb-vip-"))
        assert world.cloud.writes("load-balancer") == []

        old_release = world.cloud.inject(faults.error(), "POST", path="/loadbalancers$", times=None)
        world.project.update("port", port, name="ovn-lb-vip-mine")
        await world.until(lambda: says(world, "as the OVN provider does up to release 10"))
        old_release.remove()
        await world.until(lambda: world.address("web"))
