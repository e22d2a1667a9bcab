"""Compiles manifests without a cluster."""

import msgspec

from moorage.clients.kube.objects import Secret, Service, ServicePort
from moorage.frontends.gateway import objects
from moorage.frontends.gateway.compiler.gateway import compile_gateway
from moorage.frontends.gateway.compiler.inputs import Backend, Inputs
from moorage.frontends.gateway.settings import Parameters
from moorage.frontends.shared.controller.tls.certificates import bundle_of
from tests.harness.gateway.manifests import TYPES
from tests.harness.ingress.manifests import pair

STRUCTS = {each.kind: each.struct for each in TYPES}


def service(
    key, servers=("10.96.0.1:80",), *, node_port=30080, protocol="TCP", app_protocol="", pods=False, **spec
):
    """A Service with the port 80, as the compiler is told of it."""
    place, _, name = key.rpartition("/")
    found = msgspec.convert(
        {"metadata": {"namespace": place or "default", "name": name}, "spec": spec}, Service
    )
    port = ServicePort(80, protocol, node_port, app_protocol=app_protocol)
    return Backend(found, port, tuple(servers), pods)


def compiled(*manifests, services=("a", "b", "c"), proxy=True, labels=(), secrets=("default/tls",)):
    """The first manifest is the Gateway. The Routes are the older the earlier they stand."""
    gateway, *others = (
        msgspec.convert(_created(each, second), STRUCTS[each["kind"]])
        for second, each in enumerate(manifests)
    )
    backends = [service(each) if isinstance(each, str) else each for each in services]
    grants = [each for each in others if isinstance(each, objects.ReferenceGrant)]
    bundle = bundle_of(msgspec.json.decode(msgspec.json.encode(pair().secret()), type=Secret))
    return compile_gateway(
        Inputs(
            gateway=gateway,
            parameters=Parameters(proxy=proxy),
            routes=[each for each in others if isinstance(each, objects.Route)][::-1],
            namespace_labels=dict(labels),
            grants={each.metadata.namespace: [each] for each in grants},
            backends={each.service.key: [each] for each in backends},
            bundles=dict.fromkeys(secrets, bundle),
        )
    )


def _created(manifest, second):
    stamp = f"2026-01-01T{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}Z"
    return manifest | {"metadata": {"creationTimestamp": stamp, "generation": 1, **manifest["metadata"]}}


def verdicts(found, title):
    """The conditions of a Route's first parent, by type."""
    return {each.type: each for each in next(iter(found.routes[title].verdicts.values()))}
