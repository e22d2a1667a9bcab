"""What every cluster must do, whatever its Pod network and its load balancer provider are.

Each check leaves what it has made, so that the cluster's deletion has that to remove.
"""

import contextlib
import ipaddress
import threading

from moorage.sandbox.layout import EXTERNAL_RANGE
from tests.harness.e2e import eventually
from tests.harness.machines.cluster import FRIEND, STRANGER, answer, connects

REQUESTS = 20  # with two members taken in turn or at random, one that fails is as good as sure to be met


@contextlib.contextmanager
def repeating(action, pause):
    """Calls `action` again and again meanwhile, in a thread."""
    ended = threading.Event()

    def repeat():
        while not ended.wait(pause):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def pods_reach_each_other(cluster, client_node, web_node):
    """Starts the Pods `client` and `web`, which the other checks use."""
    cluster.start_pod("client", client_node)
    cluster.start_pod("web", web_node)
    cluster.expose("inside", "web")
    eventually(lambda: cluster.execute("client", "timeout 5 wget -qO- http://inside") == "web", "the Service")
    # A Pod's requests leave the cluster from its Node's address, or the port's security would drop them.
    assert '"v3' in cluster.execute("client", f"timeout 20 wget -qO- {cluster.project.auth_url}")


def floating_ip_reaches_a_pod(cluster, provider):
    cluster.expose("public", "web", type="LoadBalancer")
    address = cluster.published("public")
    assert ipaddress.ip_address(address) in ipaddress.ip_network(EXTERNAL_RANGE)
    assert [each["provider"] for each in cluster.balancers("public")] == [provider]
    await_only(address, "web")


def source_ranges_keep_strangers_out(cluster):
    cluster.expose("guarded", "web", type="LoadBalancer", loadBalancerSourceRanges=[f"{FRIEND}/32"])
    address = cluster.published("guarded")
    await_only(address, "web")
    assert not connects(address, 80, STRANGER)
    assert answer(cluster.published("public"), source=STRANGER) == "web"


def local_policy_reaches_only_nodes_with_a_pod(cluster, **spec):
    """A Node without a Pod drops the request. So both must be members, and no request may fail."""
    cluster.expose("local", "web", type="LoadBalancer", externalTrafficPolicy="Local", **spec)
    address = cluster.published("local")
    eventually(lambda: len(cluster.members("local")) == 2, "both workers to be members")
    await_only(address, "web")


def deletion_leaves_nothing(cluster):
    project = cluster.project
    servers = project.api.nova.get("/servers")["servers"]
    assert servers and cluster.balancers("public")
    cluster.run("delete", "--yes")
    assert project.leftovers() == []
    credentials = project.api.keystone.get(f"/users/{project.user_id}/application_credentials")
    assert credentials["application_credentials"] == []
    assert not any((cluster.sandbox.path / "servers" / server["id"]).exists() for server in servers)


def await_only(address, expected):
    """Monitors take a while to find out which members serve."""
    eventually(lambda: all(answer(address) == expected for _ in range(REQUESTS)), f"{address} to serve")
