"""Writes kubeadm's configuration for one server."""

import json
import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from moorage.clients.kube.objects import CONTROL_PLANE_ROLE, EXCLUDED
from moorage.frontends.cluster.settings import node_values, values
from moorage.frontends.cluster.settings.spec import API_PORT, CONTROL_PLANE, Spec
from moorage.frontends.cluster.state import tokens
from moorage.frontends.cluster.state.pki import Keys
from moorage.support.certificates import Pair

GROUP_LABEL = "moorage/group"
JOINING = "moorage-joining"  # the value of `EXCLUDED` until a command has seen the Node work

_API_VERSION = "kubeadm.k8s.io/v1beta4"


class ExpectedSnapshot(Struct, frozen=True):
    """The compressed snapshot that a control plane is to restore, and the certificate with which it receives that."""

    checksum: str
    size: int
    identity: Pair


class NodeConfig(Struct, frozen=True, kw_only=True):
    """All that one server is told when it is made."""

    spec: Spec
    keys: Keys
    api_addresses: tuple[str, ...]  # the first is the one inside the cluster's network
    token: str
    name: str
    group: str
    address: str
    ipv6_address: str = ""
    runs_init: bool = False  # it runs `kubeadm init`
    snapshot: ExpectedSnapshot | None = None  # from which it does so
    join_after: str = ""  # the control plane that goes before it
    admitted: bool = True  # to the Services' load balancers

    @property
    def endpoint(self) -> str:
        """The address and port at which Nodes reach the API."""
        return f"{self.api_addresses[0]}:{API_PORT}"

    def __repr__(self) -> str:
        return f"<NodeConfig {self.name}>"


def configuration(node: NodeConfig) -> str:
    """Returns the documents for `kubeadm init` or `kubeadm join`."""
    return _stream([_init(node), _cluster(node), _kubelet()] if node.runs_init else [_join(node)])


def for_renewal(node: NodeConfig) -> str:
    """Returns the settings with which kubeadm renews certificates, and need ask neither the cluster nor the routes."""
    local = {
        "apiVersion": _API_VERSION,
        "kind": "InitConfiguration",
        "localAPIEndpoint": _local_endpoint(node),
    }
    return _stream([local, _cluster(node)])


def _stream(documents: Sequence[Mapping[str, Any]]) -> str:
    """Returns the documents in JSON, which is YAML in which no text can be taken for a number or a switch."""
    return "---\n".join(json.dumps(each, indent=1) + "\n" for each in documents)


def changeable(spec: Spec, version: str, api_addresses: Sequence[str]) -> dict[str, Any]:
    """Returns the part of the ClusterConfiguration that can differ from one control plane to its replacement."""
    api, mirror = spec.api_server, spec.downloads.kubernetes_images
    volumes = [{"hostPath": path, "readOnly": True, "pathType": "File"} for path in api.files]
    if (log := api.extra_args.get("audit-log-path", "")).startswith("/"):
        volumes.append({"hostPath": posixpath.dirname(log), "pathType": "DirectoryOrCreate"})
    return {
        "kubernetesVersion": f"v{version}",
        "apiServer": {
            "certSANs": list(dict.fromkeys((*api_addresses, f"api.{spec.name}", *api.cert_sans))),
            "extraArgs": _arguments(api.extra_args),
            "extraVolumes": [
                {"name": f"moorage-{index}", "mountPath": each["hostPath"], **each}
                for index, each in enumerate(volumes)
            ],
        },
        "certificateValidityPeriod": spec.control_plane.certificate_lifetime,
        # A new kubelet must not reach an older API server through the load balancer. From 1.33 that is the default.
        "featureGates": {"ControlPlaneKubeletLocalMode": True} if values.minor(version) < 33 else {},
        **({"imageRepository": mirror} if mirror else {}),
    }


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
    return {
        "apiVersion": _API_VERSION,
        "kind": "ClusterConfiguration",
        "clusterName": spec.name,
        "controlPlaneEndpoint": node.endpoint,
        "networking": {
            "podSubnet": ",".join(spec.network.pod_ranges),
            "serviceSubnet": ",".join(spec.network.service_ranges),
        },
        "controllerManager": {"extraArgs": _arguments({"cloud-provider": "external"})},
        **changeable(spec, spec.kubernetes_version, node.api_addresses),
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
    group = node.spec.groups[node.group]
    labels = {key: value for key, value in group.labels.items() if node_values.kubelet_may_set(key)}
    labels = {GROUP_LABEL: node.group, **labels}
    # A Node becomes a member as soon as it has an address, which is before it can forward anything.
    if node.group == CONTROL_PLANE:
        labels[EXCLUDED] = ""  # as kubeadm does, but only at the end of its run
    elif not node.admitted:
        labels[EXCLUDED] = JOINING
    taints = [node_values.split_taint(each) for each in group.taints]
    if taints and node.group == CONTROL_PLANE:  # kubeadm adds its own only to an absent list
        taints.append({"key": CONTROL_PLANE_ROLE, "effect": "NoSchedule"})
    # Without `node-ip`, a Node has no address until the cloud controller runs, which needs a Node to run on.
    flags = {
        "cloud-provider": "external",
        "node-ip": ",".join(filter(None, (node.address, node.ipv6_address))),
        "node-labels": ",".join(f"{key}={value}" for key, value in labels.items()),
        **node.spec.kubelet_of(node.group).extra_args,
    }
    return {
        "name": node.name,
        "criSocket": "unix:///run/containerd/containerd.sock",
        "kubeletExtraArgs": _arguments(flags),
        **({"taints": taints} if taints else {}),
    }


def _arguments(flags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in flags.items()]
