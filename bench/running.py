"""Runs cases on tools: all at once as far as they sleep, and otherwise in turn."""

import asyncio
import contextlib
import os
import tempfile
import time
import traceback
from pathlib import Path

from bench import results
from bench.clouds import ModelCloud, RealCloud
from bench.stage import Stage, Turn
from moorage.sandbox.folder import Folder
from tests.harness.sandbox import Sandbox


class Runner:
    def __init__(self, path, stack):
        """Each run is stored in `path` as it ends. What runs share ends with `stack`."""
        self._path = path
        self._stack = stack
        self._lock = asyncio.Lock()
        self._circumstances = results.circumstances()
        self._sandbox = None

    async def run(self, case, tool):
        """Says whether it came to an end. A failure is printed, and costs no other run its figures."""
        turn = Turn(self._lock, sleepy=tool in case.sleepers)
        await turn.take()
        _say(case, tool, "begins")
        try:
            async with contextlib.AsyncExitStack() as stack:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="moorage-bench-")))
                cloud = RealCloud.started(await self._real_services()) if case.real else ModelCloud.started()
                stage = Stage(tool, await stack.enter_async_context(cloud), folder, turn, stack)
                figures = await case.play(stage, **case.sizes)
        except Exception:
            _say(case, tool, f"failed\n{traceback.format_exc()}")
            return False
        finally:
            turn.give_up()
        run = {**self._circumstances, "version": tool.version(), "figures": figures}
        results.store(self._path, case.name, tool.key, run)
        _say(case, tool, f"ends: {figures}")
        return True

    async def _real_services(self):
        if self._sandbox is None and (running := os.environ.get("MOORAGE_SANDBOX")):
            self._sandbox = Sandbox(Path(running))
        elif self._sandbox is None:
            folder = Folder(Path(tempfile.mkdtemp(prefix="moorage-bench-")))
            folder.tie_to_this_process()
            self._stack.callback(folder.remove)
            # The upstream Ingress controller does not start without Nova in the catalog.
            self._sandbox = await asyncio.to_thread(Sandbox.up, folder.path, nova=True, seeded=False)
        return self._sandbox


async def run_all(runs, path):
    """Says whether all of these (case, tool) came to an end."""
    with contextlib.ExitStack() as stack:
        runner = Runner(path, stack)
        return all(await asyncio.gather(*(runner.run(*run) for run in sorted(runs, key=_place))))


def _place(run):
    """Short runs have the machine to themselves. Then the sleepy ones start, and last through the rest."""
    case, tool = run
    return (3 if case.real else 1 if tool in case.sleepers else 2 if case.long else 0), not case.long


def _say(case, tool, news):
    print(f"{time.strftime('%H:%M:%S')} {case.name} on {tool.label} {news}", flush=True)
