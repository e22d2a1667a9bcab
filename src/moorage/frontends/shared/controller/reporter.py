"""Turns reports into Events and log lines, without repeating itself on every pass."""

import logging
from typing import Any

from msgspec import Struct

from moorage.clients.kube.objects import Object, ResourceType
from moorage.frontends.shared.controller.process import Process
from moorage.model.outcome import Blocked, Outcome, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.step import Action
from moorage.support.telemetry.text import shortened

log = logging.getLogger(__name__)

REPEAT_AFTER = 1800.0  # Kubernetes keeps an Event for an hour
MOST_NOTICES = 20  # of one pass; all owners' Events share one queue


class EventNames(Struct, frozen=True, kw_only=True):
    """What the replaced tool calls each moment."""

    source: str = "moorage"
    starting: str = "Provisioning"
    ready: str = "Ready"
    members_updated: str = "Updated"
    deleting: str = "Deleting"
    deleted: str = "Deleted"
    failed: Reason = Reason.FAILED


class _History(Struct):
    uid: str
    warned: dict[tuple[Reason, str], float] = {}
    phase: str = ""  # the Event that opened the work that is under way
    wrote: bool = False


def explained(outcome: Waiting | Blocked) -> str:
    """Returns a problem's message with its remedy."""
    return f"{outcome.message} {outcome.remedy}".strip() if isinstance(outcome, Blocked) else outcome.message


def is_routine(outcome: Outcome) -> bool:
    """Says whether this is a wait that is simply how long the cloud takes."""
    return isinstance(outcome, Waiting) and outcome.reason in (Reason.PROVISIONING, Reason.NOT_VISIBLE_YET)


def remedy_of_wait(reason: Reason) -> str:
    """Returns what to do if a wait lasts. There is nothing to do about the cloud's usual work."""
    return "" if is_routine(Waiting(reason, "")) else reason.remedy


class Reporter:
    """Sends the Events of one kind of owner, and keeps their metric of states."""

    def __init__(self, process: Process, type: ResourceType[Any], names: EventNames) -> None:
        self._process = process
        self._type = type
        self._names = names
        self._histories: dict[str, _History] = {}

    def tell(self, target: Object, report: Report, *, leaving: bool) -> None:
        """Sends the Events that a pass calls for: what has begun, what is wrong, and what has ended."""
        names, outcome = self._names, report.outcome
        history = self._histories.get(target.key)
        if history is None or history.uid != target.metadata.uid:
            history = self._histories[target.key] = _History(target.metadata.uid)
        self._process.metrics.owner_state(self._type.kind, target.key, outcome)

        history.wrote |= bool(report.done)
        phase = names.deleting if leaving else names.starting
        if history.phase != phase and (
            leaving or any(step.action is not Action.BATCH for step in report.done)
        ):
            history.phase = phase
            self._normal(target, phase, "Removing its resources" if leaving else f"Began to {report.done[0]}")

        warnings = [(notice.reason, notice.message) for notice in report.notices[:MOST_NOTICES]]
        if rest := report.notices[MOST_NOTICES:]:
            warnings.append(
                (rest[0].reason, f"There are {len(rest)} more warnings; `moorage status` has them all.")
            )
        if not isinstance(outcome, Ready) and not is_routine(outcome):
            reason = names.failed if isinstance(outcome, Blocked) else Reason.WAITING
            warnings.append((reason, f"{outcome.reason}: {explained(outcome)}"))
            history.phase = phase
        self._warn(target, history, warnings, forget_others=isinstance(outcome, Ready))

        if isinstance(outcome, Ready):
            if leaving:
                self._normal(target, names.deleted, "Its resources are gone")
            elif history.phase:
                self._normal(target, names.ready, "Its resources are ready")
            elif history.wrote:
                self._normal(target, names.members_updated, "Its members follow the Nodes")
            history.phase, history.wrote = "", False

    def forget(self, key: str) -> None:
        self._histories.pop(key, None)
        self._process.metrics.owner_state(self._type.kind, key, None)

    def _normal(self, target: Object, reason: str, message: str) -> None:
        log.info(message, extra={"owner": f"{self._type.kind} {target.key}"})
        self._process.recorder.normal(self._type, target, reason, message, source=self._names.source)

    def _warn(
        self, target: Object, history: _History, warnings: list[tuple[Reason, str]], *, forget_others: bool
    ) -> None:
        """Sends each warning that has not been sent lately."""
        now = self._process.clock.monotonic()
        history.warned = {
            warning: at
            for warning, at in history.warned.items()
            if now - at < REPEAT_AFTER and (warning in warnings or not forget_others)
        }
        for reason, message in warnings:
            if (reason, message) not in history.warned:
                history.warned[reason, message] = now
                about = {"owner": f"{self._type.kind} {target.key}", "reason": reason}
                log.warning(shortened(message, 4096), extra=about)
                self._process.recorder.warning(self._type, target, reason, message, source=self._names.source)
