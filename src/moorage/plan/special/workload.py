"""What a cluster's Services and Ingresses leave behind when the cluster goes before they do.

Their marks have the cluster's scope. That alone is not taken as proof, since a scope can be given to two clusters
by mistake: an owner with a load balancer on any other network than the cluster's own is left alone.
"""

from collections.abc import Callable

from msgspec.structs import replace

from moorage.model import owners
from moorage.model.balancer import HOLDER
from moorage.model.kind import Row
from moorage.model.kinds.neutron import NETWORK, PORT
from moorage.model.kinds.nova import SERVER
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.ledger import Ledger
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack
from moorage.model.step import Precondition
from moorage.plan import inventory, marked, ownership
from moorage.plan.context import Context, Plan
from moorage.plan.draft import Draft
from moorage.plan.marked import OwnerResources
from moorage.plan.special import orphans


def plan_clearing(draft: Draft, plan: Callable[[Stack, Snapshot, Context], Plan]) -> None:
    """Plans the teardown of each such owner as part of the cluster's own."""
    # The controller that would make them again runs on the cluster's servers.
    servers = tuple(key for row in inventory.owned(draft, SERVER) if (key := ownership.key_of(draft, row)))
    for owned in _due(draft):
        owner = owned.owner
        context = replace(draft.context, ledger=Ledger.new(owner))
        theirs = plan(orphans.teardown(owned), draft.snapshot, context)
        for step in theirs.steps:
            after = (
                *(f"{each} of {owner.label}" if isinstance(each, str) else each for each in step.after),
                *servers,
            )
            draft.add(replace(step, key=f"{step.key} of {owner.label}", after=after))
        draft.problems += theirs.problems
        draft.notices += theirs.notices
        draft.watch += theirs.watch
        if theirs.steps or theirs.problems:
            draft.going[Precondition.WORKLOADS_GONE] = PORT.rank


def _due(draft: Draft) -> list[OwnerResources]:
    networks = {row["id"] for row in _own_networks(draft)}
    found = marked.survey(draft.snapshot, owners.kinds_to_list(owners.workloads()))
    inside = [
        owned
        for owned in found.of_scope(draft.owner.scope)
        if owned.is_workload
        and all(row["vip_network_id"] in networks for row in owned.rows(LOAD_BALANCER))
        and all(row["network_id"] in networks for row in owned.rows(PORT))
    ]
    tags = {owned.owner.tag for owned in inside}

    def next_to_leave(balancer: Row) -> object:
        """Those who share a load balancer leave it one at a time, and its holder last."""
        marks = (mark for mark in balancer["marks"] if mark.owner_tag in tags)
        return min(marks, key=lambda mark: (mark.key == HOLDER, mark.owner)).owner_tag

    return [
        owned
        for owned in inside
        if all(next_to_leave(row) == owned.owner.tag for row in owned.rows(LOAD_BALANCER))
    ]


def _own_networks(draft: Draft) -> list[Row]:
    listed = inventory.owned(draft, NETWORK)
    return [
        row
        for key in inventory.keys(draft, NETWORK)
        for row in ownership.find(draft, NETWORK, key, listed, inventory.claim_for(draft, NETWORK, key)) or ()
    ]
