"""Decides which load balancer an owner stays on, leaves or makes, and what becomes of its port and address."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import FLOATING, GUEST, HOLDER, VIP_PORT, Balancer, Served
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP, PORT
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.ledger import slot
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refs import Unknown
from moorage.model.rows import State
from moorage.model.snapshot import Missing
from moorage.model.stack import Claim
from moorage.model.step import Action, Record, Step
from moorage.plan import addresses, inventory, ownership, removal
from moorage.plan.balancer import creation, leaving, locate, obstacles, serving, sharing, siblings, tree
from moorage.plan.balancer.locate import Located
from moorage.plan.draft import Draft

_LONGEST_DELETION = 60.0


def plan_balancer(draft: Draft) -> None:
    wanted, claim = draft.stack.balancer, draft.stack.balancer_claim
    wanted = wanted and siblings.resolved(draft, wanted)
    located = locate.locate(draft)
    ports = ownership.find(draft, PORT, VIP_PORT, draft.snapshot.rows(inventory.vip_ports(draft)))
    floating = None
    if located:
        description = claim.floating_description
        by_description = Claim(FLOATING_IP, FLOATING, description=description) if description else None
        port_ids = [row["vip_port_id"] for row in located.held]
        floating = addresses.find_ours(draft, FLOATING, port_ids, by_description)
        # A namesake in any other cluster has the same description, so the ledger's word is not enough.
        floating = floating and [row for row in floating if row["marks"] or row["port_id"] in port_ids]
    if located is None or ports is None or floating is None:
        draft.going[HOLDER] = LOAD_BALANCER.rank
        return

    lingering = _lingering(draft, wanted, located) if wanted else []
    located = replace(located, held=[row for row in located.held if row not in lingering])
    # Their ports stay with them until they have gone, and their floating IP moves to the successor.
    their_ports = [row["vip_port_id"] for row in lingering]
    ports = [port for port in ports if port["id"] not in their_ports]

    home = _home(draft, located) if wanted else None
    visited = located.visited + _visited_unmarked(draft, located, home)
    for row in located.held + visited:
        holder = row in located.held
        if row is home:
            continue
        if holder and home:
            _remove_twin(draft, row, home)
        elif home and not locate.is_published(draft, home):
            draft.wait(
                Reason.PROVISIONING,
                f"It stays on the {rows.title(LOAD_BALANCER, row)} until the next serves.",
                5,
            )
        else:
            own_ports = [port for port in ports if port["id"] == row["vip_port_id"]]
            attached = [each for each in floating if each["port_id"] == row["vip_port_id"]]
            leaving.leave(draft, row, own_ports, attached, holder=holder)
    in_use = [row["vip_port_id"] for row in located.held + visited + ([home] if home else [])]

    if wanted and home:
        _stay(draft, wanted, home, located, floating)
    elif wanted and not visited:
        port = _create(draft, wanted, ports, floating)
        in_use += [port["id"]] if port else []
    if not (wanted and (home in located.held or home is None)):
        loose = [each for each in floating if each["port_id"] not in in_use]
        addresses.remove(draft, FLOATING, loose, [port["id"] for port in ports])
    if not wanted and ownership.await_arrival(draft, slot(LOAD_BALANCER, HOLDER)):
        draft.going[HOLDER] = LOAD_BALANCER.rank
    _sweep_ports(draft, ports, in_use)


def _lingering(draft: Draft, wanted: Balancer, located: Located) -> list[Row]:
    """Returns the load balancers whose deletion takes too long to wait for, now that one is wanted again.

    A short wait is worth it, since the successor can then have the same virtual IP.
    """
    if wanted.vip.port_id or wanted.vip.address:
        return []  # it has to have that one
    found = [
        row
        for row in located.held
        if rows.state(LOAD_BALANCER, row) is State.DELETING
        and 0 < rows.changed(row) < draft.context.now - _LONGEST_DELETION
    ]
    for row in found:
        draft.notice(
            Reason.REPLACING, f"The {rows.title(LOAD_BALANCER, row)} is slow to go, so it is not waited for."
        )
    return found


def _stay(draft: Draft, wanted: Balancer, home: Row, located: Located, floating: Sequence[Row]) -> None:
    joining = ownership.key_of(draft, home) is None
    if joining and ownership.await_lane(draft, LOAD_BALANCER, home, own=False):
        return
    if holder := home in located.held:
        wanted = sharing.with_address_kept(draft, wanted, home, floating)
    # What a user has named is not written over, unless it is an id of our own whose load balancer has gone.
    stale = located.pointed is Missing.GONE and not draft.entry(LOAD_BALANCER, GUEST).id
    elsewhere = located.pointed is not None and located.pointed is not home
    misdirected = (
        isinstance(located.pointed, dict)
        if holder
        else elsewhere and not (stale and draft.stack.balancer_claim.id_is_ours)
    )
    serving.plan_serving(draft, wanted, home, floating, holder=holder, misdirected=misdirected)
    obstacles.mention(draft)


def _home(draft: Draft, located: Located) -> Row | None:
    """The load balancer that the owner is to be on; None if one has to be made."""
    claim, pointed = draft.stack.balancer_claim, located.pointed
    if located.held:
        if len(located.held) == 1:
            return located.held[0]
        staying = [row for row in located.held if rows.state(LOAD_BALANCER, row) is not State.DELETING]
        published = [claim.id] if claim.id and any(row["id"] == claim.id for row in staying) else []
        return ownership.senior(draft, LOAD_BALANCER, HOLDER, staying or located.held, published)
    if isinstance(pointed, Missing):
        # Without the ledger, an id that a controller wrote back is taken to be that of the owner's own.
        if pointed is Missing.GONE and claim.id_is_ours and not draft.entry(LOAD_BALANCER, GUEST).id:
            return located.visited[0] if located.visited else None
        problem = Blocked(
            Reason.NOT_FOUND,
            f"The load balancer {claim.id} that this owner names does not exist, or is another project's.",
            "Name another, or remove the annotation to have a new one made.",
        )
        return _present_host(draft, located, problem)
    if pointed:
        if refusal := locate.refusal_to_join(draft, pointed):
            remedy = "Name another load balancer, or remove the annotation."
            return _present_host(draft, located, Blocked(Reason.SHARING_REFUSED, refusal, remedy))
        return pointed
    named = [row for row in located.visited if row["id"] == claim.id]
    return next(iter(named or located.visited), None)


def _present_host(draft: Draft, located: Located, problem: Blocked) -> Row:
    """A guest that cannot move to the load balancer that it names is kept up on the one that it is on."""
    if not located.visited:
        raise Halt(problem)
    draft.problems.append(problem)
    return located.visited[0]


def _visited_unmarked(draft: Draft, located: Located, home: Row | None) -> list[Row]:
    """A load balancer that the replaced tool put this owner on, when the owner goes before we have marked it."""
    row = located.pointed
    if draft.stack.balancer or not isinstance(row, dict) or row is home:
        return []
    tagged = draft.stack.balancer_claim.tag in (row.get("tags") or ())
    return [row] if tagged and not locate.refusal_to_join(draft, row) else []


def _remove_twin(draft: Draft, twin: Row, kept: Row) -> None:
    if rows.moving(LOAD_BALANCER, twin):
        draft.wait_for(LOAD_BALANCER, twin)
        return
    elsewhere = twin["vip_port_id"] != kept["vip_port_id"]
    reachable = elsewhere and (
        locate.is_published(draft, twin) or addresses.on_port(draft, twin["vip_port_id"])
    )
    if reachable or not leaving.is_alone(draft, twin, tree.read(draft, twin, holder=True)):
        message = f"The {rows.title(LOAD_BALANCER, twin)} is a second copy, and is left because it is in use."
        draft.notice(Reason.TWIN_IN_USE, message)
    else:
        leaving.delete(draft, twin, "it is a second copy")


def _create(draft: Draft, wanted: Balancer, ports: Sequence[Row], floating: Sequence[Row]) -> Row | None:
    ownership.forget(draft, LOAD_BALANCER, GUEST)
    stopping = obstacles.to_creation(draft, wanted, floating)
    if stopping and not (ports or floating or draft.stack.balancer_claim.addresses):
        raise Halt(stopping[0])  # a new owner gets nothing at all
    for problem in stopping:
        draft.report(problem)
    port = next(iter(ports), None) if stopping else creation.plan_create(draft, wanted, ports)
    if wanted.floating and not stopping:
        port_id = port["id"] if port else Unknown(HOLDER, "vip_port_id")
        addresses.plan_address(draft, FLOATING, wanted.floating, port_id, floating, after=(HOLDER,))
    # A published address that we no longer hold may be given to a stranger.
    held = [each["floating_ip_address"] for each in floating]
    held += [fixed["ip_address"] for each in ports for fixed in each["fixed_ips"]]
    held += [wanted.floating.address] if wanted.floating else [draft.notes.get(creation.LAST_VIP)]
    lost = any(address not in held for address in draft.stack.balancer_claim.addresses)
    address = "" if lost and FLOATING not in draft.rows else None
    draft.served = Served(id="", claimed=draft.stack.balancer_claim.id, address=address)
    return port


def _sweep_ports(draft: Draft, ports: Sequence[Row], in_use: Sequence[str]) -> None:
    for port in ports:
        if port["id"] in in_use:
            ownership.remember(draft, PORT, VIP_PORT, port)
            continue
        draft.going[VIP_PORT] = PORT.rank
        # A load balancer that is still on its way may have been sent with this port.
        expected = draft.entry(LOAD_BALANCER, HOLDER).until > draft.context.now
        after: tuple[str, ...] = (HOLDER,) if expected else ()
        after += (FLOATING,) if FLOATING in draft.going else ()
        if not after and (users := draft.snapshot.where(LOAD_BALANCER, vip_port_id=port["id"])):
            message = (
                f"The {rows.title(PORT, port)} is left, since {rows.title(LOAD_BALANCER, users[0])} uses it."
            )
            draft.notice(Reason.LEFT_BEHIND, message)
            removal.release(draft, PORT, VIP_PORT, port)
        else:
            reason = "no load balancer uses it"
            draft.add(
                Step(Action.DELETE, PORT, VIP_PORT, reason, port["id"], after=after, record=Record.DOUBT)
            )
