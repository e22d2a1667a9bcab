"""How a cluster's API is reached: a load balancer whose members are its control plane, or one floating IP."""

from msgspec.structs import asdict, replace

from moorage.frontends.clusterapi.api.objects import OpenStackCluster, OpenStackMachine
from moorage.frontends.clusterapi.api.specs.cluster import ClusterSpec, LoadBalancerSpec
from moorage.frontends.clusterapi.related import RelatedObjects
from moorage.frontends.clusterapi.stacks import members, references
from moorage.frontends.clusterapi.stacks.adoption import BASTION_ADDRESS, ENDPOINT
from moorage.frontends.clusterapi.stacks.members import Membership
from moorage.frontends.clusterapi.stacks.names import CapoNames
from moorage.frontends.clusterapi.stacks.networks import BorrowedNetwork, ClusterNetworks, borrow
from moorage.frontends.shared.controller.owner_loop import REPLACE_ON_ERROR
from moorage.frontends.shared.infrastructure import network
from moorage.frontends.shared.infrastructure.api import ApiBalancer, ApiMonitor, api_balancer
from moorage.frontends.shared.infrastructure.part import Part
from moorage.model.balancer import Address, Aspect
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP, PORT
from moorage.model.kinds.octavia import FLAVOR, LISTENER, LOAD_BALANCER
from moorage.model.marks import Owner
from moorage.model.members import Backend
from moorage.model.outcome import Notice, Problem
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing, Snapshot
from moorage.model.stack import PortAddress
from moorage.plan.balancer.providers import offered_providers
from moorage.plan.problems import attempt

FIXED_FIELDS = {"apiServer", "controlPlaneEndpoint"}  # that say where the endpoint is

_PATH = "spec.apiServer"


def port(spec: ClusterSpec) -> int:
    """Returns the port on which the API is published."""
    return spec.control_plane_endpoint.port or spec.api_server.port or 6443


def router_addresses(row: Row) -> list[str]:
    """Returns a router's external addresses, which are what the cluster's own requests come from."""
    return [
        each["ip_address"] for each in (row.get("external_gateway_info") or {}).get("external_fixed_ips", ())
    ]


