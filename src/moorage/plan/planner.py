"""Turns a Stack and a Snapshot into a Plan. This module has only the order in which the parts are planned."""

from collections.abc import Sequence

from moorage.model.kind import Kind
from moorage.model.ledger import DELETION
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack
from moorage.plan import balancer, inventory, ownership, removal, resources, transfer
from moorage.plan.context import Context, Plan
from moorage.plan.draft import Draft
from moorage.plan.special import floating_ips, groups, port_addresses, routers, routes, workload
from moorage.plan.special.table import HOOKS


def plan(stack: Stack, snapshot: Snapshot, context: Context) -> Plan:
    """Returns the plan. Raises `Unread` until the snapshot has all that it asks for, and `Halt` if there is none."""
    draft = Draft(stack, snapshot, context, HOOKS)
    if stack.transfer:
        transfer.plan_transfer(draft, stack.transfer)
        return draft.finish()

    named = dict.fromkeys((*stack.kinds, *(resource.kind for resource in stack.resources)))
    kinds = [kind for kind in named if not draft.hooks(kind).own_planner]
    balancing = balancer.is_planned(stack)
    addressing = balancing or port_addresses.is_planned(stack)
    snapshot.need(
        [
            *(query for kind in kinds for query in inventory.queries(draft, kind)),
            *(floating_ips.first_reads(draft) if addressing else ()),
            *(balancer.first_reads(draft) if balancing else ()),
        ]
    )

    _plan_resources(draft)
    for attachment in stack.attachments:
        groups.plan_attachment(draft, attachment)
    if stack.routes:
        routes.plan_routes(draft, stack.routes)
    if balancing:
        balancer.plan_balancer(draft)
        groups.keep_node_ports_open(draft)
    if addressing:
        port_addresses.plan_port_addresses(draft)
    if stack.clears_workload:
        workload.plan_clearing(draft, plan)
    removal.remove_unwanted(draft, kinds)

    if not (stack.resources or stack.balancer):
        _confirm_absence(draft, may_be_hidden=addressing or _can_hide(kinds))
    draft.drop_expired_entries()
    return draft.finish()


def _plan_resources(draft: Draft) -> None:
    """Plans the plain resources. Those that take parts come last, since they start on all the rest."""
    stack = draft.stack
    for resource in stack.resources:
        if not resource.kind.takes_parts:
            resources.plan_resource(draft, resource)
    for resource in stack.resources:
        groups.plan_rules_of(draft, resource)  # only now, since the rules of two groups may name each other
    for interface in stack.interfaces:
        routers.plan_interface(draft, interface)
    for resource in stack.resources:
        if resource.kind.takes_parts:
            resources.plan_resource(draft, resource)


def _can_hide(kinds: Sequence[Kind]) -> bool:
    return any(kind.api.hides_silently for kind in kinds)


def _confirm_absence(draft: Draft, *, may_be_hidden: bool) -> None:
    """Holds an owner that wants nothing back while a create may still arrive, or a list may be hiding something."""
    for name in draft.entries:
        if not name.startswith(DELETION):
            ownership.await_arrival(draft, name)
    if may_be_hidden and not draft.steps and not draft.problems:
        ownership.require_visibility(draft.snapshot)
        ownership.confirm_by_second_plan(draft, "nothing is left")
