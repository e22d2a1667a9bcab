"""kubeadm's configuration for one server."""

import json
from typing import Any

from msgspec import Struct

from moorage.frontends.cluster import tokens
from moorage.frontends.cluster.pki import Keys
from moorage.frontends.cluster.spec import CONTROL_PLANE, Spec

PORT = 6443
GROUP_LABEL = "moorage/group"

_API_VERSION = "kubeadm.k8s.io/v1beta4"


class Boot(Struct, frozen=True, kw_only=True):
    """What one server is told when it is made."""

    spec: Spec
    keys: Keys
    api_addresses: tuple[str, ...]  # the first is the one inside the cluster's network
    token: str
    name: str
    group: str
    address: str
    founder: bool = False  # it runs `kubeadm init`
    join_after: str = ""  # the control plane that goes before it

    @property
    def endpoint(self) -> str:
        return f"{self.api_addresses[0]}:{PORT}"

    def __repr__(self) -> str:
        return f"<Boot {self.name}>"


def configuration(boot: Boot) -> str:
    """In JSON, which is YAML in which nothing that is text can be taken for anything else."""
    documents = [_init(boot), _cluster(boot), _kubelet()] if boot.founder else [_join(boot)]
    return "---\n".join(json.dumps(each, indent=1) + "\n" for each in documents)


def _init(boot: Boot) -> dict[str, Any]:
    token = {
        "token": boot.token,
        "ttl": f"{tokens.FIRST_LIFE}s",
        "usages": ["signing", "authentication"],
        "groups": [tokens.GROUP],
    }
    return {
        "apiVersion": _API_VERSION,
        "kind": "InitConfiguration",
        "bootstrapTokens": [token],
        "localAPIEndpoint": _local_endpoint(boot),
        "nodeRegistration": _registration(boot),
    }


def _cluster(boot: Boot) -> dict[str, Any]:
    spec = boot.spec
    mirror = spec.downloads.kubernetes_images
    return {
        "apiVersion": _API_VERSION,
        "kind": "ClusterConfiguration",
        "clusterName": spec.name,
        "kubernetesVersion": f"v{spec.kubernetes_version}",
        "controlPlaneEndpoint": boot.endpoint,
        "networking": {"podSubnet": spec.network.pod_cidr, "serviceSubnet": spec.network.service_cidr},
        "apiServer": {"certSANs": [*boot.api_addresses, f"api.{spec.name}"]},
        "controllerManager": {"extraArgs": _arguments({"cloud-provider": "external"})},
        **({"imageRepository": mirror} if mirror else {}),
    }


def _kubelet() -> dict[str, Any]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": "systemd",
    }


def _join(boot: Boot) -> dict[str, Any]:
    discovery = {"apiServerEndpoint": boot.endpoint, "token": boot.token, "caCertHashes": [boot.keys.ca_hash]}
    return {
        "apiVersion": _API_VERSION,
        "kind": "JoinConfiguration",
        "discovery": {"bootstrapToken": discovery},
        "nodeRegistration": _registration(boot),
        **(
            {"controlPlane": {"localAPIEndpoint": _local_endpoint(boot)}}
            if boot.group == CONTROL_PLANE
            else {}
        ),
    }


def _local_endpoint(boot: Boot) -> dict[str, Any]:
    return {"advertiseAddress": boot.address, "bindPort": PORT}


def _registration(boot: Boot) -> dict[str, Any]:
    # Without `node-ip`, a Node has no address until the cloud controller runs, which needs a Node to run on.
    flags = {
        "cloud-provider": "external",
        "node-ip": boot.address,
        "node-labels": f"{GROUP_LABEL}={boot.group}",
    }
    return {
        "name": boot.name,
        "criSocket": "unix:///run/containerd/containerd.sock",
        "kubeletExtraArgs": _arguments(flags),
    }


def _arguments(flags: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in flags.items()]
