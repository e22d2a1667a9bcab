"""Real requests through a real HAProxy."""

import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from moorage.sandbox.inside.haproxy_config import localise
from moorage.sandbox.traffic import visit
from moorage.support.certificates import self_signed
from tests.harness.samples import bundle_of


def upload_certificate(project, host):
    """Returns the secret's reference, and the certificate as a visitor gets it."""
    pair = self_signed(host, time.time())
    reference = project.api.barbican.post("/secrets", bundle_of(pair))["secret_ref"]
    return reference, ssl.PEM_cert_to_DER_cert(pair.public)


@pytest.mark.sandbox
def test_requests_reach_the_nodes_by_vip_and_floating_ip_and_survive_a_new_certificate(
    project, kube, backends
):
    if not project.layout.haproxy:
        pytest.skip("haproxy is not installed")
    project.carry_traffic()
    nodes = project.add_nodes(kube, 2)
    backends.serve("web", nodes, 30080)
    octavia, http, https = project.login().octavia, project.port(80), project.port(443)
    (first, first_der), (shop, shop_der), (second, second_der) = (
        upload_certificate(project, host) for host in ("a.example", "shop.example", "b.example")
    )
    members = [{"address": node.address, "protocol_port": 30080} for node in nodes]
    pool = {"lb_algorithm": "ROUND_ROBIN", "members": members}
    listeners = [
        {"protocol": "TCP", "protocol_port": 80, "default_pool": {**pool, "name": "a", "protocol": "PROXY"}},
        {
            "protocol": "TERMINATED_HTTPS",
            "protocol_port": 443,
            "default_tls_container_ref": first,
            "sni_container_refs": [shop],
            "insert_headers": {"X-Forwarded-Proto": "true"},
            "default_pool": {**pool, "name": "b", "protocol": "HTTP"},
        },
        {"protocol": "UDP", "protocol_port": 53, "default_pool": {**pool, "name": "c", "protocol": "UDP"}},
    ]
    wanted = {"vip_subnet_id": project.subnet_id, "listeners": listeners}
    made = octavia.post("/loadbalancers", {"loadbalancer": wanted})["loadbalancer"]
    project.settle()
    vip = made["vip_address"]

    answers = [visit(vip, http).seen for _ in nodes]
    assert {answer["node"] for answer in answers} == {"node-1", "node-2"}
    assert answers[0]["proxy"].split()[3] == vip
    assert visit(vip, https, host="shop.example", tls=True).certificate == shop_der

    wanted = {"floating_network_id": project.external_network_id, "port_id": made["vip_port_id"]}
    floating = project.api.neutron.post("/floatingips", {"floatingip": wanted})["floatingip"]
    public = floating["floating_ip_address"]
    answer = visit(public, https, "/cart", tls=True)
    assert (answer.certificate, answer.seen["path"]) == (first_der, "/cart")
    assert answer.seen["headers"]["x-forwarded-proto"] == "https"

    def keep_visiting():
        statuses = set()
        while not rotated.wait(0.005):
            statuses.add(visit(public, https, tls=True).status)
        return statuses

    [listener] = octavia.get("/listeners", protocol_port=443)["listeners"]
    rotated = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        visits = thread.submit(keep_visiting)
        try:
            octavia.put(f"/listeners/{listener['id']}", {"listener": {"default_tls_container_ref": second}})
            project.settle()
        finally:
            rotated.set()
    assert visits.result() == {200}
    assert visit(public, https, tls=True).certificate == second_der

    project.api.neutron.delete(f"/floatingips/{floating['id']}")
    with pytest.raises(ConnectionError):
        visit(public, http)
    octavia.delete(f"/loadbalancers/{made['id']}?cascade=true")
    project.settle()
    with pytest.raises(ConnectionError):
        visit(vip, http)
    assert {call.service for call in project.calls()} == {"keystone", "octavia"}


def test_haproxy_binds_and_connects_only_on_loopback_with_low_ports_shifted():
    config = """frontend a
    bind 127.17.0.5:80 ssl crt-list list
    bind 127.17.0.5:8080
    bind 192.0.2.5:80
    bind 2001:db8::5:80
backend b
    server near 127.17.0.6:30080 check
    server far 192.0.2.6:30080 check
    server watched-far 127.17.0.7:30080 check addr 192.0.2.7
"""
    assert localise(config, "socket", "127.17.0.5", ["127.16.0.9", "192.0.2.9"], 10000).splitlines() == [
        "frontend a",
        "    bind 127.17.0.5:10080 ssl crt-list list",
        "    bind 127.16.0.9:10080 ssl crt-list list",
        "    bind 127.17.0.5:8080",
        "    bind 127.16.0.9:8080",
        "backend b",
        "    server near 127.17.0.6:30080 check",
    ]
