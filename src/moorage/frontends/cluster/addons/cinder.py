"""Upstream's Cinder CSI driver, and its StorageClass.

The controller runs on a control plane with the cloud controller's credential. The Nodes' part needs none.
"""

from collections.abc import Mapping
from typing import Any

from moorage.frontends.cluster.addons.manifests import Document
from moorage.frontends.cluster.controller import daemonset, manifest
from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.settings.spec import Spec, StorageSettings

DRIVER = "cinder.csi.openstack.org"
CLASS = "cinder"
DEFAULT = "storageclass.kubernetes.io/is-default-class"  # an annotation

_NAME = "moorage-cinder"
_META = {"name": _NAME, "namespace": daemonset.NAMESPACE}
# By Kubernetes' minor version; others take the nearest. Before 1.33, the Nodes' part wanted a credential.
_RELEASES = {33: "1.33.1", 34: "1.34.1", 35: "1.35.0", 36: "1.36.0"}
_SIDECARS = {
    "csi-provisioner": "5.3.0",
    "csi-attacher": "4.10.0",
    "csi-resizer": "1.14.0",
    "csi-node-driver-registrar": "2.15.0",
}
_SOCKET = "/csi/csi.sock"
_SOCKET_MOUNT = {"name": "socket", "mountPath": "/csi"}
_SETTINGS_MOUNT = {"name": "settings", "mountPath": "/etc/cinder", "readOnly": True}
_SETTINGS_VOLUME = {"name": "settings", "configMap": {"name": _NAME}}
_KUBELET = "/var/lib/kubelet"

_READ = ["get", "list", "watch"]
_EVERYWHERE = (
    ("", ["persistentvolumes"], [*_READ, "create", "patch", "delete"]),
    ("", ["persistentvolumeclaims"], [*_READ, "update"]),
    ("", ["persistentvolumeclaims/status"], ["patch"]),
    ("", ["nodes", "pods"], _READ),
    ("", ["events"], ["list", "watch", "create", "update", "patch"]),
    ("storage.k8s.io", ["storageclasses", "csinodes", "volumeattributesclasses"], _READ),
    ("storage.k8s.io", ["volumeattachments"], [*_READ, "patch"]),
    ("storage.k8s.io", ["volumeattachments/status"], ["patch"]),
)
_IN_ITS_NAMESPACE = (("coordination.k8s.io", ["leases"], [*_READ, "create", "update", "delete"]),)


def driver(spec: Spec, settings: StorageSettings, kubernetes_version: str, cluster: str) -> list[Document]:
    """Returns the driver's objects. It writes `cluster` into the metadata of each volume that it makes."""
    release = _RELEASES[min(_RELEASES, key=lambda minor: abs(minor - values.minor(kubernetes_version)))]
    image = f"registry.k8s.io/provider-os/cinder-csi-plugin:v{release}"
    conf = f"[BlockStorage]\nignore-volume-az = {str(settings.ignore_zones).lower()}\n"
    objects = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": _META},
        *manifest.rights(_NAME, _EVERYWHERE, _IN_ITS_NAMESPACE),
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": _META, "data": {"storage.conf": conf}},
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSIDriver",
            "metadata": {"name": DRIVER},
            "spec": {"attachRequired": True, "podInfoOnMount": True, "volumeLifecycleModes": ["Persistent"]},
        },
        _workload("Deployment", "controller", _controller(spec, image, cluster), conf),
        _workload("DaemonSet", "node", _node(image), conf),
    ]
    return [Document.of(each) for each in objects]


def storage_class(settings: StorageSettings, *, default: bool) -> Document:
    """Returns the class. A volume is made only once its Pod has a Node, and so in that one's zone."""
    parameters = {"type": settings.volume_type, "availability": settings.zone}
    return Document.of(
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": CLASS, "annotations": {DEFAULT: str(default).lower()}},
            "provisioner": DRIVER,
            "parameters": {key: value for key, value in parameters.items() if value},
            "allowVolumeExpansion": True,
            "volumeBindingMode": "WaitForFirstConsumer",
        }
    )


