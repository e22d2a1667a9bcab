"""The spec of an OpenStackCluster."""

from typing import Annotated, Literal

from moorage.frontends.clusterapi.api.describing import (
    NOT_EMPTY,
    PORT_NUMBER,
    CapoModel,
    Fixed,
    keyed_by,
    rules,
)
from moorage.frontends.clusterapi.api.specs.identity import IdentityRef
from moorage.frontends.clusterapi.api.specs.machine import MachineSpec
from moorage.frontends.clusterapi.api.specs.references import PoolReference, Reference, SubnetReference

_RETRIES = {"minimum": 0, "maximum": 10}
_SUBNETS = {"maxItems": 64}
_BY_NAME = keyed_by("name")
# To spell out what is in use changes nothing.
_ENDPOINT = "oldSelf.spec.controlPlaneEndpoint"
_AS_THE_HOST = Fixed(unset=f"(has({_ENDPOINT}) && has({_ENDPOINT}.host) ? {_ENDPOINT}.host : '')")
_AS_THE_PORT = Fixed(unset=f"(has({_ENDPOINT}) && has({_ENDPOINT}.port) ? {_ENDPOINT}.port : 0)")
_AS_IDS = Fixed(unless="size({new}) == size({old}) && {new}.all(s, has(s.id)) && {old}.exists(s, !has(s.id))")


def _as_found(name: str) -> Fixed:
    found = f"oldSelf.status.{name}"
    return Fixed(unless=f"has({{new}}.id) && has({found}) && {{new}}.id == {found}.id")


class AllocationPool(CapoModel, frozen=True):
    start: Annotated[str, "The first address.", NOT_EMPTY]
    end: Annotated[str, "The last address.", NOT_EMPTY]


class ManagedSubnet(CapoModel, frozen=True):
    cidr: Annotated[str, "Its address range.", NOT_EMPTY, Fixed()]
    dns_nameservers: Annotated[tuple[str, ...], "The name servers that its DHCP announces."] = ()
    allocation_pools: Annotated[tuple[AllocationPool, ...], "The addresses to give out; by default all."] = ()


class ManagedNetwork(CapoModel, frozen=True):
    mtu: Annotated[
        int | None, "The MTU of the cluster's own network; by default the cloud's.", {"minimum": 0}
    ] = None
    enable_port_security: Annotated[
        bool | None, "Whether new ports on the cluster's own network have port security; by default they do."
    ] = None


class ExternalIp(CapoModel, frozen=True):
    subnet: Annotated[SubnetReference, "A subnet of the external network."]
    fixed_ip: Annotated[str, "The address; by default any that is free."] = ""


class ManagedRouter(CapoModel, frozen=True):
    external_ips: Annotated[
        tuple[ExternalIp, ...],
        "The addresses of the router's gateway. Most clouds let only administrators choose.",
    ] = ()


class RuleSpec(CapoModel, frozen=True):
    SCHEMA = rules(
        {
            "(has(self.remoteGroupID) ? 1 : 0) + (has(self.remoteIPPrefix) ? 1 : 0)"
            " + (has(self.remoteManagedGroups) ? 1 : 0) <= 1": (
                "give at most one of remoteGroupID, remoteIPPrefix and remoteManagedGroups"
            )
        }
    )

    name: Annotated[str, "Tells this rule from the others, and is not sent.", NOT_EMPTY]
    direction: Annotated[Literal["ingress", "egress"], "Whether it lets traffic in or out."]
    description: Annotated[str, "Its description in Neutron."] = ""
    ether_type: Annotated[
        str, "By default that of remoteIPPrefix, or else IPv4.", {"enum": ["IPv4", "IPv6"]}
    ] = ""
    protocol: Annotated[str, "A name such as tcp, or a number; by default all."] = ""
    port_range_min: Annotated[int | None, "The lowest port, or ICMP's type; by default all.", PORT_NUMBER] = (
        None
    )
    port_range_max: Annotated[int | None, "The highest port, or ICMP's code.", PORT_NUMBER] = None
    remote_group_id: Annotated[str, "The other end is a port in this security group."] = ""
    remote_ip_prefix: Annotated[
        str, "The other end is in this range. With no remote at all, it is anybody."
    ] = ""
    remote_managed_groups: Annotated[
        tuple[Literal["bastion", "controlplane", "worker"], ...],
        "The other end is a port in one of these groups of the cluster.",
        {"minItems": 1},
    ] = ()


class ManagedGroups(CapoModel, frozen=True):
    allow_all_in_cluster_traffic: Annotated[bool, "Lets the Nodes reach each other on every port."] = False
    cluster_nodes_security_group_rules: Annotated[
        tuple[RuleSpec, ...], "Further rules for control plane and workers alike, such as a CNI's.", _BY_NAME
    ] = ()
    control_plane_nodes_security_group_rules: Annotated[
        tuple[RuleSpec, ...], "Further rules for the control plane.", _BY_NAME
    ] = ()
    worker_nodes_security_group_rules: Annotated[
        tuple[RuleSpec, ...], "Further rules for the workers.", _BY_NAME
    ] = ()
    bastion_security_group_rules: Annotated[
        tuple[RuleSpec, ...], "Further rules for the bastion.", _BY_NAME
    ] = ()


class MonitorSpec(CapoModel, frozen=True):
    delay: Annotated[int, "Seconds between probes; by default 10.", {"minimum": 0}] = 0
    timeout: Annotated[int, "Seconds that a probe may take; by default 5.", {"minimum": 0}] = 0
    max_retries: Annotated[int, "Good probes before a member is used; by default 5.", _RETRIES] = 0
    max_retries_down: Annotated[int, "Failed probes before it is not; by default 3.", _RETRIES] = 0


