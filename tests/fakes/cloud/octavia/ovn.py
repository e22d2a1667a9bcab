"""What the OVN provider does with a write that it has accepted, where that differs from amphora."""

import contextlib

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.neutron import ports

PROBE_OWNER = "ovn-lb-hm:distributed"


def hangs(operation, fields):
    """The provider fails to report that it has taken a listener's pool away, so the lock stays held."""
    return operation == "update_listener" and fields.get("default_pool_id", "") is None


def fails(operation, fields):
    """A change of persistence reads `admin_state_up` from the request, and fails if it is not there."""
    return operation == "update_pool" and "session_persistence" in fields and "admin_state_up" not in fields


def forgets_listeners(operation, fields):
    """These report on the pool and the load balancer alone, which leaves its listeners in PENDING_UPDATE."""
    plain = not {"admin_state_up", "session_persistence"} & fields.keys()
    return operation == "update_health_monitor" or (operation == "update_pool" and plain)


def report(octavia, lb):
    """Bring the operating statuses and the ports of the probes up to date."""
    for pool in lb.below("pool"):
        members = [row for row in pool.below("member") if row["provisioning_status"] != "PENDING_CREATE"]
        for member in members:
            if not member["admin_state_up"]:
                member["operating_status"] = "OFFLINE"
            elif "healthmonitor_id" not in pool:
                member["operating_status"] = "NO_MONITOR"
            else:
                member["operating_status"] = "ONLINE" if _has_port(octavia, _place(lb, member)) else "ERROR"
        failed = [member["operating_status"] == "ERROR" for member in members]
        health = "ERROR" if all(failed) else "DEGRADED" if any(failed) else "ONLINE"
        _set(pool, health if members else "OFFLINE")
    for listener in lb.below("listener"):
        _set(listener, _worst(row for row in lb.below("pool") if row["id"] == listener["default_pool_id"]))
    _set(lb, _worst(lb.below("listener")))
    _follow_probes(octavia, lb)


def _worst(rows):
    found = {row["operating_status"] for row in rows}
    return next((status for status in ("ERROR", "DEGRADED") if status in found), "ONLINE")


def _set(row, status):
    if row["provisioning_status"] != "PENDING_CREATE":
        row["operating_status"] = status if row["admin_state_up"] else "OFFLINE"


def _place(lb, member):
    return member["subnet_id"] or lb["vip_subnet_id"], member["address"]


def _has_port(octavia, place):
    subnet, wanted = (
        octavia.store.tables["subnet"].get(place[0]),
        {"subnet_id": place[0], "ip_address": place[1]},
    )
    return subnet is not None and any(wanted in port["fixed_ips"] for port in subnet.parent.below("port"))


def _places(lb, pools):
    return {_place(lb, member) for pool in pools for member in pool.below("member")}


def _monitored(lb):
    return [pool for pool in lb.below("pool") if "healthmonitor_id" in pool]


def _follow_probes(octavia, lb):
    """Probes come from one port in each subnet, which all load balancers share.

    The probe of a member that is removed after its port stays on record, and so keeps that port.
    """
    known, wanted = octavia.probes.setdefault(lb["id"], set()), _places(lb, _monitored(lb))
    members = _places(lb, lb.below("pool"))
    begun = {place for place in wanted - known if _has_port(octavia, place)}
    ended = {place for place in known - wanted if place in members or _has_port(octavia, place)}
    known ^= begun | ended
    for subnet_id in sorted({subnet_id for subnet_id, _ in begun}):
        _make_port(octavia, octavia.store.tables["subnet"][subnet_id], lb["project_id"])
    _remove_idle_ports(octavia, ended)


def end_probes(octavia, lb):
    """A delete looks for idle ports only in the subnets of the members that the load balancer still has."""
    if octavia.probes.pop(lb["id"], None):
        _remove_idle_ports(octavia, _places(lb, lb.below("pool")))


def _make_port(octavia, subnet, project_id):
    neutron, name = octavia.cloud.neutron, f"ovn-lb-hm-{subnet['id']}"
    if not neutron.devices[name]:
        body = {"name": name, "device_id": name, "device_owner": PROBE_OWNER, "port_security_enabled": False}
        body |= {"network_id": subnet["network_id"], "fixed_ips": [{"subnet_id": subnet["id"]}]}
        with contextlib.suppress(Refusal):
            neutron.create("port", neutron.admin(project_id), body)


def _remove_idle_ports(octavia, places):
    neutron = octavia.cloud.neutron
    busy = {subnet_id for known in octavia.probes.values() for subnet_id, _ in known}
    for subnet_id in sorted({subnet_id for subnet_id, _ in places} - busy):
        for port in list(neutron.devices[f"ovn-lb-hm-{subnet_id}"].values()):
            ports.remove_port(neutron, port)
