"""What an API server can testify to before anything is deleted: which owners exist, and what they name.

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
from moorage.frontends.operations.access import Reader, together
from moorage.frontends.shared.controller import identity, owner_objects
from moorage.model import marks, owners
from moorage.model.marks import Owner
from moorage.model.owners import OwnerKind
from moorage.plan.marked import OwnerResources
from moorage.support.clock import Clock

_ID_OR_ADDRESS = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d{1,3}(?:\.\d{1,3}){3}", re.I)
_IPV6 = re.compile(r'"([0-9a-f]*:[0-9a-f]*:[0-9a-f:]*)"', re.I)


class _Anything(Object, frozen=True):
    spec: Any = None
    status: dict[str, Any] | None = None


class Witness(Struct, frozen=True):
    cluster_ids: tuple[str, ...]  # the recorded one, and the UID of the Service default/kubernetes
    owners: Mapping[str, Owner]  # by hash; their scopes mean nothing
    namers: Mapping[str, Sequence[Owner]]  # by id or address
    listed: Mapping[OwnerKind, ResourceType[_Anything]]
    unlisted: Mapping[OwnerKind, str]  # and why

    @property
    def sees_services(self) -> bool:
        """Whether the list held the one Service that every cluster has."""
        return Owner.of("", owners.SERVICE, "default", "kubernetes", "").hash in self.owners

    def has_made(self, holding: OwnerResources) -> bool:
        """Whether one of its objects made this: any cluster may have the name, but no other has the UID."""
        owner = self.owners.get(holding.owner.hash)
        return owner is not None and any(held.mark.uid == owner.uid for held in holding.resources)

    def is_cluster_of(self, scope: str, holdings: Sequence[OwnerResources]) -> bool:
        """Whether the Services and Ingresses of this scope would be here, if they existed."""
        if scope in map(marks.scope_of, self.cluster_ids):
            return True
        return any(each.is_workload and self.has_made(each) for each in holdings)


async def hear(api: Reader) -> Witness:
    """Raises only if Services cannot be listed, or the API server fails."""
    kinds = [kind for kind in owners.every() if kind.objects]
    ids, found, listed, unlisted = [], {}, {}, {}
    namers: dict[str, list[Owner]] = {}
    for kind, answer in zip(kinds, await together(_list(api, kind) for kind in kinds), strict=True):
        if isinstance(answer, KubeError):
            unlisted[kind] = str(answer)
            continue
        listed[kind], objects = answer
        for each in objects:
            owner = _owner(kind, each)
            found[owner.hash] = owner
            for name in set(_names(each)):
                namers.setdefault(name, []).append(owner)
            if kind is owners.SERVICE and each.key == "default/kubernetes":
                ids.append(each.metadata.uid)
    if recorded := await identity.recorded(api):
        ids.append(recorded)
    return Witness(tuple(ids), found, namers, listed, unlisted)


async def _list(
    api: Reader, kind: OwnerKind
) -> tuple[ResourceType[_Anything], Sequence[_Anything]] | KubeError:
    try:
        return await owner_objects.list_all(api, kind, _Anything)
    except KubeError as error:
        if kind is owners.SERVICE:
            raise
        return error


@contextlib.asynccontextmanager
async def watching(api: Reader, clock: Clock, witness: Witness) -> AsyncIterator[set[str]]:
    """The hashes of all owners, as they appear. A successor inherits, so it must stop a teardown under way."""
    seen: set[str] = set()
    lister = api.for_informers()
    async with Informers(lister, clock) as informers:
        for kind, type in witness.listed.items():

            def note(old: Object | None, new: Object | None, kind: OwnerKind = kind) -> None:
                if new:
                    seen.add(_owner(kind, new).hash)

            informer = informers.of(type.metadata_only())
            await lister.unless_refused(informer.synced.wait())
            informer.subscribe(note)
            for each in informer.items():
                note(None, each)
        yield seen


def _owner(kind: OwnerKind, found: Object) -> Owner:
    meta = found.metadata
    return Owner.of("", kind, meta.namespace, meta.name, meta.uid)


def _names(found: _Anything) -> Iterator[str]:
    """Every id and address anywhere in it. Conditions are left out: they complain of others' resources."""
    status = {name: value for name, value in (found.status or {}).items() if name != "conditions"}
    text = msgspec.json.encode([found.metadata.annotations, found.spec, status]).decode()
    return map(str.lower, (*_ID_OR_ADDRESS.findall(text), *_IPV6.findall(text)))
