"""Stands in for Flannel's VXLAN backend on one Node: a bridge for its Pods, and a tunnel to every other Node's.

Flannel announces a tunnel's MAC address on the Node. Here it follows from the Pod range, so Nodes are only read.
"""

import json
import os
import signal
import ssl
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any

DEVICE = "flannel.1"
OVERHEAD = 50  # bytes of VXLAN, UDP, IP and Ethernet
ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
CNI_CONFIG = Path("/etc/cni/net.d/10-flannel-stand-in.conflist")

Node = Mapping[str, Any]


def run(command: str) -> str:
    return subprocess.check_output(command.split(), text=True)


def gateway(pods: str) -> str:
    """Returns the address of the tunnel's end on the Node with this Pod range."""
    return pods.partition("/")[0]


def mac(pods: str) -> str:
    return "02:00:" + ":".join(f"{int(part):02x}" for part in gateway(pods).split("."))


def make_tunnel(pods: str) -> int:
    """Makes the tunnel's device on that of the default route, unless it is there, and returns its MTU."""
    uplink = json.loads(run("ip -json route show default"))[0]["dev"]
    mtus = {link["ifname"]: int(link["mtu"]) for link in json.loads(run("ip -json link show"))}
    if DEVICE not in mtus:
        run(f"ip link add {DEVICE} type vxlan id 1 dev {uplink} dstport 8472 nolearning")
    run(f"ip link set {DEVICE} address {mac(pods)} mtu {mtus[uplink] - OVERHEAD} up")
    run(f"ip address replace {gateway(pods)}/32 dev {DEVICE}")
    return mtus[uplink] - OVERHEAD


def masquerade(network: str, pods: str) -> None:
    """Rewrites the source of what leaves the Pod network, and of what enters it for another Node's Pods."""
    for rule in (
        f"-s {network} ! -d {network} -j MASQUERADE --random-fully",
        f"! -s {network} -d {pods} -j RETURN",
        f"! -s {network} -d {network} -j MASQUERADE --random-fully",
    ):
        check = f"iptables -w -t nat -C POSTROUTING {rule}"
        if subprocess.run(check.split(), capture_output=True).returncode:
            run(f"iptables -w -t nat -A POSTROUTING {rule}")


def write_cni_config(network: str, pods: str, mtu: int) -> None:
    addresses = {"type": "host-local", "ranges": [[{"subnet": pods}]], "routes": [{"dst": network}]}
    bridge = {"type": "bridge", "isDefaultGateway": True, "hairpinMode": True, "mtu": mtu, "ipam": addresses}
    ports = {"type": "portmap", "capabilities": {"portMappings": True}}
    partial = CNI_CONFIG.with_suffix(".partial")
    partial.write_text(json.dumps({"name": "cbr0", "cniVersion": "0.3.1", "plugins": [bridge, ports]}))
    partial.replace(CNI_CONFIG)


def route(peers: Mapping[str, str]) -> None:
    """Leads each Pod range to its Node's address, and no other range into the tunnel."""
    for pods, address in peers.items():
        run(f"ip neighbour replace {gateway(pods)} lladdr {mac(pods)} dev {DEVICE} nud permanent")
        run(f"bridge fdb replace {mac(pods)} dev {DEVICE} dst {address} self permanent")
        run(f"ip route replace {pods} via {gateway(pods)} dev {DEVICE} onlink")
    for pods in {each["dst"] for each in json.loads(run(f"ip -json route show dev {DEVICE}"))} - set(peers):
        run(f"ip route delete {pods} dev {DEVICE}")
        run(f"bridge fdb delete {mac(pods)} dev {DEVICE} self")
        run(f"ip neighbour delete {gateway(pods)} dev {DEVICE}")


def peers_of(own: str, nodes: Mapping[str, Node]) -> dict[str, str]:
    """Returns the address for the Pod range of each other Node that has both by now."""
    return {
        node["spec"]["podCIDR"]: address["address"]
        for name, node in nodes.items()
        if name != own and "podCIDR" in node["spec"]
        for address in reversed(node["status"].get("addresses", []))
        if address["type"] == "InternalIP" and ":" not in address["address"]
    }


def ask(query: str) -> Iterator[Any]:
    """Yields the documents with which the API answers a request for Nodes."""
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
    tls = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    connection = HTTPSConnection(host, port, timeout=3, context=tls)
    try:
        token = (ACCOUNT / "token").read_text()
        connection.request("GET", f"/api/v1/nodes?{query}", headers={"Authorization": f"Bearer {token}"})
        connection.sock.settimeout(35)  # a server that has lost power never ends its watch
        response = connection.getresponse()
        if response.status != 200:
            raise HTTPException(f"the API answers {response.status} {response.reason}")
        yield from map(json.loads, response)
    finally:
        connection.close()


def watch_nodes() -> Iterator[Mapping[str, Node]]:
    """Yields all Nodes by name, at first and after each change, until the watch ends."""
    (listed,) = ask("resourceVersion=0")
    nodes = {node["metadata"]["name"]: node for node in listed["items"]}
    yield nodes
    for event in ask(f"watch=1&timeoutSeconds=30&resourceVersion={listed['metadata']['resourceVersion']}"):
        if event["type"] == "ERROR":
            return
        name = event["object"]["metadata"]["name"]
        if event["type"] == "DELETED":
            nodes.pop(name, None)
        else:
            nodes[name] = event["object"]
        yield nodes


def follow_nodes() -> Iterator[Mapping[str, Node]]:
    """Yields as `watch_nodes` does, for ever. The API cannot be reached until kube-proxy runs."""
    while True:
        try:
            yield from watch_nodes()
        except (OSError, HTTPException, ValueError) as error:
            print(f"cannot read the Nodes, and will try again: {error}", flush=True)
        time.sleep(1)


def main() -> None:
    own, network = os.environ["NODE_NAME"], os.environ["POD_NETWORK"]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # process 1 has no default action
    pods, routed = "", None
    for nodes in follow_nodes():
        if not pods and (pods := nodes.get(own, {}).get("spec", {}).get("podCIDR", "")):
            mtu = make_tunnel(pods)
            masquerade(network, pods)
            write_cni_config(network, pods, mtu)
        if pods and (peers := peers_of(own, nodes)) != routed:
            route(peers)
            routed = peers
            print(f"{pods} is here, and the other Pod ranges are at {peers}", flush=True)


if __name__ == "__main__":
    main()
