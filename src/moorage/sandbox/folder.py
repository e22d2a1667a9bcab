"""A state folder, and the processes that were started for it."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from moorage.sandbox.inside import cgroups, pids
from moorage.support.errors import UserError

MARKER = ".moorage-sandbox"
START_TIMEOUT = 600.0


class Folder:
    """Holds run/NAME.pid and log/NAME.log for each process. Only a folder with the marker is ever removed."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def create(self) -> None:
        """Makes the folder, in place of any sandbox that was there."""
        self.remove()
        self.path.mkdir(parents=True, exist_ok=True)
        self.path.chmod(0o700)
        (self.path / MARKER).touch()
        for name in ("run", "log"):
            (self.path / name).mkdir()

    def remove(self) -> None:
        """Stops the processes and deletes the folder. Raises if it holds something other than a sandbox."""
        if (self.path / MARKER).exists():
            self.stop()
            shutil.rmtree(self.path)
        elif self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise UserError(f"{self.path} holds something other than a sandbox; choose another --dir")

    def spawn(
        self,
        name: str,
        command: Sequence[str | Path],
        environment: Mapping[str, str],
        sockets: Sequence[socket.socket] = (),
    ) -> None:
        """Starts a process that outlives this one. The caller's proxies and OS_* variables stay out."""
        with (self.path / f"log/{name}.log").open("ab") as log:
            self._children[name] = subprocess.Popen(
                command,
                env=environment,
                cwd=self.path,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[each.fileno() for each in sockets],
                start_new_session=True,
            )
        pids.record(self.path / f"run/{name}.pid", self._children[name].pid)

    def pid(self, name: str) -> int | None:
        """Returns the id of a spawned process, or None if it has ended."""
        return pids.living(self.path / f"run/{name}.pid")

    def wait_until(self, name: str, ready: Callable[[], bool]) -> None:
        """Waits for `name` to start, and fails at once if anything that was spawned has ended."""
        deadline = time.monotonic() + START_TIMEOUT
        while not ready():
            ended = [other for other, child in list(self._children.items()) if child.poll() is not None]
            if ended or time.monotonic() > deadline:
                log = self.path / f"log/{(ended or [name])[0]}.log"
                tail = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
                raise UserError(f"{log.stem} did not start; {log} ends with:\n{tail}")
            time.sleep(0.1)

    def stop(self) -> None:
        """Kills the processes: the state is disposable, and a polite stop would wait for open watches."""
        deadline = time.monotonic() + 60
        while living := [pid for path in self.path.glob("run/*.pid") if (pid := pids.living(path))]:
            if time.monotonic() > deadline:
                raise UserError(f"the processes {living} do not stop")
            for pid in living:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)
            time.sleep(0.05)
        cgroups.remove(cgroups.recorded(self.path))  # with machines, whatever else was started
        for child in list(self._children.values()):
            child.poll()

    def tie_to_this_process(self) -> None:
        """Has the sandbox taken down when this process ends, even by SIGKILL, which closes the pipe too."""
        reader, _held_until_exit = os.pipe()
        down = [sys.executable, "-m", "moorage", "sandbox", "down", "--dir", str(self.path)]
        script = f'read -r _; test -e "$0/{MARKER}" && exec "$@"'
        null = subprocess.DEVNULL
        command = ["/bin/sh", "-c", script, str(self.path), *down]
        _watchers.append(
            subprocess.Popen(command, stdin=reader, stdout=null, stderr=null, start_new_session=True)
        )
        os.close(reader)


_watchers: list[subprocess.Popen[bytes]] = []  # kept, since dropping a running Popen warns
