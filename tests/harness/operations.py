"""The operator's commands beside the real controller, on the two models."""

import json

import msgspec

from moorage.cli import front_ends, operating
from moorage.frontends.operations import adoption, gc, planning, status
from moorage.frontends.operations.access import Access
from moorage.frontends.operations.controllers import Controller
from moorage.frontends.shared.display import terminal
from moorage.model import marks
from moorage.support.errors import UserError
from tests.fakes.kube import service
from tests.harness.world import World

ID = "loadbalancer.openstack.org/load-balancer-id"
KEEP = "loadbalancer.openstack.org/keep-floatingip"
EVERYTHING = "create-monitor=true\nmanage-security-groups=true\n"


class Site(World):
    operator_rules = None

    @property
    def cluster_id(self):
        return self.options.cluster_id or self.service("kubernetes")["metadata"]["uid"]

    @property
    def scope(self):
        return marks.scope_of(self.cluster_id)

    def access(self, *, kubeconfig=True, **options):
        async def connect():
            if not kubeconfig:
                raise UserError("there is no kubeconfig")
            return self.kube.connect("operator", self.operator_rules)

        options = msgspec.structs.replace(self.options, **options)
        transport = self.cloud.transport("operator")
        return Access(
            [Controller(options, self.config())], self.clock, connect, front_ends.enabled, transport
        )

    def check(self):
        super().check()
        assert [call for call in self.kube.writes() if call.user == "operator"] == []

    async def plan(self, **options):
        return await planning.plan(self.access(**options))

    async def status(self, owner="", problems=False, **options):
        return await status.status(self.access(**options), status.Selection(owner, problems))

    async def gc(self, access=None, **request):
        return await gc.collect(access or self.access(), gc.Flags(**{"min_age": 0, **request}))

    async def adopt(self, former, **rest):
        return await adoption.adopt(self.access(), former.scope, **rest)

    async def serve(self, name, ports=(80,), **fields):
        self.kube.apply(service(name, list(ports), **fields))
        await self.settle()

    async def share(self, name, ports, *, host):
        await self.serve(name, ports, annotations={ID: self.service(host)["metadata"]["annotations"][ID]})

    async def orphan(self, *names, kind="Service"):
        """They go while no controller is running."""
        await self.crash()
        for name in names:
            self.kube.patch(kind, f"default/{name}", {"metadata": {"finalizers": None}})
            self.kube.delete(kind, f"default/{name}")

    def neighbour(self, **options):
        """Another cluster in the same project, with the same Nodes."""
        options = {"controllers": self.options.controllers, **options}
        other = type(self)(
            cloud=self.cloud,
            project=self.project,
            conf=self.conf,
            nodes=0,
            seed=77,
            rules=self.rules,
            **options,
        )
        for node in self.kube.list("Node"):
            other.kube.apply(_copy(node, ("spec", "status")))
        other.before = self.before
        return other

    def restore(self, former, *names, keep=lambda name: True, kind="Service"):
        """As a backup tool does it: with new UIDs, and without status."""
        for name in names:
            copy = _copy(former.kube.get(kind, f"default/{name}"), ("spec",))
            held = copy["metadata"].get("annotations", {})
            copy["metadata"]["annotations"] = {key: value for key, value in held.items() if keep(key)}
            self.kube.apply(copy)

    def unmark(self, kinds=("loadbalancer", "listener", "pool", "healthmonitor", "floatingip", "port")):
        """Leaves what OCCM would have made."""
        for row in (row for kind in kinds for row in self.rows(kind)):
            row["tags"] = marks.retagged(row["tags"], ())
            row["description"] = marks.as_suffix(row.get("description") or "", None)

    def operator_writes(self):
        return [call for call in self.cloud.writes() if call.client == "operator"]


def _copy(found, parts):
    meta = {k: v for k, v in found["metadata"].items() if k in ("name", "namespace", "labels", "annotations")}
    return json.loads(json.dumps({k: found[k] for k in ("apiVersion", "kind", *parts)} | {"metadata": meta}))


def text(report):
    return operating.as_text(report)


def data(report):
    return json.loads(terminal.as_json(report))
