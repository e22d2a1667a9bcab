"""The compiler, on plain values."""

import pytest

from moorage.frontends.gateway.compiler import admission
from moorage.frontends.gateway.proxy import haproxy
from tests.harness.gateway.compiling import compiled, service, verdicts
from tests.harness.gateway.manifests import (
    ANY_NAMESPACE,
    backend,
    filtered,
    gateway,
    grant,
    listener,
    redirecting,
    route,
    rule,
    setting_header,
    stream_route,
)
from tests.harness.gateway.specification import Request, by_policies
from tests.harness.ingress.manifests import CHALLENGES

R = "HTTPRoute default/r"


def said(verdict):
    return f"{verdict.holds} {verdict.reason}"


def sends(found, path="/", host="shop.example", **more):
    return by_policies(found.ports[0].division.policies, Request(host, path, **more))


def kinds(*names):
    return {"allowedRoutes": {"kinds": [{"kind": each} for each in names]}}


@pytest.mark.parametrize(
    ("spec", "accepted", "resolved", "takes"),
    [
        (listener(), "True Accepted", "True ResolvedRefs", ("HTTPRoute",)),
        (listener("UDP", 1025), "True Accepted", "True ResolvedRefs", ("UDPRoute",)),
        (listener("TCP", 1025), "False PortUnavailable", "True ResolvedRefs", ("TCPRoute",)),
        (listener("TLS"), "False UnsupportedProtocol", "True ResolvedRefs", ()),
        (listener(hostname="a b"), "False UnsupportedValue", "True ResolvedRefs", ("HTTPRoute",)),
        (listener(**kinds("TCPRoute")), "True Accepted", "False InvalidRouteKinds", ()),
        (listener(**kinds("Odd", "HTTPRoute")), "True Accepted", "False InvalidRouteKinds", ("HTTPRoute",)),
        (listener("HTTPS"), "True Accepted", "False InvalidCertificateRef", ("HTTPRoute",)),
        (listener("HTTPS", secret="none"), "True Accepted", "False InvalidCertificateRef", ("HTTPRoute",)),
        (listener("HTTPS", secret="other/none"), "True Accepted", "False RefNotPermitted", ("HTTPRoute",)),
    ],
)
def test_a_listener_is_judged(spec, accepted, resolved, takes):
    [found] = compiled(gateway(spec)).listeners
    assert (said(found.accepted), said(found.resolved), found.kinds) == (accepted, resolved, takes)


@pytest.mark.parametrize(
    ("front", "accepted"),
    [
        (gateway(listener(), listener("UDP")), "True Accepted"),
        (gateway(listener(), listener("TLS", 443)), "True ListenersNotValid"),
        (gateway(listener("TLS")), "False ListenersNotValid"),
        (gateway(listener(port=81), listener(), listener("TCP")), "False ListenersNotValid"),
        (gateway(listener(name="a"), listener(name="b")), "False ListenersNotValid"),
        (gateway(addresses=[{"type": "IPAddress"}]), "True Accepted"),
        (gateway(addresses=[{"type": "Hostname", "value": "a.example"}]), "False UnsupportedAddress"),
        (gateway(addresses=[{"routability": "Cluster"}]), "False UnsupportedAddress"),
        (gateway(address="203.0.113"), "False UnsupportedAddress"),
        (gateway(infrastructure={"parametersRef": {"name": "a"}}), "False InvalidParameters"),
        (gateway(tls={"frontend": {"default": {"validation": {}}}}), "False Invalid"),
    ],
)
def test_a_gateway_is_judged(front, accepted):
    assert said(compiled(front).accepted) == accepted


def selecting(*requirements):
    terms = [dict(zip(("key", "operator", "values"), each, strict=False)) for each in requirements]
    return {"allowedRoutes": {"namespaces": {"from": "Selector", "selector": {"matchExpressions": terms}}}}


