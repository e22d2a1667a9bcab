"""`validate`: whether a cluster works now, and will go on working with nobody watching. It takes no lock."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping
from datetime import datetime

from msgspec import Struct

from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.objects import NODES, Node
from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.addons import backups
from moorage.frontends.cluster.bootstrap import renewal
from moorage.frontends.cluster.commands import reports
from moorage.frontends.cluster.kube import applying
from moorage.frontends.cluster.kube.client import SYSTEM, ClusterClient
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.kube.nodes import is_held
from moorage.frontends.cluster.kube.pods import PODS, is_ready, why_not_ready
from moorage.frontends.cluster.kube.readiness import Readiness
from moorage.frontends.cluster.rollout import fleet
from moorage.frontends.cluster.rollout.fleet import Status
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.settings.spec import A_YEAR, CONTROL_PLANE
from moorage.frontends.cluster.state import pki
from moorage.frontends.shared.backups import catalog
from moorage.frontends.shared.display.terminal import counted, duration
from moorage.support.clock import timestamp

_AUTHORITY_MARGIN = 365 * 86400
_BETWEEN_CHECKS = 10  # seconds


class ServerReport(Struct, frozen=True, kw_only=True):
    name: str
    group: str
    ready: bool
    kubernetes_version: str
    outdated: str  # why, or empty
    certificates_expire: str  # of a control plane


class Validation(Struct, frozen=True, kw_only=True):
    """What `validate` says. Its JSON form is public."""

    version: int = 1
    name: str
    valid: bool
    failures: list[str]
    servers: list[ServerReport]
    authority_expires: str
    newest_backup: str


async def validate(session: CommandSession, wait: float, count: int) -> Validation:
    """Returns the report that ends `count` valid ones in a row, or the first invalid one after `wait` seconds."""
    deadline, passed = session.clock.monotonic() + wait, 0
    async with AdminConnection(session, session.state.reachable_record()) as connection:
        while True:
            report = await _examine(session, await connection.kubernetes())
            passed = passed + 1 if report.valid else 0
            if passed == count or (not report.valid and session.clock.monotonic() >= deadline):
                return report
            session.progress.waiting(
                f"Waiting: {next(iter(report.failures), f'{passed} of {count} checks have passed')}"
            )
            await asyncio.sleep(_BETWEEN_CHECKS)
            await session.state.refresh()


def lines(report: Validation) -> Iterator[str]:
    """Yields the report for people."""
    width = max((len(each.name) for each in report.servers), default=0)
    for each in report.servers:
        state = "Ready" if each.ready else "NotReady" if each.kubernetes_version else ""
        notes = [f"certificates until {each.certificates_expire}"] * bool(each.certificates_expire)
        notes += [f"outdated, since {each.outdated}"] * bool(each.outdated)
        yield f"{each.name:{width}}  {state:8}  {each.kubernetes_version:8}  {'; '.join(notes)}".rstrip()
    yield f"The certificate authorities last until {report.authority_expires}."
    yield f"The newest backup is {report.newest_backup}." if report.newest_backup else "There is no backup."
    yield from (f"Failure: {each}." for each in report.failures)
    yield f"{report.name} is {'valid' if report.valid else 'not valid'}."


async def _examine(session: CommandSession, kubernetes: ClusterClient) -> Validation:
    cluster, now = await reports.running_cluster(session), session.clock.now()
    spec, stored = cluster.spec, await catalog.backups(session.state.objects)
    failures = list(_missing_servers(cluster))
    nodes: dict[str, Node] = {}
    try:
        if outage := await kubernetes.outage():
            raise NotYet(f"the API does not answer ({outage})")
        nodes = {node.key: node for node in await kubernetes.api.list(NODES)}
        held = (name for name, node in nodes.items() if is_held(node))
        failures += (
            f"{name} is new, and not yet in the Services' pools; run `update --yes`" for name in held
        )
        failures += await _late_backups(session, kubernetes, cluster, stored)
        await _check_workloads(kubernetes, cluster)
    except (NotYet, KubeError) as error:
        failures.append(str(error))

    expiries = _expiries(cluster, nodes)
    failures += [
        f"the certificates of {name} end at {timestamp(end)}, and it has not renewed them; see `journalctl --unit "
        "moorage-certificates` there, or replace it with `rolling-update --force`"
        for name, end in expiries.items()
        if end - now < renewal.overdue_margin(spec) and name in nodes
    ]
    if (authority := pki.expiry(cluster.record.keys.ca)) - now < _AUTHORITY_MARGIN:
        failures.append(
            f"the certificate authorities end at {timestamp(authority)}; move to a new cluster by then"
        )
    servers = [
        ServerReport(
            name=(name := slot.name(spec.name)),
            group=slot.group,
            ready=is_ready(nodes[name])
            if name in nodes
            else each.status is Status.RUNNING and not slot.is_node,
            kubernetes_version=each.version if slot.is_node else "",
            outdated=each.outdated,
            certificates_expire=timestamp(expiries[name]) if name in expiries and name in nodes else "",
        )
        for slot, each in sorted(cluster.fleet.machines.items())
    ]
    return Validation(
        name=spec.name,
        valid=not failures,
        failures=failures,
        servers=servers,
        authority_expires=timestamp(authority),
        newest_backup=stored[-1].name if stored else "",
    )


def _missing_servers(cluster: FoundCluster) -> Iterator[str]:
    for name, group in cluster.spec.groups.items():
        if (running := len(cluster.fleet.of(name, Status.RUNNING))) < group.count:
            yield f"the group {name} has {running} of its {counted(group.count, 'server')}; run `update`"


async def _check_workloads(kubernetes: ClusterClient, cluster: FoundCluster) -> None:
    running = (slot for slot, each in cluster.fleet.machines.items() if each.status is Status.RUNNING)
    await Readiness(
        kubernetes.api, cluster.spec, sorted(s for s in running if s.is_node), thorough=True
    ).check()
    for pod in await kubernetes.api.list(PODS, SYSTEM):
        passing = pod.metadata.deletion_timestamp or any(
            each.kind == "Job" for each in pod.metadata.owner_references
        )
        if pod.spec.priority_class_name == "system-cluster-critical" and not (
            is_ready(pod) or pod.ended or passing
        ):
            raise NotYet(f"the critical Pod {pod.key} {why_not_ready(pod)}")


async def _late_backups(
    session: CommandSession, kubernetes: ClusterClient, cluster: FoundCluster, stored: list[catalog.Backup]
) -> list[str]:
    if not (session.state.bucket and (interval := values.seconds(cluster.spec.backups.interval))):
        return []
    job = await kubernetes.api.fetch(applying.CRON_JOBS, SYSTEM, backups.NAME)
    if not (job and job.metadata.creation_timestamp):
        return [f"the CronJob {SYSTEM}/{backups.NAME} is missing, so no backups are taken; run `update`"]
    times = (each.time for each in stored if each.reason == catalog.SCHEDULED)
    age = session.clock.now() - max((job.metadata.creation_timestamp.timestamp(), *times))
    if age < 2 * interval + 900:
        return []
    return [
        f"no scheduled backup has been stored for {duration(age)}; see the Pods of the CronJob {SYSTEM}/{backups.NAME}"
    ]


def _expiries(cluster: FoundCluster, nodes: Mapping[str, Node]) -> dict[str, float]:
    """Returns when each control plane's certificates end. One that does not say has those that it was made with."""
    found = {}
    for each in cluster.fleet.of(CONTROL_PLANE, Status.RUNNING):
        name, server = each.slot.name(cluster.spec.name), cluster.machines[each.slot].server
        assert server
        lifetime = A_YEAR if each.outdated else cluster.spec.control_plane.certificate_lifetime
        found[name] = fleet.made_at(server) + values.seconds(lifetime)
        with contextlib.suppress(KeyError, ValueError):
            found[name] = datetime.fromisoformat(nodes[name].metadata.annotations[renewal.EXPIRY]).timestamp()
    return found
