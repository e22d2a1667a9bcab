"""The parts of a Pod that runs etcdctl on a control plane."""

from collections.abc import Mapping, Sequence
from typing import Any

from moorage.frontends.cluster.controller.daemonset import ROOT_WITHOUT_PRIVILEGES

LOCAL = "https://127.0.0.1:2379"
SNAPSHOT = "/snapshot/etcd.db"

_PKI = "/etc/kubernetes/pki/etcd"
_SCRATCH = {"name": "snapshot", "mountPath": "/snapshot"}

PKI_VOLUME = {"name": "pki", "hostPath": {"path": _PKI, "type": "Directory"}}


def container(image: str, arguments: Sequence[str], endpoint: str = LOCAL) -> dict[str, Any]:
    """Returns the container. Its Pod needs the host's network and `PKI_VOLUME`."""
    login = [
        f"--cacert={_PKI}/ca.crt",
        f"--cert={_PKI}/healthcheck-client.crt",
        f"--key={_PKI}/healthcheck-client.key",
    ]
    return {
        "name": "etcdctl",
        "image": image,
        "command": ["etcdctl", f"--endpoints={endpoint}", *login, *arguments],
        "securityContext": ROOT_WITHOUT_PRIVILEGES,
        "volumeMounts": [{"name": "pki", "mountPath": _PKI, "readOnly": True}],
    }


def with_snapshot(image: str, main: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the containers and volumes of a Pod whose `main` container finds a new snapshot at `SNAPSHOT`."""
    saver = container(image, ["snapshot", "save", SNAPSHOT])
    saver["volumeMounts"].append(_SCRATCH)
    mounts = [*main.get("volumeMounts", ()), _SCRATCH]
    return {
        "initContainers": [saver],
        "containers": [{**main, "securityContext": ROOT_WITHOUT_PRIVILEGES, "volumeMounts": mounts}],
        "volumes": [PKI_VOLUME, {"name": "snapshot", "emptyDir": {}}],
    }
