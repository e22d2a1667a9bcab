"""Reads a project's quotas, and how much of each is used."""

from collections.abc import Collection, Sequence
from typing import Any

from moorage.clients.openstack.cloud import Cloud
from moorage.model.apis import CINDER, NEUTRON, NOVA, OCTAVIA, CloudApi

Usage = dict[str, tuple[int, int]]  # the limit, which is negative if there is none, and the use

_NEUTRON = ("network", "subnet", "router", "port", "floatingip", "security_group", "security_group_rule")
_OCTAVIA = ("load_balancer", "listener", "pool", "health_monitor", "member")
# Nova's and Cinder's /limits: the keys of the limit and of the use.
_LIMITS = {
    NOVA: {
        "instances": ("maxTotalInstances", "totalInstancesUsed"),
        "cores": ("maxTotalCores", "totalCoresUsed"),
        "ram": ("maxTotalRAMSize", "totalRAMUsed"),
        "server_groups": ("maxServerGroups", "totalServerGroupsUsed"),
    },
    CINDER: {
        "volumes": ("maxTotalVolumes", "totalVolumesUsed"),
        "gigabytes": ("maxTotalVolumeGigabytes", "totalGigabytesUsed"),
    },
}


def names(service: CloudApi) -> Collection[str]:
    """Returns the quotas of a service that Moorage uses."""
    known: dict[CloudApi, Collection[str]] = {NEUTRON: _NEUTRON, OCTAVIA: _OCTAVIA, **_LIMITS}
    return known.get(service, ())


async def usage(cloud: Cloud, service: CloudApi, project: str, names: Sequence[str]) -> Usage:
    """Returns the limit and the use of each of these quotas that has a limit, and perhaps of others."""
    if service is OCTAVIA:
        return await _octavia(cloud, project, names)
    if service is NEUTRON:
        details = (await cloud.get(service, ("quotas", project, "details"))).get("quota", {})
        return {name: (row["limit"], row["used"] + row.get("reserved", 0)) for name, row in details.items()}
    absolute = (await cloud.get(service, ("limits",))).get("limits", {}).get("absolute", {})
    return {
        name: (absolute.get(most, -1), absolute.get(used, 0))
        for name, (most, used) in _LIMITS[service].items()
    }


async def _octavia(cloud: Cloud, project: str, names: Sequence[str]) -> Usage:
    """Returns Octavia's limits and their use, which has to be counted."""
    service = OCTAVIA
    limits = (await cloud.get(service, ("lbaas", "quotas", project))).get("quota", {})
    if any(limits.get(name) is None for name in names):  # null stands for the default
        defaults = (await cloud.get(service, ("lbaas", "quotas", "defaults"))).get("quota", {})
        limits = defaults | {name: limit for name, limit in limits.items() if limit is not None}
    found: Usage = {}
    listed: dict[str, list[dict[str, Any]]] = {}
    for name in names:
        if (limit := limits.get(name)) is not None and limit >= 0:
            collection = "pools" if name == "member" else name.replace("_", "") + "s"
            if collection not in listed:
                listed[collection] = await cloud.list(
                    service, ("lbaas", collection), collection, {"project_id": project}
                )
            rows = listed[collection]
            found[name] = limit, sum(len(row["members"]) for row in rows) if name == "member" else len(rows)
    return found
