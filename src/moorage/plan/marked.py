"""Everything in a project that has a mark, by owner. It is what `gc`, `status`, `adopt` and teardown see."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from moorage.model import marks, owners, rows
from moorage.model.kind import Kind, Row
from moorage.model.kinds import always_present, with_marks
from moorage.model.marks import Mark, Owner
from moorage.model.owners import OwnerKind
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import Query, Snapshot
from moorage.plan import ownership

ENDS_IN_OWNER = re.compile(r"(.*_)([a-z0-9-]+)_([a-z0-9.-]+)")
_MENTIONS_OWNER = re.compile(r"(?:([a-z0-9-]+)/)?([a-z0-9.-]+)")


class MarkedResource(Struct, frozen=True):
    """A resource with one of its marks. A shared load balancer has several."""

    kind: Kind
    row: Row
    mark: Mark


class OwnerResources(Struct, frozen=True):
    """What has one owner's mark. The owner's label has its name only if a resource gives that away."""

    owner: Owner
    resources: tuple[MarkedResource, ...]

    @property
    def kind(self) -> OwnerKind | None:
        """The kind of the owner; None for one that a later release has added."""
        return self.owner.kind

    @property
    def is_workload(self) -> bool:
        return self.kind is not None and self.kind.is_workload

    def rows(self, kind: Kind) -> list[Row]:
        return [each.row for each in self.resources if each.kind is kind]

    def youngest(self) -> float:
        """Returns when the newest of them was created."""
        return max(rows.created(each.row) for each in self.resources)


class Survey(Struct, frozen=True):
    """The marked resources of a project."""

    by_owner: tuple[OwnerResources, ...]
    unlisted: tuple[Kind, ...] = ()  # this credential may not list them

    def of_scope(self, scope: str) -> list[OwnerResources]:
        """Returns the owners of one scope, which is given in its hashed form; see `marks.scope_of`."""
        return [owned for owned in self.by_owner if owned.owner.scope == scope]


def survey(snapshot: Snapshot, kinds: Sequence[Kind] | None = None) -> Survey:
    """Returns the marked resources of these kinds, or of all.

    Raises `Halt` if a service hides things from this credential, since the result would still look complete.
    """
    project = snapshot.identity.project_id
    queries = {
        kind: Query(kind) if kind.indexes else Query.of(kind, project_id=project)
        for kind in kinds or with_marks()
    }
    snapshot.need([*(kind.api for kind in always_present()), *queries.values()])
    ownership.require_visibility(snapshot)
    found: dict[str, list[MarkedResource]] = {}
    unlisted = []
    for kind, query in queries.items():
        try:
            listed = snapshot.rows(query)
        except CloudError as error:
            if error.meaning is Meaning.FORBIDDEN:
                unlisted.append(kind)
            elif error.meaning is not Meaning.UNSUPPORTED:  # a service that is not there holds nothing
                raise
            continue
        # A user's application credentials are listed whatever their project.
        for row in sorted(
            (r for r in listed if r.get("project_id", project) == project), key=rows.oldest_first
        ):
            for mark in row["marks"]:
                if mark != marks.UNREADABLE:
                    found.setdefault(mark.owner_tag, []).append(MarkedResource(kind, row, mark))
    by_owner = (OwnerResources(_owner(resources), tuple(resources)) for resources in found.values())
    return Survey(tuple(sorted(by_owner, key=lambda each: each.owner.label)), tuple(unlisted))


def _owner(resources: Sequence[MarkedResource]) -> Owner:
    """Returns the owner of these. Marks hold only hashes, so its name is known only if a resource mentions it."""
    mark = resources[0].mark
    label = label_among(mark.owner, (name for each in resources for name in _mentions(each.row)))
    if label is None:
        kind = owners.BY_LETTER.get(mark.owner[0])
        label = f"{kind.title if kind else 'Owner'} #{mark.owner}"
    return Owner(mark.scope, mark.owner, mark.uid, label)


def _mentions(row: Row) -> Iterator[tuple[str, str]]:
    """Yields whatever in a resource's names could be a namespace and a name."""
    for text in (row.get("name") or "", *(row.get("tags") or ()), row.get("description") or ""):
        if found := ENDS_IN_OWNER.fullmatch(text := marks.as_suffix(text, None)):
            yield found[2], found[3]
        if not text.startswith(marks.PREFIX):
            yield from _MENTIONS_OWNER.findall(text)


def label_among(hash: str, candidates: Iterable[tuple[str, str]]) -> str | None:
    """Returns the label of the candidate that has this hash."""
    if (kind := owners.BY_LETTER.get(hash[0])) is None:
        return None
    possible = (Owner.of("", kind, namespace, name, "") for namespace, name in candidates)
    return next((owner.label for owner in possible if owner.hash == hash), None)
