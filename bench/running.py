"""Runs cases on tools: side by side while they only wait, and otherwise in turn."""

import asyncio
import contextlib
import os
import tempfile
import time
import traceback
from pathlib import Path

from bench import rates, results
from bench.clouds import ModelCloud, RealCloud
from bench.programs import MOORAGE
from bench.testbed import CpuTurn, Testbed
from moorage.sandbox.folder import Folder
from tests.harness.sandbox import Sandbox


class Runner:
    def __init__(self, path, stack, repeats=None):
        """Each run is stored in `path` as it ends. What runs share ends with `stack`."""
        self._path = path
        self._stack = stack
        self._repeats = repeats
        self._lock = asyncio.Lock()
        self._environment = results.environment()
        self._sandbox = None

    async def run(self, case, tool):
        """Runs one case on one tool, and returns whether it finished. A failure is printed, and stops no other run."""
        turn = CpuTurn(self._lock, mostly_waits=tool in case.slow_tools)
        await turn.take()
        _say(case, tool, "begins")
        try:
            repeats = [await self._once(case, tool, turn) for _ in range(self._repeats or case.runs(tool))]
        except Exception:
            _say(case, tool, f"failed\n{traceback.format_exc()}")
            return False
        finally:
            turn.release()
        run = {**self._environment, "version": tool.version(), **results.summary(repeats)}
        results.store(self._path, case.name, tool.key, run)
        _say(case, tool, f"ends: {run['figures']}")
        return True

    async def _once(self, case, tool, turn):
        async with contextlib.AsyncExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="moorage-bench-")))
            cloud = RealCloud.started(await self.real_services()) if case.real else ModelCloud.started()
            testbed = Testbed(tool, await stack.enter_async_context(cloud), folder, turn, stack)
            return await case.measure(testbed, **case.sizes)

    async def real_services(self):
        if self._sandbox is None and (running := os.environ.get("MOORAGE_SANDBOX")):
            self._sandbox = Sandbox(Path(running))
        elif self._sandbox is None:
            folder = Folder(Path(tempfile.mkdtemp(prefix="moorage-bench-")))
            folder.tie_to_this_process()
            self._stack.callback(folder.remove)
            self._sandbox = await asyncio.to_thread(Sandbox.up, folder.path, extras=["nova"], seeded=False)
        return self._sandbox


async def run_all(runs, path, repeats=None):
    """Runs each (case, tool), as often as the case says unless `repeats` does, and returns whether all finished."""
    with contextlib.ExitStack() as stack:
        runner = Runner(path, stack, repeats)
        return all(await asyncio.gather(*(runner.run(*run) for run in sorted(runs, key=_start_order))))


async def measure_rates():
    with contextlib.ExitStack() as stack:
        project = (await Runner(None, stack).real_services()).new_project()
        project.delay(0)
        rates.measure(project)


def _start_order(run):
    """Returns a sort key: short runs go first, alone, and then those that mostly wait, which last through the rest."""
    case, tool = run
    if case.name == "fleet" and tool is MOORAGE:
        return 4, False  # its idle CPU time would be higher beside a busy run
    return (2 if tool in case.slow_tools else 3 if case.long else 1 if case.real else 0), not case.long


def _say(case, tool, text):
    print(f"{time.strftime('%H:%M:%S')} {case.name} on {tool.label} {text}", flush=True)
