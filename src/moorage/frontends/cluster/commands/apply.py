"""`create` and `update`: read the file, check, show the plan, and with --yes carry it out."""

import ipaddress

from msgspec import Struct

from moorage.engine.job import Job
from moorage.frontends.cluster.bootstrap import userdata
from moorage.frontends.cluster.cloud import builder, choices, machines
from moorage.frontends.cluster.cloud.machines import FIRST_CONTROL_PLANE, Changes, FoundMachine, Slot
from moorage.frontends.cluster.cloud.stage import Stage
from moorage.frontends.cluster.commands import preflight
from moorage.frontends.cluster.controller import daemonset, manifest
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.rollout import copies
from moorage.frontends.cluster.rollout.sequence import Rollout
from moorage.frontends.cluster.session import CommandSession, as_error
from moorage.frontends.cluster.settings import specfile
from moorage.frontends.cluster.settings.spec import VERSION, SettingError, Spec, path_of
from moorage.frontends.cluster.settings.specfile import Flags, SpecFile
from moorage.frontends.cluster.state.folder import CLUSTER_FILE, ClusterRecord
from moorage.frontends.shared.display import plans
from moorage.frontends.shared.display.terminal import counted, line
from moorage.frontends.shared.doctor import quota
from moorage.model.kind import Row
from moorage.model.outcome import Blocked, Notice
from moorage.model.reasons import Reason
from moorage.model.step import Step
from moorage.support.errors import UserError
from moorage.support.telemetry.text import shortened

_NO_CREDENTIAL = (
    "The cloud controller needs an application credential, and Keystone does not let an ordinary one make "
    "another. Log in with a password, or make one yourself and give it with --controller-cloud-config."
)


class ApplyOptions(Struct, frozen=True, kw_only=True):
    yes: bool = False
    wait: float = 0
    cloud_only: bool = False


async def create(session: CommandSession, flags: Flags, options: ApplyOptions) -> None:
    """Writes the cluster file, also without --yes. Over a cluster that has been begun, it resumes."""
    state = session.state
    text = state.read(CLUSTER_FILE)
    if text is None:
        file = SpecFile(f"version: {VERSION}\nname: '{state.name}'\nnodeGroups: {{nodes: }}", "", flags)
    else:
        file = SpecFile(text, str(state.cluster_file), flags)
    await _apply(session, file, options, creating=True)


async def update(session: CommandSession, flags: Flags, options: ApplyOptions) -> None:
    state = session.state
    if (text := state.read(CLUSTER_FILE)) is None:
        raise UserError(
            f"there is no {state.cluster_file}; check the name and --state, or create the cluster"
        )
    await _apply(session, SpecFile(text, str(state.cluster_file), flags), options, creating=False)


async def _apply(session: CommandSession, file: SpecFile, options: ApplyOptions, *, creating: bool) -> None:
    try:
        spec, record, found, group = await _prepare(session, file, creating)
        changes = machines.changes(spec, found, record)
        _require_stated(file, changes.surplus)
        steps, notices = await _plan(session, spec, record, found, changes)
        if not file.source:
            session.state.write(CLUSTER_FILE, specfile.dump(spec))
        elif (creating or options.yes) and (text := file.with_flags()) != file.text:
            session.state.write(CLUSTER_FILE, text)
        if options.yes:
            for notice in notices:
                session.progress.notice(notice)
            tag = copies.SettingsTag(session, spec, record, group)
            await _carry_out(session, spec, record, found, changes, options, tag)
        else:
            _show(session, spec, steps, notices)
    except SettingError as error:
        raise file.error(error) from None


