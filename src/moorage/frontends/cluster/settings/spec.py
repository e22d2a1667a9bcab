"""What a cluster file says. An attribute is its key in camel case, and carries the function that checks it.

The manual's reference is written from the attributes and their comments.
"""

import ipaddress
import itertools
from collections.abc import Iterator
from typing import Annotated as Key

from msgspec import Struct, field, json

from moorage.frontends.cluster.settings import node_values, values
from moorage.frontends.cluster.settings.values import number, one_of, sized_cidr
from moorage.model.marks import digest

VERSION = 1
CONTROL_PLANE = "control-plane"
BASTION = "bastion"
ANYWHERE = "0.0.0.0/0"
API_PORT = 6443
MOST_SERVERS = 500
A_YEAR = "8760h"

Text = Key[str, values.text]
Cidrs = tuple[Key[str, values.cidr], ...]
Path = tuple[str, ...]  # of keys, from the top of the file


class SettingError(Exception):
    """A problem with the setting at `path`. Its text continues a sentence that begins with that name."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(problem)
        self.path = path


class FileSection(Struct, frozen=True, kw_only=True, rename="camel"):
    """A mapping in the cluster file."""


class ComponentSettings(FileSection, frozen=True, kw_only=True):
    """What a program on the servers is given beyond kubeadm's and our own settings."""

    # Flags, by their names.
    extra_args: dict[Key[str, node_values.argument], Text] = field(default_factory=dict)
    # Texts by their paths, with mode 0600. The API server's, and the folder of `audit-log-path`, are mounted into its
    # Pod.
    files: dict[Key[str, node_values.file_path], Key[str, node_values.content]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return "<ComponentSettings>"  # a file may be a secret


class ApiServerSettings(ComponentSettings, frozen=True, kw_only=True):
    # Further names for its certificate, beside the API's addresses and `api.NAME`.
    cert_sans: tuple[Key[str, values.host], ...] = ()


class GroupSettings(FileSection, frozen=True, kw_only=True):
    """A group of like servers."""

    count: Key[int, number(0, MOST_SERVERS)] = 1  # how many servers
    size: Text = ""  # a flavor; otherwise the smallest with 2 vCPUs, 2 GiB and a 10 GiB disk
    image: Text = ""  # otherwise the cluster's
    zones: tuple[Text, ...] = ()  # otherwise the cluster's
    volume_size: Key[int, number(0, 65536)] = 0  # GiB of a root volume; 0 boots from the flavor's disk
    volume_type: Text = ""  # otherwise Cinder's default. With a type, the size is 40 by default
    # Of the Nodes. Those that a kubelet may not set, such as `node-role.kubernetes.io/*`, come once a command has
    # waited for the Node.
    labels: dict[Key[str, node_values.label_key], Key[str, node_values.label_value]] = field(
        default_factory=dict
    )
    taints: tuple[Key[str, node_values.taint], ...] = ()  # such as `gpu=yes:NoSchedule`
    security_groups: tuple[Text, ...] = ()  # beside the cluster's own
    # Scripts, `#cloud-config` and `#cloud-boothook` texts. Scripts run before the bootstrap, and a cloud-config adds
    # to ours.
    user_data: tuple[Key[str, node_values.user_data], ...] = ()
    kubelet: ComponentSettings = field(default_factory=ComponentSettings)  # over the cluster's


class WorkerSettings(GroupSettings, frozen=True, kw_only=True):
    max_surge: Key[int, number(1, MOST_SERVERS)] = 1  # how many servers a rollout adds at a time


class ControlPlaneSettings(GroupSettings, frozen=True, kw_only=True):
    count: Key[int, values.control_planes] = 1  # 1, 3 or 5
    # Of the certificates that kubeadm makes.
    certificate_lifetime: Key[str, values.certificate_lifetime] = A_YEAR


class NetworkSettings(FileSection, frozen=True, kw_only=True):
    cidr: Key[str, sized_cidr(8, 28)] = "10.0.0.0/16"  # the servers' subnet
    pod_cidr: Key[str, sized_cidr(8, 22)] = "10.244.0.0/16"  # of which each Node takes a /24
    service_cidr: Key[str, sized_cidr(12, 24)] = "10.96.0.0/12"  # the range of cluster IPs
    ipv6_cidr: Key[str, values.ipv6_cidr(64, 64)] = ""  # a /64, which makes the cluster dual stack
    ipv6_pod_cidr: Key[str, values.ipv6_cidr(48, 62)] = "fd00:10:244::/48"  # with dual stack
    ipv6_service_cidr: Key[str, values.ipv6_cidr(108, 120)] = "fd00:10:96::/112"  # with dual stack
    # `flannel`, `calico`, `cilium`, `kubenet` or `cni`.
    networking: Key[str, one_of("flannel", "calico", "cilium", "kubenet", "cni")] = "flannel"
    topology: Key[str, one_of("private", "public")] = "private"  # `public` gives each server a floating IP
    node_port_access: Cidrs = ()  # ranges that may reach the node ports, beside the cluster's subnet

    @property
    def routed(self) -> bool:
        """Whether Pods' packets cross the cloud's router as they are, with no tunnel."""
        return self.networking == "kubenet"

    @property
    def server_ranges(self) -> tuple[str, ...]:
        return self._in_use(self.cidr, self.ipv6_cidr)

    @property
    def pod_ranges(self) -> tuple[str, ...]:
        return self._in_use(self.pod_cidr, self.ipv6_pod_cidr)

    @property
    def service_ranges(self) -> tuple[str, ...]:
        return self._in_use(self.service_cidr, self.ipv6_service_cidr)

    def _in_use(self, ipv4: str, ipv6: str) -> tuple[str, ...]:
        return (ipv4, ipv6) if self.ipv6_cidr else (ipv4,)


class ApiSettings(FileSection, frozen=True, kw_only=True):
    load_balancer_type: Key[str, values.balancer_type] = "public"  # `internal` has no floating IP
    access: Cidrs = (ANYWHERE,)  # ranges that may reach the API


class SshSettings(FileSection, frozen=True, kw_only=True):
    public_keys: tuple[Key[str, values.ssh_public_key], ...] = ()  # without one, port 22 is closed
    access: Cidrs = (ANYWHERE,)  # ranges that may use SSH
    bastion: Key[bool, values.switch] = False  # a server of its own for SSH, of the control planes' size


class OpenStackSettings(FileSection, frozen=True, kw_only=True):
    network: Text = ""  # an existing one, which gets the cluster's subnet
    subnet: Text = ""  # an existing one with a router, for all zones. Its range replaces `network.cidr`
    utility_subnet: Text = ""  # an existing one for the bastion
    external_network: Text = ""  # otherwise the only one
    # For the router's address. To choose among several takes the role `admin`, by Neutron's policy.
    external_subnet: Text = ""
    floating_subnet: Text = ""  # for floating IPs that are made from now on
    dns_servers: tuple[Key[str, values.address], ...] = ()  # otherwise the cloud's
    # Otherwise the cloud's default for the API and amphora for Services, or the cloud's only provider.
    octavia_provider: Text = ""


class ControllerSettings(FileSection, frozen=True, kw_only=True):
    image: Key[str, values.controller_image] = ""  # without one, a stock Python image runs our code
    cloud_config: Text = ""  # a cloud.conf whose application credential it uses, instead of a new one


class StorageSettings(FileSection, frozen=True, kw_only=True):
    """The driver that gives claims their volumes, and its default StorageClass."""

    # `cinder`, `none`, or `auto` for Cinder's if the cloud has that.
    driver: Key[str, one_of("auto", "cinder", "none")] = "auto"
    volume_type: Text = ""  # of new volumes; otherwise Cinder's default
    zone: Text = ""  # Cinder's, for new volumes; otherwise the Node's
    # Any server can attach any volume. It holds by itself if Cinder lacks a zone of the servers.
    ignore_zones: Key[bool, values.switch] = False


class BackupSettings(FileSection, frozen=True, kw_only=True):
    # Between scheduled backups, which need a state in an object store; 0 is never.
    interval: Key[str, values.backup_interval] = "15m"
    retention_days: Key[int, number(1, 3650)] = 90  # for how long backups are kept


class DownloadSettings(FileSection, frozen=True, kw_only=True):
    """The mirrors from which servers fetch software. An empty one stands for the publisher's own."""

    # Has `vVERSION/bin/linux/ARCH/` with `kubeadm`, `kubelet` and `kubectl`, each with its `.sha256`.
    kubernetes_releases: Key[str, values.url] = ""
    # Has `v1.8.0/cni-plugins-linux-ARCH-v1.8.0.tgz` and its `.sha256`.
    cni_plugins_releases: Key[str, values.url] = ""
    # Has `vVERSION/containerd-VERSION-linux-ARCH.tar.gz` and its `.sha256sum`.
    containerd_releases: Key[str, values.url] = ""
    # A repository, for only those images that `kubeadm config images list` names.
    kubernetes_images: Key[str, values.container_image] = ""
    # Installs the Pod network of a new cluster; otherwise Flannel 0.27.4, Calico 3.31.0 or Cilium 1.19.5.
    networking_manifest: Key[str, values.url] = ""
    # Each `URL` for all registries, or `REGISTRY=URL`. containerd tries a registry's own mirrors, then those for all,
    # then the registry. `/v2` is appended unless the URL has it.
    registry_mirrors: tuple[Key[str, values.registry_mirror], ...] = ()
    # Has `dists/` and `pool/` of the image's distribution, component `main`. It replaces the image's sources, which
    # move to `/etc/apt/sources.replaced`. `-updates` and `-security` are looked for under `URL` and `URL-security`,
    # and left out if they are missing.
    apt_mirror: Key[str, values.url] = ""
    # A simple index with the wheels of the cloud controller's `controller-requirements.txt`, unless that has an
    # image.
    python_index: Key[str, values.url] = ""
    # The text of a CA, which each Node then trusts for every host, as does the cloud controller's pip.
    mirror_ca: Key[str, values.certificates] = ""


class Spec(FileSection, frozen=True, kw_only=True):
    """The whole cluster file."""

    version: Key[int, number(1, VERSION)] = VERSION  # of the file's format
    name: Key[str, values.cluster_name] = ""  # it cannot change
    kubernetes_version: Key[str, values.kubernetes_version] = "1.34.3"  # from 1.31 to 1.37
    # A 2.x; otherwise the distribution's, and from Kubernetes 1.36 on 2.3.9.
    containerd_version: Key[str, values.containerd_version] = ""
    image: Text = ""  # otherwise the only Debian or Ubuntu image, or the only image
    zones: tuple[Text, ...] = ()  # over which each group is spread; otherwise the first
    control_plane: ControlPlaneSettings = field(default_factory=ControlPlaneSettings)
    node_groups: dict[Key[str, values.group_name], WorkerSettings] = field(default_factory=dict)
    api_server: ApiServerSettings = field(default_factory=ApiServerSettings)
    kubelet: ComponentSettings = field(default_factory=ComponentSettings)
    network: NetworkSettings = NetworkSettings()
    api: ApiSettings = ApiSettings()
    ssh: SshSettings = SshSettings()
    openstack: OpenStackSettings = OpenStackSettings()
    cloud_controller: ControllerSettings = ControllerSettings()
    storage: StorageSettings = StorageSettings()
    backups: BackupSettings = BackupSettings()
    # Manifests, as URLs or as paths on the machine that runs the command.
    addons: tuple[Key[str, values.manifest_location], ...] = ()
    downloads: DownloadSettings = DownloadSettings()

    @property
    def groups(self) -> dict[str, GroupSettings]:
        """Every group of servers, the control plane first."""
        bastion = {BASTION: GroupSettings(size=self.control_plane.size)} if self.ssh.bastion else {}
        return {CONTROL_PLANE: self.control_plane, **self.node_groups, **bastion}

    def zones_of(self, group: str) -> tuple[str, ...]:
        return self.groups[group].zones or self.zones

    def kubelet_of(self, group: str) -> ComponentSettings:
        """Returns the cluster's settings for the kubelet, with the group's laid over them."""
        own = self.groups[group].kubelet
        return ComponentSettings(
            extra_args=self.kubelet.extra_args | own.extra_args, files=self.kubelet.files | own.files
        )

    def server_settings(self, group: str) -> str:
        """Returns a digest of what a group's servers are given when they are made, but for Kubernetes' version.

        Servers carry it, so it is a stored format: a setting that is at its default must add nothing.
        """
        own, kubelet, api = self.groups[group], self.kubelet_of(group), self.api_server
        optional: dict[str, object] = {}
        if group != BASTION:
            optional = {"volumeType": own.volume_type, "userData": own.user_data}
            optional |= {"labels": own.labels, "taints": own.taints, "containerd": self.containerd_version}
            optional |= {"kubeletArgs": kubelet.extra_args, "kubeletFiles": kubelet.files}
        if group == CONTROL_PLANE:
            lifetime = self.control_plane.certificate_lifetime
            optional |= {"apiArgs": api.extra_args, "apiFiles": api.files, "certSans": api.cert_sans}
            optional |= {"certificateLifetime": "" if lifetime == A_YEAR else lifetime}
        given = (own.image or self.image, own.size, own.volume_size, self.ssh.public_keys)
        chosen = sorted((key, value) for key, value in optional.items() if value)
        return digest(json.encode((*given, *chosen), order="deterministic").decode(), 12)

    def fixed(self) -> dict[str, str]:
        """Returns the settings that a cluster keeps for life, since its servers were set up with them."""
        both = bool(self.network.ipv6_cidr)
        return {
            "network.cidr": self.network.cidr,
            "network.podCidr": self.network.pod_cidr,
            "network.serviceCidr": self.network.service_cidr,
            "network.ipv6Cidr": self.network.ipv6_cidr,
            "network.ipv6PodCidr": self.network.ipv6_pod_cidr if both else "",
            "network.ipv6ServiceCidr": self.network.ipv6_service_cidr if both else "",
            "network.networking": self.network.networking,
            "api.loadBalancerType": self.api.load_balancer_type,
            "openstack.network": self.openstack.network,
            "openstack.subnet": self.openstack.subnet,
            "openstack.utilitySubnet": self.openstack.utility_subnet,
            "openstack.externalNetwork": self.openstack.external_network,
            "openstack.octaviaProvider": self.openstack.octavia_provider,
            "cloudController.cloudConfig": self.cloud_controller.cloud_config,
        }


def path_of(group: str) -> Path:
    """Returns where in the file a group's settings are. The bastion takes the control plane's."""
    return ("controlPlane",) if group in (CONTROL_PLANE, BASTION) else ("nodeGroups", group)


def contradictions(spec: Spec) -> Iterator[SettingError]:
    """Yields the errors that are in no single value. `kubeadm config validate` lets overlapping ranges by."""
    network = spec.network
    given = {"cidr": network.cidr, "podCidr": network.pod_cidr, "serviceCidr": network.service_cidr}
    if network.ipv6_cidr:
        given |= {
            "ipv6Cidr": network.ipv6_cidr,
            "ipv6PodCidr": network.ipv6_pod_cidr,
            "ipv6ServiceCidr": network.ipv6_service_cidr,
        }
        yield from _against_ipv6(spec)
    ranges = {key: ipaddress.ip_network(text) for key, text in given.items() if text}
    for one, other in itertools.combinations(ranges, 2):
        if ranges[one].version == ranges[other].version and ranges[one].overlaps(ranges[other]):
            problem = f"({ranges[one]}) overlaps network.{other} ({ranges[other]}); move one of them"
            yield SettingError(("network", one), problem)

    servers = sum(group.count for group in spec.groups.values())
    nodes = servers - spec.ssh.bastion
    if servers > MOST_SERVERS:
        yield SettingError(("nodeGroups",), f"make {servers} servers in all, and the limit is {MOST_SERVERS}")
    if servers + 8 > ranges["cidr"].num_addresses:  # the router, DHCP and the load balancer take some
        yield SettingError(("network", "cidr"), f"is too small for {servers} servers; choose a wider range")
    if nodes > ranges["podCidr"].num_addresses // 256:
        yield SettingError(("network", "podCidr"), f"is too small for {nodes} Nodes, which take a /24 each")

    if spec.openstack.utility_subnet and not spec.openstack.subnet:
        yield SettingError(("openstack", "utilitySubnet"), "needs an existing subnet for the Nodes too")
    yield from _clashing_arguments(spec)
    if not spec.api.access:
        yield SettingError(
            ("api", "access"), f"is empty; name the ranges that may reach the API, or {ANYWHERE}"
        )
    if spec.ssh.bastion and not spec.ssh.public_keys:
        yield SettingError(("ssh", "bastion"), "needs an SSH public key, or nobody could log in to it")
    if spec.ssh.bastion and network.topology == "public":
        yield SettingError(
            ("ssh", "bastion"), "needs the private topology; public servers are reached directly"
        )


def _against_ipv6(spec: Spec) -> Iterator[SettingError]:
    network, path = spec.network, ("network", "ipv6Cidr")
    if network.networking not in ("kubenet", "cni"):
        yield SettingError(
            path, f"needs the networking kubenet or cni, since {network.networking} is set up for IPv4"
        )
    if spec.openstack.subnet:
        yield SettingError(
            path, "needs the cluster's own subnets, and openstack.subnet names an existing one"
        )
    if not (network.ipv6_pod_cidr and network.ipv6_service_cidr):
        yield SettingError(path, "needs network.ipv6PodCidr and network.ipv6ServiceCidr")


def _clashing_arguments(spec: Spec) -> Iterator[SettingError]:
    kubelets: dict[Path, ComponentSettings] = {("kubelet",): spec.kubelet}
    kubelets |= {(*path_of(name), "kubelet"): group.kubelet for name, group in spec.groups.items()}
    checks = [(path, each, node_values.kubelet_objection) for path, each in kubelets.items()]
    for path, settings, objection in (*checks, (("apiServer",), spec.api_server, node_values.api_objection)):
        for name, value in settings.extra_args.items():
            if problem := objection(name, value):
                yield SettingError((*path, "extraArgs", name), problem)
