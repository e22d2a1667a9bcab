"""What one run of one case on one tool has: its own cloud, API server and folder, and its turn on the CPU."""

import asyncio
import contextlib
import os
import time

from bench import ROOT, TIMEOUT, programs, until
from bench.api_server import ApiServer
from bench.programs import Program

GRACE_SECONDS = 3.0  # for which calls are still counted, since a tool's last poll follows the last cycle
IDLE_SECONDS = 4.0  # with no more than a call in each, after which a tool counts as idle


class CpuTurn:
    """Lets only one run at a time set up or be timed. One that mostly waits lets the others go on meanwhile."""

    def __init__(self, lock, *, mostly_waits):
        self._lock = lock
        self._mostly_waits = mostly_waits
        self._has_lock = False

    async def take(self):
        await self._lock.acquire()
        self._has_lock = True

    def release_if_mostly_waiting(self):
        if self._mostly_waits:
            self.release()

    def release(self):
        if self._has_lock:
            self._lock.release()
            self._has_lock = False


class Testbed:
    """Starts and measures the programs of one run. What it starts ends with `stack`."""

    def __init__(self, tool, cloud, folder, turn, stack):
        self.tool = tool
        self.cloud = cloud
        self.folder = folder
        self.turn = turn
        self.cluster = self.program = None
        self.command = None  # starts Moorage's controller in another way
        self._stack = stack
        self._machines = 0

    async def start_cluster(self, nodes):
        self.cluster = await self._stack.enter_async_context(ApiServer.started(self.folder / "kubernetes"))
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
        command = programs.service_controller(tool or self.tool, conf, self.cluster.kubeconfig, self.command)
        self.start(command, {"PYTHONPATH": str(ROOT)} if self.command else None)

    async def stop_controller(self):
        await asyncio.to_thread(self.program.stop)
        await self.cluster.free_lease()

    async def until(self, condition, limit=TIMEOUT):
        """Waits until `condition` is true, and fails at once if the program does."""

        async def is_met():
            self.program.running()
            return await condition()

        await until(is_met, limit)

    async def until_idle(self):
        """Waits until the tool makes no more than a call a second for `IDLE_SECONDS`, and hardly uses the CPU.

        Returns the time of its last burst.
        """
        before, _, _ = await self.cloud.progress()
        recent = [(time.monotonic(), before)]
        spent = [self.program.cpu_seconds()]

        async def is_idle():
            await asyncio.sleep(0.25)
            calls, _, busy = await self.cloud.progress()
            now = time.monotonic()
            recent[:] = [(at, then) for at, then in recent if calls - then <= IDLE_SECONDS and not busy]
            recent.append((now, calls))
            spent.append(self.program.cpu_seconds())
            return now - recent[0][0] >= IDLE_SECONDS and spent[-1] - spent[-4:][0] < 0.1

        await self.until(is_idle)
        return recent[0][0]

    @contextlib.asynccontextmanager
    async def measured(self, grace=GRACE_SECONDS):
        """Yields a dict, which afterwards holds the figures of the block."""
        self.turn.release_if_mostly_waiting()
        figures, earlier = {}, self.program
        await self.cloud.forget()
        spent = earlier.cpu_seconds() if earlier.running() else 0
        began = time.monotonic()
        yield figures
        figures.setdefault("seconds", round(time.monotonic() - began, 2))
        figures["load"] = round(os.getloadavg()[0], 1)
        await asyncio.sleep(grace)
        if self.program.running():
            since = spent if self.program is earlier else 0
            figures["cpu_seconds"] = round(self.program.cpu_seconds() - since, 2)
            figures["megabytes"] = programs.peak_megabytes(self.program.pid)
        figures |= await self.cloud.counts()
