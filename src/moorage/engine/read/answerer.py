"""Answers the questions of one run of pure code, from the reads that are new enough for it."""

import asyncio
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from moorage.engine.read import reads
from moorage.engine.read.table import Answer, Table
from moorage.engine.timeline import Timeline
from moorage.model.apis import CloudApi
from moorage.model.kind import Kind
from moorage.model.refusal import CloudError
from moorage.model.snapshot import ById, Children, Query, Question

if TYPE_CHECKING:
    from moorage.engine.read.observer import Observer


class Freshness(Struct, frozen=True):
    """How new the reads of one run have to be. By default, any of this period will do."""

    earliest: Callable[[Kind], float] = lambda kind: -math.inf  # no read of a kind that began before is used
    # Nothing has come by the owner's mark since this time, except what is in `written`, by id.
    marked_since: float = math.inf
    written: Mapping[Kind, Collection[str]] = {}


class Answerer:
    """Serves one run, and keeps the age of the oldest answer that it has given."""

    def __init__(
        self, observer: "Observer", timeline: Timeline, freshness: Freshness, wake: Callable[[], None]
    ) -> None:
        self._observer = observer
        self._freshness = freshness
        self._wake = wake
        self._period_start = timeline.period_start()
        self._began = timeline.stamp()
        self._read_ahead: dict[Question, Any] = {}
        self.oldest_read = math.inf

    async def read_ahead(self, questions: Iterable[Question]) -> None:
        """Reads together what the code is likely to ask for one after another, each time to be run again."""
        unread = [each for each in questions if self.at_hand(each) is None]
        self._read_ahead = dict(zip(unread, await asyncio.gather(*map(self.read, unread)), strict=True))

    def at_hand(self, question: Question) -> Any:
        """Returns an answer that is at hand and new enough, or None."""
        if self._read_ahead and question in self._read_ahead:
            return self._read_ahead[question]
        observer = self._observer
        if isinstance(question, CloudApi):
            return observer.known_features(question)
        if isinstance(question, Children):
            observer.children.review_assumption(question)
            return observer.children.cached(question)
        table, since = observer.table(question.kind), self._since(question)
        answer = table.known(question, since)
        if answer is None and (searched := self._searched_since(table, question)) is not None:
            listed = table.known(question, searched)
            if listed and not self._ids(question.kind, listed):
                answer = Answer(since, [])
        return answer and self._use(answer)

    async def read(self, question: Question) -> Any:
        """Returns an answer from the cloud, or the `CloudError` that the read ended in."""
        observer = self._observer
        try:
            if isinstance(question, CloudApi):
                return await observer.read_features(question)
            # Any read of this period would do.
            periodic = self._freshness.earliest(question.kind) <= self._period_start
            if isinstance(question, Children):
                return await observer.children.read(question, self._wake, background=periodic)
            table = observer.table(question.kind)
            since = self._since(question)
            searched = self._searched_since(table, question)
            if searched is not None and isinstance(question, Query):
                listed = await table.read(question, searched)
                if listed.began >= since or isinstance(listed.value, CloudError):
                    return self._use(listed)
                return self._use(await self._reread(table, question, listed))
            return self._use(await table.read(question, since, periodic=periodic))
        except CloudError as error:
            return error

    def _searched_since(self, table: Table, question: Query | ById) -> float | None:
        """Returns how old a list may be that is to tell the ids of an owner's resources. None for other questions.

        Neutron cannot be asked for a mark, so finding one lists what all owners have. An owner pays for that at most
        once when it begins to write. From then on it knows what it has added.
        """
        if not (isinstance(question, Query) and reads.scans_for_mark(question)):
            return None
        searched = max(self._period_start, self._freshness.marked_since, table.marks_changed)
        return searched if searched < self._since(question) else None

    def _ids(self, kind: Kind, listed: Answer) -> list[str]:
        return sorted({*(row["id"] for row in listed.value), *self._freshness.written.get(kind, ())})

    async def _reread(self, table: Table, query: Query, listed: Answer) -> Answer:
        since, ids = self._since(query), self._ids(query.kind, listed)
        answers = await asyncio.gather(*(table.read(Query.of(query.kind, id=id), since) for id in ids))
        if failed := next((each for each in answers if isinstance(each.value, CloudError)), None):
            return failed
        found = [row for each in answers for row in each.value if reads.fits(query, row)]
        return Answer(min((each.began for each in answers), default=since), found)

    def _since(self, question: Query | ById) -> float:
        if isinstance(question, Query) and question.parent:
            return self._began  # rows that are asked for one parent at a time are about to be written
        return max(self._period_start, self._freshness.earliest(question.kind))

    def _use(self, answer: Answer) -> Any:
        self.oldest_read = min(self.oldest_read, answer.began)
        return answer.value
