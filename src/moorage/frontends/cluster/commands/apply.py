"""`create`, `update` and `rolling-update`: read the file, check, show the plan, and with --yes carry it out."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.cluster.cloud import choices
from moorage.frontends.cluster.commands import preflight, preview
from moorage.frontends.cluster.controller import daemonset
from moorage.frontends.cluster.kops import conversion
from moorage.frontends.cluster.kube import nodes
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.rollout import actions, found
from moorage.frontends.cluster.rollout.actions import Action, Goal
from moorage.frontends.cluster.rollout.addons import Addons
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.rollout.sequence import Pauses, Rollout
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings import specfile, values
from moorage.frontends.cluster.settings.spec import BASTION, CONTROL_PLANE, VERSION, Spec
from moorage.frontends.cluster.settings.specfile import Flags, SpecFile
from moorage.frontends.cluster.state.base import CLUSTER_FILE
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.support.errors import UserError

_ROLES = {"control-plane": CONTROL_PLANE, "controlplane": CONTROL_PLANE, "master": CONTROL_PLANE}
_ROLES |= {"node": "", "bastion": BASTION}


class ApplyOptions(Struct, frozen=True, kw_only=True):
    """The flags that say how to run the command, and are not settings of the cluster."""

    yes: bool = False
    wait: float = 0  # seconds for the cluster to work; with 0 that is not checked
    cloud_only: bool = False  # remove workers without draining them
    skip_backup: bool = False
    pauses: Pauses = Pauses()


class Selection(Struct, frozen=True, kw_only=True):
    """Which servers `rolling-update` replaces: the outdated ones of these groups and roles, or with `force` all."""

    groups: Sequence[str] = ()
    roles: Sequence[str] = ()
    force: bool = False


class GivenFile(Struct, frozen=True):
    """The file of `--filename`: a cluster file, or kOps's."""

    text: str
    source: str


async def create(
    session: CommandSession, flags: Flags, options: ApplyOptions, given: GivenFile | None = None
) -> None:
    """Writes the cluster file, also without --yes, and makes the cluster or resumes making it."""
    state = session.state
    if given:
        await _store_given(session, read_given(session, given, flags))
    if state.read(CLUSTER_FILE) is None:
        file = SpecFile(f"version: {VERSION}\nname: '{state.name}'\nnodeGroups: {{nodes: }}", "", flags)
    else:
        file = stored_file(session, flags)
    await _apply(session, file, options, creating=True)


async def update(session: CommandSession, flags: Flags, options: ApplyOptions) -> None:
    """Brings an existing cluster to what its file and these flags say, but leaves its outdated servers."""
    await _apply(session, stored_file(session, flags), options)


async def rolling_update(session: CommandSession, selection: Selection, options: ApplyOptions) -> None:
    """Does what `update` does, and replaces the outdated servers, new before old."""
    await _apply(session, stored_file(session), options, selection=selection)


def stored_file(
    session: CommandSession, flags: Flags | None = None, assignments: Sequence[str] = ()
) -> SpecFile:
    state = session.state
    return SpecFile(state.cluster_text(), state.source(CLUSTER_FILE), flags, assignments)


def read_given(session: CommandSession, given: GivenFile, flags: Flags) -> SpecFile:
    """Returns the user's own file. One of kOps's is converted, with a list of what has no place in ours."""
    if not conversion.is_kops(given.text):
        return SpecFile(given.text, given.source, flags)
    converted = conversion.convert(given.text, given.source)
    for line in converted.report():
        session.progress.say(line)
    return converted.file(flags)


async def _store_given(session: CommandSession, file: SpecFile) -> None:
    """Stores the file before the cloud is asked, so that `edit` can mend a name that this cloud lacks."""
    state = session.state
    with file.locating():
        preflight.require_name(session, file.spec)
        if not (state.record() and state.read(CLUSTER_FILE)):
            await state.write(CLUSTER_FILE, file.with_flags())
            return
        specs = (file.spec, stored_file(session).spec)
        given, stored = await session.observe(
            lambda snapshot: [choices.with_defaults(snapshot, s) for s in specs]
        )
    if given != stored:
        raise UserError(f"{state.name} exists with other settings; `edit --filename` replaces those")


