"""Changes that depend on what an object holds now, made safely beside other writers."""

from collections.abc import Callable, Mapping

from moorage.clients.kube.api import Api, Json
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import ResourceType, T

CONFLICT_TRIES = 5


async def edit(
    api: Api, type: ResourceType[T], target: T, change: Callable[[T], Json | None], *, subresource: str = ""
) -> T:
    """Sends the merge patch that `change` returns, if any. After a conflict it reads again and asks again."""
    tries = 0
    while changes := change(target):
        try:
            return await api.patch(type, target, changes, subresource=subresource, if_unchanged=True)
        except KubeError as error:
            tries += 1
            if error.meaning is not Failure.CONFLICT or tries == CONFLICT_TRIES:
                raise
        target = await api.refresh(type, target)
    return target


async def create_unless_exists(api: Api, type: ResourceType[T], namespace: str, body: Json) -> None:
    """Creates an object. It succeeds if one has that name already, which a cache may not show yet."""
    try:
        await api.create(type, namespace, body)
    except KubeError as error:
        if error.meaning is not Failure.EXISTS:
            raise


async def annotate(
    api: Api,
    type: ResourceType[T],
    target: T,
    wanted: Mapping[str, str | None],
    *,
    if_unchanged: bool = False,
) -> T:
    """Sets annotations, of which None removes one. Nothing is sent if `target` shows them all as wanted."""
    if all(target.metadata.annotations.get(name) == value for name, value in wanted.items()):
        return target
    return await api.patch(type, target, {"metadata": {"annotations": wanted}}, if_unchanged=if_unchanged)


async def add_finalizer(api: Api, type: ResourceType[T], target: T, finalizer: str) -> T:
    """Adds a finalizer, or raises. Go on with the result, which may be newer than `target`."""

    def change(current: T) -> Json | None:
        if finalizer in current.metadata.finalizers:
            return None
        if current.metadata.deletion_timestamp:
            raise KubeError(Failure.CONFLICT, f"{type.kind} {current.key} is being deleted")
        return {"metadata": {"finalizers": [*current.metadata.finalizers, finalizer]}}

    return await edit(api, type, target, change)


async def remove_finalizer(api: Api, type: ResourceType[T], target: T, finalizer: str) -> None:
    """Removes a finalizer. It succeeds if the object has gone already."""

    def change(current: T) -> Json | None:
        if finalizer not in current.metadata.finalizers:
            return None
        return {
            "metadata": {"finalizers": [each for each in current.metadata.finalizers if each != finalizer]}
        }

    try:
        await edit(api, type, target, change)
    except KubeError as error:
        if error.meaning is not Failure.NOT_FOUND:
            raise