class LoadBalancerSpec(CapoModel, frozen=True):
    enabled: Annotated[bool, "With false, there is no load balancer.", Fixed(unset=False)] = True
    additional_ports: Annotated[tuple[int, ...], "Further ports that it forwards to the control plane."] = ()
    allowed_cidrs: Annotated[
        tuple[str, ...], "The IPv4 ranges that may connect, besides the cluster itself; by default anybody."
    ] = ()
    provider: Annotated[str, "Octavia's provider, such as amphora or ovn.", Fixed()] = ""
    flavor: Annotated[str, "The name of a flavor of Octavia's.", Fixed()] = ""
    availability_zone: Annotated[str, "The name of a zone of Octavia's.", Fixed()] = ""
    network: Annotated[
        Reference | None, "The network of its virtual IP; by default the cluster's.", Fixed()
    ] = None
    subnets: Annotated[
        tuple[SubnetReference, ...], "The first is that of its virtual IP.", _SUBNETS, Fixed()
    ] = ()
    monitor: Annotated[MonitorSpec | None, "How the API servers are probed."] = None


class ApiServer(CapoModel, frozen=True):
    port: Annotated[
        int, "The port on which the API is published; by default 6443.", PORT_NUMBER, _AS_THE_PORT
    ] = 0
    fixed_ip: Annotated[
        str,
        "The load balancer's virtual IP. With neither that nor a floating IP, the API's address.",
        _AS_THE_HOST,
    ] = ""
    floating_ip: Annotated[
        str,
        "The API's floating IP, which outlives the cluster; by default a new one, which does not.",
        _AS_THE_HOST,
    ] = ""
    enable_floating_ip: Annotated[
        bool | None, "Whether the API has a floating IP; by default it does.", Fixed(unset=True)
    ] = None
    managed_load_balancer: Annotated[
        LoadBalancerSpec | None, "Puts a load balancer in front of the control plane."
    ] = None


class BastionSpec(CapoModel, frozen=True):
    SCHEMA = rules({"!self.enabled || has(self.spec)": "a bastion that is enabled needs a spec"})

    enabled: Annotated[bool, "With false, there is no bastion."] = True
    spec: Annotated[MachineSpec | None, "Its server. An edit replaces that, and keeps the floating IP."] = (
        None
    )
    availability_zone: Annotated[str, "Nova's zone; by default Nova chooses."] = ""
    floating_ip: Annotated[
        str, "Its floating IP, which outlives it; by default a new one, which does not.", {"format": "ipv4"}
    ] = ""


class ControlPlaneEndpoint(CapoModel, frozen=True):
    host: Annotated[str, "An address or a host name.", {"maxLength": 512}, Fixed(may_be_added=True)] = ""
    port: Annotated[int, "The port.", PORT_NUMBER, Fixed(may_be_added=True)] = 0


class ClusterSpec(CapoModel, frozen=True):
    identity_ref: Annotated[IdentityRef, "The credentials for the cluster, and by default for its machines."]
    managed_subnets: Annotated[
        tuple[ManagedSubnet, ...],
        "A subnet to make. A network and a router are made for it, unless those are given.",
        {"maxItems": 1},
    ] = ()
    managed_network: Annotated[ManagedNetwork | None, "The settings of the network that is made."] = None
    managed_router: Annotated[ManagedRouter | None, "The settings of the router that is made."] = None
    network: Annotated[Reference | None, "An existing network to use.", _as_found("network")] = None
    subnets: Annotated[
        tuple[SubnetReference, ...],
        "Existing subnets to use; by default all of the network's.",
        _SUBNETS,
        _AS_IDS,
    ] = ()
    primary_subnet: Annotated[SubnetReference | None, "The one of them that new machines are put on."] = None
    router: Annotated[Reference | None, "An existing router to use.", _as_found("router")] = None
    external_network: Annotated[
        Reference | None,
        "The network of the router's gateway and of floating IPs; by default the cloud's only one.",
        _as_found("externalNetwork"),
    ] = None
    enable_external_network: Annotated[
        bool | None,
        "Whether the cluster has a router and floating IPs; by default it does.",
        Fixed(unset=True),
    ] = None
    managed_security_groups: Annotated[
        ManagedGroups | None,
        "If given, even empty, the control plane, the workers and the bastion each get a security group. "
        "Rules that are added by hand are deleted.",
        Fixed(presence_only=True),
    ] = None
    api_server: Annotated[ApiServer, "How the Kubernetes API is reached."] = ApiServer()
    control_plane_endpoint: Annotated[
        ControlPlaneEndpoint, "Where clients reach the API. Moorage sets it unless you have."
    ] = ControlPlaneEndpoint()
    control_plane_availability_zones: Annotated[
        tuple[str, ...], "The zones that the control plane is spread over; by default all."
    ] = ()
    control_plane_omit_availability_zone: Annotated[bool, "Lets Nova choose the control plane's zones."] = (
        False
    )
    bastion: Annotated[
        BastionSpec | None, "A server with a floating IP, from which SSH reaches the Nodes."
    ] = None
    tags: Annotated[tuple[str, ...], "Tags for all that is made for the cluster and its machines."] = ()

    @property
    def balancer(self) -> LoadBalancerSpec | None:
        """The load balancer's settings, if one is wanted."""
        balancer = self.api_server.managed_load_balancer
        return balancer if balancer and balancer.enabled else None

    @property
    def bastion_wanted(self) -> BastionSpec | None:
        """The bastion's settings, if one is wanted."""
        return self.bastion if self.bastion and self.bastion.enabled else None

    @property
    def bastion_pool(self) -> PoolReference | None:
        """The pool of the bastion's floating IP, if one is wanted from there."""
        bastion = self.bastion_wanted
        return bastion.spec.floating_ip_pool_ref if bastion and bastion.spec else None