@pytest.mark.parametrize(
    ("spec", "within", "reason"),
    [
        (ANY_NAMESPACE, {"sectionName": "http-80", "port": 80}, "Accepted"),
        (ANY_NAMESPACE, {"sectionName": "other"}, "NoMatchingParent"),
        (ANY_NAMESPACE, {"sectionName": "http-80", "port": 81}, "NoMatchingParent"),
        ({}, {}, "NotAllowedByListeners"),
        ({**ANY_NAMESPACE, "protocol": "TCP"}, {}, "NotAllowedByListeners"),
        ({"allowedRoutes": {"namespaces": {"from": "Selector"}}}, {}, "NotAllowedByListeners"),
        (selecting(("tier", "In", ["web"]), ("old", "DoesNotExist")), {}, "Accepted"),
        (selecting(("tier", "Exists"), ("tier", "NotIn", ["web"])), {}, "NotAllowedByListeners"),
        (selecting(("tier", "Like", ["web"])), {}, "NotAllowedByListeners"),
        ({**ANY_NAMESPACE, "hostname": "*.example"}, {}, "Accepted"),
        ({**ANY_NAMESPACE, "hostname": "*.a.shop.example"}, {}, "NoMatchingListenerHostname"),
    ],
)
def test_a_route_attaches_where_it_is_allowed_and_counts_only_then(spec, within, reason):
    asking = route("team/r", rule(), hosts=["a.shop.example"], **within)
    found = compiled(gateway(listener() | spec), asking, labels={"team": {"tier": "web"}})
    assert verdicts(found, "HTTPRoute team/r")["Accepted"].reason == reason
    assert found.attached.get("http-80", 0) == (reason == "Accepted")


@pytest.mark.parametrize(
    ("ref", "permit", "reason"),
    [
        (backend("other/c"), grant("other"), "ResolvedRefs"),
        (backend("other/c"), grant("other", name="c"), "ResolvedRefs"),
        (backend("other/c"), grant("other", name="d"), "RefNotPermitted"),
        (backend("other/c"), grant("other", source="team"), "RefNotPermitted"),
        (backend("other/c"), grant("other", kind="TCPRoute"), "RefNotPermitted"),
        (backend("other/c"), grant("other", to="Secret"), "RefNotPermitted"),
        (backend("other/c"), grant("default"), "RefNotPermitted"),
        (backend("other/nobody"), grant("default"), "RefNotPermitted"),
        (backend("other/nobody"), grant("other"), "BackendNotFound"),
        (backend("other/c:81"), grant("other"), "BackendNotFound"),
        (backend("other/c", kind="Bucket"), grant("other"), "InvalidKind"),
        (backend("alias"), grant("other"), "InvalidKind"),
    ],
)
def test_a_backend_gets_requests_only_if_it_is_resolved(ref, permit, reason):
    services = [service("other/c", ["10.96.7.7:80"]), service("alias", ["10.96.7.7:80"], type="ExternalName")]
    found = compiled(gateway(), route("r", rule("/", ref)), permit, services=services)
    assert verdicts(found, R)["ResolvedRefs"].reason == reason
    assert (
        bool(sends(found))
        == ("10.96.7.7" in haproxy.configuration(found.proxied))
        == (reason == "ResolvedRefs")
    )


SERVICES = [
    service("a"),
    service("inside", node_port=0),
    service("pods", node_port=0, pods=True),
    service("h2c", app_protocol="kubernetes.io/h2c"),
    service("tls", app_protocol="https"),
    service("local", externalTrafficPolicy="Local"),
]


@pytest.mark.parametrize(
    "native",
    [
        rule("=/a", "a", headers={"X-A": "it's #1"}),
        rule("/", "a*70", "pods*30", "inside*0"),
        rule("/", "tls"),
        rule("/", "local"),
        rule("/", "a", timeouts={"request": "0s"}),
        rule("/", **redirecting(scheme="https")),
    ],
)
def test_octavia_serves_what_it_can_express(native):
    for proxy in (True, False):
        found = compiled(
            gateway(), route("r", native, hosts=["shop.example"]), services=SERVICES, proxy=proxy
        )
        assert [each.message for each in verdicts(found, R).values()] == ["Octavia serves it.", ""]


