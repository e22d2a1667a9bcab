"""The reads that list an owner's resources of each kind."""

from collections.abc import Sequence

from moorage.model.balancer import VIP_PORT
from moorage.model.kind import Kind, Row
from moorage.model.kinds.neutron import PORT
from moorage.model.ledger import of_kind
from moorage.model.marks import short
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import ById, Query
from moorage.model.stack import Claim
from moorage.plan.draft import Draft
from moorage.plan.ownership import key_of

# All VIP ports have one name, so that one call lists them without the project's other ports.
VIP_PORT_NAME = "moorage-vip"


def queries(draft: Draft, kind: Kind) -> list[Query]:
    if kind is not PORT:
        return [Query(kind, (("owner", draft.owner.tag),))]
    # Neutron cannot filter by the end of a description. A live owner finds its ports by name or by the
    # ledger; only one that is being deleted, or has lost track of a port, pays for a list of them all.
    if not draft.stack.resources or _has_nameless_port(draft):
        return [Query.of(PORT, project_id=draft.snapshot.identity.project_id)]
    names = (each.fields.get("name") for each in draft.stack.resources if each.kind is PORT)
    return [Query(PORT, (("name", name),)) for name in names if name]


def _has_nameless_port(draft: Draft) -> bool:
    """Whether a create went unanswered for a port that is no longer wanted: we have neither id nor name."""
    unanswered = {key for key, entry in of_kind(draft.context.ledger.entries, PORT).items() if not entry.id}
    wanted = (short(each.key) for each in draft.stack.resources if each.kind is PORT)
    return bool(unanswered and unanswered - {VIP_PORT, *wanted})


def vip_ports(draft: Draft) -> Query:
    return Query(PORT, (("name", VIP_PORT_NAME), ("owner", draft.owner.tag)))


def owned(draft: Draft, kind: Kind) -> Sequence[Row]:
    try:
        listed = [row for query in queries(draft, kind) for row in draft.snapshot.rows(query)]
    except CloudError as error:
        # A cloud need not have Barbican, Cinder or Octavia until somebody wants something of it.
        if error.meaning in (Meaning.UNSUPPORTED, Meaning.FORBIDDEN) and not _expected(draft, kind):
            return ()
        raise
    ours = {row["id"]: row for row in listed if key_of(draft, row) not in (None, VIP_PORT)}
    return list(ours.values())


def _expected(draft: Draft, kind: Kind) -> bool:
    stack = draft.stack
    return (
        any(each.kind is kind for each in stack.resources)
        or (stack.balancer is not None and kind.name in ("loadbalancer", "floatingip"))
        or bool(of_kind(draft.entries, kind))
        or (kind.name == "loadbalancer" and bool(stack.balancer_claim.id or stack.balancer_claim.addresses))
    )


def claim_for(draft: Draft, kind: Kind, key: str) -> Claim | None:
    return next((c for c in draft.stack.claims if c.kind is kind and short(c.key) == short(key)), None)


def keys(draft: Draft, kind: Kind) -> list[str]:
    """Every key, in its short form, under which the cloud, the ledger or a claim has something of this kind."""
    listed = [key for row in owned(draft, kind) if (key := key_of(draft, row))]
    recorded = list(of_kind(draft.entries, kind))
    # Each of these is about to be looked for. One at a time, a long ledger would be planned once for each.
    unlisted = set(recorded) - {*listed, VIP_PORT, *map(short, draft.stack.spared)}
    ids = (draft.entry(kind, key).id for key in recorded if key in unlisted)
    draft.snapshot.need(ById(kind, id) for id in ids if id)
    claimed = [short(claim.key) for claim in draft.stack.claims if claim.kind is kind]
    return [key for key in dict.fromkeys(listed + recorded + claimed) if key != VIP_PORT]
