"""What the Cluster API contract asks of every kind: pause, scope, identity, conditions."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import annotate, remove_finalizer
from moorage.clients.kube.objects import Condition, Object, ResourceType, split_key
from moorage.engine.engine import Engine
from moorage.frontends.clusterapi.api import conversion, fields
from moorage.frontends.clusterapi.api.fields import PROVISIONED_AS
from moorage.frontends.clusterapi.api.neighbours import Cluster
from moorage.frontends.clusterapi.api.objects import SERVERS, Served
from moorage.frontends.clusterapi.api.specs.identity import IdentityRef
from moorage.frontends.clusterapi.api.statuses import ClusterStatus, InstanceStatus, PoolStatus
from moorage.frontends.clusterapi.api.storing import store_status
from moorage.frontends.clusterapi.controllers.identities import Identities
from moorage.frontends.clusterapi.controllers.secret_finalizers import SecretFinalizers
from moorage.frontends.clusterapi.related import RelatedObjects
from moorage.frontends.shared.controller import conditions
from moorage.frontends.shared.controller.options import Options
from moorage.frontends.shared.controller.owner_loop import REPLACE_ON_ERROR, OwnerLoop
from moorage.frontends.shared.controller.reporter import EventNames
from moorage.frontends.shared.controller.runtime import KnownOwner, Runtime
from moorage.model.kind import Kind
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked, Halt, Outcome, Ready, Waiting
from moorage.model.owners import OwnerKind
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot

SCOPE = "moorage/cluster-id"
_PAUSED = ("cluster.x-k8s.io/paused", "clusterctl.cluster.x-k8s.io/delete-for-move")
_WATCH_FILTER = "cluster.x-k8s.io/watch-filter"
_SERVER_FINALIZER = "openstackserver.infrastructure.cluster.x-k8s.io"
_NOT_LOGGED_IN = (Reason.LOGIN_FAILED, Reason.INVALID_IDENTITY)
_AUTHENTICATED = "OpenStackAuthenticationSucceeded"
_CHECKING = Waiting(
    Reason.PROVISIONING, "The credential works, and its resources are being brought up to date."
)
_DELETING = Waiting(Reason.DELETING, "Its resources are being deleted.")

Target = TypeVar("Target", bound=Served)


def is_filtered_out(target: Object, options: Options) -> bool:
    """Says whether --watch-filter leaves this object to another controller."""
    return bool(options.watch_filter) and target.metadata.labels.get(_WATCH_FILTER) != options.watch_filter


def is_paused(target: Object, cluster: Cluster | None) -> bool:
    """Says whether Cluster API has paused the object or its Cluster, as `clusterctl move` does."""
    if cluster and (cluster.spec.paused or _PAUSED[0] in cluster.metadata.annotations):
        return True
    return any(name in target.metadata.annotations for name in _PAUSED)


def owner_reference(type: ResourceType[Any], target: Object) -> Json:
    """Returns the entry by which another object goes with this one, when it is deleted or moved."""
    meta = target.metadata
    return {
        "apiVersion": type.api_version,
        "kind": type.kind,
        "name": meta.name,
        "uid": meta.uid,
        "controller": True,
    }


class Shared(NamedTuple):
    """What all of the provider's loops work with."""

    runtime: Runtime
    related: RelatedObjects
    identities: Identities
    finalizers: SecretFinalizers


