"""An owner lends its floating IP to another, so that an address moves between load balancers in one write.

The consent is a tag on the address, which names both owners. So the two need not run in one process, and the
borrower never takes anything on its own word. The lender keeps its mark, and takes the address back by itself.
"""

from collections.abc import Sequence

from moorage.model.balancer import Address
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER, socket
from moorage.model.marks import Mark
from moorage.model.outcome import Blocked, Problem, Waiting, some_of
from moorage.model.reasons import Reason
from moorage.plan import ownership
from moorage.plan.draft import Draft

_PREFIX = "moorage-loan"


def _loans(row: Row) -> dict[str, tuple[str, str]]:
    """Returns the hashes of the lender and the borrower, by the tag that names them."""
    split = ((tag, tag.split(":")) for tag in row.get("tags") or ())
    return {tag: (parts[1], parts[2]) for tag, parts in split if len(parts) == 3 and parts[0] == _PREFIX}


def lent_out(draft: Draft, wanted: Address, ours: Sequence[Row]) -> Row | None:
    """Returns the address that this owner has lent, if another port has it. Ask only while its own has none."""
    candidates = list(ours)
    if wanted.address in draft.stack.balancer_claim.addresses:  # the user's own, which has served this owner
        candidates += draft.snapshot.where(FLOATING_IP, floating_ip_address=wanted.address)
    for row in candidates:
        is_lent = any(lender == draft.owner.hash for lender, _ in _loans(row).values())
        if is_lent and row["port_id"] and wanted.address in (None, row["floating_ip_address"]):
            return row
    return None


def goes_on(draft: Draft, row: Row) -> bool:
    """Says whether the owner still lends this address to the borrower that its tag names."""
    return (draft.owner.hash, draft.stack.balancer_claim.lends_to) in _loans(row).values()


def record_consent(draft: Draft, key: str, row: Row) -> None:
    """Makes the tags of an address that is on the owner's port say to whom it is lent, if to anybody."""
    ours, borrower = draft.owner.hash, draft.stack.balancer_claim.lends_to
    if borrower and "tags" not in row:
        message = "This Neutron has no tags, so an address cannot be lent."
        draft.block(Reason.UNSUPPORTED, message, "Keep the address, delete this object, and then ask for it.")
        return
    actual = list(row.get("tags") or ())
    ended = [tag for tag, (lender, _) in _loans(row).items() if lender == ours]
    tags = [tag for tag in actual if tag not in ended] + [f"{_PREFIX}:{ours}:{borrower}"] * bool(borrower)
    if set(tags) != set(actual):
        reason = "it is lent" if borrower else "it is no longer lent"
        draft.add(ownership.tagging(FLOATING_IP, key, row, tags, reason))


def may_borrow(draft: Draft, row: Row) -> bool:
    """Says whether an address is lent to this owner by the one who has it now."""
    lenders = {lender for lender, borrower in _loans(row).values() if borrower == draft.owner.hash}

    def is_lenders(mark: Mark) -> bool:
        return mark.owner in lenders and mark.scope == draft.owner.scope

    if not lenders or not all(map(is_lenders, row["marks"])):
        return False
    if not row["port_id"]:
        return True
    # The tag may have outlived the loan. A guest's consent does not count for the others of its load balancer.
    balancers = draft.snapshot.where(LOAD_BALANCER, vip_port_id=row["port_id"])
    return any(each["marks"] and all(map(is_lenders, each["marks"])) for each in balancers)


def obstacle(draft: Draft, row: Row, *, serves: bool) -> Problem | None:
    """Returns why an address that is lent to this owner would lose traffic if it moved now."""
    if not row["port_id"]:
        return None
    subject, wanted = f"The floating IP {row['floating_ip_address']}", draft.stack.balancer
    ours = {socket(each.fields) for each in wanted.listeners} if wanted else set()
    for balancer in draft.snapshot.where(LOAD_BALANCER, vip_port_id=row["port_id"]):
        theirs = set(map(socket, draft.snapshot.where(LISTENER, loadbalancer_id=balancer["id"])))
        if lacking := [f"{number}/{protocol}" for protocol, number in sorted(theirs - ours)]:
            message = (
                f"{subject} is lent to this owner, which lacks the port {some_of(lacking)} that it serves."
            )
            return Blocked(Reason.PORT_CONFLICT, message, "Add that port here, or remove it from the lender.")
    return (
        None
        if serves
        else Waiting(Reason.PROVISIONING, f"{subject} is lent, and moves once all else is ready.")
    )
