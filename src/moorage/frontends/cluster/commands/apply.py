"""`create` and `update`: read the file, check, show the plan, and with --yes carry it out."""

from msgspec import Struct

from moorage.frontends.cluster.cloud.machines import FoundCluster
from moorage.frontends.cluster.commands import preflight, preview
from moorage.frontends.cluster.controller import daemonset
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.rollout.sequence import Rollout
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings import specfile
from moorage.frontends.cluster.settings.spec import VERSION, SettingError, Spec
from moorage.frontends.cluster.settings.specfile import Flags, SpecFile
from moorage.frontends.cluster.state.folder import CLUSTER_FILE, ClusterRecord
from moorage.support.errors import UserError


class ApplyOptions(Struct, frozen=True, kw_only=True):
    """The flags that say how to run the command, and are not settings of the cluster."""

    yes: bool = False
    wait: float = 0  # seconds for the cluster to work; with 0 that is not checked
    cloud_only: bool = False  # remove workers without draining them


async def create(session: CommandSession, flags: Flags, options: ApplyOptions) -> None:
    """Writes the cluster file, also without --yes, and makes the cluster or resumes making it."""
    state = session.state
    text = state.read(CLUSTER_FILE)
    if text is None:
        file = SpecFile(f"version: {VERSION}\nname: '{state.name}'\nnodeGroups: {{nodes: }}", "", flags)
    else:
        file = SpecFile(text, str(state.cluster_file), flags)
    await _apply(session, file, options, creating=True)


async def update(session: CommandSession, flags: Flags, options: ApplyOptions) -> None:
    """Brings an existing cluster to what its file and these flags say."""
    state = session.state
    if (text := state.read(CLUSTER_FILE)) is None:
        raise UserError(
            f"there is no {state.cluster_file}; check the name and --state, or create the cluster"
        )
    await _apply(session, SpecFile(text, str(state.cluster_file), flags), options, creating=False)


async def _apply(session: CommandSession, file: SpecFile, options: ApplyOptions, *, creating: bool) -> None:
    try:
        cluster = await preflight.find_cluster(session, file, creating=creating)
        steps, notices = await preview.plan(session, cluster)
        await preflight.check_plan(session, steps)

        if not file.source:
            session.state.write(CLUSTER_FILE, specfile.dump(cluster.spec))
        elif (creating or options.yes) and (text := file.with_flags()) != file.text:
            session.state.write(CLUSTER_FILE, text)

        if options.yes:
            for notice in notices:
                session.progress.notice(notice)
            await _carry_out(session, cluster, options)
        else:
            preview.show(session, steps, notices)
    except SettingError as error:
        raise file.error(error) from None


async def _carry_out(session: CommandSession, cluster: FoundCluster, options: ApplyOptions) -> None:
    spec, record, say = cluster.spec, cluster.record, session.progress.say
    async with AdminConnection(session, record) as connection:
        rollout = Rollout(session, connection, cluster)
        await rollout.run(cloud_only=options.cloud_only)
        say(f"The cloud has all of {spec.name}. Its API is at {record.api_url()}.")
        if options.wait:
            say(await rollout.await_cluster(options.wait))
            say(f"For kubectl: moorage cluster kubeconfig {spec.name}")
        else:
            say(_left_undone(spec, record))


def _left_undone(spec: Spec, record: ClusterRecord) -> str:
    """Says what a command that did not wait has left undone."""
    again = f"`moorage cluster update {spec.name} --yes`"
    if daemonset.origin(spec) == record.controller_image:
        return f"With --wait 0, nothing has checked that the cluster works; {again} does."
    consequence = "it stays as it is" if record.controller_image else "the Nodes stay tainted"
    return (
        "The cloud controller has not been sent, since that takes the Kubernetes API. "
        f"Run {again}; until then {consequence}."
    )
