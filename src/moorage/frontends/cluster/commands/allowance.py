"""Holds a plan against the project's roles and quota, before its first write."""

from collections import Counter
from collections.abc import Iterable, Sequence

from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings.spec import SettingError
from moorage.frontends.shared.doctor import quota
from moorage.frontends.shared.doctor.report import Diagnosis, Finding, Severity
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.neutron import ROUTER
from moorage.model.kinds.nova import SERVER, SERVER_FLAVOR
from moorage.model.snapshot import Snapshot
from moorage.model.step import Action, Step
from moorage.support.errors import UserError

# Kinds whose quota has another name than their own.
_QUOTAS = {
    "server": "instances",
    "server-group": "server_groups",
    "volume": "volumes",
    "loadbalancer": "load_balancer",
}


async def check(session: CommandSession, steps: Sequence[Step]) -> None:
    """Refuses a plan that the cloud's policy or quota would stop half way."""
    await _require_roles(session, steps)
    await _require_quota(session, steps)


async def _require_roles(session: CommandSession, steps: Sequence[Step]) -> None:
    gateways = ((step.body or {}).get("external_gateway_info") for step in steps if step.kind is ROUTER)
    chooses = any(gateway and "external_fixed_ips" in gateway for gateway in gateways)
    if chooses and "admin" not in (await session.engine.identity()).roles:
        raise SettingError(
            ("openstack", "externalSubnet"),
            "needs the role admin, since Neutron lets nobody else choose a router's external subnet. Leave it "
            "out; floatingSubnet (--os-lb-floating-subnet) chooses the subnet of the API and of Services",
        )


async def _require_quota(session: CommandSession, steps: Sequence[Step]) -> None:
    creates = [step for step in steps if step.action is Action.CREATE]
    amounts = await session.observe(lambda snapshot: _amounts(snapshot, creates))
    identity = await session.engine.identity()
    findings = []
    for api in sorted({step.kind.api for step in creates}, key=str):
        findings += [
            finding async for finding in quota.headroom(session.engine.cloud, identity, api, amounts)
        ]
    report(session, findings)


def _amounts(snapshot: Snapshot, creates: Iterable[Step]) -> Counter[str]:
    """Returns what these creates take, by the names of the quotas."""
    flavors = {row["id"]: row for row in snapshot.where(SERVER_FLAVOR)}
    amounts: Counter[str] = Counter()
    for step in creates:
        name = _QUOTAS.get(step.kind.name, step.kind.name.replace("-", "_"))
        amounts[name] += len(step.body) if isinstance(step.body, list) else 1
        if step.kind is SERVER:
            flavor = flavors[step.body["flavorRef"]]
            amounts.update(cores=flavor["vcpus"], ram=flavor["ram"])
        elif step.kind is VOLUME:
            amounts["gigabytes"] += step.body["size"]
    return amounts


def report(session: CommandSession, findings: Iterable[Finding]) -> None:
    """Prints the warnings, or raises if any finding is a problem."""
    diagnosis = Diagnosis.of(*(finding for finding in findings if finding.status is not Severity.OK))
    if not diagnosis.healthy:
        raise UserError(
            f"the cloud is not ready for this cluster, and nothing was changed\n{diagnosis.text()}"
        )
    for finding in diagnosis.findings:
        session.progress.say(f"Warning: {finding.message}. {finding.remedy}")
