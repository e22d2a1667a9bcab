"""The proxy's configuration, in a real HAProxy."""

import collections
import contextlib
import itertools
import random
from urllib.parse import quote

import pytest

from tests.harness.gateway import proxy, specification
from tests.harness.gateway.compiling import compiled, service, verdicts
from tests.harness.gateway.manifests import (
    backend,
    filtered,
    gateway,
    listener,
    redirecting,
    route,
    rule,
    setting_header,
)
from tests.harness.gateway.specification import Request

pytestmark = pytest.mark.skipif(not proxy.PROGRAM, reason="haproxy is not installed")

AWKWARD = [
    "a b  c",
    'it\'s "quoted" # no comment',
    "%[env(POD_IP)] %ci 100%",
    "${POD_IP} $HOME \\n \\",
    "} if { always_true",
    "one, two",
    "-i .* (a|b)",
    "grüße",
    "x" * 4096,
]


@pytest.fixture(scope="module")
def servers():
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(proxy.echoing(name)) for name in "abc"}


@pytest.fixture
def serve(servers, tmp_path):
    """Starts the proxy for these rules, and returns a function that sends a request."""
    with contextlib.ExitStack() as stack:

        def start(*rules, on=None):
            services = [service(name, [each.endpoint]) for name, each in servers.items()]
            found = compiled(gateway(on or listener()), route("r", *rules), services=services)
            assert "PartiallyInvalid" not in verdicts(found, "HTTPRoute default/r")
            return stack.enter_context(proxy.running(found, tmp_path))

        yield start


def sent(reply, name):
    return [value.encode("latin-1").decode() for each, value in reply.seen["headers"] if each == name.lower()]


def test_no_match_gets_404_and_no_backend_500(serve):
    send = serve(rule("=/ok", "a"), rule("/missing", "nobody"), rule("/none"), rule("/zero", "a*0"))
    assert [send(each).met for each in ("/ok", "/ok/", "/missing", "/none", "/zero")] == [
        "a",
        404,
        500,
        500,
        500,
    ]


def test_each_backend_gets_its_share_and_an_invalid_ones_share_fails(serve):
    send = serve(rule("/", "a*600000", "b*200000", "c*0", "nobody*200000"))
    met = collections.Counter(send().met for _ in range(500))
    # Six standard deviations either way.
    assert set(met) == {"a", "b", 500} and 234 < met["a"] < 366 and 46 < met["b"] < 154


def test_headers_are_set_added_and_removed_both_ways_and_for_one_backend(serve):
    def changes(own):
        named = [{"name": own, "value": "new"}]
        return {"set": [{"name": "X-Set", "value": "new"}], "add": named, "remove": ["X-Gone"]}

    filters = filtered("RequestHeaderModifier", **changes("X-Add"))["filters"]
    filters += filtered("ResponseHeaderModifier", **changes("X-Own"))["filters"]
    send = serve(rule("/", backend("a", **setting_header("X-Backend", "a")), filters=filters))
    reply = send(headers={"x-set": "old", "X-Add": "old", "X-Gone": "old"})
    got = [sent(reply, name) for name in ("X-Set", "X-Add", "X-Gone", "X-Backend")]
    assert got == [["new"], ["old", "new"], [], ["a"]]
    assert (reply.headers["X-Set"], reply.headers.get_all("X-Own")) == ("new", ["*", "new"])


@pytest.mark.parametrize("text", AWKWARD, ids=lambda each: each[:20])
def test_a_users_text_stays_text(serve, text):
    path = "/" + quote(text[:200], safe="'$(){}*|#\\\"").replace("#", "%23")
    send = serve(
        rule("/set", "a", **setting_header(value=text)),
        rule("/header", "a", headers={"X-Is": text}),
        rule("/query", "a", query={"is": text}),
        rule(
            "/rewrite",
            "a",
            **filtered("URLRewrite", path={"type": "ReplaceFullPath", "replaceFullPath": path}),
        ),
        rule(f"={path}", "b"),
    )
    assert sent(send("/set"), "X-Set") == [text]
    assert [send("/header", headers={"X-Is": each}).met for each in (text, f"{text}x", "a")] == [
        "a",
        404,
        404,
    ]
    assert [send(f"/query?is={quote(each)}&x=1").met for each in (text, f"{text}x")] == ["a", 404]
    assert send("/rewrite").seen["path"] == quote(path, safe="/%:@!$&'()*+,;=")
    assert [send(each).met for each in (path, f"{path}x")] == ["b", 404]


