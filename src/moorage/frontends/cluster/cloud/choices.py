"""Finds what the cluster file's names stand for in this cloud, and chooses those that it leaves out."""

import re
from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.settings.spec import (
    CONTROL_PLANE,
    GroupSettings,
    Path,
    SettingError,
    Spec,
    path_of,
)
from moorage.frontends.shared.infrastructure import lookups
from moorage.frontends.shared.infrastructure.network import Location
from moorage.model.kind import Kind, Row
from moorage.model.kinds.cinder import VOLUME_TYPE
from moorage.model.kinds.glance import IMAGE
from moorage.model.kinds.neutron import NETWORK, PORT, SECURITY_GROUP, SUBNET, is_interface
from moorage.model.kinds.nova import SERVER_FLAVOR
from moorage.model.outcome import Halt
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot
from moorage.plan.balancer.providers import offered_providers

_CORES, _RAM = 2, 1800  # what kubeadm insists on for a control plane, and MiB for the kernel
_DISK = 10  # GiB
_VOLUME = 40  # GiB of a root volume for which only a type is given

G = TypeVar("G", bound=GroupSettings)


class NetworkIds(Struct, frozen=True):
    """The ids of the networks that the cluster borrows. Those that the file leaves out are empty."""

    external_network: str
    external_subnet: str
    floating_subnet: str
    network: str
    subnet: Location | None = None
    utility_subnet: Location | None = None


class Hardware(Struct, frozen=True):
    """What a group's new servers are made from."""

    image: Row
    flavor: Row


def with_defaults(snapshot: Snapshot, spec: Spec) -> Spec:
    """Returns the settings with a choice made for each missing name, so that the file can say what was chosen."""

    def sized(name: str, group: G) -> G:
        group = replace(group, volume_size=group.volume_size or (_VOLUME if group.volume_type else 0))
        return replace(group, size=group.size or _smallest_flavor(snapshot, name, group))

    imageless = not spec.image and any(not group.image for group in spec.groups.values())
    outside = spec.openstack.external_network or _external_network(snapshot)
    cidr = spec.network.cidr
    if spec.openstack.subnet:
        cidr = _existing_subnet(snapshot, "subnet", spec.openstack.subnet)["cidr"]
    return replace(
        spec,
        network=replace(spec.network, cidr=cidr),
        image=_only_image(snapshot) if imageless else spec.image,
        zones=spec.zones or tuple(lookups.zones(snapshot)[:1]),
        control_plane=sized(CONTROL_PLANE, spec.control_plane),
        node_groups={name: sized(name, group) for name, group in spec.node_groups.items()},
        openstack=replace(
            spec.openstack, external_network=outside, octavia_provider=_provider(snapshot, spec)
        ),
    )


def network_ids(snapshot: Snapshot, spec: Spec) -> NetworkIds:
    """Looks up the networks and subnets that the file names, and checks that they fit together."""

    def find(kind: Kind, key: str, name: str) -> Row:
        return _named(snapshot, kind, name, ("openstack", key))

    def subnet(key: str, name: str) -> str:
        if name and (row := find(SUBNET, key, name))["network_id"] != outside["id"]:
            raise SettingError(
                ("openstack", key), f"is not on the external network {values.shown(outside['name'])}"
            )
        return str(row["id"]) if name else ""

    def location(key: str, name: str) -> Location | None:
        row = _existing_subnet(snapshot, key, name) if name else None
        return Location(row["network_id"], row["id"]) if row else None

    given = spec.openstack
    outside = find(NETWORK, "externalNetwork", given.external_network)
    if not outside.get("router:external"):
        raise SettingError(
            ("openstack", "externalNetwork"), "is not external; see `openstack network list --external`"
        )
    external_subnet = subnet("externalSubnet", given.external_subnet)
    return NetworkIds(
        outside["id"],
        # Only an administrator may name it in a router, and a network's only subnet needs no naming.
        "" if outside.get("subnets") == [external_subnet] else external_subnet,
        subnet("floatingSubnet", given.floating_subnet),
        find(NETWORK, "network", given.network)["id"] if given.network else "",
        location("subnet", given.subnet),
        location("utilitySubnet", given.utility_subnet),
    )


def router_of(snapshot: Snapshot, location: Location) -> str:
    """Returns the router of an existing subnet, or refuses a subnet that has none or several."""
    ports = filter(is_interface, snapshot.where(PORT, network_id=str(location.network_id)))
    routers = {
        port["device_id"]
        for port in ports
        if any(ip["subnet_id"] == location.subnet_id for ip in port["fixed_ips"])
    }
    if len(routers) != 1:
        problem = (
            f"has {len(routers)} routers that this project can see, and kubenet needs one for its routes"
        )
        raise SettingError(("openstack", "subnet"), problem)
    return str(routers.pop())


def security_groups(snapshot: Snapshot, spec: Spec, group: str) -> list[str]:
    """Returns the ids of a group's further security groups."""
    names = spec.groups[group].security_groups if group in spec.groups else ()
    path = (*path_of(group), "securityGroups")
    return [_named(snapshot, SECURITY_GROUP, name, path)["id"] for name in names]


def volume_type(snapshot: Snapshot, name: str, path: Path) -> None:
    """Refuses a volume type that the project lacks."""
    known = snapshot.where(VOLUME_TYPE)
    if not any(name in (row["id"], row["name"]) for row in known):
        advice = values.suggestion(name, (row["name"] for row in known))
        raise SettingError(
            path, f"is {values.shown(name)}, and this project sees no such volume type; {advice}"
        )


