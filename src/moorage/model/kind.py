"""How a kind of cloud resource is described. The descriptions themselves are in `moorage.model.kinds`.

Reading, comparing, writing, waiting, listing and deleting all follow from a kind's description, for the
controllers and for Terraform alike.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

from moorage.model.apis import CallOptions, CloudApi
from moorage.model.refs import Fields
from moorage.model.refusal import Meaning

Row = dict[str, Any]
"""One resource as the cloud last showed it (see `rows.trim`). Rows are shared, and never changed."""

# Placeholders in a kind's path.
PARENT = "{parent}"  # the id of the resource's parent
USER = "{user}"  # the id of the user whom we are logged in as


class Change(Enum):
    """Who can set a field, and when."""

    MUTABLE = auto()
    FIXED = auto()  # set by the create; a later difference can only be reported
    GIVEN = auto()  # sent in the create, and not shown again in a form that can be compared
    COMPUTED = auto()  # only the cloud sets it


@dataclass(frozen=True)
class Field:
    type: type  # str, int, float, bool, dict, list, or set for a list whose order means nothing
    change: Change


def fields(
    mutable: Mapping[str, type] = {},
    fixed: Mapping[str, type] = {},
    given: Mapping[str, type] = {},
    computed: Mapping[str, type] = {},
) -> dict[str, Field]:
    """Builds `Kind.fields` from the names and types of the fields of each `Change`."""
    groups = zip((mutable, fixed, given, computed), Change, strict=True)
    return {name: Field(type_, change) for group, change in groups for name, type_ in group.items()}


class MarkIn(Enum):
    """The field that carries the mark. It has to be one that the create call itself accepts."""

    TAGS = "tags"
    DESCRIPTION = "description"
    NAME = "name"
    NOWHERE = ""  # ours if its parent is, or never ours


class Form(Enum):
    """How a resource travels."""

    JSON = auto()
    HEADERS = auto()  # each field is a header, and a create is a PUT to the resource's name
    BYTES = auto()  # its row has them under `content`


class NameFilter(Enum):
    """How the service reads the filter `name`."""

    EXACT = auto()
    LIKE = auto()  # as a pattern of SQL
    REGEX = auto()


class State(Enum):
    """How far the cloud has got with a resource. Whether traffic flows through it is another matter."""

    USABLE = auto()  # though the cloud may be working on it: see `rows.at_rest`
    PENDING = auto()
    DELETING = auto()
    FAILED = auto()
    SOFT_DELETED = auto()  # the cloud keeps it, with all that it uses, so that it can be restored


@dataclass(frozen=True, kw_only=True)
class States:
    """What a kind's statuses mean. The default is for a kind that is complete when its create is answered."""

    at_rest: Set[str] = frozenset()  # if given, a usable resource with any other status is being worked on
    pending: Set[str] = frozenset()
    deleting: Set[str] = frozenset()
    failed: Set[str] = frozenset()
    soft_deleted: Set[str] = frozenset()
    otherwise: State = State.USABLE
    # Overrules the status, for what only the row's other fields tell.
    exception: Callable[[Row], State | None] = lambda row: None
    working: Callable[[Row], bool] = lambda row: False  # on a change that its status does not show yet

    cause: Callable[[Row], str] = lambda row: ""  # of a failure, if the row tells it
    undeletable: Set[str] = frozenset()  # the failures after which the cloud refuses every delete
    deletable_while_pending: bool = False
    skipped_polls: int = 0  # after a create, which never ends that soon, and whose reads are costly
    vanishes_later: bool = False  # after its delete is accepted, it looks as before until it is gone
    # Given the row and that of its lock: whether it stays pending until it is written, though nothing works on it.
    abandoned: Callable[[Row, Row], bool] = lambda row, lock: False

    @functools.cached_property
    def by_status(self) -> Mapping[str, State]:
        groups = {
            State.USABLE: self.at_rest,
            State.PENDING: self.pending,
            State.DELETING: self.deleting,
            State.FAILED: self.failed,
            State.SOFT_DELETED: self.soft_deleted,
        }
        return {status: state for state, statuses in groups.items() for status in statuses}

    @property
    def immediate(self) -> bool:
        """Whether every write, deletes included, is complete when it is answered."""
        return not (self.by_status or self.vanishes_later)