class EndpointBuilder:
    """Builds the endpoint's part of one Stack. Afterwards it also has what the status needs."""

    def __init__(
        self,
        target: OpenStackCluster,
        owner: Owner,
        names: CapoNames,
        networks: ClusterNetworks,
        related: RelatedObjects,
        snapshot: Snapshot,
    ) -> None:
        self._target = target
        self._spec = target.spec
        self._owner = owner
        self._names = names
        self._networks = networks
        self._machines = related.control_plane(target)
        self._not_serving = related.not_serving(self._machines)
        self._snapshot = snapshot
        self._host = references.address_or_none(self._spec.control_plane_endpoint.host)
        self._notices: list[Notice] = []
        self.own_network: BorrowedNetwork | None = None  # of the load balancer, if it is not the cluster's
        self.membership: Membership | None = None  # None: the members are left as they are

    def part(self) -> Part:
        """Returns the endpoint as the spec wants it, or raises `Halt`."""
        spec, floating = self._spec, self._floating()
        if spec.balancer:
            return self._balancer(spec.balancer, floating) + Part(notices=tuple(self._notices))
        if floating and (floating.address or not spec.control_plane_endpoint.host):
            return Part(addresses=(self._on_a_machine(floating),))
        if not spec.control_plane_endpoint.host and not references.address(spec.api_server.fixed_ip, _PATH):
            raise references.invalid(
                "The API has no address: there is no load balancer, floating IP, fixedIP or controlPlaneEndpoint."
            )
        return Part()

    def as_found(self, problem: Problem, edited: set[str]) -> Part:
        """Returns the endpoint where the status says it is, with as much of the spec as can still be applied.

        `problem` is why `part` cannot be used, and `edited` names the fixed fields that were edited.
        """
        published, snapshot = self._target.status.api_server_managed_load_balancer, self._snapshot
        if published is None:
            # After an edit of a fixed field, the host may be another than the one that is in use.
            movable = self._host and not edited & FIXED_FIELDS and self._floating()
            exists = movable and snapshot.where(FLOATING_IP, floating_ip_address=self._host or "")
            address = Address(network_id=None, address=self._host)
            return Part(addresses=(self._on_a_machine(address),) if exists else ())

        existing, location, wanted = self._existing() or {}, self._networks.location, self._spec.balancer
        unsure = set[Aspect]()
        ranges = attempt(lambda: self._allowed(wanted)) if wanted else None
        if not isinstance(ranges, tuple):
            ranges, unsure = (), {Aspect.SOURCES, Aspect.EXPOSURE}
        if wanted and "controlPlaneEndpoint" not in edited:
            ports = (port(self._spec), *wanted.additional_ports)
        else:
            listeners = snapshot.where(LISTENER, loadbalancer_id=existing["id"]) if existing else ()
            ports = tuple(sorted(row["protocol_port"] for row in listeners))
            unsure.add(Aspect.LAYOUT)
        apart = location and location.network_id != existing.get("vip_network_id")
        spec = ApiBalancer(
            label=self._names.balancer,
            location=network.Location(existing.get("vip_network_id", ""), existing.get("vip_subnet_id")),
            ports=ports,
            floating=Address(network_id=None),
            allowed_cidrs=ranges,
            allowed_routers=self._own_routers(),
            backends=self._backends(),
            member_subnet_id=location.subnet_id if location and apart else None,
            monitor=_monitor(wanted or LoadBalancerSpec()),
            provider=existing.get("provider"),
        )
        found = api_balancer(snapshot, spec)
        assert found.balancer
        balancer = replace(found.balancer, unsure=found.balancer.unsure | unsure, obstacles=(problem,))
        return replace(found, balancer=balancer)

    def _floating(self) -> Address | None:
        """Returns the floating IP that the endpoint is to have, if any."""
        spec, external = self._spec, self._networks.external
        address = references.address(spec.api_server.floating_ip, f"{_PATH}.floatingIP")
        if spec.api_server.enable_floating_ip is False or not (external or address):
            return None
        # The endpoint is in every certificate and kubeconfig, so no other address would be of any use.
        published = self._target.status.api_server_managed_load_balancer
        if spec.control_plane_endpoint.host:
            address = address or (published and published.ip) or self._host
        return Address(
            network_id=external["id"] if external else None,
            address=address,
            description=self._names.description,
            tags=self._names.tags,
        )

    def _on_a_machine(self, floating: Address) -> PortAddress:
        """Returns the floating IP of a cluster without a load balancer, and the control plane machine that gets it.

        Whoever has the address keeps it, since kube-vip may be moving it, unless that is a machine which no
        longer serves.
        """
        address = floating.address
        existing = self._snapshot.where(FLOATING_IP, floating_ip_address=address) if address else ()
        machines = {
            resources.ports[0].id: each
            for each in self._machines
            if each.server_id and (resources := each.status.resources) and resources.ports
        }
        serving = [port_id for port_id, machine in machines.items() if self._serves(machine)]
        current = existing[0]["port_id"] if existing else None
        if not existing or not serving or current in serving:
            return PortAddress(ENDPOINT, None, floating)
        # A port that is no machine's is somebody else's, unless it went with its machine after our read.
        if current and current not in machines and self._snapshot.get(PORT, current) is not Missing.GONE:
            return PortAddress(ENDPOINT, None, floating)
        return PortAddress(ENDPOINT, serving[0], floating, takes_from=(current,) if current else ())

    def _serves(self, machine: OpenStackMachine) -> bool:
        if machine.metadata.deletion_timestamp:
            return False
        return members.address_of(self._snapshot, machine, self._networks.cidrs) != ""

    def _balancer(self, wanted: LoadBalancerSpec, floating: Address | None) -> Part:
        networks, source = self._networks, f"{_PATH}.managedLoadBalancer"
        own = self.own_network = borrow(self._snapshot, wanted.network, wanted.subnets, source)
        location = own.location(own.subnets[0] if wanted.subnets else None) if own else networks.location
        existing = self._existing()
        if existing and not own and self._spec.primary_subnet:
            # That field may be changed to send new machines elsewhere, and says nothing then of the VIP.
            location = network.Location(existing["vip_network_id"], existing["vip_subnet_id"])
        if existing and not set(self._names.tags) <= set(existing.get("tags", self._names.tags)):
            self._notices.append(
                Notice(
                    Reason.CANNOT_CHANGE_IN_PLACE, "The load balancer keeps the tags that it was made with."
                )
            )
        if location is None:
            raise references.invalid("The load balancer has no network, and neither has the cluster.")
        apart = own and networks.location and location.network_id != networks.location.network_id
        fixed = references.address(self._spec.api_server.fixed_ip, f"{_PATH}.fixedIP")
        spec = ApiBalancer(
            label=self._names.balancer,
            location=location,
            ports=(port(self._spec), *wanted.additional_ports),
            floating=floating,
            vip_address=fixed or (None if floating else self._internal_host()),
            allowed_cidrs=self._allowed(wanted),
            allowed_routers=self._own_routers(),
            backends=self._backends(),
            member_subnet_id=networks.location.subnet_id if apart and networks.location else None,
            monitor=_monitor(wanted),
            provider=self._provider(wanted.provider, existing),
            flavor_id=self._flavor(wanted.flavor),
            zone=wanted.availability_zone or None,
            replace_on_error=self._target.metadata.annotations.get(REPLACE_ON_ERROR, "").lower() == "true",
        )
        return api_balancer(self._snapshot, spec)

    def _own_routers(self) -> tuple[str, ...]:
        managed = self._networks.managed
        return (network.ROUTER,) if managed and isinstance(managed.router, network.WantedRouter) else ()

    def _internal_host(self) -> str | None:
        """Returns the virtual IP that an internal endpoint has been published with, if any."""
        published = self._target.status.api_server_managed_load_balancer
        return (
            self._host
            or (published and self._spec.control_plane_endpoint.host and published.internal_ip)
            or None
        )

    def _allowed(self, wanted: LoadBalancerSpec) -> tuple[str, ...]:
        """Returns the source ranges, or none for everybody.

        The cluster's subnets, router and bastion are added, since it must reach its own API, also by its
        floating IP.
        """
        if not wanted.allowed_cidrs:
            return ()
        networks, bastion = self._networks, self._target.status.bastion
        asked = [
            references.cidr(each, f"{_PATH}.managedLoadBalancer.allowedCIDRs")
            for each in wanted.allowed_cidrs
        ]
        if any(":" in each for each in asked):
            self._notices.append(
                Notice(Reason.ALLOWED_CIDRS_IGNORED, "Only the IPv4 ranges of allowedCIDRs are used.")
            )
        addresses = router_addresses(networks.router) if networks.router else []
        if self._spec.bastion_wanted:
            mark = self._owner.mark(BASTION_ADDRESS)
            ours = self._snapshot.where(FLOATING_IP, owner=self._owner.tag)
            for row in (row for row in ours if row["marks"][0].key == mark.key):
                addresses += [row["floating_ip_address"], row.get("fixed_ip_address") or ""]
            addresses += [bastion.floating_ip, bastion.ip] if bastion else []
        ranges = [*asked, *networks.cidrs, *(f"{each}/32" for each in addresses if each)]
        if not (ranges := [each for each in ranges if ":" not in each]):
            raise references.invalid(
                "allowedCIDRs has no IPv4 range, and with none everybody would be let in."
            )
        return tuple(ranges)

    def _backends(self) -> frozenset[Backend] | None:
        backends, self.membership = members.backends(
            self._snapshot, self._existing(), self._machines, self._not_serving, self._networks.cidrs
        )
        return backends

    def _existing(self) -> Row | None:
        """Returns the load balancer that has our mark, or else the one that the status names."""
        if marked := self._snapshot.where(LOAD_BALANCER, owner=self._owner.tag):
            return marked[0]
        published = self._target.status.api_server_managed_load_balancer
        row = published and self._snapshot.get(LOAD_BALANCER, published.id)
        return row if isinstance(row, dict) else None

    def _provider(self, asked: str, existing: Row | None) -> str | None:
        """Returns the provider to build for.

        That of an existing load balancer wins, since the pools have to suit it.
        """
        if existing and asked in ("", existing["provider"]):
            return str(existing["provider"])
        offered = offered_providers(self._snapshot) or ([asked] if asked else [])
        if asked and asked not in offered:
            self._notices.append(
                Notice(Reason.PROVIDER_NOT_FOUND, f"Octavia has no provider {asked}, so its default is used.")
            )
        if existing:
            return str(existing["provider"])
        return asked if asked in offered else offered[0] if len(offered) == 1 else None

    def _flavor(self, asked: str) -> str | None:
        found = self._snapshot.where(FLAVOR, name=asked) if asked else ()
        if asked and not found:
            self._notices.append(
                Notice(Reason.FLAVOR_NOT_FOUND, f"Octavia has no flavor {asked}, so its default is used.")
            )
        return str(found[0]["id"]) if found else None


def _monitor(wanted: LoadBalancerSpec) -> ApiMonitor:
    given = asdict(wanted.monitor) if wanted.monitor else {}
    return ApiMonitor(**{name: value for name, value in given.items() if value})
