"""The reads of one kind, shared by all owners.

Questions that arrive together are answered by whichever is cheaper: a call for each, or one list of the project.
Every answer carries the time at which its read began, and a caller says how old an answer it can use.
"""

import asyncio
import math
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any

from msgspec import Struct

from moorage.clients.openstack.cloud import Cloud, Decoder
from moorage.engine.read import reads
from moorage.engine.timeline import Timeline
from moorage.model.kind import Kind, Row
from moorage.model.refusal import CloudError
from moorage.model.snapshot import ById, Query

GATHER = 0.01  # seconds for more questions to arrive
OVERLAP = 0.05  # the longest that questions wait for earlier reads, one of which may hang

_NO_ROWS: Sequence[Row] = []

RowQuestion = Query | ById
_Read = asyncio.Task[CloudError | None]


class Answer(Struct, frozen=True):
    began: float  # when its read did
    value: Any  # rows, a row, `Missing` or a `CloudError`


class _Queued(Struct):
    request: asyncio.Future[_Read]
    since: float
    periodic: bool


class _Listing:
    """The project's rows, with indexes that are made when first used."""

    def __init__(self, began: float, rows: Sequence[Row], earlier: "_Listing | None" = None) -> None:
        """The indexes of an `earlier` one are kept if the rows are the same, as they mostly are."""
        self.began = began
        self.rows = rows
        self._indexes: dict[str, dict[str, list[Row]]] = (
            earlier._indexes if earlier and earlier.rows == rows else {}
        )

    def where(self, name: str, value: str) -> Sequence[Row]:
        if name not in self._indexes:
            index = self._indexes[name] = {}
            for row in self.rows:
                for each in reads.index_values(row, name):
                    index.setdefault(each, []).append(row)
        return self._indexes[name].get(value, _NO_ROWS)

    def answer(self, question: RowQuestion) -> Answer | None:
        if isinstance(question, ById):
            # A list that omits an id proves nothing; only asking for it tells gone from hidden.
            found = self.where("id", question.id)
            return Answer(self.began, found[0]) if found else None
        return Answer(self.began, self.where(*question.filters[0]) if question.filters else self.rows)


