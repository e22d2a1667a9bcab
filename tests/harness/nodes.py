"""A World whose Nodes run on servers."""

import asyncio

from msgspec.structs import replace

from moorage.support.config import Credentials
from tests.fakes.kube import node
from tests.harness.world import World

UNINITIALIZED = {
    "key": "node.cloudprovider.kubernetes.io/uninitialized",
    "value": "true",
    "effect": "NoSchedule",
}


class NodeWorld(World):
    def __init__(self, profile="amphora", *, controllers=("cloud-node", "cloud-node-lifecycle"), **more):
        super().__init__(profile, nodes=0, controllers=controllers, **more)

    def credentials(self):
        return Credentials.of(self.auth)

    def config(self):
        return replace(super().config(), credentials=self.credentials())

    def boot(self, name, address=None, **fields):
        return self.project.add_server(name, address, **fields)

    def register(self, name, *, taints=(), **fields):
        """Registers a Node as a kubelet does with --cloud-provider=external."""
        self.kube.apply(node(name, taints=[*taints, UNINITIALIZED], **fields))

    def join(self, name, address=None, *, server_name=None, **fields):
        """Adds a server, and a Node that has been initialised. Returns the server."""
        server = self.boot(server_name or name, address)
        address = self.port(server)["fixed_ips"][0]["ip_address"]
        self.kube.apply(node(name, address, providerID=f"openstack:///{server['id']}", **fields))
        return server

    def port(self, server):
        return self.cloud.rows("port", device_id=server["id"])[0]

    def node(self, name):
        return self.kube.get("Node", name)

    def addresses(self, name):
        return [(each["type"], each["address"]) for each in self.node(name)["status"].get("addresses", ())]

    def taints(self, name):
        return [taint["key"].rpartition("/")[2] for taint in self.node(name)["spec"].get("taints") or ()]

    def set_ready(self, name, status):
        self.kube.patch("Node", name, {"status": {"conditions": [{"type": "Ready", "status": status}]}})

    def events(self, name):
        mine = (event for event in self.kube.events() if event["involvedObject"]["name"] == name)
        return [f"{event['reason']}: {event['message']}" for event in mine]


class RouteWorld(NodeWorld):
    def __init__(self, profile="amphora", *, cluster_cidr="10.244.0.0/16", controllers=("route",), **more):
        super().__init__(profile, controllers=controllers, cluster_cidr=cluster_cidr, **more)
        self.conf += f"\n[Route]\nrouter-id={self.project.router_id}\n"

    def start(self):
        self.started_at = asyncio.get_running_loop().time()
        super().start()

    def routes(self):
        held = self.cloud.row("router", self.project.router_id)["routes"]
        return sorted((route["destination"], route["nexthop"]) for route in held)

    def set_routes(self, routes):
        entries = [{"destination": destination, "nexthop": nexthop} for destination, nexthop in routes]
        self.project.update("router", self.project.router_id, routes=entries)

    def pairs(self, server):
        return [pair["ip_address"] for pair in self.port(server)["allowed_address_pairs"]]

    def set_pairs(self, server, *cidrs):
        pairs = [{"ip_address": cidr} for cidr in cidrs]
        self.project.update("port", self.port(server)["id"], allowed_address_pairs=pairs)

    def unavailable(self, name):
        conditions = self.node(name)["status"]["conditions"]
        return next(
            ((c["status"], c["reason"]) for c in conditions if c["type"] == "NetworkUnavailable"), None
        )
