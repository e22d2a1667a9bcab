"""What teams do with a dual-stack cluster whose Pods are routed: shared Ingresses, certificates, gRPC and rollouts.

The tests share it, and run in order.
"""

import ipaddress
import json
import subprocess

import pytest
from cryptography.hazmat.primitives.serialization import Encoding

from moorage.sandbox import ovn
from moorage.sandbox.layout import IPV6_OUTSIDE_ADDRESSES
from tests.fakes.kube import service
from tests.harness.e2e import Process, eventually
from tests.harness.ingress.manifests import (
    CHALLENGES,
    GROUP,
    PUBLIC,
    challenge,
    ingress,
    ingress_class,
    pair,
    solver,
)
from tests.harness.machines import grpc_echo, traffic
from tests.harness.machines.cluster import FRIEND, STRANGER, answer, connects
from tests.harness.machines.visitors import certificate, no_failed_visit, visit
from tests.harness.machines.workloads import backend, web_server

pytestmark = [pytest.mark.machines, pytest.mark.timeout(1800)]

IPV6_RANGE = "2001:2:0:10::/64"
IPV6_FRIEND, IPV6_STRANGER = IPV6_OUTSIDE_ADDRESSES
TEAMS = [f"team-{letter}" for letter in "abcde"]
SITES = {f"site-{number}.{team}.example": team for team in TEAMS for number in range(4)}


@pytest.fixture(scope="module")
def cluster(sandbox, new_cluster):
    cluster = new_cluster("teams.test")
    cluster.run(
        "create",
        "--image=debian-12",
        "--networking=kubenet",
        "--network-cidr=10.0.0.0/24",
        *sandbox.mirror_flags,
    )
    cluster.run("edit", f"--set=network.ipv6Cidr={IPV6_RANGE}")
    cluster.run("update", "--yes")
    cluster.kubeconfig.write_text(cluster.run("kubeconfig"))

    # A cloud would announce the tenant's range by BGP.
    neutron = cluster.project.api.neutron
    [router] = neutron.get("/routers", name=cluster.name)["routers"]
    [hop] = [
        each["ip_address"]
        for each in router["external_gateway_info"]["external_fixed_ips"]
        if ":" in each["ip_address"]
    ]
    subprocess.run([sandbox.path / ovn.TOOLS / "ip", "route", "replace", IPV6_RANGE, "via", hop], check=True)

    [subnet] = neutron.get("/subnets", name=cluster.name)["subnets"]
    credentials = cluster.project.cloud_conf.read_text().partition("[LoadBalancer]")[0]
    cluster.conf = cluster.folder / "ingress.conf"
    cluster.conf.write_text(
        f"{credentials}[LoadBalancer]\nsubnet-id={subnet['id']}\n[Moorage]\nopen-pod-ports=true\n"
    )
    flags = (
        f"--cloud-config={cluster.conf}",
        f"--kubeconfig={cluster.kubeconfig}",
        f"--cluster-id=moorage-cluster/{cluster.name}",
    )
    words = ["controller", *flags, "--controllers=ingress", "--leader-elect=false", "--secure-port=0"]
    cluster.ingress_controller = Process(words, {}, cluster.folder / "ingress-controller")
    yield cluster
    cluster.ingress_controller.kill()


def addresses(cluster, kind, name, namespace="default"):
    def published():
        return [
            each["ip"]
            for each in cluster.get(kind, name, f"--namespace={namespace}")["status"]["loadBalancer"][
                "ingress"
            ]
        ]

    return eventually(published, f"an address for {name}", 300)


def site(host, **fields):
    return ingress(
        host.partition(".")[0],
        [(host, "/", "Prefix", "web")],
        class_name="shared",
        namespace=host.split(".")[1],
        **fields,
    )


def ingress_balancers(cluster):
    return [
        each
        for each in cluster.project.api.octavia.get("/loadbalancers")["loadbalancers"]
        if each["name"].startswith("kube_ingress_")
    ]


