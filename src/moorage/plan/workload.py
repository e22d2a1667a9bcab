"""What a cluster's Services and Ingresses leave behind when the cluster goes before they do.

Their marks have the cluster's scope. That alone is not taken as proof, since a scope can be given to two clusters
by mistake: an owner with a load balancer on any other network than the cluster's own is left alone.
"""

from collections.abc import Callable

from msgspec.structs import replace

from moorage.model import owners
from moorage.model.balancer import HOLDER
from moorage.model.kind import Row
from moorage.model.kinds.compute import SERVER
from moorage.model.kinds.neutron import NETWORK, PORT
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.ledger import Ledger
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack
from moorage.plan import census, inventory, ownership
from moorage.plan.census import Holding
from moorage.plan.context import Context, Plan
from moorage.plan.draft import Draft

_KEY = "what the cluster's Services left"


def plan_clearing(draft: Draft, plan: Callable[[Stack, Snapshot, Context], Plan]) -> None:
    """Plans the teardown of each such owner as part of the cluster's own."""
    # The controller that would make them again runs on the cluster's servers.
    servers = tuple(key for row in inventory.owned(draft, SERVER) if (key := ownership.key_of(draft, row)))
    for holding in _due(draft):
        owner = holding.owner
        context = replace(draft.context, ledger=Ledger.new(owner))
        theirs = plan(census.teardown(holding), draft.snapshot, context)
        for step in theirs.steps:
            after = (*(f"{key} of {owner.label}" for key in step.after), *servers)
            draft.add(replace(step, key=f"{step.key} of {owner.label}", after=after))
        draft.problems += theirs.problems
        draft.notices += theirs.notices
        draft.watch += theirs.watch
        if theirs.steps or theirs.problems:
            draft.going[_KEY] = PORT.rank


def _due(draft: Draft) -> list[Holding]:
    networks = {row["id"] for row in _own_networks(draft)}
    found = census.take(draft.snapshot, owners.kinds_to_list(owners.workloads()))
    inside = [
        holding
        for holding in found.of_scope(draft.owner.scope)
        if holding.is_workload
        and all(row["vip_network_id"] in networks for row in holding.rows(LOAD_BALANCER))
        and all(row["network_id"] in networks for row in holding.rows(PORT))
    ]
    tags = {holding.owner.tag for holding in inside}

    def next_to_leave(balancer: Row) -> object:
        """Those who share a load balancer leave it one at a time, and its holder last."""
        marks = (mark for mark in balancer["marks"] if mark.owner_tag in tags)
        return min(marks, key=lambda mark: (mark.key == HOLDER, mark.owner)).owner_tag

    return [
        holding
        for holding in inside
        if all(next_to_leave(row) == holding.owner.tag for row in holding.rows(LOAD_BALANCER))
    ]


def _own_networks(draft: Draft) -> list[Row]:
    listed = inventory.owned(draft, NETWORK)
    return [
        row
        for key in inventory.keys(draft, NETWORK)
        for row in ownership.find(draft, NETWORK, key, listed, inventory.claim_for(draft, NETWORK, key)) or ()
    ]
