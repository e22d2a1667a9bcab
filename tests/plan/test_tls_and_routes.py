"""Certificates and L7 policies, changed under traffic."""

from moorage.model.balancer import Certificate, Listener, Policy, Rule
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.octavia import L7_POLICY, L7_RULE, LISTENER
from moorage.model.refs import Ref
from moorage.model.stack import Resource
from tests.harness.planner import (
    NODES,
    Case,
    balancer,
    cases,
    existing,
    listener,
    pool,
    port,
    stack,
    wanted,
    wanted_pool,
)

SECRETS = "https://barbican.example/v1/secrets/"


def with_certificate(key, **settings):
    """Returns a Stack that terminates TLS with the secret that has this key; None stands for an unusable one."""
    https = port(443, "TERMINATED_HTTPS", certificates=(Certificate("tls", key),), **settings)
    resources = (Resource(SECRET, key, {"name": "tls"}),) if key else ()
    return stack(wanted(https), resources=resources, kinds=(SECRET,))


def secret(key):
    return existing(SECRET, key, key, name="tls", secret_ref=SECRETS + key)


def terminating(key):
    refs = {"default_tls_container_ref": SECRETS + key, "sni_container_refs": [SECRETS + key]}
    return [balancer(), listener(443, "TERMINATED_HTTPS", **refs), *pool(443, "HTTP")]


SWITCH = "update listener listener-443: default_tls_container_ref, sni_container_refs"


@cases(
    {
        "nothing differs": Case(with_certificate("old"), [*terminating("old"), secret("old")]),
        "a renewal stores the secret, switches, and only then deletes": Case(
            with_certificate("new"),
            [*terminating("old"), secret("old")],
            ["create secret new", f"later: {SWITCH}", "later: delete secret old"],
        ),
        "the old secret goes once no listener names it": Case(
            with_certificate("new"),
            [*terminating("new"), secret("old"), secret("new")],
            ["delete secret old"],
        ),
        "an unusable renewal leaves the serving one, and members follow": Case(
            with_certificate(None, nodes=NODES[:1]),
            [*terminating("old"), secret("old")],
            ["set members pool-443"],
        ),
        "no listener opens without one": Case(
            with_certificate(None), [balancer(), *pool(443, "HTTP")], problems=["NoCertificate"]
        ),
        "a listener whose secret is gone, and has no successor, stops all writes": Case(
            with_certificate(None, nodes=NODES[:1]),
            terminating("old"),
            problems=["NoCertificate"],
            notices=["Repairing"],
        ),
        "a deleted secret is replaced before any other write": Case(
            with_certificate("new", nodes=NODES[:1]),
            [*terminating("old"), secret("new")],
            [SWITCH],
            notices=["Repairing"],
        ),
        "a listener whose secret is gone is deleted before its load balancer": Case(
            stack(kinds=(SECRET,)), terminating("old"), ["delete listener listener-443"]
        ),
    }
)
def test_certificates(case):
    case.check()


def test_source_ranges_do_not_wait_for_a_certificate():
    renewal = with_certificate("new", allowed_cidrs=["192.0.2.0/24"])
    body = Case(renewal, [*terminating("old"), secret("old")]).body(LISTENER)
    assert body == {"allowed_cidrs": ["192.0.2.0/24"]}


def routing(*routes, default=None):
    """Returns a Stack with these (path, pool) routes on port 80. Each has to stay behind the longer paths."""
    policies = tuple(
        Policy(
            rules=(Rule("PATH", "STARTS_WITH", path),),
            fields={"action": "REDIRECT_TO_POOL", "redirect_pool_id": Ref(f"pool-{key}")},
            behind=frozenset(
                i for i, (other, _) in enumerate(routes) if other != path and other.startswith(path)
            ),
        )
        for path, key in routes
    )
    http = Listener(
        key="listener-80",
        fields={"protocol": "HTTP", "protocol_port": 80},
        pool=default and f"pool-{default}",
        policies=policies,
    )
    keys = dict.fromkeys(filter(None, [*(key for _, key in routes), default]))
    pools = tuple(wanted_pool(key, "HTTP") for key in keys)
    return stack(wanted(listeners=(http,), pools=pools, named_pools=True))