class Table:
    """Answers questions about one kind, from what it has read or by the fewest calls."""

    def __init__(self, kind: Kind, cloud: Cloud, timeline: Timeline) -> None:
        self._kind = kind
        self._cloud = cloud
        self._timeline = timeline
        self._everything = Query(kind)
        # For what all owners ask in each period.
        self._decoders: dict[RowQuestion, Decoder] = {self._everything: reads.decoder_for(kind)}
        self._listing: _Listing | None = None
        self._answers: dict[RowQuestion, Answer] = {}
        self._shared_answer = _Listing(0.0, ())  # the last answer of which owners took their parts
        self.marks_changed = -math.inf  # when one that exists was last given a mark, perhaps another owner's
        self._list_seconds = 0.0  # that the last list for all owners has taken
        self._pruned = 0.0
        self._queue: dict[RowQuestion, _Queued] = {}
        self._in_flight: dict[RowQuestion, tuple[float, _Read]] = {}

    def known(self, question: RowQuestion, since: float) -> Answer | None:
        """Returns an answer at hand whose read began at `since` or later."""
        whole = self._without_owner(question)
        if whole is not question:
            return self._owners_part(self.known(whole, since), question)
        answer = self._answers.get(question)
        listing = self._listing
        if listing and self._listable(question) and (answer is None or answer.began < listing.began):
            # A read that is overtaken by a list which omits the id is still the best that we have.
            answer = listing.answer(question) or answer
        return answer if answer and answer.began >= since else None

    async def read(self, question: RowQuestion, since: float, *, periodic: bool = False) -> Answer:
        """Returns an answer whose read began at `since` or later. If that read fails, the error is its value.

        `periodic` says that many owners are about to ask the like, so that a list of the project will pay.
        """
        whole = self._without_owner(question)
        if whole is not question and whole not in self._decoders:
            self._decoders[whole] = reads.decoder_for(self._kind)
        while not (answer := self.known(question, since)):
            if earlier := self._earlier_list(whole, since):
                await asyncio.wait([earlier], timeout=2 * self._list_seconds)
                if answer := self.known(question, since):
                    break
            request = self._request_for(whole, since) or await self._enqueue(whole, since, periodic)
            if error := await asyncio.shield(request):
                return Answer(since, error)
        return answer

    def _earlier_list(self, question: RowQuestion, since: float) -> _Read | None:
        """Returns a long list that is under way and too old, if the question needs the same again.

        Owners that each began another would slow them all, so they wait for this one to end and share the next.
        """
        key = self._everything if self._needs_list(question) and self._listable(question) else question
        began, request = self._in_flight.get(key, (since, None))
        return request if key in self._decoders and began < since and self._list_seconds > OVERLAP else None

    def _without_owner(self, question: RowQuestion) -> RowQuestion:
        """Returns the question to send: a query that ends in an owner is read once without it, for all owners."""
        if isinstance(question, Query) and len(question.filters) > 1 and question.filters[-1][0] == "owner":
            return Query(self._kind, question.filters[:-1])
        return question

    def _owners_part(self, whole: Answer | None, question: RowQuestion) -> Answer | None:
        if whole is None:
            return None
        assert isinstance(question, Query)
        if self._shared_answer.rows is not whole.value:
            self._shared_answer = _Listing(whole.began, whole.value, self._shared_answer)
        return Answer(whole.began, self._shared_answer.where(*question.filters[-1]))

    def _listable(self, question: RowQuestion) -> bool:
        """Says whether a list of the whole project can answer it."""
        indexes = self._kind.indexes
        if isinstance(question, ById):
            return "id" in indexes
        filters = question.filters
        return bool(indexes) and (not filters or (len(filters) == 1 and filters[0][0] in indexes))

    def _list_helps(self, question: RowQuestion, since: float) -> bool:
        """Says whether a list could answer. It cannot if one that is new enough has already failed to."""
        return self._listable(question) and not (self._listing and self._listing.began >= since)

    def _needs_list(self, question: RowQuestion) -> bool:
        """Says whether a call of its own would have to list the whole project anyway."""
        return isinstance(question, Query) and (
            not question.filters or (question.filters[0][0] == "owner" and not self._kind.filters_by_mark)
        )

    def _request_for(self, question: RowQuestion, since: float) -> _Read | None:
        """Returns a read that is under way, is new enough and may answer the question."""
        for asked in (question, self._everything) if self._list_helps(question, since) else (question,):
            began, request = self._in_flight.get(asked, (since, None))
            if request and began >= since and not request.done():
                return request
        return None

    async def _enqueue(self, question: RowQuestion, since: float, periodic: bool) -> _Read:
        if not self._queue:
            self._timeline.spawn(self._dispatch())
        queued = self._queue.setdefault(question, _Queued(asyncio.Future(), since, periodic))
        queued.since = max(queued.since, since)
        queued.periodic |= periodic
        return await asyncio.shield(queued.request)

    async def _dispatch(self) -> None:
        """Waits for more questions, and then sends the fewest calls that answer all that are queued."""
        await asyncio.sleep(GATHER)
        if earlier := {request for _, request in self._in_flight.values()}:
            await asyncio.wait(earlier, timeout=OVERLAP)
        queue, self._queue = self._queue, {}
        self._prune()

        began = self._timeline.stamp()

        def answer_with(request: _Read, questions: Sequence[RowQuestion]) -> None:
            """Takes questions off the queue, and tells those who asked them which read to wait for."""
            for question in questions:
                queue.pop(question).request.set_result(request)

        # First one list of the project, if that pays, for all that it can answer.
        listable = {
            question: each for question, each in queue.items() if self._list_helps(question, each.since)
        }
        if self._list_pays(listable):
            answer_with(self._launch([self._everything], began, self._list(began)), list(listable))
        # Then one call for each filter that takes several values at once.
        for name in self._kind.api.any_of_filters:
            alike = [
                each for each in queue if isinstance(each, Query) and [n for n, _ in each.filters] == [name]
            ]
            if len(alike) > 1:
                answer_with(self._launch(alike, began, self._select_any(began, alike)), alike)
        # Each that is left gets a call of its own.
        for question in list(queue):
            answer_with(self._launch([question], began, self._ask(began, question)), [question])

    def _list_pays(self, questions: Mapping[RowQuestion, _Queued]) -> bool:
        """Says whether one list of the project is cheaper than a call for each of these, or is due anyway."""
        cost_in_calls = 1 + len(self._listing.rows) / self._kind.rows_per_call if self._listing else 2
        due = any(each.periodic or self._needs_list(question) for question, each in questions.items())
        return due or len(questions) >= cost_in_calls

    def _launch(self, keys: Sequence[RowQuestion], began: float, work: Coroutine[Any, Any, None]) -> _Read:
        """Starts a read, and lets those who ask one of `keys` meanwhile share it."""

        async def run() -> CloudError | None:
            try:
                await work
            except CloudError as error:
                return error
            return None

        def finished(request: _Read) -> None:
            work.close()  # in case it was cancelled before it began
            for key in keys:
                if self._in_flight.get(key) == (began, request):
                    del self._in_flight[key]

        request = self._timeline.spawn(run())
        request.add_done_callback(finished)
        self._in_flight.update(dict.fromkeys(keys, (began, request)))
        return request

    async def _list(self, began: float) -> None:
        found = await self._select(began, self._everything)
        if self._listing is None or self._listing.began < began:
            self._listing = _Listing(began, found, self._listing)

    async def _select_any(self, began: float, queries: Sequence[Query]) -> None:
        together = Query(self._kind, tuple(query.filters[0] for query in queries))
        listing = _Listing(began, await reads.select(self._cloud, together))
        for query in queries:
            self._keep(query, Answer(began, listing.where(*query.filters[0])))

    async def _ask(self, began: float, question: RowQuestion) -> None:
        if isinstance(question, ById):
            self._keep(question, Answer(began, await reads.get(self._cloud, self._kind, question.id)))
        else:
            self._keep(question, Answer(began, await self._select(began, question)))

    async def _select(self, began: float, query: Query) -> list[Row]:
        found = await reads.select(self._cloud, query, decoder=self._decoders.get(query))
        if query in self._decoders:
            self._timeline.note_list(began)
            self._list_seconds = self._timeline.clock.monotonic() - began
        return found

    def _keep(self, question: RowQuestion, answer: Answer) -> None:
        if question not in self._answers or self._answers[question].began < answer.began:
            self._answers[question] = answer

    def _prune(self) -> None:
        """Forgets the answers of the period before last."""
        period_start = self._timeline.period_start()
        if period_start > self._pruned:
            self._answers = {
                asked: kept for asked, kept in self._answers.items() if kept.began >= self._pruned
            }
            self._pruned = period_start
