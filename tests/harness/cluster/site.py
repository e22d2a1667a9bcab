"""The commands between a model cloud and a model of what its servers would become, on virtual time."""

import asyncio
import base64
import io
import re

from moorage.clients.openstack.cloud import connect
from moorage.engine.engine import Engine
from moorage.frontends.cluster.commands import apply, reports, teardown
from moorage.frontends.cluster.progress import Progress
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.state.folder import StateFolder
from moorage.frontends.shared.display import terminal
from moorage.support.config import CloudConfig, Credentials
from tests.fakes.cloud import FakeCloud
from tests.harness.cluster.guests import Guests
from tests.harness.virtual import VirtualClock

NAME = "a.example.com"


class Site:
    def __init__(self, folder, profile="amphora", *, name=NAME, beside=None):
        self.folder, self.name, self.clock = folder, name, VirtualClock()
        self.cloud = beside.cloud if beside else FakeCloud(VirtualClock(), profile, cycle=2.0, latency=0.02)
        self.project = beside.project if beside else self.cloud.project()
        self.auth = self.project.auth()
        self.state = StateFolder(folder, name)
        self.before = self.inventory()
        self.guests = Guests(self)
        self.output = ""

    async def run(self, work):
        config, stream = CloudConfig(credentials=Credentials.of(self.auth)), io.StringIO()
        cloud = connect(config.credentials, config.moorage, self.clock, transport=self.cloud.transport())
        try:
            with self.state.locked():
                async with Engine(cloud, config.moorage, self.clock) as engine:
                    progress = Progress(terminal.console(stream))
                    return await work(
                        CommandSession(
                            self.state, config, engine, self.clock, progress, self.guests.reach, 900
                        )
                    )
        finally:
            self.output = stream.getvalue()
            assert not self.cloud.errors

    async def create(self, *, yes=True, wait=0, **flags):
        await self.run(
            lambda session: apply.create(session, _typed(flags), apply.ApplyOptions(yes=yes, wait=wait))
        )

    async def update(self, *, yes=True, wait=0, cloud_only=False, **flags):
        options = apply.ApplyOptions(yes=yes, wait=wait, cloud_only=cloud_only)
        await self.run(lambda session: apply.update(session, _typed(flags), options))

    async def delete(self, *, yes=True):
        await self.run(lambda session: teardown.delete(session, yes=yes))

    async def get(self):
        return await self.run(reports.get)

    async def killed(self, command, writes):
        """Runs it until the cloud has had so many writes. False if it ended sooner."""
        task, seen = asyncio.ensure_future(command), []

        def count(call):
            if call.write and not call.path.startswith("/auth"):
                seen.append(call)
                if len(seen) == writes:
                    task.cancel()

        hooks = self.cloud.after
        hooks.append(count)
        await asyncio.wait([task])
        hooks.remove(count)
        return task.cancelled() or task.result() is not None

    def edit(self, old, new):
        text = self.state.cluster_file.read_text()
        assert old in text
        self.state.cluster_file.write_text(text.replace(old, new, 1))

    def inventory(self):
        held = {kind: set(ids) for kind, ids in self.project.inventory().items() if ids}
        return held | {"credential": {row["id"] for row in self.cloud.rows("application_credential")}}

    def counts(self):
        return {kind: len(ids) for kind, ids in self.inventory().items()}

    def node_name(self, key):
        return f"{key}-{self.name.replace('.', '-')}"

    def servers(self):
        suffix = self.node_name("")
        own = (
            row for row in self.project.rows("server") if re.fullmatch(rf"[a-z-]+-\d+{suffix}", row["name"])
        )
        return {row["name"].removesuffix(suffix): row for row in own}

    def user_data(self, key):
        return base64.b64decode(self.servers()[key].private["user_data"]).decode()


async def running(folder, **flags):
    site = Site(folder)
    await site.create(wait=600, **flags)
    await joined(site)
    site.guests.history.clear()
    site.cloud.forget()
    site.guests.kube.calls.clear()
    return site


async def joined(site):
    """The keys of the Nodes, once every server has had time to join."""
    site.guests.advance()
    await asyncio.sleep(site.guests.JOIN_SECONDS)
    return {name.removesuffix(site.node_name("")) for name in site.guests.nodes()}


def rules(site, group):
    """The protocol, first port and range of each rule that lets something in to this group."""
    (row,) = [each for each in site.project.rows("security_group") if each["name"] == f"{group}.{NAME}"]
    own = site.cloud.rows("security_group_rule", security_group_id=row["id"], direction="ingress")
    return {(each["protocol"], each["port_range_min"], each["remote_ip_prefix"]) for each in own}


def fail(site, key):
    site.cloud.force("server", site.servers()[key]["id"], "ERROR")


def _typed(flags):
    return {"--" + k.replace("_", "-"): v if isinstance(v, list) else str(v) for k, v in flags.items()}
