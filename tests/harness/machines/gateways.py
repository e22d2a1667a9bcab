"""The Gateway controller beside a cluster on booted machines, with the rights that the chart gives it."""

import shutil
import tempfile
from pathlib import Path

import yaml

from moorage.frontends.gateway.settings import DEFAULT_IMAGE
from moorage.sandbox import debian
from moorage.sandbox.inside import namespaces
from moorage.sandbox.mirror import layers
from moorage.sandbox.mirror.running import PUBLISHED
from tests.harness.deploy import Rendered
from tests.harness.e2e import Process
from tests.harness.gateway.manifests import namespace
from tests.harness.machines import publishing


def publish_haproxy(sandbox):
    """Gives the mirror Debian's HAProxy under the stock image's name, with that image's stop signal."""
    with namespaces.entered(publishing.FIRST_NETWORK):
        packages = debian.extracted("haproxy", "trixie", ["haproxy=3.0.*", "busybox"])
    store = publishing.Store(sandbox.path / PUBLISHED / "registry")
    with tempfile.TemporaryDirectory() as work:
        tree = Path(work)
        for folder in ("usr/lib/x86_64-linux-gnu", "usr/lib64"):
            unused = shutil.ignore_patterns("gconv", "perl*")
            shutil.copytree(packages / folder, tree / folder, symlinks=True, ignore=unused)
        for name in ("lib", "lib64"):
            (tree / name).symlink_to(f"usr/{name}")
        (tree / "bin").mkdir()
        shutil.copy(packages / "usr/sbin/haproxy", tree / "bin")
        shutil.copy(packages / "usr/bin/busybox", tree / "bin/sleep")
        settings = {"Env": [f"PATH={layers.PATH}"], "StopSignal": "SIGUSR1"}
        store.add_image(DEFAULT_IMAGE, [store.add_layer(tree)], settings)


def start_controller(cluster, settings="", flags=()):
    """Installs the chart but for its Deployment, and returns the `Process` that runs in its place."""
    with namespaces.entered(publishing.FIRST_NETWORK):  # Helm may have to be installed
        chart = Rendered(controllers=["gateway"], clusterID=f"moorage-cluster/{cluster.name}")
    objects = [each for each in chart.objects if each["kind"] not in ("Deployment", "PodDisruptionBudget")]
    cluster.apply(namespace("infra"), *objects)

    kubeconfig = yaml.safe_load(cluster.kubeconfig.read_text())
    token = cluster.kubectl("create", "token", "moorage", "--namespace=infra", "--duration=24h")
    kubeconfig["users"][0]["user"] = {"token": token.strip()}
    (cluster.folder / "gateway.kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    [subnet] = cluster.project.api.neutron.get("/subnets", name=cluster.name)["subnets"]
    credentials = cluster.project.cloud_conf.read_text().partition("[LoadBalancer]")[0]
    conf = f"{credentials}[LoadBalancer]\nsubnet-id={subnet['id']}\n[Moorage]\n{settings}\n"
    (cluster.folder / "gateway.conf").write_text(conf)
    cluster.gateway_flags = (
        f"--cloud-config={cluster.folder / 'gateway.conf'}",
        f"--kubeconfig={cluster.folder / 'gateway.kubeconfig'}",
        f"--cluster-id=moorage-cluster/{cluster.name}",
        "--controllers=gateway",
    )
    words = ["controller", *cluster.gateway_flags, "--leader-elect=false", "--secure-port=0", *flags]
    return Process(words, {}, cluster.folder / "gateway-controller")
