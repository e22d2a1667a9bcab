"""Serves OpenStackFloatingIPPools, as a provider in the sense of Cluster API's IPAM contract."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import annotate, create_unless_exists, edit, remove_finalizer
from moorage.clients.kube.objects import ResourceType
from moorage.engine.engine import Engine
from moorage.frontends.clusterapi.api import conversion
from moorage.frontends.clusterapi.api.neighbours import IpAddress, IpClaim
from moorage.frontends.clusterapi.api.objects import FloatingIpPool, pool_of
from moorage.frontends.clusterapi.api.statuses import PoolStatus, TaggedResource
from moorage.frontends.clusterapi.controllers.contract import ContractLoop, Shared, is_paused, owner_reference
from moorage.frontends.clusterapi.stacks.pool import PROMISED, BuiltPool, Demand, PoolBuilder
from moorage.frontends.shared.controller import conditions
from moorage.model import owners
from moorage.model.outcome import Blocked, Outcome, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack

_ADDRESS_FINALIZER = f"openstackfloatingippool.{conversion.GROUP}/delete-floating-ip"
_POOL_READY = "OpenstackFloatingIPPoolReady"  # the type of a condition, as CAPO spells it
_ALLOCATING = Waiting(Reason.PROVISIONING, "Its address is being allocated.")
_LOST = Blocked(Reason.NOT_FOUND, "Its IPAddress has been removed.", "Delete the claim, and make it again.")


class Pools(ContractLoop[FloatingIpPool]):
    """The loop of OpenStackFloatingIPPools."""

    def __init__(self, shared: Shared, type: ResourceType[FloatingIpPool]) -> None:
        super().__init__(shared, type, owners.FLOATING_IP_POOL)
        self._built: dict[str, BuiltPool] = {}  # by the running pass
        self._ipam = shared.related.suppliers

    def names(self, target: FloatingIpPool) -> Iterable[str]:
        return *target.status.claimed_ips, *target.status.available_ips

    def abandon(self, key: str) -> None:
        super().abandon(key)
        self._built.pop(key, None)

    async def engine(self, target: FloatingIpPool) -> Engine:
        await self._ipam.watch_claims()  # here, since a teardown needs them too
        return await super().engine(target)

    def build(self, target: FloatingIpPool, snapshot: Snapshot) -> Stack:
        built = self._built[target.key] = self._builder(target, snapshot).build()
        return built.stack

    def teardown(self, target: FloatingIpPool, snapshot: Snapshot) -> Stack:
        built = self._built[target.key] = self._builder(target, snapshot).teardown()
        return built.stack

    def _builder(self, target: FloatingIpPool, snapshot: Snapshot) -> PoolBuilder:
        return PoolBuilder(target, self.owner(target), self._demand(target), snapshot)

    def _claims(self, target: FloatingIpPool) -> list[IpClaim]:
        return [each for each in self._ipam.claims.within(target) if pool_of(each) == target.key]

    def _is_served(self, claim: IpClaim) -> bool:
        cluster = self.related.clusters.get(claim.metadata.namespace, claim.cluster_name)
        return not claim.metadata.deletion_timestamp and not is_paused(claim, cluster)

    def _demand(self, target: FloatingIpPool) -> Demand:
        claims = {each.metadata.name: each for each in self._claims(target)}
        held, released, elsewhere = {}, [], set()
        for each in self._ipam.addresses.within(target):
            if pool_of(each) != target.key:
                elsewhere.add(each.spec.address)
            elif _is_released(each, claims.get(each.metadata.name)):
                released.append(each)
            else:
                held[each.spec.address] = each.metadata.name
        waiting = []
        for name in sorted(claims.keys() - held.values()):
            claim = claims[name]
            # One that has lost its IPAddress gets no second: `clusterctl move` takes that away first.
            if claim.status.address_ref.name and PROMISED in claim.metadata.annotations:
                held.setdefault(claim.metadata.annotations[PROMISED], name)
            elif not claim.status.address_ref.name and self._is_served(claim):
                waiting.append(claim)
        waiting.sort(key=lambda each: (each.metadata.creation_timestamp, each.key))
        return Demand(held, tuple(waiting), tuple(released), frozenset(elsewhere))

    async def publish(self, target: FloatingIpPool, report: Report, *, leaving: bool) -> None:
        outcome, status, built = report.outcome, target.status, self._built.pop(target.key, None)
        if built and report.observed:
            await self._release_addresses(built, report)
            given = await self._give_addresses(target, built, report)
            status = _observed(status, built, given)
        if leaving and isinstance(outcome, Ready):
            return
        for claim in filter(self._is_served, self._claims(target) if self._ipam.claims.is_filled else ()):
            await self._answer(claim, _ALLOCATING if isinstance(outcome, Ready) else outcome)
        outcomes = {"Ready": outcome, _POOL_READY: outcome, **self.common_conditions(target, report)}
        await self.write_status(target, status, outcomes)

    async def _release_addresses(self, built: BuiltPool, report: Report) -> None:
        """Lets each released IPAddress go once nothing is left to do about its floating IP."""
        unfinished = {step.key for step in report.remaining}
        for each in built.demand.released:
            if built.keys.get(each.spec.address) not in unfinished:
                await remove_finalizer(self.api, self._ipam.addresses.type, each, _ADDRESS_FINALIZER)

    async def _give_addresses(self, target: FloatingIpPool, built: BuiltPool, report: Report) -> list[str]:
        """Makes an IPAddress for each waiting claim whose address exists, and returns those addresses."""
        given = []
        for claim in built.demand.waiting:
            if not (row := report.rows.get(built.offers.get(claim.metadata.name, ""))):
                continue
            address, name = row["floating_ip_address"], claim.metadata.name
            await annotate(self.api, self._ipam.claims.type, claim, {PROMISED: address})
            metadata = {
                "name": name,
                "finalizers": [_ADDRESS_FINALIZER],
                "ownerReferences": [owner_reference(self._ipam.claims.type, claim)],
            }
            pool = {"apiGroup": conversion.GROUP, "kind": self.type.kind, "name": target.metadata.name}
            spec = {"address": address, "prefix": 32, "claimRef": {"name": name}, "poolRef": pool}
            body = {"metadata": metadata, "spec": spec}
            await create_unless_exists(self.api, self._ipam.addresses.type, target.metadata.namespace, body)
            given.append(address)
        return given

    async def _answer(self, claim: IpClaim, otherwise: Outcome) -> None:
        """Tells a claim of its IPAddress, or why it has none."""
        address = self._ipam.addresses.get(claim.metadata.namespace, claim.metadata.name)
        answered = address is not None and _answers(address, claim)
        if claim.status.address_ref.name and not answered:
            otherwise = _LOST
        now = self.runtime.process.clock.now()

        def change(current: IpClaim) -> Json | None:
            before = current.status.conditions
            after = conditions.with_outcome(before, "Ready", Ready() if answered else otherwise, now)
            if after == before and (current.status.address_ref.name or not answered):
                return None
            said = [{"message": "", **each} for each in msgspec.to_builtins(after)]
            reference = {"addressRef": {"name": claim.metadata.name}} if answered else {}
            return {"status": {"conditions": said, **reference}}

        await edit(self.api, self._ipam.claims.type, claim, change, subresource="status")


def _is_released(address: IpAddress, claim: IpClaim | None) -> bool:
    """Says whether it is being deleted after its claim, and not by `clusterctl move`."""
    return (
        bool(address.metadata.deletion_timestamp)
        and not _answers(address, claim)
        and not is_paused(address, None)
    )


def _answers(address: IpAddress, claim: IpClaim | None) -> bool:
    """Says whether this is the claim for which it was made, and not one that has gone, or a successor."""
    if claim is None or claim.metadata.finalizers == ("foregroundDeletion",):
        return False
    made_for = [each.uid for each in address.metadata.owner_references]
    return not made_for or claim.metadata.uid in made_for


def _observed(status: PoolStatus, built: BuiltPool, given: list[str]) -> PoolStatus:
    row = built.network
    network = TaggedResource(row["id"], row["name"]) if row else status.floating_ip_network
    return replace(
        status,
        claimed_ips=tuple(sorted({*built.demand.held, *given})),
        available_ips=built.free,
        failed_ips=built.failed,
        floating_ip_network=network,
    )
