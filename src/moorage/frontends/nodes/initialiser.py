"""`cloud-node`: gives a new Node its providerID, labels and addresses, and keeps the addresses right."""

import logging
import os

from msgspec import Struct

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import edit
from moorage.clients.kube.objects import NODES, UNINITIALIZED, Node, NodeAddress
from moorage.frontends.nodes import addresses, labels, servers
from moorage.frontends.nodes.loop import NodeLoop
from moorage.frontends.shared.controller.provider_ids import ProviderId
from moorage.frontends.shared.controller.reporter import explained
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model.kinds.nova import SERVER
from moorage.model.outcome import Blocked, Halt, Outcome, Waiting
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing, Snapshot
from moorage.plan import lookups

log = logging.getLogger(__name__)

_SOURCE = "cloud-node-controller"


class _Facts(Struct, frozen=True):
    """What the cloud says of a Node's server."""

    provider_id: str
    labels: dict[str, str]
    addresses: tuple[NodeAddress, ...]


def is_new(node: Node) -> bool:
    """Says whether the Node still has the taint with which its kubelet registered it."""
    return any(taint.key == UNINITIALIZED for taint in node.spec.taints)


class Initialiser(NodeLoop):
    """The controller `cloud-node`."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, "cloud-node", runtime.options.node_status_update_frequency)
        self._regional = os.environ.get("OS_CCM_REGIONAL") == "true"

    def due(self, node: Node) -> bool:
        return True

    def inputs(self, node: Node) -> object:
        return is_new(node), node.spec.provider_id, node.metadata.annotations.get(addresses.PROVIDED)

    def forget(self, node: Node) -> None:
        super().forget(node)
        self.process.metrics.owner_state("Node", node.key, None)

    async def visit(self, node: Node) -> None:
        api, metrics = self.process.api, self.process.metrics
        if not is_new(node):
            metrics.owner_state("Node", node.key, None)
            node = await edit(api, NODES, node, _stable_labels)
        facts = await self.runtime.engine.observe(lambda seen: self._facts(node, seen), reread=True)

        # Addresses go first. Once the taint is off, Pods arrive, and nothing says that work is left.
        current = node
        if facts.addresses and facts.addresses != node.status.addresses:
            status = {"status": {"addresses": facts.addresses}}
            current = await api.patch(NODES, node, status, subresource="status")
            shown = ",".join(each.address for each in facts.addresses)
            log.info("Set its addresses", extra={"owner": f"Node {node.key}", "addresses": shown})
        if is_new(node):
            current = await edit(api, NODES, current, lambda newest: _initialised(newest, node, facts))
            if not is_new(current):
                self._announce(node)

    def failed(self, node: Node, problem: Waiting | Blocked) -> Outcome | None:
        if not is_new(node):
            return None
        if self.nodes.get("", node.key):
            self.process.metrics.owner_state("Node", node.key, problem)
        message = f"{problem.reason}: {explained(problem)}"
        if self.is_news(node.metadata.uid, message):
            self.process.recorder.warning(NODES, node, Reason.SYNC_FAILED, message, source=_SOURCE)
        return problem

    def _facts(self, node: Node, snapshot: Snapshot) -> _Facts:
        config = self.runtime.config
        server = self.servers.of(node, snapshot)
        if isinstance(server, Missing):
            raise lookups.not_found(snapshot, SERVER, f"{servers.server_id(node)} (from providerID)")
        region = config.credentials.region
        found = addresses.of(node, server, snapshot, config.networking)
        if is_new(node) and all(each.type == addresses.HOSTNAME for each in (*found, *node.status.addresses)):
            raise Halt(
                Waiting(Reason.NOT_VISIBLE_YET, f"The server {server['id']} shows no IP address to use yet.")
            )
        return _Facts(
            node.spec.provider_id or str(ProviderId(region if self._regional else "", server["id"])),
            labels.of(server, region, snapshot) if is_new(node) else {},
            found,
        )

    def _announce(self, node: Node) -> None:
        process, created = self.process, node.metadata.creation_timestamp
        age = process.clock.now() - created.timestamp() if created else 0.0
        process.metrics.node_taint_removed(age)
        process.metrics.node_initialised(age)
        process.metrics.owner_state("Node", node.key, None)
        process.recorder.normal(NODES, node, "Synced", "Node synced successfully", source=_SOURCE)
        log.info("Initialised", extra={"owner": f"Node {node.key}"})


def _initialised(node: Node, asked: Node, facts: _Facts) -> Json | None:
    """Returns the patch that gives a Node its providerID and labels, and takes off its taint."""
    if not is_new(node) or node.spec.provider_id not in (asked.spec.provider_id, facts.provider_id):
        return None  # or somebody has named another server meanwhile, which starts another pass
    taints = [taint for taint in node.spec.taints if taint.key != UNINITIALIZED]
    return {
        "metadata": {"labels": facts.labels},
        "spec": {"providerID": facts.provider_id, "taints": taints or None},
    }


def _stable_labels(node: Node) -> Json | None:
    outdated = labels.outdated(node.metadata.labels)
    return {"metadata": {"labels": outdated}} if outdated else None
