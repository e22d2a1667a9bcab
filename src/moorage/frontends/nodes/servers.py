"""Which server a Node runs on."""

from moorage.clients.kube.objects import Node
from moorage.frontends.shared.controller import provider_ids
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model.kind import Row
from moorage.model.kinds.nova import SERVER
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing, Snapshot


def server_id(node: Node) -> str:
    """Returns the id in a Node's providerID, or an empty string if it has none that can be understood."""
    return provider_ids.server_id(node.spec.provider_id)


def is_of_another_region(node: Node, region: str) -> bool:
    """Says whether a Node's providerID leaves it to the controller of another region than this."""
    return provider_ids.names_another_region(node.spec.provider_id, region)


async def own_region(runtime: Runtime) -> str:
    """Returns the controller's region. If none is configured, that takes a login."""
    return runtime.config.credentials.region or (await runtime.engine.identity()).region


class Servers:
    """Finds Nodes' servers in few calls. Nova cannot list by id, but the engine can list many names at once."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # by Node, of the servers that are not named like theirs

    def of(self, node: Node, snapshot: Snapshot) -> Row | Missing:
        """Returns a Node's server.

        Only a read by id says Missing; without a providerID it finds one or raises `Halt`.
        """
        if not node.spec.provider_id:
            return _by_name(node, snapshot)
        id = _checked_id(node)
        name = self._names.get(node.key, node.metadata.name)
        listed = (row for row in snapshot.where(SERVER, named=name) if row["id"] == id)
        server = next(listed, None) or snapshot.get(SERVER, id)
        if not isinstance(server, Missing) and server["name"].lower() not in (name, ""):
            self._names[node.key] = server["name"].lower()
        return server

    def forget(self, node: Node) -> None:
        self._names.pop(node.key, None)


def _checked_id(node: Node) -> str:
    given = node.spec.provider_id
    found = provider_ids.parse(given)
    if found and found.server_id not in (".", "..", "detail"):
        return found.server_id
    problem = f"The providerID {given[:200]!r} is not openstack:///ID or openstack://REGION/ID."
    remedy = "A providerID cannot be changed: correct the kubelet's --provider-id, and delete the Node."
    raise Halt(Blocked(Reason.INVALID_SETTINGS, problem, remedy))


def _by_name(node: Node, snapshot: Snapshot) -> Row:
    name = node.metadata.name
    alike = snapshot.where(SERVER, named=name)  # the kubelet puts the host's name in lower case
    found = [row for row in alike if row["name"] == name] or alike
    if len(found) == 1:
        return found[0]
    project = snapshot.identity.project_name
    raise Halt(
        Blocked(
            Reason.CONFLICT if found else Reason.NOT_FOUND,
            f"Project {project} has {len(found) or 'no'} servers named {name}.",
            "Give the Node's server that name and no other server, or start the kubelet with --provider-id.",
        )
    )
