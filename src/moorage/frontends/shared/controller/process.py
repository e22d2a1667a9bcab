"""The process around the controllers: what they share, when they may work, and how they stop."""

import asyncio
import contextlib
import dataclasses
import logging
import signal
import socket
import uuid
from collections.abc import Callable, Coroutine, Iterator, Mapping
from typing import Any

from moorage import __version__
from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import BugHandler, log_bug
from moorage.clients.kube.events import Recorder
from moorage.clients.kube.informer import Informers
from moorage.clients.kube.lease import Election, LeaseSettings
from moorage.clients.kube.reviews import Reviewer
from moorage.clients.kube.wire import Connection
from moorage.frontends.shared.controller.options import CAPO_LEASE, Options
from moorage.support import collector
from moorage.support.clock import Clock
from moorage.support.telemetry import logs
from moorage.support.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

FLUSH_SECONDS = 2.0
REVIEWS_PER_SECOND = 10


@dataclasses.dataclass(frozen=True)
class Process:
    """What the front ends of one replica share."""

    options: Options
    api: Api  # its writes are guarded already
    clock: Clock
    metrics: Metrics
    recorder: Recorder
    informers: Informers
    guard: Callable[[], None]  # raises `LeaseLost` unless we lead; call it just before each cloud write
    ready: Callable[[], None]  # call it once caches are full, to turn /readyz green
    on_bug: BugHandler
    announce: Callable[[Mapping[str, str]], None] = lambda annotations: None  # puts them on the Lease


Work = Callable[[Process], Coroutine[Any, Any, None]]


async def serve(options: Options, work: Work, always: Work | None = None) -> None:
    """Calls `run` with logs, a real API server, the secure port, and signals that stop it."""
    from moorage.clients.kube.connect import connect, own_namespace
    from moorage.frontends.shared.controller import flags, serving
    from moorage.support.telemetry.prometheus import PrometheusMetrics

    collector.tune()
    logs.configure(options.logging_format, options.v)
    log.info("starting", extra={"version": __version__, "controllers": ",".join(options.controllers)})
    if options.ignored:
        log.info("these flags have no effect here", extra={"flags": ",".join(options.ignored)})
    clock, metrics, ready, stop = Clock(), PrometheusMetrics(), asyncio.Event(), asyncio.Event()
    async with contextlib.AsyncExitStack() as stack:
        connection = await connect(options.kubeconfig, clock, options.master, options.context)
        stack.push_async_callback(connection.transport.close)
        if options.secure_port:
            certificate, key = options.tls_cert_file, options.tls_private_key_file
            tls = (
                serving.tls_from_files(certificate, key) if certificate and key else serving.self_signed_tls()
            )
            application = serving.probes(ready.is_set)
            reviews = Api(connection, clock, qps=REVIEWS_PER_SECOND, burst=REVIEWS_PER_SECOND)
            serving.add_metrics(application, metrics, Reviewer(reviews, clock, serving.OWNER_METRICS))
            await stack.enter_async_context(
                serving.listening(application, options.bind_address, options.secure_port, tls)
            )
        host, port = flags.health_address(options)
        if port:
            probes = serving.probes(ready.is_set)
            await stack.enter_async_context(serving.listening(probes, host, port, None))
        stack.enter_context(_stopped_by_signals(stop))
        await run(
            options,
            work,
            always,
            connection=connection,
            clock=clock,
            metrics=metrics,
            identity=f"{socket.gethostname()}_{uuid.uuid4()}",
            own_namespace=own_namespace(),
            ready=ready,
            stop=stop,
        )
    log.info("stopped")


async def run(
    options: Options,
    work: Work,
    always: Work | None = None,
    *,
    connection: Connection,
    clock: Clock,
    metrics: Metrics,
    identity: str,
    own_namespace: str | None = None,
    ready: asyncio.Event | None = None,
    stop: asyncio.Event | None = None,
    on_bug: BugHandler = log_bug,
) -> None:
    """Runs `work` while this replica leads, and `always` (a webhook, say) whether it leads or not.

    Setting `stop` cancels both, and once they have ended releases the Lease; so does the end of `work`.
    Cancelling this releases nothing, like a crash. Raises `LeaseLost`, or what the work raised.
    """
    ready, stop = ready or asyncio.Event(), stop or asyncio.Event()
    lease = _lease_settings(options, own_namespace)
    # Three clients, so that neither renewals nor Events queue behind the work's requests.
    election = Election(Api(connection, clock), clock, lease, identity)
    recorder = Recorder(Api(connection, clock), clock, identity.rsplit("_", 1)[0])
    guard = election.check if options.leader_elect else lambda: None
    api = Api(connection, clock, qps=options.kube_api_qps, burst=options.kube_api_burst, guard=guard)

    async with Informers(api, clock, on_bug) as informers, _Tasks() as support:
        announce = election.annotations.update
        process = Process(
            options, api, clock, metrics, recorder, informers, guard, ready.set, on_bug, announce
        )

        async def lead() -> None:
            if options.leader_elect:
                metrics.leading(lease.name, False)
                # A standby is ready too, or a rolling update would wait for it for ever.
                await election.acquire(standing_by=ready.set)
                support.start(election.hold())
                metrics.leading(lease.name, True)
            await work(process)

        support.start(recorder.run())
        support.start(stop.wait())
        async with _Tasks(support.ended) as working:
            working.start(lead())
            if always:
                working.start(_then_wait(always(process)))
            await support.ended.wait()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(FLUSH_SECONDS):
                await recorder.flush()
    await election.release()
    if failure := support.failure or working.failure:
        raise failure


def _lease_settings(options: Options, own_namespace: str | None) -> LeaseSettings:
    name = options.lease_name
    usual = own_namespace if own_namespace and name == CAPO_LEASE else "kube-system"
    return LeaseSettings(
        options.leader_elect_resource_namespace or usual,
        name,
        options.leader_elect_lease_duration,
        options.leader_elect_renew_deadline,
        options.leader_elect_retry_period,
    )


class _Tasks:
    """A group of tasks. Unlike a TaskGroup, it tells when any task has ended, and keeps the first failure unwrapped."""

    def __init__(self, ended: asyncio.Event | None = None) -> None:
        self.ended = ended or asyncio.Event()
        self.failure: BaseException | None = None
        self._tasks: list[asyncio.Task[object]] = []

    def start(self, coroutine: Coroutine[Any, Any, object]) -> None:
        self._tasks.append(asyncio.create_task(coroutine))
        self._tasks[-1].add_done_callback(self._done)

    async def __aenter__(self) -> "_Tasks":
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _done(self, task: asyncio.Task[object]) -> None:
        failure = None if task.cancelled() else task.exception()
        while isinstance(failure, ExceptionGroup) and len(failure.exceptions) == 1:
            failure = failure.exceptions[0]
        self.failure = self.failure or failure
        self.ended.set()


async def _then_wait(coroutine: Coroutine[Any, Any, None]) -> None:
    await coroutine
    await asyncio.Event().wait()


@contextlib.contextmanager
def _stopped_by_signals(stop: asyncio.Event) -> Iterator[None]:
    """Sets `stop` at the first SIGTERM or SIGINT. A second one ends the process at once."""
    loop, numbers = asyncio.get_running_loop(), (signal.SIGTERM, signal.SIGINT)

    def restore() -> None:
        for number in numbers:
            loop.remove_signal_handler(number)

    def stopping(name: str) -> None:
        log.info("stopping", extra={"signal": name})
        restore()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        stop.set()

    for number in numbers:
        loop.add_signal_handler(number, stopping, number.name)
    try:
        yield
    finally:
        restore()
