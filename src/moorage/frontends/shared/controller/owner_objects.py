"""Lists the Kubernetes objects of a kind of owner from its description alone, whichever front ends are running."""

from collections.abc import Sequence

from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import ResourceType, T
from moorage.model.owners import OwnerKind


async def list_all(api: Api, kind: OwnerKind, shape: type[T]) -> tuple[ResourceType[T], Sequence[T]]:
    """Returns the type that the API server serves, and its objects in all namespaces, decoded as `shape`.

    With the shape `Object`, only their metadata is asked for. Raises `KubeError`.
    """
    assert kind.objects, f"Kubernetes holds no {kind.title}"
    group, versions, plural = kind.objects.group, kind.objects.versions, kind.objects.plural
    for version in versions:
        served = ResourceType(group, version, plural, kind.title, True, shape)
        try:
            return served, await api.list(served)
        except KubeError as error:
            if error.meaning is not Failure.UNSUPPORTED or version == versions[-1]:
                raise
    raise AssertionError(f"{kind.title} has no version")
