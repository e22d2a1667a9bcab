"""The provider as a process with the chart's arguments and rights, on a real API server that calls its webhook.

The test plays Cluster API's core.
"""

import base64
import shutil

import yaml

from moorage.frontends.clusterapi.api import conversion
from tests.harness.clusterapi import definitions, manifests
from tests.harness.clusterapi.manifests import CLOUD, MANAGED, SMALL
from tests.harness.e2e import eventually
from tests.harness.openstack.certificates import Authority
from tests.harness.takeover import free_port, kubeconfig_of

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_PLACES = {
    "ServiceAccount": "/api/v1/namespaces/infra/serviceaccounts",
    "ClusterRole": f"{_RBAC}/clusterroles",
    "ClusterRoleBinding": f"{_RBAC}/clusterrolebindings",
}
_ROOTS = {
    "Secret": "api/v1",
    "Image": "apis/openstack.k-orc.cloud/v1alpha1",
    **dict.fromkeys(("Cluster", "Machine"), f"apis/{manifests.CORE}"),
    **dict.fromkeys(("IPAddressClaim", "IPAddress"), f"apis/ipam.{manifests.CORE}"),
    **dict.fromkeys(("OpenStackServer", "OpenStackFloatingIPPool"), f"apis/{manifests.ALPHA}"),
}


class Installed:
    def __init__(self, kube, moorage, folder, crds):
        self.kube, self._moorage, self._folder = kube, moorage, folder
        self._port, authority = free_port(), Authority(folder)
        shutil.copy(authority.issue("webhook").rename(folder / "tls.crt"), folder / "tls.key")
        client = {
            "url": f"https://127.0.0.1:{self._port}/convert",
            "caBundle": base64.b64encode(authority.pem.encode()).decode(),
        }
        webhook = {
            "strategy": "Webhook",
            "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client},
        }
        converted = (
            {
                **each,
                "spec": each["spec"] | ({"conversion": webhook} if len(each["spec"]["versions"]) > 1 else {}),
            }
            for each in crds
        )
        definitions.install(kube.api, [*converted, *definitions.neighbours()])
        kube.api.post("/api/v1/namespaces", {"metadata": {"name": "infra"}})
        for kind, path in _PLACES.items():
            kube.api.post(path, definitions.chart().one(kind))
        self._kubeconfig = kubeconfig_of(kube, folder / "kubeconfig", "moorage", "infra")

    def start(self, *flags, settings=""):
        conf = self._folder / "cloud.conf"
        conf.write_text(f"[Moorage]\npoll-interval=500ms\n{settings}\n")
        container = definitions.chart().container
        return self._moorage(
            *container["command"][1:],
            *container["args"],
            f"--kubeconfig={self._kubeconfig}",
            f"--cloud-config={conf}",
            f"--webhook-cert-dir={self._folder}",
            f"--webhook-port={self._port}",
            "--bind-address=127.0.0.1",
            "--secure-port=0",
            "--leader-elect=false",
            *flags,
        )


class Tenant:
    """A namespace with the cluster `demo`. Its manifests are written in `version`, and read in the newest there is."""

    def __init__(self, kube, project, version="v1beta2", *, newest="v1beta2", auth=None):
        self.api, self.project, self.namespace = kube.api, project, project.name
        self.version, self.newest = version, newest
        self.api.post("/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        self.create(self._secret(auth or project.auth))

    def path(self, kind, name="", version=None):
        root = _ROOTS.get(kind, f"apis/{conversion.GROUP}/{version or self.newest}")
        plural = kind.lower() + ("es" if kind.endswith("s") else "s")
        return f"/{root}/namespaces/{self.namespace}/{plural}/{name}".rstrip("/")

    def create(self, found):
        path = self.path(found["kind"], version=self.version) + "?fieldValidation=Strict"
        return eventually(lambda: self._created(path, found), "the webhook to listen")

    def _created(self, path, found):
        reply = self.api.request("POST", path, found)
        assert "conversion webhook" not in str(reply.body), reply.body
        if reply.status != 201:
            raise RuntimeError(reply.body)
        return reply.body

    def _secret(self, auth):
        kind = {} if "password" in auth else {"auth_type": "v3applicationcredential"}
        cloud = {"auth": {"auth_url": self.project.auth_url, **auth}, **kind}
        text = yaml.safe_dump({"clouds": {"openstack": cloud}})
        # CAPO's scripts write one newline for a cloud that has no private CA.
        return manifests.secret("cloud", {"clouds.yaml": text, "cacert": "\n"}, self.namespace)

    def use(self, auth):
        self.api.patch(self.path("Secret", "cloud"), {"data": self._secret(auth)["data"]})

    def add_cluster(self, **spec):
        owner = self.create(manifests.cluster("demo", self.namespace))
        spec = {
            **MANAGED,
            "identityRef": CLOUD,
            "managedSubnets": [{"cidr": "127.6.0.0/24"}],
            "externalNetwork": {"id": self.project.external_network_id},
            **spec,
        }
        self.create(manifests.infrastructure(owner, spec, self.version))

    def provisioned(self):
        """Waits for the cluster, and passes the news on as the core would."""
        self.until(lambda: manifests.provisioned(self.cluster()))
        status = {"initialization": {"infrastructureProvisioned": True}}
        self.api.patch(self.path("Cluster", "demo"), {"status": status})
        return self.cluster()

    def add_template(self):
        self.create(manifests.template(self.api.get(self.path("Cluster", "demo")), "md", SMALL, self.version))

    def add_machines(self, *names, **spec):
        for name in names:
            placed = {"control_plane": "cp" in name, "namespace": self.namespace, "failureDomain": "nova"}
            owner = self.create(manifests.machine(name, "demo", **placed))
            self.create(manifests.secret(name, {"value": f"#cloud-config\n# {name}"}, self.namespace))
            self.create(manifests.infrastructure(owner, SMALL | spec, self.version))

    def listed(self, kind):
        return {each["metadata"]["name"]: each for each in self.api.get(self.path(kind))["items"]}

    def cluster(self, version=None):
        return self.api.get(self.path("OpenStackCluster", "demo", version))

    def until(self, check):
        try:
            return eventually(check, timeout=600)  # one wait may span thirty writes
        except AssertionError as error:
            found = self.listed("OpenStackCluster") | self.listed("OpenStackMachine")
            raise AssertionError({name: manifests.condition(each) for name, each in found.items()}) from error

    def says(self, reason):
        self.until(lambda: manifests.condition(self.cluster()).get("reason") == reason)

    def serving(self, *names):
        """Waits until these are all the machines, each is provisioned, and the control plane are the members."""

        def machines():
            found = self.listed("OpenStackMachine")
            return (
                sorted(found) == sorted(names) and all(map(manifests.provisioned, found.values())) and found
            )

        self.until(machines)
        self.until(lambda: sorted(self.members()) == [name for name in names if "cp" in name])
        return machines()

    def members(self):
        """{machine: address}"""
        octavia = self.project.api.octavia
        (pool,) = octavia.get("/pools")["pools"]
        found = octavia.get(f"/pools/{pool['id']}/members")["members"]
        return {each["name"].partition("6443-")[2]: each["address"] for each in found}

    def delete_everything(self):
        """The Secret first, as deleting the namespace may."""
        for kind in ("Secret", "OpenStackCluster", "OpenStackMachine"):
            for name in self.listed(kind):
                self.api.delete(self.path(kind, name))

    def is_left_with_nothing(self):
        self.until(lambda: not any(map(self.listed, ("OpenStackCluster", "OpenStackMachine", "Secret"))))
        assert self.project.leftovers() == []
