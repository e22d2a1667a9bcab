"""The readiness gate: a Pod is ready once it serves in every pool that wants it, so a rollout never outruns Octavia.

Each front end has a gate of its own, since they may run in different processes. A gate opens once, and never
after a timeout: that would let a rollout end the only Pods that serve.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import Service
from moorage.clients.kube.queue import WorkQueue
from moorage.engine import retry
from moorage.frontends.shared.controller.discovery import namespace_of
from moorage.frontends.shared.controller.pods.endpoints import Endpoints
from moorage.frontends.shared.controller.pods.objects import PODS, Pod
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model import networking, rows
from moorage.model.balancer import PodSource
from moorage.model.kind import Row, State
from moorage.model.kinds.octavia import MEMBER
from moorage.model.outcome import Halt, Outcome, Waiting
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError
from moorage.model.report import Report
from moorage.model.snapshot import Query, Snapshot

HEARTBEAT = 10.0  # seconds between an amphora's reports of its members' health
PAUSE = 2.0
PATIENCE = 300.0  # after which a shut gate gets a warning, and is looked at less often
_GATHER = 0.2
_START = ""  # the key of the first pass, which begins to watch

Users = Callable[[Service], Sequence[str] | None]
"""Returns the keys of the owners that want a Service's Pods as members, or None if another controller serves it."""


class _Pool(Struct, frozen=True):
    """A pool of Pods, as the last pass over its owner has left it."""

    source: PodSource
    id: str = ""  # empty until it exists
    # How long its monitor may take to find a dead member; None while no listener uses it.
    probe_time: float | None = None


class _Place(Struct, frozen=True):
    """Where a Pod has to be a member."""

    pool: _Pool
    address: str


