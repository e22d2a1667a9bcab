"""Terraform's part of the conversation, played in process on virtual time against the model cloud.

A configuration is {address: arguments}, where an address is `lb_pool.web` for `openstack_lb_pool_v2.web` and
`Ref(address)` stands for another resource's id. Each command starts a new provider, as Terraform's do.
"""

import asyncio
import contextlib
import copy
import json
import re
import shutil
from dataclasses import dataclass

from moorage.frontends.terraform import protocol, schema, values
from moorage.frontends.terraform.arguments import ATTRIBUTES
from moorage.frontends.terraform.provider import Provider
from moorage.frontends.terraform.types import RESOURCES, SOURCES
from tests.fakes.cloud import FakeCloud, faults
from tests.harness.virtual import VirtualClock

PARALLELISM = 10


@dataclass(frozen=True)
class Ref:
    address: str
    attribute: str = "id"


@dataclass
class Stored:
    state: dict
    private: bytes = b""
    tainted: bool = False
    after: frozenset = frozenset()


class Failed(Exception):
    pass


def type_of(address):
    name = address.partition(".")[0]
    return (
        f"openstack_{name}_v2" if name.startswith(("lb_", "compute_")) else f"openstack_networking_{name}_v2"
    )


def named(error):
    """The type and id in each of its import commands."""
    return re.findall(r"terraform import (\w+)\.NAME (\S+)", error)


def balancer(project, members=0):
    """A load balancer with a listener, a pool and members."""
    return {
        "lb_loadbalancer.web": {"name": "web", "vip_subnet_id": project.subnet_id},
        "lb_listener.web": {
            "loadbalancer_id": Ref("lb_loadbalancer.web"),
            "protocol": "HTTP",
            "protocol_port": 80,
        },
        "lb_pool.web": {
            "listener_id": Ref("lb_listener.web"),
            "protocol": "HTTP",
            "lb_method": "ROUND_ROBIN",
        },
        **{f"lb_member.{n}": member(n) for n in range(members)},
    }


def member(n, **more):
    return {"pool_id": Ref("lb_pool.web"), "address": f"127.0.1.{n + 1}", "protocol_port": 8080, **more}


MONITOR = {"pool_id": Ref("lb_pool.web"), "type": "TCP", "delay": 5, "timeout": 3, "max_retries": 3}
IMMUTABLE = faults.error(409, "Load Balancer is immutable and cannot be updated.")
OLD_BUSY = faults.error(500, "Invalid state PENDING_UPDATE of loadbalancer resource")


def site(project):
    """One resource for each natural key, and for most kinds that have none."""
    on_network = {"network_id": Ref("network.a")}
    rule = {"direction": "ingress", "ethertype": "IPv4", "protocol": "tcp", "remote_ip_prefix": "0.0.0.0/0"}
    return {
        "network.a": {"name": "a", "tags": ["x"]},
        "subnet.a": {**on_network, "cidr": "10.9.0.0/24"},
        "router.a": {"name": "a", "external_network_id": project.external_network_id},
        "router_interface.a": {"router_id": Ref("router.a"), "subnet_id": Ref("subnet.a")},
        "port.a": {**on_network, "fixed_ip": [{"subnet_id": Ref("subnet.a"), "ip_address": "10.9.0.9"}]},
        "secgroup.a": {"name": "a"},
        "secgroup_rule.a": {"security_group_id": Ref("secgroup.a"), **rule},
        **balancer(project, 1),
        "lb_monitor.a": MONITOR,
        "lb_l7policy.a": {"listener_id": Ref("lb_listener.web"), "action": "reject"},
        "lb_l7rule.a": {
            "l7policy_id": Ref("lb_l7policy.a"),
            "type": "PATH",
            "compare_type": "REGEX",
            "value": "a",
        },
        "floatingip.a": {"pool": "public", "port_id": Ref("lb_loadbalancer.web", "vip_port_id")},
    }


