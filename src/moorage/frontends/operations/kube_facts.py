"""What Kubernetes alone knows of an owner: what its controller last said, and whether its backends are ready.

A user may lack the right to list Events or EndpointSlices. What those would have told is then left out.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import Model, Object, ResourceType, T, key_of
from moorage.frontends.shared.controller.pods.objects import ENDPOINT_SLICES, EndpointSlice, count_ready
from moorage.frontends.shared.controller.reporter import EventNames, remedy_of_wait
from moorage.frontends.shared.controller.runtime import KnownOwner
from moorage.model.health import ReadyEndpoints
from moorage.model.marks import split_label
from moorage.model.reasons import RECOVERIES, Group, Reason

log = logging.getLogger(__name__)

REASONS = {each.value: each for each in Reason}


class Reported(Struct, frozen=True):
    """The controller's last word on an owner. Only it knows how the cloud answered its writes."""

    ready: bool
    state: Literal["ready", "waiting", "blocked"]
    reason: str
    message: str
    since: datetime | None

    @property
    def remedy(self) -> str:
        """That of a wait, unless it is the cloud's usual work. The message of one that is blocked has its own."""
        reason = REASONS.get(self.reason)
        return remedy_of_wait(reason) if reason and self.state == "waiting" else ""


class Recovery(Struct, frozen=True):
    """The last time that the controller got over one sort of trouble. It is known for as long as its Event lasts."""

    reason: Reason
    message: str
    remedy: str
    time: datetime | None


class _About(Model, frozen=True):
    namespace: str = ""
    name: str = ""


class _Event(Object, frozen=True):
    involved_object: _About = _About()
    type: str = ""
    reason: str = ""
    message: str = ""
    reporting_component: str = ""
    first_timestamp: datetime | None = None
    last_timestamp: datetime | None = None

    def problem(self) -> Reported | None:
        """Returns what it says, if it is one that tells why an owner is not ready."""
        reason, _, message = self.message.partition(": ")
        if not (self.reason in REASONS and REASONS[self.reason].group is Group.EVENT and reason in REASONS):
            return None
        waiting = self.reason == Reason.WAITING
        return Reported(False, "waiting" if waiting else "blocked", reason, message, self.first_timestamp)


_EVENTS = ResourceType("", "v1", "events", "Event", True, _Event)


class Events:
    """The last Event of each object that tells of a problem or of its end, and of each sort of recovery."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, str], _Event] = {}
        self._recoveries: dict[tuple[str, str, str], _Event] = {}

    async def read(self, api: Api, namespace: str, owners: Iterable[KnownOwner]) -> None:
        for kind in dict.fromkeys(_kind(each) for each in owners if each.objects):
            listed = await _list(api, _EVENTS, namespace, f"involvedObject.kind={kind}") or ()
            for each in sorted(listed, key=lambda each: (str(each.last_timestamp or ""), each.metadata.name)):
                key = key_of(each.involved_object.namespace, each.involved_object.name)
                if each.reason in RECOVERIES:
                    self._recoveries[kind, key, each.reason] = each
                elif each.problem() or (
                    each.type == "Normal" and each.reporting_component == EventNames().source
                ):
                    self._last[kind, key] = each

    def recoveries(self, known: KnownOwner) -> Iterator[Recovery]:
        for reason in RECOVERIES:
            events = (self._recoveries.get((_kind(known), key, reason)) for key in known.objects)
            if found := next(filter(None, events), None):
                yield Recovery(reason, found.message, reason.remedy, found.last_timestamp)

    def reported(self, known: KnownOwner) -> Reported | None:
        """Returns what an owner's condition says, or without one its Events. Only those tell waiting from blocked."""
        events = (self._last.get((_kind(known), key)) for key in known.objects)
        told = next(filter(None, (each.problem() for each in events if each)), None)
        if not (condition := known.condition):
            return told
        said = (condition.reason, condition.message, condition.last_transition_time)
        if condition.status == "True":
            return Reported(True, "ready", *said)
        if told and told.reason == condition.reason:
            return Reported(False, told.state, *said)
        blocked = condition.reason in REASONS and REASONS[condition.reason].group is Group.BLOCKED
        return Reported(False, "blocked" if blocked else "waiting", *said)


async def ready_endpoints(api: Api, namespace: str) -> ReadyEndpoints:
    listed = await _list(api, ENDPOINT_SLICES, namespace)
    by_service: dict[str, list[EndpointSlice]] = defaultdict(list)
    for each in listed or ():
        for key in each.service_keys():
            by_service[key].append(each)

    def count(key: str) -> int | None:
        is_listed = listed is not None and key.startswith(key_of(namespace, ""))
        return count_ready(by_service[key]) if is_listed else None

    return count


def _kind(known: KnownOwner) -> str:
    return split_label(known.job.owner.label)[0]


async def _list(api: Api, type: ResourceType[T], namespace: str, fields: str = "") -> Sequence[T] | None:
    try:
        return await api.list(type, namespace, fields=fields)
    except KubeError as error:
        if error.meaning is not Failure.FORBIDDEN:
            raise
        log.warning("the report lacks what %s would tell: %s", type.plural, error)
        return None
