"""Adds and removes control planes, one at a time, so that etcd keeps its quorum and the API keeps answering."""

from moorage.frontends.cluster.cloud.machines import Slot
from moorage.frontends.cluster.kube import kubeadm
from moorage.frontends.cluster.kube.etcd import Etcd
from moorage.frontends.cluster.rollout.fleet import Machine, Status
from moorage.frontends.cluster.rollout.provisioner import Provisioner
from moorage.frontends.cluster.settings.values import release


class ControlPlanes:
    """The control planes of one rollout."""

    def __init__(self, provisioner: Provisioner) -> None:
        self._provisioner = provisioner
        self._connection = provisioner.connection

    async def add(self, machine: Machine) -> None:
        """Launches a control plane once all others are healthy. The load balancer leaves it out for now."""
        provisioner = self._provisioner
        await (await self._etcd()).await_members([provisioner.name(slot) for slot in self._slots()])
        kubernetes = await self._connection.kubernetes()
        await kubeadm.configure(kubernetes, provisioner.spec, provisioner.record, machine.version)
        await provisioner.launch([machine])

    async def admit(self, machine: Machine) -> None:
        """Waits for its API server and its member. A load balancer takes a new member for healthy at first."""
        provisioner, record, slot = self._provisioner, self._provisioner.record, machine.slot
        await provisioner.await_boot((await self._etcd()).await_members([provisioner.name(slot)]), [slot])
        record.kubernetes_version = max(record.kubernetes_version, machine.version, key=release)
        await provisioner.save_record()
        await provisioner.join_balancer(slot)

    async def remove(self, machine: Machine, *, keeps_port: bool) -> None:
        provisioner, record, slot = self._provisioner, self._provisioner.record, machine.slot
        if machine.status is Status.RUNNING:
            await self._finish_joining(slot)
        name, address = provisioner.name(slot), provisioner.found(slot).address
        await (await self._etcd()).check_removal(name, address)
        await provisioner.drain(slot, await self._connection.kubernetes())

        if provisioner.found(slot).server:
            record.leaving_etcd.add(slot.key)
            await provisioner.save_record()
        # Once its member is gone, its API server leaves every request unanswered.
        await provisioner.leave_balancer(slot)
        await self._connection.disconnect()

        provisioner.progress.say(f"Removing {name} from etcd")
        await (await self._etcd()).remove(name, address)
        await provisioner.remove(slot, await self._connection.kubernetes(), keeps_port=keeps_port)

    async def _finish_joining(self, slot: Slot) -> None:
        """Waits for a running server's vote in etcd. One that got it as the server went would cost the quorum."""
        if not self._provisioner.is_stopped(slot):
            etcd = await self._etcd()
            await self._provisioner.await_boot(etcd.await_vote(self._provisioner.name(slot)), [slot])

    async def _etcd(self) -> Etcd:
        provisioner = self._provisioner
        return Etcd(
            await self._connection.kubernetes(), provisioner.etcd_hosts(), provisioner.progress.waiting
        )

    def _slots(self) -> list[Slot]:
        return [slot for slot in self._provisioner.running if slot.control_plane]
