"""What the status of an OpenStackMachine or OpenStackServer says of its server."""

from typing import TypeVar

from msgspec.structs import replace

from moorage.frontends.clusterapi.api import statuses
from moorage.frontends.clusterapi.api.statuses import InstanceStatus, MachineAddress
from moorage.model import rows
from moorage.model.kind import Row, State
from moorage.model.kinds.nova import SERVER
from moorage.model.outcome import Blocked, Problem, Waiting
from moorage.model.reasons import Reason

Status = TypeVar("Status", bound=InstanceStatus)

RUNNING = ("ACTIVE", "MIGRATING", "PASSWORD", "VERIFY_RESIZE")
_IN_TRANSITION = ("REBOOT", "HARD_REBOOT", "REBUILD", "RESIZE", "REVERT_RESIZE", "UNKNOWN")


def not_running(server: Row) -> Problem:
    """Returns what to report of a server that exists and does not run."""
    message = f"Its server {server['id']} is {server['status']}."
    if server["status"] in _IN_TRANSITION:
        return Waiting(Reason.INSTANCE_NOT_READY, message)
    return Blocked(Reason.INSTANCE_NOT_READY, message, "Start it.")


def observed(status: Status, server: Row | None, ports: list[Row], floating: Row | None) -> Status:
    """Returns the status with the server's state, addresses and ports."""
    if ports:
        status = replace(
            status, resources=statuses.Resources(tuple(statuses.PortId(row["id"]) for row in ports))
        )
    if server is None or rows.state(SERVER, server) is State.SOFT_DELETED:
        return replace(status, instance_state=server["status"] if server else "", addresses=())
    shown = [each for _, found in sorted((server.get("addresses") or {}).items()) for each in found]
    # Nova's own list lags, and has no order. The first address is that of the first port.
    internal = [fixed["ip_address"] for port in ports for fixed in port["fixed_ips"]]
    addresses = [
        *(MachineAddress("InternalIP", each) for each in internal),
        *([MachineAddress("ExternalIP", floating["floating_ip_address"])] if floating else ()),
        *(
            MachineAddress(
                "ExternalIP" if each.get("OS-EXT-IPS:type") == "floating" else "InternalIP", each["addr"]
            )
            for each in shown
        ),
        MachineAddress("InternalDNS", server["name"]),
    ]
    booted = server["status"] in RUNNING or status.addresses
    return replace(
        status,
        instance_id=server["id"],
        instance_state=server["status"],
        addresses=tuple(dict.fromkeys(addresses)) if booted else (),
    )
