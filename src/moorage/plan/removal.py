"""Deleting what is ours and no longer wanted: dependants first, and never from under somebody else."""

from collections.abc import Sequence

from moorage.model import certificates, networking, rows
from moorage.model.balancer import HOLDER
from moorage.model.kind import Kind, Row
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.compute import FORCED_DELETION, SERVER
from moorage.model.kinds.neutron import (
    PORT,
    REMOVE_INTERFACE,
    ROUTER,
    SECURITY_GROUP,
    SUBNET,
    is_interface,
    server_of,
)
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER
from moorage.model.ledger import of_kind, slot
from moorage.model.marks import short
from moorage.model.reasons import Reason
from moorage.model.rows import State
from moorage.model.snapshot import Missing
from moorage.model.step import Action, Record, Step
from moorage.plan import groups, inventory, ownership
from moorage.plan.draft import Draft

_NEUTRONS_OWN = ("network:dhcp", "network:distributed", "network:router_centralized_snat")
_OVN_PROBES = "ovn-lb-hm:distributed"


def sweep(draft: Draft, kinds: Sequence[Kind]) -> None:
    wanted = {slot(resource.kind, resource.key) for resource in draft.stack.resources}
    kept = {short(key) for key in draft.stack.keep}
    spared = {short(key) for key in draft.stack.spared}
    for kind in sorted(kinds, key=lambda kind: kind.rank):
        for key in inventory.keys(draft, kind):
            if slot(kind, key) in wanted or key in spared:
                continue
            claim = inventory.claim_for(draft, kind, key)
            found = ownership.find(draft, kind, key, inventory.owned(draft, kind), claim)
            if found is None or (not found and ownership.await_arrival(draft, slot(kind, key))):
                draft.going[key] = kind.rank
            for row in found or ():
                if key in kept:
                    release(draft, kind, key, row)
                else:
                    ownership.remember(draft, kind, key, row)
                    if row["id"] not in draft.retained:
                        _remove(draft, kind, key, row)


def release(draft: Draft, kind: Kind, key: str, row: Row, lane: str = "") -> None:
    """Makes it the user's, so that no sweep takes it."""
    step = ownership.marking(kind, key, row, None, "it is to be kept", lane)
    if step and row["marks"]:
        draft.add(step)
    else:
        ownership.forget(draft, kind, key)


def remove_twin(draft: Draft, kind: Kind, key: str, twin: Row) -> None:
    held = any(twin.get(field) for field in ("device_id", "port_id", "attachments", "subnets", "members"))
    if held or (kind is SECRET and _listeners_with(draft, twin)):
        draft.notice(
            Reason.TWIN_IN_USE,
            f"The {rows.title(kind, twin)} is a second copy, and is left because it is in use.",
        )
    elif rows.state(kind, twin) is State.DELETING:
        draft.wait_for(kind, twin)
    else:
        draft.add(Step(Action.DELETE, kind, key, "it is a second copy", twin["id"]))


def _remove(draft: Draft, kind: Kind, key: str, row: Row) -> None:
    after = tuple(other for other, rank in draft.going.items() if rank < kind.rank)
    draft.going[key] = kind.rank
    state = rows.state(kind, row)
    # Nova deletes a server in any state. Cinder refuses a volume that it is working on.
    if state is State.DELETING or (state is State.PENDING and kind.rank > 0 and not after):
        draft.wait_for(kind, row)
        return
    if state is State.SOFT_DELETED:
        force_deletion(draft, key, row)
        return
    if is_undeletable(draft, kind, row):
        return
    if not after and not _make_free(draft, kind, key, row):
        after = (f"the users of {key}",)
    record = Record.DOUBT  # see `ownership.await_deletion`
    draft.add(Step(Action.DELETE, kind, key, "not wanted", row["id"], after=after, record=record))


def force_deletion(draft: Draft, key: str, server: Row) -> None:
    """Deletes a soft-deleted server for good, since it holds its ports and volumes until Nova reclaims it."""
    reason = f"Nova has only soft-deleted the {rows.title(SERVER, server)}"
    body = {"forceDelete": None}
    draft.add(Step(Action.CREATE, FORCED_DELETION, key, reason, parent=server["id"], body=body))


def is_left_bound(draft: Draft, port: Row) -> bool:
    """Says whether the port's server is gone. If Nova fails to unbind a port, it never tries again."""
    server_id = server_of(port)
    return bool(server_id) and draft.snapshot.get(SERVER, server_id) is Missing.GONE


def is_undeletable(draft: Draft, kind: Kind, row: Row) -> bool:
    """Says so too. Once Cinder has failed to delete a volume, it refuses every further try."""
    failed = rows.status(row) == "error_deleting"
    if failed:
        draft.block(
            Reason.IN_ERROR,
            f"The cloud has failed to delete the {rows.title(kind, row)}.",
            "Only the cloud's operator can reset its state. Moorage carries on once that is done.",
        )
    return failed


