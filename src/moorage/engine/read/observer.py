"""Runs pure code against the cloud: reads what it asks for, and runs it again until it has an answer."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from moorage.clients.openstack.cloud import Cloud
from moorage.engine.read.answerer import Answerer, Freshness
from moorage.engine.read.children import ChildCache
from moorage.engine.read.table import Table
from moorage.engine.timeline import Timeline
from moorage.model.apis import CloudApi
from moorage.model.cloud import Features, Identity
from moorage.model.kind import Kind
from moorage.model.snapshot import Children, Question, Snapshot, Unread

T = TypeVar("T")

_ANY_OF_THIS_PERIOD = Freshness()


class Observation(Struct, Generic[T], frozen=True):
    """What pure code has made of the cloud."""

    value: T
    oldest_read: float  # when the oldest read that it rests on began
    identity: Identity
    answers: Mapping[Question, Any]  # all that it rests on

    def still_holds(self, snapshot: Snapshot) -> bool:
        """Says whether the snapshot gives the same answers. Children come last, since their parent may have gone."""
        for children in (False, True):
            asked = [each for each in self.answers if isinstance(each, Children) is children]
            snapshot.need(asked)
            if any(snapshot.answers[each] != self.answers[each] for each in asked):
                return False
        return True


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
        freshness: Freshness = _ANY_OF_THIS_PERIOD,
        wake: Callable[[], None] = lambda: None,
        earlier: Observation[T] | None = None,
        likely: Sequence[Question] = (),
    ) -> Observation[T]:
        """Returns the result of `code`. `wake` is called if an audit later finds that children it read have changed.

        `earlier` is from the same code on the same inputs. If all that it read is as it was, the code is not run.
        The questions that are `likely` are read before it begins.
        """
        identity = await self.identity()
        if earlier and earlier.identity == identity:
            answerer = Answerer(self, self._timeline, freshness, wake)
            check = await self._run(identity, earlier.still_holds, answerer, costly=False)
            if check.value:
                # The new rows take the place of the equal old ones, which can then be freed.
                return replace(earlier, oldest_read=check.oldest_read, answers=check.answers)
        answerer = Answerer(self, self._timeline, freshness, wake)
        if likely:
            await answerer.read_ahead(likely)
        return await self._run(identity, code, answerer, costly=True)

    async def _run(
        self, identity: Identity, code: Callable[[Snapshot], T], answerer: Answerer, *, costly: bool
    ) -> Observation[T]:
        snapshot = Snapshot(identity, answerer.at_hand)
        while True:
            if costly:
                await self._timeline.take_turn()
            try:
                return Observation(code(snapshot), answerer.oldest_read, identity, snapshot.answers)
            except Unread as unread:
                questions = unread.questions
            if len(questions) == 1:
                answers = [await answerer.read(questions[0])]  # without the cost of a task
            else:
                answers = await asyncio.gather(*map(answerer.read, questions))
            snapshot.answers.update(zip(questions, answers, strict=True))
