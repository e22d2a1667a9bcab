"""Writes kubeadm's configuration for one server."""

import json
from typing import Any

from msgspec import Struct

from moorage.frontends.cluster.settings.spec import API_PORT, CONTROL_PLANE, Spec
from moorage.frontends.cluster.state import tokens
from moorage.frontends.cluster.state.pki import Keys

GROUP_LABEL = "moorage/group"

_API_VERSION = "kubeadm.k8s.io/v1beta4"


class NodeConfig(Struct, frozen=True, kw_only=True):
    """All that one server is told when it is made."""

    spec: Spec
    keys: Keys
    api_addresses: tuple[str, ...]  # the first is the one inside the cluster's network
    token: str
    name: str
    group: str
    address: str
    runs_init: bool = False  # it runs `kubeadm init`
    join_after: str = ""  # the control plane that goes before it

    @property
    def endpoint(self) -> str:
        """The address and port at which Nodes reach the API."""
        return f"{self.api_addresses[0]}:{API_PORT}"

    def __repr__(self) -> str:
        return f"<Boot {self.name}>"


def configuration(node: NodeConfig) -> str:
    """Returns the documents for `kubeadm init` or `kubeadm join`.

    They are JSON, which is YAML in which no text can be taken for a number or a switch.
    """
    documents = [_init(node), _cluster(node), _kubelet()] if node.runs_init else [_join(node)]
    return "---\n".join(json.dumps(each, indent=1) + "\n" for each in documents)


def _init(node: NodeConfig) -> dict[str, Any]:
    token = {
        "token": node.token,
        "ttl": f"{tokens.FIRST_LIFE}s",
        "usages": ["signing", "authentication"],
        "groups": [tokens.GROUP],
    }
    return {
        "apiVersion": _API_VERSION,
        "kind": "InitConfiguration",
        "bootstrapTokens": [token],
        "localAPIEndpoint": _local_endpoint(node),
        "nodeRegistration": _registration(node),
    }


def _cluster(node: NodeConfig) -> dict[str, Any]:
    spec = node.spec
    mirror = spec.downloads.kubernetes_images
    return {
        "apiVersion": _API_VERSION,
        "kind": "ClusterConfiguration",
        "clusterName": spec.name,
        "kubernetesVersion": f"v{spec.kubernetes_version}",
        "controlPlaneEndpoint": node.endpoint,
        "networking": {"podSubnet": spec.network.pod_cidr, "serviceSubnet": spec.network.service_cidr},
        "apiServer": {"certSANs": [*node.api_addresses, f"api.{spec.name}"]},
        "controllerManager": {"extraArgs": _arguments({"cloud-provider": "external"})},
        **({"imageRepository": mirror} if mirror else {}),
    }


def _kubelet() -> dict[str, Any]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": "systemd",
    }


def _join(node: NodeConfig) -> dict[str, Any]:
    discovery = {"apiServerEndpoint": node.endpoint, "token": node.token, "caCertHashes": [node.keys.ca_hash]}
    return {
        "apiVersion": _API_VERSION,
        "kind": "JoinConfiguration",
        "discovery": {"bootstrapToken": discovery},
        "nodeRegistration": _registration(node),
        **(
            {"controlPlane": {"localAPIEndpoint": _local_endpoint(node)}}
            if node.group == CONTROL_PLANE
            else {}
        ),
    }


def _local_endpoint(node: NodeConfig) -> dict[str, Any]:
    return {"advertiseAddress": node.address, "bindPort": API_PORT}


def _registration(node: NodeConfig) -> dict[str, Any]:
    # Without `node-ip`, a Node has no address until the cloud controller runs, which needs a Node to run on.
    flags = {
        "cloud-provider": "external",
        "node-ip": node.address,
        "node-labels": f"{GROUP_LABEL}={node.group}",
    }
    return {
        "name": node.name,
        "criSocket": "unix:///run/containerd/containerd.sock",
        "kubeletExtraArgs": _arguments(flags),
    }


def _arguments(flags: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in flags.items()]
