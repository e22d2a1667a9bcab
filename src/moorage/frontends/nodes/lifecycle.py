"""`cloud-node-lifecycle`: taints a Node whose server is shut off, and deletes one whose server is gone.

Nova says of another project's server exactly what it says of a deleted one. So each Node records where its
server was seen, and only that project and region can declare it gone.
"""

import logging

import msgspec
from msgspec import Struct

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import annotate, edit
from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.objects import NODES, Node, Taint
from moorage.frontends.nodes import absences, labels, servers
from moorage.frontends.nodes.loop import NodeLoop
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model import rows
from moorage.model.kind import Row, State
from moorage.model.kinds.nova import SERVER
from moorage.model.outcome import Blocked, Waiting
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing, Snapshot

log = logging.getLogger(__name__)

SHUTDOWN = "node.cloudprovider.kubernetes.io/shutdown"
SEEN_IN = "moorage/server-seen-in"
_SOURCE = "cloud-node-lifecycle-controller"


class ProjectRegion(Struct, frozen=True):
    """Where a Node's server was seen: the value of `SEEN_IN`. It is a stored format."""

    version: int
    project: str = ""  # empty: the Node was alive while we could not see its server
    region: str = ""

    @classmethod
    def of(cls, snapshot: Snapshot) -> "ProjectRegion":
        return cls(1, snapshot.identity.project_id, snapshot.identity.region)


ELSEWHERE = ProjectRegion(1)


def recorded(node: Node) -> ProjectRegion | None:
    """Returns where the Node says that its server was seen, or None if it does not say."""
    if SEEN_IN not in node.metadata.annotations:
        return None
    try:
        return msgspec.json.decode(node.metadata.annotations[SEEN_IN], type=ProjectRegion)
    except (msgspec.MsgspecError, RecursionError):
        return ELSEWHERE


def is_ready(node: Node) -> bool:
    return any(each.type == "Ready" and each.status == "True" for each in node.status.conditions)


def is_shut_down(node: Node) -> bool:
    """Says whether the Node has the taint of a server that is shut off."""
    return any(taint.key == SHUTDOWN for taint in node.spec.taints)


