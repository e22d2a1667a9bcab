"""Gateways on a cluster with default settings, whose Pods the amphorae cannot reach.

The tests share it, and run in order.
"""

import contextlib
import os
import re
import socket
import subprocess

import pytest

from moorage.frontends.cluster.settings.downloads import PYTHON_IMAGE
from moorage.sandbox import install
from moorage.sandbox.gateway_api import definitions
from tests import ROOT
from tests.fakes.kube import service
from tests.harness.e2e import Process, eventually
from tests.harness.gateway.manifests import (
    gateway,
    grant,
    listener,
    namespace,
    route,
    rule,
    setting_header,
    stream_route,
)
from tests.harness.ingress.manifests import pair
from tests.harness.machines import flannel, gateways
from tests.harness.machines.cluster import FRIEND, PATIENCE, answer, mirror_flags
from tests.harness.machines.traffic import repeating
from tests.harness.machines.visitors import certificate, no_failed_visit, visit
from tests.harness.machines.workloads import backend, keep_alive_server, web_server

pytestmark = [pytest.mark.machines, pytest.mark.timeout(1800)]

UDP_ECHO = """
import socket
server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
server.bind(("", 5353))
while True:
    server.sendto(*server.recvfrom(99))
"""


@pytest.fixture(scope="module")
def cluster(sandbox, new_cluster):
    gateways.publish_haproxy(sandbox)
    cluster = new_cluster("gateways.test")
    cluster.create(*mirror_flags(sandbox, flannel.changed_flags(sandbox)))
    cluster.apply(*definitions())
    eventually(lambda: cluster.get("gatewayclasses,gateways"), "the definitions")
    cluster.controller = gateways.start_controller(cluster, flags=["--resync-period=10s"])
    yield cluster
    cluster.controller.kill()


def programmed(cluster, name="web"):
    cluster.kubectl("wait", f"gateway/{name}", "--for=condition=Programmed", "--timeout=300s")
    return cluster.get("gateway", name)["status"]["addresses"][0]["value"]


def site(name, *rules):
    return route(name, *rules, hosts=[f"{name}.example"], port=80)


def rolled_out(cluster):
    """Waits until the proxy's old Pods have gone."""

    def pods():
        return cluster.get("pods", "--selector=gateway.networking.k8s.io/gateway-name=web")["items"]

    eventually(lambda: len(pods()) == 2, "the rollout", 300)


def test_requests_arrive_through_octavia_and_through_the_proxy(cluster):
    echo = web_server("echo", "")
    container = {"name": "echo", "image": PYTHON_IMAGE, "command": ["python3", "-c", UDP_ECHO]}
    echo["spec"]["template"]["spec"]["containers"] = [container]
    udp = [{"port": 80, "protocol": "UDP", "targetPort": 5353}]
    cluster.apply(
        namespace("other"),
        *(keep_alive_server(each, each) for each in ("shop", "inside")),
        web_server("far", "far", namespace="other"),
        backend("shop", "NodePort"),
        backend("inside"),
        backend("far", "NodePort", namespace="other"),
        echo,
        service("echo", udp, type="NodePort", selector={"app": "echo"}),
        pair().secret(),
        grant("other"),
    )
    # From now on a Pod that is not restricted is refused.
    cluster.kubectl("wait", "deployments", "--all", "--for=condition=Available", "--timeout=300s")
    cluster.kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
    cluster.apply(
        gateway(
            listener(), listener("HTTPS", 443, secret="tls"), listener("TCP", 5000), listener("UDP", 5000)
        ),
        *(
            site(name, rule("/", to))
            for name, to in (("shop", "shop"), ("inside", "inside"), ("far", "other/far"))
        ),
        site("edited", rule("/", "shop")),
        site("broken", rule("/", "nobody")),
        stream_route("TCPRoute", "tcp", "shop"),
        stream_route("UDPRoute", "udp", "echo"),
    )
    address = programmed(cluster)
    wanted = {"shop": "shop", "inside": "inside", "far": "far", "broken": 500, "unknown": 404}
    eventually(lambda: {name: visit(address, f"{name}.example") for name in wanted} == wanted, "every Route")
    assert (certificate(address, "shop.example"), answer(address, 5000)) == (pair().der, "shop")
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.bind((FRIEND, 0))
        client.settimeout(PATIENCE)
        client.sendto(b"hello", (address, 5000))
        assert client.recv(99) == b"hello"


