"""The program against a real API server and etcd, started from its own user data. The cloud is the model."""

import asyncio
import base64
import json
import os
import socket
import ssl
import urllib.request

import pytest
import yaml

from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.controller import daemonset
from moorage.frontends.cluster.kube import etcd, etcdctl
from moorage.frontends.cluster.kube.pods import Container, Pod, PodSpec
from moorage.frontends.cluster.settings.spec import Spec
from moorage.frontends.cluster.state import tokens
from moorage.plan import compare
from tests.fakes.cloud.server import serve
from tests.harness.cluster import tools
from tests.harness.cluster.control_plane import ControlPlane
from tests.harness.cluster.guests import files_in, pod
from tests.harness.cluster.site import NAME
from tests.harness.e2e import eventually
from tests.harness.takeover import free_port

WORKER = "nodes-1-a-example-com"


@pytest.mark.sandbox
async def test_a_real_api_server_accepts_the_kubeconfig_the_tokens_and_a_drain(moorage, tmp_path):
    def cluster(*arguments, code=0):
        process = moorage("cluster", *arguments, env=environment)
        assert code is None or process.wait() == code, process.output
        return process

    def story():
        cluster("create", NAME, "--os-ext-net=own", "--control-plane-count=3", "--yes", "--wait=0")
        admin = tmp_path / "admin.kubeconfig"
        admin.write_text(cluster("kubeconfig", NAME).stdout)
        files = files_in(user_data(cloud, "control-plane-1-a-example-com"))
        with ControlPlane(tmp_path / "machine") as machine:
            machine.start(files, cloud.rows("floatingip")[0]["floating_ip_address"])
            the_kubeconfig_and_first_token_are_accepted(machine, admin, cloud)
            a_kubelet_gets_its_certificate_with_the_token(machine, admin, cloud)
            kubeadm_finds_the_cluster_and_prepares_a_second_control_plane(machine, cloud)
            the_cloud_controller_initialises_a_node(machine, admin, files, cloud, moorage, cluster)
            a_worker_joins_with_a_new_token_and_is_drained(machine, admin, cloud, cluster)
            the_monitor_needs_no_login(machine)
            etcdctl_removes_a_member(machine, admin)

    async with serve("amphora", cycle=0, boot=0, latency=0) as cloud:
        cloud.add_external_network("own", f"127.1.{os.getpid() % 256}.0/24")  # the API's port is fixed
        project = cloud.project()
        (tmp_path / "clouds.yaml").write_text(project.clouds_yaml())
        environment = {
            "OS_CLIENT_CONFIG_FILE": tmp_path / "clouds.yaml",
            "OS_CLOUD": project.name,
            "MOORAGE_STATE": tmp_path / "state",
        }
        await asyncio.to_thread(story)


def servers(cloud):
    return {row["name"]: row for row in cloud.rows("server")}


def user_data(cloud, name):
    return base64.b64decode(servers(cloud)[name].private["user_data"]).decode()


def as_bearer(machine, token, *arguments, stdin=""):
    authority = f"--certificate-authority={machine.root}/etc/kubernetes/pki/ca.crt"
    login = (f"--server={machine.server}", authority, f"--token={token}")
    return machine.attempt("/dev/null", *arguments, *login, stdin=stdin)


def groups_of(machine, token):
    who = as_bearer(machine, token, "auth", "whoami", "-ojson")
    return json.loads(who.stdout)["status"]["userInfo"]["groups"] if who.returncode == 0 else None


def join_token(cloud, name):
    (join,) = tools.documents(files_in(user_data(cloud, name))["kubeadm.yaml"])
    return join["discovery"]["bootstrapToken"]["token"]


def the_kubeconfig_and_first_token_are_accepted(machine, admin, cloud):
    token = join_token(cloud, WORKER)
    machine.kubeadm(machine.root, "init phase upload-config all")
    assert groups_of(machine, token) is None
    assert token not in machine.kubeadm(machine.root, "init phase bootstrap-token --skip-token-print")
    assert tokens.GROUP in eventually(lambda: groups_of(machine, token), "the first token to be accepted")
    assert machine.kubectl(admin, "auth", "can-i", "*", "*") == "yes\n"


