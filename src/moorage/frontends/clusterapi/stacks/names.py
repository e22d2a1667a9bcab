"""What CAPO calls a cluster's resources. We use the same names, so that either can take over from the other."""

from moorage.frontends.clusterapi.api.specs.machine import PortSpec
from moorage.frontends.clusterapi.related import BASTION_SUFFIX
from moorage.frontends.shared.infrastructure.part import Label
from moorage.model.marks import TEXT_LIMIT

ROLES = ("controlplane", "worker", "bastion")
BALANCER_CHILDREN = r"{name}-\d+"


class CapoNames:
    """The names, descriptions and tags of one cluster's resources."""

    def __init__(self, namespace: str, cluster: str, tags: tuple[str, ...] = ()) -> None:
        self._both = both = f"{namespace}-{cluster}"
        self.tags = tags
        self.description = f"Created by cluster-api-provider-openstack cluster {both}"[:TEXT_LIMIT]
        self.network = Label(f"k8s-clusterapi-cluster-{both}"[:TEXT_LIMIT], tags=tags)
        self.subnet = self.router = Label(self.network.name, self.description, tags)
        self.balancer = Label(f"{self.network.name[:240]}-kubeapi", self.description, tags)
        self.bastion = cluster + BASTION_SUFFIX

    def group(self, role: str) -> Label:
        """Returns the label of the managed security group of this role."""
        return Label(
            f"k8s-cluster-{self._both[:220]}-secgroup-{role}", "Cluster API managed group", self.tags
        )


def port(server: str, index: int, spec: PortSpec) -> str:
    """Returns the name of a server's port."""
    return f"{server}-{spec.name_suffix or index}"[-TEXT_LIMIT:]


def volume(server: str, device: str = "") -> Label:
    """Returns the label of a server's block device, or without one of its root volume."""
    if device:
        return Label(f"{server}-{device}"[-TEXT_LIMIT:], f"Additional block device for {server}"[:TEXT_LIMIT])
    return Label(f"{server}-root"[-TEXT_LIMIT:], f"Root volume for {server}"[:TEXT_LIMIT])
