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
from moorage.plan import marked
from moorage.plan.marked import OwnerResources, Survey
from moorage.plan.special import orphans


async def survey(engine: Engine, kinds: Sequence[Kind] | None = None, *, reread: bool = True) -> Survey:
    """Returns every marked resource in the project, of these kinds or of all. Raises `Halt` or `CloudError`."""
    return await engine.observe(lambda snapshot: marked.survey(snapshot, kinds), reread=reread)


def teardown(
    owned: OwnerResources,
    *,
    keep_addresses: bool = False,
    returned: Callable[[OwnerResources], bool] = lambda owned: False,
) -> Job:
    """Returns the job that deletes all that an owner has. Whether it is really gone is for the caller to know.

    `returned` is asked before each write: a successor of the same name has the same mark.
    """
    stack = orphans.teardown(owned, keep_addresses=keep_addresses)

    def build(snapshot: Snapshot) -> Stack:
        if returned(owned):
            message = "An owner of this name has appeared, and inherits what is left."
            raise Halt(Blocked(Reason.OWNER_RETURNED, message))
        return stack

    return Job(owned.owner, build, Unstored(), leaving=True, paused=lambda: returned(owned))


async def tear_down(
    engine: Engine,
    by_owner: Sequence[OwnerResources],
    progress: Callable[[OwnerResources, Report], None] = lambda owned, report: None,
    *,
    keep_addresses: bool = False,
    returned: Callable[[OwnerResources], bool] = lambda owned: False,
) -> list[Report]:
    """Settles each one's teardown, side by side where that can work, and returns their last reports in order."""
    reports: dict[str, Report] = {}

    async def settle(owned: OwnerResources) -> None:
        job = teardown(owned, keep_addresses=keep_addresses, returned=returned)
        reports[job.owner.tag] = await engine.settle(job, lambda report: progress(owned, report))
        engine.forget(job.owner)

    for owns_networks in (False, True):  # the others have ports on those networks
        async with asyncio.TaskGroup() as tasks:
            for owned in by_owner:
                if bool(owned.kind and owned.kind.owns_networks) == owns_networks:
                    tasks.create_task(settle(owned))
    return [reports[owned.owner.tag] for owned in by_owner]
