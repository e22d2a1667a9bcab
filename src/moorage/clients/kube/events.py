"""Kubernetes Events. Recording one never waits and never fails; a task of its own sends them."""

import asyncio
import dataclasses
import logging
from collections import OrderedDict
from typing import Any

from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import EVENTS, Meta, Object, ResourceType
from moorage.model.reasons import Reason
from moorage.support.clock import Clock, timestamp
from moorage.support.telemetry.text import printable, shortened

log = logging.getLogger(__name__)

MESSAGE_BYTES = 1024
CAPACITY = 4096  # both of Events waiting to be sent and of those remembered for counting
LIFETIME = 3600.0  # for which the server keeps an Event, and we try to send one


@dataclasses.dataclass(eq=False, slots=True)
class _Series:
    """One Event, and how often it has happened."""

    namespace: str
    body: dict[str, Any]
    count: int = 0
    last: float = 0.0
    stored: Object | None = None


class Recorder:
    """Queues Events, and counts one that repeats instead of sending it anew."""

    def __init__(self, api: Api, clock: Clock, host: str = "") -> None:
        self._api = api
        self._clock = clock
        self._host = host
        self._known: OrderedDict[tuple[str, ...], _Series] = OrderedDict()
        self._unsent: OrderedDict[_Series, None] = OrderedDict()
        self._serial = 0
        self._work = asyncio.Event()
        self._idle = asyncio.Event()
        self._idle.set()

    def normal(
        self, type: ResourceType[Any], about: Object, reason: str, message: str, source: str = "moorage"
    ) -> None:
        self._record("Normal", type, about, reason, message, source)

    def warning(
        self, type: ResourceType[Any], about: Object, reason: Reason, message: str, source: str = "moorage"
    ) -> None:
        self._record("Warning", type, about, reason, message, source)

    async def flush(self) -> None:
        """Waits until everything recorded has been sent or given up."""
        await self._idle.wait()

    async def run(self) -> None:
        """Sends in rounds. What fails waits for the next, so it is neither lost nor in the way of the rest."""
        failures = 0
        while True:
            await self._work.wait()
            due, self._unsent = self._unsent, OrderedDict()
            failed = [series for series in due if not await self._deliver(series)]
            self._unsent = OrderedDict.fromkeys([*failed, *self._unsent][-CAPACITY:])
            failures = failures + 1 if failed else 0
            if failed:
                await asyncio.sleep(self._clock.backoff(failures, 1, 15))
            elif not self._unsent:
                self._work.clear()
                self._idle.set()

    def _record(
        self, severity: str, type: ResourceType[Any], about: Object, reason: str, message: str, source: str
    ) -> None:
        meta, now = about.metadata, self._clock.now()
        message = shortened(printable(message[: MESSAGE_BYTES + 1]), MESSAGE_BYTES)
        key = (meta.uid, about.key, severity, reason, message, source)
        if (series := self._known.pop(key, None)) is None:
            self._serial = max(self._serial + 1, int(now * 1e9))
            body = {
                "metadata": {"name": f"{meta.name[:230].rstrip('.-')}.{self._serial:x}"},
                "involvedObject": {
                    "apiVersion": type.api_version,
                    "kind": type.kind,
                    "namespace": meta.namespace,
                    "name": meta.name,
                    "uid": meta.uid,
                },
                "type": severity,
                "reason": reason,
                "message": message,
                "source": {"component": source},
                "reportingComponent": source,
                "reportingInstance": self._host,
                "firstTimestamp": timestamp(now),
            }
            series = _Series(meta.namespace or "default", body)
        series.count += 1
        series.last = now
        self._known[key] = series
        self._unsent[series] = None
        if len(self._known) > CAPACITY:
            self._known.popitem(last=False)
        if len(self._unsent) > CAPACITY:
            self._unsent.popitem(last=False)
        self._idle.clear()
        self._work.set()

    async def _deliver(self, series: _Series) -> bool:
        """Creates or updates an Event. Returns False if it is to be tried again."""
        counted = {"count": series.count, "lastTimestamp": timestamp(series.last)}
        try:
            if series.stored:
                await self._api.patch(EVENTS, series.stored, counted)
            else:
                series.stored = await self._api.create(EVENTS, series.namespace, series.body | counted)
        except KubeError as error:
            if error.meaning is Failure.NOT_FOUND and series.stored:
                series.stored = None  # it has expired
                return False
            if error.meaning is Failure.EXISTS:
                # The reply to our create was lost, and OCCM's RBAC cannot read Events to learn the UID.
                series.stored = Object(Meta(name=series.body["metadata"]["name"], namespace=series.namespace))
                return False
            if error.meaning is Failure.UNAVAILABLE and self._clock.now() - series.last < LIFETIME:
                return False
            # A namespace that is being deleted refuses Events, just when its Services have some.
            level = logging.DEBUG if "being terminated" in str(error) else logging.WARNING
            log.log(level, "dropped the Event %s: %s", series.body["reason"], error)
        return True