def test_doctor_finds_the_way_to_the_pods(cluster, moorage):
    doctor = moorage(
        "doctor",
        f"--cloud-config={cluster.conf}",
        "--cluster-cidr=10.244.0.0/16,fd00:10:244::/48",
        "--output=json",
    )
    doctor.wait()
    found = [
        (each["status"], each["message"][:8])
        for each in json.loads(doctor.stdout)["findings"]
        if each["check"] == "pods"
    ]
    assert found == [("ok", "2 routes")] * 2


def test_twenty_ingresses_of_five_namespaces_share_one_load_balancer_and_never_disturb_each_other(cluster):
    cluster.apply(ingress_class("shared", annotations={GROUP: "all", **PUBLIC}))
    for team in TEAMS:
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}}
        cluster.apply(namespace, web_server("web", team, namespace=team), backend("web", namespace=team))
    cluster.apply(*map(site, SITES))
    [address] = {
        addresses(cluster, "ingress", host.partition(".")[0], team)[0] for host, team in SITES.items()
    }
    eventually(lambda: {host: visit(address, host) for host in SITES} == SITES, "every site", 180)

    added, spoilt, deleted = "new.team-a.example", "site-0.team-b.example", "site-0.team-a.example"
    with no_failed_visit(address, {host: team for host, team in SITES.items() if host != deleted}):
        cluster.apply(site(added))
        assert addresses(cluster, "ingress", "new", "team-a") == [address]
        assert visit(address, added) == "team-a"

        thief = ingress(
            "thief", [("site-1.team-c.example", "/", "Exact", "web")], class_name="shared", namespace="team-e"
        )
        cluster.apply(
            thief,
            site(spoilt, annotations={"nginx.ingress.kubernetes.io/auth-url": "https://auth.example"}),
        )
        for team, reason in (("team-e", "HostTaken"), ("team-b", "CannotProtect")):
            eventually(
                lambda team=team, reason=reason: reason in cluster.kubectl("events", f"--namespace={team}"),
                reason,
            )

        cluster.kubectl("delete", "ingress", "site-0", "--namespace=team-a")
        assert visit(address, deleted) == 503
    assert len(ingress_balancers(cluster)) == 1
    cluster.kubectl("delete", "namespace", *TEAMS, "--wait=false")


@pytest.mark.parametrize("in_place", [False, True], ids=["solver", "in place"])
def test_a_challenge_is_answered_for_a_first_certificate_and_for_its_renewal(cluster, in_place):
    name = "edited" if in_place else "solved"
    host = f"{name}.example"

    def own(*routes):
        return ingress(
            name, [*routes, (host, "/", "Prefix", "shop")], tls=[(name, [host])], annotations=PUBLIC
        )

    cluster.apply(web_server("shop", "shop"), backend("shop"), own())
    for version in (1, 2):
        token = f"{name}-{version}"
        cluster.apply(web_server(token, "proof", path=CHALLENGES + token), backend(token, "NodePort"))
        cluster.apply(own(challenge(host, token, token)) if in_place else solver(host, token, token))
        [address] = addresses(cluster, "ingress", name)
        eventually(
            lambda address=address, token=token: visit(address, host, CHALLENGES + token) == "proof",
            "the challenge",
        )
        assert visit(address, host) == (503 if version == 1 else f"https://{host}/")

        if in_place:
            cluster.apply(own())
        else:
            cluster.kubectl("delete", "ingress", f"cm-acme-http-solver-{token}")
        cluster.kubectl("delete", f"deployment/{token}", f"service/{token}")
        cluster.apply((issued := pair(host, version)).secret(name))
        eventually(
            lambda address=address, issued=issued: certificate(address, host) == issued.der, "the certificate"
        )
        eventually(
            lambda address=address, token=token: (
                visit(address, host, CHALLENGES + token) == f"https://{host}{CHALLENGES}{token}"
            ),
            "the redirect",
        )
    assert len([each for each in ingress_balancers(cluster) if "_default_" in each["name"]]) == 1
    cluster.kubectl("delete", "ingress", name)