class Gates:
    """Opens one gate on the Pods that have it. All Pods of a namespace share a pass, and so their reads."""

    def __init__(
        self, runtime: Runtime, gate: str, endpoints: Endpoints, services: Informer[Service], users: Users
    ) -> None:
        process = self._process = runtime.process
        self._runtime = runtime
        self._gate = gate
        self._endpoints = endpoints
        self._services = services.index(namespace_of)
        self._users = users
        self._queue = WorkQueue(gate, self._handle, process.clock, on_bug=process.on_bug)
        self._pools: dict[
            str, dict[tuple[str, PodSource], _Pool]
        ] = {}  # by their owner's key, then their own
        self._members_since: dict[str, dict[_Place, float]] = {}  # by Pod
        self._shut_since: dict[str, float] = {}  # by Pod; minus infinity once it has had its warning

    async def run(self) -> None:
        self._endpoints.gated.subscribe(self._pod_changed)
        self.look_at_all()
        await self._queue.run()

    def look_at_all(self) -> None:
        self._queue.add(_START, urgent=False)

    def note_pools(self, owner_key: str, report: Report) -> None:
        """Remembers which pools of Pods an owner has after this pass."""
        if report.unmade:
            self._pools[owner_key] = {}  # there are no requests to lose
        if report.unmade or not report.stack:
            return
        before, pools = self._pools.pop(owner_key, {}), {}
        for pool in report.stack.balancer.pools if report.stack.balancer else ():
            parts = pool.members.parts if pool.members else ()
            for source in dict.fromkeys(part.pods_of for part in parts):
                if not (source and pool.monitor):
                    continue
                key = pool.key, source
                if row := report.rows.get(pool.key):
                    probe_time = (
                        pool.monitor["delay"] + pool.monitor["timeout"] if row["listener_ids"] else None
                    )
                    pools[key] = _Pool(source, row["id"], probe_time)
                else:  # a pass does not look at the pools of a load balancer that is busy
                    pools[key] = before.get(key) or _Pool(source)
        if report.stack.balancer:
            self._pools[owner_key] = pools

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and self._is_due(new):
            self._queue.add(new.metadata.namespace, after=_GATHER)
        elif old:
            self._members_since.pop(old.key, None)
            self._shut_since.pop(old.key, None)

    def _is_due(self, pod: Pod) -> bool:
        return (
            self._gate in pod.gates() and pod.condition(self._gate).status != "True" and pod.awaits_only_pools
        )

    async def _handle(self, namespace: str) -> Outcome | None:
        gated = self._endpoints.gated
        if namespace == _START:
            await gated.fill()
            for pod in gated.filled().items() if gated.is_filled else ():
                self._pod_changed(None, pod)
            return None

        pods = {pod.key: pod for pod in gated.having(namespace_of, namespace) if self._is_due(pod)}
        wanted = {key: places for key, pod in pods.items() if (places := self._places(pod)) is not None}
        members = await self._read(
            [place for each in wanted.values() if not isinstance(each, str) for place in each]
        )
        pauses = []
        for key, places in wanted.items():
            wait = places if isinstance(places, str) else self._wait(key, places, members)
            await self._publish(pods[key], wait)
            if wait:
                pauses.append(5 * PAUSE if self._is_late(pods[key], wait) else PAUSE)
        return (
            Waiting(Reason.AWAITING_POOLS, "Pods wait for their pools.", pause=min(pauses))
            if pauses
            else None
        )

    def _places(self, pod: Pod) -> list[_Place] | str | None:
        """Returns where a Pod has to be a member, or why that is not known yet. None: it is another controller's."""
        labels, places, elsewhere = pod.metadata.labels.items(), list[_Place](), False
        for service in self._services.get(pod.metadata.namespace):
            if not (service.spec.selector and service.spec.selector.items() <= labels):
                continue
            users = self._users(service)
            elsewhere |= users is None
            for owner_key in users or ():
                if owner_key not in self._pools:
                    return f"The load balancer for the Service {service.metadata.name} is yet to be planned."
                for pool in self._pools[owner_key].values():
                    addresses = self._addresses(pod, pool) if pool.source.service == service.key else []
                    if addresses is None:
                        return f"It is not yet an endpoint of the Service {service.metadata.name}."
                    places += [_Place(pool, address) for address in addresses]
        return None if elsewhere and not places else places

    def _addresses(self, pod: Pod, pool: _Pool) -> list[str] | None:
        """Returns a Pod's addresses for a pool: none if it lacks that named port, and None if it is no endpoint."""
        slices = self._endpoints.slices_of(pool.source.service)
        listed = [
            (networking.address(each.addresses[0]), found.port(pool.source.port))
            for found in slices
            if found.ip_version in pool.source.ip_versions
            for each in found.endpoints or ()
            if each.target_ref.name == pod.metadata.name and each.addresses
        ]
        return [address for address, port in listed if port] if listed else None

    async def _read(self, places: Sequence[_Place]) -> Mapping[tuple[str, str], Row] | str:
        """Returns the members of these pools by pool and address, or why they cannot be read."""
        queries = {place.pool.id: Query(MEMBER, parent=place.pool.id) for place in places if place.pool.id}

        def read(snapshot: Snapshot) -> Mapping[tuple[str, str], Row]:
            snapshot.need(queries.values())
            return {
                (id, row["address"]): row for id, query in queries.items() for row in snapshot.rows(query)
            }

        try:
            return await self._runtime.engine.observe(read, reread=True) if queries else {}
        except Halt as halt:
            return halt.outcome.message
        except CloudError as error:
            return retry.problem_of_read(error).message

    def _wait(self, key: str, places: Sequence[_Place], members: Mapping[tuple[str, str], Row] | str) -> str:
        """Returns what a Pod still waits for, or an empty string."""
        if isinstance(members, str):
            return members if places else ""
        now, before, waits = self._process.clock.monotonic(), self._members_since.get(key, {}), []
        since = self._members_since[key] = {}
        for place in places:
            pool, row = place.pool, members.get((place.pool.id, place.address))
            subject = f"a pool of the Service {pool.source.service}"
            if not row or rows.state(MEMBER, row) is not State.USABLE:
                waits.append(f"It is not yet a member of {subject}.")
                continue
            since[place] = before.get(place, now)
            if pool.probe_time is None:
                continue
            # A new member counts as healthy until its first probe has failed, and a heartbeat has said so.
            if now < since[place] + pool.probe_time + HEARTBEAT:
                waits.append(f"It is a member of {subject}, whose monitor has yet to report on it.")
            elif row["operating_status"] != "ONLINE":
                waits.append(
                    f"It is {row['operating_status']} in {subject}. Can the load balancer reach Pods?"
                )
        return next(iter(waits), "")

    def _is_late(self, pod: Pod, wait: str) -> bool:
        """Says whether a Pod has waited too long, and warns of that once."""
        now = self._process.clock.monotonic()
        since = self._shut_since.setdefault(pod.key, now)
        if -math.inf < since < now - PATIENCE:
            self._shut_since[pod.key] = -math.inf
            self._process.recorder.warning(PODS, pod, Reason.AWAITING_POOLS, wait)
        return since < now - PATIENCE

    async def _publish(self, pod: Pod, wait: str) -> None:
        status, actual = "False" if wait else "True", pod.condition(self._gate)
        if (actual.status, actual.message) == (status, wait):
            return
        now = datetime.fromtimestamp(int(self._process.clock.now()), UTC)
        condition = {
            "type": self._gate,
            "status": status,
            "reason": Reason.AWAITING_POOLS if wait else "Ready",
            "message": wait,
            "lastTransitionTime": actual.last_transition_time if actual.status == status else now,
        }
        try:
            changes = {"status": {"conditions": [condition]}}
            await self._process.api.patch(PODS, pod, changes, subresource="status", strategic=True)
        except KubeError as error:
            if error.meaning is not Failure.NOT_FOUND:
                raise
