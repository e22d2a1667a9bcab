"""The real controller on the sandbox, judged by real requests through HAProxy.

It is one story, since Octavia spends seconds of CPU on each load balancer of this size.
"""

import itertools

import pytest

from tests.harness.ingress.manifests import PUBLIC, ingress, pair
from tests.harness.ingress.site import trusting, watching

pytestmark = [pytest.mark.sandbox, pytest.mark.long, pytest.mark.timeout(1500)]

HOST = "shop.example"
TEN = [(HOST, f"/p{number}", "Prefix", f"s{number}") for number in range(10)]
OLD, NEW, BLOG = pair(HOST, 1, "rsa"), pair(HOST, 2), pair("blog.example", 3)

# Paths, each with a backend; and requests, each with the backend that takes it. These are the examples of
# https://kubernetes.io/docs/concepts/services-networking/ingress/, and every row gets a host of its own.
PATH_CASES = [
    (["Prefix / a"], {"/": "a", "/any/thing": "a"}),
    (["Exact /foo a"], {"/foo": "a", "/foo?x=1": "a", "/bar": "rest", "/foo/": "rest", "/FOO": "rest"}),
    (["Exact /foo/ a"], {"/foo": "rest", "/foo/": "a"}),
    (["Prefix /foo a"], {"/foo": "a", "/foo/": "a"}),
    (["Prefix /foo/ a"], {"/foo": "a", "/foo/": "a"}),
    (["Prefix /aaa/bb a"], {"/aaa/bbb": "rest"}),
    (["Prefix /aaa/bbb a"], {"/aaa/bbb": "a", "/aaa/bbb/": "a", "/aaa/bbb/ccc": "a", "/aaa/bbbxyz": "rest"}),
    (["Prefix /aaa/bbb/ a"], {"/aaa/bbb": "a"}),
    (["Prefix / a", "Prefix /aaa b", "Prefix /aaa/bbb c"], {"/aaa/ccc": "b", "/aaa/bbb": "c", "/ccc": "a"}),
    (["Prefix /aaa a"], {"/ccc": "rest"}),
    (["Prefix /foo a", "Exact /foo b"], {"/foo": "b", "/foo/x": "a"}),
]
LONG = "/" + "long.path" * 60
OTHER_ROUTES = [
    ("*.foo.com", "/", "Prefix", "a"),
    ("named.foo.com", "/", "Prefix", "b:tcp-80"),
    ("", "/anywhere", "Prefix", "c"),
    ("", "/gone", "Prefix", "missing"),
    ("", "/v1.0/a+b(c)*$'\\|[x]", "Exact", "a"),
    ("", '/café #"{x}', "ImplementationSpecific", "b"),
    ("", LONG, "Exact", "c"),
]
OTHER_CASES = {
    ("bar.foo.com", "/"): "a",
    ("baz.bar.foo.com", "/"): "rest",
    ("foo.com", "/"): "rest",
    ("named.foo.com", "/anywhere"): "b",
    ("NAMED.foo.com:8080", "/"): "b",
    ("namedxfoo.com", "/"): "rest",
    ("other.example", "/anywhere/x"): "c",
    ("other.example", "/gone"): 503,
    ("other.example", "/v1.0/a+b(c)*$'\\|[x]"): "a",
    ("other.example", "/v1x0/aabc"): "rest",
    ("other.example", "/caf%c3%A9%20%23%22%7Bx%7Dy"): "b",
    ("other.example", LONG): "c",
    ("other.example", LONG[:-1] + "x"): "rest",
}


def web(routes):
    return ingress("web", routes, tls=[("blog", ["blog.example"]), ("tls", [HOST])], annotations=PUBLIC)


def test_two_ingresses_from_their_first_cycles_until_one_is_deleted(site, project):
    site.add_services(*(route[3] for route in TEN), "a", "b", "c", "rest")
    site.apply(OLD.secret("tls"))
    site.apply(BLOG.secret("blog"))
    site.start("manage-security-groups=true")
    client = trusting(OLD, NEW, BLOG)

    address = ten_paths_with_tls_take_one_cycle(site, client)
    a_changed_path_disturbs_no_other(site, address, client)
    a_rotation_fails_no_handshake(site, address, client)
    of_web = set(project.leftovers())
    beside = the_cases_of_the_specification_reach_their_backends(site)
    a_pool_in_error_is_healed_and_named(site, beside)
    of_web2 = set(project.leftovers()) - of_web

    project.forget_calls()
    with watching(lambda: site.reached(beside, "/", HOST, client)) as met:
        site.delete("web")
    assert (met, set(project.leftovers())) == (["rest"], of_web2)
    ids = dict(each.split()[:2] for each in of_web2)
    assert ids.keys() == {"loadbalancer", "port", "floatingip", "security_group", "secret"}
    assert [call for call in project.writes() if any(id in call.path for id in ids.values())] == []
    groups = project.api.neutron.get(f"/ports/{site.nodes[0].port_id}")["port"]["security_groups"]
    assert ids["security_group"] in groups
    with pytest.raises(ConnectionError):
        site.visit(address, "/p0", HOST, client)