def a_kubelet_gets_its_certificate_with_the_token(machine, admin, cloud):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", os.devnull)
    request = tools.run("openssl", "req", "-new", *key, "-subj", f"/O=system:nodes/CN=system:node:{WORKER}")
    asked = {
        "apiVersion": "certificates.k8s.io/v1",
        "kind": "CertificateSigningRequest",
        "metadata": {"name": "worker"},
        "spec": {
            "request": base64.b64encode(request.encode()).decode(),
            "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
            "usages": ["digital signature", "client auth"],
        },
    }
    create = ("create", "--validate=false", "--filename=-")
    sent = as_bearer(machine, join_token(cloud, WORKER), *create, stdin=json.dumps(asked))
    assert sent.returncode == 0, sent.stderr
    issued = ("get", "csr/worker", "-ojsonpath={.status.certificate}")
    eventually(lambda: machine.kubectl(admin, *issued), "the kubelet's certificate")


def kubeadm_finds_the_cluster_and_prepares_a_second_control_plane(machine, cloud):
    root = machine.folder.path / "second"
    machine.receive(files_in(user_data(cloud, "control-plane-2-a-example-com")), root)
    machine.kubeadm(root, "join phase control-plane-prepare all")
    assert machine.kubectl(root / "etc/kubernetes/admin.conf", "auth", "can-i", "*", "*") == "yes\n"
    assert (
        "--cloud-provider=external"
        in (root / "etc/kubernetes/manifests/kube-controller-manager.yaml").read_text()
    )


def the_cloud_controller_initialises_a_node(machine, admin, files, cloud, moorage, cluster):
    """It runs with its manifest's arguments, account and cloud.conf."""
    machine.kubectl(admin, "apply", "--server-side", "--filename=-", stdin=files["cloud-controller.json"])
    token = machine.kubectl(admin, "create", "token", "moorage", "--namespace=kube-system").strip()
    assert as_bearer(machine, token, "auth", "can-i", "list", "secrets").stdout == "no\n"
    login = yaml.safe_load(admin.read_text())
    login["users"][0]["user"] = {"token": token}
    (kubeconfig := machine.folder.path / "account").write_text(json.dumps(login))
    secret = json.loads(files["cloud-controller.json"])["items"][0]
    cluster("update", NAME, "--yes", "--wait=0")
    daemons = daemon_set(machine, admin)
    # What the API server's defaults add must not look like drift.
    wanted = daemonset.build(Spec(name=NAME), builder.cluster_id(NAME))
    assert compare.covers(wanted["spec"], daemons["spec"])
    (machine.folder.path / "cloud.conf").write_text(secret["stringData"]["cloud.conf"])
    (container,) = daemons["spec"]["template"]["spec"]["containers"]
    arguments, port = (
        [each.replace("/etc/moorage", str(machine.folder.path)) for each in container["args"]],
        free_port(),
    )

    taint = {"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"}
    registered = {"providerID": f"openstack:///{servers(cloud)[WORKER]['id']}", "taints": [taint]}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": WORKER}, "spec": registered}
    machine.kubectl(admin, "create", "--filename=-", stdin=json.dumps(node))
    machine.kubectl(admin, "create", "service", "loadbalancer", "web", "--tcp=80")
    running = moorage(
        *container["command"][3:], *arguments, f"--kubeconfig={kubeconfig}", f"--secure-port={port}"
    )

    address = ("get", "service/web", "-ojsonpath={.status.loadBalancer.ingress[0].ip}")
    eventually(lambda: machine.kubectl(admin, *address), "the Service's address")
    eventually(
        lambda: taint["key"] not in machine.kubectl(admin, "get", "nodes", "-ojson"), "the Node's start"
    )
    probe = container["livenessProbe"]["httpGet"]
    unverified = urllib.request.HTTPSHandler(context=ssl._create_unverified_context())  # as the kubelet does
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), unverified)
    assert opener.open(f"{probe['scheme']}://{probe['host']}:{port}{probe['path']}", timeout=60).status == 200
    assert (running.stop(), "forbidden" in running.output) == (0, False), running.output
    machine.kubectl(admin, "delete", f"node/{WORKER}")


