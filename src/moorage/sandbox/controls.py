"""Watching and disturbing one project, or all: the gateway's records and faults, and Octavia's worker."""

import time
from typing import Any
from urllib.parse import urlencode

import msgspec

from moorage.sandbox.client import Client
from moorage.sandbox.faults import RULES, WRITES, Call, Rule
from moorage.sandbox.layout import Layout
from moorage.support.errors import UserError


class Controls:
    def __init__(self, layout: Layout, project: str = "") -> None:
        self.layout = layout
        self._project = project
        self._gateway = Client(layout.control)
        self._worker = Client(layout.direct["octavia"] + "/sandbox")

    def calls(self) -> list[Call]:
        """What went through the gateway since `forget_calls`, in the order in which it was answered."""
        return msgspec.convert(self._gateway.get("/calls", project=self._project), list[Call])

    def writes(self) -> list[Call]:
        return [call for call in self.calls() if call.is_write]

    def cycles(self) -> int:
        return sum(call.is_cycle for call in self.calls())

    def forget_calls(self) -> None:
        self._gateway.delete(f"/calls?project={self._project}")

    def fault(self, name: str, **changes: Any) -> None:
        """Switches on one of `faults.RULES`. Any field of the rule can be changed, as in `times=2`."""
        if name not in RULES:
            raise UserError(f"the gateway has no fault called {name!r}; it has {', '.join(RULES)}")
        self.add_rule(msgspec.structs.replace(RULES[name], **changes))

    def add_rule(self, rule: Rule) -> None:
        self._gateway.post("/rules", {**msgspec.to_builtins(rule), "project": self._project})

    def rules(self) -> list[Rule]:
        return msgspec.convert(self._gateway.get("/rules", project=self._project), list[Rule])

    def clear_faults(self, name: str = "") -> None:
        """Removes the rules of that name, or all, and releases what they hold."""
        self._gateway.delete("/rules?" + urlencode({"project": self._project, "name": name}))

    def hold_write(self, number: int, *, effect: bool = True) -> None:
        """Keeps back the reply to the `number`-th write from now, or with `effect=False` the write itself."""
        self.add_rule(
            Rule(name="hold", methods=WRITES, skip=number - 1, times=1, effect=effect, action="hold")
        )

    def holding(self) -> bool:
        """Whether a client has come to the held write. This is the moment to kill it."""
        return any(rule.held for rule in self.rules())

    def delay(self, seconds: float | None) -> None:
        """Keeps each Octavia operation PENDING for that much longer. None returns to the sandbox's delay.

        Lowering it releases waiting work, so 600 and then 0 holds a state for exactly as long as needed.
        """
        self._steer("delay", seconds=seconds)

    def fail(self, operation: str, times: int = 1) -> None:
        """Makes the worker's next operations of a kind, such as `update_pool`, fail and revert."""
        self._steer("fail", operation=operation, times=times)

    def mark(self, kind: str, id: str, status: str) -> None:
        """Overwrites the provisioning status of a loadbalancer, listener, pool, member and so on."""
        self._steer("mark", kind=kind, id=id, status=status)

    def busy(self) -> bool:
        """Whether Octavia's worker still has something to finish."""
        return bool(self._steer("pending"))

    def settle(self, timeout: float = 300) -> None:
        """Waits until Octavia's worker has finished all that it was given."""
        deadline = time.monotonic() + timeout
        while self.busy():
            if time.monotonic() > deadline:
                raise UserError(f"Octavia is still at work after {timeout:g} seconds")
            time.sleep(0.1)

    def _steer(self, command: str, **arguments: object) -> Any:
        return self._worker.post(f"/{command}", {"project": self._project, **arguments})
