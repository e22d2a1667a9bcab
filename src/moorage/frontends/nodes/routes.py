"""`route`: a route on the router to each Node's Pods, and the condition that says whether it is there."""

import asyncio
import ipaddress
import logging
from collections.abc import Iterable
from datetime import UTC, datetime

from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import NODES, Node
from moorage.clients.kube.queue import WorkQueue
from moorage.engine.job import Job, Unstored
from moorage.frontends.nodes import absences, addresses, servers
from moorage.frontends.shared.controller.provider_ids import is_foreign
from moorage.frontends.shared.controller.reporter import explained
from moorage.frontends.shared.controller.runtime import KnownOwner, Runtime
from moorage.model import networking, owners
from moorage.model.kinds.neutron import ROUTER
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked, Halt, Outcome, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.snapshot import ById, Missing, Snapshot
from moorage.model.stack import Route, RouteAttachment, Stack
from moorage.plan.special.routes import unwanted_destinations

log = logging.getLogger(__name__)

CONDITION = "NetworkUnavailable"
_SOURCE = "route_controller"
_GATHER = 0.2  # Nodes often join together
_ROUTED = {"status": "False", "reason": "RouteCreated", "message": "RouteController created a route"}
_UNROUTED = {
    "status": "True",
    "reason": "NoRouteCreated",
    "message": "RouteController failed to create a route",
}


def _cluster_ranges(text: str) -> tuple[str, ...]:
    """Returns the ranges of --cluster-cidr, or raises `Halt` if they cannot say which routes are ours."""
    words = text.replace(",", " ").split()
    try:
        ranges = [ipaddress.ip_network(word, strict=False) for word in words if "/" in word]
    except ValueError:
        ranges = []
    if not ranges or len({each.version for each in ranges}) != len(words):
        problem = f"Routes need --cluster-cidr to be one range, or an IPv4 and an IPv6 one, not {text!r}."
    elif any(each.prefixlen == 0 for each in ranges):
        problem = f"--cluster-cidr {text} would make every route of the router ours to remove."
    else:
        return tuple(map(str, ranges))
    remedy = "Give the Pods' range, or do without routes by --configure-cloud-routes=false."
    raise Halt(Blocked(Reason.INVALID_SETTINGS, problem, remedy))


def routes_of(node: Node | None) -> tuple[Route, ...]:
    """Returns a route for each of a Node's Pod ranges, to its first internal address of that family."""
    if node is None:
        return ()
    internal = (addresses.parsed(a.address) for a in node.status.addresses if a.type == addresses.INTERNAL)
    first = {ip.version: str(ip) for ip in reversed(list(internal)) if ip}
    return tuple(
        Route(networking.network(cidr), first.get(6 if ":" in cidr else 4, ""), servers.server_id(node))
        for cidr in node.spec.pod_cidrs
    )


def _has_condition(node: Node, condition: dict[str, str]) -> bool:
    # Network plugins set this condition too, under reasons of their own.
    return any(c.type == CONDITION and c.status == condition["status"] for c in node.status.conditions)


def _lacks_a_route(node: Node, report: Report) -> bool:
    """Says whether one of a Node's routes is missing. While the cloud cannot be read, its condition decides."""
    if report.observed:
        return any(route.key not in report.ready for route in routes_of(node))
    return not _has_condition(node, _ROUTED)


def _cause(route_keys: list[str], problems: list[tuple[Reason, str]], report: Report) -> tuple[Reason, str]:
    """Returns the reason and message that explain why one Node lacks these routes."""
    for reason, message in problems:
        if any(key in message for key in route_keys):
            return reason, message
    reason, message = problems[0]
    if report.observed:  # the router has been read, so that problem may well be another Node's
        message = f"The {route_keys[0]} is not in place; the controller's log says why."
    return reason, message


