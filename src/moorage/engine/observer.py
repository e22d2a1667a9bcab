"""Runs pure code against the cloud: reads what it asks for, and runs it again until it has an answer."""

import asyncio
import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from msgspec import Struct

from moorage.clients.openstack.cloud import Cloud
from moorage.engine.children import ChildCache
from moorage.engine.table import Answer, Table
from moorage.engine.timeline import Timeline
from moorage.model.apis import CloudApi
from moorage.model.cloud import Features, Identity
from moorage.model.kind import Kind
from moorage.model.refusal import CloudError
from moorage.model.snapshot import ById, Children, Query, Question, Snapshot, Unread

T = TypeVar("T")


class Seen(Struct, Generic[T], frozen=True):
    value: T
    oldest: float  # when the oldest read that it rests on began


class Observer:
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
        identity = await self._cloud.identity()
        if identity != self._identity:
            # Other credentials may see other things.
            if self._identity:
                self._timeline.expire()
            self._identity = identity
            self._features.clear()
        return identity

    async def run(
        self,
        code: Callable[[Snapshot], T],
        floor: Callable[[Kind], float],
        wake: Callable[[], None] = lambda: None,
    ) -> Seen[T]:
        """No read of a kind that began before `floor(kind)` is used."""
        identity = await self.identity()
        horizon = self._timeline.horizon()
        oldest = math.inf

        def used(answer: Answer) -> Any:
            nonlocal oldest
            oldest = min(oldest, answer.began)
            return answer.value

        def known(question: Question) -> Any:
            if isinstance(question, CloudApi):
                return self._features.get(question)
            if isinstance(question, Children):
                return self.children.known(question)
            answer = self.table(question.kind).known(question, since(question))
            return answer and used(answer)

        def since(question: Query | ById) -> float:
            # Rows that are asked for one parent at a time are about to be written.
            return (
                began
                if isinstance(question, Query) and question.parent
                else max(horizon, floor(question.kind))
            )

        async def read(question: Question) -> Any:
            try:
                if isinstance(question, CloudApi):
                    return self._features.setdefault(question, await self._cloud.features(question))
                routine = floor(question.kind) <= horizon
                if isinstance(question, Children):
                    return await self.children.read(question, wake, background=routine)
                return used(await self.table(question.kind).read(question, since(question), routine=routine))
            except CloudError as error:
                return error

        began = self._timeline.stamp()
        snapshot = Snapshot(identity, known)
        while True:
            try:
                return Seen(code(snapshot), oldest)
            except Unread as unread:
                questions = unread.questions
            answers = (
                [await read(questions[0])]
                if len(questions) == 1
                else await asyncio.gather(*map(read, questions))
            )
            snapshot.answers.update(zip(questions, answers, strict=True))
