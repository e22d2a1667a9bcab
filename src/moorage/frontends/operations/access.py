"""Connects a command to the cluster and the cloud. Where the controller would wait for either, a command fails."""

import asyncio
import contextlib
import dataclasses
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from typing import Any, NoReturn, TypeVar

import msgspec
from msgspec.structs import replace

from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import KubeError, log_bug
from moorage.clients.kube.events import Recorder
from moorage.clients.kube.informer import Informers
from moorage.clients.kube.objects import ResourceType, split_key
from moorage.clients.kube.wire import Connection
from moorage.clients.openstack.cloud import connect
from moorage.engine.engine import Engine
from moorage.frontends.operations.controllers import Controller
from moorage.frontends.shared.controller.options import Options
from moorage.frontends.shared.controller.process import Process
from moorage.frontends.shared.controller.reporter import explained
from moorage.frontends.shared.controller.runtime import FrontEnd, KnownOwner, Runtime
from moorage.model.outcome import Blocked, Halt, Notice, Ready
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError
from moorage.model.report import Report
from moorage.support.clock import Clock
from moorage.support.errors import UserError
from moorage.support.http import Transport
from moorage.support.telemetry.metrics import Metrics
from moorage.support.telemetry.text import printable

T = TypeVar("T")

OWN_CREDENTIALS = "Give your own with --os-cloud NAME, OS_CLOUD or the OS_* variables."

_OUTAGES = (Reason.CLOUD_UNAVAILABLE, Reason.LOGIN_FAILED, Reason.THROTTLED)


@dataclasses.dataclass(frozen=True)
class ControllerView:
    """The cluster as its controllers would see it."""

    id: str
    api: "ReadOnlyApi"
    lister: "InformerApi"
    front_ends: Sequence[FrontEnd]
    # Those of the controllers' credentials. Cluster API's objects bring their own.
    own_engines: Mapping[Engine, Controller]

    async def known(self) -> list[KnownOwner]:
        async def ask() -> list[KnownOwner]:
            return [known for each in self.front_ends for known in await each.known()]

        return await self.lister.unless_refused(ask())

    async def managed(self) -> list[KnownOwner]:
        return sorted(
            (each for each in await self.known() if each.managed), key=lambda each: each.job.owner.label
        )

    async def preview(self, known: KnownOwner) -> Report:
        """Returns a dry run's report on one owner. Raises `Halt` for an outage of a controller's own cloud."""
        if known.refusal:
            return Report(known.refusal)
        assert known.engine
        report = await known.engine.preview(known.job)
        outcome = report.outcome
        if known.engine in self.own_engines and not isinstance(outcome, Ready) and outcome.reason in _OUTAGES:
            raise Halt(outcome)
        return _with_inputs(report)


def _with_inputs(report: Report) -> Report:
    """Returns the report with what is wrong with each of the owner's inputs. The first problem becomes its own."""
    inputs = report.stack.inputs if report.stack else ()
    notices = [
        replace(notice, message=f"{each.key}: {notice.message}") for each in inputs for notice in each.notices
    ]
    problems = [
        replace(problem, message=f"{each.key}: {problem.message}")
        for each in inputs
        for problem in each.problems
    ]
    outcome = problems.pop(0) if problems and not isinstance(report.outcome, Blocked) else report.outcome
    others = (Notice(problem.reason, explained(problem)) for problem in problems)
    return replace(report, outcome=outcome, notices=(*report.notices, *others, *notices))


