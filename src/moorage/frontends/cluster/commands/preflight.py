"""What is checked before anything is written: the doctor's findings, the file, the record, quota and policy."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from moorage.frontends.cluster.cloud import builder, choices
from moorage.frontends.cluster.cloud.machines import FoundMachine, Slot
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings.spec import SettingError, Spec
from moorage.frontends.shared.doctor import quota
from moorage.frontends.shared.doctor.examine import Needs, examine
from moorage.frontends.shared.doctor.report import Diagnosis, Finding, Severity
from moorage.model.apis import CloudApi
from moorage.model.kinds.compute import SERVER, SERVER_FLAVOR, VOLUME, ZONE
from moorage.model.kinds.neutron import ROUTER
from moorage.model.snapshot import Snapshot
from moorage.model.step import Action, Step
from moorage.support.config.sections import LoadBalancer, Route
from moorage.support.errors import UserError

# Kinds whose quota has another name than their own.
_QUOTAS = {
    "server": "instances",
    "server-group": "server_groups",
    "volume": "volumes",
    "loadbalancer": "load_balancer",
}


async def doctor(session: CommandSession, spec: Spec) -> None:
    # The networks of a cloud.conf are some other cluster's, and this one's are yet to be made.
    balancing = LoadBalancer(lb_provider=spec.openstack.octavia_provider)
    if balancing.lb_provider == "ovn":
        balancing = replace(balancing, lb_method="SOURCE_IP_PORT")
    config = replace(session.config, load_balancer=balancing, load_balancer_classes={}, route=Route())
    needs = Needs(compute=True, volumes=any(group.volume_size for group in spec.groups.values()), quota={})
    report = await examine(session.engine.cloud, config, needs)
    _report(session, (finding for finding in report.findings if finding.check != "networks"))


def settings_exist(snapshot: Snapshot, spec: Spec, found: Mapping[Slot, FoundMachine]) -> None:
    """Checks the image, size and zones of each group, also when this run is to make no server of it.

    Settings from which a server has been made are let by, so that a retired image does not stop a repair.
    """
    servers = [each.server for each in found.values() if each.server]
    used = {(server.get("metadata") or {}).get(builder.MADE_WITH) for server in servers}
    zones = {row["zoneName"] for row in snapshot.where(ZONE)}
    zones.update(filter(None, (server.get("OS-EXT-AZ:availability_zone") for server in servers)))
    for name in spec.groups:
        choices.check_zones(spec, name, sorted(zones))
        if spec.server_settings(name) not in used:
            choices.hardware(snapshot, spec, name)


async def permitted(session: CommandSession, steps: Sequence[Step]) -> None:
    """Refuses a plan that Neutron's default policy would stop half way."""
    gateways = ((step.body or {}).get("external_gateway_info") for step in steps if step.kind is ROUTER)
    chooses = any(gateway and "external_fixed_ips" in gateway for gateway in gateways)
    if chooses and "admin" not in (await session.engine.identity()).roles:
        raise SettingError(
            ("openstack", "externalSubnet"),
            "needs the role admin, since Neutron lets nobody else choose a router's external subnet. Leave it "
            "out; floatingSubnet (--os-lb-floating-subnet) chooses the subnet of the API and of Services",
        )


async def room_for(session: CommandSession, steps: Sequence[Step]) -> None:
    flavors = {row["id"]: row for row in await session.observe(lambda seen: seen.where(SERVER_FLAVOR))}
    amounts: Counter[str] = Counter()
    services = set[CloudApi]()
    for step in (step for step in steps if step.action is Action.CREATE):
        services.add(step.kind.api)
        name = _QUOTAS.get(step.kind.name, step.kind.name.replace("-", "_"))
        amounts[name] += len(step.body) if isinstance(step.body, list) else 1
        if step.kind is SERVER:
            flavor = flavors[step.body["flavorRef"]]
            amounts.update(cores=flavor["vcpus"], ram=flavor["ram"])
        elif step.kind is VOLUME:
            amounts["gigabytes"] += step.body["size"]
    cloud = session.engine.cloud
    identity = await cloud.identity()
    _report(
        session,
        [
            f
            for each in sorted(services, key=str)
            async for f in quota.headroom(cloud, identity, each, amounts)
        ],
    )


def _report(session: CommandSession, findings: Iterable[Finding]) -> None:
    report = Diagnosis.of(*(finding for finding in findings if finding.status is not Severity.OK))
    if not report.healthy:
        raise UserError(f"the cloud is not ready for this cluster, and nothing was changed\n{report.text()}")
    for finding in report.findings:
        session.progress.say(f"Warning: {finding.message}. {finding.remedy}")
