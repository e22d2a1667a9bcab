"""The checks that a command makes of the cluster file, before it writes anything."""

from collections.abc import Mapping

from msgspec.structs import replace

from moorage.frontends.cluster.cloud import builder, choices, machines
from moorage.frontends.cluster.cloud.machines import FoundMachine, Slot
from moorage.frontends.cluster.commands import allowance
from moorage.frontends.cluster.rollout import actions, copies, found
from moorage.frontends.cluster.rollout.fleet import Status
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings import versions
from moorage.frontends.cluster.settings.spec import SettingError, Spec, contradictions, path_of
from moorage.frontends.cluster.settings.specfile import SpecFile
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.frontends.shared.doctor.examine import Needs, examine
from moorage.model.kinds.nova import SERVER, ZONE
from moorage.model.snapshot import Snapshot
from moorage.support.config.sections import LoadBalancer, Route
from moorage.support.errors import UserError


async def find_cluster(
    session: CommandSession, file: SpecFile, *, creating: bool = False, restoring: bool = False
) -> FoundCluster:
    """Returns what the cloud has of the cluster, after holding the file, the record and the cloud to each other."""
    state, record = session.state, session.state.record()
    require_name(session, file.spec)
    if record and record.deleting:
        raise UserError(
            f"{state.name} is partly deleted; finish with `moorage cluster delete {state.name} --yes`"
        )
    if record and record.restoring and not (restoring or record.restoring.answered):
        raise UserError(
            f"{state.name} is partly restored; finish with `moorage cluster restore {state.name} --yes`"
        )

    await _run_doctor(session, file.spec)
    resources = await session.own_resources(record)
    spec = await session.observe(lambda snapshot: choices.with_defaults(snapshot, file.spec))
    for error in contradictions(spec):  # an existing subnet has brought its own range
        raise error
    fixed = await session.observe(lambda snapshot: _fixed_settings(snapshot, spec))
    record = record or ClusterRecord.new(fixed, session.clock.now())
    if not (resources or record.booted):
        record.fixed = fixed  # nothing has been made with the old ones
    elif creating and record.built:
        _require_flags_to_agree(file)
    _require_unchanged(record.fixed, fixed)
    if not (record.founded or any(each.kind is SERVER for each in resources)):
        record.kubernetes_version = record.proxy_version = spec.kubernetes_version

    booted = set(record.booted)
    cluster = await found.read(session, spec, record, resources)
    groups = sorted({slot.group for slot in cluster.fleet.machines})
    surplus = [each.slot for group in groups for each in actions.surplus(cluster.fleet, spec, group)]
    copies.require_known_servers(session, cluster, surplus, booted)
    copies.require_known_settings(session, spec, record, copies.tagged_group(resources))
    await session.observe(lambda snapshot: _require_hardware(snapshot, spec, cluster.machines))
    if not restoring:
        _require_stated_counts(file, surplus)
        _require_reachable_version(cluster)
    return cluster


def require_name(session: CommandSession, spec: Spec) -> None:
    if spec.name != session.name:
        raise SettingError(
            ("name",), f"must be {session.name}, as the command has it; a cluster cannot be renamed"
        )


async def _run_doctor(session: CommandSession, spec: Spec) -> None:
    # The networks of a cloud.conf are some other cluster's, and this one's are yet to be made.
    balancing = LoadBalancer(lb_provider=spec.openstack.octavia_provider)
    config = replace(session.config, load_balancer=balancing, load_balancer_classes={}, route=Route())
    needs = Needs(compute=True, volumes=any(group.volume_size for group in spec.groups.values()), quota={})
    report = await examine(session.engine.cloud, config, needs)
    allowance.report(session, (finding for finding in report.findings if finding.check != "networks"))


def _fixed_settings(snapshot: Snapshot, spec: Spec) -> dict[str, str]:
    """Returns the settings that cannot change, with networks as ids, so that those can be renamed."""
    ids = choices.network_ids(snapshot, spec)
    return spec.fixed() | {
        "openstack.network": ids.network,
        "openstack.externalNetwork": ids.external_network,
        "openstack.subnet": str(ids.subnet.subnet_id) if ids.subnet else "",
        "openstack.utilitySubnet": str(ids.utility_subnet.subnet_id) if ids.utility_subnet else "",
    }


def _require_flags_to_agree(file: SpecFile) -> None:
    """Refuses a `create` whose flags would change a cluster that exists."""
    if file.source and (setting := file.changed_by_flags()):
        raise SettingError(
            setting, f"differs from {file.source}, and the cluster exists; edit that, and run `update`"
        )


def _require_unchanged(recorded: Mapping[str, str], fixed: Mapping[str, str]) -> None:
    for key in fixed:
        if fixed[key] != (value := recorded.get(key, "")):
            problem = f"was {value or 'empty'} when the cluster was made, and cannot change; put that back"
            raise SettingError(tuple(key.split(".")), problem)


def _require_hardware(snapshot: Snapshot, spec: Spec, found: Mapping[Slot, FoundMachine]) -> None:
    """Checks the image, size and zones of each group, also when this run is to make no server of it.

    Settings from which a server has been made are let by, so that a retired image does not stop a repair.
    """
    servers = [each.server for each in found.values() if each.server]
    used = {builder.made_with(server) for server in servers}
    zones = {row["zoneName"] for row in snapshot.where(ZONE)}
    zones.update(filter(None, (machines.zone_of(server) for server in servers)))
    for name in spec.groups:
        choices.check_zones(spec, name, sorted(zones))
        choices.security_groups(snapshot, spec, name)
        if spec.server_settings(name) not in used:
            choices.hardware(snapshot, spec, name)


def _require_reachable_version(cluster: FoundCluster) -> None:
    running = [each for each in cluster.fleet.machines.values() if each.status is Status.RUNNING]
    versions.check(
        cluster.spec.kubernetes_version,
        cluster.fleet.version,
        (each.version for each in running if each.slot.control_plane),
        (each.version for each in running if each.slot.is_worker),
    )


def _require_stated_counts(file: SpecFile, surplus: list[Slot]) -> None:
    """Refuses to remove a Node because of a default count, which is what a file that was cut short has."""
    for slot in surplus:
        path = (*path_of(slot.group), "count") if slot.group in file.spec.groups else ("nodeGroups",)
        if slot.is_node and not file.states(path):
            advice = "list the groups, or write `nodeGroups: {}`" if len(path) == 1 else "give the count"
            raise SettingError(
                path, f"is not given, so {slot.name(file.spec.name)} would be removed; {advice}"
            )
