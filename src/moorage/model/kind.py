"""How a kind of cloud resource is described. Observing, comparing, writing and sweeping follow from this."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from moorage.model.refusal import Service

Row = dict[str, Any]
"""One resource as the cloud last showed it (see `rows.trim`). Rows are shared, and never changed."""

PARENT = "{parent}"


class Change(Enum):
    MUTABLE = auto()
    FIXED = auto()  # set by the create; a later difference can only be reported
    GIVEN = auto()  # sent in the create, and not shown again in a form that can be compared
    COMPUTED = auto()  # only the cloud sets it


class MarkIn(Enum):
    """The field that carries the mark. It has to be one that the create call itself accepts."""

    TAGS = "tags"
    DESCRIPTION = "description"
    NAME = "name"
    NOWHERE = ""  # ours if its parent is, or never ours


@dataclass(frozen=True)
class Field:
    type: type  # str, int, bool, dict, list, or set for a list whose order means nothing
    change: Change


@dataclass(frozen=True, eq=False, repr=False)
class Kind:
    name: str  # stored in ledgers
    label: str  # for people
    service: Service
    path: tuple[str, ...]  # of the collection; may hold PARENT
    singular: str  # the key that wraps one resource in a body; empty if nothing does
    plural: str
    fields: Mapping[str, Field]
    mark: MarkIn = MarkIn.NOWHERE
    # Any update interrupts its traffic, so a mark that it gets after its create is a tag, which then counts.
    later_marks_in_tags: bool = False
    natural_key: tuple[str, ...] = ()  # the cloud refuses a second resource that is equal in all of these
    secret: frozenset[str] = frozenset()  # fields that are never shown
    detail: bool = False  # the full rows are listed at `path/detail`
    indexes: frozenset[str] = frozenset()  # filters that one list of the whole project can answer too
    rank: int = 0  # a resource is deleted after those of a lower rank, which may be using it
    vital: bool = False  # once one has gone, any write leaves the load balancer that uses it stuck
    # Fields that no controller reads. They stay out of rows, of which a controller holds thousands.
    rare: Mapping[str, Field] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        return self.name

    @functools.cached_property
    def whole(self) -> "Kind":
        """This kind with its rare fields, for reads that need them all."""
        return dataclasses.replace(self, fields={**self.rare, **self.fields}, rare={})

    def collection(self, parent: str = "") -> tuple[str, ...]:
        return tuple(parent if segment == PARENT else segment for segment in self.path)


def fields(
    mutable: Mapping[str, type] = {},
    fixed: Mapping[str, type] = {},
    given: Mapping[str, type] = {},
    computed: Mapping[str, type] = {},
) -> dict[str, Field]:
    groups = zip((mutable, fixed, given, computed), Change, strict=True)
    return {name: Field(type_, change) for group, change in groups for name, type_ in group.items()}