def routed(*routes, pools="a", default=None):
    """Returns a load balancer with these (path, pool) routes, each of which has its path as its id."""
    cloud = [balancer(), listener(80, "HTTP", default_pool_id=default and f"pool-{default}")]
    for position, (path, key) in enumerate(routes, 1):
        target = {"action": "REDIRECT_TO_POOL", "redirect_pool_id": f"pool-{key}"}
        rule = {"type": "PATH", "compare_type": "STARTS_WITH", "value": path}
        cloud.append(
            existing(L7_POLICY, path, "route", listener_id="listener-80", position=position, **target)
        )
        cloud.append(existing(L7_RULE, path, parent=path, **rule))
    return cloud + [each for key in pools for each in pool(key, "HTTP")]


API, V2, DOCS = ("/api", "a"), ("/api/v2", "a"), ("/docs", "a")


@cases(
    {
        "nothing differs": Case(routing(V2, API), routed(V2, API)),
        "routes that cannot overlap need no order": Case(routing(API, DOCS), routed(DOCS, API)),
        "those that can are put in order with one move": Case(
            routing(V2, API), routed(API, V2), ["update l7policy /api/v2: position"]
        ),
        "a new route is enabled once it is whole": Case(
            routing(API, DOCS),
            routed(API),
            ["create l7policy", "later: create l7rule", "later: update l7policy: admin_state_up"],
        ),
        "a changed path is one edit": Case(
            routing(DOCS),
            routed(API),
            ["update l7rule /api: admin_state_up, compare_type, invert, type, value"],
        ),
        "routes go from the last to the first": Case(
            routing(DOCS), routed(DOCS, V2, API), ["delete l7policy /api", "later: delete l7policy /api/v2"]
        ),
        "a route waits for its new pool": Case(
            routing(API, ("/docs", "b")),
            routed(API, DOCS),
            [
                "create pool pool-b",
                "later: set members pool-b",
                "later: update l7policy /docs: action, redirect_pool_id",
            ],
        ),
        "routes that all get a new backend take their pool along": Case(
            routing(("/api", "b")), routed(API), ["update pool pool-a: name, tags"]
        ),
        "the default pool changes before the route that covers it goes": Case(
            routing(default="a"),
            routed(API, pools="ab", default="b"),
            [
                "update listener listener-80: default_pool_id",
                "later: delete l7policy /api",
                "later: delete pool pool-b",
            ],
        ),
        "a new listener opens once it has all its routes": Case(
            routing(API),
            [balancer(), *pool("a", "HTTP")],
            [
                "create listener listener-80",
                "later: create l7policy",
                "later: create l7rule",
                "later: update l7policy: admin_state_up",
                "later: update listener listener-80: admin_state_up",
            ],
        ),
        "an old listener closes before it loses a route": Case(
            stack(claim={"cascade": False}),
            routed(API),
            [
                "update listener listener-80: admin_state_up",
                "later: delete l7policy /api",
                "later: delete pool pool-a",
                "delete listener listener-80",
            ],
        ),
        "an owner that cannot ask for routes leaves the user's": Case(
            stack(wanted(port(80, "HTTP")), claim={"additions_stay": True}),
            [*routed(("/api", "80"), pools=(), default="80"), *pool(80, "HTTP")],
        ),
    }
)
def test_routes(case):
    case.check()


def test_a_new_route_goes_in_front_of_the_one_that_would_hide_it():
    body = Case(routing(V2, API), routed(API)).body(L7_POLICY)
    assert (body["position"], body["admin_state_up"]) == (1, False)