@dataclass(frozen=True)
class Parent:
    """A resource that another belongs to, and is deleted with."""

    kind: "Kind"
    field: str = ""  # the child's field with the parent's id; empty if that is in the child's path
    links: str = ""  # the list of links in which a reply gives that id instead
    child_field: str = ""  # the parent's field with the child's id, if it can have only one


@dataclass(frozen=True)
class Key:
    """Values that the cloud gives to one resource only, so that it refuses the repeat of a create that has them."""

    fields: tuple[str, ...]  # a create has the key only if it gives all of these
    optional: tuple[str, ...] = ()  # these belong to the key if they are given
    is_id: bool = False  # its one field becomes the resource's id
    # For a key that is more than equal fields: whether a create's body has it, and whether a row has the same.
    applies: Callable[[Fields], bool] = lambda body: True
    matches: Callable[[Fields, Row], bool] = lambda body, row: True


@dataclass(frozen=True)
class Verb:
    """A call at `<resource>/<verb>` that is planned as an update. In effect it may create or delete something else."""

    method: str = "PUT"
    path: str = ""  # its last segment, if that is not its name
    collection: tuple[str, ...] = ()  # where it finds the resource, if not at the kind's path
    creates: "Kind | None" = None
    key: Key | None = None  # of what it creates; the first field holds the id of the resource that was called
    removes: bool = False


@dataclass(frozen=True)
class ListVerbs:
    """Calls that add entries to a list field and remove them, without sending the rest of the list."""

    extension: str  # that a deployment needs for them
    add: str
    remove: str


class PackedRows(Protocol):
    """A parent's children, in a form that is cheap to keep and to compare."""

    @property
    def unusable(self) -> Sequence[Row]:
        """Those that are pending or have failed."""

    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Batch:
    """All of a parent's children of this kind can be set in one write."""

    pack: Callable[[Sequence[Row]], PackedRows]
    additive_flag: str  # the parameter that has the write only add
    additive_since: tuple[int, int]  # an older API ignores that, and would delete every other child


@dataclass(frozen=True)
class Repair:
    """A resource that has failed is mended by writing it again, which has the service retry its last change."""

    field: str  # that is written, with the value that it has, if nothing else is to change
    tries: int  # accepted writes, after which more are taken to be no help

    def body(self, row: Row) -> Row:
        """Returns an update that changes nothing."""
        return {self.field: row[self.field]}


