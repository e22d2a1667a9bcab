"""The demo's running controller, its view of the cloud, and its count of the calls that were made."""

import asyncio
import contextlib
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.padding import Padding

from moorage.clients.openstack.cloud import connect
from moorage.engine.engine import Engine
from moorage.frontends.shared.display import resources
from moorage.frontends.shared.display.resources import Branch
from moorage.frontends.shared.display.terminal import counted, line
from moorage.model import owners
from moorage.model.marks import Owner
from moorage.model.owners import OwnerKind
from moorage.sandbox import gateway_api
from moorage.sandbox.sandbox import Sandbox
from moorage.support.clock import Clock
from moorage.support.config import Credentials, Settings
from moorage.support.errors import UserError

CLUSTER_ID = "demo"
RESYNC = 5  # seconds; a minute by default, which is long to watch
TIMEOUT = 300.0


class Session:
    """Prints the steps of the demo, and waits for the controller to carry each out."""

    def __init__(
        self, sandbox: Sandbox, console: Console, engine: Engine, controller: subprocess.Popen[bytes]
    ):
        self.project = sandbox.demo
        self.kube = sandbox.kube
        self.console = console
        self.calls = self.writes = self.cycles = 0
        self._engine = engine
        self._controller = controller
        self._log = sandbox.path / "log/controller.log"
        self._headings = 0

    def heading(self, title: str) -> None:
        self._headings += 1
        self.console.print()
        self.console.print(line((f"{self._headings}. {title}", "bold")))

    def say(self, text: str, style: str = "") -> None:
        self.console.print(line(("   " + text, style)))

    def cost(self) -> str:
        """Describes the writes and cycles since this was last called, as the gateway counted them."""
        calls = self.project.calls()
        self.project.forget_calls()
        writes, cycles = sum(call.is_write for call in calls), sum(call.is_cycle for call in calls)
        self.calls += len(calls)
        self.writes += writes
        self.cycles += cycles
        return f"{counted(writes, 'write')}, {counted(cycles, 'cycle')}"

    def get(self, path: str) -> dict[str, Any]:
        """Returns a Kubernetes object, which is empty if it does not exist."""
        reply = self.kube.api.request("GET", path)
        return dict(reply.body) if reply.status == 200 else {}

    async def until(self, what: str, done: Callable[[], object]) -> None:
        """Waits until `done()` is true. Raises if the controller ends first, or takes too long."""
        deadline = asyncio.get_running_loop().time() + TIMEOUT
        while not done():
            await self._pause(what, deadline)

    async def watch(
        self,
        kind: OwnerKind,
        name: str,
        what: str,
        done: Callable[[list[Branch]], object],
        *,
        keep: bool = True,
    ) -> None:
        """Shows an owner's resources as they change, until all are ACTIVE and `done` holds for them."""
        owner = Owner.of(CLUSTER_ID, kind, "default", name, "")
        deadline = asyncio.get_running_loop().time() + TIMEOUT
        with Live(console=self.console, auto_refresh=False, transient=True) as live:
            while True:
                found = await self._engine.observe(
                    lambda seen: resources.of_owners(seen, [owner], owners.kinds_to_list([kind])), reread=True
                )
                picture = Padding(resources.tree(owner.label, found, ids=False), (0, 0, 0, 3), expand=False)
                live.update(picture, refresh=True)
                parts = _flat(found)
                if all(part.status in ("", "ACTIVE") for part in parts) and done(parts):
                    break
                await self._pause(what, deadline)
        if keep:
            self.console.print(picture)

    async def _pause(self, what: str, deadline: float) -> None:
        if self._controller.poll() is not None or asyncio.get_running_loop().time() > deadline:
            last = "\n".join(self._log.read_text(errors="replace").splitlines()[-10:])
            raise UserError(f"the demo waited in vain for {what}. The controller's log ends with:\n{last}")
        await asyncio.sleep(0.5)


def _flat(branches: Sequence[Branch]) -> list[Branch]:
    return [part for branch in branches for part in (branch, *_flat(branch.children))]


@contextlib.asynccontextmanager
async def started(sandbox: Sandbox, console: Console) -> AsyncIterator[Session]:
    """Runs a controller on the sandbox for the length of the block."""
    project = sandbox.demo
    sandbox.kube.apply(*gateway_api.definitions())
    sandbox.kube.kubectl("wait", "--for=condition=Established", "crd", "--all")
    with project.cloud_conf.open("a") as conf:
        conf.write("create-monitor=true\n")
    flags = {
        "cloud-config": project.cloud_conf,
        "kubeconfig": sandbox.kube.kubeconfig,
        "cluster-name": "demo",
        "cluster-id": CLUSTER_ID,
        "controllers": "service,ingress,gateway",
        "resync-period": f"{RESYNC}s",
        "secure-port": 0,
    }
    command = [
        sys.executable,
        "-m",
        "moorage",
        "controller",
        *(f"--{name}={value}" for name, value in flags.items()),
    ]
    # Our own looks at the cloud go round the gateway, so that it counts the controller's calls alone.
    direct = sandbox.layout.direct
    overrides = {
        "network": direct["neutron"],
        "load-balancer": direct["octavia"],
        "key-manager": direct["barbican"],
    }
    auth = {**project.auth, "auth_url": direct["keystone"] + "/v3"}
    cloud = connect(Credentials.of(auth, endpoint_overrides=overrides), Settings(), Clock())

    project.forget_calls()
    with (sandbox.path / "log/controller.log").open("wb") as log:
        controller = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        async with Engine(cloud, Settings(), Clock()) as engine:
            yield Session(sandbox, console, engine, controller)
    finally:
        controller.kill()
        controller.wait()
        await cloud.close()
