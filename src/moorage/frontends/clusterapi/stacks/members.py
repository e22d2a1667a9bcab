"""Which of a control plane's machines serve its API, and at which addresses."""

from collections.abc import Sequence

from msgspec import Struct

from moorage.frontends.clusterapi.api.objects import OpenStackMachine
from moorage.frontends.clusterapi.related import NotServing
from moorage.frontends.clusterapi.stacks import references
from moorage.model.kind import Row
from moorage.model.kinds.neutron import PORT
from moorage.model.kinds.nova import SERVER
from moorage.model.kinds.octavia import MEMBER, POOL
from moorage.model.members import Backend
from moorage.model.networking import inside
from moorage.model.snapshot import Missing, Snapshot


class Membership(Struct, frozen=True):
    """The UIDs of the control plane's machines, by whether the load balancer sends to them."""

    members: frozenset[str] = frozenset()
    departed: frozenset[str] = frozenset()  # those being deleted, which are no members


def backends(
    snapshot: Snapshot,
    balancer: Row | None,
    machines: Sequence[OpenStackMachine],
    not_serving: NotServing,
    cidrs: Sequence[str],
) -> tuple[frozenset[Backend], Membership] | tuple[None, None]:
    """Returns the load balancer's backends, and which machines they are.

    It returns neither unless every member is known: objects that were moved or restored have no status. One
    that is a member stays so even if it seems to be joining: whether it answers is then for the monitor to say.
    """
    leaving = [
        each for each in machines if each.metadata.deletion_timestamp or each.key in not_serving.draining
    ]
    staying = [each for each in machines if each.server_id and each not in leaving]
    addresses = {each.key: address_of(snapshot, each, cidrs) for each in staying}
    if not machines or None in addresses.values():
        return None, None
    present = _addresses_in(snapshot, balancer) if balancer and not_serving.joining else set()
    members = [
        each
        for each in staying
        if (address := addresses[each.key]) and (each.key not in not_serving.joining or address in present)
    ]
    membership = Membership(
        frozenset(each.metadata.uid for each in members),
        frozenset(each.metadata.uid for each in leaving),
    )
    return frozenset(Backend(addresses[each.key] or "", each.metadata.name) for each in members), membership


def _addresses_in(snapshot: Snapshot, balancer: Row) -> set[str]:
    pools = snapshot.where(POOL, loadbalancer_id=balancer["id"])
    return {each[0] for pool in pools for each in snapshot.packed_children(MEMBER, pool).endpoints()}


def address_of(snapshot: Snapshot, machine: OpenStackMachine, cidrs: Sequence[str]) -> str | None:
    """Returns a machine's address, and prefers one within `cidrs`.

    It is empty if the server is gone, and None if unknown.
    """
    if machine.status.instance_state == "SOFT_DELETED":
        return ""  # its ports are still bound
    found = [each.address for each in machine.status.addresses if each.type == "InternalIP"]
    if not found:
        ports = snapshot.where(PORT, device_id=machine.server_id)
        found = [fixed["ip_address"] for port in ports for fixed in port["fixed_ips"]]
    found = [each for each in found if references.address_or_none(each)]
    if not found:
        return "" if snapshot.get(SERVER, machine.server_id) is Missing.GONE else None
    return min(found, key=lambda each: (not any(inside(each, cidr) for cidr in cidrs), ":" in each))