class Routes:
    """The controller `route`. All routes are one owner's; the router shows which exist, so no ledger is kept."""

    def __init__(self, runtime: Runtime) -> None:
        process = self._process = runtime.process
        self._runtime = runtime
        self._router_id = runtime.config.route.router_id
        self._owner = Owner.of(runtime.cluster_id, owners.ROUTES, "", self._router_id, "")
        self._nodes = process.informers.of(NODES)
        self._queue = WorkQueue("route", self._handle, process.clock, on_bug=process.on_bug)
        self._told: set[tuple[str, str]] = set()
        self._unwanted_since: dict[str, float] = {}  # by destination

    async def start(self) -> None:
        await self._nodes.synced.wait()

    async def known(self) -> Iterable[KnownOwner]:
        return [KnownOwner(self._job(self._nodes.items(), patient=False), self._runtime.engine, managed=True)]

    async def run(self) -> None:
        self._nodes.subscribe(self._changed)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run())
            self._wake()
            # The router is read anew in each period, and the ports with the engine's other shared reads.
            period = self._runtime.options.route_reconciliation_period
            await self._runtime.engine.poll(ById(ROUTER, self._router_id), period, self._wake)

    def _wake(self) -> None:
        self._queue.add(self._router_id, after=_GATHER)

    def _changed(self, old: Node | None, new: Node | None) -> None:
        if routes_of(old) != routes_of(new):
            self._wake()

    def _job(self, nodes: Iterable[Node], *, patient: bool = True) -> Job:
        nodes = sorted(nodes, key=lambda node: node.key)

        def build(snapshot: Snapshot) -> Stack:
            # With no next hop, a route to another region's Node is neither made nor removed.
            routes = tuple(
                Route(route.destination, "")
                if servers.is_of_another_region(node, snapshot.identity.region)
                else route
                for node in nodes
                for route in routes_of(node)
            )
            ranges = _cluster_ranges(self._runtime.options.cluster_cidr)
            if not nodes:
                raise Halt(Waiting(Reason.NO_NODES, "No Node is visible, so the routes stay.", watched=True))
            spared = (
                self._spared(snapshot, RouteAttachment(self._router_id, ranges, routes)) if patient else ()
            )
            return Stack(
                owner=self._owner, kinds=(), routes=RouteAttachment(self._router_id, ranges, routes + spared)
            )

        return Job(self._owner, build, Unstored(), self._wake)

    def _spared(self, snapshot: Snapshot, wanted: RouteAttachment) -> tuple[Route, ...]:
        """Keeps routes for a while if several have lost their Nodes, which one wrong list of Nodes can cause."""
        router, now = snapshot.get(ROUTER, self._router_id), self._process.clock.monotonic()
        unwanted = () if isinstance(router, Missing) else unwanted_destinations(router, wanted)
        since = self._unwanted_since = {each: self._unwanted_since.get(each, now) for each in unwanted}
        if len(since) < 2:
            return ()
        return tuple(Route(each, "") for each in since if now - since[each] < absences.PAUSE)

    async def _handle(self, key: str) -> Outcome:
        nodes = list(self._nodes.items())
        report = await self._runtime.engine.converge(self._job(nodes))
        self._process.metrics.owner_state("Routes", self._router_id, report.outcome)
        region = (
            await servers.own_region(self._runtime)
            if report.observed
            else self._runtime.config.credentials.region
        )
        nodes = [node for node in nodes if not servers.is_of_another_region(node, region)]
        unrouted = [node for node in nodes if _lacks_a_route(node, report)]
        self._tell(report, unrouted)
        if report.observed:
            failing = {node.key for node in unrouted}
            for node in nodes:
                # The condition keeps Pods off a Node, and another provider may well have routed its own.
                if node.spec.pod_cidrs and not (node.key in failing and is_foreign(node.spec.provider_id)):
                    await self._publish(node, _UNROUTED if node.key in failing else _ROUTED)
        return report.outcome

    def _tell(self, report: Report, unrouted: list[Node]) -> None:
        """Logs each problem, and gives each unrouted Node an Event, once for as long as it lasts."""
        problems = [(notice.reason, notice.message) for notice in report.notices]
        if not isinstance(report.outcome, Ready):
            problems.insert(0, (report.outcome.reason, explained(report.outcome)))
        before, self._told = self._told, set(problems)
        for reason, message in problems:
            if (reason, message) not in before:
                log.warning(message, extra={"owner": self._owner.label, "reason": reason})
        if isinstance(report.outcome, Ready):
            return

        for node in unrouted:
            # A Node with no address has yet to be initialised, which is no failure.
            if keys := [route.key for route in routes_of(node) if route.nexthop]:
                reason, message = _cause(keys, problems, report)
                self._told.add((node.metadata.uid, reason))
                if (node.metadata.uid, reason) not in before:
                    text = f"{reason}: {message}"
                    self._process.recorder.warning(
                        NODES, node, Reason.FAILED_TO_CREATE_ROUTE, text, source=_SOURCE
                    )

    async def _publish(self, node: Node, condition: dict[str, str]) -> None:
        if _has_condition(node, condition):
            return
        now = datetime.fromtimestamp(int(self._process.clock.now()), UTC)
        whole = {"type": CONDITION, **condition, "lastTransitionTime": now, "lastHeartbeatTime": now}
        try:
            await self._process.api.patch(
                NODES, node, {"status": {"conditions": [whole]}}, subresource="status", strategic=True
            )
        except KubeError as error:
            if error.meaning is not Failure.NOT_FOUND:
                raise
