"""`moorage cluster`: a Kubernetes cluster on OpenStack, with no management cluster."""

import dataclasses
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from cyclopts import App, Parameter

from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.frontends.cluster.commands.apply import ApplyOptions
    from moorage.frontends.cluster.session import CommandSession

T = TypeVar("T")

command = App(
    help="Create, scale and delete a Kubernetes cluster on OpenStack.",
    default_parameter=Parameter(negative=()),
)

Name = Annotated[str | None, Parameter(help="The cluster's name, such as a.example.com.")]
Folder = Annotated[
    str | None,
    Parameter(
        help="The folder of cluster files and keys. Otherwise $MOORAGE_STATE or ~/.local/state/moorage/clusters."
    ),
]
Yes = Annotated[bool, Parameter(alias="-y", help="Carry the plan out. Without this, the cloud is only read.")]
Wait = Annotated[
    str, Parameter(help="How long to wait for the Nodes, the cloud controller and DNS; 0 skips that.")
]
Timeout = Annotated[str, Parameter(help="How long any one stage, or the draining of one Node, may take.")]
Many = list[str] | None  # repeated, or separated by commas

_AT_MOST = "30m"


@Parameter(name="*", group="Credentials and state")
@dataclasses.dataclass(kw_only=True)
class Place:
    """Parameters
    ----------
    cloud_config
        A cloud.conf. Without it and --os-cloud, the OS_* variables are used.
    os_cloud
        An entry of clouds.yaml to take the credentials from.
    """

    state: Folder = None
    cloud_config: Path | None = None
    os_cloud: str | None = None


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
        1 (the default) or 3.
    control_plane_size
        A flavor. Otherwise the smallest with 2 vCPUs, 2 GiB and a disk.
    control_plane_volume_size
        Boot from a volume of this many GiB, and not from the flavor's disk.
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
        flannel (the default), calico, kubenet for routes on the cloud's router, or cni to install one yourself.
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
    os_network: str | None = None
    os_ext_net: str | None = None
    os_ext_subnet: str | None = None
    os_lb_floating_subnet: str | None = None
    os_dns_servers: Many = None
    os_octavia_provider: str | None = None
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
        from moorage.frontends.cluster.commands import runner

        flags: dict[str, str | list[str]] = {}
        for name, value in vars(self).items():
            flag = "--" + name.replace("_", "-")
            if name == "ssh_public_key" and value:
                flags[flag] = runner.public_keys(value)
            elif name == "mirror_ca" and value:
                flags[flag] = runner.mirror_ca(value)
            elif name == "registry_mirror" and value:
                flags[flag] = value  # a URL may hold a comma
            elif isinstance(value, list):
                flags[flag] = [part for each in value for part in each.split(",")]
            elif value is not None:
                flags[flag] = str(value.absolute() if isinstance(value, Path) else value)
        return flags


@command.command(sort_key=1)
def create(
    name: Name = None,
    *,
    yes: Yes = False,
    wait: Wait = "15m",
    timeout: Timeout = _AT_MOST,
    shape: Shape | None = None,
    place: Place | None = None,
    cloud: Annotated[Literal["openstack"], Parameter(show=False)] = "openstack",
    dns: Annotated[Literal["none"], Parameter(show=False)] = "none",
    os_octavia: Annotated[bool, Parameter(show=False)] = True,
    os_kubelet_ignore_az: Annotated[bool, Parameter(show=False)] = False,
) -> None:
    """Write a cluster file and show the plan; with --yes, make the cluster. Run it again to resume."""
    from moorage.frontends.cluster.commands import apply

    if not os_octavia:
        raise UserError("--os-octavia cannot be false: Octavia is the only load balancer service")
    if os_kubelet_ignore_az:
        print("--os-kubelet-ignore-az has no effect, since no volume driver is installed", file=sys.stderr)
    flags, options = (shape or Shape()).flags(), _options(yes, wait)
    _run(lambda session: apply.create(session, flags, options), name, place, timeout)


@command.command(sort_key=2)
def update(
    name: Name = None,
    *,
    yes: Yes = False,
    node_count: str | None = None,
    control_plane_count: str | None = None,
    controller_image: str | None = None,
    cloudonly: bool = False,
    wait: Wait = "15m",
    timeout: Timeout = _AT_MOST,
    place: Place | None = None,
) -> None:
    """Show what differs from the cluster file; with --yes, scale groups and replace failed servers.

    Parameters
    ----------
    node_count
        The size of the group `nodes`. With --yes it is written to the file.
    control_plane_count
        Likewise; 1 or 3.
    controller_image
        Likewise; '' goes back to running this program's code on a stock Python image.
    cloudonly
        Remove workers without draining them. It never applies to control planes.
    """
    from moorage.frontends.cluster.commands import apply

    flags = Shape(
        node_count=node_count, control_plane_count=control_plane_count, controller_image=controller_image
    ).flags()
    options = _options(yes, wait, cloudonly)
    _run(lambda session: apply.update(session, flags, options), name, place, timeout)


@command.command(sort_key=3)
def get(
    name: Name = None,
    *,
    output: Annotated[
        Literal["text", "json"], Parameter(alias="-o", help="The form of the report.")
    ] = "text",
    place: Place | None = None,
) -> None:
    """Show a cluster's resources; without a name, list the clusters of the state folder."""
    from moorage.frontends.cluster.commands import reports, runner
    from moorage.frontends.cluster.state import folder

    if name is None:
        runner.show(reports.describe_all(folder.root(place.state if place else None)), output)
    else:
        runner.show(_run(reports.get, name, place, _AT_MOST, lock=False), output)


@command.command(sort_key=4)
def kubeconfig(
    name: Name = None, *, admin: str = "18h", internal: bool = False, state: Folder = None
) -> None:
    """Print an administrator's kubeconfig.

    Parameters
    ----------
    admin
        How long its certificate is valid.
    internal
        Use the API's address on the cluster's own network.
    """
    from moorage.frontends.cluster.commands import reports, runner
    from moorage.support.clock import Clock

    folder, life = runner.state_of(name, state), runner.seconds("--admin", admin)
    print(reports.kubeconfig(folder, Clock().now(), life, internal=internal), end="")


@command.command(sort_key=5)
def delete(
    name: Name = None, *, yes: Yes = False, timeout: Timeout = _AT_MOST, place: Place | None = None
) -> None:
    """Show all that belongs to a cluster and its Services; with --yes, delete it. The state may be lost."""
    from moorage.frontends.cluster.commands import teardown

    _run(lambda session: teardown.delete(session, yes=yes), name, place, timeout)


def _options(yes: bool, wait: str, cloud_only: bool = False) -> "ApplyOptions":
    from moorage.frontends.cluster.commands import apply, runner

    return apply.ApplyOptions(yes=yes, wait=runner.seconds("--wait", wait, zero=True), cloud_only=cloud_only)


def _run(
    work: Callable[["CommandSession"], Awaitable[T]],
    name: str | None,
    place: Place | None,
    timeout: str,
    lock: bool = True,
) -> T:
    from moorage.frontends.cluster.commands import runner

    place = place or Place()
    state, seconds = runner.state_of(name, place.state), runner.seconds("--timeout", timeout)
    try:
        return runner.run(work, state, place.cloud_config, place.os_cloud, seconds, lock=lock)
    except KeyboardInterrupt:
        print("moorage: interrupted. Running the command again carries on from here", file=sys.stderr)
        sys.exit(130)
