"""Plans `Stack.addresses`: the floating IPs of servers, and those that are wanted before there is a port."""

from collections.abc import Sequence

from moorage.model.balancer import FLOATING, Address
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP
from moorage.model.ledger import slot
from moorage.model.marks import short
from moorage.model.stack import PortAddress, Stack
from moorage.model.step import Action, Record, Step
from moorage.plan import inventory, ownership, removal, resources
from moorage.plan.draft import Draft
from moorage.plan.special import floating_ips


def is_planned(stack: Stack) -> bool:
    """Says whether the owner wants or may have floating IPs, apart from a load balancer's."""
    return bool(stack.addresses) or FLOATING_IP in stack.kinds


def plan_port_addresses(draft: Draft) -> None:
    """Plans the floating IPs of `Stack.addresses`, and removes the owner's others. A load balancer plans its own."""
    for wanted in draft.stack.addresses:
        _plan_port_address(draft, wanted)
    kept = {FLOATING, *(short(each.key) for each in draft.stack.addresses)}
    returned = draft.stack.returned
    for key in inventory.keys(draft, FLOATING_IP):
        if key in kept:
            continue
        ours = floating_ips.find_ours(draft, key, (), inventory.claim_for(draft, FLOATING_IP, key))
        if ours is None:
            draft.going[key] = floating_ips.BEFORE_ALL
        elif returned is None or key in map(short, returned):
            floating_ips.remove(
                draft, key, ours, [row["port_id"] for row in ours if floating_ips.is_on_our_port(draft, row)]
            )


def _plan_port_address(draft: Draft, wanted: PortAddress) -> None:
    key = wanted.key
    port_id = None if _is_taken(draft, wanted) else draft.resolve(wanted.port_id)
    port_ids = [port_id] if isinstance(port_id, str) else []
    ours = floating_ips.find_ours(draft, key, port_ids, inventory.claim_for(draft, FLOATING_IP, key))
    if ours is None:
        return
    if port_id is None:
        _plan_unattached(draft, key, wanted.address, ours)
    else:
        after = tuple(other for other in wanted.after if other not in draft.ready)
        floating_ips.plan_address(
            draft, key, wanted.address, port_id, ours, after=after, takes_from=wanted.takes_from or ()
        )


def _plan_unattached(draft: Draft, key: str, wanted: Address, ours: Sequence[Row]) -> None:
    """Sees that the project has an address that is wanted before there is a port for it, such as an endpoint.

    Whatever it is attached to stays so.
    """
    existing = (
        draft.snapshot.where(FLOATING_IP, floating_ip_address=wanted.address) if wanted.address else ours
    )
    if not existing:
        if not wanted.network_id:
            return
        # Without a port it has no natural key, so a create that went unanswered is waited out.
        if ownership.may_create(draft, FLOATING_IP, key) and not ownership.await_arrival(
            draft, slot(FLOATING_IP, key)
        ):
            chosen = {"floating_ip_address": wanted.address} if wanted.address else {}
            fields = {"floating_network_id": wanted.network_id, "description": wanted.description, **chosen}
            body = draft.marked(FLOATING_IP, key, fields)
            draft.add(Step(Action.CREATE, FLOATING_IP, key, "it does not exist", body=body, record=Record.ID))
        return

    row = ownership.twin_to_keep(draft, FLOATING_IP, key, existing)
    draft.found(key, row)
    twins = [each for each in ours if each["id"] != row["id"]]
    for twin in twins:
        removal.remove_twin(draft, FLOATING_IP, key, twin)
    if len(twins) == len(ours):
        return  # borrowed
    ownership.remember(draft, FLOATING_IP, key, row)
    if row["marks"]:
        resources.add_tags(draft, FLOATING_IP, key, row, wanted.tags)
    elif step := ownership.marking(FLOATING_IP, key, row, draft.owner.mark(key), "adopted"):
        draft.add(step)


def _is_taken(draft: Draft, wanted: PortAddress) -> bool:
    """Says whether a port has it that is to keep it. The builder may have chosen another from an older read."""
    if wanted.takes_from is None or not wanted.address.address:
        return False
    found = draft.snapshot.where(FLOATING_IP, floating_ip_address=wanted.address.address)
    return any(row["port_id"] and row["port_id"] not in wanted.takes_from for row in found)
