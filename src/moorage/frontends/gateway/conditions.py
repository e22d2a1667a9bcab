"""Writes verdicts into a status. Whatever others have written there stays exactly as it is."""

from collections.abc import Sequence

from moorage.clients.kube.api import Json
from moorage.frontends.gateway.compiler.verdicts import Verdict
from moorage.frontends.gateway.objects import Gateway, Raw
from moorage.frontends.shared.controller.conditions import MESSAGE_BYTES
from moorage.support.clock import timestamp
from moorage.support.telemetry.text import printable, shortened

READY = "moorage/Ready"  # the Outcome of the last pass over a Gateway, as a Service has it

_SET_ONLY_WHILE_TRUE = "PartiallyInvalid"


def find(status: Raw, type: str) -> Raw:
    """Returns a condition, or nothing."""
    return next((each for each in status.get("conditions") or () if each.get("type") == type), {})


def merged(status: Raw, verdicts: Sequence[Verdict], generation: int, now: float) -> list[Raw]:
    """Returns the conditions of a status with these set, in place. A time moves only when its status does."""
    found = {each["type"]: each for each in status.get("conditions") or ()}
    before = {_SET_ONLY_WHILE_TRUE: found.pop(_SET_ONLY_WHILE_TRUE, {}), **found}
    for verdict in verdicts:
        old, holds = before.get(verdict.type, {}), str(verdict.holds)
        found[verdict.type] = {
            "type": verdict.type,
            "status": holds,
            "reason": verdict.reason,
            "message": shortened(printable(verdict.message), MESSAGE_BYTES),
            "observedGeneration": generation,
            "lastTransitionTime": old["lastTransitionTime"] if old.get("status") == holds else timestamp(now),
        }
    return list(found.values())


def patch(status: Raw, wanted: Raw) -> Json | None:
    """Returns the merge patch that gives a status these fields, or None if it has them."""
    changes = {name: value for name, value in wanted.items() if (status.get(name) or None) != (value or None)}
    return {"status": changes} if changes else None


def published(gateway: Gateway) -> tuple[str, ...]:
    """Returns the addresses that we have published. Until our first write, any there are another controller's."""
    addresses = (gateway.status.get("addresses") or ()) if find(gateway.status, READY) else ()
    return tuple(each["value"] for each in addresses if each.get("type") == "IPAddress")
