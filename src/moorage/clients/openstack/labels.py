"""The `request` label of the API metrics, as OCCM spells it. No id ever gets into one."""

from moorage.clients.openstack.urls import Path
from moorage.model.apis import CloudApi

_NOUNS = {
    "floatingips": "floating_ip",
    "l7policies": "l7policy",
    "rules": "l7rule",
    "extensions": "network_extension",
    "metadata": "metadata",
    "status": "status",
}
_IRREGULAR = {("PUT", "members"): "loadbalancer_members_update"}  # by method and last segment
_NOT_IDS = ("detail", "details")


def request_label(api: CloudApi, method: str, path: Path) -> str:
    """Returns the label for a call, such as `floating_ip_list`."""
    if api.names_in_path:
        return f"object_{method.lower()}"
    if irregular := _IRREGULAR.get((method, path[-1])):
        return irregular
    if path[0] == api.path_prefix and len(path) > 1:
        path = path[1:]
    path = tuple(segment for segment in path if segment not in _NOT_IDS) or path
    # Collections and ids alternate.
    nouns = [_NOUNS.get(name) or name.removeprefix("os-").removesuffix("s") for name in path[::2]]
    one = len(path) % 2 == 0
    if prefix := api.metric_prefix:
        nouns = [prefix] + [noun for noun in nouns[-1:] if noun != prefix]
    listing = "get" if one or nouns[-1] == "status" else "list"
    verb = {"GET": listing, "POST": "create", "DELETE": "delete"}.get(method, "update")
    return "_".join([*nouns, verb]).replace("-", "_")
