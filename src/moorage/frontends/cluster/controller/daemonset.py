"""The DaemonSet that runs the cloud controller on each control plane, from an image or from our own code."""

from typing import Any

from moorage.clients.kube.objects import CONTROL_PLANE_ROLE
from moorage.frontends.cluster.controller import bundle
from moorage.frontends.cluster.settings import node_values
from moorage.frontends.cluster.settings.downloads import PYTHON_IMAGE
from moorage.frontends.cluster.settings.spec import Spec

NAME = "moorage"
NAMESPACE = "kube-system"
LABEL = "app.kubernetes.io/name"

_STORE = "/var/lib/moorage/controller"  # on the Node, and in the containers
_BUNDLE = "/opt/moorage"
_UNPRIVILEGED = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}
ROOT_WITHOUT_PRIVILEGES = {**_UNPRIVILEGED, "runAsNonRoot": False, "runAsUser": 0}

# Until the cloud controller has run, there is neither Pod networking nor cluster DNS.
ON_CONTROL_PLANES = {
    "priorityClassName": "system-cluster-critical",
    "hostNetwork": True,
    "dnsPolicy": "Default",
    "nodeSelector": {CONTROL_PLANE_ROLE: ""},
}


def control_plane_tolerations(spec: Spec) -> list[dict[str, str]]:
    """Returns tolerations of the control planes' own taints, but not of a cordon or an outage."""
    keys = (CONTROL_PLANE_ROLE, *(node_values.split_taint(each)["key"] for each in spec.control_plane.taints))
    return [{"key": key, "operator": "Exists"} for key in keys]


def build(spec: Spec, cluster_id: str) -> dict[str, Any]:
    """Returns the DaemonSet as the cluster file wants it."""
    pod = _pod(spec, cluster_id)
    if not spec.cloud_controller.image:
        _run_from_bundle(spec, pod)
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": NAME, "namespace": NAMESPACE},
        "spec": {
            "selector": {"matchLabels": {LABEL: NAME}},
            "template": {"metadata": {"labels": {LABEL: NAME}}, "spec": pod},
        },
    }


def image(spec: Spec) -> str:
    """Returns the controller's image, which every control plane therefore has."""
    return spec.cloud_controller.image or PYTHON_IMAGE


def origin(spec: Spec) -> str:
    """Names what the controller is to run, for the record and for people."""
    return spec.cloud_controller.image or f"{bundle.installed().code} on {PYTHON_IMAGE}"


def _probe(path: str) -> dict[str, Any]:
    request = {"scheme": "HTTPS", "host": "127.0.0.1", "port": 10258, "path": path}
    return {"httpGet": request, "timeoutSeconds": 5}


def _pod(spec: Spec, cluster_id: str) -> dict[str, Any]:
    routed = spec.network.routed
    container = {
        "name": NAME,
        "image": spec.cloud_controller.image,
        "command": ["moorage", "controller"],
        "args": [
            "--cloud-config=/etc/moorage/cloud.conf",
            f"--cluster-name={spec.name}",
            f"--cluster-id={cluster_id}",
            "--controllers=service,cloud-node,cloud-node-lifecycle" + (",route" if routed else ""),
            *([f"--cluster-cidr={','.join(spec.network.pod_ranges)}"] if routed else ()),
            "--bind-address=127.0.0.1",
        ],
        "livenessProbe": {**_probe("/healthz"), "initialDelaySeconds": 30},
        "readinessProbe": {**_probe("/readyz"), "periodSeconds": 5},
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
        "securityContext": _UNPRIVILEGED,
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/moorage", "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }
    return {
        "serviceAccountName": NAME,
        **ON_CONTROL_PLANES,
        "tolerations": [{"operator": "Exists"}],  # every Node is tainted until it has run
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 1001,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": [
            {"name": "config", "secret": {"secretName": NAME}},
            {"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "16Mi"}},
        ],
    }


def _run_from_bundle(spec: Spec, pod: dict[str, Any]) -> None:
    """Changes the Pod to run the bundle, which an init container installs on the Node."""
    mirrors = {"PYTHON_INDEX": spec.downloads.python_index, "MIRROR_CA": spec.downloads.mirror_ca}
    installer = {
        "name": "install",
        "image": PYTHON_IMAGE,
        "command": ["python", f"{_BUNDLE}/installer.py", f"{_BUNDLE}/code.tar.xz", *_folders()],
        "env": _environment(mirrors),
        # The kubelet makes the folder root's. So the controller, which is not root, cannot change its own code.
        "securityContext": ROOT_WITHOUT_PRIVILEGES,
        "volumeMounts": [
            {"name": "bundle", "mountPath": _BUNDLE, "readOnly": True},
            {"name": "store", "mountPath": _STORE},
        ],
    }
    (container,) = pod["containers"]
    container["image"], container["command"] = PYTHON_IMAGE, ["python", "-m", "moorage", "controller"]
    pod["initContainers"] = [installer]
    pod["volumes"].append({"name": "bundle", "configMap": {"name": bundle.installed().code}})
    use_installed_code(pod)


def use_installed_code(pod: dict[str, Any]) -> None:
    """Lets the Pod's container import what the controller's init container has installed on the Node."""
    (container,) = pod["containers"]
    container["env"] = [
        *container.get("env", ()),
        *_environment({"PYTHONPATH": ":".join(_folders()), "HOME": "/tmp"}),
    ]
    container["volumeMounts"].append({"name": "store", "mountPath": _STORE, "readOnly": True})
    pod["volumes"].append({"name": "store", "hostPath": {"path": _STORE, "type": "DirectoryOrCreate"}})


def _folders() -> list[str]:
    packed = bundle.installed()
    return [f"{_STORE}/{packed.code}", f"{_STORE}/{packed.libraries}"]


def _environment(values: dict[str, str]) -> list[dict[str, str]]:
    """Returns a container's variables. Each $ is doubled, or the kubelet would expand $(NAME)."""
    values = {"PYTHONUNBUFFERED": "1", **values}
    return [{"name": name, "value": value.replace("$", "$$")} for name, value in values.items() if value]
