"""Works out and shows what `create`, `update` or `rolling-update` would do, and checks that the cloud allows it."""

import ipaddress
from collections.abc import Iterable, Sequence

from msgspec import Struct

from moorage.engine.job import Job
from moorage.frontends.cluster.bootstrap import userdata
from moorage.frontends.cluster.bootstrap.kubeadm import ExpectedSnapshot
from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.cloud.machines import FIRST_CONTROL_PLANE, Slot
from moorage.frontends.cluster.cloud.stage import Stage
from moorage.frontends.cluster.commands import allowance
from moorage.frontends.cluster.controller import daemonset
from moorage.frontends.cluster.rollout import credential, launches
from moorage.frontends.cluster.rollout.actions import Action, Add, Admit, BackUp, Remove, UpgradeProxy
from moorage.frontends.cluster.rollout.fleet import Fleet, Machine, Status
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.shared.display import plans
from moorage.frontends.shared.display.terminal import counted, line
from moorage.frontends.shared.doctor import quota
from moorage.frontends.shared.infrastructure import network
from moorage.model.outcome import Blocked, Notice
from moorage.model.reasons import Reason
from moorage.model.step import Step
from moorage.support.telemetry.text import shortened

_NO_IDS_YET = dict.fromkeys((network.SUBNET, network.ROUTER), "0" * 36)


class Preview(Struct, frozen=True):
    steps: list[Step]  # the writes to the cloud, but for those of replacing outdated servers
    actions: Sequence[Action]
    notices: list[Notice]


async def plan(
    session: CommandSession,
    cluster: FoundCluster,
    actions: Sequence[Action],
    left: Fleet,
    notices: list[Notice],
) -> Preview:
    """Returns the preview of these actions, which leave the fleet `left`. It raises if the cloud would stop them."""
    additions = [each.machines for each in actions if isinstance(each, Add)]
    removed = {each.machine.slot for each in actions if isinstance(each, Remove) and not each.keeps_port}
    if any(each.slot in removed for each in cluster.fleet.outdated) and additions:
        # Names are used again, so one Stack cannot show this. The quota has to allow each group's largest surge.
        steps, found = await writes(session, cluster, cluster.machines, ())
        largest = {added[0].slot.group: added for added in sorted(additions, key=len)}
        for added in largest.values():
            await allowance.check(session, await _surge(session, cluster, added))
    else:
        steps, found = await writes(
            session, cluster, left.machines, [m for added in additions for m in added]
        )
    await allowance.check(session, steps)
    shown = actions if cluster.fleet.built else ()
    return Preview(
        steps, shown, [*_outdated_servers(session.name, left), *_new_controller(cluster), *notices, *found]
    )


def show(session: CommandSession, preview: Preview) -> None:
    """Prints the plan, and how to go on."""
    progress, steps = session.progress, preview.steps
    order = (
        line(f"{index}.", _sentence(session.name, each)) for index, each in enumerate(preview.actions, 1)
    )
    progress.console.print(plans.plan(f"Cluster {session.name}", steps, preview.notices, *order))
    if steps:
        progress.say(f"Plan: {plans.totals(steps)}.")
    if steps or preview.actions:
        progress.say("The cloud is unchanged. Change the settings with `edit`, or go ahead with --yes.")
    else:
        progress.say("Nothing to change in the cloud.")


async def writes(
    session: CommandSession,
    cluster: FoundCluster,
    present: Iterable[Slot],
    added: Sequence[Machine],
    snapshot: ExpectedSnapshot | None = None,
) -> tuple[list[Step], list[Notice]]:
    """Returns the writes that leave the `present` slots, and launch the `added` machines all at once.

    Their user data has placeholders for what is not known yet, and so proves that the real one will fit.
    """
    spec, record, controller = cluster.spec, cluster.record, ""
    if userdata.runs_init(FIRST_CONTROL_PLANE, record):
        controller = await launches.controller_manifest(session, spec, record, _NO_IDS_YET)
    address = str(ipaddress.ip_network(spec.network.cidr)[-2])
    stage = Stage.of(present, cluster.machines, await quota.server_group_limit(session.engine.cloud))
    stage.launching = {
        each.slot: launches.launch_of(spec, record, each, [address], record.first_token, controller, snapshot)
        for each in added
    }
    stage.out_of_balancer = launches.out_of_balancer(cluster) - stage.launching.keys()
    owner = builder.owner(spec.name, record.uid)
    whole = Job(owner, lambda snapshot: builder.build(snapshot, spec, record, stage), session.state)

    steps: list[Step] = []
    notices: list[Notice] = []
    for job in filter(None, (await credential.job(session, cluster), whole)):
        report = await session.preview(job)
        if isinstance(blocked := report.outcome, Blocked):
            notices.append(Notice(blocked.reason, f"{blocked.message} {blocked.remedy}"))
        steps += report.remaining
        notices += report.notices
    return steps, notices


async def _surge(session: CommandSession, cluster: FoundCluster, added: Sequence[Machine]) -> list[Step]:
    """Returns the writes that bring a group to its count and this surge, from the servers that it has now."""
    group, fleet = added[0].slot.group, cluster.fleet
    running = {each.slot for each in fleet.of(group, Status.RUNNING)}
    peak = cluster.spec.groups[group].count + (
        len(added) if any(each.outdated for each in fleet.of(group)) else 0
    )
    free = (
        slot for number in range(1, peak + len(running) + 1) if (slot := Slot(group, number)) not in running
    )
    extra = [
        Machine(next(free), version=added[0].version, zone=added[0].zone) for _ in range(peak - len(running))
    ]
    return (await writes(session, cluster, {*cluster.machines, *(each.slot for each in extra)}, extra))[0]


def _sentence(cluster: str, action: Action) -> str:
    def names(slots: Iterable[Slot]) -> str:
        return shortened(", ".join(slot.name(cluster) for slot in slots), 200)

    match action:
        case BackUp():
            return "Back up etcd."
        case UpgradeProxy(version):
            return f"Upgrade kube-proxy and CoreDNS for Kubernetes {version}."
        case Add(added):
            version = f", with Kubernetes {added[0].version}" if added[0].slot.is_node else ""
            return f"Launch {names(each.slot for each in added)}{version}."
        case Admit(slots):
            return f"Wait for {names(slots)} to work, and then to get requests."
        case Remove(machine):
            drained = "drained and " if machine.slot.is_node else ""
            etcd = ", taken out of etcd if the quorum allows," if machine.slot.control_plane else ""
            fate = f"drained{etcd} and " if etcd else drained
            reason = "its server has failed or gone" if machine.status is Status.DEAD else machine.outdated
            return f"{names([machine.slot])} will be {fate}deleted{f', since {reason}' if reason else ''}."


def _outdated_servers(cluster: str, left: Fleet) -> list[Notice]:
    if not (outdated := left.outdated):
        return []
    message = (
        f"This leaves {counted(len(outdated), 'outdated server')}, such as {outdated[0].slot.name(cluster)}: "
        f"{outdated[0].outdated}. `moorage cluster rolling-update {cluster}` replaces them."
    )
    return [Notice(Reason.OUTDATED, message)]


def _new_controller(cluster: FoundCluster) -> list[Notice]:
    origin = daemonset.origin(cluster.spec)
    changed = cluster.record.founded and origin != cluster.record.controller_image
    return [Notice(Reason.CONTROLLER_IMAGE, f"The cloud controller will run {origin}.")] if changed else []
