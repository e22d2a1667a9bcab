"""OCCM's account and command line on a real API server, waits for its Services and Nodes, and local ports."""

import contextlib
import http.client
import socket
import ssl

from tests.fakes.kube import OCCM_RULES
from tests.harness.e2e import eventually

ID = "loadbalancer.openstack.org/load-balancer-id"
POD_RANGE = "10.244.0.0/16"  # only stored: the sandbox routes nothing
_GROUPS = {"leases": "coordination.k8s.io"}  # all else is in the core group
_RBAC = "/apis/rbac.authorization.k8s.io/v1"


def kubeconfig_of(kube, path, account, namespace="kube-system"):
    token = kube.api.post(f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token", {})
    return kube.write_kubeconfig(path, token["status"]["token"])


def occm_account(kube, path):
    """Returns a kubeconfig with the rights that OCCM's manifests give."""
    name = "cloud-controller-manager"
    named = {"metadata": {"name": name}}
    rules = [
        {"apiGroups": [_GROUPS.get(each, "")], "resources": [each], "verbs": [*verbs]}
        for each, verbs in OCCM_RULES.items()
    ]
    account = {"kind": "ServiceAccount", "namespace": "kube-system", "name": name}
    kube.api.post("/api/v1/namespaces/kube-system/serviceaccounts", named)
    kube.api.post(f"{_RBAC}/clusterroles", named | {"rules": rules})
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [account]}
    kube.api.post(f"{_RBAC}/clusterrolebindings", named | binding)
    return kubeconfig_of(kube, path, name)


def occm_flags(project, kubeconfig, lease=600):
    """Returns the flags of OCCM's DaemonSet, those that a Pod would not need, and a Lease of this many seconds."""
    return [
        "--v=1",
        "--cluster-name=kubernetes",
        f"--cloud-config={project.cloud_conf}",
        "--cloud-provider=openstack",
        "--use-service-account-credentials=false",
        "--bind-address=127.0.0.1",
        f"--kubeconfig={kubeconfig}",
        "--secure-port=0",
        "--webhook-bind-address=127.0.0.1",
        "--webhook-secure-port=0",
        f"--leader-elect-lease-duration={lease}s",
        f"--leader-elect-renew-deadline={lease - 1}s",
        "--leader-elect-retry-period=300ms",
    ]


def configure(project, text):
    """Appends to cloud.conf, which ends inside [LoadBalancer]."""
    project.cloud_conf.write_text(f"{project.cloud_conf.read_text()}{text}\n")


def get_service(kube, name):
    return kube.api.get(f"/api/v1/namespaces/default/services/{name}")


def address(kube, name):
    """Waits until a Service's address is published, and returns it."""
    ingress = eventually(
        lambda: get_service(kube, name)["status"]["loadBalancer"]["ingress"], f"{name}'s address"
    )
    return ingress[0]["ip"]


def await_ready(kube, *names):
    """Waits until Moorage itself has found these Services in order."""
    for name in names:
        eventually(
            lambda name=name: (
                [c["status"] for c in get_service(kube, name)["status"]["conditions"]] == ["True"]
            ),
            f"{name} to be ready",
        )


def delete_services(kube, *names):
    for name in names:
        kube.api.delete(f"/api/v1/namespaces/default/services/{name}")
    path = "/api/v1/namespaces/default/services"
    eventually(
        lambda: not any(s["metadata"]["name"] in names for s in kube.api.get(path)["items"]), "deletion"
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def served(port, path):
    """(status, text) from a controller's own port, or None while it does not listen."""
    connection = http.client.HTTPSConnection("127.0.0.1", port, context=ssl._create_unverified_context())
    with contextlib.closing(connection), contextlib.suppress(ConnectionRefusedError):
        connection.request("GET", path)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def join(project, kube, pod_cidr):
    """Adds a server and its Node, and waits until a controller has initialised it and routed its Pods' range."""
    (node,) = project.add_nodes(kube, 1, servers=True, initialized=False)
    path = f"/api/v1/nodes/{node.name}"
    eventually(
        lambda: not kube.api.get(path)["spec"].get("taints") and kube.api.get(path)["status"]["addresses"]
    )
    kube.api.patch(path, {"spec": {"podCIDR": pod_cidr, "podCIDRs": [pod_cidr]}})
    eventually(
        lambda: "RouteCreated" in [each["reason"] for each in kube.api.get(path)["status"]["conditions"]]
    )
    return node
