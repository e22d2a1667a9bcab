"""containerd's files on a Node: its settings, and the mirrors of registries."""

import json
import re
from urllib.parse import urlsplit

from moorage.frontends.cluster.bootstrap import kubenet
from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.settings.spec import Spec

_HOSTS = "/etc/containerd/certs.d"
# Early releases of containerd 1.6 ignore `_default`, so the registries that a cluster pulls from are named too.
_USUAL = ("_default", "registry.k8s.io", "docker.io", "ghcr.io", "quay.io")

# Debian's own file looks for CNI plugins elsewhere, and neither it nor Ubuntu's uses the kubelet's cgroup driver.
_SETTINGS = """\
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "@PAUSE@"
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "{hosts}"
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/opt/cni/bin"
conf_dir = "/etc/cni/net.d"
conf_template = "{template}"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
SystemdCgroup = true
"""


def settings(spec: Spec) -> str:
    """Returns config.toml, in which the bootstrap script fills in the pause image."""
    return _SETTINGS.format(hosts=_HOSTS, template=kubenet.TEMPLATE if spec.network.routed else "")


def mirror_files(spec: Spec) -> dict[str, str]:
    """Returns each registry's hosts.toml by its path. Its own mirrors come before those that serve all."""
    mirrors = [values.split_mirror(each) for each in spec.downloads.registry_mirrors]
    general = [url for registry, url in mirrors if not registry]
    registries = [registry for registry, _ in mirrors if registry]
    if general:
        kubernetes = spec.downloads.kubernetes_images
        registries += [
            *_USUAL,
            _registry_of(spec.cloud_controller.image),
            _registry_of(f"{kubernetes}/pause"),
        ]
    files = {}
    for registry in registries:
        urls = [url for served, url in mirrors if served == registry] + general
        files[f"{_HOSTS}/{registry}/hosts.toml"] = "".join(map(_host, dict.fromkeys(urls)))
    return files


def _registry_of(image: str) -> str:
    host, slash, _ = image.partition("/")
    return host if slash and re.search(r"[.:]|^localhost$", host) else "docker.io"


def _host(url: str) -> str:
    # containerd appends /v2 to a path, which is wrong for a proxy whose projects lie below /v2.
    whole = "override_path = true\n" if "/v2/" in urlsplit(url).path.rstrip("/") else ""
    return f'[host.{json.dumps(url)}]\ncapabilities = ["pull", "resolve"]\n{whole}'
