"""The provider between both models, with the little of Cluster API's core that it depends on."""

import asyncio

import yaml

from moorage.frontends.clusterapi.api import neighbours, objects
from moorage.support.config import cloudconf
from tests.harness.clusterapi import manifests
from tests.harness.clusterapi.manifests import CLOUD, MANAGED, SMALL
from tests.harness.world import World

SERVED = ("OpenStackCluster", "OpenStackMachine", "OpenStackServer", "OpenStackFloatingIPPool")


class Management(World):
    def __init__(self, profile="amphora", *, version="v1beta2", orc=True, trunks=True, **more):
        super().__init__(profile, **{"nodes": 0, "rules": None, "controllers": ("cluster-api",), **more})
        self.version = version
        if trunks:
            self.cloud.neutron.add_trunks()
        for versions in (objects.OPENSTACK_CLUSTERS, objects.OPENSTACK_MACHINES, objects.MACHINE_TEMPLATES):
            self.kube.install(next(each for each in versions if each.version == version))
        core = (neighbours.CLUSTERS, neighbours.MACHINES, neighbours.IP_CLAIMS, neighbours.IP_ADDRESSES)
        alone = (objects.SERVERS, objects.POOLS, objects.IDENTITIES, neighbours.NAMESPACES)
        for type in (*(each[0] for each in core), *alone, *(neighbours.IMAGES if orc else ())):
            self.kube.install(type)
        self.use(self.auth)

    def config(self):
        return cloudconf.parse(self.conf)

    def transport(self, name):
        transport = super().transport(name)
        transport.close = lambda: asyncio.sleep(0)  # in earnest each engine has its own, and closes it
        return transport

    def start(self):
        super().start()
        core = asyncio.create_task(self._play_core())
        self._task.add_done_callback(lambda _: core.cancel())

    async def _play_core(self):
        while True:
            await asyncio.sleep(2)
            for name, cluster in self.kube.store.objects["Cluster"].items():
                ours = self.kube.store.objects["OpenStackCluster"].get(name)
                if manifests.provisioned(ours) and not cluster.get("status"):
                    status = {"initialization": {"infrastructureProvisioned": True}}
                    self.kube.patch("Cluster", name, {"status": status})
            self._collect_garbage()

    def _collect_garbage(self):
        stored = self.kube.store.objects
        claims = {each["metadata"]["uid"] for each in stored["IPAddressClaim"].values()}
        for key, address in list(stored["IPAddress"].items()):
            if address["metadata"]["ownerReferences"][0]["uid"] not in claims:
                self.kube.delete("IPAddress", key)

    def use(self, auth, name="cloud", namespace="default", **entry):
        kind = {"auth_type": "v3applicationcredential"} if "application_credential_id" in auth else {}
        text = yaml.safe_dump({"clouds": {"openstack": {"auth": dict(auth), **kind, **entry}}})
        self.kube.apply(manifests.secret(name, {"clouds.yaml": text}, namespace))

    def add_cluster(self, name="demo", base=MANAGED, namespace="default", metadata=None, **spec):
        owner = self.kube.apply(manifests.cluster(name, namespace))
        spec = {"identityRef": dict(CLOUD), **base, **spec}
        found = manifests.infrastructure(owner, spec, self.version)
        self.kube.apply({**found, "metadata": found["metadata"] | (metadata or {})})

    def add_machine(self, name, cluster="demo", zone=None, **spec):
        """One whose name has `cp` in it belongs to the control plane."""
        placed = {"failureDomain": zone} if zone else {}
        owner = self.kube.apply(manifests.machine(name, cluster, control_plane="cp" in name, **placed))
        self.kube.apply(manifests.secret(name, {"value": f"#cloud-config\n# {name}"}))
        self.kube.apply(manifests.infrastructure(owner, {**SMALL, **spec}, self.version))

    def add_server(self, name, **spec):
        """An OpenStackServer that stands alone, on the project's first network."""
        self.kube.apply(manifests.server(name, self.project.network_id, **spec))

    async def build(self, *machines, **spec):
        """The cluster `demo` with these machines, all ready."""
        self.add_cluster(**spec)
        for name in machines:
            self.add_machine(name)
        await self.ready()

    async def ready(self):
        try:
            await self.until(
                lambda: all(manifests.condition(each).get("status") == "True" for each in self.all())
            )
        except AssertionError as error:
            raise AssertionError([manifests.condition(each) for each in self.all()]) from error
        await self.settle()

    def all(self):
        found = (each for kind in SERVED for each in self.kube.list(kind))
        return [
            each
            for each in found
            if each["kind"] != "OpenStackServer" or "ownerReferences" not in each["metadata"]
        ]

    def find(self, name):
        """The object of any kind that we serve."""
        key = name if "/" in name else f"default/{name}"
        return next(filter(None, (self.kube.get(kind, key) for kind in SERVED)), None)

    def cluster(self, name="demo"):
        return self.kube.get("OpenStackCluster", name if "/" in name else f"default/{name}")

    def machine(self, name):
        return self.kube.get("OpenStackMachine", f"default/{name}")

    def edit(self, name="demo", **spec):
        self.kube.patch("OpenStackCluster", f"default/{name}", {"spec": spec})

    def condition(self, name="demo", type="Ready"):
        return manifests.condition(self.find(name), type)

    async def says(self, reason, name="demo", type="Ready", limit=600):
        """The message, once it has this reason."""
        try:
            await self.until(lambda: self.condition(name, type).get("reason") == reason, limit)
        except AssertionError as error:
            raise AssertionError(self.condition(name, type)) from error
        return self.condition(name, type)["message"]

    def delete(self, name):
        self.kube.delete(self.find(name)["kind"], f"default/{name}")

    def delete_everything(self):
        """All at once, as deleting the namespace would."""
        for kind in ("Secret", *SERVED, "IPAddress", "IPAddressClaim"):
            for key in list(self.kube.store.objects[kind]):
                self.kube.delete(kind, key)

    async def leaves_nothing(self):
        self.delete_everything()
        try:
            await self.until(lambda: not self.all() and not self.kube.list("Secret"))
        except AssertionError as error:
            raise AssertionError([manifests.condition(each) for each in self.all()]) from error
        assert self.leftovers() == []
        assert self.kube.list("IPAddressClaim") + self.kube.list("IPAddress") == []

    def made(self, kind):
        new = self.leftovers()
        return [row for row in self.rows(kind) if (kind, row["id"]) in new]

    def named(self, kind, ending):
        (row,) = (row for row in self.rows(kind) if row["name"].endswith(ending))
        return row

    def members(self):
        return sorted(
            row["name"].partition("6443-")[2] for row in self.rows("member") if row["protocol_port"] == 6443
        )

    async def stays_quiet(self):
        """Neither resyncs nor a restart write anything, anywhere."""
        self.cloud.forget()
        written = len(self.kube.writes())
        await self.wait(70)
        await self.restart()
        await self.wait(70)
        assert self.cloud.writes() == []
        assert self.kube.writes()[written:] == []
