"""Watches all that Gateways depend on, and keeps each of them compiled."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from moorage.clients.kube.objects import SECRETS, SERVICES, Object, ResourceType, Service, key_of, split_key
from moorage.frontends.gateway import backends, conditions, last_accepted
from moorage.frontends.gateway.classes import Classes
from moorage.frontends.gateway.compiler.gateway import Compiled, compile_gateway
from moorage.frontends.gateway.compiler.inputs import Inputs
from moorage.frontends.gateway.objects import NAMESPACES, Gateway, GatewayClass, Route
from moorage.frontends.gateway.routes import Routes
from moorage.frontends.gateway.settings import LAST_ACCEPTED, Parameters, Settings
from moorage.frontends.shared.controller.owner_loop import LEDGER
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.frontends.shared.controller.sources import MEMBERS, NOT_READY, MemberSources, as_backend
from moorage.frontends.shared.controller.tls.bundles import Bundles
from moorage.frontends.shared.controller.tls.certificates import Bundle

FINALIZER = "moorage/gateway"
GATE = "moorage/gateway-ready"


def asked_by(gateway: Gateway) -> object:
    """Returns all of a Gateway that its user writes. Any annotation may be a misspelt wish for protection."""
    written = {
        name: value
        for name, value in gateway.metadata.annotations.items()
        if name not in (LEDGER, LAST_ACCEPTED)
    }
    return gateway.metadata.uid, gateway.metadata.generation, gateway.spec, written


def _secret_keys(gateway: Gateway) -> list[str]:
    last = last_accepted.of(gateway)
    listeners = (*gateway.spec.listeners, *(last.listeners if last else ()))
    refs = (each for listener in listeners for each in listener.tls.certificate_refs)
    return [key_of(each.namespace or gateway.metadata.namespace, each.name) for each in refs if each.name]


class Catalog:
    def __init__(
        self, runtime: Runtime, gateway_type: ResourceType[Gateway], class_type: ResourceType[GatewayClass]
    ) -> None:
        process, namespace = runtime.process, runtime.options.namespace
        self._runtime = runtime
        self.gateways = process.informers.of(gateway_type, namespace)
        self.classes = Classes(process, class_type, self._class_changed)
        self.routes = Routes(process, self._route_changed, self._namespace_changed)
        self._services = process.informers.of(SERVICES, namespace)
        self._secrets = process.informers.of(SECRETS.metadata_only(), namespace)
        self._namespaces = process.informers.of(NAMESPACES)
        self._bundles = Bundles(process.api, self._secrets, process.clock)
        self._by_class = self.gateways.index(lambda each: [each.spec.gateway_class_name])
        self._by_secret = self.gateways.index(_secret_keys)
        self._by_secret_namespace = self.gateways.index(
            lambda each: [split_key(k)[0] for k in _secret_keys(each)]
        )
        self.members = MemberSources(
            runtime, self._services, gate=GATE, users=self._pod_users, pods_changed=self._pods_changed
        )
        self._compiled: dict[str, Compiled] = {}
        self._outdated: set[str] = set()
        self._changes = Counter[str]()  # by Gateway, while it is being compiled
        # Each is called with the key of a Gateway.
        self.on_change: Callable[[str], None] = lambda key: None  # it has to be compiled again
        self.on_members: Callable[[str], None] = lambda key: None  # only its members have changed
        self.on_status: Callable[[str], None] = lambda key: None  # only a Route's status has

    async def start(self) -> None:
        for each in (self.gateways, self.classes.informer, self._services, self._secrets, self._namespaces):
            await each.synced.wait()
        for each_class in self.classes.informer.items():
            await self.classes.load(each_class.key)
        await self.members.start(self._nodes_changed, down=NOT_READY)
        await self.routes.discover()
        self.gateways.subscribe(self._gateway_changed)
        self._services.subscribe(self._service_changed)
        self._secrets.subscribe(self._secret_changed)
        self._namespaces.subscribe(self._labels_changed)
        self._runtime.publishers.watch(self._services)  # also where another process serves them
        self._runtime.publishers.watch(self.gateways, conditions.published)

    def is_ours(self, gateway: Gateway) -> bool:
        """Says whether it is ours to serve. A class that is missing or misspelt must not delete a load balancer."""
        is_ours = self.classes.is_ours(gateway.spec.gateway_class_name)
        return FINALIZER in gateway.metadata.finalizers if is_ours is None else is_ours

    def is_leaving(self, gateway: Gateway) -> bool:
        """Says whether its load balancer is being torn down."""
        stays = self.is_ours(gateway) and not gateway.metadata.deletion_timestamp
        return not stays and (FINALIZER in gateway.metadata.finalizers or self.is_ours(gateway))

    def parameters(self, gateway: Gateway) -> Parameters:
        return last_accepted.parameters_for(gateway, self.classes.parameters(gateway.spec.gateway_class_name))

    def forget_unused(self) -> None:
        gateways = self.gateways.items()
        self._bundles.keep_only(key for each in gateways for key in _secret_keys(each))
        keys = {each.key for each in gateways}
        self._compiled = {key: each for key, each in self._compiled.items() if key in keys}
        self._outdated &= keys
        self._changes = Counter({key: self._changes[key] for key in keys})

    async def refreshed(self, gateway: Gateway) -> Compiled:
        """Returns a Gateway compiled from what the caches hold now. Raises Halt if Pods cannot be watched."""
        key = gateway.key
        # All that takes a call comes first, so that what is compiled is of one moment.
        while True:
            seen, gateway = self._changes[key], self.gateways.get(*split_key(key)) or gateway
            await self.classes.load(gateway.spec.gateway_class_name)
            parameters = self.parameters(gateway)
            for secret in _secret_keys(gateway):
                await self._bundles.load(*split_key(secret))
            if not self.members.pods.slices.is_filled and self._needs_pods(gateway, parameters):
                await self.members.load_pods()
            if seen == self._changes[key]:
                break
        bundles = {
            each: self._bundles.get(*split_key(each)) or "does not exist" for each in _secret_keys(gateway)
        }
        last = self._compiled.get(key)
        # A certificate expires without any event.
        if last is None or key in self._outdated or last.inputs.bundles != bundles:
            last = self._compiled[key] = compile_gateway(self._inputs(gateway, parameters, bundles))
            self._outdated.discard(key)
        return last

    def _routes_of(self, gateway: Gateway) -> list[Route]:
        return [each for _, each in self.routes.concerning(gateway.key) if gateway.key in each.gateway_keys()]

    def _services_of(self, routes: Iterable[Route]) -> list[Service]:
        keys = dict.fromkeys(key for each in routes for key in each.service_keys())
        return [found for key in keys if (found := self._services.get(*split_key(key)))]

    def _needs_pods(self, gateway: Gateway, parameters: Parameters) -> bool:
        choice = Settings.of(gateway, parameters).given().text(MEMBERS)
        return any(
            backends.is_headless(service) or self.members.wants_pods(service, port, choice)
            for service in self._services_of(self._routes_of(gateway))
            for port in service.spec.ports
        )

    def _inputs(self, gateway: Gateway, parameters: Parameters, bundles: dict[str, Bundle | str]) -> Inputs:
        routes, choice = self._routes_of(gateway), Settings.of(gateway, parameters).given().text(MEMBERS)
        namespaces = (self._namespaces.get("", name) for name in {each.metadata.namespace for each in routes})
        named = (*bundles, *(key for each in routes for key in each.service_keys()))
        return Inputs(
            gateway=gateway,
            parameters=parameters,
            published=conditions.published(gateway),
            routes=routes,
            namespace_labels={each.key: each.metadata.labels for each in namespaces if each},
            grants={name: self.routes.grants_in(name) for name in {split_key(key)[0] for key in named}},
            backends={
                each.key: backends.of(each, choice, self.members, self._runtime.config)
                for each in self._services_of(routes)
            },
            bundles=bundles,
        )

    # What has a Gateway compiled again

    def _outdate(self, keys: Iterable[str]) -> None:
        for key in sorted(set(filter(None, keys))):
            self._outdated.add(key)
            self._changes[key] += 1
            self.on_change(key)

    def _gateway_changed(self, old: Gateway | None, new: Gateway | None) -> None:
        def relevant(gateway: Gateway) -> object:
            return (
                asked_by(gateway),
                self.is_ours(gateway),
                self.is_leaving(gateway),
                conditions.published(gateway),
            )

        if not (old and new and relevant(old) == relevant(new)):
            self._outdate(each.key for each in (old, new) if each)

    def _class_changed(self, name: str) -> None:
        self._outdate(each.key for each in self._by_class.get(name))

    def _route_changed(self, old: Route | None, new: Route | None) -> None:
        if old and new and (old.spec, old.metadata.generation) == (new.spec, new.metadata.generation):
            for key in filter(None, new.gateway_keys()):
                self.on_status(key)
        else:
            self._outdate(key for each in (old, new) if each for key in each.gateway_keys())

    def _namespace_changed(self, namespace: str) -> None:
        with_secrets = (each.key for each in self._by_secret_namespace.get(namespace))
        self._outdate((*self.routes.gateways_touching(namespace), *with_secrets))

    def _labels_changed(self, old: Object | None, new: Object | None) -> None:
        if new and not (old and old.metadata.labels == new.metadata.labels):
            self._namespace_changed(new.key)

    def _service_changed(self, old: Service | None, new: Service | None) -> None:
        if as_backend(old) != as_backend(new):
            self._outdate(key for each in (old, new) if each for key in self.routes.gateways_using(each.key))

    def _secret_changed(self, old: Object | None, new: Object | None) -> None:
        self._outdate(user.key for each in (old, new) if each for user in self._by_secret.get(each.key))

    def _nodes_changed(self) -> None:
        self._outdate(each.key for each in self.gateways.items())  # Pods may have become reachable

    def _pods_changed(self, service_key: str) -> None:
        if service := self._services.get(*split_key(service_key)):
            if backends.is_headless(service):
                self._outdate(self.routes.gateways_using(service_key))
            for key in self._pod_users(service):
                self.on_members(key)

    def _pod_users(self, service: Service) -> Sequence[str]:
        """Returns the keys of the Gateways that may want a Service's Pods as members."""
        users = []
        for key in dict.fromkeys(filter(None, self.routes.gateways_using(service.key))):
            gateway, last = self.gateways.get(*split_key(key)), self._compiled.get(key)
            if gateway and self.is_ours(gateway) and not self.is_leaving(gateway):
                is_current = last and key not in self._outdated
                known = last.inputs.backends.get(service.key, ()) if last else ()
                users += [key] * (not is_current or any(each.pods for each in known))
        return users
