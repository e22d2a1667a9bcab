"""A Snapshot: what the cloud has said, for pure code to read.

Builders and the planner ask it whatever they need. If it has no answer yet it raises `Unread`; the engine then
reads the cloud and runs the code again. So each read is stated once, where it is used. That has its costs:

- The code runs once more for each `Unread`, so it must have no effect but its result, and should be cheap.
- Each `Unread` is a round trip to the cloud. Questions that do not depend on each other go to `need` together;
  asked one by one, they are read one by one, and nothing but a count of calls or a clock will tell.
- `Unread` has to reach the engine. It is no `Exception`, so that `except Exception` lets it pass; a bare
  `except` or a `finally` that returns would still swallow it.
"""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import Any, cast

from msgspec import Struct

from moorage.model.apis import CloudApi
from moorage.model.cloud import Features, Identity
from moorage.model.kind import Kind, Row
from moorage.model.members import MemberList
from moorage.model.refusal import CloudError, Meaning
from moorage.model.rows import ChildSummary


class Missing(Enum):
    """The answer for an id that could not be read."""

    GONE = auto()  # the service says that it does not exist
    HIDDEN = auto()  # this credential cannot see it, which proves nothing


class Query(Struct, frozen=True, cache_hash=True):
    """The rows that match every filter; a repeated filter means any of its values.

    The filter `owner` takes an owner's tag, and matches marks. For a kind with indexes, no filter at all means
    the project's own rows; of servers and secrets, only those with a mark. The filter `named` takes a server's
    name in lower case, and matches it in any case.
    """

    kind: Kind
    filters: tuple[tuple[str, str], ...] = ()
    parent: str = ""

    @classmethod
    def of(cls, kind: Kind, **filters: str) -> "Query":
        return cls(kind, tuple(sorted(filters.items())))


class ById(Struct, frozen=True):
    """One resource. Its answer is a row, or `Missing`."""

    kind: Kind
    id: str


class Children(Struct, frozen=True):
    """A pool's members or a policy's rules. They cost a call for each parent, so they are kept longer."""

    kind: Kind
    parent: str
    child_summary: ChildSummary

    @classmethod
    def of(cls, kind: Kind, parent: Row) -> "Children":
        return cls(kind, parent["id"], parent.get("child_summary", (-1, 0)))


Question = Query | ById | Children | CloudApi


class Unread(BaseException):
    """The code has asked questions that have no answers yet. Only `Observer.run` catches it."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self.questions = questions


class Snapshot:
    """The answers so far. A method that lacks one raises `Unread`; if the read has failed, its `CloudError`."""

    def __init__(self, identity: Identity, known: Callable[[Question], Any]) -> None:
        """`known` gives an answer that is at hand and new enough, or None."""
        self.identity = identity
        self.answers: dict[Question, Any] = {}
        self._known = known

    def need(self, questions: Iterable[Question]) -> None:
        """Has these read together, rather than one after another."""
        unread = []
        for question in questions:
            if question not in self.answers and not self._lacks_extension(getattr(question, "kind", None)):
                answer = self._known(question)
                if answer is None:
                    unread.append(question)
                else:
                    self.answers[question] = answer
        if unread:
            raise Unread(unread)

    def rows(self, query: Query) -> Sequence[Row]:
        return cast(Sequence[Row], self._answer(query))

    def where(self, kind: Kind, **filters: str) -> Sequence[Row]:
        return self.rows(Query.of(kind, **filters))

    def get(self, kind: Kind, id: str) -> Row | Missing:
        return cast(Row | Missing, self._answer(ById(kind, id)))

    def children(self, kind: Kind, parent: Row) -> Sequence[Row]:
        """Returns a parent's children of a kind that no call lists for the whole project, such as L7 rules."""
        return cast(Sequence[Row], self._answer(Children.of(kind, parent)))

    def packed_children(self, kind: Kind, parent: Row) -> MemberList:
        """Does the same for a kind with batches, whose lists are kept in their packed form."""
        return cast(MemberList, self._answer(Children.of(kind, parent)))

    def features(self, service: CloudApi) -> Features:
        return cast(Features, self._answer(service))

    def require_extension(self, kind: Kind) -> None:
        """Raises `CloudError` if the cloud lacks the extension that brings this kind."""
        if self._lacks_extension(kind):
            raise CloudError(Meaning.UNSUPPORTED, kind.api, kind.without_extension)

    def _lacks_extension(self, kind: Kind | None) -> bool:
        return (
            kind is not None
            and bool(kind.extension)
            and kind.extension not in self.features(kind.api).extensions
        )

    def _answer(self, question: Question) -> Any:
        answer = self.answers.get(question)
        if answer is None:
            if not isinstance(question, CloudApi):
                self.require_extension(question.kind)
            self.need((question,))
            answer = self.answers[question]
        if isinstance(answer, CloudError):
            raise answer
        return answer
