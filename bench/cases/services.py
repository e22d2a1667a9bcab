"""Services with three ports and health monitors: making them, restarting and idling."""

import asyncio
import time

from bench.api_server import PORTS
from bench.programs import MOORAGE, OCCM_RAISED, peak_megabytes

PERIOD = 60.0  # of Moorage's resync
REPAIR_LIMIT = 120.0


def names(count):
    return [f"web-{number:04}" for number in range(count)]


async def serve(testbed, services):
    await testbed.cluster.add_services(services)
    await testbed.until(testbed.cluster.all_served)


async def populate(testbed, services, nodes):
    """Has the tool make the load balancers as fast as it can, stops it, and returns its peak memory."""
    await testbed.start_cluster(nodes)
    await testbed.cloud.set_delays(real=False)
    testbed.start_controller(MOORAGE if testbed.tool is MOORAGE else OCCM_RAISED)
    await serve(testbed, names(services))
    await testbed.until_idle()
    megabytes = peak_megabytes(testbed.program.pid)
    await testbed.stop_controller()
    testbed.turn.release_if_mostly_waiting()
    return megabytes


async def create(testbed, services, nodes):
    """Measures making one Service, and then many at once."""
    await testbed.start_cluster(nodes)
    testbed.start_controller()
    await serve(testbed, ["first"])  # it has started and logged in
    await testbed.until_idle()
    async with testbed.measured() as one:
        await serve(testbed, ["single"])
    await testbed.until_idle()
    before = await testbed.cluster.service_writes()
    async with testbed.measured() as many:
        await serve(testbed, names(services))
    many["writes_to_each"] = (await testbed.cluster.service_writes() - before - services) / services
    return {"one": one, "many": many}


async def fleet(testbed, services, nodes):
    """Measures a restart, a new Service during one, idling and a repair, with many Services.

    The restart's time leaves out its last four calls, as those could be audits.
    """
    figures = {"filled": {"megabytes": await populate(testbed, services, nodes)}}
    await testbed.cloud.set_delays(real=True)
    figures["restart"] = await _restart(testbed, services)

    await testbed.stop_controller()
    await testbed.cluster.add_services(["zebra"])  # the worst case: it is the last in every list
    async with testbed.measured(grace=0) as figures["newcomer"]:
        testbed.start_controller()
        await testbed.until(testbed.cluster.all_served)
    await testbed.until_idle()

    testbed.turn.release()
    if testbed.tool is MOORAGE:
        await asyncio.sleep(PERIOD)  # its audits begin when its reads are this old, and must be counted
    async with testbed.measured(grace=0) as figures["idle"]:
        await asyncio.sleep(2 * PERIOD)
    figures["repair"] = {"seconds": await _repair(testbed), "megabytes": peak_megabytes(testbed.program.pid)}
    return figures


async def _restart(testbed, services):
    async def has_read_every_pool():
        await asyncio.sleep(1)
        return (await testbed.cloud.counts())["member_lists"] >= services * len(PORTS)

    writes = await testbed.cluster.service_writes()
    async with testbed.measured(grace=0) as restart:
        began = time.monotonic()
        await start_again(testbed)
        await testbed.until(has_read_every_pool)  # a long list alone would pass for idleness
        restart["seconds"] = round(await testbed.until_idle() - began, 2)
    restart["service_writes"] = await testbed.cluster.service_writes() - writes
    return restart


async def start_again(testbed):
    """Returns when the tool has begun to read members, which comes after its login and its first lists."""

    async def reads_members():
        return (await testbed.cloud.counts())["member_lists"]

    await testbed.cloud.forget()
    testbed.start_controller()
    await testbed.until(reads_members)


async def _repair(testbed):
    """Deletes two pools in turn, and returns the longest time until one was back, or None if it never was.

    The second goes just after the first is back, so it waits nearly a whole period.
    """
    longest = 0.0
    by_balancer = {pool["loadbalancers"][0]["id"]: pool for pool in await testbed.cloud.rows("pool")}
    for pool in list(by_balancer.values())[:-3:-1]:

        async def is_back(pool=pool):
            _, cycles, busy = await testbed.cloud.progress()
            if busy or not cycles:
                return False
            listener = (await testbed.cloud.rows("listener", id=pool["listeners"][0]["id"]))[0]
            return any(
                len(row["members"]) == len(pool["members"])
                and row.get("healthmonitor_id")
                and row["provisioning_status"] == listener["provisioning_status"] == "ACTIVE"
                for row in await testbed.cloud.rows("pool", id=listener["default_pool_id"])
            )

        await testbed.cloud.forget()
        await testbed.cloud.delete_pool(pool["id"])
        began = time.monotonic()
        try:
            await testbed.until(is_back, REPAIR_LIMIT)
        except TimeoutError:
            return None
        longest = max(longest, time.monotonic() - began)
    return round(longest, 1)
