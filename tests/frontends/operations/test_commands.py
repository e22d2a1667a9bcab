"""The four commands as a user runs them."""

import json
import socket

import pytest

from moorage.cli.main import application
from moorage.support.errors import UserError
from tests.fakes.kube import service
from tests.harness.e2e import eventually


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gc --min-age 5", "--min-age must be a duration with a unit"),
        ("gc --scope prod", "12 letters and digits"),
        ("gc --scope aaaaaaaaaaaa --cluster-id prod", "not both"),
        ("gc --list-scopes --yes", "deletes nothing"),
        ("gc --cluster-id= --cluster-is-gone --yes", "needs --cluster-id or --scope"),
        ("adopt --yes", "--from-cluster-id or --from-scope"),
        ("plan --yes", "unknown flag '--yes'"),
    ],
)
def test_a_slip_in_the_flags_is_refused_before_anything_is_read(arguments, message):
    with pytest.raises(UserError, match=message):
        application()(arguments.split(), exit_on_error=False)


@pytest.mark.sandbox
def test_a_service_is_planned_shown_adopted_after_a_restore_and_collected(project, kube, moorage, tmp_path):
    project.add_nodes(kube, 2)
    conf = tmp_path / "cloud.conf"
    conf.write_text(project.cloud_conf.read_text() + "create-monitor=true\nmanage-security-groups=true\n")
    flags = [
        "--cloud-config",
        conf,
        "--kubeconfig",
        kube.kubeconfig,
        "--controllers=service",
        "--resync-period=2s",
    ]

    def run(*arguments, code=0):
        process = moorage(arguments[0], *flags, *arguments[1:])
        assert process.wait() == code, process.output
        assert "Traceback" not in process.output and project.auth["password"] not in process.output
        return process

    def web():
        return kube.api.get("/api/v1/namespaces/default/services/web")

    def address():
        return web()["status"]["loadBalancer"]["ingress"][0]["ip"]

    def control(cluster_id):
        return moorage(
            "controller", *flags, "--cluster-id", cluster_id, "--secure-port=0", "--leader-elect=false"
        )

    def lose_it():
        kube.kubectl("patch", "service", "web", "-p", '{"metadata": {"finalizers": null}}')
        kube.kubectl("delete", "service", "web")

    kube.apply(service("web", [80], annotations={"loadbalancer.openstack.org/keep-floatingip": "true"}))
    project.forget_calls()
    assert "with 1 listener, 1 pool, 2 members" in run("plan", code=2).stdout
    assert not [call for call in project.writes() if call.service != "keystone"]

    controller = control("old")
    published = eventually(address)
    eventually(lambda: web()["status"]["conditions"][0]["status"] == "True")
    controller.kill()
    before, backup = sorted(each.split()[1] for each in project.leftovers()), web()["metadata"]["annotations"]
    lose_it()
    kube.apply(service("web", [80], annotations=backup))

    controller = control("new")
    eventually(lambda: web()["status"]["conditions"][0]["reason"] == "NeedsAdoption")
    moved = run("adopt", "--cluster-id=new", "--from-cluster-id", "old", "--yes", "-o", "json")
    assert [each["result"] for each in json.loads(moved.stdout)["owners"]] == ["moved"]
    assert moved.stderr.count("request_id=req-") == 7
    assert eventually(address) == published
    eventually(lambda: web()["status"]["conditions"][0]["status"] == "True")
    controller.kill()
    shown = run("status", "--cluster-id=new").stdout
    assert f"Service default/web {published} Ready" in shown and shown.count("member node-") == 2
    assert sorted(each.split()[1] for each in project.leftovers()) == before

    lose_it()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"--master=https://127.0.0.1:{closed.getsockname()[1]}"
        (message,) = run("gc", dead, "--cluster-id=new", "--yes", code=1).output.splitlines()
        assert "cannot list services" in message and "--cluster-is-gone" in message
        gone = ["--cluster-is-gone", "--ignore-signs-of-life", "--min-age=0"]
        assert "1 deleted" in run("gc", dead, "--cluster-id=new", "--yes", *gone).stdout
    (kept,) = project.leftovers()
    assert kept.startswith("floatingip")
