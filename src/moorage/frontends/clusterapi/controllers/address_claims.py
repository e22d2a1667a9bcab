"""The IPAddressClaim of a server that has a `floatingIPPoolRef`."""

import contextlib

from moorage.clients.kube.edits import create_unless_exists, remove_finalizer
from moorage.clients.kube.objects import Object, ResourceType, T
from moorage.frontends.clusterapi.api import conversion
from moorage.frontends.clusterapi.api.neighbours import CLUSTER_NAME, IpClaim
from moorage.frontends.clusterapi.api.specs.references import PoolReference
from moorage.frontends.clusterapi.controllers.contract import Shared, owner_reference
from moorage.frontends.clusterapi.suppliers import claim_name, is_claim_on
from moorage.model.outcome import Halt, Ready
from moorage.model.report import Report
from moorage.model.step import Action

_FINALIZER = f"openstackmachine.{conversion.GROUP}/ip-claim"


class AddressClaims:
    """Makes and deletes the claims of one kind of owner. A claim outlives the port that has its address."""

    def __init__(self, shared: Shared, owner_type: ResourceType[T]) -> None:
        self._api = shared.runtime.process.api
        self._ipam = shared.related.suppliers
        self._owner_type = owner_type

    async def follow(
        self, owner: Object, server: str, cluster: str, pool: PoolReference | None, report: Report
    ) -> None:
        """After a pass, sees that the server has a claim on this pool and on no other."""
        claims = self._ipam.claims
        if not (report.observed and claims.is_filled):
            return
        claim = claims.get(owner.metadata.namespace, claim_name(server))
        # A server that is being replaced still has the address.
        in_use = any(step.action is Action.DELETE for step in report.remaining)
        if claim is None and pool:
            await self._make(owner, server, cluster, pool)
        elif claim and not (pool and is_claim_on(claim, pool)) and not in_use:
            await self._delete(claim)

    async def give_up(self, owner: Object, server: str, report: Report) -> None:
        """After a teardown's pass, deletes the claim if all else has gone."""
        if not isinstance(report.outcome, Ready):
            return
        with contextlib.suppress(Halt):  # then there can be no claim
            await self._ipam.watch_claims()
            # The cache may not show one that has just been made.
            if claim := await self._api.fetch(
                self._ipam.claims.type, owner.metadata.namespace, claim_name(server)
            ):
                await self._delete(claim)

    async def _make(self, owner: Object, server: str, cluster: str, pool: PoolReference) -> None:
        metadata = {
            "name": claim_name(server),
            "labels": {CLUSTER_NAME: cluster} if cluster else {},
            "finalizers": [_FINALIZER],
            "ownerReferences": [owner_reference(self._owner_type, owner)],
        }
        named = {"apiGroup": pool.api_group or conversion.GROUP, "kind": pool.kind, "name": pool.name}
        body = {
            "metadata": metadata,
            "spec": {"poolRef": named, **({"clusterName": cluster} if cluster else {})},
        }
        await create_unless_exists(self._api, self._ipam.claims.type, owner.metadata.namespace, body)

    async def _delete(self, claim: IpClaim) -> None:
        """Deletes it, unless a user has made it. The finalizer goes last, since it shows that."""
        if _FINALIZER in claim.metadata.finalizers:
            await self._api.delete(self._ipam.claims.type, claim)
            await remove_finalizer(self._api, self._ipam.claims.type, claim, _FINALIZER)
