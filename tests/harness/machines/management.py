"""A management cluster on booted machines: the real clusterctl, cert-manager, Cluster API, ORC and CAPO.

The folder that `SETTING` names holds their builds:

clusterctl        the program
repository/       clusterctl's local repositories of cert-manager and of the providers below, with one version each.
                  CAPO's has its templates too
orc.yaml          ORC's manifest
images/NAME:TAG   the static program of each image that those name, without the registry
variants/         what kustomize builds from each of CAPO's end-to-end variants, such as default.yaml
"""

import base64
import json
import os
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import pytest
import yaml

from moorage.sandbox import install
from tests import ROOT
from tests.harness.cluster.keys import PUBLIC_KEY
from tests.harness.clusterapi import manifests
from tests.harness.e2e import eventually
from tests.harness.machines import image, publishing
from tests.harness.machines.cluster import BootedCluster

SETTING = "MOORAGE_UPSTREAM_CLUSTER_API"
needs_upstream = pytest.mark.skipif(SETTING not in os.environ, reason=f"{SETTING} names no folder of builds")

VERSION = metadata.version("moorage")
REPOSITORY = "registry.example/moorage"
_PROVIDERS = {
    "cluster-api": ("cluster-api", "CoreProvider"),
    "bootstrap-kubeadm": ("kubeadm", "BootstrapProvider"),
    "control-plane-kubeadm": ("kubeadm", "ControlPlaneProvider"),
    "infrastructure-openstack": ("openstack", "InfrastructureProvider"),
    "infrastructure-moorage": ("moorage", "InfrastructureProvider"),
}


def upstream():
    return Path(os.environ[SETTING])


class Repository:
    """What clusterctl installs from: upstream's providers and `make release`, with their images in the mirror."""

    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder
        self.dist = folder / "dist"
        shutil.copytree(upstream() / "repository", self.dist)
        publishing.publish(sandbox.path, f"moorage:{VERSION}", image.build(self.dist, "release"))
        for program in (upstream() / "images").rglob("*:*"):
            publishing.publish_program(sandbox.path, str(program.relative_to(upstream() / "images")), program)
        providers = [
            {"name": name, "type": type, "url": self._url(label)}
            for label, (name, type) in _PROVIDERS.items()
        ]
        (certificates,) = self.dist.glob("cert-manager/*/cert-manager.yaml")
        settings = {
            "providers": providers,
            "cert-manager": {"url": str(certificates), "version": certificates.parent.name},
        }
        (folder / "cluster-api").mkdir()
        (folder / "cluster-api/clusterctl.yaml").write_text(yaml.safe_dump(settings))

    def _url(self, label):
        (components,) = self.dist.glob(f"{label}/*/*-components.yaml")
        return str(components)

    def add_patch_release(self):
        """Adds the same release again under the next number, and returns that."""
        series, _, patch = VERSION.rpartition(".")
        later, versions = f"{series}.{int(patch) + 1}", self.dist / "infrastructure-moorage"
        components = (
            shutil.copytree(versions / f"v{VERSION}", versions / f"v{later}")
            / "infrastructure-components.yaml"
        )
        components.write_text(components.read_text().replace(f"}}:{VERSION}", f"}}:{later}"))
        publishing.publish(self.sandbox.path, f"moorage:{later}", self.dist / "moorage.tar")
        return later


class Management:
    """Runs a user's commands against one cluster."""

    def __init__(self, cluster, repository):
        self.cluster, self._repository = cluster, repository
        self.kubectl, self.get = cluster.kubectl, cluster.get

    def shell(self, script, **variables):
        environment = {
            "PATH": os.pathsep.join([str(upstream()), str(install.program("kubectl").parent), os.defpath]),
            "HOME": str(self.cluster.folder),
            "KUBECONFIG": str(self.cluster.kubeconfig),
            "XDG_CONFIG_HOME": str(self._repository.folder),
            "CLUSTERCTL_DISABLE_VERSIONCHECK": "true",
            "CLUSTER_TOPOLOGY": "true",
            "EXP_KUBEADM_BOOTSTRAP_FORMAT_IGNITION": "true",
            "MOORAGE_IMAGE_REPOSITORY": REPOSITORY,
            **variables,
        }
        command = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(
            command, env=environment, cwd=self.cluster.folder, capture_output=True, text=True, timeout=1200
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def follow_manual(self, heading):
        """Runs the first block of commands below this heading of the manual."""
        section = (ROOT / "docs/from-capo.md").read_text().partition(f"# {heading}\n")[2]
        self.shell(re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1])

    def install_orc(self):
        self.kubectl("apply", "--server-side", f"--filename={upstream() / 'orc.yaml'}")


