"""OCCM itself hands a cluster to Moorage and takes it back, on the real services."""

import contextlib
import json
import os
import re
import socket
import subprocess

import pytest

from moorage.frontends.shared.controller import flags
from moorage.frontends.shared.controller.options import described
from tests.fakes.kube import service
from tests.harness import takeover
from tests.harness.e2e import eventually, warnings
from tests.harness.services import INTERNAL, noted

BINARY = os.environ.get("MOORAGE_UPSTREAM_OCCM")
pytestmark = pytest.mark.skipif(not BINARY, reason="MOORAGE_UPSTREAM_OCCM does not name OCCM's binary")

SETTINGS = """
manage-security-groups=true
[Metadata]
search-order=configDrive  # OCCM only checks this key; even so, it is given no metadata service to ask
"""
MARKING = re.compile(r"PUT /v2\.0/((lbaas/loadbalancers|security-groups)/[^/]+|floatingips/[^/]+/tags)")


def test_every_flag_of_occm_is_accepted():
    usage = subprocess.run([BINARY, "--help"], env={}, capture_output=True, text=True, check=True).stdout
    theirs = set(re.findall(r"^ {2,6}(?:-\w, )?--([a-z0-9-]+)", usage, re.M)) - {"help", "version"}
    assert "cluster-name" in theirs
    assert theirs <= {*described(), *flags.IGNORED_SWITCHES, *flags.IGNORED_WITH_VALUE}


@contextlib.contextmanager
def occm(arguments, log):
    """With no environment, it has no proxy and no cloud but those of its arguments, which open no port."""
    with log.open("wb") as output:
        child = subprocess.Popen([BINARY, *arguments], env={}, cwd=log.parent, stdout=output, stderr=output)
    try:
        yield
        assert child.poll() is None
    finally:
        child.kill()
        child.wait()
        print(f"--- OCCM\n{log.read_text()[-20_000:]}")


def create_services(kube, prefix, **of_guest):
    """Between them, they use most annotations. Returns their names."""
    tuned = noted(
        enable_health_monitor="true",
        health_monitor_delay="7",
        health_monitor_timeout="4",
        health_monitor_max_retries="2",
        health_monitor_max_retries_down="5",
        connection_limit="500",
        lb_method="LEAST_CONNECTIONS",
        timeout_client_data="60000",
        timeout_member_connect="6000",
        timeout_member_data="70000",
        timeout_tcp_inspect="10",
        node_selector="kubernetes.io/hostname=node-1",
    )
    local = {"externalTrafficPolicy": "Local", "sessionAffinity": "ClientIP"}
    ranges = {"loadBalancerSourceRanges": ["127.0.0.0/8", "192.0.2.7/24"]}
    patient = noted(timeout_client_data="900000", timeout_member_data="900000")
    made = [
        service(f"{prefix}-plain", annotations=patient),
        service(
            f"{prefix}-internal",
            [80, (53, "UDP")],
            annotations={INTERNAL: "true", **tuned},
            **local,
            **ranges,
        ),
    ]
    kube.apply(*made)
    names = [each["metadata"]["name"] for each in made]
    for name in names:
        takeover.address(kube, name)
    id = takeover.get_service(kube, names[0])["metadata"]["annotations"][takeover.ID]
    names.append(f"{prefix}-guest")
    kube.apply(service(names[-1], [81], annotations=noted(load_balancer_id=id, **of_guest)))
    assert takeover.address(kube, names[-1]) == takeover.address(kube, names[0])
    return names


def state(project, kube):
    """Every id, and all that Kubernetes says of addresses and Nodes."""
    octavia, neutron = project.api.octavia, project.api.neutron
    found = [
        row for kind in ("listeners", "pools", "healthmonitors") for row in octavia.get(f"/{kind}")[kind]
    ]
    found += [member for row in found for member in row.get("members", ())]
    found += neutron.get("/security-group-rules", project_id=project.id)["security_group_rules"]
    return {
        "ids": sorted([*project.leftovers(), *(row["id"] for row in found)]),
        "routes": sorted(map(str, neutron.get(f"/routers/{project.router_id}")["router"]["routes"])),
        "services": {
            each["metadata"]["name"]: (each["status"]["loadBalancer"], each["metadata"].get("finalizers"))
            for each in kube.api.get("/api/v1/services")["items"]
        },
        "nodes": {
            each["metadata"]["name"]: (each["spec"], each["metadata"]["labels"], each["status"]["addresses"])
            for each in kube.api.get("/api/v1/nodes")["items"]
        },
    }


