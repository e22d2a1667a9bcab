"""Writes each Route's entries for one Gateway, and takes them away once that Gateway is not its parent or not ours."""

import functools

import msgspec

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import edit
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import split_key
from moorage.clients.kube.queue import WorkQueue
from moorage.frontends.gateway import conditions
from moorage.frontends.gateway.catalog import Catalog
from moorage.frontends.gateway.compiler.gateway import Compiled
from moorage.frontends.gateway.objects import CONTROLLER, Route
from moorage.frontends.shared.controller.process import Process


class RouteStatus:
    """Its queue holds the keys of Gateways, also of those that are gone."""

    def __init__(self, process: Process, catalog: Catalog) -> None:
        self._process = process
        self._catalog = catalog
        self.queue = WorkQueue("Gateway routes", self._handle, process.clock, on_bug=process.on_bug)

    async def _handle(self, key: str) -> None:
        catalog, (namespace, name) = self._catalog, split_key(key)
        if self._process.options.namespace not in ("", namespace):
            return
        gateway = catalog.gateways.get(namespace, name)
        is_served = gateway and catalog.is_ours(gateway) and not gateway.metadata.deletion_timestamp
        compiled = await catalog.refreshed(gateway) if gateway and is_served else None
        failures = []
        for type, route in catalog.routes.concerning(key):
            try:
                change = functools.partial(self._change, key, compiled)
                await edit(self._process.api, type, route, change, subresource="status")
            except KubeError as error:  # one Route's refusal must not keep the others from their status
                failures += [error] * (error.meaning is not Failure.NOT_FOUND)
        if failures:
            raise failures[0]

    def _change(self, key: str, compiled: Compiled | None, route: Route) -> Json | None:
        judged = compiled.routes.get(route.title) if compiled else None
        is_current = judged and _version(judged.route) == _version(route)
        if compiled and key in route.gateway_keys() and not is_current:
            return None  # the edit has asked for another pass
        verdicts = dict(judged.verdicts) if judged and is_current else {}
        ours = {id(entry): parent for parent, entry in route.reported() if parent.gateway_key(route) == key}
        entries = [(ours.get(id(each)), each) for each in route.status.get("parents") or ()]
        for parent in (each for each in verdicts if each not in ours.values()):
            named = {"group": parent.group, "kind": parent.kind, **msgspec.to_builtins(parent)}
            entries.append((parent, {"parentRef": named, "controllerName": CONTROLLER}))

        parents, now = [], self._process.clock.now()
        for about, entry in entries:
            if about is None:
                parents.append(entry)
            elif found := verdicts.pop(about, None):
                parents.append(
                    entry | {"conditions": conditions.merged(entry, found, route.metadata.generation, now)}
                )
        return conditions.patch(route.status, {"parents": parents})


def _version(route: Route) -> tuple[str, int]:
    return route.metadata.uid, route.metadata.generation
