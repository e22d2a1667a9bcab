"""Checks how much of each quota is left."""

from collections.abc import Mapping

from moorage.clients.openstack import quotas
from moorage.clients.openstack.cloud import Cloud
from moorage.frontends.shared.doctor.report import Findings, ok, problem, warning
from moorage.model.apis import NOVA, CloudApi
from moorage.model.cloud import Identity
from moorage.model.refusal import CloudError
from moorage.support.config.sections import LoadBalancer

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
    needed = {name: amounts[name] for name in quotas.names(service) if amounts.get(name)}
    if not needed:
        return
    try:
        usage = await quotas.usage(cloud, service, identity.project_id, list(needed))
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
