"""Reads which owners exist in an API server, and what they name, before anything is deleted.

It lists each kind of owner itself, in all namespaces and from no cache. The front ends' view would not do:
flags narrow that, and an owner that is out of sight is not gone.
"""

import contextlib
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.informer import Informers
from moorage.clients.kube.objects import Object, ResourceType
from moorage.frontends.operations.access import ReadOnlyApi, together
from moorage.frontends.shared.controller import identity, owner_objects
from moorage.model import marks, membership, owners
from moorage.model.marks import Owner
from moorage.model.owners import OwnerKind
from moorage.plan.marked import OwnerResources
from moorage.support.clock import Clock

_ID_OR_ADDRESS = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d{1,3}(?:\.\d{1,3}){3}", re.I)
_IPV6 = re.compile(r'"([0-9a-f]*:[0-9a-f]*:[0-9a-f:]*)"', re.I)


class _Untyped(Object, frozen=True):
    spec: Any = None
    status: dict[str, Any] | None = None


class LiveOwners(Struct, frozen=True):
    """The owners that one API server holds."""

    cluster_ids: tuple[str, ...]  # the recorded one, and the UID of the Service default/kubernetes
    owners: Mapping[str, Owner]  # by hash; their scopes mean nothing
    named_by: Mapping[str, Sequence[Owner]]  # by id or address
    listed: Mapping[OwnerKind, ResourceType[_Untyped]]
    unlisted: Mapping[OwnerKind, str]  # and why

    @property
    def sees_services(self) -> bool:
        """Whether the list held the one Service that every cluster has."""
        return Owner.of("", owners.SERVICE, "default", "kubernetes", "").hash in self.owners

    def has_made(self, owned: OwnerResources) -> bool:
        """Says whether one of its objects made this: any cluster may have the name, but no other has the UID."""
        owner = self.owners.get(owned.owner.hash)
        return owner is not None and any(marked.mark.uid == owner.uid for marked in owned.resources)

    def is_cluster_of(self, scope: str, by_owner: Sequence[OwnerResources]) -> bool:
        """Says whether the workloads of this scope would be here, if they existed."""
        if scope in map(marks.scope_of, self.cluster_ids):
            return True
        return any(each.is_workload and self.has_made(each) for each in by_owner)


async def read(api: ReadOnlyApi) -> LiveOwners:
    """Lists every kind of owner. Raises only if Services cannot be listed, or the API server fails."""
    kinds = [kind for kind in owners.every() if kind.objects]
    ids, found, listed, unlisted = [], {}, {}, {}
    named_by: dict[str, list[Owner]] = {}
    for kind, answer in zip(kinds, await together(_list(api, kind) for kind in kinds), strict=True):
        if isinstance(answer, KubeError):
            unlisted[kind] = str(answer)
            continue
        listed[kind], objects = answer
        for each in objects:
            owner = _owner(kind, each)
            found[owner.hash] = owner
            if group := _group(kind, each):
                found.setdefault(group.hash, group)
            for name in set(_names(each)):
                named_by.setdefault(name, []).append(owner)
            if kind is owners.SERVICE and each.key == "default/kubernetes":
                ids.append(each.metadata.uid)
    if recorded := await identity.recorded(api):
        ids.append(recorded)
    return LiveOwners(tuple(ids), found, named_by, listed, unlisted)


async def _list(
    api: ReadOnlyApi, kind: OwnerKind
) -> tuple[ResourceType[_Untyped], Sequence[_Untyped]] | KubeError:
    try:
        return await owner_objects.list_all(api, kind, _Untyped)
    except KubeError as error:
        if kind is owners.SERVICE:
            raise
        return error


@contextlib.asynccontextmanager
async def watching(api: ReadOnlyApi, clock: Clock, live: LiveOwners) -> AsyncIterator[set[str]]:
    """Yields a set that gains the hash of each owner as it appears. A successor inherits, and stops a teardown."""
    seen: set[str] = set()
    lister = api.for_informers()
    async with Informers(lister, clock) as informers:
        for kind, type in live.listed.items():

            def note(old: Object | None, new: Object | None, kind: OwnerKind = kind) -> None:
                if new:
                    seen.update(each.hash for each in (_owner(kind, new), _group(kind, new)) if each)

            informer = informers.of(type.metadata_only())
            await lister.unless_refused(informer.synced.wait())
            informer.subscribe(note)
            for each in informer.items():
                note(None, each)
        yield seen


def _owner(kind: OwnerKind, found: Object) -> Owner:
    meta = found.metadata
    return Owner.of("", kind, meta.namespace, meta.name, meta.uid)


def _group(kind: OwnerKind, found: Object) -> Owner | None:
    """Returns the owner that an object has joined, which exists for as long as any of its members does."""
    meta = found.metadata
    joined = membership.of(meta.annotations) if kind.grouped else None
    return Owner.of("", kind, joined.namespace(meta.namespace), joined.group, meta.uid) if joined else None


def _names(found: _Untyped) -> Iterator[str]:
    """Returns every id and address anywhere in it. Conditions are left out: they complain of others' resources."""
    status = {name: value for name, value in (found.status or {}).items() if name != "conditions"}
    text = msgspec.json.encode([found.metadata.annotations, found.spec, status]).decode()
    return map(str.lower, (*_ID_OR_ADDRESS.findall(text), *_IPV6.findall(text)))
