"""The commands between a model cloud and a model of what its servers would become, on virtual time."""

import asyncio
import base64
import io
import re

import pyrage

from moorage.clients.openstack.cloud import connect
from moorage.engine.engine import Engine
from moorage.frontends.cluster.commands import apply, backups, editing, reports, teardown, validation
from moorage.frontends.cluster.progress import Progress
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.state.base import CLUSTER_FILE, Applicant, Bucket
from moorage.frontends.cluster.state.folder import StateFolder
from moorage.frontends.cluster.state.key import VARIABLE, StateKey
from moorage.frontends.cluster.state.stored import StoredState
from moorage.frontends.shared.display import terminal
from moorage.support.config import CloudConfig, Credentials
from moorage.support.errors import UserError
from tests.fakes.cloud import FakeCloud
from tests.harness.cluster.guests import Guests
from tests.harness.virtual import VirtualClock

NAME = "a.example.com"
KEY = str(pyrage.x25519.Identity.generate())


def stored(objects, key=KEY, name=NAME):
    """A state in this object store, as a new command would open it."""
    return StoredState(
        name, f"swift://b/{name}", objects, Bucket("b", f"{name}/"), StateKey({VARIABLE: key}, print)
    )


def applicant(command="test", patience=900, show_wait=lambda text: None):
    return Applicant(command, VirtualClock(), patience, show_wait)


class Site:
    def __init__(self, folder, profile="amphora", *, name=NAME, beside=None):
        self.folder, self.name, self.clock = folder, name, VirtualClock()
        self.cloud = beside.cloud if beside else FakeCloud(VirtualClock(), profile, cycle=2.0, latency=0.02)
        self.project = beside.project if beside else self.cloud.project()
        self.auth = self.project.auth()
        self.state = StateFolder(folder, name)
        self.file = self.state.path / CLUSTER_FILE
        self.timeout = 900
        self.downloads = {}  # by URL
        self.before = self.inventory()
        self.guests = Guests(self)
        self.output = ""

    async def run(self, work):
        config, stream = CloudConfig(credentials=Credentials.of(self.auth)), io.StringIO()
        cloud = connect(config.credentials, config.moorage, self.clock, transport=self.cloud.transport())
        progress, state = Progress(terminal.console(stream)), self.state
        try:
            async with (
                state.locked(applicant(show_wait=progress.waiting)),
                Engine(cloud, config.moorage, self.clock, guard=state.guard) as engine,
            ):
                ways = (self.guests.reach, self._download)
                return await work(
                    CommandSession(state, config, engine, self.clock, progress, *ways, self.timeout)
                )
        finally:
            self.output = stream.getvalue()
            assert not (self.cloud.errors or self.guests.violations)

    async def _download(self, url, authority, limit):
        if url not in self.downloads:
            raise UserError("Could not download: the server answered 404.")
        return self.downloads[url]

    async def create(self, *, yes=True, wait=0, given=None, **flags):
        await self.run(
            lambda session: apply.create(
                session, _typed(flags), apply.ApplyOptions(yes=yes, wait=wait), given
            )
        )

    async def update(self, *, yes=True, wait=0, cloud_only=False, **flags):
        options = apply.ApplyOptions(yes=yes, wait=wait, cloud_only=cloud_only)
        await self.run(lambda session: apply.update(session, _typed(flags), options))

    async def roll(self, *, yes=True, wait=600, cloud_only=False, **selection):
        options = apply.ApplyOptions(yes=yes, wait=wait, cloud_only=cloud_only)
        await self.run(lambda session: apply.rolling_update(session, apply.Selection(**selection), options))

    async def upgrade(self, version, *, yes=True):
        await self.run(lambda session: editing.upgrade(session, version, None, yes=yes))

    async def set(self, *assignments):
        await self.run(lambda session: editing.assign(session, assignments, None))

    async def validate(self, wait=0, count=1):
        return await self.run(lambda session: validation.validate(session, wait, count))

    async def backup(self):
        await self.run(backups.take)

    async def restore(self, name=None, *, yes=True):
        await self.run(lambda session: backups.restore(session, name, apply.ApplyOptions(yes=yes, wait=600)))

    async def delete(self, *, yes=True, **options):
        await self.run(lambda session: teardown.delete(session, yes=yes, **options))

    async def get(self):
        return await self.run(reports.get)

    async def killed(self, command, writes):
        """Runs it until the cloud has had so many writes. False if it ended sooner."""
        task, seen = asyncio.ensure_future(command), []

        def count(call):
            if is_change(call):
                seen.append(call)
                if len(seen) == writes:
                    task.cancel()

        hooks = self.cloud.after
        hooks.append(count)
        await asyncio.wait([task])
        hooks.remove(count)
        return task.cancelled() or task.result() is not None

    def edit(self, old, new):
        text = self.file.read_text()
        assert old in text
        self.file.write_text(text.replace(old, new, 1))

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


async def running(folder, objects=None, **flags):
    site = Site(folder)
    site.state = stored(objects) if objects else site.state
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


def is_change(call):
    """Logging in and reading a console are sent as writes, and change nothing."""
    return call.write and not call.path.startswith("/auth") and "os-getConsoleOutput" not in str(call.body)


def history(site):
    """What has happened to the Nodes, by their keys."""
    return [(what, name.removesuffix(site.node_name(""))) for what, name in site.guests.history]


def rules(site, group):
    """The protocol, first port and range of each rule that lets something in to this group."""
    (row,) = [each for each in site.project.rows("security_group") if each["name"] == f"{group}.{NAME}"]
    own = site.cloud.rows("security_group_rule", security_group_id=row["id"], direction="ingress")
    return {(each["protocol"], each["port_range_min"], each["remote_ip_prefix"]) for each in own}


def fail(site, key):
    site.cloud.force("server", site.servers()[key]["id"], "ERROR")


def _typed(flags):
    return {"--" + k.replace("_", "-"): v if isinstance(v, list) else str(v) for k, v in flags.items()}