@dataclass(frozen=True)
class Purge:
    """The request that deletes a soft-deleted resource for good. It is a create below that resource."""

    kind: "Kind"
    body: Fields


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Kind:
    """One kind of resource. Only the fields without a default need be given for a plain one."""

    name: str  # stored in ledgers
    label: str  # for people

    # Its calls
    api: CloudApi
    path: tuple[str, ...]  # of the collection; may hold PARENT or USER
    create_path: tuple[str, ...] = ()  # if a create goes elsewhere
    single: bool = False  # the path is that of the only one, and an id names one of its entries
    singular: str = ""  # the key that wraps one resource in a body; empty if nothing does
    plural: str = ""
    unwrapped: frozenset[str] = frozenset()  # fields that are sent beside that key, not within it
    unwrapped_body: bool = False  # only replies have that key
    bulk_only: bool = False  # a create and its reply are lists
    form: Form = Form.JSON
    update_method: str = ""  # if it is not the service's usual one
    options: CallOptions = dataclasses.field(default_factory=CallOptions)
    extension: str = ""  # that a deployment needs for it
    verbs: Mapping[str, Verb] = dataclasses.field(default_factory=dict)
    list_verbs: Mapping[str, ListVerbs] = dataclasses.field(default_factory=dict)  # by field
    batch: Batch | None = None
    hints: Mapping[Meaning, str] = dataclasses.field(default_factory=dict)  # what a refused create may mean

    # Its fields
    fields: Mapping[str, Field] = dataclasses.field(default_factory=dict)
    # Fields that no controller reads, or that none changes. A controller holds thousands of rows, without them.
    rare: Mapping[str, Field] = dataclasses.field(default_factory=dict)
    other_fields: str = ""  # if users can add fields of their own: the name under which a whole row has those
    secret: frozenset[str] = frozenset()  # fields that are never shown, and that only a whole row has
    is_whole: bool = False
    volatile: frozenset[str] = frozenset()  # fields that the cloud changes of its own accord
    # By field, where the plain comparison would be wrong: whether a wanted and an actual value are the same.
    equality: Mapping[str, Callable[[Any, Any], bool]] = dataclasses.field(default_factory=dict)
    # Fields that a row gets in place of a reply's lists of links: the ids from all of these lists.
    links: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    child_list: str = ""  # a list of links that is too long for that, and of which a row keeps a summary

    # What tells one from another
    id_field: str = "id"  # if it holds a URL, the id is its last segment
    name_field: str = "name"  # what people know it by
    mark: MarkIn = MarkIn.NOWHERE
    # Any update interrupts its traffic, so a mark that it gets after its create is a tag, which then counts.
    later_marks_in_tags: bool = False
    natural_key: Key | None = None  # that each of our creates has
    alternative_keys: tuple[Key, ...] = ()  # that a create has if its author chose these values

    # Listing it
    detail: bool = False  # the full rows are listed at `path/detail`
    indexes: frozenset[str] = frozenset()  # filters that one list of the whole project can answer too
    name_filter: NameFilter = NameFilter.EXACT
    rows_per_call: int = 25  # listing this many costs about as much as one more call: see bench/rates.json
    numerous: bool = False  # a project can hold thousands that are not ours, so it is not listed whole
    # The name of one that every project has, and the extension that brings it: see `CloudApi.hides_silently`.
    always_present: tuple[str, str] | None = None

    # Its life
    states: States = States()
    repair: Repair | None = None
    purge: Purge | None = None
    side_effects: bool = False  # a write to it also makes, binds or frees resources of other services

    # Its relations
    parents: tuple[Parent, ...] = ()  # a row names the first; a create may name another instead
    locks: bool = False  # a write to it, or to anything below it, makes it pending until that is done
    failure_blocks_children: bool = False  # while it has failed, every write below it is refused as busy
    cascade_flag: str = ""  # the parameter that has its delete take its children along
    takes_parts: bool = False  # it gets other resources when it is made, and never later: `Resource.part_of`
    in_use_if: str = ""  # the field that is set while something uses it
    rank: int = 0  # a resource is deleted after those of a lower rank, which may be using it
    # Once one has gone, any write leaves the load balancer that uses it stuck.
    needed_for_writes: bool = False

    def __repr__(self) -> str:
        return self.name

    @functools.cached_property
    def whole(self) -> "Kind":
        """This kind for a caller that needs all of a resource, and all resources, whether marked or not."""
        if self.is_whole:
            return self
        every = {**self.fields, **self.rare}
        return dataclasses.replace(self, fields=every, rare={}, numerous=False, is_whole=True)

    def using(self, **options: Any) -> "Kind":
        """Returns the whole kind, with these `CallOptions` for its calls."""
        return dataclasses.replace(self.whole, options=dataclasses.replace(self.options, **options))

    @functools.cached_property
    def lineage(self) -> tuple["Kind", ...]:
        """This kind, that of its parent, and so on to the top."""
        return (self, *self.parents[0].kind.lineage) if self.parents else (self,)

    @functools.cached_property
    def read_fields(self) -> tuple[str, ...]:
        """The fields of a reply from which a row is made."""
        links = [name for lists in self.links.values() for name in lists]
        links += [parent.links for parent in self.parents]
        marks = (self.mark.value, "tags" if self.later_marks_in_tags else "")
        return tuple(
            sorted({self.id_field, *self.fields, *links, self.child_list, *marks} - {"", *self.secret})
        )

    @property
    def without_extension(self) -> str:
        """What to tell the user of a cloud that lacks its extension."""
        return f"A {self.label} needs {self.api.name}'s extension {self.extension}, which this cloud lacks."

    @property
    def lock(self) -> "Kind | None":
        """The kind of the resource that a write to one of these locks, if any."""
        top = self.lineage[-1]
        return top if top.locks else None

    @property
    def mark_can_change(self) -> bool:
        """Whether an update can give one of these another mark."""
        field = self.fields.get(self.mark.value)
        return field is not None and field.change is Change.MUTABLE

    @property
    def filters_by_mark(self) -> bool:
        """Whether the service can be asked for those that have a certain mark."""
        return self.mark is MarkIn.TAGS or (self.mark is MarkIn.NAME and self.name_filter is NameFilter.LIKE)

    def collection(self, parent: str = "", user: str = "", *, create: bool = False) -> tuple[str, ...]:
        """Returns the path with its placeholders filled in."""
        values = {PARENT: parent, USER: user}
        return tuple(values.get(segment, segment) for segment in (create and self.create_path) or self.path)
