"""Owners that are known only by their marks: finding them, and tearing them down as any other owner is."""

import asyncio
from collections.abc import Callable, Sequence

from moorage.engine.engine import Engine
from moorage.engine.job import Job, Unstored
from moorage.model.kind import Kind
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack
from moorage.plan import census
from moorage.plan.census import Census, Holding


async def survey(engine: Engine, kinds: Sequence[Kind] | None = None, *, reread: bool = True) -> Census:
    """Returns every marked resource in the project, of these kinds or of all. Raises `Halt` or `CloudError`."""
    return await engine.observe(lambda snapshot: census.take(snapshot, kinds), reread=reread)


def teardown(
    holding: Holding,
    *,
    keep_addresses: bool = False,
    wake: Callable[[], None] = lambda: None,
    returned: Callable[[Holding], bool] = lambda holding: False,
) -> Job:
    """Returns the job that deletes all that an owner has. Whether it is really gone is for the caller to know.

    `returned` is asked before each write: a successor of the same name has the same mark.
    """
    stack = census.teardown(holding, keep_addresses=keep_addresses)

    def build(snapshot: Snapshot) -> Stack:
        if returned(holding):
            message = "An owner of this name has appeared, and inherits what is left."
            raise Halt(Blocked(Reason.OWNER_RETURNED, message))
        return stack

    return Job(holding.owner, build, Unstored(), wake, leaving=True, paused=lambda: returned(holding))


async def tear_down(
    engine: Engine,
    holdings: Sequence[Holding],
    progress: Callable[[Holding, Report], None] = lambda holding, report: None,
    *,
    keep_addresses: bool = False,
    returned: Callable[[Holding], bool] = lambda holding: False,
) -> list[Report]:
    """Settles each one's teardown, side by side where that can work, and returns their last reports in order."""
    reports: dict[str, Report] = {}

    async def settle(holding: Holding) -> None:
        job = teardown(holding, keep_addresses=keep_addresses, returned=returned)
        reports[job.owner.tag] = await engine.settle(job, lambda report: progress(holding, report))
        engine.forget(job.owner)

    for owns_networks in (False, True):  # the others have ports on those networks
        async with asyncio.TaskGroup() as tasks:
            for holding in holdings:
                if bool(holding.kind and holding.kind.owns_networks) == owns_networks:
                    tasks.create_task(settle(holding))
    return [reports[holding.owner.tag] for holding in holdings]
