"""Keeps us from writing while octavia-ingress-controller runs: each would undo the other's routes.

It holds no Lease. But it answers any change to the annotations of an Ingress that it serves with an Event, at once.
So we change one, and listen. It then syncs that Ingress, and fails if we change it again before it has finished.
"""

import asyncio
import math

from moorage.clients.kube.edits import annotate
from moorage.frontends.ingress.classes import OLD_ANNOTATION, OPENSTACK
from moorage.frontends.ingress.objects import INGRESSES, SOURCED_EVENTS, Event, Ingress
from moorage.frontends.shared.controller.process import Process
from moorage.model.outcome import Blocked, Halt, Waiting
from moorage.model.reasons import Reason

PROBE = "moorage/probe"  # it stays for as long as the question is open, so a restart asks again
COMPONENT = "openstack-ingress-controller"

ANSWER_TIME = 5.0
FIRST_GAP = 20.0
LONGEST_GAP = 330.0  # after a burst, its client library lets through one Event in five minutes
_BEGINNINGS = ("Creating", "Updating", "Deleting")  # each is followed by another Event when the work is done


class OldController:
    """Finds out whether octavia-ingress-controller is running."""

    def __init__(self, process: Process, suspected: bool) -> None:
        self._api = process.api
        self._clock = process.clock
        self._events = process.informers.of(
            SOURCED_EVENTS, process.options.namespace, fields="involvedObject.kind=Ingress"
        )
        self._events.subscribe(self._event)
        self._suspected = suspected
        self._heard_at = self._asked_at = -math.inf
        self._asking = self._at_work = False
        self._gap = FIRST_GAP / 2

    def _is_heard_for(self, target: Ingress) -> bool:
        """Says whether it has been heard since we last asked, and would serve this Ingress."""
        return _would_serve(target) and self._heard_at > self._asked_at

    async def check_stopped(self, target: Ingress, *, served_before: bool) -> None:
        """Raises Halt unless this Ingress may be served."""
        if _would_serve(target) and (self._suspected or not served_before):
            await self._await_silence(target)
        await annotate(self._api, INGRESSES, target, {PROBE: None})

    async def _await_silence(self, target: Ingress) -> None:
        """Returns once a probe has gone unanswered. Until then it sends probes when due, and raises Halt."""
        try:
            async with asyncio.timeout(ANSWER_TIME):
                await self._events.synced.wait()
        except TimeoutError:
            message = "Events cannot be listed, and they show whether octavia-ingress-controller is running."
            raise Halt(Waiting(Reason.AWAITING_SILENCE, message)) from None
        never_asked = self._asked_at == -math.inf
        gap = LONGEST_GAP if self._at_work else self._gap
        due = max(self._asked_at, self._heard_at) + gap - self._clock.monotonic()
        if never_asked or (self._is_heard_for(target) and due <= 0):
            await self._ask(target)
        left = self._asked_at + ANSWER_TIME - self._clock.monotonic()
        if self._is_heard_for(target) or (left > 0 and self._heard_at > -math.inf):
            raise Halt(
                Blocked(
                    Reason.OTHER_CONTROLLER,
                    "octavia-ingress-controller is running, and manages this Ingress.",
                    "Stop it. Until then nothing is changed in the cloud.",
                    pause=max(left if left > 0 else min(due, self._gap), 1),
                )
            )
        if left > 0:
            raise Halt(
                Waiting(Reason.PROVISIONING, "Making sure that no other controller serves it.", pause=left)
            )
        self._suspected, self._gap = False, FIRST_GAP / 2

    async def _ask(self, target: Ingress) -> None:
        """Sends a probe. Raises Halt if another is being sent, or if this one took too long to count."""
        if not self._asking:
            self._asking, began = True, self._clock.monotonic()
            try:
                stamp = f"{self._clock.now():.3f}"
                await self._api.patch(INGRESSES, target, {"metadata": {"annotations": {PROBE: stamp}}})
            finally:
                self._asking = False
            if self._clock.monotonic() - began < ANSWER_TIME / 2:  # or too little time is left to listen
                self._asked_at, self._gap = began, min(2 * self._gap, LONGEST_GAP)
                return
        raise Halt(Waiting(Reason.PROVISIONING, "Making sure that no other controller serves it.", pause=1))

    def _event(self, old: Event | None, new: Event | None) -> None:
        if new and new.source.component == COMPONENT:
            self._heard_at, self._suspected = self._clock.monotonic(), True
            self._at_work = new.reason in _BEGINNINGS


def _would_serve(target: Ingress) -> bool:
    return target.metadata.annotations.get(OLD_ANNOTATION) == OPENSTACK
