"""Finds the id that marks this cluster's resources, and keeps it in a Lease.

The id begins as the UID of the Service default/kubernetes, which comes back with another if it is deleted. So
the first of these decides: the Lease, the marks of resources that an object here made, and that Service. Each
rests on a UID, which neither a copied manifest nor a restored backup brings into another cluster.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Collection
from typing import NoReturn

from msgspec import Struct
from msgspec.structs import replace

from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import LEASES, SERVICES, Lease, Object
from moorage.engine import sweep
from moorage.engine.engine import Engine
from moorage.frontends.shared.controller import owner_objects
from moorage.frontends.shared.controller.process import Process
from moorage.model import marks, owners
from moorage.model.marks import Owner
from moorage.model.outcome import Halt
from moorage.model.refusal import CloudError
from moorage.support.errors import UserError

log = logging.getLogger(__name__)

NAMESPACE, NAME = "kube-system", "moorage-cluster-id"  # OCCM's RBAC can create a Lease, and no ConfigMap
ID = "moorage/cluster-id"
LEASE_UID = "moorage/lease-uid"  # differs from the Lease's own UID in a copy
CHECK_PERIOD = 300.0

_DENIED = (Failure.FORBIDDEN, Failure.UNSUPPORTED)


class ClusterId(Struct, frozen=True):
    id: str
    certain: bool = True  # false for a guess, which is not recorded, so that the next start looks again


async def find(api: Api, engine: Engine, *, cautious: bool = False) -> ClusterId:
    """Works the id out, and writes nothing. Raises `UserError`, `Halt` or `CloudError`.

    If `cautious`, marks count only where the Service has been lost. Otherwise they may be those of a
    --cluster-id, and nobody should delete in such a scope without naming it.
    """
    service = await api.fetch(SERVICES.metadata_only(), "default", "kubernetes")
    if id := await recorded(api):
        return ClusterId(id)
    uid = service.metadata.uid if service else ""
    candidates = await _possible_owners(api)
    # Only an object that is older than the Service can have been served under a former UID of it.
    may_have_changed = service is None or any(_is_older(each, service) for each in candidates.values())
    if cautious and not may_have_changed:
        return ClusterId(uid, certain=False)
    try:
        scopes = await _own_scopes(engine, candidates.keys())
    except (Halt, CloudError):
        if may_have_changed:
            raise
        return ClusterId(uid, certain=False)  # Nodes need not wait for Octavia
    if scopes and marks.scope_of(uid) not in scopes:
        return ClusterId(marks.id_of(max(sorted(scopes), key=scopes.__getitem__)))
    if not uid:
        raise KubeError(
            Failure.NOT_FOUND,
            "the Service default/kubernetes does not exist to identify this cluster; pass --cluster-id",
        )
    return ClusterId(uid, certain=bool(scopes) or not may_have_changed)


async def recorded(api: Api) -> str:
    """Returns the id in the Lease. It is empty if there is none, if that is a copy, or if it may not be read."""
    for read in (api.get, api.fetch):  # OCCM's account may only get it, and an operator's may only list
        try:
            return _id_in(await read(LEASES, NAMESPACE, NAME))
        except KubeError as error:
            if error.meaning is Failure.NOT_FOUND:
                break
            if error.meaning not in _DENIED:
                raise
    return ""


async def establish(process: Process, engine: Engine, *, record: bool) -> ClusterId:
    """Finds the id for a controller, which waits out an API server or a cloud that cannot say.

    Of two releases that start together, both go on with the id that was recorded first.
    """
    failures = 0
    while True:
        try:
            found = await find(process.api, engine)
            return ClusterId(await _record(process.api, found.id)) if record and found.certain else found
        except (KubeError, Halt, CloudError) as error:
            failures += 1
            cause = error.outcome.message if isinstance(error, Halt) else str(error)
            log.warning("cannot tell this cluster's id yet; trying again: %s", cause)
            await asyncio.sleep(process.clock.backoff(failures, 0.5, 30))


async def keep(api: Api, id: str) -> NoReturn:
    """Puts the Lease back whenever it has been deleted or overwritten by a copy."""
    while True:
        await asyncio.sleep(CHECK_PERIOD)
        try:
            if (other := await _record(api, id)) != id:
                log.warning("the Lease %s holds the id %s, which the next start will use", NAME, other)
        except UserError as error:
            log.warning("cannot check the Lease %s: %s", NAME, error)


async def _record(api: Api, id: str) -> str:
    """Stores the id unless the Lease has one, and returns the one that holds."""
    try:
        try:
            lease = await api.get(LEASES, NAMESPACE, NAME)
        except KubeError as error:
            if error.meaning is not Failure.NOT_FOUND:
                raise
            lease = await api.create(LEASES, NAMESPACE, {"metadata": {"name": NAME}})
        if first := _id_in(lease):
            return first
        annotations = lease.metadata.annotations | {ID: id, LEASE_UID: lease.metadata.uid}
        await api.replace(LEASES, replace(lease, metadata=replace(lease.metadata, annotations=annotations)))
    except KubeError as error:
        if error.meaning not in (*_DENIED, Failure.INVALID, Failure.NOT_FOUND):
            raise
        log.warning("this cluster's id is not kept in the Lease %s/%s: %s", NAMESPACE, NAME, error)
    return id


def _id_in(lease: Lease | None) -> str:
    if lease is None or lease.metadata.annotations.get(LEASE_UID) != lease.metadata.uid:
        return ""
    return lease.metadata.annotations.get(ID, "").strip()


async def _possible_owners(api: Api) -> dict[tuple[str, str], Object]:
    """Returns the workloads' objects with a finalizer that this account may list, by a mark's owner and UID."""
    found = {}
    for kind in owners.workloads():
        try:
            _, listed = await owner_objects.list_all(api, kind, Object)
        except KubeError as error:
            if error.meaning not in _DENIED:
                raise
            continue
        for each in listed:
            if (meta := each.metadata).finalizers:
                owner = Owner.of("", kind, meta.namespace, meta.name, meta.uid)
                found[owner.hash, owner.uid] = each
    return found


async def _own_scopes(engine: Engine, candidates: Collection[tuple[str, str]]) -> Counter[str]:
    """Counts these very objects' resources by scope. A namesake elsewhere has another UID."""
    if not candidates:
        return Counter()
    found = await sweep.survey(engine, owners.kinds_to_list(owners.workloads()))
    return Counter(
        owned.owner.scope
        for owned in found.by_owner
        if any((each.mark.owner, each.mark.uid) in candidates for each in owned.resources)
    )


def _is_older(one: Object, other: Object) -> bool:
    first, second = one.metadata.creation_timestamp, other.metadata.creation_timestamp
    return bool(first and second and first < second)
