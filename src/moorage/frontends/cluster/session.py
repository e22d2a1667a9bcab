"""What one command has to work with, and its calls to the engine, whose outcomes become errors."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from msgspec.structs import replace

from moorage.clients.kube.wire import Connection
from moorage.engine import sweep
from moorage.engine.direct.operation import Operation
from moorage.engine.engine import Engine
from moorage.engine.job import Job
from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.progress import RESUMABLE, Progress
from moorage.frontends.cluster.state.base import ClusterState
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.frontends.shared.display.terminal import counted, duration
from moorage.model import rows
from moorage.model.kinds.neutron import PORT, server_of
from moorage.model.kinds.nova import SERVER
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked, Halt, Ready, Waiting
from moorage.model.refusal import CloudError
from moorage.model.report import Report
from moorage.model.snapshot import ById, Snapshot
from moorage.model.stack import Stack
from moorage.plan.marked import MarkedResource, OwnerResources
from moorage.support.certificates import Pair
from moorage.support.clock import Clock
from moorage.support.config import CloudConfig
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable

T = TypeVar("T")


@dataclasses.dataclass
class CommandSession:
    """The state, the engine and the terminal of one command."""

    state: ClusterState
    config: CloudConfig
    engine: Engine
    clock: Clock
    progress: Progress
    reach: Callable[[str, str, Pair], Awaitable[Connection]]  # an API server, by its URL and CA, as this user
    download: Callable[[str, str, int], Awaitable[bytes]]  # by a URL, a further CA, and the most bytes
    timeout: float  # for any one wait

    @property
    def name(self) -> str:
        return self.state.name

    async def observe(self, code: Callable[[Snapshot], T]) -> T:
        """Runs pure code that reads the cloud, and returns what it does."""
        try:
            return await self.engine.observe(code)
        except Halt as halt:
            raise as_error(halt.outcome) from None

    async def survey(self) -> tuple[tuple[MarkedResource, ...], list[OwnerResources]]:
        """Returns the resources of any cluster of this name, and the other owners in its scope."""
        owner = builder.owner(self.name)
        # In another project all would seem to be gone. The engine knows from the ledger, and any plan says so.
        await self.preview(Job(owner, lambda snapshot: Stack(owner=owner, kinds=()), self.state))
        try:
            survey = await sweep.survey(self.engine)
        except Halt as halt:
            raise as_error(halt.outcome) from None
        by_owner = survey.of_scope(owner.scope)
        own = next((each.resources for each in by_owner if each.owner.tag == owner.tag), ())
        own += await self._unlisted_servers(owner, own)
        return own, [each for each in by_owner if each.owner.tag != owner.tag]

    async def own_resources(self, record: ClusterRecord | None) -> tuple[MarkedResource, ...]:
        """Returns the cluster's resources. It raises if they are those of another cluster of this name."""
        resources, _ = await self.survey()
        if foreign := self.foreign_resource(resources, record):
            raise UserError(
                f"this project has a cluster called {self.name} (with {foreign}) whose keys are not in "
                f"{self.state.place}. Give its state with --state, choose another name, or delete that cluster"
            )
        return resources

    async def _unlisted_servers(
        self, owner: Owner, listed: tuple[MarkedResource, ...]
    ) -> tuple[MarkedResource, ...]:
        """Reads the servers that the cluster's ports name, and Nova's list does not.

        That list leaves out soft-deleted servers, and those of a cell that does not answer, with no error.
        """
        bound = {server_of(each.row) for each in listed if each.kind is PORT}
        ids = sorted(bound - {"", *(each.row["id"] for each in listed if each.kind is SERVER)})

        def read(snapshot: Snapshot) -> tuple[MarkedResource, ...]:
            snapshot.need(ById(SERVER, id) for id in ids)
            found = (row for id in ids if isinstance(row := snapshot.get(SERVER, id), dict))
            return tuple(
                MarkedResource(SERVER, row, mark)
                for row in found
                for mark in row["marks"]
                if owner.made(mark)
            )

        try:
            return await self.observe(read)
        except CloudError as error:
            raise UserError(
                f"Nova does not list {counted(len(ids), 'server')} of {self.name}, and cannot say what has become "
                f"of them ({printable(error.detail)}). One of its cells may be down; try again later"
            ) from None

    def foreign_resource(self, resources: tuple[MarkedResource, ...], record: ClusterRecord | None) -> str:
        """Names a resource of a cluster that has this name and was not made from this record, if there is one."""
        uid = builder.owner(self.name, record.uid).uid if record else None
        return next(
            (printable(rows.title(each.kind, each.row)) for each in resources if each.mark.uid != uid), ""
        )

    def no_such_cluster(self) -> UserError:
        """Returns the error for a name that neither the cloud nor the state knows."""
        return UserError(
            f"there is no cluster called {self.name} in this project or in {self.state.place.rpartition('/')[0]}"
        )

    async def preview(self, job: Job) -> Report:
        """Returns a job's plan, and sends nothing. Raises if there can be no plan at all."""
        report = await self.engine.preview(job)
        if not report.observed and not isinstance(report.outcome, Ready):
            raise as_error(report.outcome)
        return report

    async def settle(self, job: Job, progress: Callable[[Report], None] = lambda report: None) -> Report:
        """Returns when the Stack is as wanted. Anything else is an error that says why."""

        def both(report: Report) -> None:
            progress(report)
            self.progress.report(report)

        async with self.deadline():
            report = await self.engine.settle(replace(job, accepted=self.progress.step), both)
        if not isinstance(report.outcome, Ready):
            raise as_error(report.outcome)
        return report

    @contextlib.asynccontextmanager
    async def operation(self) -> AsyncIterator[Operation]:
        """Yields a way to read and write one resource that is in no Stack."""
        direct = self.engine.direct()
        operation = direct.operation()
        try:
            async with direct.running(operation, self.timeout):
                yield operation
        except Halt as halt:
            raise as_error(halt.outcome) from None

    @contextlib.asynccontextmanager
    async def deadline(self) -> AsyncIterator[None]:
        """Ends what runs within it after --timeout, with an error that names the last reason to wait."""
        try:
            async with asyncio.timeout(self.timeout):
                yield
        except TimeoutError:
            last = self.progress.outcome
            cause = "The cloud has not answered." if isinstance(last, Ready) else printable(last.message)
            raise UserError(f"gave up after {duration(self.timeout)}. {cause} {RESUMABLE}") from None


def as_error(outcome: Waiting | Blocked) -> UserError:
    """Returns the error with which a command stops at this outcome."""
    remedy = outcome.remedy if isinstance(outcome, Blocked) else ""
    return UserError(printable(f"{outcome.reason}: {outcome.message} {remedy}".strip()))
