"""Recognises what the tool that Moorage replaces has made, and freezes the differences found at a takeover.

Those tools ignore some edits, and taking over must not suddenly apply them to live traffic. So an owner is *frozen*
from its takeover until it is next edited: its members follow, and such differences stay (see `adjust.as_found`).
"""

from moorage.model import rows
from moorage.model.balancer import GUEST, HOLDER
from moorage.model.kind import Kind, Row
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER
from moorage.model.marks import Mark
from moorage.model.reasons import Reason
from moorage.model.refs import Fields
from moorage.plan import compare, ownership
from moorage.plan.draft import Draft

_FROZEN_NOTE = "held-at"  # the Stack's revision at the takeover
_CLOCK_SKEW = 60.0  # seconds by which the clocks of the cloud and of Kubernetes may differ
_NEVER_COMPARED = ("admin_state_up", "http_method", "url_path", "expected_codes")  # by the replaced tools


def has_tag(draft: Draft, row: Row) -> bool:
    """Says whether a resource has the tag by which the replaced tool knows it for this owner's."""
    return draft.stack.balancer_claim.tag in (row.get("tags") or ())


def is_adoptable(draft: Draft, row: Row) -> bool:
    """Says whether a load balancer has the name that the replaced tool gives this owner's, and no holder.

    Guests from this cluster may have marked it before the owner for which it was made.
    """
    return row.get("name") in draft.stack.balancer_claim.names and all(
        mark.key == GUEST and mark.scope == draft.owner.scope and not draft.owner.made(mark)
        for mark in row["marks"]
    )


def served_a_namesake(draft: Draft, row: Row) -> bool:
    """Says whether the replaced tool made this, or listeners on it, in the owner's name before the owner existed.

    A manifest that is copied to another cluster brings its annotations along, and clusters often have one name.
    """
    created = draft.stack.balancer_claim.unserved_since
    in_another_scope = any(mark.scope != draft.owner.scope for mark in row["marks"])
    if not created or in_another_scope or ownership.key_of(draft, row) is not None:
        return False
    in_its_name = _unmarked_listeners(draft, row) + ([row] if is_adoptable(draft, row) else [])
    return any(0 < rows.created(each) < created - _CLOCK_SKEW for each in in_its_name)


def is_adopting(draft: Draft, row: Row, *, holder: bool) -> bool:
    """Says whether this is the owner's first sight of a load balancer on which the replaced tool has served it."""
    if ownership.key_of(draft, row) is None:
        return holder or has_tag(draft, row)
    if len(row["marks"]) == 1 or any(draft.entry(LOAD_BALANCER, key).id for key in (HOLDER, GUEST)):
        return False
    # Another sharer has marked it for us, unless the ledger was lost and the listeners are of our own making.
    return bool(_unmarked_listeners(draft, row))


def _unmarked_listeners(draft: Draft, balancer: Row) -> list[Row]:
    """Returns the listeners that the replaced tool made for this owner."""
    listeners = draft.snapshot.where(LISTENER, loadbalancer_id=balancer["id"])
    return [row for row in listeners if not row["marks"] and has_tag(draft, row)]


def marks_for_sharers(draft: Draft, row: Row, ours: Mark) -> list[Mark]:
    """Returns the marks of the other owners that the replaced tool serves on this load balancer.

    They are written along with ours, since each owner would otherwise spend a cycle on its own.
    """
    claim = draft.stack.balancer_claim
    if row["id"] != claim.id:
        return []
    present = [*row["marks"], ours]
    has_no_holder = all(mark.key == GUEST for mark in present)
    return [
        sharer.owner.mark(HOLDER if has_no_holder and row.get("name") in sharer.names else GUEST)
        for sharer in claim.sharers
        if sharer.tag in (row.get("tags") or ()) and not any(map(sharer.owner.made, present))
    ]


def update_frozen(draft: Draft, *, adopting: bool) -> bool:
    """Notes a takeover in the ledger, or ends one if the owner has been edited. Says whether it is frozen."""
    revision = draft.stack.revision
    if adopting and revision:
        draft.notes.setdefault(_FROZEN_NOTE, revision)
    elif draft.notes.get(_FROZEN_NOTE) != revision:
        draft.notes.pop(_FROZEN_NOTE, None)
    return draft.notes.get(_FROZEN_NOTE) == revision


def with_hand_edits(draft: Draft, kind: Kind, row: Row, fields: Fields) -> Fields:
    """Returns these fields with the values that somebody has set by hand, and the replaced tool has let stand."""
    differing = compare.differences(kind, {"admin_state_up": True, **fields}, row)
    kept = {name: row[name] for name in _NEVER_COMPARED if name in differing}
    for name, value in kept.items():
        difference = "is disabled" if name == "admin_state_up" else f"has {name} {value}, not {fields[name]}"
        report_difference(draft, f"The {rows.title(kind, row)} {difference}.")
    return {**fields, **kept}


def report_difference(draft: Draft, difference: str) -> None:
    """Tells the user of a difference that stays for as long as the owner is frozen."""
    until = "It was so before Moorage took over, and changes when the owner is next edited."
    draft.notice(Reason.LEFT_AS_FOUND, f"{difference} {until}")
