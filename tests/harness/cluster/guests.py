"""A model of what runs on a cluster's servers, behind a model of its Kubernetes API."""

import asyncio
import json
import re
from datetime import datetime
from urllib.parse import parse_qsl, urlsplit

import yaml

from moorage.clients.kube.objects import UNINITIALIZED
from moorage.clients.kube.wire import Connection
from moorage.frontends.cluster.kube.delivery import DAEMON_SETS
from moorage.frontends.cluster.kube.pods import PODS
from moorage.support.http import Response, TransportError
from tests.fakes.kube import FakeKube, node

MIRROR = {"kubernetes.io/config.mirror": "x"}
NO_CNI = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"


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

    async def reach(self, kubeconfig):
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
                self.kube.patch("Node", name, {"spec": {"taints": None}})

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

    def _boot(self, row, files, now):
        config = json.loads(files["kubeadm.yaml"].split("---\n")[0])
        name = config["nodeRegistration"]["name"]
        if config["kind"] == "InitConfiguration":
            assert not self.members, "a second cluster was started"
            self._first_token = config["bootstrapTokens"][0]["token"], now + 24 * 3600
            self._settings = files["settings"]
            for item in json.loads(files["cloud-controller.json"])["items"]:
                if item["kind"] in ("Secret", "DaemonSet"):
                    self.kube.apply(item)
        elif not (self.quorum() and self._accepts(config["discovery"]["bootstrapToken"]["token"], now)):
            return
        if local := config.get("controlPlane", config).get("localAPIEndpoint"):
            assert name not in self.members, "etcd still has the old member"
            self.members[name] = {"ID": 2**63 + len(self._joined), "name": name}
            self.members[name]["peerURLs"] = [f"https://{local['advertiseAddress']}:2380"]
            self.members[name]["clientURLs"] = [f"https://{local['advertiseAddress']}:2379"]
            self.leader = name
            for component in ("etcd", "kube-apiserver"):
                labels = {"component": component, "tier": "control-plane"}
                self.kube.apply(
                    pod(f"{component}-{name}", name, "kube-system", labels=labels, annotations=MIRROR)
                )
        self.kube.apply(node(name, "127.0.0.1", taints=[{"key": UNINITIALIZED, "effect": "NoSchedule"}]))
        self._initialised.discard(name)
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
            return self._log(key) if below[3] == "log" else self._evict(key)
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

    def _log(self, key):
        if self._logs[key] is None:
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

    def _etcdctl(self, helper):
        key, command = f"kube-system/{helper['metadata']['name']}", helper["spec"]["containers"][0]["command"]
        assert helper["spec"]["nodeName"] in self._alive() & set(self.members)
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
        self.kube.patch("Pod", key, {"status": {"phase": "Succeeded"}})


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

    async def close(self):
        pass


def _readiness(ready):
    return {"status": {"conditions": [{"type": "Ready", "status": "True" if ready else "Unknown"}]}}
