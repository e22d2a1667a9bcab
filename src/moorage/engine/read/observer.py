"""Runs pure code against the cloud: reads what it asks for, and runs it again until it has an answer."""

import asyncio
import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from msgspec import Struct

from moorage.clients.openstack.cloud import Cloud
from moorage.engine.read.children import ChildCache
from moorage.engine.read.table import Answer, Table
from moorage.engine.timeline import Timeline
from moorage.model.apis import CloudApi
from moorage.model.cloud import Features, Identity
from moorage.model.kind import Kind
from moorage.model.refusal import CloudError
from moorage.model.snapshot import ById, Children, Query, Question, Snapshot, Unread

T = TypeVar("T")


class Observation(Struct, Generic[T], frozen=True):
    """What pure code has made of the cloud."""

    value: T
    oldest_read: float  # when the oldest read that it rests on began


class Observer:
    """Holds the reads that all owners of one credential share."""

    def __init__(self, cloud: Cloud, timeline: Timeline, audits_per_minute: float) -> None:
        self._cloud = cloud
        self._timeline = timeline
        self._tables: dict[Kind, Table] = {}
        self._features: dict[CloudApi, Features] = {}
        self._identity: Identity | None = None
        self.children = ChildCache(cloud, timeline, audits_per_minute)

    def table(self, kind: Kind) -> Table:
        if kind not in self._tables:
            self._tables[kind] = Table(kind, self._cloud, self._timeline)
        return self._tables[kind]

    async def identity(self) -> Identity:
        """Returns who we are logged in as, and discards all reads if that has changed."""
        identity = await self._cloud.identity()
        if identity != self._identity:
            # Other credentials may see other things.
            if self._identity:
                self._timeline.expire()
            self._identity = identity
            self._features.clear()
        return identity

    def known_features(self, api: CloudApi) -> Features | None:
        return self._features.get(api)

    async def read_features(self, api: CloudApi) -> Features:
        return self._features.setdefault(api, await self._cloud.features(api))

    async def run(
        self,
        code: Callable[[Snapshot], T],
        earliest: Callable[[Kind], float],
        wake: Callable[[], None] = lambda: None,
    ) -> Observation[T]:
        """Returns the result of `code`, on no read of a kind that began before `earliest(kind)`.

        `wake` is called if an audit later finds that children which it read have changed.
        """
        identity = await self.identity()
        answerer = _Answerer(self, self._timeline, earliest, wake)
        snapshot = Snapshot(identity, answerer.at_hand)
        while True:
            try:
                return Observation(code(snapshot), answerer.oldest_read)
            except Unread as unread:
                questions = unread.questions
            if len(questions) == 1:
                answers = [await answerer.read(questions[0])]  # without the cost of a task
            else:
                answers = await asyncio.gather(*map(answerer.read, questions))
            snapshot.answers.update(zip(questions, answers, strict=True))


class _Answerer:
    """Answers the questions of one run, and keeps the age of the oldest answer."""

    def __init__(
        self,
        observer: Observer,
        timeline: Timeline,
        earliest: Callable[[Kind], float],
        wake: Callable[[], None],
    ) -> None:
        self._observer = observer
        self._earliest = earliest
        self._wake = wake
        self._period_start = timeline.period_start()
        self._began = timeline.stamp()
        self.oldest_read = math.inf

    def at_hand(self, question: Question) -> Any:
        """Returns an answer that is at hand and new enough, or None."""
        observer = self._observer
        if isinstance(question, CloudApi):
            return observer.known_features(question)
        if isinstance(question, Children):
            observer.children.review_assumption(question)
            return observer.children.cached(question)
        answer = observer.table(question.kind).known(question, self._since(question))
        return answer and self._use(answer)

    async def read(self, question: Question) -> Any:
        """Returns an answer from the cloud, or the `CloudError` that the read ended in."""
        observer = self._observer
        try:
            if isinstance(question, CloudApi):
                return await observer.read_features(question)
            periodic = self._earliest(question.kind) <= self._period_start  # any read of this period would do
            if isinstance(question, Children):
                return await observer.children.read(question, self._wake, background=periodic)
            table = observer.table(question.kind)
            return self._use(await table.read(question, self._since(question), periodic=periodic))
        except CloudError as error:
            return error

    def _since(self, question: Query | ById) -> float:
        if isinstance(question, Query) and question.parent:
            return self._began  # rows that are asked for one parent at a time are about to be written
        return max(self._period_start, self._earliest(question.kind))

    def _use(self, answer: Answer) -> Any:
        self.oldest_read = min(self.oldest_read, answer.began)
        return answer.value
