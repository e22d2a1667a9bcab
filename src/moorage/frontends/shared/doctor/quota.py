"""Checks how much of each quota is left."""

from collections.abc import Mapping

from moorage.clients.openstack.cloud import Cloud
from moorage.frontends.shared.doctor.report import Findings, ok, problem, warning
from moorage.model.apis import CINDER, NEUTRON, NOVA, OCTAVIA, CloudApi
from moorage.model.cloud import Identity
from moorage.model.refusal import CloudError
from moorage.support.config.sections import LoadBalancer

Usage = dict[str, tuple[int, int]]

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
_NEARLY_FULL = 0.9
_SERVER_GROUP_MEMBERS = 10


def for_one_more(settings: LoadBalancer) -> dict[str, int]:
    """Returns the least that one more server and one more Service take."""
    server = dict.fromkeys(("instances", "cores", "ram"), 1)
    if not settings.enabled:
        return server
    return {
        **server,
        **dict.fromkeys(("load_balancer", "listener", "pool", "member", "port"), 1),
        "health_monitor": int(settings.create_monitor),
        "floatingip": int(not settings.internal_lb),
        "security_group": int(settings.manage_security_groups),
        "security_group_rule": 3 * int(settings.manage_security_groups),  # a new group comes with two
    }


async def headroom(
    cloud: Cloud, identity: Identity, service: CloudApi, amounts: Mapping[str, int]
) -> Findings:
    """Yields whether one service's quotas have room for these amounts."""
    known = {NEUTRON: _NEUTRON, OCTAVIA: _OCTAVIA, **_LIMITS}.get(service, ())
    needed = {name: amounts[name] for name in known if amounts.get(name)}
    if not needed:
        return
    try:
        usage = await _usage(cloud, service, identity.project_id, list(needed))
    except CloudError as error:
        remedy = "Look at `openstack quota show --usage`, or ask the cloud's operator."
        yield warning("quota", f"{service.name}'s quota is unchecked: {error}", remedy)
        return
    roomy = []
    for name, amount in needed.items():
        limit, used = usage.get(name, (-1, 0))
        state = f"{name} {used} of {limit} used"
        if limit < 0:
            roomy.append(f"{name} unlimited")
        elif used + amount > limit:
            remedy = f"Delete what is unused, or ask for a {name} quota of at least {used + amount}."
            yield problem("quota", f"{service.name}: {state}, and {amount} more needed", remedy)
        elif used >= limit * _NEARLY_FULL:
            yield warning("quota", f"{service.name}: {state}", f"Ask for a higher {name} quota soon.")
        else:
            roomy.append(state)
    if roomy:
        yield ok("quota", f"{service.name}: {', '.join(roomy)}")


async def server_group_limit(cloud: Cloud) -> int:
    """Returns the most servers that a server group may have, or Nova's default if it does not say."""
    try:
        absolute = (await cloud.get(NOVA, ("limits",))).get("limits", {}).get("absolute", {})
    except CloudError:
        return _SERVER_GROUP_MEMBERS
    return int(absolute.get("maxServerGroupMembers", _SERVER_GROUP_MEMBERS))


async def _usage(cloud: Cloud, service: CloudApi, project: str, names: list[str]) -> Usage:
    """Returns the limit and the use of each of these quotas that has a limit."""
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


async def _octavia(cloud: Cloud, project: str, names: list[str]) -> Usage:
    """Returns Octavia's limits and their use, which has to be counted."""
    service = OCTAVIA
    limits = (await cloud.get(service, ("lbaas", "quotas", project))).get("quota", {})
    if any(limits.get(name) is None for name in names):  # null stands for the default
        defaults = (await cloud.get(service, ("lbaas", "quotas", "defaults"))).get("quota", {})
        limits = defaults | {name: limit for name, limit in limits.items() if limit is not None}
    usage: Usage = {}
    for name in names:
        if (limit := limits.get(name)) is not None and limit >= 0:
            collection = "pools" if name == "member" else name.replace("_", "") + "s"
            rows = await cloud.list(service, ("lbaas", collection), collection, {"project_id": project})
            usage[name] = limit, sum(len(row["members"]) for row in rows) if name == "member" else len(rows)
    return usage
