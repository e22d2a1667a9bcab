"""The order in which the parts of a Stack are planned."""

from moorage.model.balancer import FLOATING
from moorage.model.kind import Row
from moorage.model.kinds.compute import SERVER
from moorage.model.kinds.neutron import FLOATING_IP, PORT
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.ledger import DELETION
from moorage.model.marks import short
from moorage.model.snapshot import Missing, Snapshot
from moorage.model.stack import Stack
from moorage.plan import (
    addresses,
    groups,
    inventory,
    ownership,
    removal,
    reserved,
    resources,
    routes,
    transfer,
    workload,
)
from moorage.plan.balancer import plan_balancer
from moorage.plan.context import Context, Plan
from moorage.plan.draft import Draft


def plan(stack: Stack, snapshot: Snapshot, context: Context) -> Plan:
    """Raises `Unread` until the snapshot has all that it asks for, and `Halt` if there can be no plan."""
    draft = Draft(stack, snapshot, context)
    if stack.transfer:
        transfer.plan_transfer(draft, stack.transfer)
        return draft.finish()
    wanted_kinds = (resource.kind for resource in stack.resources)
    kinds = [k for k in dict.fromkeys((*stack.kinds, *wanted_kinds)) if k not in (LOAD_BALANCER, FLOATING_IP)]
    balancing = stack.balancer is not None or LOAD_BALANCER in stack.kinds
    floating = balancing or bool(stack.addresses) or FLOATING_IP in stack.kinds

    first = [query for kind in kinds for query in inventory.queries(draft, kind)]
    if floating:
        first += inventory.queries(draft, FLOATING_IP)
    if balancing:
        first += [*inventory.queries(draft, LOAD_BALANCER), inventory.vip_ports(draft)]
    snapshot.need(first)

    servers = [resource for resource in stack.resources if resource.kind is SERVER]
    for resource in stack.resources:
        if resource.kind is not SERVER:
            resources.plan_resource(draft, resource)
    for resource in stack.resources:
        resources.plan_group_rules(draft, resource)
    for interface in stack.interfaces:
        resources.plan_interface(draft, interface)
    for resource in servers:
        resources.plan_resource(draft, resource)
    for attachment in stack.attachments:
        groups.plan_attachment(draft, attachment)
    if stack.routes:
        routes.plan_routes(draft, stack.routes)
    if balancing:
        plan_balancer(draft)
        groups.keep_node_ports_open(draft)
    if floating:
        _plan_port_addresses(draft)
    if stack.clears_workload:
        workload.plan_clearing(draft, plan)
    removal.sweep(draft, kinds)

    if not (stack.resources or stack.balancer):
        _confirm_absence(draft, neutron=floating or any(kind.api.hides_silently for kind in kinds))
    for name, entry in list(draft.entries.items()):
        if not entry.id and entry.until <= context.now:
            del draft.entries[name]
    return draft.finish()


def _plan_port_addresses(draft: Draft) -> None:
    for each in draft.stack.addresses:
        port_id = None if addresses.is_taken(draft, each) else draft.resolve(each.port_id)
        port_ids = [port_id] if isinstance(port_id, str) else []
        ours = addresses.find_ours(
            draft, each.key, port_ids, inventory.claim_for(draft, FLOATING_IP, each.key)
        )
        if ours is not None and port_id is None:
            reserved.plan_reserved(draft, each.key, each.address, ours)
        elif ours is not None and port_id is not None:
            after = tuple(key for key in each.after if key not in draft.ready)
            addresses.plan_address(
                draft, each.key, each.address, port_id, ours, after=after, takes_from=each.takes_from or ()
            )

    wanted = {FLOATING, *(short(each.key) for each in draft.stack.addresses)}
    for key in inventory.keys(draft, FLOATING_IP):
        if key not in wanted:
            ours = addresses.find_ours(draft, key, (), inventory.claim_for(draft, FLOATING_IP, key))
            if ours is None:
                draft.going[key] = -1
            else:
                addresses.remove(
                    draft, key, ours, [row["port_id"] for row in ours if _on_our_port(draft, row)]
                )


def _on_our_port(draft: Draft, floating_ip: Row) -> bool:
    if not floating_ip["port_id"]:
        return False
    port = draft.snapshot.get(PORT, floating_ip["port_id"])
    if isinstance(port, Missing):
        return port is Missing.GONE
    claims = (claim for claim in draft.stack.claims if claim.kind is PORT)
    return ownership.key_of(draft, port) is not None or any(ownership.is_claimed(c, port) for c in claims)


def _confirm_absence(draft: Draft, *, neutron: bool) -> None:
    """Empty lists prove that everything is gone only if nothing is on its way, and nothing is hidden."""
    for name in draft.entries:
        if not name.startswith(DELETION):
            ownership.await_arrival(draft, name)
    if neutron and not draft.steps and not draft.problems:
        ownership.require_sight(draft.snapshot)
        ownership.look_twice(draft, "nothing is left")
