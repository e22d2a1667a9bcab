"""Adds and removes control planes, one at a time, so that etcd keeps its quorum and the API keeps answering."""

from moorage.frontends.cluster.cloud.machines import Slot
from moorage.frontends.cluster.kube.etcd import Etcd
from moorage.frontends.cluster.rollout.provisioner import Provisioner, SlotChanges


class ControlPlanes:
    """The control planes of one rollout."""

    def __init__(self, provisioner: Provisioner) -> None:
        self._provisioner = provisioner
        self._connection = provisioner.connection

    async def change(self, changes: SlotChanges) -> None:
        """Removes the dead, adds the new, and then removes the surplus.

        A dead member counts against the quorum, and would do so more with a newcomer beside it.
        """
        if not (changes.dead or changes.coming or changes.going):
            return
        await self._connection.require("etcd's health is unknown, and no control plane is touched")
        for slot in changes.dead:
            await self._remove(slot)
        for slot in changes.coming:
            await self._add(slot)
        for slot in changes.going:
            await self._finish_joining(slot)
        for slot in changes.going:
            await self._remove(slot)

    async def _add(self, slot: Slot) -> None:
        provisioner = self._provisioner
        await self._await_healthy()
        # A load balancer takes a new member for healthy until its monitor has found otherwise.
        await provisioner.launch([slot], balanced=False)
        await provisioner.await_boot(self._await_healthy(), [slot])
        await provisioner.join_balancer(slot)

    async def _finish_joining(self, slot: Slot) -> None:
        """Waits for a running server's vote in etcd. One that got it as the server went would cost the quorum."""
        if not self._provisioner.is_stopped(slot):
            etcd = await self._etcd()
            await self._provisioner.await_boot(etcd.await_vote(self._provisioner.name(slot)), [slot])

    async def _remove(self, slot: Slot) -> None:
        provisioner, record = self._provisioner, self._provisioner.record
        name, address = provisioner.name(slot), provisioner.found(slot).address
        await (await self._etcd()).check_removal(name, address)
        await provisioner.drain(slot, await self._connection.kubernetes())

        # Once its member is gone, its API server leaves every request unanswered.
        await provisioner.leave_balancer(slot)
        await self._connection.disconnect()

        provisioner.progress.say(f"Removing {name} from etcd")
        record.leaving_etcd.add(slot.key)
        provisioner.save_record()
        await (await self._etcd()).remove(name, address)
        await provisioner.remove(slot, await self._connection.kubernetes())
        record.leaving_etcd.discard(slot.key)
        provisioner.save_record()

    async def _await_healthy(self) -> None:
        await (await self._etcd()).await_members([self._provisioner.name(slot) for slot in self._slots()])

    async def _etcd(self) -> Etcd:
        provisioner = self._provisioner
        names = [provisioner.name(slot) for slot in self._slots() if not provisioner.is_stopped(slot)]
        return Etcd(await self._connection.kubernetes(), names, provisioner.progress.waiting)

    def _slots(self) -> list[Slot]:
        return [slot for slot in self._provisioner.running if slot.control_plane]
