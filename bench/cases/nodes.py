"""Nodes that join a cluster, and a roll that replaces them all, under Services with three ports."""

import asyncio
import math

from bench.api_server import PORTS
from bench.cases.services import populate, start_again
from bench.programs import MOORAGE
from moorage.frontends.shared.controller.backends import SPACING
from moorage.support.config import Settings


async def _running(testbed, services, nodes):
    await populate(testbed, services, nodes)
    await start_again(testbed)
    await testbed.until_idle()
    await testbed.cloud.set_delays(real=True)


async def until_followed(testbed):
    """Waits until the cloud is at rest, and each pool has only present Nodes and as many as the tool would give it."""
    present = {each.address for each in testbed.cluster.nodes}
    size = min(len(present), Settings().max_members if testbed.tool is MOORAGE else math.inf)

    async def pools_follow_the_nodes():
        if (await testbed.cloud.progress())[2]:
            return False
        followed = all(len(pool) == size and present >= pool for pool in await testbed.cloud.members())
        return followed and not (await testbed.cloud.progress())[2]

    await testbed.until(pools_follow_the_nodes)


async def join(testbed, services, nodes, joining=1, within=0.0):
    """Measures adding Nodes, spread over `within` seconds."""
    await _running(testbed, services, nodes)
    machines = await testbed.machines(joining)
    # Where no pool has to change, the clock stops at once. A write that follows all the same must be counted.
    async with testbed.measured(grace=SPACING + 1) as joined:
        for number, machine in enumerate(machines):
            await asyncio.sleep(within / joining if number else 0)
            await testbed.cluster.add_node(machine)
        await until_followed(testbed)
    return {"joined": joined}


async def roll(testbed, services, nodes, step):
    """Measures replacing every Node: `step` join, and when the pools have followed, the `step` oldest go."""
    await _running(testbed, services, nodes)
    cluster, fewest = testbed.cluster, math.inf
    made = await testbed.cloud.members_made()
    async with testbed.measured() as rolled:
        for _ in range(nodes // step):
            for machine in await testbed.machines(step):
                await cluster.add_node(machine)
            await until_followed(testbed)
            await asyncio.sleep(1)  # Kubernetes dates a Node to the second
            before = await testbed.cloud.members()
            for machine in cluster.nodes[:step]:
                await cluster.remove_node(machine)
            present = {each.address for each in cluster.nodes}
            fewest = min(fewest, *(len(pool & present) for pool in before))
            await until_followed(testbed)
    added = await testbed.cloud.members_made() - made
    return {
        "rolled": rolled | {"fewest_live": fewest, "added_per_pool": round(added / services / len(PORTS), 1)}
    }
