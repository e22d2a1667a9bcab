"""Makes the application credential with which the cluster's cloud controller logs in."""

from moorage.engine.job import Job
from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.session import CommandSession, as_error
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from moorage.support.errors import UserError

_REMEDY = (
    "The cloud controller needs an application credential, and Keystone does not let an ordinary one make "
    "another. Log in with a password, or make one yourself and give it with --controller-cloud-config."
)


async def job(session: CommandSession, cluster: FoundCluster) -> Job | None:
    """Returns the job that keeps the credential, and notes in the record whose that is.

    There is none if the controller borrows a credential, or has another user's, which only they can see.
    """
    spec, record = cluster.spec, cluster.record
    user = (await session.engine.identity()).user_id
    anothers = record.founded and record.credential_user != user
    if spec.cloud_controller.cloud_config or anothers:
        return None
    record.credential_user = user
    owner = builder.owner(spec.name, record.uid)
    return Job(owner, lambda snapshot: builder.credential(snapshot, spec, record), session.state)


async def ensure(session: CommandSession, cluster: FoundCluster) -> None:
    """Stores the record, which has the credential's secret, and then makes the credential if it is missing."""
    wanted = await job(session, cluster)
    await session.state.save_record(cluster.record)
    if wanted is None:
        return
    try:
        await session.settle(wanted)
    except UserError:
        outcome = session.progress.outcome
        if isinstance(outcome, Blocked) and outcome.reason == Reason.FORBIDDEN:
            raise as_error(Blocked(outcome.reason, outcome.message, _REMEDY)) from None
        raise
