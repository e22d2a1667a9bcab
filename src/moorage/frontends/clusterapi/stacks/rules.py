"""The managed security groups. Their rules are CAPO's, so that a takeover changes none."""

from collections.abc import Iterator, Sequence

from moorage.frontends.clusterapi.api.specs.cluster import ClusterSpec, ManagedGroups, RuleSpec
from moorage.frontends.clusterapi.stacks import references
from moorage.frontends.shared.infrastructure.groups import ingress, open_egress
from moorage.frontends.shared.infrastructure.part import given
from moorage.model.refs import Fields, Ref

_NODES = (Ref("controlplane"), Ref("worker"))
_NODE_PORTS = (30000, 32767)


def of_role(role: str, spec: ClusterSpec, cidrs: Sequence[str], *, bastion: bool) -> list[Fields]:
    """Returns all rules of one managed group. `cidrs` are those of the cluster's subnets."""
    managed, egress = spec.managed_security_groups, open_egress("Full open")
    assert managed is not None
    if role == "bastion":
        return [
            *egress,
            ingress("tcp", 22, description="SSH"),
            *_from_spec(managed.bastion_security_group_rules, bastion),
        ]
    shared = [
        *_between_nodes(managed, bastion),
        *_from_spec(managed.cluster_nodes_security_group_rules, bastion),
    ]
    if role == "controlplane":
        stock, own = _control_plane(spec, managed), managed.control_plane_nodes_security_group_rules
    else:
        stock, own = _node_ports(cidrs), managed.worker_nodes_security_group_rules
    return [*egress, *shared, *stock, *_from_spec(own, bastion)]


def _between_nodes(managed: ManagedGroups, bastion: bool) -> Iterator[Fields]:
    for group in _NODES:
        if managed.allow_all_in_cluster_traffic:
            yield ingress(group=group, description="In-cluster Ingress")
        else:
            yield ingress("tcp", 10250, group=group, description="Kubelet API")
    if bastion:
        yield ingress("tcp", 22, group=Ref("bastion"), description="SSH")


def _control_plane(spec: ClusterSpec, managed: ManagedGroups) -> Iterator[Fields]:
    yield ingress("tcp", 6443, description="Kubernetes API")
    for port in spec.balancer.additional_ports if spec.balancer else ():
        yield ingress("tcp", port, description="Additional port")
    if not managed.allow_all_in_cluster_traffic:
        yield ingress("tcp", (2379, 2380), group=_NODES[0], description="Etcd")


def _node_ports(cidrs: Sequence[str]) -> Iterator[Fields]:
    for protocol in ("tcp", "udp"):
        for group in _NODES:
            yield ingress(protocol, _NODE_PORTS, group=group, description="Node Port Services")
        for cidr in cidrs:
            if ":" not in cidr:
                yield ingress(protocol, _NODE_PORTS, cidr=cidr, description="Node Port Services")


def _from_spec(rules: Sequence[RuleSpec], bastion: bool) -> Iterator[Fields]:
    """Yields the user's own rules, one for each remote group."""
    for rule in rules:
        source = f"The security group rule {rule.name!r}"
        if sum(map(bool, (rule.remote_group_id, rule.remote_ip_prefix, rule.remote_managed_groups))) > 1:
            raise references.invalid(f"{source} has more than one kind of remote.")
        prefix = rule.remote_ip_prefix and references.cidr(rule.remote_ip_prefix, source)
        # Without a bastion nothing is in its group. A rule with no remote would let everybody in.
        managed = [Ref(role) for role in rule.remote_managed_groups if bastion or role != "bastion"]
        remotes: Sequence[Ref | str] = managed if rule.remote_managed_groups else [rule.remote_group_id]
        for remote in remotes:
            yield given(
                direction=rule.direction,
                ethertype=rule.ether_type or ("IPv6" if ":" in prefix else "IPv4"),
                protocol=rule.protocol,
                port_range_min=rule.port_range_min or None,
                port_range_max=rule.port_range_max or None,
                remote_ip_prefix=prefix,
                remote_group_id=remote,
                description=rule.description,
            )
