"""Where servers fetch software from, unless `downloads` in the cluster file names a mirror.

containerd comes from the image's own distribution, and Kubernetes' images from wherever kubeadm takes them.
"""

from moorage.cluster.spec import Spec

_KUBERNETES_PACKAGES = "https://packages.example.org/core:/stable:/v{minor}/deb"
_NETWORKING_MANIFESTS = {
    "flannel": "https://github.com/flannel-io/flannel/releases/download/v0.27.4/kube-flannel.yml",
    "calico": "https://raw.githubusercontent.com/projectcalico/calico/v3.31.0/manifests/calico.yaml",
    "cni": "",  # the user's to install
}


def kubernetes_packages(spec: Spec) -> str:
    """A flat apt repository, with its key in `Release.key`."""
    minor = spec.kubernetes_version.rpartition(".")[0]
    return spec.downloads.kubernetes_packages.rstrip("/") or _KUBERNETES_PACKAGES.format(minor=minor)


def networking_manifest(spec: Spec) -> str:
    return spec.downloads.networking_manifest or _NETWORKING_MANIFESTS[spec.network.networking]
