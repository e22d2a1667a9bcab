"""The sandbox's classes, with the means of watching and disturbing it that only tests and benchmarks need."""

import base64
import functools
import os
import signal
import time
from collections.abc import Mapping

from moorage.sandbox import controls, kubernetes, project, sandbox
from moorage.sandbox.client import Client
from moorage.sandbox.faults import WRITES, FaultRule, RecordedCall
from moorage.sandbox.login import Auth, Clients


class Controls(controls.Controls):
    def writes(self) -> list[RecordedCall]:
        return [call for call in self.calls() if call.is_write]

    def cycles(self) -> int:
        return sum(call.is_cycle for call in self.calls())

    def hold_write(self, number: int, *, effect: bool = True) -> None:
        """Keeps back the reply to the `number`-th write from now, or with `effect=False` the write itself."""
        self.add_rule(
            FaultRule(name="hold", methods=WRITES, skip=number - 1, times=1, effect=effect, action="hold")
        )

    def holding(self) -> bool:
        """Whether a client has come to the held write. This is the moment to kill it."""
        return any(rule.held for rule in self.rules())

    def fail(self, operation: str, times: int = 1) -> None:
        """Makes the worker's next operations of a kind, such as `update_pool`, fail and revert."""
        self._tell_worker("fail", operation=operation, times=times)

    def busy(self) -> bool:
        """Whether Octavia's worker still has something to finish."""
        return bool(self._tell_worker("pending"))

    def settle(self, timeout: float = 300) -> None:
        """Waits until Octavia's worker has finished all that it was given."""
        deadline = time.monotonic() + timeout
        while self.busy():
            if time.monotonic() > deadline:
                raise TimeoutError(f"Octavia is still at work after {timeout:g} seconds")
            time.sleep(0.1)


class Project(project.Project, Controls):
    def login(self, auth: Auth | None = None) -> Clients:
        """Returns clients that go through the gateway, like any other program."""
        return Clients(self.layout.public, auth or self.auth)

    def release(self) -> None:
        """Ends the project's faults, delay and traffic. Its resources stay, and cost nothing."""
        self.clear_faults()
        self._tell_worker("release")


class Sandbox(sandbox.Sandbox, Controls):
    @functools.cached_property
    def demo(self) -> Project:
        return Project(self.layout, self.admin, self.path, sandbox.DEMO)

    def new_project(self) -> Project:
        return Project.create(self.layout, self.admin, self.path)

    def cut_power(self, server_id: str) -> None:
        """Ends a machine at once. As when a hypervisor dies, Nova still calls it ACTIVE; a reboot starts it."""
        os.kill(self._pid(f"server-{server_id}"), signal.SIGKILL)


class Kubernetes(kubernetes.Kubernetes):
    def snapshot(self) -> dict[str, str]:
        """Returns all that etcd holds, for `restore`."""
        everything = {"key": _encoded("/registry/"), "range_end": _encoded("/registry0")}
        return {entry["key"]: entry["value"] for entry in self._etcd.post("/range", everything)["kvs"]}

    def restore(self, snapshot: Mapping[str, str]) -> None:
        """Undoes every change since `snapshot`. It writes to etcd, so no finalizer can hold it up."""
        current = self.snapshot()
        for key in current.keys() - snapshot.keys():
            self._etcd.post("/deleterange", {"key": key})
        for key, value in snapshot.items() - current.items():
            self._etcd.post("/put", {"key": key, "value": value})

    @property
    def _etcd(self) -> Client:
        return Client((self._data / "etcd.url").read_text() + "/v3/kv")


def _encoded(key: str) -> str:
    return base64.b64encode(key.encode()).decode()
