"""Security groups and server groups."""

from collections.abc import Iterable

from moorage.frontends.shared.infrastructure.part import Id, Label, Part, given
from moorage.model.apis import NOVA
from moorage.model.kinds.neutron import SECURITY_GROUP
from moorage.model.kinds.nova import SERVER_GROUP
from moorage.model.refs import Fields
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Resource

_ONE_POLICY = (2, 64)
_SPREAD = "soft-anti-affinity"


def ingress(
    protocol: str | None = None,
    ports: int | tuple[int, int] | None = None,
    *,
    cidr: str | None = None,
    group: Id | None = None,
    description: str = "",
) -> Fields:
    """Returns a rule that lets this in from a range, from a group's ports, or else from any IPv4 address."""
    low, high = ports if isinstance(ports, tuple) else (ports, ports)
    return given(
        direction="ingress",
        ethertype="IPv6" if cidr and ":" in cidr else "IPv4",
        protocol=protocol,
        port_range_min=low,
        port_range_max=high,
        remote_ip_prefix=cidr,
        remote_group_id=group,
        description=description,
    )


def in_both_families(rules: Iterable[Fields]) -> list[Fields]:
    """Returns the rules, and an IPv6 twin of each that admits a group's ports."""
    listed = list(rules)
    return listed + [{**rule, "ethertype": "IPv6"} for rule in listed if "remote_group_id" in rule]


def open_egress(description: str = "") -> list[Fields]:
    """Returns the two rules that let everything out."""
    return [given(direction="egress", ethertype=each, description=description) for each in ("IPv4", "IPv6")]


def security_group(key: str, label: Label, rules: Iterable[Fields] | None) -> Part:
    """Returns a group with these rules and no others, or with None those that it has. They may name any group."""
    exact = None if rules is None else tuple(rules)
    return Part(resources=(Resource(SECURITY_GROUP, key, label.fields(), rules=exact),))


def server_group(snapshot: Snapshot, key: str, name: str) -> Part:
    """Returns a group whose servers are spread over hosts where there is room."""
    modern = snapshot.features(NOVA).version >= _ONE_POLICY
    fields = {"name": name, **({"policy": _SPREAD} if modern else {"policies": [_SPREAD]})}
    return Part(resources=(Resource(SERVER_GROUP, key, fields),))
