"""Builds a cluster's Stack. All of it has one owner, whose marks follow from the cluster's name alone."""

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.frontends.cluster.cloud import choices
from moorage.frontends.cluster.cloud.choices import NetworkIds
from moorage.frontends.cluster.cloud.machines import Slot
from moorage.frontends.cluster.cloud.stage import Stage
from moorage.frontends.cluster.settings.spec import (
    ANYWHERE,
    API_PORT,
    BASTION,
    CONTROL_PLANE,
    SettingError,
    Spec,
)
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.frontends.shared.infrastructure import api, groups, lookups, machine, network, part
from moorage.frontends.shared.infrastructure.groups import ingress
from moorage.frontends.shared.infrastructure.part import Label, Part
from moorage.model import owners
from moorage.model.balancer import Address
from moorage.model.kind import Row
from moorage.model.kinds.keystone import APPLICATION_CREDENTIAL
from moorage.model.kinds.neutron import PORT
from moorage.model.kinds.nova import SERVER
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Ref
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Claim, Resource, Stack

CREDENTIAL = "credential"
_MADE_WITH, _VERSION = "moorage-settings", "moorage-kubernetes"  # in a server's metadata

_NODES = "nodes"
_MOST_CONTROL_PLANES = 5
_NODE_PORTS = (30000, 32767)
_ALL_BUT_ETCD = ((1, 2378), (2382, 65535))
_IP_IN_IP = "4"  # Calico's tunnel
_AMPHORA = ("", "amphora", "amphorav2", "octavia")
_MONITOR = api.ApiMonitor(delay=5, timeout=4, max_retries=1)  # `kubeadm init` waits for its first answer
_JUST_DELETED = Blocked(
    Reason.NOT_FOUND, "A server has just been deleted.", "Run the command again to replace it."
)


def cluster_id(name: str) -> str:
    """Returns the id that gives the scope of the cluster, and of all that its cloud controller makes."""
    return f"moorage-cluster/{name}"


def owner(name: str, uid: str = "") -> Owner:
    """Returns the owner of the cluster's resources. Without `uid` it stands for any cluster of that name."""
    return Owner.of(cluster_id(name), owners.CLUSTER, "", name, uid)


def made_with(server: Row) -> str:
    """Returns the `Spec.server_settings` from which this server was made."""
    return str((server.get("metadata") or {}).get(_MADE_WITH, ""))


def version_of(server: Row) -> str:
    """Returns the version of Kubernetes that this server was given. Those of release 0.1.0 do not say."""
    return str((server.get("metadata") or {}).get(_VERSION, ""))


def volume_owner(name: str, uid: str) -> str:
    """Returns what the Cinder driver writes into its volumes. Without `uid`, that of any cluster so named begins so."""
    return f"{cluster_id(name)}/{uid[:8]}"


def credential_name(name: str, record: ClusterRecord) -> str:
    """Returns the name of the cloud controller's application credential."""
    return f"moorage-{name}-{record.uid[:8]}"


def credential(snapshot: Snapshot, spec: Spec, record: ClusterRecord) -> Stack:
    """Returns the Stack of the cloud controller's application credential.

    It stands alone, since only its user can see it, and a cloud may refuse it and nothing else.
    """
    roles = snapshot.identity.roles
    fields = {
        "name": credential_name(spec.name, record),
        "description": f"For the cloud controller of {spec.name}",
        "secret": record.credential_secret,
    }
    # It would otherwise inherit every role.
    lesser = [{"name": role} for role in sorted(roles - {"admin", "manager"})] if "admin" in roles else []
    resource = Resource(APPLICATION_CREDENTIAL, CREDENTIAL, part.given(**fields, roles=lesser))
    return Stack(owner=owner(spec.name, record.uid), resources=(resource,), kinds=(APPLICATION_CREDENTIAL,))