async def _apply(
    session: CommandSession,
    file: SpecFile,
    options: ApplyOptions,
    *,
    creating: bool = False,
    selection: Selection | None = None,
) -> None:
    with file.locating():
        cluster = await preflight.find_cluster(session, file, creating=creating)
        async with AdminConnection(session, cluster.record) as connection:
            goal = Goal(cluster.spec, cloud_only=options.cloud_only)
            if selection:
                goal = replace(goal, rolling=_selected_groups(cluster.spec, selection))
                cluster = await _with_requests(session, connection, cluster, goal, force=selection.force)
            planned, left = actions.plan(replace(cluster.fleet, backed_up=options.skip_backup), goal)
            addons = await Addons(session, cluster).load()
            shown = await preview.plan(session, cluster, planned, left, addons.notices())

            if not file.source:
                await session.state.write(CLUSTER_FILE, specfile.dump(cluster.spec))
            elif (creating or options.yes) and (text := file.with_flags()) != file.text:
                await session.state.write(CLUSTER_FILE, text)

            if options.yes:
                for notice in shown.notices:
                    session.progress.notice(notice)
                await _carry_out(session, connection, cluster, addons, goal, planned, options)
            else:
                preview.show(session, shown)


def _selected_groups(spec: Spec, selection: Selection) -> frozenset[str]:
    for flag, given, known in (
        ("--instance-group", selection.groups, spec.groups),
        ("--instance-group-roles", [role.lower() for role in selection.roles], _ROLES),
    ):
        if unknown := [each for each in given if each not in known]:
            raise UserError(
                f"{flag} cannot be {values.shown(unknown[0])}; {values.suggestion(unknown[0], known)}"
            )
    roles = {_ROLES[role.lower()] for role in selection.roles}
    return frozenset(
        group
        for group in selection.groups or spec.groups
        if not roles or ("" if group in spec.node_groups else group) in roles
    )


async def _with_requests(
    session: CommandSession, connection: AdminConnection, cluster: FoundCluster, goal: Goal, *, force: bool
) -> FoundCluster:
    """Returns the cluster with those servers outdated too that --force or their Nodes' annotation asks for."""
    record, name = cluster.record, cluster.spec.name
    if not record.built:
        raise UserError(f"{name} has not been built yet; run `moorage cluster update {name} --yes`")
    servers = {s: m.server["id"] for s, m in cluster.machines.items() if m.server and s.group in goal.rolling}
    # While some are left from the last --force, this one resumes that.
    if force and record.forced.isdisjoint(servers.values()):
        record.forced.update(servers.values())
    elif not goal.cloud_only and not await (kubernetes := await connection.kubernetes()).outage():
        asked = await kubernetes.until("the Nodes", lambda: nodes.needing_update(kubernetes.api))
        record.forced.update(id for slot, id in servers.items() if slot.name(name) in asked)
    return await found.read(session, cluster.spec, record, cluster.resources)


async def _carry_out(
    session: CommandSession,
    connection: AdminConnection,
    cluster: FoundCluster,
    addons: Addons,
    goal: Goal,
    planned: Sequence[Action],
    options: ApplyOptions,
) -> None:
    spec, record, say = cluster.spec, cluster.record, session.progress.say
    rollout = Rollout(session, connection, cluster, addons, waits=bool(options.wait))
    await rollout.run(goal, planned, options.pauses)
    say(f"The cloud has all of {spec.name}. Its API is at {record.api_url()}.")
    if options.wait:
        say(await rollout.await_cluster(options.wait))
        await addons.apply(await connection.kubernetes())
        say(f"For kubectl: moorage cluster kubeconfig {spec.name}")
        return
    say(_left_undone(spec, record))
    if addons.pending:
        say("The add-ons are applied only by a command that waits for the cluster.")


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
