"""Our GatewayClasses: their parameters and their status."""

from collections.abc import Callable

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import edit
from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import CONFIG_MAPS, ConfigMap, ResourceType, key_of, split_key
from moorage.clients.kube.queue import WorkQueue
from moorage.frontends.gateway import conditions, settings
from moorage.frontends.gateway.compiler import table
from moorage.frontends.gateway.compiler.verdicts import refused, well
from moorage.frontends.gateway.objects import CONTROLLER, GatewayClass
from moorage.frontends.gateway.settings import Parameters
from moorage.frontends.shared.controller.process import Process

# Only those whose tests of the conformance suite pass. docs/tested.md has the reports.
FEATURES = (
    "Gateway",
    "GatewayAddressEmpty",
    "GatewayPort8080",
    "GatewayRouteHostnameIntersectionPrecedence",
    "GatewayStaticAddresses",
    "HTTPRoute",
    "HTTPRouteBackendProtocolWebSocket",
    "HTTPRouteDestinationPortMatching",
    "HTTPRouteNamedRouteRule",
    "ReferenceGrant",
    "TCPRoute",
    "UDPRoute",
)
PROXY_FEATURES = (
    "GatewayHTTPListenerIsolation",
    "GatewayInfrastructure",
    "HTTPRoute303RedirectStatusCode",
    "HTTPRoute307RedirectStatusCode",
    "HTTPRoute308RedirectStatusCode",
    "HTTPRouteBackendProtocolH2C",
    "HTTPRouteBackendRequestHeaderModification",
    "HTTPRouteBackendTimeout",
    "HTTPRouteBackendURLRewrite",
    "HTTPRouteCORS",
    "HTTPRouteHostRewrite",
    "HTTPRouteMethodMatching",
    "HTTPRouteParentRefPort",
    "HTTPRoutePathRedirect",
    "HTTPRoutePathRewrite",
    "HTTPRoutePortRedirect",
    "HTTPRouteQueryParamMatching",
    "HTTPRouteRequestTimeout",
    "HTTPRouteResponseHeaderModification",
    "HTTPRouteRetryConnectionError",
    "HTTPRouteSchemeRedirect",
)


class Classes:
    """Its queue holds their names."""

    def __init__(
        self, process: Process, type: ResourceType[GatewayClass], changed: Callable[[str], None]
    ) -> None:
        """`changed` is called with the name of a class that has, or whose parameters have, changed."""
        self._process = process
        self._changed = changed
        self.informer = process.informers.of(type)
        self.informer.subscribe(self._class_changed)
        self.queue = WorkQueue(type.kind, self._publish, process.clock, on_bug=process.on_bug)
        self._maps: dict[str, Informer[ConfigMap]] = {}  # one for each that a class names, by its key

    def is_ours(self, name: str) -> bool | None:
        """None if there is no such class."""
        found = self.informer.get("", name)
        return found.spec.controller_name == CONTROLLER if found else None

    async def load(self, name: str) -> None:
        """Begins to watch the parameters of a class, unless that has begun."""
        found = self.informer.get("", name)
        if found and self.is_ours(name) and (key := _parameters_key(found)):
            if key not in self._maps:
                namespace, map_name = split_key(key)
                self._maps[key] = self._process.informers.of(
                    CONFIG_MAPS, namespace, fields=f"metadata.name={map_name}"
                )
                self._maps[key].subscribe(lambda old, new: self._parameters_changed(key))
            await self._maps[key].synced.wait()

    def parameters(self, name: str) -> Parameters:
        found = self.informer.get("", name)
        if found is None:
            return Parameters(problem="It does not exist.")
        if not (self.is_ours(name) and found.spec.parameters_ref):
            return Parameters()
        if not (key := _parameters_key(found)):
            return Parameters(problem="parametersRef has to name a ConfigMap, with its namespace.")
        if key not in self._maps or not self._maps[key].synced.is_set():
            return Parameters(problem=f"The ConfigMap {key} has yet to be read.")
        if config_map := self._maps[key].get(*split_key(key)):
            return settings.parameters_in(config_map.data or {})
        return Parameters(problem=f"The ConfigMap {key} does not exist.")

    def _class_changed(self, old: GatewayClass | None, new: GatewayClass | None) -> None:
        found = new or old
        assert found
        self.queue.add(found.key)
        if not (old and new and old.spec == new.spec):
            self._changed(found.key)

    def _parameters_changed(self, key: str) -> None:
        for each in self.informer.items():
            if _parameters_key(each) == key:
                self.queue.add(each.key)
                self._changed(each.key)

    async def _publish(self, name: str) -> None:
        await self.load(name)
        found = self.informer.get("", name)
        if not (found and self.is_ours(name)):
            return
        parameters = self.parameters(name)
        verdict = refused("InvalidParameters", parameters.problem) if parameters.problem else well("Accepted")
        features = [{"name": each} for each in sorted(FEATURES + PROXY_FEATURES * parameters.proxy)]

        def change(current: GatewayClass) -> Json | None:
            now, generation = self._process.clock.now(), found.metadata.generation
            status = {"conditions": conditions.merged(current.status, [verdict], generation, now)}
            return conditions.patch(current.status, {**status, "supportedFeatures": features})

        await edit(self._process.api, self.informer.type, found, change, subresource="status")


def _parameters_key(found: GatewayClass) -> str:
    """Returns the key of the ConfigMap that a class names, if it names one."""
    ref = found.spec.parameters_ref
    if not ref or ref.group or ref.kind != "ConfigMap":
        return ""
    return key_of(ref.namespace, ref.name) if all(map(table.is_hostname, (ref.namespace, ref.name))) else ""