class Tenant:
    """A project, and a namespace with the cluster `demo`."""

    def __init__(self, management, project, namespace):
        self.management, self.project, self.namespace = management, project, namespace
        management.kubectl("create", "namespace", namespace)
        project.api.nova.post("/os-keypairs", {"keypair": {"name": "key", "public_key": PUBLIC_KEY}})
        cloud = {"auth": {"auth_url": project.auth_url, **project.auth}}
        self.variables = {
            "OPENSTACK_CLOUD": "openstack",
            "OPENSTACK_CLOUD_YAML_B64": base64.b64encode(
                json.dumps({"clouds": {"openstack": cloud}}).encode()
            ).decode(),
            "OPENSTACK_EXTERNAL_NETWORK_ID": project.external_network_id,
            "OPENSTACK_CONTROL_PLANE_MACHINE_FLAVOR": "small",
            "OPENSTACK_NODE_MACHINE_FLAVOR": "small",
            "OPENSTACK_IMAGE_NAME": "blank",
            "OPENSTACK_SSH_KEY_NAME": "key",
            "KUBERNETES_VERSION": "v1.34.3",
            "CONTROL_PLANE_MACHINE_COUNT": "1",
            "WORKER_MACHINE_COUNT": "1",
        }

    def kubectl(self, *arguments, stdin=""):
        return self.management.kubectl(f"--namespace={self.namespace}", *arguments, stdin=stdin)

    def list(self, kinds):
        return json.loads(self.kubectl("get", kinds, "--output=json"))["items"]

    def apply(self, *objects):
        self.kubectl("apply", "--filename=-", stdin=yaml.safe_dump_all(objects))

    def generate(self, source, **variables):
        """Returns the objects that `clusterctl generate cluster` makes of a template."""
        command = f"clusterctl generate cluster demo --target-namespace {self.namespace} {source}"
        return list(yaml.safe_load_all(self.management.shell(command, **self.variables | variables)))

    def add_pooled_server(self):
        """Adds a pool, and a server that stands alone with an address from it."""
        identity = {"identityRef": {"name": "demo-cloud-config", "cloudName": "openstack"}}
        spec = {**identity, "floatingIPPoolRef": manifests.POOL, "sshKeyName": "key"}
        self.apply(
            manifests.pool(namespace=self.namespace, **identity),
            manifests.server("alone", self.project.network_id, self.namespace, **spec),
        )

    def until(self, check, timeout=900):
        try:
            return eventually(check, timeout=timeout, longest_pause=4)  # each look starts a kubectl
        except AssertionError as error:
            found = self.list("cluster-api")
            said = [
                (each["kind"], each["metadata"]["name"], manifests.condition(each).get("message"))
                for each in found
            ]
            raise AssertionError([each for each in said if each[2]]) from error

    def is_available(self):
        (cluster,) = self.list("clusters")
        return manifests.condition(cluster, "Available").get("status") == "True"

    def is_ready(self):
        """Whether each object that Moorage serves has its word that it is ready."""
        found = self.list("openstackclusters,openstackmachines,openstackservers,openstackfloatingippools")
        served = [
            each for each in found if each["kind"] != "OpenStackServer" or each["metadata"]["name"] == "alone"
        ]
        return served and all(
            manifests.condition(each).get("status") == "True"
            and "moorage/ledger" in each["metadata"]["annotations"]
            for each in served
        )

    def provision_without_nodes(self):
        """Waits for every Machine's server. Cluster API gives workers no user data before a control plane runs."""
        self.apply(manifests.secret("nothing", {"value": "#cloud-config"}, self.namespace))
        unchecked = "machineset.cluster.x-k8s.io/skip-preflight-checks=All"
        bootstrap = json.dumps({"spec": {"bootstrap": {"dataSecretName": "nothing"}}})

        def all_have_servers():
            deployments, machines = self.list("machinedeployments"), self.list("machines")
            wanted = 1 + sum(each["spec"]["replicas"] for each in deployments)
            if len(machines) < wanted:
                self.kubectl("annotate", "--overwrite", "machinedeployments,machinesets", "--all", unchecked)
            for each in machines:
                is_worker = "cluster.x-k8s.io/control-plane" not in each["metadata"]["labels"]
                if is_worker and "dataSecretName" not in each["spec"]["bootstrap"]:
                    self.kubectl(
                        "patch", "machine", each["metadata"]["name"], "--type=merge", "--patch", bootstrap
                    )
            return deployments and sum("providerID" in each["spec"] for each in machines) == wanted

        self.until(all_have_servers)

    def workload(self, folder):
        """The cluster itself, for kubectl."""
        cluster = BootedCluster(self.management.cluster.sandbox, "demo", folder, self.project)
        cluster.kubeconfig.write_text(
            self.management.shell(f"clusterctl get kubeconfig demo --namespace {self.namespace}")
        )
        return cluster

    def deletion_leaves_nothing(self, but=()):
        self.kubectl("delete", "clusters,openstackfloatingippools", "--all", "--wait=false")
        self.kubectl("delete", "openstackserver", "alone", "--ignore-not-found", "--wait=false")
        kinds = "clusters,openstackclusters,openstackservers,openstackfloatingippools,ipaddressclaims,ipaddresses.ipam"
        self.until(lambda: not self.list(kinds))
        assert sorted(self.project.leftovers()) == sorted(but)
