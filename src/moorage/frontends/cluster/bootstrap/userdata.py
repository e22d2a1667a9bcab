"""cloud-init's user data. Users' text enters it as JSON or YAML values or as quoted shell words, never as code."""

import base64
import shlex
from collections.abc import Mapping, Sequence
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from importlib import resources
from typing import Any

import yaml

from moorage.frontends.cluster.bootstrap import containerd, kubeadm, kubenet, renewal
from moorage.frontends.cluster.bootstrap.kubeadm import ExpectedSnapshot, NodeConfig
from moorage.frontends.cluster.cloud.machines import FIRST_CONTROL_PLANE, Slot
from moorage.frontends.cluster.settings import downloads, node_values
from moorage.frontends.cluster.settings.spec import CONTROL_PLANE, Spec
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.frontends.shared.infrastructure.machine import USER_DATA_LIMIT
from moorage.support.config import yamltext
from moorage.support.errors import UserError

FOLDER = "/etc/moorage"

_MIRROR_CA = "/usr/local/share/ca-certificates/moorage-mirror.crt"

# It keeps Pods from this user data, which Nova serves to the server's address for as long as it lives.
_METADATA_RULE = "PREROUTING -d {} -p tcp --dport 80 -j DROP"
_METADATA = ("169.254.169.254", "fe80::a9fe:a9fe")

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

_SYSCTL = "/etc/sysctl.d/99-kubernetes.conf"
_IPV6_SYSCTL = "net.ipv6.conf.all.forwarding = 1\nnet.bridge.bridge-nf-call-ip6tables = 1\n"
_SYSTEM_FILES = {
    "/etc/modules-load.d/kubernetes.conf": "overlay\nbr_netfilter\n",
    _SYSCTL: "net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n",
}


def runs_init(slot: Slot, record: ClusterRecord) -> bool:
    """Says whether this server runs `kubeadm init`. Only one ever does: a later one of its name joins."""
    return slot == FIRST_CONTROL_PLANE and not record.founded


def for_slot(
    spec: Spec,
    record: ClusterRecord,
    slot: Slot,
    addresses: Sequence[str],
    token: str,
    manifest: str,
    *,
    admitted: bool = True,
    snapshot: ExpectedSnapshot | None = None,
) -> str:
    """Returns the user data of the server that is to fill this slot. `manifest` is the cloud controller's."""
    name, address = slot.name(spec.name), addresses[0]
    if not slot.is_node:
        return for_bastion(spec, name)
    # The first control planes boot together, and queue by themselves. Later ones are made one at a time.
    queued = slot.control_plane and slot.number > 1 and not record.built
    node = NodeConfig(
        spec=spec,
        keys=record.keys,
        api_addresses=record.addresses or (address,),  # a plan is made before the load balancer
        token=token,
        name=name,
        group=slot.group,
        address=address,
        ipv6_address=addresses[-1] if spec.network.ipv6_cidr and addresses[1:] else "",
        runs_init=runs_init(slot, record) or snapshot is not None,
        snapshot=snapshot,
        admitted=admitted,
        join_after=Slot(slot.group, slot.number - 1).name(spec.name) if queued else "",
    )
    return for_node(node, manifest)


def for_node(node: NodeConfig, cloud_controller: str) -> str:
    """Returns a Node's user data.

    Only control planes get the keys, and only the first gets `cloud_controller`, the manifest with the
    credential.
    """
    spec = node.spec
    own = {
        "bootstrap.sh": _packaged("bootstrap.sh"),
        "settings": _settings(node),
        "kubeadm.yaml": kubeadm.configuration(node),
        "containerd.toml": containerd.settings(spec),
    }
    if node.group == CONTROL_PLANE:
        own |= {f"pki/{name}": pem for name, pem in node.keys.files().items()}
        own |= {"certificates.sh": _packaged("certificates.sh"), "renewal.yaml": kubeadm.for_renewal(node)}
    if spec.network.routed:
        own["kubenet.json"] = kubenet.template(spec)
    if node.snapshot:
        own |= {name: _packaged(name) for name in ("restore.sh", "receiver.py")}
        own["pki/receiver.pem"] = node.snapshot.identity.public + node.snapshot.identity.private
    elif node.runs_init:
        own["cloud-controller.json"] = cloud_controller
    public = system_files(spec, control_plane=node.group == CONTROL_PLANE)
    private = {f"{FOLDER}/{name}": text for name, text in own.items()} | spec.kubelet_of(node.group).files
    if node.group == CONTROL_PLANE:
        public |= renewal.units(spec)
        private |= spec.api_server.files
    if spec.downloads.mirror_ca:
        public[_MIRROR_CA] = spec.downloads.mirror_ca
    files = [
        {"path": path, "permissions": mode, "content": text}
        for mode, texts in (("0644", public), ("0600", private))
        for path, text in texts.items()
    ]
    more = {"write_files": files, "runcmd": [["bash", f"{FOLDER}/bootstrap.sh"]]}
    return _document(spec, node.name, more, spec.groups[node.group].user_data)


