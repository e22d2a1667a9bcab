"""Works out and shows what `create` or `update` would do."""

import ipaddress

from moorage.engine.job import Job
from moorage.frontends.cluster.bootstrap import userdata
from moorage.frontends.cluster.cloud import builder, choices, machines
from moorage.frontends.cluster.cloud.machines import FIRST_CONTROL_PLANE, FoundCluster, Slot
from moorage.frontends.cluster.cloud.stage import Stage
from moorage.frontends.cluster.controller import daemonset, manifest
from moorage.frontends.cluster.rollout import credential
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.shared.display import plans
from moorage.frontends.shared.display.terminal import counted
from moorage.frontends.shared.doctor import quota
from moorage.model.outcome import Blocked, Notice
from moorage.model.reasons import Reason
from moorage.model.step import Step
from moorage.support.telemetry.text import shortened

_NO_ID_YET = "0" * 36


async def plan(session: CommandSession, cluster: FoundCluster) -> tuple[list[Step], list[Notice]]:
    """Returns the writes of all stages of the rollout as one plan, and what else the user should know."""
    spec, record = cluster.spec, cluster.record
    stage = await _final_stage(session, cluster)
    owner = builder.owner(spec.name, record.uid)
    whole = Job(owner, lambda snapshot: builder.build(snapshot, spec, record, stage), session.state)

    steps: list[Step] = []
    notices = [*_departures(cluster), *_outdated_servers(cluster), *_new_controller(cluster)]
    for job in filter(None, (await credential.job(session, cluster), whole)):
        report = await session.preview(job)
        if isinstance(blocked := report.outcome, Blocked):
            notices.append(Notice(blocked.reason, f"{blocked.message} {blocked.remedy}"))
        steps += report.remaining
        notices += report.notices
    return steps, notices


def show(session: CommandSession, steps: list[Step], notices: list[Notice]) -> None:
    """Prints the plan, and how to go on."""
    progress = session.progress
    progress.console.print(plans.plan(f"Cluster {session.name}", steps, notices))
    if steps:
        progress.say(f"Plan: {plans.totals(steps)}.")
        progress.say(f"The cloud is unchanged. Edit {session.state.cluster_file}, or go ahead with --yes.")
    else:
        progress.say("Nothing to change in the cloud.")


async def _final_stage(session: CommandSession, cluster: FoundCluster) -> Stage:
    """Returns a stage that makes every missing server at once.

    Its user data has placeholders for what is not known yet, and so proves that the real one will fit.
    """
    spec, record, controller = cluster.spec, cluster.record, ""
    if userdata.runs_init(FIRST_CONTROL_PLANE, record):
        networks = await session.observe(lambda snapshot: choices.network_ids(snapshot, spec))
        controller = manifest.build(
            spec, record, session.config.credentials, networks, _NO_ID_YET, _NO_ID_YET
        )
    address = str(ipaddress.ip_network(spec.network.cidr)[-2])
    stage = Stage.of(
        machines.wanted(spec), cluster.machines, await quota.server_group_limit(session.engine.cloud)
    )
    stage.launching = {
        slot: userdata.for_slot(spec, record, slot, address, record.first_token, controller)
        for slot in cluster.changes.new + cluster.changes.lost
    }
    return stage


def _departures(cluster: FoundCluster) -> list[Notice]:
    def notice(reason: Reason, slot: Slot, end: str) -> Notice:
        etcd = ", taken out of etcd if the quorum allows," if slot.control_plane else ""
        return Notice(reason, f"{slot.name(cluster.spec.name)} will be drained{etcd} and {end}.")

    return [
        *(notice(Reason.REPLACING, slot, "replaced") for slot in cluster.changes.lost if slot.is_node),
        *(notice(Reason.REMOVING, slot, "deleted") for slot in cluster.changes.surplus if slot.is_node),
    ]


def _outdated_servers(cluster: FoundCluster) -> list[Notice]:
    spec, going = cluster.spec, cluster.changes.lost + cluster.changes.surplus
    names = [
        slot.name(spec.name)
        for slot, machine in sorted(cluster.machines.items())
        if machine.server
        and slot not in going
        and builder.made_with(machine.server) != spec.server_settings(slot.group)
    ]
    message = (
        f"The image, size or SSH keys have changed since {counted(len(names), 'server')} "
        f"({shortened(', '.join(names), 200)}) got theirs. Only new servers get the new ones."
    )
    return [Notice(Reason.CANNOT_CHANGE_IN_PLACE, message)] if names else []


def _new_controller(cluster: FoundCluster) -> list[Notice]:
    if userdata.runs_init(FIRST_CONTROL_PLANE, cluster.record):
        return []
    origin = daemonset.origin(cluster.spec)
    changed = origin != cluster.record.controller_image
    return [Notice(Reason.CONTROLLER_IMAGE, f"The cloud controller will run {origin}.")] if changed else []
