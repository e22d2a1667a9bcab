"""Watches and disturbs one project, or all, through the gateway and Octavia's worker."""

from typing import Any
from urllib.parse import urlencode

import msgspec

from moorage.sandbox.client import Client
from moorage.sandbox.faults import RULES, FaultRule, RecordedCall
from moorage.sandbox.layout import Layout
from moorage.support.errors import UserError


class Controls:
    """The recorded calls, faults and delay of one project, or of the whole sandbox if `project` is empty."""

    def __init__(self, layout: Layout, project: str = "") -> None:
        self.layout = layout
        self._project = project
        self._gateway = Client(layout.control)
        self._worker = Client(layout.direct["octavia"] + "/sandbox")

    def calls(self) -> list[RecordedCall]:
        """Returns what went through the gateway since `forget_calls`, in the order in which it was answered."""
        return msgspec.convert(self._gateway.get("/calls", project=self._project), list[RecordedCall])

    def forget_calls(self) -> None:
        self._gateway.delete(f"/calls?project={self._project}")

    def fault(self, name: str, **changes: Any) -> None:
        """Switches on one of `faults.RULES`. Any field of the rule can be changed, as in `times=2`."""
        if name not in RULES:
            raise UserError(f"the gateway has no fault called {name!r}; it has {', '.join(RULES)}")
        self.add_rule(msgspec.structs.replace(RULES[name], **changes))

    def add_rule(self, rule: FaultRule) -> None:
        self._gateway.post("/rules", {**msgspec.to_builtins(rule), "project": self._project})

    def rules(self) -> list[FaultRule]:
        return msgspec.convert(self._gateway.get("/rules", project=self._project), list[FaultRule])

    def clear_faults(self, name: str = "") -> None:
        """Removes the rules of that name, or all, and releases what they hold."""
        self._gateway.delete("/rules?" + urlencode({"project": self._project, "name": name}))

    def delay(self, seconds: float | None) -> None:
        """Keeps each Octavia operation PENDING for that much longer. None returns to the sandbox's delay.

        Lowering it releases waiting work, so 600 and then 0 holds a state for exactly as long as needed.
        """
        self._tell_worker("delay", seconds=seconds)

    def mark(self, kind: str, id: str, status: str) -> None:
        """Overwrites the provisioning status of a loadbalancer, listener, pool, member and so on."""
        self._tell_worker("mark", kind=kind, id=id, status=status)

    def _tell_worker(self, command: str, **arguments: object) -> Any:
        return self._worker.post(f"/{command}", {"project": self._project, **arguments})