def written(project):
    return [f"{call.method} {call.path}" for call in project.writes()]


def ensured(log, names):
    """Whether OCCM has finished each of these since it last began it."""
    said = re.findall(r'object="default/([^"]+)".* reason="(Ensur\w+)LoadBalancer"', log.read_text())
    return all(dict(said).get(name) == "Ensured" for name in names)


@pytest.mark.sandbox
@pytest.mark.timeout(1800)  # OCCM does one thing at a time
def test_moorage_takes_over_from_occm_and_occm_takes_it_all_back(project, kube, moorage, backends, tmp_path):
    project.carry_traffic()
    takeover.configure(project, f"{SETTINGS}[Route]\nrouter-id={project.router_id}")
    kubeconfig = takeover.occm_account(kube, tmp_path / "kubeconfig")
    arguments = [*takeover.occm_flags(project, kubeconfig, lease=30), f"--cluster-cidr={takeover.POD_RANGE}"]
    first_log, second_log = tmp_path / "before.log", tmp_path / "after.log"

    with occm(arguments, first_log):
        first = takeover.join(project, kube, "10.244.1.0/24")
        theirs = create_services(kube, "their", x_forwarded_for="true")
        eventually(lambda: ensured(first_log, theirs))
        project.settle()
        before = state(project, kube)
        balancers = [row["id"] for row in project.api.octavia.get("/loadbalancers")["loadbalancers"]]
        assert len(balancers) == 2

        project.forget_calls()
        planning = moorage("plan", *arguments, "-o", "json")
        assert planning.wait() == 2
        plan = json.loads(planning.stdout)
        services = [owner for owner in plan["owners"] if owner["owner"].startswith("Service")]
        assert [(each["takeover"], each["address_kept"], each["notices"]) for each in services] == [
            (True, True, [])
        ] * 3
        assert {step["action"] for owner in plan["owners"] for step in owner["steps"]} == {"update"}
        assert plan["cycles"] == 2

        backends.serve(
            "plain", [first], takeover.get_service(kube, theirs[0])["spec"]["ports"][0]["nodePort"]
        )
        visitor = socket.create_connection((takeover.address(kube, theirs[0]), project.port(80)))
        visitor.sendall(b"GET / HTTP/1.1\r\n")
        controller = moorage("controller", *arguments)
        eventually(lambda: "standing by" in controller.output)
        assert written(project) == []

    with visitor:
        takeover.await_ready(kube, *theirs)
        project.settle()
        visitor.sendall(b"\r\n")
        assert visitor.recv(12) == b"HTTP/1.1 200"
    assert state(project, kube) == before
    assert all(map(MARKING.fullmatch, written(project))), written(project)
    cycles = [call.path.rpartition("/")[2] for call in project.writes() if call.is_cycle]
    assert sorted(cycles) == sorted(balancers)

    adopted = set(project.leftovers())
    takeover.join(project, kube, "10.244.2.0/24")
    ours = create_services(kube, "our", proxy_protocol="v2")
    takeover.await_ready(kube, *ours)
    before = state(project, kube)
    assert controller.stop() == 0 and "forbidden" not in controller.output.lower()

    project.forget_calls()
    with occm(arguments, second_log):
        eventually(lambda: ensured(second_log, theirs + ours))
        after, writes = state(project, kube), written(project)
        for name in ours:
            takeover.delete_services(kube, name)
    left = set(project.leftovers()) - adopted
    assert moorage("gc", *arguments, "--min-age=0s", "--yes").wait() == 0

    assert after == before
    # OCCM spells out 0.0.0.0/0 on those listeners of ours that have no source ranges.
    assert [each.rpartition("/")[0] for each in writes] == ["PUT /v2.0/lbaas/listeners"] * 2
    assert re.findall(r"^[EF]\d{4} .*", second_log.read_text(), re.M) == [] and warnings(kube) == []
    assert [line.split()[::2] for line in left] == [["port", "moorage-vip"]] * 2
    assert set(project.leftovers()) == adopted
