"""Where servers fetch software from, unless `downloads` in the cluster file names a mirror.

`containerd.py` writes the registries' mirrors.
"""

from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.settings.spec import Spec

PYTHON_IMAGE = "docker.io/library/python:3.11-slim"  # runs the cloud controller, unless that has an image

KUBERNETES_RELEASES = "https://dl.k8s.io/release"
CNI_PLUGINS_RELEASES = "https://github.com/containernetworking/plugins/releases/download"
CNI_PLUGINS_ARCHIVE = "v1.8.0/cni-plugins-linux-@ARCH@-v1.8.0.tgz"
FLANNEL = "https://github.com/flannel-io/flannel/releases/download/v0.27.4/kube-flannel.yml"
CONTAINERD_RELEASES = "https://github.com/containerd/containerd/releases/download"
CILIUM_CLI = "https://github.com/cilium/cilium-cli/releases/download/v0.19.7/cilium-linux-@ARCH@.tar.gz"

_CONTAINERD = "2.3.9"
_NEEDS_CONTAINERD_2 = 36  # this minor version of Kubernetes, and later ones

_NETWORKING_MANIFESTS = {
    "flannel": FLANNEL,
    "calico": "https://raw.githubusercontent.com/projectcalico/calico/v3.31.0/manifests/calico.yaml",
    "cilium": "",  # it publishes none, and its own program installs it
    "cni": "",  # the user's to install
}


def kubernetes(spec: Spec) -> str:
    """Returns the URL of the folder with `ARCH/kubeadm`, `ARCH/kubelet` and `ARCH/kubectl`."""
    return f"{_kubernetes_releases(spec)}/v{spec.kubernetes_version}/bin/linux"


def newest_patch(spec: Spec, minor: int) -> str:
    """Returns the URL of the file that names the newest release of a minor version."""
    return f"{_kubernetes_releases(spec)}/stable-1.{minor}.txt"


def _kubernetes_releases(spec: Spec) -> str:
    return spec.downloads.kubernetes_releases.rstrip("/") or KUBERNETES_RELEASES


def containerd(spec: Spec) -> str:
    """Returns the URL of containerd's archive, or nothing where the distribution's own containerd 1.x serves."""
    needed = values.minor(spec.kubernetes_version) >= _NEEDS_CONTAINERD_2
    if not (version := spec.containerd_version or (_CONTAINERD if needed else "")):
        return ""
    releases = spec.downloads.containerd_releases.rstrip("/") or CONTAINERD_RELEASES
    return f"{releases}/v{version}/containerd-{version}-linux-@ARCH@.tar.gz"


def cilium_cli(spec: Spec) -> str:
    """Returns the URL of Cilium's installer, if that is what installs the Pod network."""
    return CILIUM_CLI if spec.network.networking == "cilium" and not networking_manifest(spec) else ""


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
