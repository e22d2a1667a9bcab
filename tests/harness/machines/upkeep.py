"""A cluster with an application under steady requests, for tests of upgrades and restores."""

import contextlib
import json
import time

from tests.harness.e2e import eventually
from tests.harness.machines.cluster import answer
from tests.harness.machines.probe import ApiProbe
from tests.harness.machines.traffic import repeating

PAUSE = 0.1  # seconds between requests


def deploy(cluster):
    """Starts two replicas as they would be run in production, and returns their Service's address."""
    labels = {"app": "shop"}
    container = {
        "name": "web",
        "image": "busybox:1",
        "command": ["sh", "-c", "echo shop >/tmp/index.html && exec httpd -f -p 8080 -h /tmp"],
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 2},
        "lifecycle": {"preStop": {"exec": {"command": ["sleep", "5"]}}},
    }
    pod = {
        "metadata": {"labels": labels},
        "spec": {"terminationGracePeriodSeconds": 7, "containers": [container]},
    }
    selector, metadata = {"matchLabels": labels}, {"name": "shop"}
    for api_version, kind, spec in (
        ("apps/v1", "Deployment", {"replicas": 2, "selector": selector, "template": pod}),
        ("policy/v1", "PodDisruptionBudget", {"maxUnavailable": 1, "selector": selector}),
    ):
        cluster.apply({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    cluster.expose("shop", "shop", type="LoadBalancer")
    cluster.kubectl("rollout", "status", "deployment/shop", "--timeout=300s")
    address = cluster.published("shop")
    eventually(lambda: all(answer(address) == "shop" for _ in range(20)), "the Service")
    return address


@contextlib.contextmanager
def no_failed_request(address):
    """Sends requests over new connections meanwhile, and asserts that each was answered."""
    results = []
    with repeating(
        lambda: results.append((time.strftime("%X"), answer(address), time.strftime("%X"))), PAUSE
    ):
        yield
    failed = [each for each in results if each[1] != "shop"]
    print(f"{len(failed)} of {len(results)} requests to the Service failed: {failed}")
    assert results and not failed


@contextlib.contextmanager
def under_load(cluster, address):
    with no_failed_request(address), ApiProbe(cluster) as probe:
        yield probe
    print(probe.summary())


def versions(cluster):
    """Returns those of all kubelets, API servers and kube-proxies."""
    kubelets = {
        node["status"]["nodeInfo"]["kubeletVersion"].partition("-")[0]
        for node in cluster.get("nodes")["items"]
    }
    pods = cluster.get("pods", "--namespace=kube-system")["items"]
    images = {
        pod["spec"]["containers"][0]["image"] for pod in pods if not pod["metadata"].get("deletionTimestamp")
    }
    return kubelets | {
        each.rpartition(":")[2] for each in images if "/kube-proxy:" in each or "/kube-apiserver:" in each
    }


def validation(cluster, wait="5m"):
    return json.loads(cluster.run("validate", "--output=json", f"--wait={wait}"))


def servers(cluster):
    return {each["name"]: each["id"] for each in cluster.project.api.nova.get("/servers")["servers"]}


def counts(cluster):
    """Returns how many resources of each kind the project has."""
    kinds = [line.split()[0] for line in cluster.project.leftovers()]
    return {kind: kinds.count(kind) for kind in kinds}
