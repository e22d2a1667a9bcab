"""The commands between a model cloud and a model of what its servers would become, on virtual time."""

import asyncio
import base64
import io
import json
import re
from datetime import datetime
from urllib.parse import parse_qsl, urlsplit

import yaml

from moorage.cluster import apply, reports, teardown
from moorage.cluster.delivery import DAEMON_SETS
from moorage.cluster.kubernetes import PODS
from moorage.cluster.progress import Progress
from moorage.cluster.session import Session
from moorage.cluster.state import State
from moorage.config import CloudConfig, Credentials
from moorage.display import terminal
from moorage.engine.engine import Engine
from moorage.http import Response
from moorage.kube.wire import Connection
from moorage.openstack.cloud import connect
from tests.fakecloud import FakeCloud
from tests.fakekube import FakeKube, node
from tests.virtual import VirtualClock

NAME = "a.example.com"
MIRROR = {"kubernetes.io/config.mirror": "x"}


def files_in(user_data):
    config = yaml.load(user_data, yaml.CSafeLoader)
    return {
        each["path"].removeprefix("/etc/moorage/"): each["content"] for each in config.get("write_files", ())
    }


def pod(name, node_name, namespace="default", **meta):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, **meta},
        "spec": {"nodeName": node_name, "containers": [{"name": "main", "image": "example:1"}]},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    }


class Site:
    def __init__(self, folder, profile="amphora", *, name=NAME, beside=None):
        self.folder, self.name, self.clock = folder, name, VirtualClock()
        self.cloud = beside.cloud if beside else FakeCloud(VirtualClock(), profile, cycle=2.0, latency=0.02)
        self.project = beside.project if beside else self.cloud.project()
        self.auth = self.project.auth()
        self.state = State(folder, name)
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
                        Session(self.state, config, engine, self.clock, progress, self.guests.reach, 900)
                    )
        finally:
            self.output = stream.getvalue()
            assert not self.cloud.errors

    async def create(self, *, yes=True, wait=0, **flags):
        await self.run(lambda session: apply.create(session, _typed(flags), apply.Wishes(yes=yes, wait=wait)))

    async def update(self, *, yes=True, wait=0, cloud_only=False, **flags):
        wishes = apply.Wishes(yes=yes, wait=wait, cloud_only=cloud_only)
        await self.run(lambda session: apply.update(session, _typed(flags), wishes))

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


def fail(site, key):
    site.cloud.force("server", site.servers()[key]["id"], "ERROR")


def _typed(flags):
    return {"--" + k.replace("_", "-"): v if isinstance(v, list) else str(v) for k, v in flags.items()}