def _workload(kind: str, part: str, pod: Mapping[str, Any], conf: str) -> dict[str, Any]:
    labels = {daemonset.LABEL: f"{_NAME}-{part}"}
    # The driver reads its settings only as it starts, so a change has to replace its Pods.
    template = {"metadata": {"labels": labels, "annotations": {"moorage/settings": conf}}, "spec": pod}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {**_META, "name": f"{_NAME}-{part}"},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }


def _sidecar(name: str, *arguments: str) -> dict[str, Any]:
    return {
        "name": name,
        "image": f"registry.k8s.io/sig-storage/{name}:v{_SIDECARS[name]}",
        "args": [f"--csi-address={_SOCKET}", *arguments],
        "securityContext": daemonset.ROOT_WITHOUT_PRIVILEGES,
        "volumeMounts": [_SOCKET_MOUNT],
    }


def _plugin(image: str, *arguments: str) -> dict[str, Any]:
    settings = "--cloud-config=/etc/cinder/storage.conf"
    return {
        "name": "cinder-csi-plugin",
        "image": image,
        "command": ["/bin/cinder-csi-plugin"],
        "args": [f"--endpoint=unix:/{_SOCKET}", *arguments, settings],
        "volumeMounts": [_SOCKET_MOUNT, _SETTINGS_MOUNT],
    }


def _controller(spec: Spec, image: str, cluster: str) -> dict[str, Any]:
    login = "--cloud-config=/etc/moorage/cloud.conf"
    plugin = _plugin(image, "--provide-node-service=false", f"--cluster={cluster}", login)
    plugin["securityContext"] = daemonset.ROOT_WITHOUT_PRIVILEGES
    plugin["volumeMounts"].append({"name": "cloud", "mountPath": "/etc/moorage", "readOnly": True})
    common = ("--leader-election", "--timeout=3m")
    return {
        **daemonset.ON_CONTROL_PLANES,
        "tolerations": daemonset.control_plane_tolerations(spec),
        "serviceAccountName": _NAME,
        "containers": [
            plugin,
            _sidecar("csi-provisioner", *common, "--default-fstype=ext4", "--extra-create-metadata"),
            _sidecar("csi-attacher", *common, "--default-fstype=ext4"),
            _sidecar("csi-resizer", *common, "--handle-volume-inuse-error=false"),
        ],
        "volumes": [
            {"name": "socket", "emptyDir": {}},
            {"name": "cloud", "secret": {"secretName": daemonset.NAME}},
            _SETTINGS_VOLUME,
        ],
    }


def _node(image: str) -> dict[str, Any]:
    plugin = _plugin(image, "--provide-controller-service=false")
    plugin["securityContext"] = {"privileged": True}  # it formats and mounts disks
    plugin["volumeMounts"] += [
        {"name": "kubelet", "mountPath": _KUBELET, "mountPropagation": "Bidirectional"},
        {"name": "devices", "mountPath": "/dev", "mountPropagation": "HostToContainer"},
    ]
    folder = f"{_KUBELET}/plugins/{DRIVER}"
    registrar = _sidecar("csi-node-driver-registrar", f"--kubelet-registration-path={folder}/csi.sock")
    registrar["volumeMounts"].append({"name": "registry", "mountPath": "/registration"})
    paths = {
        "socket": folder,
        "registry": f"{_KUBELET}/plugins_registry",
        "kubelet": _KUBELET,
        "devices": "/dev",
    }
    return {
        "priorityClassName": "system-node-critical",
        "hostNetwork": True,  # it asks the metadata service for its server's id and zone
        "automountServiceAccountToken": False,
        "tolerations": [{"operator": "Exists"}],
        "containers": [plugin, registrar],
        "volumes": [
            *(
                {"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
                for name, path in paths.items()
            ),
            _SETTINGS_VOLUME,
        ],
    }