class Stage:
    def __init__(self, folder, profile="amphora", seed=1, **settings):
        self.folder, self.clock = folder, VirtualClock(seed)
        self.cloud = FakeCloud(self.clock, profile, seed=seed, **settings)
        self.project = self.cloud.project()
        self.empty = self.project.inventory()
        self.stored, self.errors, self.warnings = {}, {}, []
        self.log_in(self.project)

    def log_in(self, project, **more):
        self.arguments = {
            "auth_url": project.auth_url,
            "user_name": project.username,
            "password": project.password,
            "tenant_name": project.name,
            **more,
        }

    def __getitem__(self, address):
        return self.stored[address].state

    @contextlib.asynccontextmanager
    async def command(self):
        self.provider = Provider(self.clock, self.folder, self.folder, self.cloud.transport("terraform"))
        await self.call("", "ConfigureProvider", config=schema.conformed(ATTRIBUTES, self.arguments))
        try:
            yield
        finally:
            await self.provider.close()
        assert not self.cloud.errors
        assert not any("fault in Moorage" in text for text in self.errors.values())

    async def call(self, address, name, check=True, **request):
        answer = await self.provider.call(name, {"type_name": type_of(address), **request})
        protocol.encode(protocol.CALLS[name][1], answer)  # it must fit the wire
        for each in answer.get("diagnostics", ()):
            text = f"{each['summary']}: {each['detail']}"
            if each["severity"] == protocol.ERROR:
                self.errors[address] = text
            else:
                self.warnings.append(text)
        if check and address in self.errors:
            raise Failed(self.errors[address])
        return answer

    async def load(self, address, attributes, private=b""):
        """Takes a resource from a state file."""
        async with self.command():
            stored = {"json": json.dumps(attributes).encode()}
            answer = await self.call(address, "UpgradeResourceState", version=0, stored=stored)
        self.stored[address] = Stored(answer["state"], private)

    async def import_(self, address, id):
        self.errors = {}
        async with self.command():
            [found] = (await self.call(address, "ImportResourceState", id=id))["resources"]
        self.stored[address] = Stored(found["state"], found["private"])
        await self.refresh()

    async def data(self, name, /, **arguments):
        self.errors = {}
        config = schema.conformed(SOURCES[type_of(name)].attributes, arguments)
        async with self.command():
            await self.call(name, "ValidateDataResourceConfig", config=config)
            return (await self.call(name, "ReadDataSource", config=config))["state"]

    async def refresh(self):
        self.errors, self.warnings = {}, []
        async with self.command():
            for address, stored in list(self.stored.items()):
                answer = await self.call(address, "ReadResource", state=stored.state, private=stored.private)
                if answer["state"] is None:
                    del self.stored[address]
                else:
                    stored.state, stored.private = answer["state"], answer["private"]

    async def plan(self, configuration, replace=()):
        """Returns {address: action}. The configuration lists a resource after those that it refers to."""
        await self.refresh()
        actions = {address: "delete" for address in self.stored if address not in configuration}
        planned = {}
        async with self.command():
            for address in actions:
                stored = self.stored[address]
                request = {"prior": stored.state, "config": None, "private": stored.private}
                await self.call(address, "PlanResourceChange", **request)
            for address, arguments in configuration.items():
                stored = self.stored.get(address)
                _, answer = await self._plan(address, arguments, planned, stored)
                if stored and (stored.tainted or answer["requires_replace"] or address in replace):
                    actions[address] = "replace"
                    successor = Stored(None, b"" if stored.tainted else answer["private"])
                    _, answer = await self._plan(address, arguments, planned, successor)
                elif not stored or answer["planned"] != stored.state:
                    actions[address] = "update" if stored else "create"
                planned[address] = answer["planned"]
        return actions

    async def _plan(self, address, arguments, states, stored):
        config = schema.conformed(RESOURCES[type_of(address)].attributes, _resolved(arguments, states))
        await self.call(address, "ValidateResourceConfig", config=config)
        prior, private = (stored.state, stored.private) if stored else (None, b"")
        return config, await self.call(
            address, "PlanResourceChange", prior=prior, config=config, private=private
        )

    async def apply(self, configuration, replace=()):
        """Returns {address: error}."""
        actions = await self.plan(configuration, replace)
        going = [address for address, action in actions.items() if action in ("delete", "replace")]
        coming = [address for address, action in actions.items() if action != "delete"]
        async with self.command():
            users = {each: {other for other in going if each in self.stored[other].after} for each in going}
            await self._walk(users, self._delete)
            if not self.errors:
                needs = {each: _references(configuration[each]).intersection(coming) for each in coming}
                await self._walk(needs, lambda address: self._change(address, configuration[address]))
        return self.errors

    async def apply_until_killed(self, configuration, due):
        """Applies until `due()`, and leaves the state and the journal as they were at that moment."""
        run, journal = asyncio.create_task(self.apply(configuration)), self.folder / "moorage-journal"
        while not due():
            assert not run.done()
            await asyncio.sleep(0.005)
        stored, notes = (
            copy.deepcopy(self.stored),
            {path: path.read_bytes() for path in journal.rglob("*.json")},
        )
        run.cancel()
        await asyncio.gather(run, return_exceptions=True)
        self.stored = stored
        shutil.rmtree(journal)
        for path, content in notes.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    async def destroy(self):
        return await self.apply({})

    async def _walk(self, graph, visit):
        slots = asyncio.Semaphore(PARALLELISM)

        async def run(address):
            if not all([await tasks[other] for other in sorted(graph[address])]):
                return False
            async with slots:
                await asyncio.sleep(self.clock.jitter() / 10)  # Terraform's own work
                await visit(address)
            return address not in self.errors

        tasks = {address: asyncio.create_task(run(address)) for address in graph}
        await asyncio.gather(*tasks.values())

    async def _delete(self, address):
        stored = self.stored[address]
        request = {"prior": stored.state, "planned": None, "config": None, "private": stored.private}
        if (await self.call(address, "ApplyResourceChange", check=False, **request))["state"] is None:
            del self.stored[address]

    async def _change(self, address, arguments):
        stored, states = self.stored.get(address), {name: each.state for name, each in self.stored.items()}
        config, plan = await self._plan(address, arguments, states, stored)
        request = {"prior": stored and stored.state, "planned": plan["planned"], "private": plan["private"]}
        answer = await self.call(address, "ApplyResourceChange", check=False, config=config, **request)
        if state := answer["state"]:
            assert values.known(state)
            tainted = address in self.errors and not stored
            self.stored[address] = Stored(state, answer["private"], tainted, _references(arguments))


def _resolved(value, states):
    if isinstance(value, Ref):
        return states[value.address][value.attribute]
    if isinstance(value, dict):
        return {name: _resolved(each, states) for name, each in value.items()}
    return [_resolved(each, states) for each in value] if isinstance(value, list) else value


def _references(value):
    if isinstance(value, dict | list):
        return frozenset().union(*map(_references, value.values() if isinstance(value, dict) else value))
    return frozenset([value.address] if isinstance(value, Ref) else [])