def build(snapshot: Snapshot, spec: Spec, record: ClusterRecord, stage: Stage) -> Stack:
    """Returns the Stack for one stage of a rollout. Servers that the stage does not name are spared."""
    networks = choices.network_ids(snapshot, spec)
    net, location = _network(spec, networks)
    slots = sorted(stage.present)
    provider = _api_provider(snapshot, spec)
    members = [slot for slot in slots if slot.control_plane and slot not in stage.out_of_balancer]
    parts = [
        net,
        *_security_groups(spec, provider, bastion=spec.ssh.bastion or any(not s.is_node for s in slots)),
        *(
            groups.server_group(snapshot, f"spread.{name}", f"{spec.name}-{name}")
            for name in dict.fromkeys(_server_group(slot, stage) for slot in slots)
            if name
        ),
        *(_machine(snapshot, spec, networks, location, slot, stage) for slot in slots),
        _api(snapshot, spec, networks, location, members),
    ]
    ports = (Claim(PORT, machine.port_key(slot.key), ids=(id,)) for slot, id in stage.port_ids.items())
    servers = (Claim(SERVER, slot.key, ids=(id,)) for slot, id in {**stage.unlisted, **stage.twinned}.items())
    spared = (slot.key for slot in stage.present - stage.removing)
    return replace(
        part.stack(owner(spec.name, record.uid), parts, claims=(*ports, *servers)),
        spared=frozenset(each for key in spared for each in (key, machine.volume_key(key))),
    )


def _api_provider(snapshot: Snapshot, spec: Spec) -> str:
    """Returns the provider of the API's load balancer. Octavia tells its default only by making one."""
    if spec.openstack.octavia_provider:
        return spec.openstack.octavia_provider
    existing = snapshot.where(LOAD_BALANCER, owner=owner(spec.name).tag)
    return "ovn" if any(row["provider"] == "ovn" for row in existing) else ""


def _network(spec: Spec, networks: NetworkIds) -> tuple[Part, network.Location]:
    """Returns the cluster's own part of the network, and where its ports go."""
    if networks.subnet:
        return Part(), networks.subnet
    router = network.WantedRouter(
        label=Label(spec.name),
        external_network_id=networks.external_network,
        external_ips=((networks.external_subnet, ""),) if networks.external_subnet else (),
    )
    wanted = network.WantedNetwork(
        label=Label(spec.name),
        subnet_label=Label(spec.name),
        cidr=spec.network.cidr,
        ipv6_cidr=spec.network.ipv6_cidr,
        router=router,
        borrowed_id=networks.network or None,
        dns_nameservers=spec.openstack.dns_servers,
    )
    return network.network(wanted), wanted.location


def security_group(group: str) -> Ref:
    """Returns the security group of this group's servers. All workers share one."""
    return Ref(f"sg.{group if group in (CONTROL_PLANE, BASTION) else _NODES}")


def _server_group(slot: Slot, stage: Stage) -> str:
    """Names the slot's server group, if it has one. A group of Nodes gets another whenever one is full."""
    if not slot.is_node or stage.group_limit == 0:
        return ""
    if slot.control_plane and stage.group_limit > _MOST_CONTROL_PLANES:
        return slot.group  # whatever its number, which a restore sets high
    earlier = (slot.number - 1) // stage.group_limit if stage.group_limit > 0 else 0
    return f"{slot.group}.{earlier + 1}" if earlier else slot.group


def _security_groups(spec: Spec, provider: str, *, bastion: bool) -> Iterator[Part]:
    """Yields a group for each role. Between Nodes only etcd is closed, so that any CNI works."""
    control, nodes, inside = security_group(CONTROL_PLANE), security_group(_NODES), spec.network.cidr
    from_outside = [ingress("tcp", 22, cidr=each) for each in spec.ssh.access if spec.ssh.public_keys]
    ssh = [ingress("tcp", 22, group=security_group(BASTION))] if spec.ssh.bastion else from_outside
    # OVN has no `allowed_cidrs`, and keeps the client's address, so the servers do the filtering.
    clients = spec.api.access if provider == "ovn" else ()
    rules: dict[str, list[Fields]] = {
        CONTROL_PLANE: [
            *ssh,
            *(ingress("tcp", API_PORT, cidr=each) for each in (inside, *clients)),
            ingress(group=control),
            *(ingress("tcp", ports, group=nodes) for ports in _ALL_BUT_ETCD),
            *(ingress(protocol, group=nodes) for protocol in ("udp", "icmp", _IP_IN_IP)),
        ],
        _NODES: [
            *ssh,
            ingress(group=control),
            ingress(group=nodes),
            *(
                ingress(protocol, _NODE_PORTS, cidr=each)
                for each in dict.fromkeys((*spec.network.server_ranges, *spec.network.node_port_access))
                for protocol in ("tcp", "udp")
            ),
        ],
        **({BASTION: from_outside} if bastion else {}),
    }
    for pods in spec.network.pod_ranges if spec.network.routed else ():
        rules[_NODES].append(ingress(cidr=pods))
        rules[CONTROL_PLANE] += [ingress("tcp", ports, cidr=pods) for ports in _ALL_BUT_ETCD]
        rules[CONTROL_PLANE] += [ingress(protocol, cidr=pods) for protocol in ("udp", "icmp")]
    for role, listed in rules.items():
        own = groups.in_both_families(listed) if spec.network.ipv6_cidr else listed
        yield groups.security_group(
            security_group(role).key, Label(f"{role}.{spec.name}"), [*groups.open_egress(), *own]
        )