def _make_free(draft: Draft, kind: Kind, key: str, row: Row) -> bool:
    """Whether nothing uses it. If something does, plans its release or says why there can be none."""
    if kind is SECRET:
        return _free_secret(draft, row)
    if kind is SUBNET:
        return _free_subnet(draft, key, row)
    if kind is SECURITY_GROUP:
        ports = draft.snapshot.where(PORT, security_groups=row["id"])
        if any(short(each.group) == key for each in draft.stack.attachments):
            groups.detach(draft, key, row["id"], ports)
        else:
            _name_blockers(draft, kind, row, ports)
        return not ports
    if kind is ROUTER:
        ports = [p for p in draft.snapshot.where(PORT, device_id=row["id"]) if is_interface(p)]
        _name_blockers(draft, kind, row, ports)
        return not ports
    if kind is PORT and server_of(row) and not is_left_bound(draft, row):
        _name_blockers(draft, kind, row, [row])
        return False
    return True


def _free_secret(draft: Draft, secret: Row) -> bool:
    # Barbican does not guard a secret in use, and a load balancer that has lost one sticks in PENDING.
    if (balancer := draft.rows.get(HOLDER)) and balancer["provisioning_status"] != "ACTIVE":
        return False
    naming = [slot(kind, key) for kind in (LOAD_BALANCER, LISTENER) for key in of_kind(draft.entries, kind)]
    if any(ownership.await_arrival(draft, name) for name in naming):
        return False  # a write that is still on its way may name it
    users = _listeners_with(draft, secret)
    if users and (not balancer or users[0].get("loadbalancer_id") != balancer["id"]):
        draft.block(
            Reason.IN_USE,
            f"The {rows.title(SECRET, secret)} is used by {rows.title(LISTENER, users[0])}.",
            "Give that listener another certificate.",
        )
    return not users


def _listeners_with(draft: Draft, secret: Row) -> list[Row]:
    listeners = draft.snapshot.where(LISTENER)
    return [row for row in listeners if secret["id"] in map(certificates.id_of, certificates.refs_of(row))]


def _free_subnet(draft: Draft, key: str, subnet: Row) -> bool:
    ports = [
        port
        for port in draft.snapshot.where(PORT, network_id=subnet["network_id"])
        if any(fixed["subnet_id"] == subnet["id"] for fixed in port["fixed_ips"])
        and port.get("device_owner") not in _NEUTRONS_OWN
    ]
    # The router stays for as long as anybody else is on the subnet, whose traffic it carries.
    if others := [port for port in ports if not (is_interface(port) or _is_for_probes(port, subnet))]:
        _name_blockers(draft, SUBNET, subnet, others)
        return False
    for port in ports:
        if is_interface(port):
            _remove_interface(draft, key, subnet, port["device_id"])
        else:
            reason = "the OVN provider has left it on a subnet with nothing to probe"
            draft.add(Step(Action.DELETE, PORT, f"probes of {key}", reason, port["id"]))
    return not ports


def _is_for_probes(port: Row, subnet: Row) -> bool:
    """Says whether OVN's monitors probe from it. It is leaked if the last member goes after its own port."""
    return port.get("device_owner") == _OVN_PROBES and port.get("name") == f"ovn-lb-hm-{subnet['id']}"


def _remove_interface(draft: Draft, key: str, subnet: Row, router_id: str) -> None:
    router = draft.snapshot.get(ROUTER, router_id)
    reason = "its subnet is being deleted"
    # Neutron keeps an interface for as long as a route leads through it.
    routes = [] if isinstance(router, Missing) else router.get("routes") or []
    if dead := [route for route in routes if networking.inside(route["nexthop"], subnet["cidr"])]:
        draft.add(Step(Action.DETACH, ROUTER, key, reason, router_id, body={"routes": dead}, lane=router_id))
    else:
        body = {"subnet_id": subnet["id"]}
        verb = REMOVE_INTERFACE
        draft.add(Step(Action.UPDATE, ROUTER, key, reason, router_id, body=body, verb=verb, lane=router_id))


def _name_blockers(draft: Draft, kind: Kind, row: Row, ports: Sequence[Row]) -> None:
    if not ports:
        return
    names = [
        rows.title(PORT, port)
        + (f" of {port['device_owner']} {port['device_id']}" if port.get("device_id") else "")
        for port in sorted(ports, key=rows.seniority)[:5]
    ]
    more = f" and {len(ports) - len(names)} more" if len(ports) > len(names) else ""
    draft.block(
        Reason.IN_USE,
        f"The {rows.title(kind, row)} cannot be deleted while it is used by {', '.join(names)}{more}.",
        "What uses it is not this owner's, so Moorage leaves it alone. Delete that, or move it elsewhere.",
    )