def for_bastion(spec: Spec, name: str) -> str:
    """Returns user data that gives only a host name and the SSH keys."""
    return _document(spec, name, {})


def system_files(spec: Spec, *, control_plane: bool) -> dict[str, str]:
    """Returns the files for the kernel, the registries' mirrors and the kubelet, by path."""
    unit = _kubelet_unit(spec, control_plane)
    kernel = {_SYSCTL: _SYSTEM_FILES[_SYSCTL] + _IPV6_SYSCTL} if spec.network.ipv6_cidr else {}
    return (
        _SYSTEM_FILES | kernel | containerd.mirror_files(spec) | {"/etc/systemd/system/kubelet.service": unit}
    )


def _kubelet_unit(spec: Spec, control_plane: bool) -> str:
    """Returns the kubelet's unit.

    It sets the firewall's rules, so that after a reboot they are back before any Pod.
    """
    rules = [("raw", _METADATA_RULE.format(each)) for each in _METADATA[: len(spec.network.server_ranges)]]
    if spec.network.routed:
        rules += kubenet.firewall(spec, control_plane=control_plane)
    return _KUBELET_UNIT.format(
        firewall="\n".join(f"ExecStartPre=/bin/sh -c '{_ensured(*each)}'" for each in rules)
    )


def _ensured(table: str, rule: str) -> str:
    """Returns the command that adds a rule unless it is there."""
    program = f"{'ip6tables' if '::' in rule else 'iptables'} -w -t {table}"
    # Appended, a rule for NAT leaves the first word to kube-proxy and portmap.
    return f"{program} -C {rule} || {program} {'-A' if table == 'nat' else '-I'} {rule}"


def _settings(node: NodeConfig) -> str:
    """Returns the shell variables that bootstrap.sh reads."""
    settings = {
        "ACTION": "restore" if node.snapshot else "init" if node.runs_init else "join",
        "NAME": node.name,
        "VERSION": f"v{node.spec.kubernetes_version}",
        "IMAGES": node.spec.downloads.kubernetes_images,
        "MIRROR_CA": _MIRROR_CA if node.spec.downloads.mirror_ca else "",
        "APT_MIRROR": node.spec.downloads.apt_mirror.rstrip("/"),
        "KUBERNETES": downloads.kubernetes(node.spec),
        "CNI_PLUGINS": downloads.cni_plugins(node.spec),
        "CONTAINERD": downloads.containerd(node.spec),
        "CILIUM_CLI": downloads.cilium_cli(node.spec),
        "NETWORKING_MANIFEST": downloads.networking_manifest(node.spec),
        "CNI_TEMPLATE": kubenet.TEMPLATE if node.spec.network.routed else "",
        "ADDRESS": node.address,
        "POD_CIDR": node.spec.network.pod_cidr,
        "ENDPOINT": node.endpoint,
        "TOKEN": node.token,
        "JOIN_AFTER": node.join_after,
    }
    if node.group == CONTROL_PLANE:
        settings["RENEW_BEFORE"] = str(renewal.margin(node.spec, node.name))
    if node.snapshot:
        settings |= {"SNAPSHOT_SUM": node.snapshot.checksum, "SNAPSHOT_SIZE": str(node.snapshot.size)}
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items())


def _packaged(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text()


def _multipart(parts: Sequence[str]) -> str:
    """Returns one document of several. A later cloud-config adds to the first one's lists, and replaces nothing."""
    whole = MIMEMultipart()
    for text in parts:
        subtype = next(type for start, type in node_values.USER_DATA_TYPES.items() if text.startswith(start))
        part = MIMEText(text, subtype)
        part["Merge-Type"] = "list(append)+dict(no_replace,recurse_list)+str()"
        whole.attach(part)
    return whole.as_string()


def _document(spec: Spec, hostname: str, more: Mapping[str, Any], parts: Sequence[str] = ()) -> str:
    config: dict[str, Any] = {"hostname": hostname, "manage_etc_hosts": "localhost", "ssh_pwauth": False}
    if spec.ssh.public_keys:
        config["ssh_authorized_keys"] = list(spec.ssh.public_keys)
    text = "#cloud-config\n" + yaml.dump(
        {**config, **more}, Dumper=yamltext.BlockDumper, sort_keys=False, width=10_000
    )
    text = _multipart([text, *parts]) if parts else text
    if (size := len(base64.b64encode(text.encode()))) > USER_DATA_LIMIT:
        raise UserError(
            f"the user data of {hostname} takes {size:,} bytes, and Nova's limit is {USER_DATA_LIMIT:,}; "
            "use fewer SSH keys, smaller files, or a CA file that holds only the cloud's own authority"
        )
    return text
