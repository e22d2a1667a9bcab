"""Kubernetes Nodes, and the Neutron ports and Nova servers behind them."""

import time
import uuid
from dataclasses import dataclass
from typing import Any

from moorage.sandbox import bootstrap
from moorage.sandbox.login import Clients
from moorage.support.errors import UserError

MARK = "a Node of the sandbox"
BOOT_TIMEOUT = 600.0


@dataclass(frozen=True)
class SandboxNode:
    """The name, address, port and server of one Node."""

    name: str
    address: str
    port_id: str
    server_id: str  # made up, if there is only a port


def create(
    admin: Clients, user: Clients, project: str, network: str, count: int, servers: bool
) -> list[SandboxNode]:
    """Creates the ports of `count` further Nodes, and with `servers` a Nova server on each."""
    first = 1 + len(admin.neutron.get("/ports", network_id=network, description=MARK, fields="id")["ports"])
    wanted = []
    for number in range(first, first + count):
        port = {"name": f"node-{number}", "description": MARK, "project_id": project, "network_id": network}
        if not servers:
            port |= {"device_owner": "compute:nova", "device_id": str(uuid.uuid4())}
        wanted.append(port)
    ports = admin.neutron.post("/ports", {"ports": wanted})["ports"]
    ids = _boot(user, ports) if servers else [port["device_id"] for port in ports]
    return [
        SandboxNode(port["name"], port["fixed_ips"][0]["ip_address"], port["id"], server)
        for port, server in zip(ports, ids, strict=True)
    ]


def create_server(user: Clients, name: str, port_id: str, image_name: str, **fields: Any) -> str:
    """Asks Nova for a server on an existing port, and returns its id without waiting for it."""
    [image] = user.glance.get("/images", name=image_name)["images"]
    server = {
        "name": name,
        "imageRef": image["id"],
        "flavorRef": bootstrap.FLAVOR,
        "networks": [{"port": port_id}],
    }
    return str(user.nova.post("/servers", {"server": server | fields})["server"]["id"])


def _boot(user: Clients, ports: list[dict[str, Any]]) -> list[str]:
    """Creates a server on each port, and returns their ids once all are active."""
    ids = [
        create_server(user, port["name"], port["id"], bootstrap.IMAGE, metadata={"purpose": MARK})
        for port in ports
    ]
    deadline = time.monotonic() + BOOT_TIMEOUT
    for id in ids:
        while (server := user.nova.get(f"/servers/{id}")["server"])["status"] != "ACTIVE":
            if server["status"] == "ERROR" or time.monotonic() > deadline:
                raise UserError(
                    f"the server {server['name']} did not boot: {server.get('fault', 'timed out')}"
                )
            time.sleep(0.5)
    return ids


def manifest(node: SandboxNode, initialized: bool) -> dict[str, Any]:
    """Returns the Node object, either as a cloud controller has initialised it or as a kubelet registers it."""
    addresses = [{"type": "InternalIP", "address": node.address}, {"type": "Hostname", "address": node.name}]
    taint = {"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node.name, "labels": {"kubernetes.io/hostname": node.name}},
        "spec": {"providerID": f"openstack:///{node.server_id}"} if initialized else {"taints": [taint]},
        "status": {
            "addresses": addresses if initialized else [],
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        },
    }
