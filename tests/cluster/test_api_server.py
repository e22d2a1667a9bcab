"""The program against a real API server and etcd, started from its own user data. The cloud is the model."""

import asyncio
import base64
import json
import os
import time

import pytest

from moorage.cluster import etcd, tokens
from moorage.cluster.kubernetes import Container, Pod, PodSpec
from moorage.cluster.spec import LOCAL_IMAGE
from tests.cluster import tools
from tests.cluster.control_plane import ControlPlane, free_port
from tests.cluster.site import NAME, files_in, pod
from tests.e2e.support import eventually
from tests.fakecloud.server import serve


@pytest.mark.sandbox
async def test_a_real_api_server_accepts_the_kubeconfig_the_tokens_and_a_drain(moorage, tmp_path):
    def cluster(*arguments, code=0):
        process = moorage("cluster", *arguments, env=environment)
        assert code is None or process.wait() == code, process.output
        return process

    def story():
        cluster("create", NAME, "--os-ext-net=own", "--yes", "--wait=0")
        admin = tmp_path / "admin.kubeconfig"
        admin.write_text(cluster("kubeconfig", NAME).stdout)
        files = files_in(user_data(cloud, "control-plane-1-a-example-com"))
        with ControlPlane(tmp_path / "machine") as machine:
            machine.start(files, cloud.rows("floatingip")[0]["floating_ip_address"])
            the_kubeconfig_and_first_token_are_accepted(machine, admin, files, cloud)
            the_cloud_controller_can_be_installed(machine, admin, files)
            a_worker_joins_with_a_new_token_and_is_drained(machine, admin, cloud, cluster)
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


def groups_of(machine, token):
    authority = f"--certificate-authority={machine.root}/etc/kubernetes/pki/ca.crt"
    who = machine.attempt(
        "/dev/null", "auth", "whoami", "-ojson", f"--server={machine.server}", authority, f"--token={token}"
    )
    return json.loads(who.stdout)["status"]["userInfo"]["groups"] if who.returncode == 0 else None


def join_token(cloud, name):
    (join,) = tools.documents(files_in(user_data(cloud, name))["kubeadm.yaml"])
    return join["discovery"]["bootstrapToken"]["token"]


def the_kubeconfig_and_first_token_are_accepted(machine, admin, files, cloud):
    # The test stands in for two phases of `kubeadm init`: this binding, and the Secret of its token.
    binding = (
        "create",
        "clusterrolebinding",
        "admins",
        "--clusterrole=cluster-admin",
        "--group=kubeadm:cluster-admins",
    )
    machine.kubectl(machine.super_admin, *binding, f"--server={machine.server}")
    token = join_token(cloud, "nodes-1-a-example-com")
    assert groups_of(machine, token) is None
    (registered,) = tools.documents(files["kubeadm.yaml"])[0]["bootstrapTokens"]
    secret = {"apiVersion": "v1", "kind": "Secret", **tokens.secret(registered["token"], time.time() + 600)}
    machine.kubectl(admin, "create", "--namespace=kube-system", "--filename=-", stdin=json.dumps(secret))
    assert tokens.GROUP in eventually(lambda: groups_of(machine, token), "the first token to be accepted")


def the_cloud_controller_can_be_installed(machine, admin, files):
    machine.kubectl(admin, "apply", "--server-side", "--filename=-", stdin=files["cloud-controller.json"])
    account = "--as=system:serviceaccount:kube-system:moorage"
    assert machine.attempt(admin, "auth", "can-i", "delete", "nodes", account).stdout == "yes\n"
    assert machine.attempt(admin, "auth", "can-i", "list", "secrets", account).stdout == "no\n"


def a_worker_joins_with_a_new_token_and_is_drained(machine, admin, cloud, cluster):
    file = machine.folder.path.parent / "state" / NAME / "cluster.yaml"
    file.write_text(file.read_text().replace(LOCAL_IMAGE, "example/moorage:2"))
    cluster("update", NAME, "--node-count=2", "--yes")
    shown = machine.kubectl(admin, "get", "daemonset/moorage", "--namespace=kube-system", "-ojson")
    (container,) = json.loads(shown)["spec"]["template"]["spec"]["containers"]
    assert (container["image"], container["command"]) == ("example/moorage:2", ["moorage", "controller"])
    name = "nodes-2-a-example-com"
    token = join_token(cloud, name)
    assert token != join_token(cloud, "nodes-1-a-example-com")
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

    shrinking = cluster("update", NAME, "--node-count=1", "--yes", code=None)
    eventually(lambda: "disruption budget" in shrinking.stdout, "the eviction to be refused")
    assert name in servers(cloud)
    machine.kubectl(admin, "delete", "pdb/web")
    assert shrinking.wait() == 0, shrinking.output
    assert name not in servers(cloud)
    assert machine.kubectl(admin, "get", "nodes,pods", "-oname") == ""


def etcdctl_removes_a_member(machine, admin):
    beside = Pod(spec=PodSpec("control-plane-1-a-example-com", (Container("etcd:3"),)))

    def etcdctl(*arguments):
        return tools.run(
            *machine.localised(etcd.etcdctl_pod(beside, arguments)["spec"]["containers"][0]["command"])
        )

    manifest = {"apiVersion": "v1", "kind": "Pod", **etcd.etcdctl_pod(beside, etcd.LIST)}
    machine.kubectl(admin, "create", "--filename=-", stdin=json.dumps(manifest))
    etcdctl("member", "add", "joining", "--learner", f"--peer-urls=https://127.0.0.1:{free_port()}")
    voter, learner = sorted(etcd.members_in(etcdctl(*etcd.LIST)), key=lambda member: member.learner)
    assert (voter.name, learner.name, learner.learner) == (beside.spec.node_name, "", True)
    etcdctl(*etcd.removal(learner))
    assert etcd.members_in(etcdctl(*etcd.LIST)) == [voter]
