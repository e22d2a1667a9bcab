"""The program in a process of its own, forked from one that has done the imports, which are most of a short run."""

import multiprocessing
import os
import signal
import sys

from tests.harness.e2e import DEADLINE

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "pytest",  # each child imports the parent's main module
        "moorage.cli.main",
        *(
            f"moorage.frontends.cluster.commands.{name}"
            for name in ("apply", "arguments", "runner", "teardown")
        ),
    ]
)


def _main(arguments, log):
    from moorage.cli.main import main

    for name in list(os.environ):
        if name.startswith(("OS_", "KUBE", "PYTEST_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    with log.open("w", buffering=1) as sys.stdout:
        sys.stderr, sys.argv = sys.stdout, ["moorage", *arguments]
        main()


class Forked:
    def __init__(self, arguments, log):
        self._log = log
        self._child = _CONTEXT.Process(target=_main, args=(list(map(str, arguments)), log), daemon=True)

    def __enter__(self):
        self._child.start()
        return self

    def __exit__(self, *_):
        self._child.kill()
        self._child.join()

    @property
    def output(self):
        return self._log.read_text()

    def signal(self, number):
        os.kill(self._child.pid, number)

    def wait(self, timeout=DEADLINE):
        """The exit code, or None if it is still running."""
        self._child.join(timeout)
        return self._child.exitcode
