"""A cluster as a command finds it."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from moorage.frontends.cluster.cloud import machines, members
from moorage.frontends.cluster.cloud.machines import FoundMachine, Slot
from moorage.frontends.cluster.rollout import fleet
from moorage.frontends.cluster.rollout.fleet import Fleet
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings.spec import Spec
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.plan.marked import MarkedResource


class FoundCluster(Struct, frozen=True):
    spec: Spec  # with the cloud's defaults filled in
    record: ClusterRecord
    resources: Sequence[MarkedResource]
    machines: Mapping[Slot, FoundMachine]
    fleet: Fleet


async def read(
    session: CommandSession, spec: Spec, record: ClusterRecord, resources: Sequence[MarkedResource]
) -> FoundCluster:
    """Sorts a cluster's resources into machines, and brings the record up to what they show."""
    wanted = (
        Slot(name, number + 1).key for name, group in spec.groups.items() for number in range(group.count)
    )
    found = machines.recognise(resources, (*record.booted, *wanted))
    # A command that was cut short may have left the record behind the cloud.
    record.booted.update(slot.key for slot, machine in found.items() if machine.has_run)
    record.leaving_etcd &= {slot.key for slot, machine in found.items() if machine.server}
    record.forced &= {machine.server["id"] for machine in found.values() if machine.server}

    balancers = [each.row for each in resources if each.kind is LOAD_BALANCER]
    by_balancer = await session.observe(lambda snapshot: members.addresses(snapshot, balancers))
    described = fleet.describe(spec, record, found, set().union(*by_balancer.values()), session.clock.now())
    return FoundCluster(spec, record, resources, found, described)
