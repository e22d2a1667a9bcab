"""Services with three ports and health monitors: making them, following Nodes, restarting and idling."""

import asyncio
import time

from bench.cluster import PORTS
from bench.programs import MOORAGE, OCCM_RAISED, peak_megabytes
from bench.stage import LULL

PERIOD = 60.0  # of Moorage's resync
REPAIR_LIMIT = 120.0


def _names(count):
    return [f"web-{number:04}" for number in range(count)]


async def _serve(stage, names):
    await stage.cluster.add_services(names)
    await stage.until(stage.cluster.all_served)


async def _populate(stage, services, nodes):
    """Each tool makes the load balancers itself, as fast as it can, and is stopped. Returns its memory."""
    await stage.start_cluster(nodes)
    await stage.cloud.pace(real=False)
    stage.start_controller(MOORAGE if stage.tool is MOORAGE else OCCM_RAISED)
    await _serve(stage, _names(services))
    await stage.lull()
    megabytes = peak_megabytes(stage.program.pid)
    await stage.stop_controller()
    stage.turn.give_up_if_sleepy()
    return megabytes


async def create(stage, services, nodes):
    await stage.start_cluster(nodes)
    stage.start_controller()
    await _serve(stage, ["first"])  # it has started and logged in
    await stage.lull()
    async with stage.measured() as one:
        await _serve(stage, ["single"])
    await stage.lull()
    async with stage.measured() as many:
        await _serve(stage, _names(services))
    return {"one": one, "many": many}


async def join(stage, services, nodes, joining=1, within=0.0):
    await _populate(stage, services, nodes)
    await _start_again(stage)
    await stage.lull()
    await stage.cloud.pace(real=True)
    machines, pools = await stage.machines(joining), services * len(PORTS)

    async def all_are_members():
        _, cycles, busy = await stage.cloud.progress()
        if busy or cycles < pools:
            return False
        sizes = [len(pool["members"]) for pool in await stage.cloud.rows("pool")]
        return sizes == [nodes + joining] * pools and not (await stage.cloud.progress())[2]

    async with stage.measured() as joined:
        for number, machine in enumerate(machines):
            await asyncio.sleep(within / joining if number else 0)
            await stage.cluster.add_node(machine)
        await stage.until(all_are_members)
    return {"joined": joined}


async def fleet(stage, services, nodes, trickle=LULL):
    """The restart's time leaves out a `trickle` of last calls, as those could be audits."""
    figures = {"filled": {"megabytes": await _populate(stage, services, nodes)}}
    await stage.cloud.pace(real=True)
    figures["restart"] = await _restart(stage, trickle)

    await stage.stop_controller()
    await stage.cluster.add_services(["zebra"])  # the worst case: it is the last in every list
    async with stage.measured(aftermath=0) as figures["newcomer"]:
        stage.start_controller()
        await stage.until(stage.cluster.all_served)
    await stage.lull()

    stage.turn.give_up()
    if stage.tool is MOORAGE:
        await asyncio.sleep(PERIOD)  # its audits begin when its reads are this old, and must be counted
    async with stage.measured(aftermath=0) as figures["idle"]:
        await asyncio.sleep(2 * PERIOD)
    figures["repair"] = {"seconds": await _repair(stage), "megabytes": peak_megabytes(stage.program.pid)}
    return figures


async def _restart(stage, trickle):
    writes = await stage.cluster.service_writes()
    async with stage.measured(aftermath=0) as restart:
        began = time.monotonic()
        await _start_again(stage)
        restart["seconds"] = round(await stage.lull(trickle) - began, 2)
    restart["service_writes"] = await stage.cluster.service_writes() - writes
    return restart


async def _start_again(stage):
    """Returns when the tool has begun to read members, which comes after its login and its first lists."""

    async def reads_members():
        return (await stage.cloud.tally())["member_lists"]

    await stage.cloud.forget()
    stage.start_controller()
    await stage.until(reads_members)


async def _repair(stage):
    """The second pool goes just after the first is back, so it waits nearly a whole period. None: never."""
    longest = 0.0
    by_balancer = {pool["loadbalancers"][0]["id"]: pool for pool in await stage.cloud.rows("pool")}
    for pool in list(by_balancer.values())[:-3:-1]:

        async def is_back(pool=pool):
            _, cycles, busy = await stage.cloud.progress()
            if busy or not cycles:  # reading the real Octavia all the while would slow the runs beside this
                return False
            listener = (await stage.cloud.rows("listener", id=pool["listeners"][0]["id"]))[0]
            return any(
                len(row["members"]) == len(pool["members"])
                and row.get("healthmonitor_id")
                and row["provisioning_status"] == listener["provisioning_status"] == "ACTIVE"
                for row in await stage.cloud.rows("pool", id=listener["default_pool_id"])
            )

        await stage.cloud.forget()
        await stage.cloud.delete_pool(pool["id"])
        began = time.monotonic()
        try:
            await stage.until(is_back, REPAIR_LIMIT)
        except TimeoutError:
            return None
        longest = max(longest, time.monotonic() - began)
    return round(longest, 1)
