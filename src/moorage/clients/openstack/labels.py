"""The `request` label of the API metrics, as OCCM spells it. No id ever gets into one."""

from moorage.clients.openstack.urls import Path
from moorage.model.refusal import Service

_NOUNS = {
    "floatingips": "floating_ip",
    "l7policies": "l7policy",
    "rules": "l7rule",
    "extensions": "network_extension",
    "metadata": "metadata",
    "status": "status",
}
_NOT_IDS = ("detail", "details")


def request_label(service: Service, method: str, path: Path) -> str:
    if path[0] == "lbaas" and len(path) > 1:
        path = path[1:]
    path = tuple(segment for segment in path if segment not in _NOT_IDS) or path
    # Collections and ids alternate.
    nouns = [_NOUNS.get(name) or name.removeprefix("os-").removesuffix("s") for name in path[::2]]
    one = len(path) % 2 == 0
    if service is Service.LOAD_BALANCER:
        nouns = ["loadbalancer"] + [noun for noun in nouns[-1:] if noun != "loadbalancer"]
        if (nouns[-1], method, one) == ("member", "PUT", False):
            return "loadbalancer_members_update"
    listing = "get" if one or nouns[-1] == "status" else "list"
    verb = {"GET": listing, "POST": "create", "DELETE": "delete"}.get(method, "update")
    return "_".join([*nouns, verb]).replace("-", "_")
