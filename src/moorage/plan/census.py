"""Everything in a project that has a mark, by owner; and the Stack of an owner of which only the mark is left."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from moorage.model import marks, owners, rows
from moorage.model.apis import NEUTRON
from moorage.model.balancer import HOLDER, VIP_PORT, BalancerClaim, Sharing
from moorage.model.kind import Kind, Row
from moorage.model.kinds import marked
from moorage.model.kinds.neutron import FLOATING_IP, SECURITY_GROUP
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Mark, Owner
from moorage.model.owners import OwnerKind
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import Query, Snapshot
from moorage.model.stack import GroupAttachment, Stack
from moorage.plan import ownership
from moorage.plan.addresses import KEEP_TAG

# The tools that we replace name a listener or pool after its load balancer, with a role or a number added.
_NAMED_AFTER = r"(?:(?:listener|pool)_(?:\d+_)?)?{name}(?:[_-]\d+)?"
_ENDS_IN_OWNER = re.compile(r"(.*_)([a-z0-9-]+)_([a-z0-9.-]+)")
_MENTIONS_OWNER = re.compile(r"(?:([a-z0-9-]+)/)?([a-z0-9.-]+)")


class Held(Struct, frozen=True):
    kind: Kind
    row: Row
    mark: Mark


class Holding(Struct, frozen=True):
    """What has one owner's mark. The owner's label has its name only if a resource gives that away."""

    owner: Owner
    resources: tuple[Held, ...]

    @property
    def kind(self) -> OwnerKind | None:
        """None for a kind that a later release has added."""
        return self.owner.kind

    @property
    def is_workload(self) -> bool:
        return self.kind is not None and self.kind.is_workload

    def rows(self, kind: Kind) -> list[Row]:
        return [held.row for held in self.resources if held.kind is kind]

    def youngest(self) -> float:
        return max(rows.created(held.row) for held in self.resources)


class Census(Struct, frozen=True):
    holdings: tuple[Holding, ...]
    unlisted: tuple[Kind, ...] = ()  # this credential may not list them

    def of_scope(self, scope: str) -> list[Holding]:
        """`scope` is the hashed form; see `marks.scope_of`."""
        return [holding for holding in self.holdings if holding.owner.scope == scope]


def take(snapshot: Snapshot, kinds: Sequence[Kind] | None = None) -> Census:
    """Raises `Halt` if Neutron hides things from this credential, since the census would then look complete."""
    project = snapshot.identity.project_id
    queries = {
        kind: Query(kind) if kind.indexes else Query.of(kind, project_id=project)
        for kind in kinds or marked()
    }
    snapshot.need([NEUTRON, *queries.values()])
    ownership.require_sight(snapshot)
    found: dict[str, list[Held]] = {}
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
        for row in sorted((r for r in listed if r.get("project_id", project) == project), key=rows.seniority):
            for mark in row["marks"]:
                if mark != marks.UNREADABLE:
                    found.setdefault(mark.owner_tag, []).append(Held(kind, row, mark))
    holdings = (Holding(_owner(resources), tuple(resources)) for resources in found.values())
    return Census(tuple(sorted(holdings, key=lambda each: each.owner.label)), tuple(unlisted))


def teardown(holding: Holding, *, keep_addresses: bool = False) -> Stack:
    """The Stack that wants nothing, as the owner's own front end would have built it."""
    resources = holding.resources
    kinds = (held.kind for held in resources if held.mark.key != VIP_PORT and not held.kind.parents)
    # Any other owner's group is on a port only by somebody else's wish.
    attaches = holding.kind is not None and holding.kind.attaches_groups
    return Stack(
        owner=holding.owner,
        kinds=tuple(dict.fromkeys((LOAD_BALANCER, *kinds))),
        attachments=tuple(
            GroupAttachment(held.mark.key) for held in resources if attaches and held.kind is SECURITY_GROUP
        ),
        balancer_claim=_claim(holding),
        keep=frozenset(
            held.mark.key
            for held in resources
            if held.kind is FLOATING_IP and (keep_addresses or KEEP_TAG in (held.row.get("tags") or ()))
        ),
    )


def _claim(holding: Holding) -> BalancerClaim:
    """The children of an adopted load balancer have no marks, and are known by the replaced tool's names."""
    for row in holding.rows(LOAD_BALANCER):
        for tag in row.get("tags") or ():
            found = _ENDS_IN_OWNER.fullmatch(tag)
            if found and row["name"] and _named(holding.owner.hash, [(found[2], found[3])]):
                sharing = Sharing(tag_prefix=found[1], limit=0, foreign_names="")
                return BalancerClaim(names=(tag,), tag=tag, children=_NAMED_AFTER, sharing=sharing)
    # With no name to go by, the pattern would fit a stranger's unnamed listener.
    balancers = [held for held in holding.resources if held.kind is LOAD_BALANCER]
    named = all(held.mark.key == HOLDER and held.row["name"] for held in balancers)
    return BalancerClaim(children=_NAMED_AFTER if named else "")


def _owner(resources: Sequence[Held]) -> Owner:
    mark = resources[0].mark
    label = _named(mark.owner, (each for held in resources for each in _mentions(held.row)))
    if label is None:
        kind = owners.BY_LETTER.get(mark.owner[0])
        label = f"{kind.title if kind else 'Owner'} #{mark.owner}"
    return Owner(mark.scope, mark.owner, mark.uid, label)


def _mentions(row: Row) -> Iterator[tuple[str, str]]:
    """Whatever in a resource's names could be a namespace and a name."""
    for text in (row.get("name") or "", *(row.get("tags") or ()), row.get("description") or ""):
        if found := _ENDS_IN_OWNER.fullmatch(text := marks.as_suffix(text, None)):
            yield found[2], found[3]
        if not text.startswith(marks.PREFIX):
            yield from _MENTIONS_OWNER.findall(text)


def _named(hash: str, candidates: Iterable[tuple[str, str]]) -> str | None:
    """The label of the candidate that has this hash."""
    if (kind := owners.BY_LETTER.get(hash[0])) is None:
        return None
    possible = (Owner.of("", kind, namespace, name, "") for namespace, name in candidates)
    return next((owner.label for owner in possible if owner.hash == hash), None)
