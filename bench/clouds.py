"""The model cloud and the real one, with one interface. Each counts calls itself, so no program reports on itself."""

import asyncio
import contextlib
import json
import re
import sys
from collections import Counter

from bench import CYCLE, LATENCY, ROOT, rates
from moorage.sandbox import nodes
from moorage.sandbox.client import Client

PROJECT = "bench"
MONITORS = "create-monitor=true\n"
# No program that we run has a use for the metadata service, and with this none could ask it.
NO_METADATA = "[Metadata]\nsearch-order=configDrive\n"


def _members(calls, method):
    """Counts, by pool, the calls with this method for all its members."""
    return Counter(path for verb, path in calls if verb == method and re.search(r"/members/?$", path))


def _counts(calls, writes, cycles):
    return {
        "calls": len(calls),
        "writes": writes,
        "cycles": cycles,
        "member_lists": _members(calls, "GET").total(),
        "most_batches": max(_members(calls, "PUT").values(), default=0),
    }


class ModelCloud:
    """tests/fakes/cloud, in a process of its own."""

    @classmethod
    @contextlib.asynccontextmanager
    async def started(cls):
        pipe = asyncio.subprocess.PIPE
        command = [sys.executable, "-m", "tests.fakes.cloud", "--tied", "--log"]
        process = await asyncio.create_subprocess_exec(*command, cwd=ROOT, stdin=pipe, stdout=pipe)
        try:
            cloud = cls(json.loads(await process.stdout.readline())["control"])
            await cloud.set_delays(real=True)
            yield cloud
            if errors := (await cloud._ask("counts"))["errors"]:
                raise RuntimeError(f"the model cloud failed: {errors[0]}")
        finally:
            process.kill()
            await process.wait()

    def __init__(self, control):
        self._control = Client(control)
        project = self._control.post("/project", {"name": PROJECT, "cidr": "127.32.0.0/16"})
        self.auth = project["auth"]
        self.cloud_conf = project["cloud_conf"] + MONITORS + NO_METADATA
        self.network_id, self.subnet_id = project["network_id"], project["subnet_id"]
        self.external_network_id = project["external_network_id"]

    async def set_delays(self, *, real):
        """Gives cycles and calls their usual duration, or with `real=False` none, for setting a case up."""
        delays = {"cycle": CYCLE, "latency": LATENCY, "rates": rates.load()}
        await self._ask("set", **delays if real else {"cycle": 0, "latency": 0, "boot": 0, "rates": {}})

    async def machines(self, names):
        each = [{"name": name, "network_id": self.network_id} for name in names]
        ports = await self._ask("create", kind="port", each=each, project=PROJECT)
        return [
            nodes.SandboxNode(p["name"], p["fixed_ips"][0]["ip_address"], p["id"], p["id"]) for p in ports
        ]

    async def rows(self, kind, **fields):
        return await self._ask("rows", kind=kind, **fields)

    async def members(self):
        """Returns the distinct sets of addresses that pools have."""
        return [set(each) for each in await self._ask("members")]

    async def members_made(self):
        return await self._ask("members_made")

    async def delete_pool(self, id):
        await self._ask("delete", kind="pool", id=id, project=PROJECT)

    async def progress(self):
        """Returns (calls, cycles, whether any is under way). It is cheap enough to ask for during a measurement."""
        counts = await self._ask("counts")
        return counts["calls"], counts["cycles"], counts["busy"]

    async def forget(self):
        await self._ask("forget")

    async def counts(self):
        counts, calls = await self._ask("counts"), await self._ask("calls")
        return _counts([(method, path) for _, method, path in calls], counts["writes"], counts["cycles"])

    async def _ask(self, command, **arguments):
        return await asyncio.to_thread(self._control.post, f"/{command}", arguments)


class RealCloud:
    """A new project on the sandbox's Keystone, Neutron and Octavia, whose worker takes a cycle for each write."""

    @classmethod
    @contextlib.asynccontextmanager
    async def started(cls, sandbox):
        project = await asyncio.to_thread(sandbox.new_project)
        try:
            cloud = cls(project)
            await cloud.set_delays(real=True)
            yield cloud
        finally:
            project.release()

    def __init__(self, project):
        self._project = project
        self.auth = {"auth_url": project.auth_url, **project.auth}
        self.cloud_conf = project.cloud_conf.read_text() + MONITORS + NO_METADATA
        self.network_id, self.subnet_id = project.network_id, project.subnet_id
        self.external_network_id = project.external_network_id

    async def set_delays(self, *, real):
        await asyncio.to_thread(self._project.delay, CYCLE if real else 0)

    async def machines(self, names):
        own = self._project
        arguments = own.admin, own.api, own.id, own.network_id, len(names), False
        return await asyncio.to_thread(nodes.create, *arguments)

    async def rows(self, kind, **fields):
        plural = "l7policies" if kind == "l7policy" else f"{kind}s"
        return (await asyncio.to_thread(self._project.api.octavia.get, f"/{plural}", **fields))[plural]

    async def members(self):
        get = self._project.api.octavia.get
        lists = [
            await asyncio.to_thread(get, f"/pools/{pool['id']}/members") for pool in await self.rows("pool")
        ]
        return [{member["address"] for member in each["members"]} for each in lists]

    async def delete_pool(self, id):
        await asyncio.to_thread(self._project.api.octavia.delete, f"/pools/{id}")

    async def progress(self):
        calls = await asyncio.to_thread(self._project.calls)
        busy = await asyncio.to_thread(self._project.busy)
        return len(calls), sum(call.is_cycle for call in calls), busy

    async def forget(self):
        await asyncio.to_thread(self._project.forget_calls)

    async def counts(self):
        calls = await asyncio.to_thread(self._project.calls)
        writes, cycles = sum(call.is_write for call in calls), sum(call.is_cycle for call in calls)
        return _counts([(call.method, call.path) for call in calls], writes, cycles)