def hardware(snapshot: Snapshot, spec: Spec, name: str) -> Hardware:
    """Looks up a group's image, flavor and zones.

    Call it only for a group that is to get a server: an image that is gone must not disturb the others.
    """
    group, path = spec.groups[name], path_of(name)
    called, where = (group.image, (*path, "image")) if group.image else (spec.image, ("image",))
    image = _found(snapshot, IMAGE, called, where, lambda: lookups.image(snapshot, called, "image"))
    flavor = _found(
        snapshot,
        SERVER_FLAVOR,
        group.size,
        (*path, "size"),
        lambda: lookups.flavor(snapshot, group.size, "size"),
    )
    if name == CONTROL_PLANE and (flavor["vcpus"] < _CORES or flavor["ram"] < _RAM):
        problem = (
            f"has {flavor['vcpus']} vCPU and {flavor['ram']} MiB; kubeadm needs {_CORES} vCPUs and 2 GiB"
        )
        raise SettingError((*path, "size"), problem)
    if group.volume_type:
        volume_type(snapshot, group.volume_type, (*path, "volumeType"))
    check_zones(spec, name, lookups.zones(snapshot))
    return Hardware(image, flavor)


def check_zones(spec: Spec, name: str, known: list[str]) -> None:
    """Refuses a group that names a zone which is not among the `known`."""
    group = spec.groups[name]
    for zone in group.zones or spec.zones:
        if zone not in known:
            problem = f"names {values.shown(zone)}, which is not available; {values.suggestion(zone, known)}"
            raise SettingError((*path_of(name), "zones") if group.zones else ("zones",), problem)


def _existing_subnet(snapshot: Snapshot, key: str, name: str) -> Row:
    path = ("openstack", key)
    row = _named(snapshot, SUBNET, name, path)
    if row["ip_version"] != 4:
        raise SettingError(path, "must be an IPv4 subnet")
    return row


def _named(snapshot: Snapshot, kind: Kind, name: str, path: Path) -> Row:
    """Returns the resource that the setting at `path` gives by its name or its id."""
    return _found(snapshot, kind, name, path, lambda: lookups.named(snapshot, kind, name, path[-1]))


def _found(snapshot: Snapshot, kind: Kind, name: str, path: Path, lookup: Callable[[], Row]) -> Row:
    """Returns what `lookup` finds. A name that means nothing or several things becomes an error in the file."""
    try:
        return lookup()
    except Halt as halt:
        if halt.outcome.reason == Reason.AMBIGUOUS:
            raise SettingError(
                path, f"is {values.shown(name)}, which names more than one {kind.label}; give its id"
            ) from None
        if halt.outcome.reason != Reason.NOT_FOUND:
            raise
    external = {"router:external": "true"} if path[-1] == "externalNetwork" else {}
    known = (
        row["name"] for row in snapshot.where(kind, **external) if row.get("name") not in (None, "", name)
    )
    problem = f"is {values.shown(name)}, and this project sees no such {kind.label}"
    raise SettingError(path, f"{problem}; {values.suggestion(name, known)}")


def _provider(snapshot: Snapshot, spec: Spec) -> str:
    """Returns the provider to name. Services get amphora unless one is named, so a cloud without it needs a name."""
    if spec.openstack.octavia_provider:
        return spec.openstack.octavia_provider
    offered = offered_providers(snapshot)
    if not offered or "amphora" in offered:
        return ""
    if len(offered) > 1:
        advice = values.suggestion("", offered)
        raise SettingError(
            ("openstack", "octaviaProvider"), f"is needed, as Octavia has no amphora; {advice}"
        )
    return offered[0]


def _external_network(snapshot: Snapshot) -> str:
    found = snapshot.where(NETWORK, **{"router:external": "true"})
    if len(found) != 1:
        advice = values.suggestion("", (row["name"] or row["id"] for row in found))
        raise SettingError(
            ("openstack", "externalNetwork"), f"is needed, as there are {len(found)}; {advice}"
        )
    return str(found[0]["id"])


def _only_image(snapshot: Snapshot) -> str:
    active = [row for row in snapshot.where(IMAGE) if row.get("status") == "active" and row.get("name")]
    fitting = [row for row in active if re.search("debian|ubuntu", row["name"], re.I)] or active
    if len(fitting) != 1:
        advice = values.suggestion("", sorted(row["name"] for row in fitting))
        raise SettingError(("image",), f"is needed, and must be Debian or Ubuntu; {advice}")
    return str(fitting[0]["name"])


def _smallest_flavor(snapshot: Snapshot, name: str, group: GroupSettings) -> str:
    fitting = [
        row
        for row in snapshot.where(SERVER_FLAVOR)
        if row["vcpus"] >= _CORES and row["ram"] >= _RAM and (group.volume_size or row["disk"] >= _DISK)
    ]
    if not fitting:
        problem = f"is needed, since no flavor has {_CORES} vCPUs, 2 GiB of memory and {_DISK} GiB of disk"
        raise SettingError((*path_of(name), "size"), problem)
    return str(min(fitting, key=lambda row: (row["vcpus"], row["ram"], row["disk"], row["name"]))["name"])
