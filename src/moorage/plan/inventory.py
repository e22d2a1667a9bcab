"""The reads that list an owner's resources of each kind."""

from collections.abc import Sequence

from moorage.model.balancer import VIP_PORT
from moorage.model.kind import Kind, Row
from moorage.model.ledger import of_kind
from moorage.model.marks import short
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import ById, Query
from moorage.model.stack import Claim
from moorage.plan.draft import Draft
from moorage.plan.ownership import key_of

_PLANNED_APART = {VIP_PORT}  # keys that the load balancer's planner looks after, whatever their kind


def queries(draft: Draft, kind: Kind) -> list[Query]:
    """Returns the cheapest reads that show all of the owner's resources of this kind."""
    if kind.filters_by_mark or not kind.numerous:
        return [Query(kind, (("owner", draft.owner.tag),))]
    # There are too many to list, and the mark is no filter. A live owner finds its own by name or by the ledger.
    # Only one that is being deleted, or has lost track of one, pays for a list of them all.
    if not draft.stack.resources or _has_lost_track(draft, kind):
        return [Query.of(kind, project_id=draft.snapshot.identity.project_id)]
    names = (each.fields.get("name") for each in draft.stack.resources if each.kind is kind)
    return [Query(kind, (("name", name),)) for name in names if name]


def _has_lost_track(draft: Draft, kind: Kind) -> bool:
    """Says whether a create went unanswered for a resource that is no longer wanted: we have neither id nor name."""
    unanswered = {key for key, entry in of_kind(draft.context.ledger.entries, kind).items() if not entry.id}
    wanted = (short(each.key) for each in draft.stack.resources if each.kind is kind)
    return bool(unanswered and unanswered - {*_PLANNED_APART, *wanted})


def owned(draft: Draft, kind: Kind) -> Sequence[Row]:
    """Returns the resources of this kind that a list shows with the owner's mark."""
    try:
        listed = [row for query in queries(draft, kind) for row in draft.snapshot.rows(query)]
    except CloudError as error:
        # A cloud need not have Barbican, Cinder or Octavia until somebody wants something of it.
        if error.meaning in (Meaning.UNSUPPORTED, Meaning.FORBIDDEN) and not _is_expected(draft, kind):
            return ()
        raise
    ours = {row["id"]: row for row in listed if (key := key_of(draft, row)) and key not in _PLANNED_APART}
    return list(ours.values())


def _is_expected(draft: Draft, kind: Kind) -> bool:
    wanted = any(each.kind is kind for each in draft.stack.resources)
    return wanted or bool(of_kind(draft.entries, kind)) or draft.hooks(kind).is_expected(draft)


def claim_for(draft: Draft, kind: Kind, key: str) -> Claim | None:
    """Returns the Stack's claim to an unmarked resource under this key, if it has one."""
    return next((c for c in draft.stack.claims if c.kind is kind and short(c.key) == short(key)), None)


def keys(draft: Draft, kind: Kind) -> list[str]:
    """Returns each key, in its short form, under which the cloud, the ledger or a claim has one of this kind."""
    listed = [key for row in owned(draft, kind) if (key := key_of(draft, row))]
    recorded = list(of_kind(draft.entries, kind))
    # Each of these is about to be looked for. One at a time, a long ledger would be planned once for each.
    unlisted = set(recorded) - {*listed, *_PLANNED_APART, *map(short, draft.stack.spared)}
    ids = (draft.entry(kind, key).id for key in recorded if key in unlisted)
    draft.snapshot.need(ById(kind, id) for id in ids if id)
    claimed = [short(claim.key) for claim in draft.stack.claims if claim.kind is kind]
    return [key for key in dict.fromkeys(listed + recorded + claimed) if key not in _PLANNED_APART]
