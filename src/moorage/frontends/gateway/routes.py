"""The Routes and ReferenceGrants of whichever kinds are installed."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from moorage.clients.kube.index import Index
from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import ResourceType, split_key
from moorage.frontends.gateway.objects import GRANTS, ROUTES, ReferenceGrant, Route
from moorage.frontends.shared.controller import discovery
from moorage.frontends.shared.controller.process import Process


class _Kind(Struct, frozen=True):
    informer: Informer[Route]
    by_gateway: Index[Route]  # that it names, or that we have reported on in its status
    by_service: Index[Route]
    by_namespace: Index[Route]  # its own, and those of its backends


def _concerned(route: Route) -> list[str]:
    return [*route.gateway_keys(), *(parent.gateway_key(route) for parent, _ in route.reported())]


def _namespaces(route: Route) -> list[str]:
    return [route.metadata.namespace, *(split_key(key)[0] for key in route.service_keys())]


class Routes:
    def __init__(
        self,
        process: Process,
        changed: Callable[[Route | None, Route | None], None],
        grants_changed: Callable[[str], None],
    ) -> None:
        """`grants_changed` is called with a namespace. Both are also called for each object of a kind that is new."""
        self._process = process
        self._changed = changed
        self._grants_changed = grants_changed
        self._kinds: dict[str, _Kind] = {}
        self._grants: Index[ReferenceGrant] | None = None

    async def discover(self) -> None:
        """Begins to watch the kinds that have been installed since the last call.

        It waits for a kind that it may not list, which must not pass for one that has no objects.
        """
        process, namespace = self._process, self._process.options.namespace
        if self._grants is None and (grant_type := await discovery.installed(process, *GRANTS)):
            grants = process.informers.of(grant_type, namespace)
            await grants.synced.wait()
            self._grants = grants.index(discovery.namespace_of)
            grants.subscribe(self._grant_changed)
            for grant in grants.items():
                self._grant_changed(None, grant)
        for versions in (each for each in ROUTES if each[0].kind not in self._kinds):
            if type := await discovery.installed(process, *versions):
                informer = process.informers.of(type, namespace)
                await informer.synced.wait()
                indexes = map(informer.index, (_concerned, Route.service_keys, _namespaces))
                self._kinds[type.kind] = _Kind(informer, *indexes)
                informer.subscribe(self._changed)
                for route in informer.items():
                    self._changed(None, route)

    def _grant_changed(self, old: ReferenceGrant | None, new: ReferenceGrant | None) -> None:
        grant = new or old
        assert grant
        self._grants_changed(grant.metadata.namespace)

    def grants_in(self, namespace: str) -> Sequence[ReferenceGrant]:
        grants = self._grants.get(namespace) if self._grants else ()
        return [each for each in grants if not each.metadata.deletion_timestamp]

    def concerning(self, gateway_key: str) -> list[tuple[ResourceType[Route], Route]]:
        """Returns the Routes that name a Gateway, or whose status does."""
        return [
            (kind.informer.type, each)
            for kind in self._kinds.values()
            for each in kind.by_gateway.get(gateway_key)
        ]

    def gateways_concerned(self) -> set[str]:
        routes = (each for kind in self._kinds.values() for each in kind.informer.items())
        return {key for each in routes for key in _concerned(each) if key}

    def gateways_using(self, service_key: str) -> Iterator[str]:
        for kind in self._kinds.values():
            yield from (key for each in kind.by_service.get(service_key) for key in each.gateway_keys())

    def gateways_touching(self, namespace: str) -> Iterator[str]:
        """Yields the keys of the Gateways that have a Route in a namespace, or one with a backend there."""
        for kind in self._kinds.values():
            yield from (key for each in kind.by_namespace.get(namespace) for key in each.gateway_keys())
