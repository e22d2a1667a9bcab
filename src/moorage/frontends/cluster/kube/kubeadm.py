"""What kubeadm keeps in the cluster: the settings from which control planes are built, and its two add-ons."""

import re
from collections.abc import Collection

import yaml

from moorage.clients.kube.api import Json
from moorage.clients.kube.objects import CONFIG_MAPS
from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.addons import essentials
from moorage.frontends.cluster.bootstrap import kubeadm
from moorage.frontends.cluster.kube import applying, helper_pods, logs
from moorage.frontends.cluster.kube.client import SYSTEM, ClusterClient
from moorage.frontends.cluster.kube.delivery import DAEMON_SETS
from moorage.frontends.cluster.kube.pods import Pod
from moorage.frontends.cluster.settings.spec import Spec
from moorage.frontends.cluster.state.record import ClusterRecord

_CONFIG_MAP, _KEY = "kubeadm-config", "ClusterConfiguration"
_KUBEADM, _ADMIN = "/usr/local/bin/kubeadm", "/etc/kubernetes/admin.conf"


async def configure(kubernetes: ClusterClient, spec: Spec, record: ClusterRecord, version: str) -> None:
    """Prepares for a control plane of this version. It builds its static Pods from these settings, not its own."""
    api = kubernetes.api

    async def write() -> None:
        stored = await api.fetch(CONFIG_MAPS, SYSTEM, _CONFIG_MAP)
        if not (stored and stored.data and _KEY in stored.data):
            raise NotYet(f"the ConfigMap {SYSTEM}/{_CONFIG_MAP} is not there")
        present = yaml.safe_load(stored.data[_KEY])
        wanted = present | kubeadm.changeable(spec, version, record.addresses)
        if wanted != present:
            text = yaml.safe_dump(wanted, default_style='"')
            await api.patch(CONFIG_MAPS, stored, {"data": {_KEY: text}}, if_unchanged=True)
        await applying.apply(api, essentials.KUBELET_ACCESS)

    await kubernetes.until("kubeadm's settings to be changed", write)


async def upgrade_addons(kubernetes: ClusterClient, hosts: Collection[str], version: str) -> None:
    """Upgrades CoreDNS and kube-proxy, unless the user has removed them. All control planes must have this version.

    A new control plane's kubeadm knows CoreDNS's version, and migrates the Corefile. kube-proxy keeps its settings.
    """
    api = kubernetes.api

    async def change_proxy() -> None:
        if not (daemons := await api.fetch(DAEMON_SETS, SYSTEM, "kube-proxy")):
            return
        first = daemons.spec["template"]["spec"]["containers"][0]
        image = re.sub(r"(:[^/:]+)?(@.*)?$", "", first["image"]) + f":v{version}"
        if image != first["image"]:
            changes = {
                "spec": {"template": {"spec": {"containers": [{"name": first["name"], "image": image}]}}}
            }
            await api.patch(DAEMON_SETS, daemons, changes, strategic=True)

    def succeeded(pod: Pod, output: str) -> None:
        if pod.status.phase != "Succeeded":
            raise NotYet(f"kubeadm said: {logs.excerpt(output, ()).strip()}")

    if await kubernetes.until("CoreDNS", lambda: api.fetch(CONFIG_MAPS.metadata_only(), SYSTEM, "coredns")):
        helper = helper_pods.Helper(api, hosts, "kube-apiserver", _dns_upgrader)
        await helper_pods.run(kubernetes, "CoreDNS to be upgraded", helper, succeeded)
    await kubernetes.until("kube-proxy to be upgraded", change_proxy)


def _dns_upgrader(beside: Pod) -> Json:
    files = {"kubeadm": _KUBEADM, "admin": _ADMIN}
    mounts = {**files, "config": "/config"}
    container = {
        "name": "kubeadm",
        "image": beside.spec.containers[0].image,  # any will do, and this one is on the Node
        "command": [_KUBEADM, "init", "phase", "addon", "coredns", f"--config=/config/{_KEY}"],
        "volumeMounts": [
            {"name": name, "mountPath": path, "readOnly": True} for name, path in mounts.items()
        ],
    }
    volumes = [
        *({"name": name, "hostPath": {"path": path, "type": "File"}} for name, path in files.items()),
        {"name": "config", "configMap": {"name": _CONFIG_MAP}},
    ]
    return helper_pods.manifest(beside, {"containers": [container], "volumes": volumes})
