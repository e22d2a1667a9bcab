"""A floating IP that is wanted before there is a port for it, such as a cluster's endpoint."""

from collections.abc import Sequence

from moorage.model.balancer import Address
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP
from moorage.model.ledger import slot
from moorage.model.step import Action, Record, Step
from moorage.plan import ownership, removal, resources
from moorage.plan.draft import Draft


def plan_reserved(draft: Draft, key: str, wanted: Address, ours: Sequence[Row]) -> None:
    """Sees that the project holds it. Whatever it is attached to stays so."""
    held = draft.snapshot.where(FLOATING_IP, floating_ip_address=wanted.address) if wanted.address else ours
    if not held:
        # Without a port it has no natural key, so a create that went unanswered is waited out.
        if ownership.may_create(draft, FLOATING_IP, key) and not ownership.await_arrival(
            draft, slot(FLOATING_IP, key)
        ):
            chosen = {"floating_ip_address": wanted.address} if wanted.address else {}
            fields = {"floating_network_id": wanted.network_id, "description": wanted.description, **chosen}
            body = draft.marked(FLOATING_IP, key, fields)
            draft.add(Step(Action.CREATE, FLOATING_IP, key, "it does not exist", body=body, record=Record.ID))
        return

    row = ownership.senior(draft, FLOATING_IP, key, held)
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