async def _prepare(
    session: CommandSession, file: SpecFile, creating: bool
) -> tuple[Spec, ClusterRecord, dict[Slot, FoundMachine], Row | None]:
    state, record = session.state, session.state.record()
    if file.spec.name != state.name:
        raise SettingError(("name",), f"must be {state.name}, as its folder is; a cluster cannot be renamed")
    if record and record.deleting:
        raise UserError(
            f"{state.name} is partly deleted; finish with `moorage cluster delete {state.name} --yes`"
        )

    await preflight.doctor(session, file.spec)
    resources, _ = await session.survey()
    if foreign := session.foreign_resource(resources, record):
        raise UserError(
            f"this project has a cluster called {state.name} (with {foreign}) whose keys are not in {state.path}. "
            "Give its folder with --state, choose another name, or delete that cluster"
        )
    spec = await session.observe(lambda snapshot: choices.with_defaults(snapshot, file.spec))
    networks = await session.observe(lambda snapshot: choices.network_ids(snapshot, spec))
    fixed = spec.fixed() | {
        "openstack.network": networks.network,
        "openstack.externalNetwork": networks.external_network,
    }
    record = record or ClusterRecord.new(fixed, session.clock.now())
    if not (resources or record.booted):
        record.fixed = fixed
    elif creating and record.built and file.source and (changed := file.changed_by_flags()):
        raise SettingError(
            changed, f"differs from {file.source}, and the cluster exists; edit that, and run `update`"
        )
    for key, value in record.fixed.items():
        if fixed[key] != value:
            problem = f"was {value or 'empty'} when the cluster was made, and cannot change; put that back"
            raise SettingError(tuple(key.split(".")), problem)

    found = machines.recognise(resources, (*record.booted, *(slot.key for slot in machines.wanted(spec))))
    group = copies.tagged_group(resources)
    copies.require_known_servers(session, spec, record, found)
    copies.require_known_settings(session, spec, record, group)
    await session.observe(lambda snapshot: preflight.settings_exist(snapshot, spec, found))
    record.booted.update(slot.key for slot, machine in found.items() if machine.has_run)
    record.leaving_etcd &= {slot.key for slot, machine in found.items() if machine.server}
    return spec, record, found, group


def _require_stated(file: SpecFile, surplus: list[Slot]) -> None:
    """A file that was cut short or lost has defaults for its counts, and those must not remove Nodes."""
    for slot in surplus:
        path = (*path_of(slot.group), "count") if slot.group in file.spec.groups else ("nodeGroups",)
        if slot.is_node and not file.states(path):
            advice = "list the groups, or write `nodeGroups: {}`" if len(path) == 1 else "give the count"
            raise SettingError(
                path, f"is not given, so {slot.name(file.spec.name)} would be removed; {advice}"
            )


async def _plan(
    session: CommandSession,
    spec: Spec,
    record: ClusterRecord,
    found: dict[Slot, FoundMachine],
    changes: Changes,
) -> tuple[list[Step], list[Notice]]:
    """All stages as one. The user data has stand-ins for what is not known yet, and proves that it fits."""
    controller, notices = "", [*_consequences(spec, changes), *_outdated(spec, found, changes)]
    if userdata.runs_init(FIRST_CONTROL_PLANE, record):
        networks = await session.observe(lambda snapshot: choices.network_ids(snapshot, spec))
        ids = ("0" * 36,) * 2
        controller = manifest.build(spec, record, session.config.credentials, networks, *ids)
    elif (origin := daemonset.origin(spec)) != record.controller_image:
        notices.append(Notice(Reason.CONTROLLER_IMAGE, f"The cloud controller will run {origin}."))
    address = str(ipaddress.ip_network(spec.network.cidr)[-2])
    stage = Stage.of(machines.wanted(spec), found, await quota.server_group_limit(session.engine.cloud))
    stage.launching = {
        slot: userdata.for_slot(spec, record, slot, address, record.first_token, controller)
        for slot in changes.new + changes.lost
    }
    owner = builder.owner(spec.name, record.uid)
    whole = Job(owner, lambda snapshot: builder.build(snapshot, spec, record, stage), session.state)
    steps: list[Step] = []
    for job in (*await _credential_job(session, spec, record), whole):
        report = await session.preview(job)
        if isinstance(blocked := report.outcome, Blocked):
            notices.append(Notice(blocked.reason, f"{blocked.message} {blocked.remedy}"))
        steps += report.remaining
        notices += report.notices
    await preflight.permitted(session, steps)
    await preflight.room_for(session, steps)
    return steps, notices


