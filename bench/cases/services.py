"""Services with three ports and health monitors: making them, following Nodes, restarting and idling."""

import asyncio
import time

from bench.api_server import PORTS
from bench.programs import MOORAGE, OCCM_RAISED, peak_megabytes
from bench.testbed import IDLE_SECONDS

PERIOD = 60.0  # of Moorage's resync
REPAIR_LIMIT = 120.0


def _names(count):
    return [f"web-{number:04}" for number in range(count)]


async def _serve(testbed, names):
    await testbed.cluster.add_services(names)
    await testbed.until(testbed.cluster.all_served)


async def _populate(testbed, services, nodes):
    """Has the tool make the load balancers as fast as it can, stops it, and returns its peak memory."""
    await testbed.start_cluster(nodes)
    await testbed.cloud.set_delays(real=False)
    testbed.start_controller(MOORAGE if testbed.tool is MOORAGE else OCCM_RAISED)
    await _serve(testbed, _names(services))
    await testbed.until_idle()
    megabytes = peak_megabytes(testbed.program.pid)
    await testbed.stop_controller()
    testbed.turn.release_if_mostly_waiting()
    return megabytes


async def create(testbed, services, nodes):
    """Measures making one Service, and then many at once."""
    await testbed.start_cluster(nodes)
    testbed.start_controller()
    await _serve(testbed, ["first"])  # it has started and logged in
    await testbed.until_idle()
    async with testbed.measured() as one:
        await _serve(testbed, ["single"])
    await testbed.until_idle()
    async with testbed.measured() as many:
        await _serve(testbed, _names(services))
    return {"one": one, "many": many}


async def join(testbed, services, nodes, joining=1, within=0.0):
    """Measures adding Nodes, spread over `within` seconds, to the pools of many Services."""
    await _populate(testbed, services, nodes)
    await _start_again(testbed)
    await testbed.until_idle()
    await testbed.cloud.set_delays(real=True)
    machines, pools = await testbed.machines(joining), services * len(PORTS)

    async def all_are_members():
        _, cycles, busy = await testbed.cloud.progress()
        if busy or cycles < pools:
            return False
        sizes = [len(pool["members"]) for pool in await testbed.cloud.rows("pool")]
        return sizes == [nodes + joining] * pools and not (await testbed.cloud.progress())[2]

    async with testbed.measured() as joined:
        for number, machine in enumerate(machines):
            await asyncio.sleep(within / joining if number else 0)
            await testbed.cluster.add_node(machine)
        await testbed.until(all_are_members)
    return {"joined": joined}


async def fleet(testbed, services, nodes, stray_calls=IDLE_SECONDS):
    """Measures a restart, a new Service during one, idling and a repair, with many Services.

    The restart's time leaves out the last `stray_calls`, as those could be audits.
    """
    figures = {"filled": {"megabytes": await _populate(testbed, services, nodes)}}
    await testbed.cloud.set_delays(real=True)
    figures["restart"] = await _restart(testbed, stray_calls)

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


async def _restart(testbed, stray_calls):
    writes = await testbed.cluster.service_writes()
    async with testbed.measured(grace=0) as restart:
        began = time.monotonic()
        await _start_again(testbed)
        restart["seconds"] = round(await testbed.until_idle(stray_calls) - began, 2)
    restart["service_writes"] = await testbed.cluster.service_writes() - writes
    return restart


async def _start_again(testbed):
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
            if busy or not cycles:  # reading the real Octavia all the while would slow the runs beside this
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
