"""Plans an owner's load balancer, with its children, its VIP port and its floating IP.

Every write to a load balancer or one of its children locks them all for one cycle, of seconds to minutes. So this
tree has a planner of its own, which spends as few cycles as it can and makes the new before it removes the old.

A plan lists every write that is foreseen. One whose `after` is not empty, or that holds an id which is not known
yet, is shown but not sent; the next plan, on newer reads, finds whether its time has come.

`plan_balancer` finds what the owner has (`locate`), and takes one of three ways:

    create      It wants a load balancer and has none. `providers` says which provider it will get.
    keep        It has one, or names one to join. `sharing` and `takeover` limit what may be changed.
    leave       It has one that it does not want: the owner is deleted, has moved, or has a second copy.

All three leave the parts below the load balancer to `children`, which orders the work of `pools` (with `members`)
and `listeners` (with `l7` and `certificates`). Those share:

    tree        the children that exist, sorted into this owner's and others'
    adjust      what is wanted, less what cannot or may not be had now
    subsets     which Nodes a pool gets if it needs only some
    tags        the user's own tags
    bodies      request bodies
    writer      the steps on one load balancer's children

An owner is the *holder* of a load balancer that it made, adopted or inherited, and a *guest* on one where it only
has listeners. `wanted` is always a part of the Stack, and a `row` is a resource as the cloud shows it.
"""

from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import GUEST, HOLDER, Balancer
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.ledger import slot
from moorage.model.reasons import Reason
from moorage.model.snapshot import Question
from moorage.model.stack import Stack
from moorage.plan import inventory, missing, ownership
from moorage.plan.balancer import adjust, create, keep, leave, locate
from moorage.plan.balancer.locate import Found, Target
from moorage.plan.draft import Draft
from moorage.plan.hooks import Hooks
from moorage.plan.special.ports import vip_ports


class LoadBalancerHooks(Hooks):
    own_planner = True

    def is_expected(self, draft: Draft) -> bool:
        claim = draft.stack.balancer_claim
        return draft.stack.balancer is not None or bool(claim.id or claim.addresses)


def is_planned(stack: Stack) -> bool:
    """Says whether the owner wants a load balancer, or may have one."""
    return stack.balancer is not None or LOAD_BALANCER in stack.kinds


def first_reads(draft: Draft) -> list[Question]:
    return [*inventory.queries(draft, LOAD_BALANCER), vip_ports(draft), *create.first_reads(draft)]


def plan_balancer(draft: Draft) -> None:
    """Adds the steps that bring the owner's load balancer to what its Stack wants, or remove it."""
    if not any(missing.awaits_second_look(draft, LOAD_BALANCER, key) for key in (HOLDER, GUEST)):
        _plan(draft)
        return
    # What would follow from its loss is shown, and nothing of it is sent or recorded.
    if_gone = draft.blank_copy()
    _plan(if_gone)
    draft.steps += [replace(step, after=(HOLDER,)) for step in if_gone.steps]
    draft.going[HOLDER] = LOAD_BALANCER.rank


def _plan(draft: Draft) -> None:
    wanted = draft.stack.balancer and adjust.with_sibling_addresses(draft, draft.stack.balancer)
    found = locate.find(draft)
    if found is None:
        draft.going[HOLDER] = LOAD_BALANCER.rank  # it may exist, so what it could be using waits for it to go
        return
    if wanted is None:
        _plan_removal(draft, found)
        return

    found = locate.without_slow_deletions(draft, wanted, found)
    if target := locate.choose_target(draft, found):
        _plan_upkeep(draft, wanted, found, target)
    else:
        port = create.plan_create(draft, wanted, found)
        leave.remove_ports(draft, found.ports, in_use=[port["id"]] if port else [])


def _plan_upkeep(draft: Draft, wanted: Balancer, found: Found, target: Target) -> None:
    """Keeps the owner on its target, and takes it off every other load balancer."""
    for row in found.owned:
        if row is not target.row:
            leave.remove_twin(draft, row, kept=target.row)
    for row in found.joined:
        if row is target.row:
            continue
        if locate.is_published(draft, target.row):
            leave.plan_leave(draft, row, found, holder=False)
        else:
            message = f"It stays on the {rows.title(LOAD_BALANCER, row)} until the next serves."
            draft.wait(Reason.PROVISIONING, message, 5)

    if draft.entry(LOAD_BALANCER, HOLDER).never_worked and not rows.has_failed(LOAD_BALANCER, target.row):
        create.reserve_port(draft, target.row, found.ports)  # a port that is serving is not touched
    keep.plan_keep(draft, wanted, target, found.floating)

    in_use = [row["vip_port_id"] for row in (*found.owned, *found.joined, target.row)]
    if not target.holder:  # a holder's floating IPs are part of what is kept
        leave.remove_floating_ips(draft, found, in_use)
    leave.remove_ports(draft, found.ports, in_use)


def _plan_removal(draft: Draft, found: Found) -> None:
    """Takes the owner off every load balancer, and then removes the ports and addresses that are left."""
    joined = found.joined + locate.joined_without_mark(draft, found)
    for row in found.owned:
        leave.plan_leave(draft, row, found, holder=True)
    for row in joined:
        leave.plan_leave(draft, row, found, holder=False)

    in_use = [row["vip_port_id"] for row in (*found.owned, *joined)]
    leave.remove_floating_ips(draft, found, in_use)
    if ownership.await_arrival(draft, slot(LOAD_BALANCER, HOLDER)):
        draft.going[HOLDER] = LOAD_BALANCER.rank
    leave.remove_ports(draft, found.ports, in_use)