class Guests:
    """What kubeadm, the kubelets and etcd would do with the servers' user data. It moves on at each API call."""

    JOIN_SECONDS = 30

    def __init__(self, site):
        self.site = site
        self.kube = FakeKube()
        self.kube.install(PODS)
        self.kube.install(DAEMON_SETS)
        self.members = {}  # of etcd, by name
        self.history = []  # (what, name)
        self.protected = set()  # Pods whose disruption budget allows nothing
        self.sick = set()  # Nodes whose etcd is unhealthy
        self.booting = True
        self._seen, self._joined, self._logs = {}, {}, {}
        self._first_token = None
        self._client = self.kube.connect()
        site.cloud.before.append(self._watch_cloud)

    async def reach(self, kubeconfig):
        return Connection(self._client.url, self, self._client.credentials)

    async def close(self):
        pass

    def nodes(self):
        self.advance()
        return {each["metadata"]["name"]: each for each in self.kube.list("Node")}

    def controller(self):
        """The Pod that the cloud controller's DaemonSet asks for, if there is one."""
        daemons = self.kube.get("DaemonSet", "kube-system/moorage")
        return daemons and daemons["spec"]["template"]["spec"]

    def _watch_cloud(self, call):
        if call.method == "DELETE" and (id := call.path.removeprefix("/servers/")) in self._joined:
            self.history.append(("server deleted", self._joined[id]))

    def _alive(self):
        return {
            self._joined.get(row["id"]) for row in self.site.servers().values() if row["status"] == "ACTIVE"
        }

    def quorum(self):
        return 2 * len(set(self.members) & self._alive() - self.sick) > len(self.members)

    def advance(self):
        now = self.site.clock.now()
        for key, row in sorted(self.site.servers().items()):
            if row["status"] == "ACTIVE" and row["id"] not in self._joined and self.booting:
                started = self._seen.setdefault(row["id"], now)
                if now >= started + self.JOIN_SECONDS and (files := files_in(self.site.user_data(key))):
                    self._boot(row, files, now)
        alive = self._alive()
        for each in self.kube.list("Node"):
            name = each["metadata"]["name"]
            self.kube.patch("Node", name, _readiness(name in alive))
            if self.kube.get("Pod", f"kube-system/etcd-{name}"):
                healthy = name in alive - self.sick and name in self.members
                self.kube.patch("Pod", f"kube-system/etcd-{name}", _readiness(healthy))
        if daemons := self.kube.get("DaemonSet", "kube-system/moorage"):
            status = {"observedGeneration": daemons["metadata"]["generation"]}
            self.kube.patch("DaemonSet", "kube-system/moorage", {"status": status})

    def _boot(self, row, files, now):
        config = json.loads(files["kubeadm.yaml"].split("---\n")[0])
        name = config["nodeRegistration"]["name"]
        if config["kind"] == "InitConfiguration":
            assert not self.members, "a second cluster was started"
            self._first_token = config["bootstrapTokens"][0]["token"], now + 24 * 3600
            for item in json.loads(files["cloud-controller.json"])["items"]:
                if item["kind"] in ("Secret", "DaemonSet"):
                    self.kube.apply(item)
        elif not (self.quorum() and self._accepts(config["discovery"]["bootstrapToken"]["token"], now)):
            return
        if local := config.get("controlPlane", config).get("localAPIEndpoint"):
            assert name not in self.members, "etcd still has the old member"
            self.members[name] = {"ID": 2**63 + len(self._joined), "name": name}
            self.members[name]["peerURLs"] = [f"https://{local['advertiseAddress']}:2380"]
            labels = {"component": "etcd", "tier": "control-plane"}
            self.kube.apply(pod(f"etcd-{name}", name, "kube-system", labels=labels, annotations=MIRROR))
        self.kube.apply(node(name, "127.0.0.1"))
        self._joined[row["id"]] = name
        self.history.append(("joined", name))

    def _accepts(self, token, now):
        id, _, proof = token.partition(".")
        if secret := self.kube.get("Secret", f"kube-system/bootstrap-token-{id}"):
            data = secret["stringData"]
            return (
                data["token-secret"] == proof and now < datetime.fromisoformat(data["expiration"]).timestamp()
            )
        return token == self._first_token[0] and now < self._first_token[1]

    async def send(self, request):
        self.advance()
        self.kube.unreachable = set() if self.quorum() else {"*"}
        url = urlsplit(request.url)
        below = re.fullmatch(r"/api/v1/namespaces/([^/]+)/pods/([^/]+)/(eviction|log)", url.path)
        if below and self.quorum():
            key = f"{below[1]}/{below[2]}"
            return Response(200, {}, self._logs[key].encode()) if below[3] == "log" else self._evict(key)
        selector = dict(parse_qsl(url.query)).get("fieldSelector", "")
        if selector.startswith("spec.nodeName=") and self.quorum():
            items = [each for each in self.kube.list("Pod") if each["spec"]["nodeName"] == selector[14:]]
            return Response(
                200, {}, json.dumps({"metadata": {"resourceVersion": "1"}, "items": items}).encode()
            )
        reply = await self._client.transport.send(request)
        if request.method == "POST" and url.path.endswith("/pods"):
            self._etcdctl(json.loads(request.body))
        return reply

    def _evict(self, key):
        if key in self.protected:
            status = {"message": "Cannot evict pod as it would violate the pod's disruption budget."}
            return Response(429, {"retry-after": "10"}, json.dumps(status).encode())
        self.kube.delete("Pod", key)
        self.history.append(("evicted", key))
        return Response(201, {}, b"{}")

    def _etcdctl(self, helper):
        key, command = f"kube-system/{helper['metadata']['name']}", helper["spec"]["containers"][0]["command"]
        assert helper["spec"]["nodeName"] in self._alive() & set(self.members)
        if "remove" in command:
            (name,) = [name for name, member in self.members.items() if member["ID"] == int(command[-1], 16)]
            del self.members[name]
            self.history.append(("left etcd", name))
            assert self.quorum()
        self._logs[key] = json.dumps({"header": {}, "members": list(self.members.values())})
        self.kube.patch("Pod", key, {"status": {"phase": "Succeeded"}})


def _readiness(ready):
    return {"status": {"conditions": [{"type": "Ready", "status": "True" if ready else "Unknown"}]}}
