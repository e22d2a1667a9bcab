"""Serves the OpenStackServers that stand alone. Those that CAPO made for a machine or a bastion are only records."""

from msgspec.structs import replace

from moorage.clients.kube.objects import ResourceType
from moorage.frontends.clusterapi.api.fields import PROVISIONED_AS
from moorage.frontends.clusterapi.api.objects import OpenStackServer
from moorage.frontends.clusterapi.controllers.contract import Shared
from moorage.frontends.clusterapi.controllers.instances import InstanceLoop
from moorage.frontends.clusterapi.stacks.names import CapoNames
from moorage.frontends.clusterapi.stacks.ports import ClusterDefaults
from moorage.frontends.shared.controller.runtime import KnownOwner
from moorage.model import owners
from moorage.model.kind import Row
from moorage.model.outcome import Blocked, Outcome, Problem
from moorage.model.reasons import Reason
from moorage.model.report import Report


class Servers(InstanceLoop[OpenStackServer]):
    """The loop of OpenStackServers."""

    def __init__(self, shared: Shared, type: ResourceType[OpenStackServer]) -> None:
        super().__init__(shared, type, owners.OPENSTACK_SERVER)

    def is_anothers(self, target: OpenStackServer) -> bool:
        return self.related.is_capos_record(target) or super().is_anothers(target)

    async def known(self) -> list[KnownOwner]:
        records = {self.owner(each) for each in self.objects.items() if self.related.is_capos_record(each)}
        return [each for each in await super().known() if each.job.owner not in records]

    def has_finalizer(self, target: OpenStackServer) -> bool:
        return super().has_finalizer(target) and not self.related.is_capos_record(target)

    async def user_data(self, target: OpenStackServer) -> bytes | Problem:
        if target.status.ready or PROVISIONED_AS in target.metadata.annotations:
            # Its disks went with it, and a new one would hide that.
            message = "Its server has been deleted, or is not this object's."
            return Blocked(Reason.INSTANCE_DELETED, message, "Delete this object, and create it again.")
        name = target.user_data_secret
        return await self.read_user_data(target.metadata.namespace, name) if name else b""

    def defaults(self, target: OpenStackServer) -> ClusterDefaults:
        cluster = self.related.cluster_name(target) or target.metadata.name
        return ClusterDefaults(names=CapoNames(target.metadata.namespace, cluster), location=None)

    def zone(self, target: OpenStackServer) -> str:
        return target.spec.availability_zone

    async def publish_server(
        self,
        target: OpenStackServer,
        report: Report,
        running: Row | None,
        outcomes: dict[str, Outcome],
        *,
        leaving: bool,
    ) -> None:
        status = self.observed(target, target.status, report, leaving=leaving)
        if running or status.ready:
            target = await self.record_provisioned(target)
        if report.observed:
            status = replace(status, ready=running is not None)
        await self.write_status(target, status, outcomes)
