"""Members and rules. No call lists them for a whole project, so they are cached, and audited on a budget.

A parent's row shows when one of its children came or went. Only an edit in place has to wait for the audit.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from moorage.clients.openstack.cloud import Cloud
from moorage.engine.read import reads
from moorage.engine.timeline import Timeline
from moorage.model import rows
from moorage.model.kind import Kind, State
from moorage.model.refusal import CloudError, Meaning
from moorage.model.rows import ChildSummary
from moorage.model.snapshot import Children, Query
from moorage.model.step import Step

log = logging.getLogger(__name__)

BURST = 20  # batches that are read back at once; when more pools change together, the audit checks the rest


class _CachedChildren(Struct):
    kind: Kind
    value: Any  # rows, or `PackedRows` for a kind with batches
    child_summary: ChildSummary | None  # the parent's, when this was read; None if this is only what we sent
    read_at: float
    wake: Callable[[], None]


class ChildCache:
    """An entry is valid for as long as its parent's row lists the same children.

    After a batch, the children are assumed to be as sent. Reading them back costs a call for each pool, which is
    cheap for one Service and too dear when a new Node changes every pool. So that is done from a budget, which
    refills while the audit has nothing to do.
    """

    def __init__(self, cloud: Cloud, timeline: Timeline, audits_per_minute: float) -> None:
        self._cloud = cloud
        self._timeline = timeline
        self._rate = audits_per_minute
        self._entries: dict[str, _CachedChildren] = {}  # by parent, the least recently read first
        self._parents: dict[Callable[[], None], set[str]] = {}  # of the entries, by `wake`
        self._assumed: dict[str, None] = {}  # the parents that the audit takes first, in order
        self._read_back_budget = BURST
        self._auditor: asyncio.Task[None] | None = None

    def cached(self, question: Children) -> Any:
        """Returns the children if the entry is valid and none of them is pending or has failed; otherwise None."""
        entry = self._entries.get(question.parent)
        if entry and entry.child_summary == question.child_summary and _all_usable(entry):
            return entry.value
        return None

    async def read(self, question: Children, wake: Callable[[], None], *, background: bool) -> Any:
        """Reads the children and keeps them. `wake` is called if an audit later finds something else."""
        began = self._timeline.stamp()
        value = await self._fetch(question.kind, question.parent, background)
        self._store(
            question.parent, _CachedChildren(question.kind, value, question.child_summary, began, wake)
        )
        return value

    def assume(self, batch: Step, wake: Callable[[], None]) -> None:
        """Keeps what an accepted batch has sent. It is not used until `review_assumption` has passed it."""
        assert batch.kind.batch
        parent, value = str(batch.parent), batch.kind.batch.pack(batch.body)
        self._store(parent, _CachedChildren(batch.kind, value, None, self._timeline.stamp(), wake))
        self._assumed[parent] = None

    def review_assumption(self, question: Children) -> None:
        """Decides, at the first sight of a parent after its batch, whether its children are read back.

        They are while the budget lasts. Beyond it, the assumption stands if the parent has the right number of
        children. If it has not, the entry stays unusable, and so they are read too.
        """
        entry = self._entries.get(question.parent)
        if entry is None or entry.child_summary is not None:
            return
        if self._read_back_budget:
            self._read_back_budget -= 1
            self.drop(question.parent)
        elif question.child_summary[0] == len(entry.value):
            entry.child_summary = question.child_summary

    def drop(self, parent: str) -> None:
        if entry := self._entries.pop(parent, None):
            self._parents[entry.wake].discard(parent)
        self._assumed.pop(parent, None)

    def forget(self, wake: Callable[[], None]) -> None:
        """Drops every entry of the owner that is woken by this."""
        for parent in list(self._parents.get(wake, ())):
            self.drop(parent)
        self._parents.pop(wake, None)

    def _store(self, parent: str, entry: _CachedChildren) -> None:
        self.drop(parent)
        self._entries[parent] = entry
        self._parents.setdefault(entry.wake, set()).add(parent)
        if self._rate and (self._auditor is None or self._auditor.done()):
            self._auditor = self._timeline.spawn(self._audit_forever())

    async def _fetch(self, kind: Kind, parent: str, background: bool) -> Any:
        found = await reads.select(self._cloud, Query(kind, parent=parent), background=background)
        return kind.batch.pack(found) if kind.batch else found

    async def _audit_forever(self) -> None:
        while self._entries:
            await asyncio.sleep(60 / self._rate)
            checkable = (id for id in self._assumed if self._entries[id].child_summary is not None)
            parent = next(checkable, None) or self._oldest_due()
            if parent:
                await self._audit(parent, self._entries[parent])
            else:
                self._read_back_budget = min(BURST, self._read_back_budget + 1)

    def _oldest_due(self) -> str | None:
        oldest = next(iter(self._entries), None)
        due = oldest and self._entries[oldest].read_at <= self._timeline.stamp() - self._timeline.period
        return oldest if due else None

    async def _audit(self, parent: str, entry: _CachedChildren) -> None:
        began = self._timeline.stamp()
        try:
            value = await self._fetch(entry.kind, parent, True)
        except CloudError as error:
            log.debug("Could not audit %s: %s", parent, error)
            value = None if error.meaning is Meaning.GONE else entry.value
        if self._entries.get(parent) is not entry:
            return  # we have written since
        if value is not None and _configuration(entry.kind, value) == _configuration(entry.kind, entry.value):
            self._store(
                parent, _CachedChildren(entry.kind, entry.value, entry.child_summary, began, entry.wake)
            )
        else:
            self.drop(parent)
            entry.wake()


def _configuration(kind: Kind, value: Any) -> Any:
    """Returns the children without the fields that change by themselves."""
    if kind.batch:
        return value
    return [{**row, "operating_status": None, "updated_at": None} for row in value]


def _all_usable(entry: _CachedChildren) -> bool:
    if entry.kind.batch:
        return not entry.value.unusable
    return all(rows.state(entry.kind, row) is State.USABLE for row in entry.value)
