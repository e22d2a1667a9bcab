"""The flags that the commands of `moorage cluster` share."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.frontends.cluster.commands.runner import Runner

AT_MOST = "30m"

Name = Annotated[str | None, Parameter(help="The cluster's name, such as a.example.com.")]
Yes = Annotated[bool, Parameter(alias="-y", help="Carry the plan out. Without this, the cloud is only read.")]
Wait = Annotated[
    str, Parameter(help="How long to wait for the Nodes, the cloud controller and DNS; 0 skips that.")
]
Timeout = Annotated[
    str,
    Parameter(help="How long any one stage, the draining of one Node, or the wait for the lock may take."),
]
Filenames = Annotated[
    list[str] | None,
    Parameter(
        alias="-f",
        allow_leading_hyphen=True,
        help="A cluster file, or kOps's Cluster and InstanceGroups; - is the standard input.",
    ),
]
SkipBackup = Annotated[bool, Parameter(help="Take no snapshot of etcd before the control planes change.")]
Many = list[str] | None  # repeated, or separated by commas


def split(given: Many) -> list[str]:
    return [part for each in given or () for part in each.split(",")]


@Parameter(name="*", group="Credentials and state")
@dataclasses.dataclass(kw_only=True)
class Place:
    """Parameters
    ----------
    state
        A folder, swift://CONTAINER or s3://BUCKET. Otherwise $MOORAGE_STATE, $KOPS_STATE_STORE or
        ~/.local/state/moorage/clusters.
    cloud_config
        A cloud.conf. Without it and --os-cloud, the OS_* variables are used.
    os_cloud
        An entry of clouds.yaml to take the credentials from.
    """

    state: str | None = None
    cloud_config: Path | None = None
    os_cloud: str | None = None

    def runner(self, command: str, timeout: str = AT_MOST, *, quiet: bool = False) -> "Runner":
        from moorage.frontends.cluster.commands import arguments
        from moorage.frontends.cluster.commands.runner import Runner

        seconds = arguments.seconds("--timeout", timeout)
        return Runner(command, self.state, self.cloud_config, self.os_cloud, seconds, quiet=quiet)


@Parameter(name="*", group="The cluster")
@dataclasses.dataclass(kw_only=True)
class Shape:
    """Parameters
    ----------
    zones
        Availability zones, over which each group is spread. Otherwise the first.
    image
        A stock Debian or Ubuntu image. Otherwise the only one.
    kubernetes_version
        Otherwise 1.34.3.
    control_plane_count
        1 (the default), 3 or 5.
    control_plane_size
        A flavor. Otherwise the smallest with 2 vCPUs, 2 GiB and a disk.
    control_plane_volume_size
        Boot from a volume of this many GiB, and not from the flavor's disk.
    etcd_storage_type
        The type of that volume, which holds etcd. It has 40 GiB unless a size is given.
    node_count
        Workers; 1 by default.
    node_size
        Their flavor, chosen as for control planes.
    node_volume_size
        Boot them from a volume of this many GiB.
    network_cidr
        The servers' subnet; 10.0.0.0/16 by default.
    pod_cidr
        10.244.0.0/16 by default.
    service_cidr
        10.96.0.0/12 by default.
    networking
        flannel (the default), calico, cilium, kubenet for routes on the cloud's router, or cni to install one yourself.
    topology
        private (the default), or public for a floating IP on every server.
    api_loadbalancer_type
        public (the default), or internal for no floating IP.
    admin_access
        Ranges that may reach the API. Otherwise all.
    ssh_public_key
        A file of public keys. Without one, SSH stays closed.
    ssh_access
        Ranges that may use SSH. Otherwise all.
    bastion
        Let SSH in only through a server of its own.
    os_network
        An existing network to put the cluster's subnet on.
    subnets
        An existing subnet with a router, in place of the cluster's own.
    utility_subnets
        An existing subnet for the bastion.
    os_ext_net
        The external network. Otherwise the only one.
    os_ext_subnet
        Its subnet for the router's address.
    os_lb_floating_subnet
        Its subnet for load balancers' floating IPs.
    os_dns_servers
        The servers' DNS resolvers. Otherwise the cloud's.
    os_octavia_provider
        Such as ovn.
    storage_driver
        auto (the default) for Cinder's if the cloud has that, cinder, or none.
    os_kubelet_ignore_az
        Let any server attach any volume. It is the default where Cinder lacks the servers' zones.
    controller_image
        An image of Moorage for the cloud controller. Otherwise a stock Python image runs this program's code.
    controller_cloud_config
        A cloud.conf with the application credential for that controller. Otherwise one is made.
    registry_mirror
        URL, or REGISTRY=URL for one registry alone: where servers pull container images. It can be repeated.
    apt_mirror
        A mirror of the image's Debian or Ubuntu archive: the folder that holds dists/ and pool/.
    python_index
        A simple index with the cloud controller's dependencies. Otherwise pip's own.
    kubernetes_releases
        A mirror of Kubernetes' release site.
    cni_plugins_releases
        A mirror of the CNI plugins' releases.
    networking_manifest
        The URL of the manifest that installs the Pod network.
    mirror_ca
        A PEM file with the authority that signed the mirrors' certificates.
    """

    zones: Many = None
    image: str | None = None
    kubernetes_version: str | None = None
    control_plane_count: Annotated[str | None, Parameter(alias="--master-count")] = None
    control_plane_size: Annotated[str | None, Parameter(alias="--master-size")] = None
    control_plane_volume_size: str | None = None
    etcd_storage_type: str | None = None
    node_count: str | None = None
    node_size: str | None = None
    node_volume_size: str | None = None
    network_cidr: str | None = None
    pod_cidr: str | None = None
    service_cidr: str | None = None
    networking: str | None = None
    topology: str | None = None
    api_loadbalancer_type: str | None = None
    admin_access: Many = None
    ssh_public_key: list[Path] | None = None
    ssh_access: Many = None
    bastion: bool | None = None
    os_network: Annotated[str | None, Parameter(alias=("--network", "--network-id"))] = None
    subnets: str | None = None
    utility_subnets: str | None = None
    os_ext_net: str | None = None
    os_ext_subnet: str | None = None
    os_lb_floating_subnet: str | None = None
    os_dns_servers: Many = None
    os_octavia_provider: str | None = None
    storage_driver: str | None = None
    os_kubelet_ignore_az: bool | None = None
    controller_image: str | None = None
    controller_cloud_config: Path | None = None
    registry_mirror: list[str] | None = None
    apt_mirror: str | None = None
    python_index: str | None = None
    kubernetes_releases: str | None = None
    cni_plugins_releases: str | None = None
    networking_manifest: str | None = None
    mirror_ca: Path | None = None

    def flags(self) -> dict[str, str | list[str]]:
        """Those that were given, as text: the cluster file's reader checks them."""
        from moorage.frontends.cluster.commands import arguments

        flags: dict[str, str | list[str]] = {}
        for name, value in vars(self).items():
            flag = "--" + name.replace("_", "-")
            if name == "ssh_public_key" and value:
                flags[flag] = arguments.public_keys(value)
            elif name == "mirror_ca" and value:
                flags[flag] = arguments.mirror_ca(value)
            elif name == "registry_mirror" and value:
                flags[flag] = value  # a URL may hold a comma
            elif name.endswith("subnets") and "," in (value or ""):
                raise UserError(f"{flag} takes one subnet, which serves all zones")
            elif isinstance(value, list):
                flags[flag] = split(value)
            elif value is not None:
                flags[flag] = str(value.absolute() if isinstance(value, Path) else value)
        if self.subnets:
            flags.pop(
                "--network-cidr", None
            )  # kOps wants the network's range there, and the subnet's is what counts
        return flags