def daemon_set(machine, admin):
    return json.loads(machine.kubectl(admin, "get", "daemonset/moorage", "--namespace=kube-system", "-ojson"))


def a_worker_joins_with_a_new_token_and_is_drained(machine, admin, cloud, cluster):
    cluster("update", NAME, "--node-count=2", "--controller-image=example/moorage:2", "--yes", "--wait=0")
    wanted = daemon_set(machine, admin)["spec"]["template"]["spec"]
    assert "initContainers" not in wanted
    (container,) = wanted["containers"]
    assert (container["image"], container["command"]) == ("example/moorage:2", ["moorage", "controller"])
    name = "nodes-2-a-example-com"
    token = join_token(cloud, name)
    assert token != join_token(cloud, WORKER)
    assert tokens.GROUP in groups_of(machine, token)

    web = pod("web", name, labels={"app": "web"})
    web["spec"]["terminationGracePeriodSeconds"] = 0  # there is no kubelet to end it
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    items = [
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}},
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "web"},
            "spec": budget,
        },
        web,
    ]
    machine.kubectl(admin, "create", "--filename=-", stdin="\n".join(map(json.dumps, items)))
    machine.kubectl(
        admin, "patch", "pod/web", "--subresource=status", "-p", json.dumps({"status": web["status"]})
    )
    counted = {"observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1}
    machine.kubectl(admin, "patch", "pdb/web", "--subresource=status", "-p", json.dumps({"status": counted}))

    shrinking = cluster("update", NAME, "--node-count=1", "--yes", "--wait=0", code=None)
    eventually(lambda: "disruption budget" in shrinking.stdout, "the eviction to be refused")
    assert name in servers(cloud)
    machine.kubectl(admin, "delete", "pdb/web")
    assert shrinking.wait() == 0, shrinking.output
    assert name not in servers(cloud)
    assert machine.kubectl(admin, "get", "nodes,pods", "-oname") == ""


def the_monitor_needs_no_login(machine):
    """HAProxy asks in HTTP/1.0, with no Host."""
    host, port = machine.server.removeprefix("https://").split(":")
    with ssl._create_unverified_context().wrap_socket(
        socket.create_connection((host, port), 60)
    ) as connection:
        connection.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
        assert connection.recv(100).split()[1] == b"200"


def etcdctl_removes_a_member(machine, admin):
    beside = Pod(
        spec=PodSpec(node_name="control-plane-1-a-example-com", containers=(Container(image="etcd:3"),))
    )

    def ask(*arguments):
        return tools.run(
            *machine.localised(etcdctl.manifest(beside, arguments)["spec"]["containers"][0]["command"])
        )

    manifest = {"apiVersion": "v1", "kind": "Pod", **etcdctl.manifest(beside, etcd.LIST)}
    machine.kubectl(admin, "create", "--filename=-", stdin=json.dumps(manifest))
    ask("member", "add", "joining", "--learner", f"--peer-urls=https://127.0.0.1:{free_port()}")
    voter, learner = sorted(etcd.members_in(ask(*etcd.LIST)), key=lambda member: member.learner)
    assert (voter.name, learner.name, learner.learner) == (beside.spec.node_name, "", True)
    assert "removed from cluster" in ask(*etcd.removal(learner))
    assert etcd.members_in(ask(*etcd.LIST)) == [voter]
    assert etcd.healthy_urls_in(ask(*etcd.HEALTH)) == set(voter.client_urls)
    assert "Leadership transferred" in ask(*etcd.handover(voter))
