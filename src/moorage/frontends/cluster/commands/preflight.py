"""The checks that `create` and `update` make before they write anything."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from moorage.frontends.cluster.cloud import builder, choices, machines
from moorage.frontends.cluster.cloud.machines import FoundCluster, FoundMachine, Slot
from moorage.frontends.cluster.rollout import copies
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings.spec import SettingError, Spec, path_of
from moorage.frontends.cluster.settings.specfile import SpecFile
from moorage.frontends.cluster.state.folder import ClusterRecord
from moorage.frontends.shared.doctor import quota
from moorage.frontends.shared.doctor.examine import Needs, examine
from moorage.frontends.shared.doctor.report import Diagnosis, Finding, Severity
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.neutron import ROUTER
from moorage.model.kinds.nova import SERVER, SERVER_FLAVOR, ZONE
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


async def find_cluster(session: CommandSession, file: SpecFile, *, creating: bool) -> FoundCluster:
    """Returns what the cloud has of the cluster, after holding the file, the record and the cloud to each other."""
    state, record = session.state, session.state.record()
    if file.spec.name != state.name:
        raise SettingError(("name",), f"must be {state.name}, as its folder is; a cluster cannot be renamed")
    if record and record.deleting:
        raise UserError(
            f"{state.name} is partly deleted; finish with `moorage cluster delete {state.name} --yes`"
        )

    await _run_doctor(session, file.spec)
    resources, _ = await session.survey()
    if foreign := session.foreign_resource(resources, record):
        raise UserError(
            f"this project has a cluster called {state.name} (with {foreign}) whose keys are not in {state.path}. "
            "Give its folder with --state, choose another name, or delete that cluster"
        )

    spec = await session.observe(lambda snapshot: choices.with_defaults(snapshot, file.spec))
    fixed = await session.observe(lambda snapshot: _fixed_settings(snapshot, spec))
    record = record or ClusterRecord.new(fixed, session.clock.now())
    if not (resources or record.booted):
        record.fixed = fixed  # nothing has been made with the old ones
    elif creating and record.built:
        _require_flags_to_agree(file)
    _require_unchanged(record.fixed, fixed)

    found = machines.recognise(resources, (*record.booted, *(slot.key for slot in machines.wanted(spec))))
    tagged_group = copies.tagged_group(resources)
    copies.require_known_servers(session, spec, record, found)
    copies.require_known_settings(session, spec, record, tagged_group)
    await session.observe(lambda snapshot: _require_hardware(snapshot, spec, found))

    # A command that was cut short may have left the record behind the cloud.
    record.booted.update(slot.key for slot, machine in found.items() if machine.has_run)
    record.leaving_etcd &= {slot.key for slot, machine in found.items() if machine.server}
    changes = machines.changes(spec, found, record)
    _require_stated_counts(file, changes.surplus)
    return FoundCluster(spec, record, found, changes, tagged_group)


async def check_plan(session: CommandSession, steps: Sequence[Step]) -> None:
    """Refuses a plan that the cloud's policy or quota would stop half way."""
    await _require_roles(session, steps)
    await _require_quota(session, steps)


async def _run_doctor(session: CommandSession, spec: Spec) -> None:
    # The networks of a cloud.conf are some other cluster's, and this one's are yet to be made.
    balancing = LoadBalancer(lb_provider=spec.openstack.octavia_provider)
    if balancing.lb_provider == "ovn":
        balancing = replace(balancing, lb_method="SOURCE_IP_PORT")
    config = replace(session.config, load_balancer=balancing, load_balancer_classes={}, route=Route())
    needs = Needs(compute=True, volumes=any(group.volume_size for group in spec.groups.values()), quota={})
    report = await examine(session.engine.cloud, config, needs)
    _report(session, (finding for finding in report.findings if finding.check != "networks"))


def _fixed_settings(snapshot: Snapshot, spec: Spec) -> dict[str, str]:
    """Returns the settings that cannot change, with networks as ids, so that those can be renamed."""
    ids = choices.network_ids(snapshot, spec)
    return spec.fixed() | {
        "openstack.network": ids.network,
        "openstack.externalNetwork": ids.external_network,
    }


def _require_flags_to_agree(file: SpecFile) -> None:
    """Refuses a `create` whose flags would change a cluster that exists."""
    if file.source and (setting := file.changed_by_flags()):
        raise SettingError(
            setting, f"differs from {file.source}, and the cluster exists; edit that, and run `update`"
        )


def _require_unchanged(recorded: Mapping[str, str], fixed: Mapping[str, str]) -> None:
    for key, value in recorded.items():
        if fixed[key] != value:
            problem = f"was {value or 'empty'} when the cluster was made, and cannot change; put that back"
            raise SettingError(tuple(key.split(".")), problem)


def _require_hardware(snapshot: Snapshot, spec: Spec, found: Mapping[Slot, FoundMachine]) -> None:
    """Checks the image, size and zones of each group, also when this run is to make no server of it.

    Settings from which a server has been made are let by, so that a retired image does not stop a repair.
    """
    servers = [each.server for each in found.values() if each.server]
    used = {builder.made_with(server) for server in servers}
    zones = {row["zoneName"] for row in snapshot.where(ZONE)}
    zones.update(filter(None, (server.get("OS-EXT-AZ:availability_zone") for server in servers)))
    for name in spec.groups:
        choices.check_zones(spec, name, sorted(zones))
        if spec.server_settings(name) not in used:
            choices.hardware(snapshot, spec, name)


def _require_stated_counts(file: SpecFile, surplus: list[Slot]) -> None:
    """Refuses to remove a Node because of a default count, which is what a file that was cut short has."""
    for slot in surplus:
        path = (*path_of(slot.group), "count") if slot.group in file.spec.groups else ("nodeGroups",)
        if slot.is_node and not file.states(path):
            advice = "list the groups, or write `nodeGroups: {}`" if len(path) == 1 else "give the count"
            raise SettingError(
                path, f"is not given, so {slot.name(file.spec.name)} would be removed; {advice}"
            )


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
    _report(session, findings)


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


def _report(session: CommandSession, findings: Iterable[Finding]) -> None:
    """Prints the warnings, or raises if any finding is a problem."""
    report = Diagnosis.of(*(finding for finding in findings if finding.status is not Severity.OK))
    if not report.healthy:
        raise UserError(f"the cloud is not ready for this cluster, and nothing was changed\n{report.text()}")
    for finding in report.findings:
        session.progress.say(f"Warning: {finding.message}. {finding.remedy}")