@pytest.mark.parametrize(
    ("beyond", "why"),
    [
        (rule("/x", "a", method="POST"), "matches a method"),
        (rule("/x", "a", query={"q": "1"}), "matches a query parameter"),
        (rule("/x", "a", headers={"X-A": "1,2"}), "matches a header's value that is long or has a comma"),
        (rule("/x", "a", **setting_header()), "has a filter of type RequestHeaderModifier"),
        (rule("/x", backend("a", **setting_header())), "has a filter of type RequestHeaderModifier"),
        (rule("/x", **redirecting(scheme="https")), "redirects to whichever host was asked for"),
        (rule("/x", "a", timeouts={"backendRequest": "1s"}), "has timeouts"),
        (rule("/x", "inside"), "leads to default/inside:80, which has no node port and no Pod members"),
        (rule("/x", "h2c"), "has a backend that speaks HTTP/2 without TLS"),
        (rule("/x", "a", "tls"), "has backends that speak different protocols"),
        (
            rule("/x", "a", "local"),
            "gives a weight to default/local:80, which has externalTrafficPolicy: Local",
        ),
    ],
)
def test_the_rest_goes_to_the_proxy_or_is_refused_without_one(beyond, why):
    found = compiled(gateway(), route("r", beyond), services=SERVICES)
    assert verdicts(found, R)["Accepted"].message == f"The proxy serves it. Rule 1 {why}."
    assert found.ports[0].division.policies == ()  # the default pool does it

    alone = verdicts(compiled(gateway(), route("r", beyond), services=SERVICES, proxy=False), R)["Accepted"]
    assert said(alone) == "False UnsupportedValue" and why in alone.message
    partly = verdicts(
        compiled(gateway(), route("r", rule("/", "a"), beyond), services=SERVICES, proxy=False), R
    )
    assert partly["Accepted"].holds and partly["PartiallyInvalid"].message.startswith(f"Dropped Rule 2 {why}")


@pytest.mark.parametrize("proxy", [True, False])
@pytest.mark.parametrize(
    "asks",
    [
        {"filters": [{"type": "ExtensionRef", "extensionRef": {"name": "login"}}]},
        filtered("RequestMirror", backendRef=backend("b")),
        setting_header("X-A", "a\r\nX-B: b"),
        setting_header("X'#", "a"),
        setting_header("Content-Length", "0"),
        redirecting(hostname="a b"),
        redirecting(statusCode=200),
        {"sessionPersistence": {}},
        {"retry": {"backoff": "1s"}},
        {"retry": {"codes": [418]}},
        {"timeouts": {"request": "soon"}},
    ],
)
def test_a_rule_that_cannot_be_served_is_refused_and_no_other_takes_its_requests(asks, proxy):
    found = compiled(
        gateway(), route("r", rule("/admin", "a", **asks)), route("all", rule("/", "a")), proxy=proxy
    )
    assert said(verdicts(found, R)["Accepted"]) == "False UnsupportedValue"
    assert (sends(found, "/admin"), sends(found)) == (
        "proxy-80" if proxy else "pool-none",
        "pool-default/a:80",
    )
    assert found.ports[0].table.entries[0].handling.only_fails


def test_a_regular_expression_is_refused_and_the_other_matches_of_its_rule_are_served():
    mixed = rule("/plain", "a")
    mixed["matches"].append({"path": {"type": "RegularExpression", "value": "/(a|b)"}})
    found = compiled(gateway(), route("r", mixed))
    assert verdicts(found, R)["PartiallyInvalid"].message == (
        "Dropped Rule 1 matches a path by RegularExpression, which is not supported."
    )
    assert sends(found, "/plain") == "pool-default/a:80"


