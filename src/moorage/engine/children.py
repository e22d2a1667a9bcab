"""Members and rules. No call lists them for a whole project, so they are cached, and audited on a budget.

A parent's row shows when one of its children came or went. Only an edit in place has to wait for the audit.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from moorage.clients.openstack.cloud import Cloud
from moorage.engine import reads
from moorage.engine.timeline import Timeline
from moorage.model import rows
from moorage.model.kind import Kind
from moorage.model.kinds.octavia import MEMBER
from moorage.model.members import MemberList
from moorage.model.refusal import CloudError, Meaning
from moorage.model.rows import Roster, State
from moorage.model.snapshot import Children, Query

log = logging.getLogger(__name__)

BURST = 20  # batches that are checked at once; when more pools change together, the audit checks the rest


class _Entry(Struct):
    kind: Kind
    value: Any
    roster: Roster | None  # None: this is what we sent, and the parent has not been read since
    read_at: float
    wake: Callable[[], None]


class ChildCache:
    def __init__(self, cloud: Cloud, timeline: Timeline, audits_per_minute: float) -> None:
        self._cloud = cloud
        self._timeline = timeline
        self._rate = audits_per_minute
        self._entries: dict[str, _Entry] = {}  # by parent, the least recently read first
        self._unchecked: dict[str, None] = {}
        self._spare = BURST
        self._auditor: asyncio.Task[None] | None = None

    def known(self, question: Children) -> Any:
        entry = self._entries.get(question.parent)
        if entry and entry.roster is None:
            if self._spare:
                self._spare -= 1
                self.drop(question.parent)
                return None
            if question.roster[0] == len(entry.value):
                entry.roster = question.roster
        if entry and entry.roster == question.roster and _settled(entry):
            return entry.value
        return None

    async def read(self, question: Children, wake: Callable[[], None], *, background: bool) -> Any:
        """`wake` is called if an audit later finds something else."""
        began = self._timeline.stamp()
        value = await self._fetch(question.kind, question.parent, background)
        self._store(question.parent, _Entry(question.kind, value, question.roster, began, wake))
        return value

    def assume(self, pool_id: str, members: MemberList, wake: Callable[[], None]) -> None:
        """A batch was accepted."""
        self._store(pool_id, _Entry(MEMBER, members, None, self._timeline.stamp(), wake))
        self._unchecked[pool_id] = None

    def drop(self, parent: str) -> None:
        self._entries.pop(parent, None)
        self._unchecked.pop(parent, None)

    def forget(self, wake: Callable[[], None]) -> None:
        for parent in [parent for parent, entry in self._entries.items() if entry.wake == wake]:
            self.drop(parent)

    def _store(self, parent: str, entry: _Entry) -> None:
        self.drop(parent)
        self._entries[parent] = entry
        if self._rate and (self._auditor is None or self._auditor.done()):
            self._auditor = self._timeline.spawn(self._audit_forever())

    async def _fetch(self, kind: Kind, parent: str, background: bool) -> Any:
        found = await reads.select(self._cloud, Query(kind, parent=parent), background=background)
        return MemberList.of(found) if kind is MEMBER else found

    async def _audit_forever(self) -> None:
        while self._entries:
            await asyncio.sleep(60 / self._rate)
            checkable = (id for id in self._unchecked if self._entries[id].roster is not None)
            parent = next(checkable, None) or self._oldest_due()
            if parent:
                await self._audit(parent, self._entries[parent])
            else:
                self._spare = min(BURST, self._spare + 1)

    def _oldest_due(self) -> str | None:
        for parent, entry in self._entries.items():
            return parent if entry.read_at <= self._timeline.stamp() - self._timeline.period else None
        return None

    async def _audit(self, parent: str, entry: _Entry) -> None:
        began = self._timeline.stamp()
        try:
            value = await self._fetch(entry.kind, parent, True)
        except CloudError as error:
            log.debug("Could not audit %s: %s", parent, error)
            value = None if error.meaning is Meaning.GONE else entry.value
        if self._entries.get(parent) is not entry:
            return  # we have written since
        if value is not None and _content(value) == _content(entry.value):
            self._store(parent, _Entry(entry.kind, entry.value, entry.roster, began, entry.wake))
        else:
            self.drop(parent)
            entry.wake()


def _content(value: Any) -> Any:
    if isinstance(value, MemberList):
        return value
    return [{**row, "operating_status": None, "updated_at": None} for row in value]


def _settled(entry: _Entry) -> bool:
    if isinstance(entry.value, MemberList):
        return not entry.value.unwell
    return all(rows.state(entry.kind, row) is State.SETTLED for row in entry.value)
