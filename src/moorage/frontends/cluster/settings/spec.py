"""What a cluster file says. An attribute is its key in camel case, and carries the function that checks it."""

import ipaddress
import itertools
from collections.abc import Iterator
from typing import Annotated as Key

from msgspec import Struct, field, json

from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.settings.values import number, one_of, sized_cidr
from moorage.model.marks import digest

VERSION = 1
CONTROL_PLANE = "control-plane"
BASTION = "bastion"
ANYWHERE = "0.0.0.0/0"
API_PORT = 6443
MOST_SERVERS = 500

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


class GroupSettings(FileSection, frozen=True, kw_only=True):
    """A group of like servers."""

    count: Key[int, number(0, MOST_SERVERS)] = 1
    size: Text = ""  # a flavor
    image: Text = ""  # if not the cluster's
    zones: tuple[Text, ...] = ()  # if not the cluster's
    volume_size: Key[int, number(0, 65536)] = 0  # GiB of a root volume; 0 boots from the flavor's disk


class ControlPlaneSettings(GroupSettings, frozen=True, kw_only=True):
    count: Key[int, values.control_planes] = 1


class NetworkSettings(FileSection, frozen=True, kw_only=True):
    cidr: Key[str, sized_cidr(8, 28)] = "10.0.0.0/16"
    pod_cidr: Key[str, sized_cidr(8, 22)] = "10.244.0.0/16"
    service_cidr: Key[str, sized_cidr(12, 24)] = "10.96.0.0/12"
    networking: Key[str, one_of("flannel", "calico", "kubenet", "cni")] = "flannel"
    topology: Key[str, one_of("private", "public")] = "private"

    @property
    def routed(self) -> bool:
        """Whether Pods' packets cross the cloud's router as they are, with no tunnel."""
        return self.networking == "kubenet"


class ApiSettings(FileSection, frozen=True, kw_only=True):
    load_balancer_type: Key[str, one_of("public", "internal")] = "public"
    access: Cidrs = (ANYWHERE,)


class SshSettings(FileSection, frozen=True, kw_only=True):
    public_keys: tuple[Key[str, values.ssh_public_key], ...] = ()
    access: Cidrs = (ANYWHERE,)  # of no effect without a key
    bastion: Key[bool, values.switch] = False


class OpenStackSettings(FileSection, frozen=True, kw_only=True):
    network: Text = ""  # an existing one, which gets the cluster's subnet
    external_network: Text = ""
    external_subnet: Text = ""
    floating_subnet: Text = ""
    dns_servers: tuple[Key[str, values.address], ...] = ()
    octavia_provider: Text = ""


class ControllerSettings(FileSection, frozen=True, kw_only=True):
    image: Key[str, values.controller_image] = ""  # without one, a stock Python image runs our code
    cloud_config: Text = ""  # a cloud.conf whose application credential it uses, instead of a new one


class DownloadSettings(FileSection, frozen=True, kw_only=True):
    """The mirrors from which servers fetch software. An empty one stands for the publisher's own."""

    kubernetes_releases: Key[str, values.url] = ""
    cni_plugins_releases: Key[str, values.url] = ""
    kubernetes_images: Key[str, values.container_image] = ""
    networking_manifest: Key[str, values.url] = ""
    registry_mirrors: tuple[Key[str, values.registry_mirror], ...] = ()
    apt_mirror: Key[str, values.url] = ""  # the folder that holds dists/ and pool/
    python_index: Key[str, values.url] = ""
    mirror_ca: Key[str, values.certificates] = ""


class Spec(FileSection, frozen=True, kw_only=True):
    """The whole cluster file."""

    version: Key[int, number(1, VERSION)] = VERSION
    name: Key[str, values.cluster_name] = ""
    kubernetes_version: Key[str, values.kubernetes_version] = "1.34.3"
    image: Text = ""
    zones: tuple[Text, ...] = ()
    control_plane: ControlPlaneSettings = ControlPlaneSettings()
    node_groups: dict[Key[str, values.group_name], GroupSettings] = field(default_factory=dict)
    network: NetworkSettings = NetworkSettings()
    api: ApiSettings = ApiSettings()
    ssh: SshSettings = SshSettings()
    openstack: OpenStackSettings = OpenStackSettings()
    cloud_controller: ControllerSettings = ControllerSettings()
    downloads: DownloadSettings = DownloadSettings()

    @property
    def groups(self) -> dict[str, GroupSettings]:
        """Every group of servers, the control plane first."""
        bastion = {BASTION: GroupSettings(size=self.control_plane.size)} if self.ssh.bastion else {}
        return {CONTROL_PLANE: self.control_plane, **self.node_groups, **bastion}

    def server_settings(self, group: str) -> str:
        """Returns a digest of what a group's servers are given when they are made, and never again."""
        own = self.groups[group]
        given = (own.image or self.image, own.size, own.volume_size, self.ssh.public_keys)
        return digest(json.encode(given).decode(), 12)

    def fixed(self) -> dict[str, str]:
        """Returns the settings that a cluster keeps for life, since its servers were set up with them."""
        return {
            "kubernetesVersion": self.kubernetes_version,
            "network.cidr": self.network.cidr,
            "network.podCidr": self.network.pod_cidr,
            "network.serviceCidr": self.network.service_cidr,
            "network.networking": self.network.networking,
            "api.loadBalancerType": self.api.load_balancer_type,
            "openstack.network": self.openstack.network,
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
    ranges = {key: ipaddress.IPv4Network(text) for key, text in given.items()}
    for one, other in itertools.combinations(ranges, 2):
        if ranges[one].overlaps(ranges[other]):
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
