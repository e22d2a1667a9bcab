"""The real controller between a model cloud and a model API server, on virtual time.

async with World(conf="create-monitor=true") as world:
    world.kube.apply(service("web", [80]))
    await world.settle()
"""

import asyncio
import ipaddress

import msgspec

from moorage.cli import front_ends
from moorage.frontends.shared.controller import process
from moorage.frontends.shared.controller.options import Options
from moorage.support.config import Credentials, cloudconf
from moorage.support.telemetry.metrics import Metrics
from tests.fakes.cloud import FakeCloud
from tests.fakes.kube import OCCM_RULES, FakeKube, node
from tests.harness.virtual import VirtualClock


class World:
    def __init__(
        self,
        profile="amphora",
        *,
        conf="",
        nodes=3,
        seed=0,
        cloud=None,
        project=None,
        rules=OCCM_RULES,
        running=True,
        ipv6=False,
        **options,
    ):
        """`conf` is appended to the [LoadBalancer] section. A second World may share `cloud` and `project`.

        With `ipv6`, the network has a second subnet, and each Node an address on it.
        """
        self.clock = VirtualClock(seed)
        self.cloud = cloud or FakeCloud(VirtualClock(seed), profile, seed=seed, cycle=2.0, latency=0.02)
        self.project = project or self.cloud.project()
        self.auth = self.project.auth()
        self.kube = FakeKube(seed)
        self.conf = conf
        self.rules = rules
        self.options = Options(**{"controllers": ("service",), "leader_elect": False, **options})
        self.metrics = Metrics()
        self.bugs = []
        self._running = running
        self._task = None
        self._node_count = 0
        second = {"network_id": self.project.network_id, "cidr": "2001:db8:1::/64", "ip_version": 6}
        self.ipv6_subnet_id = self.project.create("subnet", **second)["id"] if ipv6 else None
        for _ in range(nodes):
            self.add_node()
        self.before = self.project.inventory()

    async def __aenter__(self):
        if self._running:
            self.start()
        return self

    async def __aexit__(self, error_type, *_):
        await self.crash()
        if not error_type:
            self.check()

    def config(self):
        project = self.project
        text = f"[LoadBalancer]\nsubnet-id={project.subnet_id}\nfloating-network-id={project.external_network_id}\n"
        return msgspec.structs.replace(
            cloudconf.parse(text + self.conf), credentials=Credentials.of(self.auth)
        )

    def transport(self, name):
        return self.cloud.transport(name)

    def controller(self, name="moorage", **extra):
        """The coroutine of one replica."""
        config, transport = self.config(), self.transport(name)
        return process.run(
            self.options,
            lambda running: front_ends.work(running, config, transport),
            connection=self.kube.connect(name, self.rules),
            clock=self.clock,
            metrics=self.metrics,
            identity=name,
            on_bug=lambda where, error: self.bugs.append(error),
            **extra,
        )

    def start(self):
        self._task = asyncio.create_task(self.controller())

    def kill(self):
        """Ends the controller as SIGKILL would. A hook of the model may call it."""
        if self._task:
            self._task.cancel()

    async def crash(self):
        self.kill()
        if task := self._task:
            self._task = None
            await asyncio.wait([task])
            if not task.cancelled():
                task.result()

    async def restart(self):
        await self.crash()
        self.start()

    def check(self):
        if self.bugs or self.cloud.errors:
            raise (self.bugs or self.cloud.errors)[0]
        if self._task and self._task.done() and not self._task.cancelled():
            self._task.result()

    async def wait(self, seconds):
        await asyncio.sleep(seconds)
        self.check()

    async def settle(self, quiet=15, limit=1200):
        """Waits until nothing has been written to the cloud for `quiet` seconds."""
        for _ in range(int(limit / quiet)):
            writes = len(self.cloud.writes())
            await self.wait(quiet)
            if writes == len(self.cloud.writes()) and not self.cloud.busy():
                return
        raise AssertionError(f"still writing after {limit} s: {self.cloud.writes()[-3:]}")

    async def until(self, condition, limit=600):
        """Waits for the first true value of `condition`, and returns it."""
        for _ in range(limit * 4):
            if value := condition():
                return value
            await self.wait(0.25)
        raise AssertionError(
            f"not within {limit} s; events: {[e['message'] for e in self.kube.events()][-5:]}"
        )

    def add_node(self, **fields):
        """Adds a Node with a port, and returns its name."""
        self._node_count += 1
        name = f"node-{self._node_count}"
        subnet = self.cloud.row("subnet", self.project.subnet_id)
        address = str(ipaddress.ip_network(subnet["cidr"])[1000 + len(self.project.rows("port")) * 2])
        while any(
            ip["ip_address"] == address for port in self.project.rows("port") for ip in port["fixed_ips"]
        ):
            address = str(ipaddress.ip_address(address) + 1)
        fixed_ips = [{"subnet_id": subnet["id"], "ip_address": address}]
        fixed_ips += [{"subnet_id": self.ipv6_subnet_id}] if self.ipv6_subnet_id else []
        port = self.project.create("port", name=name, network_id=self.project.network_id, fixed_ips=fixed_ips)
        if hasattr(self, "before"):
            self.before["port"] = type(self.before["port"])([*self.before["port"], port["id"]])
        manifest = node(name, address, **fields)
        more = (each["ip_address"] for each in port["fixed_ips"] if ":" in each["ip_address"])
        manifest["status"]["addresses"] += [{"type": "InternalIP", "address": each} for each in more]
        self.kube.apply(manifest)
        return name

    def service(self, name):
        return self.kube.get("Service", f"default/{name}")

    def address(self, name, kind="Service"):
        """Returns the address in a Service's status, or None."""
        status = (self.kube.get(kind, f"default/{name}") or {}).get("status", {})
        ingress = status.get("loadBalancer", {}).get("ingress") or [{}]
        return ingress[0].get("ip") or ingress[0].get("hostname")

    def annotate(self, name, annotations, kind="Service"):
        self.kube.patch(kind, f"default/{name}", {"metadata": {"annotations": annotations}})

    def warnings(self, name):
        events = self.kube.events(f"default/{name}")
        return [f"{event['reason']}: {event['message']}" for event in events if event["type"] == "Warning"]

    def rows(self, kind):
        return self.project.rows(kind)

    def one(self, kind):
        (row,) = self.rows(kind)
        return row

    def leftovers(self):
        """What the project holds now and did not at the start, as (kind, id)."""
        now = self.project.inventory()
        return [(kind, id) for kind, ids in now.items() for id in ids if id not in self.before.get(kind, ())]