class ContractLoop(OwnerLoop[Target]):
    """The life of an object of CAPO's API, as far as all kinds are alike."""

    def __init__(self, shared: Shared, type: ResourceType[Target], kind: OwnerKind) -> None:
        super().__init__(shared.runtime, type, kind, f"{type.kind.lower()}.{conversion.GROUP}", EventNames())
        _, self.related, self.identities, self.finalizers = shared
        self._logged_in: dict[str, Engine] = {}  # by the key of an object whose status says that it cannot

    def identity(self, target: Target) -> IdentityRef | None:
        """Returns the reference to its credentials, or None while that is not known."""
        return target.spec.identity_ref

    def inherited_scope(self, target: Target) -> str:
        """Returns the scope that it gets if it has none, or an empty string while that is not known."""
        return target.metadata.uid

    def wants(self, target: Target) -> bool:
        # Losing its owner reference, as in a restore from backup, must not read as a wish to be deleted.
        return not target.OWNER or bool(target.owner_name) or self.has_finalizer(target)

    def is_anothers(self, target: Target) -> bool:
        """Says whether another controller serves it."""
        return is_filtered_out(target, self.runtime.options)

    def is_contract_paused(self, target: Target) -> bool:
        """Says whether Cluster API has paused it. Unlike with `moorage/paused`, it is then not even observed."""
        return is_paused(target, self.related.cluster(target))

    def paused(self, target: Target) -> bool:
        return super().paused(target) or self.is_contract_paused(target) or self.is_anothers(target)

    def inputs(self, target: Target) -> object:
        given = target.metadata.annotations
        return (
            target.stored_spec,
            target.owner_name,
            [given.get(n) for n in (SCOPE, PROVISIONED_AS, REPLACE_ON_ERROR)],
        )

    def scope(self, target: Target) -> str:
        """Returns the cluster id from which its marks are made."""
        return target.metadata.annotations.get(SCOPE, "").strip() or self.inherited_scope(target)

    def owner(self, target: Target) -> Owner:
        meta = target.metadata
        return Owner.of(self.scope(target), self.kind, meta.namespace, meta.name, meta.uid)

    def condition(self, target: Target) -> Condition | None:
        return next((each for each in target.status.conditions if each.type == "Ready"), None)

    def secret_key(self, target: Target) -> str:
        """Returns the key of the Secret with its credentials, or an empty string."""
        return self.identities.secret_key(target.metadata.namespace, self.identity(target))

    async def engine(self, target: Target) -> Engine:
        if problem := fields.unreadable(target):
            raise Halt(problem)
        identity = self.identity(target)
        if identity is None and target.metadata.deletion_timestamp:
            message = "Its OpenStackCluster is gone, and with it the credentials for deleting its server."
            raise Halt(Blocked(Reason.INVALID_IDENTITY, message, "Give it a spec.identityRef of its own."))
        if identity is None or not self.scope(target):
            raise Halt(
                Waiting(
                    Reason.WAITING_FOR_CLUSTER_INFRASTRUCTURE, "It has no OpenStackCluster yet.", watched=True
                )
            )
        engine = await self.identities.engine(self.owner(target), target.metadata.namespace, identity)
        await self.finalizers.protect(self.secret_key(target))
        return engine

    async def known(self) -> list[KnownOwner]:
        anothers = {self.owner(each) for each in self.objects.items() if self.is_anothers(each)}
        return [
            replace(each, managed=False) if each.job.owner in anothers else each
            for each in await super().known()
        ]

    async def _handle(self, key: str) -> Outcome | None:
        target = self.objects.get(*split_key(key))
        deleting = bool(target and target.metadata.deletion_timestamp)
        # `clusterctl move` takes objects away by force, so one that vanishes keeps its resources.
        if target is None or self.is_anothers(target) or (deleting and not self.has_finalizer(target)):
            await self._stop_serving(key)
            return None
        if self.is_contract_paused(target):
            await self._stop_serving(key)
            await self.write_status(target, target.status, {})
            return None
        # Without its Cluster we cannot know that it is not paused, as it is while it is being moved here.
        if not deleting and target.OWNER and not (target.owner_name and self.related.cluster(target)):
            return None

        if SCOPE not in target.metadata.annotations and (scope := self.scope(target)):
            await annotate(self.api, self.type, target, {SCOPE: scope})
        await self._withdraw_outdated(target, deleting=deleting)
        outcome = await super()._handle(key)
        if deleting and outcome is None:
            await self._stop_serving(key)
        return outcome

    async def _withdraw_outdated(self, target: Target, *, deleting: bool) -> None:
        """Corrects the conditions that are known to be untrue before a pass, which can take minutes."""
        current = {each.type: each for each in target.status.conditions}
        if (ready := current.get("Ready")) is None:
            return
        outcomes: dict[str, Outcome] = {}
        if ready.reason not in _NOT_LOGGED_IN:
            self._logged_in.pop(target.key, None)
        if ready.reason in _NOT_LOGGED_IN and await self._newly_logs_in(target):
            stale = (type for type, each in current.items() if each.reason in _NOT_LOGGED_IN)
            outcomes = dict.fromkeys(stale, _DELETING if deleting else _CHECKING) | {_AUTHENTICATED: Ready()}
        elif deleting and (ready.status == "True" or ready.observed_generation != target.metadata.generation):
            outcomes = {"Ready": _DELETING}
        if outcomes:
            await self.write_status(target, target.status, outcomes)

    async def _newly_logs_in(self, target: Target) -> bool:
        """Says whether its credential logs in, but only once for each.

        A service may go on refusing a token that Keystone gives.
        """
        before = self._logged_in.pop(target.key, None)
        try:
            engine = await self.engine(target)
            await engine.observe(lambda snapshot: snapshot.identity)
        except (Halt, CloudError):
            return False
        self._logged_in[target.key] = engine
        return engine is not before

    async def _stop_serving(self, key: str) -> None:
        self.abandon(key)
        self._logged_in.pop(key, None)
        await self.identities.release(Owner.of("", self.kind, *split_key(key), "").hash)

    def check_scope(self, target: Target, snapshot: Snapshot, published: Iterable[tuple[Kind, str]]) -> None:
        """Raises `Halt` if what it has published was made under another scope.

        Everything would then be made a second time, and a teardown would find nothing.
        """
        owner = self.owner(target)
        for kind, id in published:
            row = snapshot.get(kind, id)
            marks = row["marks"] if isinstance(row, dict) else ()
            if any(mark.owner == owner.hash and mark.scope != owner.scope for mark in marks):
                raise Halt(
                    Blocked(
                        Reason.WRONG_SCOPE,
                        f"Its {kind.label} {id} was made under another value of the annotation {SCOPE}.",
                        "Put that value back. The OpenStackCluster and each OpenStackMachine hold a copy.",
                    )
                )

    async def record_provisioned(self, target: Target) -> Target:
        """Notes its fixed fields in an annotation, unless they have been edited, and returns the object."""
        fingerprint = fields.fingerprint(target.spec)
        if target.metadata.annotations.get(PROVISIONED_AS) == fingerprint or fields.edited(target):
            return target
        return await annotate(self.api, self.type, target, {PROVISIONED_AS: fingerprint})

    async def release_capos_record(self, namespace: str, name: str, server_id: str | None) -> None:
        """Takes CAPO's finalizer off its OpenStackServer, which otherwise could never be deleted.

        The record of any other server than this is deleted, since CAPO would trust it if it came back.
        """
        if record := self.related.capos_record(namespace, name):
            await remove_finalizer(self.api, SERVERS, record, _SERVER_FINALIZER)
            if record.status.instance_id != server_id:
                await self.api.delete(SERVERS, record)

    def common_conditions(self, target: Target, report: Report) -> dict[str, Outcome]:
        """Returns the outcomes of the conditions that all kinds share, besides Ready."""
        outcome, left = report.outcome, fields.not_honoured(target)
        found: dict[str, Outcome] = {}
        # A pass that saw nothing cannot know what the cloud falls short of.
        said = (each for each in target.status.conditions if each.type == fields.HONOURED)
        if report.observed or left or not any(said):
            found[fields.HONOURED] = fields.honoured(left, report.notices)
        if isinstance(outcome, Blocked) and outcome.reason in _NOT_LOGGED_IN:
            found[_AUTHENTICATED] = outcome
        elif report.observed:
            found[_AUTHENTICATED] = Ready()
        return found

    async def write_status(
        self,
        target: Target,
        status: ClusterStatus | InstanceStatus | PoolStatus,
        outcomes: Mapping[str, Outcome],
    ) -> None:
        """Stores this status, with a condition for each of the `outcomes`, by its type."""
        now, generation = self.runtime.process.clock.now(), target.metadata.generation
        paused = Ready() if self.is_contract_paused(target) else Waiting(Reason.NOT_PAUSED, "")
        updated = status.conditions
        for type, outcome in {**outcomes, "Paused": paused}.items():
            updated = conditions.with_outcome(updated, type, outcome, now, generation)
        # The contract gives this one condition a reason of its own when it is true.
        updated = tuple(
            replace(each, reason="Paused") if (each.type, each.status) == ("Paused", "True") else each
            for each in updated
        )
        await store_status(self.api, self.type, target, replace(status, conditions=updated))