def test_a_grpc_call_reaches_a_tls_backend(cluster):
    host, front = "rpc.example", pair("rpc.example")
    grpc_echo.start(cluster, "rpc", pair("inside.example"))
    port = {"port": 80, "targetPort": grpc_echo.PORT, "appProtocol": "grpcs"}
    cluster.apply(front.secret("rpc"), service("rpc", [port], type="NodePort", selector={"app": "rpc"}))
    cluster.apply(
        ingress("rpc", [(host, "/Echo", "Prefix", "rpc")], tls=[("rpc", [host])], annotations=PUBLIC)
    )
    [address] = addresses(cluster, "ingress", "rpc")
    eventually(lambda: certificate(address, host) == front.der, "port 443")
    assert grpc_echo.call(address, host, front.root.public_bytes(Encoding.PEM), b"hello") == [b"hello"] * 2
    cluster.kubectl("delete", "ingress/rpc", "pod/rpc")


@pytest.mark.parametrize("members", ["nodes", "pods"])
def test_both_addresses_of_a_dual_stack_service_answer_only_its_source_ranges(cluster, members):
    ranges = [f"{FRIEND}/32", f"{IPV6_FRIEND}/128"]
    both = {
        "ipFamilyPolicy": "RequireDualStack",
        "ipFamilies": ["IPv6", "IPv4"],
        "loadBalancerSourceRanges": ranges,
    }
    manifest = backend("shop", "LoadBalancer", annotations={"moorage/members": members}, **both)
    manifest["metadata"]["name"] = "both"
    cluster.apply(manifest)
    ipv6, ipv4 = addresses(cluster, "service", "both")
    assert ipaddress.ip_address(ipv6) in ipaddress.ip_network(IPV6_RANGE)
    eventually(
        lambda: {"/" in each["name"] for each in cluster.members("both")} == {members == "pods"},
        "its members",
    )
    for address, friend, stranger in ((ipv4, FRIEND, STRANGER), (ipv6, IPV6_FRIEND, IPV6_STRANGER)):
        eventually(lambda address=address, friend=friend: answer(address, source=friend) == "shop", address)
        assert not connects(address, 80, stranger)


def test_a_pod_reaches_one_on_another_node_over_ipv6(cluster):
    cluster.start_pod("client", cluster.node("control-plane-1"))
    cluster.apply(
        backend("shop") | {"metadata": {"name": "six"}, "spec": backend("shop", ipFamilies=["IPv6"])["spec"]},
    )
    address = cluster.get("service", "six")["spec"]["clusterIP"]
    eventually(
        lambda: cluster.execute("client", f"timeout 5 wget -qO- http://[{address}]") == "shop", "the Service"
    )


def test_no_request_fails_while_a_deployment_behind_pod_members_rolls_three_times(cluster):
    deployment = web_server("app", "app", readinessGates=[{"conditionType": "moorage/service-ready"}])
    deployment["spec"] |= {"replicas": 2, "strategy": {"rollingUpdate": {"maxSurge": 2, "maxUnavailable": 0}}}
    pod = deployment["spec"]["template"]["spec"]
    pod["terminationGracePeriodSeconds"] = 21
    pod["containers"][0]["lifecycle"] = {"preStop": {"sleep": {"seconds": 20}}}
    cluster.apply(backend("app", "LoadBalancer", allocateLoadBalancerNodePorts=False), deployment)
    [address] = addresses(cluster, "service", "app")
    cluster.kubectl("rollout", "status", "deployment/app", "--timeout=300s")
    traffic.await_only(address, "app")

    def pods():
        return {
            f"default/{each['metadata']['name']}"
            for each in cluster.get("pods", "--selector=app=app")["items"]
        }

    first = pods()
    cluster.project.delay(5)
    cluster.project.forget_calls()
    with no_failed_visit(address, {"app.example": "app"}):
        for _ in range(3):
            cluster.kubectl("rollout", "restart", "deployment/app")
            cluster.kubectl("rollout", "status", "deployment/app", "--timeout=300s")
        eventually(lambda: len(pods()) == 2, "the old Pods to be gone")
    cluster.project.delay(0)
    print(f"three rollouts took {cluster.project.cycles()} cycles")
    assert {each["name"] for each in cluster.members("app")} == pods() and pods().isdisjoint(first)


def test_delete_leaves_nothing_in_the_cloud(cluster):
    cluster.ingress_controller.kill()
    cluster.run("delete", "--yes")
    assert cluster.project.leftovers() == []