def test_a_route_says_when_another_sends_its_requests_through_the_proxy_or_takes_them_all():
    older = route("old", rule("/api", "a", method="POST"), rule("/mine", "a"))
    found = compiled(gateway(), older, route("r", rule("/api", "b")), route("late", rule("/mine", "b")))
    assert [verdicts(found, each)["Accepted"].message for each in (R, "HTTPRoute default/late")] == [
        "The proxy serves it. Rule 1 is behind rule 1 of HTTPRoute default/old.",
        "It gets no requests. Rule 1 is behind rule 2 of HTTPRoute default/old.",
    ]


@pytest.mark.parametrize(("proxy", "others"), [(True, None), (False, "https://shop.example/")])
def test_a_redirect_leaves_a_challenge_alone(proxy, others):
    routes = rule("/", **redirecting(scheme="https")), rule(f"={CHALLENGES}t", "a")
    found = compiled(gateway(), route("r", *routes, hosts=["shop.example"]), proxy=proxy)
    assert (sends(found, f"{CHALLENGES}t"), sends(found)) == ("pool-default/a:80", others)


def test_a_listener_without_its_certificate_leaves_its_hosts_to_no_other():
    wide, narrow = listener("HTTPS", 443, "wide", secret="tls"), listener("HTTPS", 443, secret="other/tls")
    found = compiled(gateway(wide, narrow | {"hostname": "shop.example"}), route("r", rule("/", "a")))
    assert (sends(found), sends(found, host="b.example")) == ("proxy-443", "pool-default/a:80")


def test_only_the_oldest_tcp_route_that_is_accepted_gets_traffic():
    backends = {"refused": "inside", "z": "a", "new": "tls"}
    routes = (stream_route("TCPRoute", name, each) for name, each in backends.items())
    found = compiled(gateway(listener("TCP")), *routes, services=SERVICES)
    assert [str(each.backend) for each in found.ports[0].shares] == ["default/a:80"] and not found.proxied
    refused, oldest, new = (verdicts(found, f"TCPRoute default/{each}")["Accepted"] for each in backends)
    assert (refused.reason, oldest.reason) == ("UnsupportedValue", "Accepted")
    assert new.message == "An older Route gets all the traffic."


def large(name, hosts=16, paths=31):
    rules = (rule(f"/{number}", "a") for number in range(paths))
    return route(name, *rules, hosts=[f"{number}.{name}" for number in range(hosts)])


def refusals(found):
    return {
        title[18:]: each.message
        for title in found.routes
        if not (each := verdicts(found, title)["Accepted"]).holds
    }


def test_a_route_past_a_limit_is_refused_and_displaces_none_that_is_served():
    assert "has 512 matches" in refusals(compiled(gateway(), large("r", paths=32)))["r"]

    def served(manifest):
        accepted = {"type": "Accepted", "status": "True", "observedGeneration": 1}
        entry = {"controllerName": "moorage/gateway", "parentRef": {"name": "web"}, "conditions": [accepted]}
        return manifest | {"status": {"parents": [entry]}}

    found = compiled(
        gateway(), large("grown"), *(served(large(each)) for each in "abcd"), large("small", 1, 1)
    )
    assert refusals(found) == {"grown": "The Gateway would pass the limit of 1000 Routes or 2000 entries."}
    many = (route(f"r{number}", hosts=["a"]) for number in range(admission.MOST_ROUTES + 1))
    assert list(refusals(compiled(gateway(), *many))) == ["r1000"]


def test_the_proxys_configuration_stays_within_a_config_map():
    def heavy(name):
        return route(
            name, *(rule(f"/{name}{n}", "a", **setting_header(value=f"{name}{n} " * 800)) for n in range(16))
        )

    found = compiled(gateway(), *(heavy(f"r{number}") for number in range(10)))
    assert 0 < len(refusals(found)) < 5 and 700_000 < len(haproxy.configuration(found.proxied)) < 2**20
