"""Where servers fetch software from, unless `downloads` in the cluster file names a mirror.

containerd comes from the image's own distribution, and `containerd.py` gives it the registries' mirrors.
"""

from moorage.frontends.cluster.settings.spec import Spec

PYTHON_IMAGE = "docker.io/library/python:3.11-slim"  # runs the cloud controller, unless that has an image

KUBERNETES_RELEASES = "https://dl.k8s.io/release"
CNI_PLUGINS_RELEASES = "https://github.com/containernetworking/plugins/releases/download"
CNI_PLUGINS_ARCHIVE = "v1.8.0/cni-plugins-linux-@ARCH@-v1.8.0.tgz"
FLANNEL = "https://github.com/flannel-io/flannel/releases/download/v0.27.4/kube-flannel.yml"

_NETWORKING_MANIFESTS = {
    "flannel": FLANNEL,
    "calico": "https://raw.githubusercontent.com/projectcalico/calico/v3.31.0/manifests/calico.yaml",
    "cni": "",  # the user's to install
}


def kubernetes(spec: Spec) -> str:
    """Returns the URL of the folder with `ARCH/kubeadm`, `ARCH/kubelet` and `ARCH/kubectl`."""
    releases = spec.downloads.kubernetes_releases.rstrip("/") or KUBERNETES_RELEASES
    return f"{releases}/v{spec.kubernetes_version}/bin/linux"


def cni_plugins(spec: Spec) -> str:
    """Returns the URL of the plugins' archive, with `@ARCH@` for the server's architecture."""
    releases = spec.downloads.cni_plugins_releases.rstrip("/") or CNI_PLUGINS_RELEASES
    return f"{releases}/{CNI_PLUGINS_ARCHIVE}"


def networking_manifest(spec: Spec) -> str:
    """Returns the URL of the CNI's manifest.

    kubenet has none, even if a mirror is named, since that would take its place.
    """
    if spec.network.networking == "kubenet":
        return ""
    return spec.downloads.networking_manifest or _NETWORKING_MANIFESTS[spec.network.networking]
