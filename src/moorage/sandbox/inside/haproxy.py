"""One real HAProxy for each load balancer of the projects that asked for traffic, or with machines of all."""

import contextlib
import functools
import os
import shutil
import signal
import sqlite3
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

from . import amphorae, namespaces, pids
from .haproxy_config import localise, without_machine
from .layout import layout


@dataclass
class HaproxyInstance:
    """What the HAProxy of one load balancer is started from."""

    id: str
    project: str
    machine: str  # the amphora's compute id, which changes in a failover
    vip: str
    vip_port_id: str
    config: str  # as Octavia wrote it


class Haproxies:
    """Starts, reloads and stops all HAProxy processes."""

    def __init__(self, program: str | None, port_shift: int, machines: bool) -> None:
        self.projects: set[str] = set()
        self._program = program or "haproxy"
        self._port_shift = port_shift
        self._machines = machines
        self._balancers: dict[str, HaproxyInstance] = {}
        self._lock = threading.RLock()

    @functools.cached_property
    def version(self) -> str:
        """The version of HAProxy, on which Octavia's template depends."""
        with contextlib.suppress(OSError):
            return subprocess.run([self._program, "-v"], capture_output=True, text=True).stdout.split()[2]
        return "2.6.0"

    def serves(self, project: str) -> bool:
        """Whether this project's load balancers carry traffic."""
        return self._machines or project in self.projects

    def write_certificate(self, id: str, name: str, pem: bytes) -> None:
        with self._lock:
            self._folder(id).mkdir(parents=True, exist_ok=True)
            (self._folder(id) / name).write_bytes(pem)

    def run(self, balancer: HaproxyInstance) -> None:
        """Starts or reloads. If HAProxy refuses the configuration this raises, and the old one serves on."""
        with self._lock:
            if self.serves(balancer.project):
                self._load(balancer, self._localised(balancer))
                self._balancers[balancer.id] = balancer

    def follow_floating_ips(self) -> None:
        with self._lock:
            for balancer in self._balancers.values():
                config = self._localised(balancer)
                if config != (self._folder(balancer.id) / "haproxy.cfg").read_text():
                    self._load(balancer, config)

    def stop(self, key: str) -> None:
        """Stops what belongs to a load balancer, a machine or a project."""
        with self._lock:
            self.projects.discard(key)
            for balancer in list(self._balancers.values()):
                if key in (balancer.id, balancer.machine, balancer.project):
                    self._kill(balancer.id)
                    shutil.rmtree(self._folder(balancer.id))
                    del self._balancers[balancer.id]

    def _localised(self, balancer: HaproxyInstance) -> str:
        socket = str(self._folder(balancer.id) / "socket")
        if self._machines:
            return without_machine(balancer.config, socket)
        # Neutron's API would wait for the very request that tells us to look.
        with contextlib.closing(sqlite3.connect("data/neutron.db", timeout=120)) as neutron:
            query = "SELECT floating_ip_address FROM floatingips WHERE fixed_port_id = ? ORDER BY 1"
            floating = [address for (address,) in neutron.execute(query, (balancer.vip_port_id,))]
        return localise(balancer.config, socket, balancer.vip, floating, self._port_shift)

    def _load(self, balancer: HaproxyInstance, config: str) -> None:
        folder = self._folder(balancer.id)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "next.cfg").write_text(config)
        if "\n    bind " in config:
            command = [self._program, "-D", "-f", str(folder / "next.cfg"), "-p", str(folder / "pid")]
            if old := self._processes(balancer.id):
                # The new process takes over the listening sockets, and the old ones finish their requests.
                command += ["-x", str(folder / "socket"), "-sf", *map(str, old)]
            network = amphorae.networks[balancer.machine] if self._machines else None
            with namespaces.entered(network.namespace) if network else contextlib.nullcontext():
                result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            if result.returncode:
                raise RuntimeError(f"HAProxy refuses the configuration: {result.stderr}")
            pid = int((folder / "pid").read_text())
            pids.record(Path(f"run/haproxy-{balancer.id}-{pid}.pid"), pid)
        else:
            self._kill(balancer.id)
        (folder / "next.cfg").replace(folder / "haproxy.cfg")

    def _processes(self, id: str) -> list[int]:
        living = []
        for record in Path("run").glob(f"haproxy-{id}-*.pid"):
            if pid := pids.living(record):
                living.append(pid)
            else:
                record.unlink()
        return living

    def _kill(self, id: str) -> None:
        for pid in self._processes(id):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _folder(self, id: str) -> Path:
        return Path("haproxy", id)  # where Octavia's template expects the certificates


@functools.cache
def haproxies() -> Haproxies:
    return Haproxies(layout()["haproxy"], layout()["port_shift"], layout()["machines"])
