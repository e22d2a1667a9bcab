"""`delete`: it needs only the cluster's name, since that gives its marks and those of its Services."""

from moorage.engine import sweep
from moorage.engine.job import Job, LedgerStore, Unstored
from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.commands import volumes
from moorage.frontends.cluster.session import CommandSession, as_error
from moorage.frontends.cluster.state.base import CLUSTER_FILE
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.frontends.shared.display import plans
from moorage.frontends.shared.display.resources import of_owners, tree
from moorage.frontends.shared.display.terminal import line
from moorage.model import rows
from moorage.model.kind import Row, State
from moorage.model.kinds.keystone import APPLICATION_CREDENTIAL
from moorage.model.kinds.nova import SERVER
from moorage.model.outcome import Blocked, Notice, Ready
from moorage.model.owners import CLUSTER_KINDS
from moorage.model.reasons import Reason
from moorage.model.stack import Claim, Stack
from moorage.plan.marked import OwnerResources
from moorage.support.errors import UserError

_KEPT = "They stay, with their data. `delete --delete-volumes` removes them, also once the cluster has gone"


async def delete(session: CommandSession, *, yes: bool, delete_volumes: bool = False) -> None:
    """Deletes a cluster, what its Services left, and its state. Without `yes` it shows what would go."""
    state, say = session.state, session.progress.say
    record = state.record()
    resources, others = await session.survey()
    if record and (foreign := session.foreign_resource(resources, record)):
        raise UserError(
            f"the cluster called {state.name} in this project (with {foreign}) is not the one that {state.place} "
            "describes. To delete it all the same, give an empty folder with --state"
        )
    claimed = await volumes.find(session, record)
    if not (record or resources or claimed or _workloads(others) or state.read(CLUSTER_FILE) is not None):
        raise session.no_such_cluster()

    owner = builder.owner(state.name, record.uid if record else "")
    ledger: LedgerStore = state if record else Unstored()
    # No list shows a soft-deleted server.
    claims = tuple(
        Claim(SERVER, each.mark.key, ids=(each.row["id"],))
        for each in resources
        if each.kind is SERVER and rows.state(SERVER, each.row) is not State.USABLE
    )
    servers, rest, credential = (
        _leaving(Stack(owner=owner, kinds=kinds, claims=claims), ledger)
        for kinds in ((SERVER,), CLUSTER_KINDS, (APPLICATION_CREDENTIAL,))
    )
    if not yes:
        await _show(session, [*map(sweep.teardown, _workloads(others)), rest], credential)
        _show_volumes(session, claimed, "They go too" if delete_volumes else _KEPT)
        return

    if record:
        record.deleting = True
        await state.save_record(record)
    # The cloud controller runs on the servers, and would build again whatever went before them.
    await session.settle(servers)
    await _delete_workloads(session)
    await session.settle(rest)
    if not await _delete_credential(session, credential, record):
        listed = (
            rows.title(each.kind, each.row) for each in resources if each.kind is APPLICATION_CREDENTIAL
        )
        named = builder.credential_name(state.name, record) if record else f"moorage-{state.name}-*"
        title = next(listed, f"application credential {named}")
        message = f"The {title} remains: only its own user, logged in with a password, can delete it."
        session.progress.notice(Notice(Reason.LEFT_BEHIND, message))
    if delete_volumes:
        await volumes.delete(session, record)
    await state.remove()
    say(f"{state.name} is deleted.")
    _show_volumes(session, await volumes.find(session, record), _KEPT)


def _show_volumes(session: CommandSession, claimed: list[Row], fate: str) -> None:
    if claimed:
        session.progress.console.print(
            tree(line((volumes.TITLE, "bold")), list(map(volumes.branch, claimed)))
        )
        session.progress.say(f"{fate}.")


async def _delete_workloads(session: CommandSession) -> None:
    """Deletes what the cluster's Services and Ingresses have left."""
    _, others = await session.survey()
    async with session.deadline():
        reports = await sweep.tear_down(
            session.engine, _workloads(others), lambda _, report: session.progress.steps_and_report(report)
        )
    for report in reports:
        if not isinstance(report.outcome, Ready):
            raise as_error(report.outcome)


async def _delete_credential(session: CommandSession, job: Job, record: ClusterRecord | None) -> bool:
    """Says whether the cloud controller's credential is now gone. Another user's cannot even be seen."""
    async with session.deadline():
        report = await session.engine.settle(job, session.progress.steps_and_report)
    user = (await session.engine.identity()).user_id
    anothers = record is not None and record.credential_user not in ("", user)
    return not isinstance(report.outcome, Blocked) and not anothers


def _workloads(by_owner: list[OwnerResources]) -> list[OwnerResources]:
    """Clusters that this one managed through Cluster API live on without it."""
    return [each for each in by_owner if each.is_workload]


def _leaving(stack: Stack, ledger: LedgerStore) -> Job:
    return Job(stack.owner, lambda snapshot: stack, ledger, leaving=True)


async def _show(session: CommandSession, jobs: list[Job], credential: Job) -> None:
    reports = [(job.owner.label, await session.preview(job)) for job in jobs]
    reports.append(("Its cloud controller's credential", await session.engine.preview(credential)))
    progress = session.progress
    # A step knows what it deletes only by its id, and people know it by its name.
    owned = await session.observe(lambda snapshot: of_owners(snapshot, [job.owner for job in jobs]))
    progress.console.print(tree(line((session.name, "bold")), owned))
    for title, report in reports:
        if report.remaining:
            progress.console.print(plans.plan(title, report.remaining, report.notices))
    progress.say(f"Plan: {plans.totals(step for _, report in reports for step in report.remaining)}.")
    progress.say(
        f"Nothing was deleted. With --yes, all this goes, and so does {session.state.place} with its backups."
    )