def _machine(
    snapshot: Snapshot, spec: Spec, networks: NetworkIds, location: network.Location, slot: Slot, stage: Stage
) -> Part:
    """Returns a slot's port and floating IP, and its server too if the stage launches that."""
    name = slot.name(spec.name)
    public = not slot.is_node or spec.network.topology == "public"
    wanted = machine.WantedMachine(
        key=slot.key,
        name=name,
        boot=_JUST_DELETED,
        ports=(
            machine.WantedPort(
                label=Label(f"port-{name}"),
                location=location if slot.is_node else networks.utility_subnet or location,
                security_groups=(
                    security_group(slot.group),
                    *choices.security_groups(snapshot, spec, slot.group),
                ),
            ),
        ),
        floating=Address(network_id=networks.external_network, description=f"fip-{name}") if public else None,
    )
    if (launch := stage.launching.get(slot)) is None:
        # The engine removes the second copy of a server only if it is wanted.
        twinned = slot in stage.twinned and slot not in stage.removing
        return machine.machine(wanted) if twinned else machine.connections(wanted)

    hardware = choices.hardware(snapshot, spec, slot.group)
    spread = Ref(f"spread.{group}") if (group := _server_group(slot, stage)) else None
    settings, root = spec.groups[slot.group], None
    if settings.volume_size:
        root = machine.Disk(
            label=Label(f"{name}-root"),
            size=settings.volume_size,
            volume_type=settings.volume_type,
            zone=lookups.volume_zone(snapshot, launch.zone),
        )
    return machine.machine(
        replace(
            wanted,
            boot=machine.Boot(hardware.image["id"], hardware.flavor["id"], launch.user_data.encode(), spread),
            zone=launch.zone,
            root=root,
            metadata={_MADE_WITH: spec.server_settings(slot.group), _VERSION: launch.version},
            replace_on_error=True,
        )
    )


def _api(
    snapshot: Snapshot, spec: Spec, networks: NetworkIds, location: network.Location, members: list[Slot]
) -> Part:
    """Returns the API's load balancer, with these control planes as its members."""
    floating = Address(
        network_id=networks.external_network,
        subnet_ids=(networks.floating_subnet,) if networks.floating_subnet else (),
        description=f"fip-api.{spec.name}",
    )
    provider = _api_provider(snapshot, spec)
    restricted = ANYWHERE not in spec.api.access and provider != "ovn"
    if restricted and not api.restricts_sources(snapshot, provider):
        raise SettingError(
            ("api", "access"),
            "cannot be enforced, since Octavia has no source ranges before its API 2.12. Use the provider ovn "
            f"or a later Octavia, or allow {ANYWHERE}, with an internal load balancer if the API is to be private",
        )
    return api.api_balancer(
        snapshot,
        api.ApiBalancer(
            label=Label(f"api.{spec.name}"),
            location=location,
            ports=(API_PORT,),
            floating=floating if spec.api.load_balancer_type == "public" else None,
            allowed_cidrs=(*spec.api.access, spec.network.cidr) if restricted else (),
            backend_ports=tuple((slot.key, machine.port_key(slot.key)) for slot in members),
            monitor=_MONITOR,
            # An API server whose etcd is unusable still accepts connections, which is all that OVN can ask.
            ready_path="/readyz" if provider in _AMPHORA else "",
            provider=provider or None,
        ),
    )
