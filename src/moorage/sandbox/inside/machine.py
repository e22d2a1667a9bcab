"""A server as a system container: its disk, its config drive, its console and its power."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from pathlib import Path

from . import cgroups, namespaces, pids, switch

CONSOLE_KEPT = 100 * 1024  # bytes, as with libvirt
POWER_OFF = signal.SIGRTMIN + 4  # asks systemd to shut down


class Container:
    """One server, whose folder is servers/ID. Without a disk it has no operating system, and only its ports come up."""

    def __init__(self, id: str) -> None:
        self._folder = Path("servers", id)
        self._record = Path(f"run/server-{id}.pid")
        self._group = cgroups.below(cgroups.recorded(Path()), id)
        self._console = self._folder / "console.log"
        self._watcher: threading.Thread | None = None
        self.network: switch.NetworkNamespace | None = None  # while it is on

    def create(self, image: Path | None, gigabytes: int, drive: Iterable[tuple[str, str | bytes]]) -> None:
        (self._folder / "root").mkdir(parents=True)
        self._console.touch()
        for name, content in drive:
            path = self._folder / "drive" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        if image:
            options = ("-q", "-t", "ext4", "-O", "^has_journal", "-E", "nodiscard,assume_storage_prezeroed=1")
            switch.run("mke2fs", *options, "-d", str(image), str(self._folder / "disk"), f"{gigabytes}G")

    def start(self, ports: Iterable[switch.VirtualPort]) -> None:
        """Powers on, in a new network namespace, since a power cut also loses routes and firewall rules."""
        self.network = switch.NetworkNamespace()
        for port in ports:
            self.network.plug(port)
        if (self._folder / "disk").exists():
            self._boot(self.network)

    def stop(self, grace: float = 0) -> None:
        """Gives systemd `grace` seconds to shut down, and then cuts the power."""
        if self._watcher and grace and (pid := pids.living(self._record)):
            with contextlib.suppress(OSError, ValueError):  # it has just ended, or has no systemd yet
                os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), POWER_OFF)
            self._watcher.join(grace)
        if pid := pids.living(self._record):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if self._watcher:
            self._watcher.join()
        self._release()

    def destroy(self) -> None:
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def console(self) -> bytes:
        return self._console.read_bytes()[-CONSOLE_KEPT:]

    def _boot(self, network: switch.NetworkNamespace) -> None:
        cgroups.create(self._group)
        reader, console = os.openpty()
        unshare = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"]
        boot = [sys.executable, "-P", "-m", "inside.boot", str(self._folder), os.ttyname(console)]
        with namespaces.entered(network.namespace):
            process = subprocess.Popen(
                [*unshare, *boot],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )
        pids.record(self._record, process.pid)
        threading.Thread(target=self._copy_console, args=(reader,), daemon=True).start()
        self._watcher = threading.Thread(target=self._watch, args=(process, console), daemon=True)
        self._watcher.start()

    def _copy_console(self, reader: int) -> None:
        """Copies the console to its log, until nothing has it open any more, which a terminal reports as an error."""
        with (
            contextlib.suppress(OSError),
            os.fdopen(reader, "rb", 0) as terminal,
            self._console.open("ab", 0) as log,
        ):
            shutil.copyfileobj(terminal, log)

    def _watch(self, process: "subprocess.Popen[bytes]", console: int) -> None:
        """Closes the machine's network however it ends, or the kernel would go on answering for it."""
        process.wait()
        self._release()
        os.close(console)

    def _release(self) -> None:
        if self.network:
            self.network.close()  # first, so that no peer hears of the connections that end
        cgroups.remove(self._group)
        self._record.unlink(missing_ok=True)
        self.network = None