@pytest.mark.parametrize(
    ("prefix", "new", "paths"),
    [
        ("/foo", "/xyz", {"/foo/bar?q=1": "/xyz/bar?q=1", "/foo": "/xyz", "/foo/": "/xyz/"}),
        ("/foo/", "/xyz/", {"/foo/bar": "/xyz/bar", "/foo": "/xyz"}),
        ("/foo", "", {"/foo/bar": "/bar", "/foo/": "/", "/foo": "/"}),
        ("/foo", "/", {"/foo/bar": "/bar", "/foo/": "/", "/foo?q": "/?q"}),
        ("/", "/xyz", {"/bar": "/xyz/bar", "/": "/xyz/"}),
        ("/", "/", {"/bar": "/bar", "/": "/"}),
    ],
)
def test_a_prefix_is_replaced_in_a_rewrite_and_in_a_redirect(serve, prefix, new, paths):
    change = {"type": "ReplacePrefixMatch", "replacePrefixMatch": new}
    send = serve(
        rule(prefix, "a", **filtered("URLRewrite", path=change, hostname="inner.example")),
        rule(prefix, method="POST", **redirecting(path=change)),
    )
    for asked, wanted in paths.items():
        assert (send(asked).seen["path"], sent(send(asked), "Host")) == (wanted, ["inner.example"])
        assert send(asked, method="POST").met == f"http://other.example{wanted}"


@pytest.mark.parametrize(
    ("on", "redirect", "origin"),
    [
        (listener(), {"scheme": "https"}, "https://shop.example"),
        (listener(port=8080), {}, "http://shop.example:8080"),
        (listener(port=8080), {"scheme": "http"}, "http://shop.example"),
        (listener("HTTPS", 443, secret="tls"), {"hostname": "new.example"}, "https://new.example"),
        (listener(), {"scheme": "https", "port": 8443, "statusCode": 308}, "https://shop.example:8443"),
    ],
)
def test_a_redirect_takes_what_it_does_not_say_from_the_request_and_the_listener(serve, on, redirect, origin):
    reply = serve(rule("/", **redirecting(**redirect)), on=on)("/a?b=c", "shop.example:1234")
    assert (reply.status, reply.met) == (redirect.get("statusCode", 302), f"{origin}/a?b=c")


def test_the_longest_texts_of_one_rule_do_not_stop_the_others(serve):
    names = [f"X{number:02}{'a' * 250}" for number in range(64)]
    send = serve(
        rule("/set", "a", **setting_header(value="字" * 4096)),
        rule("/match", "a", headers={"X-Is": "😀" * 4096}),
        rule("/cors", "a", **filtered("CORS", allowOrigins=["*"], allowHeaders=names)),
        rule("/", "b"),
    )
    assert send().met == "b"


def test_cors_answers_for_allowed_origins_only(serve):
    allowed = {
        "allowOrigins": ["https://*.shop.example"],
        "allowMethods": ["*"],
        "allowHeaders": ["X-A", "X-B"],
    }
    send = serve(rule("/", "a", **filtered("CORS", **allowed, allowCredentials=True)))

    def told(origin, method="GET", **more):
        reply = send(headers={"Origin": origin, **more}, method=method)
        named = reply.headers.items()
        return reply.met, {name[15:]: value for name, value in named if name.startswith("access-control-")}

    friend, asking = "https://a.b.shop.example", {"Access-Control-Request-Method": "PUT"}
    simple = {"allow-origin": friend, "allow-credentials": "true"}
    assert told(friend) == told(friend, "OPTIONS") == ("a", simple)
    preflight = {"allow-methods": "PUT", "allow-headers": "X-A, X-B", "max-age": "5"}
    assert told(friend, "OPTIONS", **asking) == (204, simple | preflight)
    for stranger in ("https://shop.example", "https://a.shop.example.evil", "https://a.shopXexample"):
        assert (told(stranger), told(stranger, "OPTIONS", **asking)) == (("a", {}), (204, {}))


