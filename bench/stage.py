"""One run of one case on one tool: its own cloud, API server and folder, and its turn on the machine."""

import asyncio
import contextlib
import os
import time

from bench import PATIENCE, programs, until
from bench.cluster import Cluster
from bench.programs import Program

AFTERMATH = 3.0  # seconds for which calls are still counted, since a tool's last poll follows the last cycle
LULL = 4.0  # seconds with no more than a call in each, after which a tool counts as idle


class Turn:
    """Only one run at a time sets up or is timed. One that mostly waits lets the others go on meanwhile."""

    def __init__(self, lock, *, sleepy):
        self._lock = lock
        self._sleepy = sleepy
        self._held = False

    async def take(self):
        await self._lock.acquire()
        self._held = True

    def give_up_if_sleepy(self):
        if self._sleepy:
            self.give_up()

    def give_up(self):
        if self._held:
            self._lock.release()
            self._held = False


class Stage:
    def __init__(self, tool, cloud, folder, turn, stack):
        """What it starts ends with `stack`."""
        self.tool = tool
        self.cloud = cloud
        self.folder = folder
        self.turn = turn
        self.cluster = self.program = None
        self._stack = stack
        self._machines = 0

    async def start_cluster(self, nodes):
        self.cluster = await self._stack.enter_async_context(Cluster.started(self.folder / "kubernetes"))
        for machine in await self.machines(nodes):
            await self.cluster.add_node(machine)

    async def machines(self, count):
        first, self._machines = self._machines + 1, self._machines + count
        return await self.cloud.machines([f"node-{number}" for number in range(first, first + count)])

    def start(self, command, environment=None):
        self.program = Program(command, self.folder / "output.log", environment)
        self._stack.callback(self.program.stop)

    def start_controller(self, tool=None):
        conf = self.folder / "cloud.conf"
        conf.write_text(self.cloud.cloud_conf)
        self.start(programs.service_controller(tool or self.tool, conf, self.cluster.kubeconfig))

    async def stop_controller(self):
        await asyncio.to_thread(self.program.stop)
        await self.cluster.free_lease()

    async def until(self, condition, limit=PATIENCE):
        """Fails at once if the program does."""

        async def holds():
            self.program.running()
            return await condition()

        await until(holds, limit)

    async def lull(self, trickle=LULL):
        """Waits until the tool has finished but for a `trickle` of calls. Returns the time of its last burst."""
        before, _, _ = await self.cloud.progress()
        recent = [(time.monotonic(), before)]

        async def calm():
            await asyncio.sleep(0.25)
            calls, _, busy = await self.cloud.progress()
            now = time.monotonic()
            recent[:] = [(at, then) for at, then in recent if calls - then <= trickle and not busy]
            recent.append((now, calls))
            return now - recent[0][0] >= LULL

        await self.until(calm)
        return recent[0][0]

    @contextlib.asynccontextmanager
    async def measured(self, aftermath=AFTERMATH):
        """Yields a dict, which afterwards holds the figures of the block."""
        self.turn.give_up_if_sleepy()
        figures, earlier = {}, self.program
        await self.cloud.forget()
        spent = earlier.cpu_seconds() if earlier.running() else 0
        began = time.monotonic()
        yield figures
        figures.setdefault("seconds", round(time.monotonic() - began, 2))
        figures["load"] = round(os.getloadavg()[0], 1)
        await asyncio.sleep(aftermath)
        if self.program.running():
            since = spent if self.program is earlier else 0
            figures["cpu_seconds"] = round(self.program.cpu_seconds() - since, 2)
            figures["megabytes"] = programs.peak_megabytes(self.program.pid)
        figures |= await self.cloud.tally()