def _consequences(spec: Spec, changes: Changes) -> list[Notice]:
    def leaves(slot: Slot) -> str:
        etcd = ", taken out of etcd if the quorum allows," if slot.control_plane else ""
        return f"{slot.name(spec.name)} will be drained{etcd}"

    return [
        *(Notice(Reason.REPLACING, f"{leaves(slot)} and replaced.") for slot in changes.lost if slot.is_node),
        *(
            Notice(Reason.REMOVING, f"{leaves(slot)} and deleted.")
            for slot in changes.surplus
            if slot.is_node
        ),
    ]


def _outdated(spec: Spec, found: dict[Slot, FoundMachine], changes: Changes) -> list[Notice]:
    names = [
        slot.name(spec.name)
        for slot, machine in sorted(found.items())
        if machine.server
        and slot not in changes.lost + changes.surplus
        and (machine.server.get("metadata") or {}).get(builder.MADE_WITH) != spec.server_settings(slot.group)
    ]
    message = (
        f"The image, size or SSH keys have changed since {counted(len(names), 'server')} "
        f"({shortened(', '.join(names), 200)}) got theirs. Only new servers get the new ones."
    )
    return [Notice(Reason.CANNOT_CHANGE_IN_PLACE, message)] if names else []


async def _credential_job(session: CommandSession, spec: Spec, record: ClusterRecord) -> list[Job]:
    """Empty if the controller borrows a credential, or if that is another user's: only they can see it."""
    user = (await session.engine.identity()).user_id
    if spec.cloud_controller.cloud_config or (
        FIRST_CONTROL_PLANE.key in record.booted and record.credential_user != user
    ):
        return []
    record.credential_user = user
    owner = builder.owner(spec.name, record.uid)
    return [Job(owner, lambda snapshot: builder.credential(snapshot, spec, record), session.state)]


def _show(session: CommandSession, spec: Spec, steps: list[Step], notices: list[Notice]) -> None:
    console = session.progress.console
    console.print(plans.plan(f"Cluster {spec.name}", steps, notices))
    if steps:
        console.print(line(f"Plan: {plans.totals(steps)}."))
        console.print(
            line(f"The cloud is unchanged. Edit {session.state.cluster_file}, or go ahead with --yes.")
        )
    else:
        console.print(line("Nothing to change in the cloud."))


async def _carry_out(
    session: CommandSession,
    spec: Spec,
    record: ClusterRecord,
    found: dict[Slot, FoundMachine],
    changes: Changes,
    options: ApplyOptions,
    tag: copies.SettingsTag,
) -> None:
    jobs = await _credential_job(session, spec, record)
    session.state.save_record(record)
    # First of all, so that a refusal leaves nothing behind.
    for job in jobs:
        try:
            await session.settle(job)
        except UserError:
            outcome = session.progress.outcome
            if isinstance(outcome, Blocked) and outcome.reason == Reason.FORBIDDEN:
                raise as_error(Blocked(outcome.reason, outcome.message, _NO_CREDENTIAL)) from None
            raise

    async with AdminConnection(session, record) as access:
        rollout = Rollout(session, access, spec, record, found, tag, cloud_only=options.cloud_only)
        await rollout.run(changes)
        await tag.finish()
        session.progress.say(f"The cloud has all of {spec.name}. Its API is at {record.api_url()}.")
        if options.wait:
            await rollout.await_cluster(options.wait)
            session.progress.say(f"For kubectl: moorage cluster kubeconfig {spec.name}")
        else:
            session.progress.say(_remaining(spec, record))


def _remaining(spec: Spec, record: ClusterRecord) -> str:
    """Says what a command that did not wait has left undone."""
    again = f"`moorage cluster update {spec.name} --yes`"
    if daemonset.origin(spec) == record.controller_image:
        return f"With --wait 0, nothing has checked that the cluster works; {again} does."
    consequence = "it stays as it is" if record.controller_image else "the Nodes stay tainted"
    return (
        "The cloud controller has not been sent, since that takes the Kubernetes API. "
        f"Run {again}; until then {consequence}."
    )
