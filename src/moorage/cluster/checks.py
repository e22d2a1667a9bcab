"""What is checked before anything is written: the doctor's findings, and the quota for a plan."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from moorage.cluster.session import Session
from moorage.cluster.spec import Spec
from moorage.config.sections import LoadBalancer, Route
from moorage.doctor import quota
from moorage.doctor.examine import Needs, examine
from moorage.doctor.report import Finding, Report, Status
from moorage.errors import UserError
from moorage.model.kinds.compute import SERVER, SERVER_FLAVOR, VOLUME
from moorage.model.refusal import Service
from moorage.model.step import Action, Step

# Kinds whose quota has another name than their own.
_QUOTAS = {
    "server": "instances",
    "server-group": "server_groups",
    "volume": "volumes",
    "loadbalancer": "load_balancer",
}


async def doctor(session: Session, spec: Spec) -> None:
    # The networks of a cloud.conf are some other cluster's, and this one's are yet to be made.
    balancing = LoadBalancer(lb_provider=spec.openstack.octavia_provider or LoadBalancer().lb_provider)
    if balancing.lb_provider == "ovn":
        balancing = replace(balancing, lb_method="SOURCE_IP_PORT")
    config = replace(session.config, load_balancer=balancing, load_balancer_classes={}, route=Route())
    needs = Needs(compute=True, volumes=any(group.volume_size for group in spec.groups.values()), quota={})
    report = await examine(session.engine.parts.cloud, config, needs)
    _heed(session, (finding for finding in report.findings if finding.check != "networks"))


async def room_for(session: Session, steps: Sequence[Step]) -> None:
    flavors = {row["id"]: row for row in await session.observe(lambda seen: seen.where(SERVER_FLAVOR))}
    amounts: Counter[str] = Counter()
    services = set[Service]()
    for step in (step for step in steps if step.action is Action.CREATE):
        services.add(step.kind.service)
        name = _QUOTAS.get(step.kind.name, step.kind.name.replace("-", "_"))
        amounts[name] += len(step.body) if isinstance(step.body, list) else 1
        if step.kind is SERVER:
            flavor = flavors[step.body["flavorRef"]]
            amounts.update(cores=flavor["vcpus"], ram=flavor["ram"])
        elif step.kind is VOLUME:
            amounts["gigabytes"] += step.body["size"]
    cloud = session.engine.parts.cloud
    identity = await cloud.identity()
    _heed(
        session,
        [f for each in sorted(services) async for f in quota.headroom(cloud, identity, each, amounts)],
    )


def _heed(session: Session, findings: Iterable[Finding]) -> None:
    report = Report.of(*(finding for finding in findings if finding.status is not Status.OK))
    if not report.healthy:
        raise UserError(f"the cloud is not ready for this cluster, and nothing was changed\n{report.text()}")
    for finding in report.findings:
        session.progress.say(f"Warning: {finding.message}. {finding.remedy}")
