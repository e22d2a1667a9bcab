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


class _Story(Struct):
    uid: str
    told: dict[tuple[Reason, str], float] = {}
    phase: str = ""  # the Event that opened the work that is under way
    batches: bool = False


def explained(outcome: Waiting | Blocked) -> str:
    return f"{outcome.message} {outcome.remedy}".strip() if isinstance(outcome, Blocked) else outcome.message


def is_routine(outcome: Outcome) -> bool:
    """A wait that is simply how long the cloud takes."""
    return isinstance(outcome, Waiting) and outcome.reason in (Reason.PROVISIONING, Reason.NOT_VISIBLE_YET)


class Reporter:
    def __init__(self, process: Process, type: ResourceType[Any], names: EventNames) -> None:
        self._process = process
        self._type = type
        self._names = names
        self._stories: dict[str, _Story] = {}

    def tell(self, target: Object, report: Report, *, leaving: bool) -> None:
        names, outcome = self._names, report.outcome
        story = self._stories.get(target.key)
        if story is None or story.uid != target.metadata.uid:
            story = self._stories[target.key] = _Story(target.metadata.uid)
        self._process.metrics.owner_state(self._type.kind, target.key, outcome)

        story.batches |= bool(report.done)
        phase = names.deleting if leaving else names.starting
        if story.phase != phase and (leaving or any(step.action is not Action.BATCH for step in report.done)):
            story.phase = phase
            self._normal(target, phase, "Removing its resources" if leaving else f"Began to {report.done[0]}")

        warnings = [(notice.reason, notice.message) for notice in report.notices[:MOST_NOTICES]]
        if rest := report.notices[MOST_NOTICES:]:
            warnings.append(
                (rest[0].reason, f"There are {len(rest)} more warnings; `moorage status` has them all.")
            )
        if not isinstance(outcome, Ready) and not is_routine(outcome):
            reason = names.failed if isinstance(outcome, Blocked) else Reason.WAITING
            warnings.append((reason, f"{outcome.reason}: {explained(outcome)}"))
            story.phase = phase
        self._warn(target, story, warnings, forget_others=isinstance(outcome, Ready))

        if isinstance(outcome, Ready):
            if leaving:
                self._normal(target, names.deleted, "Its resources are gone")
            elif story.phase:
                self._normal(target, names.ready, "Its resources are ready")
            elif story.batches:
                self._normal(target, names.members_updated, "Its members follow the Nodes")
            story.phase, story.batches = "", False

    def forget(self, key: str) -> None:
        self._stories.pop(key, None)
        self._process.metrics.owner_state(self._type.kind, key, None)

    def _normal(self, target: Object, reason: str, message: str) -> None:
        log.info(message, extra={"owner": f"{self._type.kind} {target.key}"})
        self._process.recorder.normal(self._type, target, reason, message, source=self._names.source)

    def _warn(
        self, target: Object, story: _Story, warnings: list[tuple[Reason, str]], *, forget_others: bool
    ) -> None:
        now = self._process.clock.monotonic()
        story.told = {
            warning: at
            for warning, at in story.told.items()
            if now - at < REPEAT_AFTER and (warning in warnings or not forget_others)
        }
        for reason, message in warnings:
            if (reason, message) not in story.told:
                story.told[reason, message] = now
                about = {"owner": f"{self._type.kind} {target.key}", "reason": reason}
                log.warning(shortened(message, 4096), extra=about)
                self._process.recorder.warning(self._type, target, reason, message, source=self._names.source)
