"""Services with three ports and health monitors: making them, following Nodes, restarting and idling."""

import asyncio
import time

from bench.cluster import PORTS
from bench.programs import MOORAGE

PERIOD = 60.0  # of Moorage's resync
REPAIR_LIMIT = 120.0


def _names(count):
    return [f"web-{number:04}" for number in range(count)]


async def _serve(stage, names):
    await stage.cluster.add_services(names)
    await stage.until(stage.cluster.all_served)


async def _populate(stage, services, nodes):
    """Each tool makes the load balancers itself, as fast as it can, and is then stopped."""
    await stage.start_cluster(nodes)
    await stage.cloud.pace(real=False)
    stage.start_controller(stage.tool if stage.tool is MOORAGE else stage.tool.with_workers())
    await _serve(stage, _names(services))
    await stage.lull()
    await stage.stop_controller()


async def create(stage, services, nodes):
    await stage.start_cluster(nodes)
    stage.start_controller()
    await _serve(stage, ["first"])  # it has started and logged in
    await stage.lull()
    async with stage.measured() as one:
        await _serve(stage, ["single"])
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


async def fleet(stage, services, nodes):
    await _populate(stage, services, nodes)
    await stage.cloud.pace(real=True)
    figures = {"restart": await _restart(stage)}
    stage.turn.give_up()
    figures["idle"] = await _idle(stage)
    figures["repair"] = await _repair(stage)

    await stage.turn.take()
    await stage.stop_controller()
    await stage.cluster.add_services(["zebra"])  # the worst case: it is the last in every list
    async with stage.measured(aftermath=0) as figures["newcomer"]:
        stage.start_controller()
        await stage.until(stage.cluster.all_served)
    return figures


async def _restart(stage):
    writes = stage.cluster.service_writes
    async with stage.measured(aftermath=0) as restart:
        began = time.monotonic()
        await _start_again(stage)
        restart["seconds"] = round(await stage.lull() - began, 2)
    restart["service_writes"] = stage.cluster.service_writes - writes
    restart["cpu_seconds"] = stage.program.cpu_seconds()
    return restart


async def _start_again(stage):
    """Returns when the tool has begun to read members, which comes after its login and its first lists."""

    async def reads_members():
        return (await stage.cloud.tally())["member_lists"]

    await stage.cloud.forget()
    stage.start_controller()
    await stage.until(reads_members)


async def _idle(stage):
    async with stage.measured(aftermath=0) as idle:
        before = stage.program.cpu_seconds()
        await asyncio.sleep(2 * PERIOD)
        idle["cpu_seconds"] = round(stage.program.cpu_seconds() - before, 2)
    return idle


async def _repair(stage):
    """The second pool goes just after the first was missed, and so has the longest possible wait."""
    longest = 0.0
    for pool in (await stage.cloud.rows("pool"))[-1 : -2 * len(PORTS) : -len(PORTS)]:

        async def is_back(pool=pool):
            listener = (await stage.cloud.rows("listener", id=pool["listeners"][0]["id"]))[0]
            return any(
                len(row["members"]) == len(pool["members"])
                and row.get("healthmonitor_id")
                and row["provisioning_status"] == listener["provisioning_status"] == "ACTIVE"
                for row in await stage.cloud.rows("pool", id=listener["default_pool_id"])
            )

        await stage.cloud.delete_pool(pool["id"])
        began = time.monotonic()
        try:
            await stage.until(is_back, REPAIR_LIMIT)
        except TimeoutError:
            return {"seconds": None}
        longest = max(longest, time.monotonic() - began)
    return {"seconds": round(longest, 1)}
