"""A Step: one write to the cloud, as data."""

from collections.abc import Mapping
from enum import Enum, StrEnum, auto
from typing import Any

from msgspec import Struct

from moorage.model import refs, rows
from moorage.model.kind import Kind, Row, Verb
from moorage.model.refs import Unknown

_PLAIN = Verb()


class Action(StrEnum):
    """What a step does, and so what its `body` holds."""

    CREATE = "create"  # `body` is the fields, or a list of them for a bulk create
    UPDATE = "update"
    DELETE = "delete"
    BATCH = "batch"  # `body` is all the members that the pool `parent` is to have
    ATTACH = "attach"  # `body` maps a list field to entries that are added to it; all others stay
    DETACH = "detach"


class Content(Struct, frozen=True):
    """A body that is not a resource's fields: these bytes, or those of a file."""

    data: bytes = b""
    file: str = ""
    headers: Mapping[str, str] = {}

    def __repr__(self) -> str:
        return "<Content>"  # it may be a secret


class Record(Enum):
    """What the ledger keeps of a step."""

    NOTHING = auto()
    IN_FLIGHT = auto()  # only that its effect may still arrive
    ID = auto()  # that too, and then the id


class Precondition(Enum):
    """Something that a step waits for, and that no one key names. The values complete "after ..." in messages."""

    UNUSED = "its users have let go of it"
    ROUTES_GONE = "the routes to it are gone"
    POOL_GONE = "its pool is gone"
    POOL_REPLACED = "its listener has another pool"
    OLD_MONITOR_GONE = "the pool's old monitor is gone"
    MEMBERS_SET = "the pool has its members"
    OTHER_MARKS_MOVED = "the other marks have moved"
    WORKLOADS_GONE = "what the cluster's Services left is gone"


After = tuple[str | Precondition, ...]
"""What a step waits for: the keys of resources that are not ready or not gone yet, and conditions.

The planner names only what has yet to happen, so a step with any of these is shown and not sent. No step is ever
released by another: the next plan, on newer reads, has it without them when its time has come.
"""


class Step(Struct, frozen=True):
    action: Action
    kind: Kind
    key: str
    reason: str
    id: str | Unknown = ""
    parent: str | Unknown = ""
    body: Any = None
    verb: str = ""  # an update that goes to `<resource>/<verb>`, with its body as it is
    query: tuple[tuple[str, str], ...] = ()
    revision: int | None = None  # refuse if the resource has changed since it had this number
    lane: str | Unknown = ""  # the contended parent
    after: After = ()
    record: Record = Record.NOTHING
    repair: bool = False  # it writes a resource in ERROR again
    urgent: bool = False  # requests fail until it is sent, so it goes before all others of its lane
    purpose: str = ""  # for people, where neither its name nor its key says it: a backend, or a host and path

    def __repr__(self) -> str:
        return f"<Step {self}>"  # bodies hold secrets

    def __str__(self) -> str:
        if self.action is Action.BATCH:
            return f"set the members of {self.key}"
        if self.action in (Action.ATTACH, Action.DETACH):
            direction = "to" if self.action is Action.ATTACH else "from"
            return f"{self.action} the {self.key} {direction} {self.kind.label} {self.id}"
        if self.purpose:
            return f"{self.action} {self.kind.label} for {self.purpose}"
        if self.action is not Action.CREATE:
            verb = self.action if self.action is Action.DELETE else Action.UPDATE
            return f"{verb} {self.kind.label} {self.id if self.id and isinstance(self.id, str) else self.key}"
        if isinstance(self.body, list):
            return f"create {self.kind.label}s"
        return f"create {self.kind.label} {rows.name_of(self.kind, self.body or {})}".rstrip()

    @property
    def call(self) -> Verb:
        """The description of its verb, or that of an ordinary update."""
        return self.kind.verbs.get(self.verb, _PLAIN)

    @property
    def cycle(self) -> bool:
        """Whether it locks a load balancer until the cloud has finished with it."""
        return self.kind.lock is not None

    @property
    def creates(self) -> Kind | None:
        """The kind of the resource that it brings into being, if it does."""
        if self.action is Action.CREATE:
            return self.kind
        return self.call.creates

    @property
    def removes(self) -> bool:
        """Whether it deletes a resource, by a delete or through a verb."""
        return self.action is Action.DELETE or self.call.removes

    def waits_for(self) -> tuple[str, ...]:
        """Returns, in words, all that keeps it from being sent now."""
        unknown = (each.key for each in refs.unknowns((self.id, self.parent, self.lane, self.body)))
        after = (each.value if isinstance(each, Precondition) else each for each in self.after)
        return tuple(dict.fromkeys((*after, *unknown)))

    def shown_body(self) -> Any:
        """Returns the body as plain JSON values, without secrets."""
        body = refs.replaced(self.body, Unknown, str)
        if isinstance(body, dict):
            return {name: "(hidden)" if name in self.kind.secret else value for name, value in body.items()}
        return body


def purge(kind: Kind, key: str, row: Row) -> Step:
    """Returns the step that deletes a soft-deleted resource for good. Until then it holds all that it uses."""
    assert kind.purge
    reason = f"{kind.api.name} has only soft-deleted the {rows.title(kind, row)}"
    return Step(Action.CREATE, kind.purge.kind, key, reason, parent=row["id"], body=kind.purge.body)