def test_a_slow_backend_gets_504_and_a_failing_one_is_tried_again(serve, servers):
    send = serve(
        rule("/slow", "a", timeouts={"request": "100ms"}),
        rule("/flaky", "b", retry={"attempts": 2, "codes": [503]}),
    )
    assert send("/slow", headers={"X-Sleep": "5"}).status == 504
    for status, tries in ((503, 3), (500, 1)):
        before = servers["b"].requests
        assert send("/flaky", headers={"X-Status": str(status)}).status == status
        assert servers["b"].requests - before == tries


HOSTS = ("a.example", "b.a.example", "c.b.a.example", "other.test")
PATTERNS = ("a.example", "b.a.example", "*.example", "*.a.example")
PATHS = ("/", "/x", "/x/y", "/xy")
HEADERS = ((), (("v", "1"),), (("v", "1"), ("w", "2")), (("u", "1,2"),))
REQUESTS = [
    Request(*each)
    for each in itertools.product(HOSTS, (*PATHS, "/x/z"), HEADERS, ((), (("q", "1"),)), ("GET", "POST"))
]


def random_manifests(chance, *, plain=False):
    """A Gateway and its Routes. `plain` ones have only matches that Octavia can express."""
    names = chance.sample(("", "", *PATTERNS[1:]), chance.randint(1, 3))
    listeners = [
        listener(name=f"l-{each}", **{"hostname": each} if each else {}) for each in dict.fromkeys(names)
    ]

    def some_rule():
        match = {"headers": chance.choice([(), (), *HEADERS[: 3 if plain else 4]])}
        if not plain and chance.random() < 0.3:
            match |= chance.choice([{"method": "POST"}, {"query": {"q": "1"}}])
        does = chance.choice(
            [{}, {}, {}, redirecting(hostname="new.example"), redirecting(scheme="https"), setting_header()]
        )
        backends = [] if "Redirect" in str(does) else [chance.choice(["a", "b", "c", "a", "b", "nobody"])]
        return rule(chance.choice(["", "", "="]) + chance.choice(PATHS), *backends, **match, **does)

    routes = [
        route(
            f"r{number}",
            *(some_rule() for _ in range(chance.randint(1, 3))),
            hosts=chance.sample(PATTERNS, chance.randint(0, 2)),
            **{"sectionName": chance.choice(listeners)["name"]} if chance.random() < 0.4 else {},
        )
        for number in range(chance.randint(2, 6))
    ]
    return gateway(*listeners), routes


@pytest.mark.parametrize("seed", range(25))
def test_octavia_and_the_proxy_together_send_each_request_where_the_specification_says(
    servers, tmp_path, seed
):
    front, routes = random_manifests(random.Random(seed))
    found = compiled(
        front, *routes, services=[service(name, [each.endpoint]) for name, each in servers.items()]
    )
    with proxy.running(found, tmp_path) as send:
        for request in random.Random(seed).sample(REQUESTS, 100):
            wanted = specification.answer(front, routes, request, "abc")
            assert send(request.target, request.host, request.headers, request.method).met == wanted, request


@pytest.mark.parametrize("has_proxy", [True, False])
def test_what_octavia_decides_by_itself_is_what_the_specification_says(has_proxy):
    decided = collections.Counter()
    for seed in range(150):
        front, routes = random_manifests(random.Random(seed), plain=not has_proxy)
        found = compiled(front, *routes, proxy=has_proxy)
        refused = {
            each.entry.route for each in found.ports[0].division.findings if each.way.name == "REFUSED"
        }
        for request in random.Random(seed).sample(REQUESTS, 100):
            met = specification.by_policies(found.ports[0].division.policies, request)
            wanted, chosen = (
                specification.answer(front, routes, request, "abc"),
                specification.rule_for(front, routes, request),
            )
            if met in (None, "pool-none", "proxy-80"):
                is_refused = chosen and f"HTTPRoute default/{chosen[0]['metadata']['name']}" in refused
                assert has_proxy or wanted in (404, 500) or is_refused, (seed, request)
            else:
                assert met in (wanted, f"pool-default/{wanted}:80"), (seed, request)
                assert "RequestHeaderModifier" not in str(chosen[1]), (seed, request)
                decided[met[:4]] += 1
    assert decided["pool"] > 1000 and decided["http"] > 100
