"""Moorage alone, at two sizes, to see whether its cost grows faster than the work. The cloud answers at once."""

import asyncio
import sys

from bench import programs
from bench.cases import nodes as node_cases
from bench.cases.services import PERIOD, names, serve, start_again


async def services(testbed, services, nodes):
    """Measures making all Services at once, replacing a Node, a restart and a resync."""
    await testbed.start_cluster(nodes)
    await testbed.cloud.set_delays(real=False)
    turns = testbed.folder / "turns"
    testbed.command = (sys.executable, "-m", "bench.timed", str(turns))
    testbed.start_controller()
    await serve(testbed, ["first"])
    figures = {}

    async with testbed.measured(grace=0) as figures["made"]:
        await serve(testbed, names(services - 1))
        await testbed.until_idle()
    async with testbed.measured(grace=0) as figures["replaced"]:
        await testbed.cluster.add_node(*await testbed.machines(1))
        await testbed.cluster.remove_node(testbed.cluster.nodes[0])
        await node_cases.until_followed(testbed)
        await testbed.until_idle()
    await testbed.stop_controller()
    async with testbed.measured(grace=0) as figures["restart"]:
        await start_again(testbed)
        await testbed.until_idle()
    async with testbed.measured(grace=0) as figures["idle"]:
        await asyncio.sleep(PERIOD)

    longest, collecting = max(tuple(map(float, line.split())) for line in turns.read_text().splitlines())
    whole = {
        "cpu_seconds": round(sum(phase["cpu_seconds"] for phase in figures.values()), 2),
        "megabytes": max(programs.peak_megabytes(testbed.program.pid), figures["replaced"]["megabytes"]),
        "longest_turn": round(1000 * longest),
        "collecting": round(1000 * collecting),
    }
    return figures | {"whole": whole}