class Lifecycle(NodeLoop):
    """The controller `cloud-node-lifecycle`."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, "cloud-node-lifecycle", runtime.options.node_monitor_period)
        self._looked_at: dict[str, float] = {}  # by UID
        self._absences = absences.Absences(self.process.clock)

    async def run(self) -> None:
        self.nodes.subscribe(self._note_recovery)
        await super().run()

    def _note_recovery(self, old: Node | None, new: Node | None) -> None:
        if new and is_ready(new):
            self._absences.forget(new.metadata.uid)

    def due(self, node: Node) -> bool:
        if node.metadata.deletion_timestamp:
            return False
        return not is_ready(node) or is_shut_down(node) or self._lacks_record(node)

    def inputs(self, node: Node) -> object:
        return is_ready(node), node.spec.provider_id

    def forget(self, node: Node) -> None:
        super().forget(node)
        self._looked_at.pop(node.metadata.uid, None)
        self._absences.forget(node.metadata.uid)

    def failed(self, node: Node, problem: Waiting | Blocked) -> None:
        self._absences.forget(node.metadata.uid)
        if isinstance(problem, Blocked):  # such as a cloud without Nova
            self._looked_at[node.metadata.uid] = self.process.clock.monotonic()

    def _lacks_record(self, node: Node) -> bool:
        """Says whether it is time to look where a Node's server is.

        One that could not be seen is looked for again now and then, since credentials get corrected.
        """
        if not node.spec.provider_id or recorded(node) not in (None, ELSEWHERE):
            return False
        last = self._looked_at.get(node.metadata.uid)
        pause = self.runtime.options.node_status_update_frequency
        return last is None or self.process.clock.monotonic() - last >= pause

    async def visit(self, node: Node) -> None:
        api = self.process.api
        if is_ready(node):
            node = await edit(api, NODES, node, _without_taint)
            if not self._lacks_record(node):
                return

        engine = self.runtime.engine
        place, server = await engine.observe(lambda seen: self._look(node, seen), reread=True)
        if await engine.observe(ProjectRegion.of) != place:
            return  # the credentials changed under the read
        if not isinstance(server, Missing):
            await self._follow(await self._record(node, place), server)
            return

        if server is not Missing.GONE:
            self._absences.forget(node.metadata.uid)
        if is_ready(node):
            await self._record(node, ELSEWHERE)
            self._looked_at[node.metadata.uid] = self.process.clock.monotonic()
        elif server is Missing.GONE and self._may_delete(node, place) and await self._is_certain(node, place):
            await self._delete(node)

    async def _follow(self, node: Node, server: Row) -> None:
        """Taints the Node of a server that Nova shows to be off, and deletes it if that is soft-deleted."""
        soft_deleted = rows.state(SERVER, server) is State.SOFT_DELETED
        if not soft_deleted:
            self._absences.forget(node.metadata.uid)
        if soft_deleted or server["status"] == "SHUTOFF":
            await edit(self.process.api, NODES, node, _with_taint)
        if soft_deleted and not is_ready(node) and self._has_had_second_look(node):
            await self._delete(node)

    def _look(self, node: Node, snapshot: Snapshot) -> tuple[ProjectRegion, Row | Missing]:
        return ProjectRegion.of(snapshot), self.servers.of(node, snapshot)

    async def _record(self, node: Node, place: ProjectRegion) -> Node:
        if not node.spec.provider_id or recorded(node) == place:
            return node
        return await annotate(self.process.api, NODES, node, {SEEN_IN: msgspec.json.encode(place).decode()})

    def _may_delete(self, node: Node, place: ProjectRegion) -> bool:
        """Says whether these credentials are the ones that would show the Node's server, if it existed."""
        if recorded(node) == place:
            return True
        # Its server may have gone before we first ran. Then the other Nodes have to prove the credentials.
        region = labels.sanitised(place.region)
        if not recorded(node) and node.metadata.labels.get(labels.REGION, region) == region:
            places = self._places()
            if places == {place}:
                return True
            if None in places:
                return False  # they have yet to be looked at
        message = (
            f"Project {place.project} in region {place.region} has no server {servers.server_id(node)}, but "
            "nothing shows that it ever had. Check the credentials; if the server is gone, delete the Node."
        )
        self._leave_to_user(node, message)
        return False

    def _has_had_second_look(self, node: Node) -> bool:
        """Notes that the server is missing, and says whether for long enough. A lone Node needs no pause."""
        missed_for = self._absences.note(node.metadata.uid)
        others = (each for each in self.nodes.items() if each.key != node.key)
        return missed_for >= absences.PAUSE or all(map(is_ready, others))

    async def _is_certain(self, node: Node, place: ProjectRegion) -> bool:
        """Says whether more than one answer of Nova's shows that the server is gone."""
        engine, id = self.runtime.engine, servers.server_id(node)
        if not self._has_had_second_look(node):
            return False
        if await engine.observe(lambda seen: absences.ports_are_gone(seen, id), reread=True):
            return True
        if self._absences.note(node.metadata.uid) < absences.LONG_PAUSE:
            return False
        if await engine.observe(lambda seen: self._sees_another(seen, place), reread=True):
            # Nova may have recovered between the two reads.
            last_look = await engine.observe(lambda seen: self._look(node, seen), reread=True)
            return last_look == (place, Missing.GONE)
        self._leave_to_user(
            node,
            f"Nova shows neither server {id} nor that of another Node, and Neutron does not confirm that its "
            "ports are gone. If the server is gone, delete the Node.",
        )
        return False

    def _sees_another(self, snapshot: Snapshot, place: ProjectRegion) -> bool:
        """Says whether Nova shows the server of another Node, and so is not hiding everything."""
        others = (
            n for n in self.nodes.items() if n.metadata.uid not in self._absences and recorded(n) == place
        )
        asked = sorted(others, key=is_ready, reverse=True)[:3]
        return any(not isinstance(self.servers.of(each, snapshot), Missing) for each in asked)

    def _leave_to_user(self, node: Node, message: str) -> None:
        if self.is_news(node.metadata.uid, message):
            log.warning(message, extra={"owner": f"Node {node.key}"})
            self.process.recorder.warning(NODES, node, Reason.NODE_NOT_DELETED, message, source=_SOURCE)

    def _places(self) -> set[ProjectRegion | None]:
        """Returns where the cluster's servers were seen, with None if a Ready Node has yet to be looked at."""
        return {
            recorded(node)
            for node in self.nodes.items()
            if (recorded(node) or (is_ready(node) and servers.server_id(node)))
            and not servers.is_of_another_region(node, self.region)
        }

    async def _delete(self, node: Node) -> None:
        api, recorder = self.process.api, self.process.recorder
        current = await api.refresh(NODES, node)  # the cache may be behind
        if is_ready(current) or current.metadata.deletion_timestamp:
            return
        message = f"Deleting node {node.key} because it does not exist in the cloud provider"
        log.info(message, extra={"owner": f"Node {node.key}", "server": servers.server_id(node)})
        recorder.normal(NODES, node, "DeletingNode", message, source=_SOURCE)
        try:
            await api.delete(NODES, current)
        except KubeError as error:
            recorder.warning(NODES, node, Reason.DELETING_NODE_FAILED, str(error), source=_SOURCE)
            raise


def _with_taint(node: Node) -> Json | None:
    if is_ready(node) or is_shut_down(node):
        return None
    return {"spec": {"taints": [*node.spec.taints, Taint(SHUTDOWN, "NoSchedule")]}}


def _without_taint(node: Node) -> Json | None:
    if not (is_ready(node) and is_shut_down(node)):
        return None
    return {"spec": {"taints": [taint for taint in node.spec.taints if taint.key != SHUTDOWN] or None}}