@dataclasses.dataclass(frozen=True)
class Access:
    """What a command needs in order to read Kubernetes and the cloud."""

    controllers: Sequence[Controller]
    clock: Clock
    connect: Callable[[], Awaitable[Connection]]
    front_ends: Callable[[Runtime], Iterable[FrontEnd]]
    transport: Transport | None = None  # stands in for the network between us and OpenStack

    @property
    def options(self) -> Options:
        """For what all the controllers have alike, such as the way to the API server."""
        return self.controllers[0].options

    def only_project(self) -> Controller:
        """Returns a controller that stands for all, or raises if they differ in credentials or in the cluster's id."""
        first, *others = [
            each for each in self.controllers if each.options.own_credentials
        ] or self.controllers
        _require_credentials(first)
        same = (first.config.credentials, first.options.cluster_id)
        if any((each.config.credentials, each.options.cluster_id) != same for each in others):
            names = " or ".join(split_key(each.lease)[1] for each in (first, *others))
            raise UserError(
                f"the controllers differ in credentials or id; choose with --leader-elect-resource-name {names}"
            )
        return first

    @contextlib.asynccontextmanager
    async def api(self) -> AsyncIterator["ReadOnlyApi"]:
        connection = await self.connect()
        try:
            yield ReadOnlyApi(connection, self.clock, self.options)
        finally:
            await connection.transport.close()

    @contextlib.asynccontextmanager
    async def engine(self) -> AsyncIterator[Engine]:
        """Yields an engine that needs no Kubernetes."""
        config = self.only_project().config
        settings, agents = config.moorage, self.options.user_agent
        cloud = connect(config.credentials, settings, self.clock, None, self.transport, user_agents=agents)
        try:
            async with Engine(cloud, settings, self.clock, period=self.options.resync_period) as engine:
                with _explained():
                    yield engine
        finally:
            await cloud.close()

    @contextlib.asynccontextmanager
    async def cluster(self, *, needs_cloud: bool = True) -> AsyncIterator[ControllerView]:
        """Starts the front ends without running them, and yields what they see."""
        for each in self.controllers if needs_cloud else ():
            _require_credentials(each)
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(_explained())
            api = await stack.enter_async_context(self.api())
            lister = api.for_informers()
            informers = await stack.enter_async_context(Informers(lister, self.clock))
            recorder = Recorder(api, self.clock)  # never run, so no Event is sent

            async def start() -> ControllerView:
                id, front_ends, engines = "", list[FrontEnd](), {}
                for each in self.controllers:
                    process = Process(
                        each.options,
                        api,
                        self.clock,
                        Metrics(),
                        recorder,
                        informers,
                        _nothing,
                        _nothing,
                        log_bug,
                    )
                    runtime, own = Runtime(process, each.config, self.transport), each.options.own_credentials
                    await stack.enter_async_context(runtime.started(own_credentials=own, read_only=True))
                    for front_end in self.front_ends(runtime):
                        await front_end.start()
                        front_ends.append(front_end)
                    if own:
                        id, engines[runtime.engine] = id or runtime.cluster_id, each
                for engine in engines if needs_cloud else ():
                    await engine.identity()
                return ControllerView(id, api, lister, front_ends, engines)

            yield await lister.unless_refused(start())


def _require_credentials(controller: Controller) -> None:
    if controller.lacks_credentials:
        raise UserError(f"{controller.lacks_credentials}. {OWN_CREDENTIALS}")


class ReadOnlyApi(Api):
    """A client that cannot write."""

    def __init__(self, connection: Connection, clock: Clock, options: Options) -> None:
        qps, burst = options.kube_api_qps, options.kube_api_burst
        super().__init__(connection, clock, qps=qps, burst=burst, guard=_no_writes)
        self._made_from = (connection, clock, options)

    def for_informers(self) -> "InformerApi":
        return InformerApi(*self._made_from)


class InformerApi(ReadOnlyApi):
    """A client that hands an informer's failed list to whoever waits for it. It would retry for ever."""

    def __init__(self, connection: Connection, clock: Clock, options: Options) -> None:
        super().__init__(connection, clock, options)
        self._refusals: asyncio.Queue[KubeError] = asyncio.Queue()

    async def pages(
        self, type: ResourceType[Any], namespace: str, labels: str, fields: str
    ) -> AsyncGenerator[tuple[str, Sequence[msgspec.Raw]], None]:
        try:
            async for page in super().pages(type, namespace, labels, fields):
                yield page
        except KubeError as error:
            self._refusals.put_nowait(error)
            await asyncio.Event().wait()

    async def unless_refused(self, work: Coroutine[Any, Any, T]) -> T:
        """Returns the result of `work`, or raises the failure of any list that comes first."""
        working, refused = asyncio.create_task(work), asyncio.create_task(self._refusals.get())
        try:
            await asyncio.wait([working, refused], return_when=asyncio.FIRST_COMPLETED)
            if refused.done():
                raise refused.result()
            return working.result()
        finally:
            await _cancel([working, refused])


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Runs them side by side, and returns their results in order. The first failure ends the rest."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await _cancel(tasks)


async def _cancel(tasks: Sequence[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """Turns the engine's and the cloud's errors into a message for the user."""
    try:
        yield
    except Halt as halt:
        raise UserError(printable(explained(halt.outcome))) from None
    except CloudError as error:
        raise UserError(printable(error.detail)) from None


def _nothing() -> None:
    pass


def _no_writes() -> NoReturn:
    raise AssertionError("the operator's commands write nothing to Kubernetes")