def ten_paths_with_tls_take_one_cycle(site, client):
    with site.updating("web"):
        site.apply(web(TEN))
    assert site.project.cycles() == 1
    address = site.address("web")
    assert [site.reached(address, f"/p{n}/x", HOST, client) for n in range(10)] == [
        f"s{n}" for n in range(10)
    ]

    answer = site.visit(address, "/p0", HOST, client)
    forwarded = [answer.seen["headers"][f"x-forwarded-{name}"] for name in ("proto", "port", "for")]
    port = str(site.project.port(443))
    assert (answer.certificate, forwarded[:2], forwarded[2][:4]) == (OLD.der, ["https", port], "127.")
    assert site.visit(address, "/", "blog.example", client).certificate == BLOG.der
    answer = site.visit(address, "/p0?x=1", HOST)
    assert (answer.status, answer.headers["Location"]) == (308, f"https://{HOST}/p0?x=1")
    return address


def a_changed_path_disturbs_no_other(site, address, client):
    others = itertools.cycle([*TEN[:4], *TEN[5:]])

    def another_is_right():
        _, path, _, backend = next(others)
        return site.reached(address, path, HOST, client) == backend

    # First a new path, which has to move in front of another; then a new backend.
    for backend in ("s4", "a"):
        with watching(another_is_right) as met, site.updating("web"):
            site.apply(web([*TEN[:4], (HOST, "/p0/deeper", "Prefix", backend), *TEN[5:]]))
        assert (met, site.project.cycles()) == ([True], 2)
        assert [site.reached(address, path, HOST, client) for path in ("/p0/deeper", "/p4")] == [backend, 503]


def a_rotation_fails_no_handshake(site, address, client):
    def secrets():
        return {each for each in site.project.leftovers() if each.startswith("secret")}

    before = secrets()
    with watching(lambda: site.visit(address, "/p0", HOST, client).certificate) as met, site.updating("web"):
        site.apply(NEW.secret("tls", key=OLD.pem_key()))
        site.await_event("web", "CertificateRefused", "belongs to none of its certificates")
        assert site.project.writes() == []
        site.apply(NEW.secret("tls"))
    assert met == [OLD.der, NEW.der]
    writes = [(call.method, call.service) for call in site.project.writes()]
    assert writes == [("POST", "barbican"), ("PUT", "octavia"), ("DELETE", "barbican")]
    assert (len(secrets()), len(secrets() - before)) == (2, 1)


def the_cases_of_the_specification_reach_their_backends(site):
    routes, cases = list(OTHER_ROUTES), dict(OTHER_CASES)
    for number, (paths, requests) in enumerate(PATH_CASES):
        host = f"case{number}.example"
        routes += [(host, path, type, backend) for type, path, backend in map(str.split, paths)]
        cases |= {(host, path): backend for path, backend in requests.items()}
    annotations = PUBLIC | {"moorage/plain-http": "closed"}
    with site.updating("web2"):
        site.apply(ingress("web2", routes, default="rest", tls=["tls"], annotations=annotations))
    address = site.address("web2")
    assert {(host, path): site.reached(address, path, host, True) for host, path in cases} == cases
    assert (site.project.cycles(), site.events("web2", "BackendUnavailable", "missing")) == (1, 1)
    return address


def a_pool_in_error_is_healed_and_named(site, address):
    """The Service that was missing comes, so the pool is to get members."""
    [pool] = site.listed("pools", description="Service missing:80")
    site.project.mark("pool", pool["id"], "ERROR")
    refused = site.octavia.request("PUT", f"/pools/{pool['id']}/members", {"members": []})
    assert refused.status == 409 and "immutable" in refused.body["faultstring"]
    with site.updating("web2"):
        site.add_services("missing")
    assert site.events("web2", "Repairing", pool["id"]) == 1
    assert site.octavia.get(f"/pools/{pool['id']}")["pool"]["provisioning_status"] == "ACTIVE"
    assert site.reached(address, "/gone", HOST, True) == "missing"
