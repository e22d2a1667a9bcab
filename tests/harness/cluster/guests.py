"""A model of what runs on a cluster's servers, behind a model of its Kubernetes API."""

import asyncio
import contextlib
import email
import gzip
import hashlib
import json
import re
from datetime import datetime
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import yaml
from msgspec.structs import replace

from moorage.clients.kube.objects import UNINITIALIZED
from moorage.clients.kube.wire import Connection
from moorage.frontends.cluster.kube.delivery import DAEMON_SETS
from moorage.frontends.cluster.kube.pods import PODS
from moorage.support.http import Response, Stream, TransportError
from tests.fakes.kube import FakeKube, node
from tests.harness.cluster import applying

MIRROR = {"kubernetes.io/config.mirror": "x"}
NO_CNI = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"


STATIC_PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
CONFIG = "kube-system/kubeadm-config"


def files_in(user_data):
    if not user_data.startswith("#"):
        user_data = email.message_from_string(user_data).get_payload(0).get_payload(decode=True)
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


class Guests:
    """What kubeadm, the kubelets and etcd would do with the servers' user data. It moves on at each API call."""

    JOIN_SECONDS = 30

    def __init__(self, site):
        self.site = site
        self.kube = FakeKube()
        for type in (PODS, DAEMON_SETS, *applying.TYPES):
            self.kube.install(type)
        self.versions = {}  # of the Nodes' programs
        self.violations = []  # of etcd's quorum and Kubernetes' skew
        self.damages_snapshots = 0  # so many arrive cut short
        self.restored = 0
        self._receiver = None  # the server that awaits a snapshot
        self.members = {}  # of etcd, by name
        self.history = []  # (what, name)
        self.protected = set()  # Pods whose disruption budget allows nothing
        self.sick = set()  # Nodes whose etcd is unhealthy
        self.leader = None  # of etcd
        self.stalls = []  # what has kept clients waiting
        self.booting = True
        self.unbootable = set()  # keys of servers that never join
        self.unready = {}  # Nodes, with their kubelets' messages
        self.broken = {}  # "moorage" or "coredns": the status and the log of a container that does not run
        self.idle = False  # the cloud controller runs, and does nothing
        self.has_cni = False  # of the user's
        self._initialised, self._settings = set(), ""
        self._seen, self._joined, self._logs = {}, {}, {}
        self._first_token = None
        self._client = self.kube.connect()
        site.cloud.before.append(self._watch_cloud)

    async def reach(self, url, authority, user):
        return Connection(self._client.url, _KeptConnection(self), self._client.credentials)

    def balanced(self):
        """The members of etcd whose API servers the load balancer has."""
        urls = {f"https://{row['address']}:2379" for row in self.site.project.rows("member")}
        return [name for name, member in self.members.items() if member["clientURLs"][0] in urls]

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
            record = self.site.state.record()
            if self._joined[id] in self.members and record and not (record.deleting or record.restoring):
                self.violations.append(f"{self._joined[id]} was deleted as a member of etcd")

    def _alive(self):
        return {
            self._joined.get(row["id"]) for row in self.site.servers().values() if row["status"] == "ACTIVE"
        }

    def quorum(self):
        return 2 * len(set(self.members) & self._alive() - self.sick) > len(self.members)

    def advance(self):
        now = self.site.clock.now()
        for key, row in sorted(self.site.servers().items()):
            if (
                row["status"] == "ACTIVE"
                and row["id"] not in self._joined
                and self.booting
                and key not in self.unbootable
            ):
                started = self._seen.setdefault(row["id"], now)
                if now >= started + self.JOIN_SECONDS and (files := files_in(self.site.user_data(key))):
                    self._boot(row, files, now)
        alive = self._alive()
        for each in self.kube.list("Pod"):
            if each["metadata"]["namespace"] == "kube-system" and not self.kube.get(
                "Node", each["spec"]["nodeName"]
            ):
                self.kube.delete("Pod", f"kube-system/{each['metadata']['name']}")
        for each in self.kube.list("Node"):
            name = each["metadata"]["name"]
            self.kube.patch("Node", name, {"status": {"conditions": self._conditions(name, alive)}})
            if self.kube.get("Pod", f"kube-system/etcd-{name}"):
                healthy = name in alive - self.sick and name in self.members
                self.kube.patch("Pod", f"kube-system/etcd-{name}", _readiness(healthy))
        if self.members:
            self._run_controller(alive)
            self._run_dns(alive)

    def _conditions(self, name, alive):
        lacks_cni = "NETWORKING_MANIFEST=''\nCNI_TEMPLATE=''" in self._settings and not self.has_cni
        problem = self.unready.get(name, NO_CNI if lacks_cni else "")
        ready = {
            "type": "Ready",
            "status": str(not problem) if name in alive else "Unknown",
            "message": problem,
        }
        routed = name in self._initialised and not self.idle and "--cluster-cidr" in str(self.controller())
        return [ready, *[{"type": "NetworkUnavailable", "status": "False"}] * routed]

    def _run_controller(self, alive):
        if not (daemons := self.kube.get("DaemonSet", "kube-system/moorage")):
            return
        status = {"observedGeneration": daemons["metadata"]["generation"]}
        self.kube.patch("DaemonSet", "kube-system/moorage", {"status": status})
        maps = [each["configMap"]["name"] for each in self.controller()["volumes"] if "configMap" in each]
        mounted = all(self.kube.get("ConfigMap", f"kube-system/{name}") for name in maps)
        labels, owners = (
            daemons["spec"]["template"]["metadata"]["labels"],
            [{"kind": "DaemonSet", "controller": True}],
        )
        hosts = [name for name in self.members if mounted and name in alive]
        running = [
            self._run(f"moorage-{name}", name, labels=labels, ownerReferences=owners) for name in hosts
        ]
        for each in self.kube.list("Node") if any(running) and not self.idle else ():
            if (name := each["metadata"]["name"]) not in self._initialised:
                self._initialised.add(name)
                taints = [taint for taint in each["spec"].get("taints", ()) if taint["key"] != UNINITIALIZED]
                self.kube.patch("Node", name, {"spec": {"taints": taints or None}})

    def _run_dns(self, alive):
        for each in self.kube.list("Node"):
            name = each["metadata"]["name"]
            ready = self._conditions(name, alive)[0]["status"] == "True"
            if ready and name in self._initialised and not each["spec"].get("unschedulable"):
                self._run("coredns", name, labels={"k8s-app": "kube-dns"})
                return

    def _run(self, name, node_name, **meta):
        """Returns whether the Pod runs."""
        manifest = pod(name, node_name, "kube-system", **meta)
        status, self._logs[f"kube-system/{name}"] = self.broken.get(name.partition("-")[0], ({}, "started"))
        if status:
            manifest["status"] = {"phase": "Pending", "conditions": [], **status}
        self.kube.apply(manifest)
        return not status

    def _boot(self, row, files, now, snapshot=None):
        config, *more = map(json.loads, files["kubeadm.yaml"].split("---\n"))
        name = config["nodeRegistration"]["name"]
        if "restore.sh" in files and snapshot is None:
            self._receiver = row, files
            return
        if snapshot:
            self._restore(snapshot)
        elif config["kind"] == "InitConfiguration":
            self._initialise(config, more[0], files, now)
        elif not (self.quorum() and self._accepts(config["discovery"]["bootstrapToken"]["token"], now)):
            return
        self.versions[name] = version = re.search("^VERSION=v(.*)", files["settings"], re.MULTILINE)[1]
        arguments = {each["name"]: each["value"] for each in config["nodeRegistration"]["kubeletExtraArgs"]}
        labels = dict(each.split("=") for each in arguments["node-labels"].split(","))
        if local := config.get("controlPlane", config).get("localAPIEndpoint"):
            labels["node-role.kubernetes.io/control-plane"] = ""
            self._start_control_plane(name, local["advertiseAddress"])
            if not snapshot and self.cluster_configuration()["kubernetesVersion"] != f"v{version}":
                self.violations.append(f"{name} would build its API server for another version")
        elif any(_minor(version) > _minor(self.versions[each]) for each in self.members):
            self.violations.append(f"{name} is newer than an API server")
        if self.kube.get("Node", name):
            self.violations.append(f"{name} found the Node of its predecessor")
        taints = [
            *config["nodeRegistration"].get("taints", ()),
            {"key": UNINITIALIZED, "effect": "NoSchedule"},
        ]
        self.kube.apply(
            node(name, "127.0.0.1", labels=labels, taints=taints, providerID=f"openstack:///{row['id']}")
        )
        self._initialised.discard(name)
        self._joined[row["id"]] = name
        self.history.append(("joined", name))

    def cluster_configuration(self):
        return yaml.load(self.kube.get("ConfigMap", CONFIG)["data"]["ClusterConfiguration"], yaml.CSafeLoader)

    def proxy_version(self):
        (container,) = self.kube.get("DaemonSet", "kube-system/kube-proxy")["spec"]["template"]["spec"][
            "containers"
        ]
        return container["image"].removeprefix("registry.invalid:5000/kube-proxy:v")

    def _initialise(self, config, cluster, files, now):
        assert not self.members, "a second cluster was started"
        self._first_token = config["bootstrapTokens"][0]["token"], now + 24 * 3600
        self._settings = files["settings"]
        proxy = {
            "name": "kube-proxy",
            "image": f"registry.invalid:5000/kube-proxy:{cluster['kubernetesVersion']}",
        }
        for api_version, kind, name, more in (
            ("v1", "ConfigMap", "kubeadm-config", {"data": {"ClusterConfiguration": json.dumps(cluster)}}),
            ("v1", "ConfigMap", "coredns", {}),
            ("apps/v1", "DaemonSet", "kube-proxy", {"spec": {"template": {"spec": {"containers": [proxy]}}}}),
        ):
            meta = {"name": name, "namespace": "kube-system"}
            self.kube.apply({"apiVersion": api_version, "kind": kind, "metadata": meta, **more})
        for item in json.loads(files["cloud-controller.json"])["items"]:
            if item["kind"] in ("Secret", "DaemonSet"):
                self.kube.apply(item)

    def _start_control_plane(self, name, address):
        assert name not in self.members, "etcd still has the old member"
        urls = {"peerURLs": [f"https://{address}:2380"], "clientURLs": [f"https://{address}:2379"]}
        self.members[name] = {"ID": 2**63 + len(self._joined), "name": name, **urls}
        self.leader = name
        for component in STATIC_PODS:
            labels = {"component": component, "tier": "control-plane"}
            self.kube.apply(
                pod(f"{component}-{name}", name, "kube-system", labels=labels, annotations=MIRROR)
            )

    def _restore(self, snapshot):
        assert not self._alive() & set(self.members), "an old control plane still runs"
        self.kube.store.objects.update(json.loads(snapshot[:-32]))
        self.members.clear()
        self.restored += 1

    def _receive(self, request):
        """Answers as the receiver on a control plane that is to restore a snapshot."""
        if not request.url.endswith("/moorage/snapshot"):
            return Response(503, {}, b"")
        if request.method == "PUT":
            (row, files), packed = self._receiver, Path(request.file).read_bytes()
            assert (
                f"SNAPSHOT_SUM={hashlib.sha256(packed).hexdigest()}\nSNAPSHOT_SIZE={len(packed)}\n"
                in files["settings"]
            )
            self._receiver = None
            self._boot(row, files, self.site.clock.now(), gzip.decompress(packed))
        return Response(200, {}, b"")

    async def snapshot(self):
        """Yields what `cat` sends of a snapshot, on the channel of the standard output."""
        data = json.dumps(self.kube.store.objects).encode()
        data += hashlib.sha256(data).digest()
        if self.damages_snapshots:
            self.damages_snapshots, data = self.damages_snapshots - 1, data[:-100]
        for start in range(0, len(data), 4099):
            yield b"\x01" + data[start : start + 4099]
        yield b'\x03{"status": "Success"}'
        self.history.append(("snapshot", ""))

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
        if self._receiver and self._receiver[0]["id"] in self.site.inventory()["server"]:
            return self._receive(request)
        self.kube.unreachable = set() if self.quorum() else {"*"}
        url = urlsplit(request.url)
        below = re.fullmatch(r"/api/v1/namespaces/([^/]+)/pods/([^/]+)/(eviction|log)", url.path)
        if below and self.quorum():
            key = f"{below[1]}/{below[2]}"
            return self._log(key) if below[3] == "log" else self._evict(key)
        if self.quorum() and (reply := applying.answer(self.kube, request, url.path)):
            return reply
        selector = dict(parse_qsl(url.query)).get("fieldSelector", "")
        if selector.startswith("spec.nodeName=") and self.quorum():
            items = [each for each in self.kube.list("Pod") if each["spec"]["nodeName"] == selector[14:]]
            return Response(
                200, {}, json.dumps({"metadata": {"resourceVersion": "1"}, "items": items}).encode()
            )
        if url.path.endswith(
            "/daemonsets/kube-proxy"
        ):  # the model has no strategic merge, and this list has one entry
            request = replace(
                request, headers={**request.headers, "Content-Type": "application/merge-patch+json"}
            )
        if url.path.startswith("/moorage"):
            return Response(404, {}, b"")
        reply = await self._client.transport.send(request)
        if request.method == "POST" and url.path.endswith("/pods"):
            self._run_helper(json.loads(request.body))
        return reply

    def _run_helper(self, helper):
        key, command = f"kube-system/{helper['metadata']['name']}", helper["spec"]["containers"][0]["command"]
        assert helper["spec"]["nodeName"] in self._alive() & set(self.members)
        if command[0] == "sleep":
            self.kube.patch("Pod", key, _readiness(True))
            return
        if command[0] == "etcdctl":
            self._etcdctl(key, command)
        else:
            self.history.append(("DNS upgraded", helper["spec"]["nodeName"]))
            self._logs[key] = "Applied essential addon: CoreDNS"
        self.kube.patch("Pod", key, {"status": {"phase": "Succeeded"}})

    def _log(self, key):
        if self._logs.get(key) is None:
            return Response(400, {}, json.dumps({"message": "container is waiting to start"}).encode())
        return Response(200, {}, self._logs[key].encode())

    def _evict(self, key):
        if key in self.protected:
            status = {"message": "Cannot evict pod as it would violate the pod's disruption budget."}
            return Response(429, {"retry-after": "10"}, json.dumps(status).encode())
        self.kube.delete("Pod", key)
        if not key.startswith("kube-system/"):
            self.history.append(("evicted", key))
        return Response(201, {}, b"{}")

    def _etcdctl(self, key, command):
        healthy = self._alive() - self.sick
        named = {f"{member['ID']:x}": name for name, member in self.members.items()}.get(command[-1])
        if "remove" in command:
            del self.members[named]
            self.history.append(("left etcd", named))
            if named == self.leader and named in healthy:
                self.stalls.append("an election")
            assert self.quorum()
            self._logs[key] = f"Member {command[-1]} removed from cluster 1"
        elif "move-leader" in command:
            leads = self.leader in self.members and command[1].endswith(
                self.members[self.leader]["clientURLs"][0]
            )
            self.leader = named if leads else self.leader
            self._logs[key] = "Leadership transferred" if leads else "Error: no leader endpoint given"
        elif "health" in command:
            states = [
                {"endpoint": m["clientURLs"][0], "health": n in healthy} for n, m in self.members.items()
            ]
            self._logs[key] = '{"level":"warn"}\n' + json.dumps(states)
        else:
            self._logs[key] = json.dumps({"header": {}, "members": list(self.members.values())})


class _KeptConnection:
    """It stays with the API server that the load balancer first gave it, which is the newest."""

    def __init__(self, guests):
        self.guests, self.server = guests, None

    async def send(self, request):
        guests = self.guests
        if self.server and self.server not in guests.members and self.server in guests._alive():
            guests.stalls.append("a call to an API server without etcd")
            self.server = None
            await asyncio.sleep(request.timeout)
            raise TransportError("no reply", sent=True)
        if self.server not in guests._alive() - {None}:
            self.server = max(guests.balanced(), default=None)
        return await guests.send(request)

    @contextlib.asynccontextmanager
    async def stream(self, request):
        assert request.websocket and "command=cat" in request.url
        yield Stream(200, {}, self.guests.snapshot())

    async def close(self):
        pass


def _minor(version):
    return int(version.split(".")[1])


def _readiness(ready):
    return {"status": {"conditions": [{"type": "Ready", "status": "True" if ready else "Unknown"}]}}
