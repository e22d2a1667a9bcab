"""cloud-init's user data. Users' text enters it as JSON or YAML values or as quoted shell words, never as code."""

import base64
import shlex
from collections.abc import Mapping
from importlib import resources
from typing import Any

import yaml

from moorage.frontends.cluster import containerd, downloads, kubeadm, kubenet
from moorage.frontends.cluster.kubeadm import Boot
from moorage.frontends.cluster.spec import CONTROL_PLANE, Spec
from moorage.frontends.shared.infrastructure.machine import USER_DATA_LIMIT
from moorage.support.errors import UserError

FOLDER = "/etc/moorage"

_MIRROR_CA = "/usr/local/share/ca-certificates/moorage-mirror.crt"

# It keeps Pods from this user data, which Nova serves to the server's address for as long as it lives.
_METADATA_RULE = ("raw", "PREROUTING -d 169.254.169.254 -p tcp --dport 80 -j DROP")

_KUBELET_UNIT = """\
[Unit]
Description=Kubernetes node agent
Wants=network-online.target containerd.service
After=network-online.target containerd.service
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
{firewall}
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml \\
  --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
  $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
"""

_SYSTEM_FILES = {
    "/etc/modules-load.d/kubernetes.conf": "overlay\nbr_netfilter\n",
    "/etc/sysctl.d/99-kubernetes.conf": "net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n",
}


def for_node(boot: Boot, cloud_controller: str) -> str:
    """Only control planes get the keys, and only the founder `cloud_controller`, with its credential."""
    spec = boot.spec
    own = {
        "bootstrap.sh": resources.files(__package__).joinpath("bootstrap.sh").read_text(),
        "settings": _settings(boot),
        "kubeadm.yaml": kubeadm.configuration(boot),
        "containerd.toml": containerd.settings(spec),
    }
    if boot.group == CONTROL_PLANE:
        own |= {f"pki/{name}": pem for name, pem in boot.keys.files().items()}
    if spec.network.routed:
        own["kubenet.json"] = kubenet.template()
    if boot.founder:
        own["cloud-controller.json"] = cloud_controller
    public = _SYSTEM_FILES | containerd.mirror_files(spec)
    public["/etc/systemd/system/kubelet.service"] = _kubelet_unit(boot)
    if spec.downloads.mirror_ca:
        public[_MIRROR_CA] = spec.downloads.mirror_ca
    files = [{"path": path, "permissions": "0644", "content": text} for path, text in public.items()]
    files += [
        {"path": f"{FOLDER}/{name}", "permissions": "0600", "content": text} for name, text in own.items()
    ]
    return _document(spec, boot.name, {"write_files": files, "runcmd": [["bash", f"{FOLDER}/bootstrap.sh"]]})


def for_bastion(spec: Spec, name: str) -> str:
    return _document(spec, name, {})


def _kubelet_unit(boot: Boot) -> str:
    """The firewall's rules come with the kubelet, so that they are back before any Pod after a reboot."""
    rules = [_METADATA_RULE]
    if boot.spec.network.routed:
        rules += kubenet.firewall(boot.spec, control_plane=boot.group == CONTROL_PLANE)
    # Appended, a rule for NAT leaves the first word to kube-proxy and portmap.
    commands = (
        f"iptables -w -t {table} -C {rule} || iptables -w -t {table} {'-A' if table == 'nat' else '-I'} {rule}"
        for table, rule in rules
    )
    return _KUBELET_UNIT.format(firewall="\n".join(f"ExecStartPre=/bin/sh -c '{each}'" for each in commands))


def _settings(boot: Boot) -> str:
    settings = {
        "ACTION": "init" if boot.founder else "join",
        "VERSION": f"v{boot.spec.kubernetes_version}",
        "IMAGES": boot.spec.downloads.kubernetes_images,
        "MIRROR_CA": _MIRROR_CA if boot.spec.downloads.mirror_ca else "",
        "APT_MIRROR": boot.spec.downloads.apt_mirror.rstrip("/"),
        "KUBERNETES": downloads.kubernetes(boot.spec),
        "CNI_PLUGINS": downloads.cni_plugins(boot.spec),
        "NETWORKING_MANIFEST": downloads.networking_manifest(boot.spec),
        "CNI_TEMPLATE": kubenet.TEMPLATE if boot.spec.network.routed else "",
        "ADDRESS": boot.address,
        "POD_CIDR": boot.spec.network.pod_cidr,
        "ENDPOINT": boot.endpoint,
        "TOKEN": boot.token,
        "JOIN_AFTER": boot.join_after,
    }
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items())


# PyYAML can be built without libyaml, which is many times faster.
class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Writes files as blocks, so that whoever debugs a server can read them."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return yaml.ScalarNode(tag, value, style="|" if "\n" in value else style)


def _document(spec: Spec, hostname: str, more: Mapping[str, Any]) -> str:
    config: dict[str, Any] = {"hostname": hostname, "manage_etc_hosts": "localhost", "ssh_pwauth": False}
    if spec.ssh.public_keys:
        config["ssh_authorized_keys"] = list(spec.ssh.public_keys)
    text = "#cloud-config\n" + yaml.dump({**config, **more}, Dumper=_Dumper, sort_keys=False, width=10_000)
    if (size := len(base64.b64encode(text.encode()))) > USER_DATA_LIMIT:
        raise UserError(
            f"the user data of {hostname} takes {size:,} bytes, and Nova's limit is {USER_DATA_LIMIT:,}; "
            "use fewer SSH keys, or a CA file that holds only the cloud's own authority"
        )
    return text