def test_no_request_to_another_route_fails_while_one_is_edited_and_a_grant_revoked(cluster):
    address = programmed(cluster)
    with no_failed_visit(address, {"shop.example": "shop", "inside.example": "inside"}):
        with no_failed_visit(address, {"edited.example": "shop"}):
            cluster.apply(site("edited", rule("/", "shop", **setting_header()), rule("/new", "nobody")))
            eventually(lambda: visit(address, "edited.example", "/new") == 500, "the edit")
        cluster.kubectl("delete", "referencegrant", "grant", "--namespace=other")
        eventually(lambda: visit(address, "far.example") == 500, "the revocation")
        rolled_out(cluster)
        assert {visit(address, "far.example") for _ in range(20)} == {500}


def test_status_names_the_routes_that_are_wrong(cluster):
    status = Process(["status", *cluster.gateway_flags], {}, cluster.folder / "status")
    status.wait()
    said = " ".join(status.stdout.split())
    assert "HTTPRoute default/broken: BackendNotFound" in said, status.output
    assert "HTTPRoute default/far: RefNotPermitted" in said
    assert "NoReadyPods" not in said


def test_octavias_routes_go_on_while_the_proxy_is_down(cluster):
    address, label = programmed(cluster), "gateway.networking.k8s.io/gateway-name=web"
    quota = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "none"},
        "spec": {"hard": {"pods": "0"}},
    }
    with no_failed_visit(address, {"shop.example": "shop"}), contextlib.ExitStack() as undo:
        cluster.apply(quota)
        undo.callback(cluster.kubectl, "delete", "resourcequota", "none")  # the later tests need Pods
        cluster.kubectl("delete", "pods", f"--selector={label}")
        eventually(lambda: "ProxyUnavailable" in str(cluster.get("gateway", "web")["status"]), "the report")
        assert visit(address, "inside.example") in (503, None)  # Octavia tries for some seconds
    cluster.kubectl("delete", "gateway", "web")
    eventually(lambda: not cluster.get("deployments,services,configmaps,pdb", f"--selector={label}")["items"])


def test_the_guide_takes_a_site_from_ingress_nginx_to_a_gateway_and_back(cluster):
    front = backend("web", "LoadBalancer", namespace="ingress-nginx")
    front["metadata"]["name"] = "ingress-nginx-controller"
    cluster.apply(namespace("ingress-nginx"), web_server("web", "nginx", namespace="ingress-nginx"), front)

    def published():
        found = cluster.get("service", "ingress-nginx-controller", "--namespace=ingress-nginx")
        return found["status"]["loadBalancer"]["ingress"][0]["ip"]

    address = eventually(published, "the Service's address", 300)
    eventually(lambda: visit(address, "shop.example") == "nginx", "the stand-in")
    make, trial, lend, back = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/from-ingress-nginx.md").read_text(), re.DOTALL
    )

    def follow(script):
        path = f"{install.program('kubectl').parent}:{os.environ['PATH']}"
        environment = {"PATH": path, "KUBECONFIG": str(cluster.kubeconfig), "HOME": str(cluster.folder)}
        done = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    answers = []
    with repeating(lambda: answers.append(visit(address, "shop.example")), 0.05):
        follow(make)
        assert eventually(lambda: follow(trial)).strip() == "shop"
        for script, wanted in ((lend, "shop"), (back, "nginx"), (lend, "shop")):
            follow(script)
            eventually(lambda wanted=wanted: answers[-5:] == [wanted] * 5, wanted)
        cluster.kubectl("delete", "namespace", "ingress-nginx")
    print(f"{answers.count(None)} of {len(answers)} requests failed in three moves")
    # One that is on its way at a move is lost with its connection.
    assert answers.count(None) <= 3 and set(answers) <= {"nginx", "shop", None}
    assert (programmed(cluster, "site"), visit(address, "shop.example")) == (address, "shop")


def test_delete_leaves_only_the_address_that_was_handed_over(cluster):
    address = programmed(cluster, "site")
    cluster.controller.kill()
    cluster.run("delete", "--yes")
    neutron = cluster.project.api.neutron
    [left] = neutron.get("/floatingips", floating_ip_address=address)["floatingips"]
    neutron.delete(f"/floatingips/{left['id']}")
    assert cluster.project.leftovers() == []
