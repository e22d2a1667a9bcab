"""`moorage sandbox`, as a user runs it."""

import subprocess
import sys

import pytest

from moorage.sandbox.folder import Folder
from moorage.sandbox.inside import pids
from moorage.support.errors import UserError
from tests.harness.e2e import eventually
from tests.harness.sandbox import Sandbox


@pytest.mark.sandbox
def test_a_sandbox_comes_up_takes_faults_and_goes_down_in_a_folder_with_an_odd_name(moorage, tmp_path):
    path = tmp_path / "it's $HOME 100%"
    Folder(path).tie_to_this_process()

    def run(*arguments):
        process = moorage("sandbox", *arguments, "--dir", path)
        assert process.wait(timeout=500) == 0, process.output
        return process.stdout

    run("up", "--delay", "0")
    sandbox = Sandbox(path)
    script = (
        run("env") + 'kubectl get nodes -o name; openstack network list -f value -c Name; ls "$CLOUD_CONFIG"'
    )
    shell = subprocess.run(["sh", "-ec", script], env={"PATH": "/bin", "HOME": tmp_path}, capture_output=True)
    expected = {"node/node-1", "node/node-2", "node/node-3", "demo", "public", str(sandbox.demo.cloud_conf)}
    assert set(shell.stdout.decode().splitlines()) == expected, shell.stderr

    inside = moorage("sandbox", "run", "--dir", path, "--", "kubectl", "get", "node", "node-1", "-o", "name")
    assert (inside.wait(), inside.stdout) == (0, "node/node-1\n"), inside.stderr

    demo, octavia = sandbox.demo, sandbox.demo.login().octavia
    pools = [{"name": "web", "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}]
    made = octavia.post("/loadbalancers", {"loadbalancer": {"vip_subnet_id": demo.subnet_id, "pools": pools}})
    demo.settle()
    members = f"/pools/{made['loadbalancer']['pools'][0]['id']}/members"
    for name in ("pool-error", "no-reader", "delete-500"):
        run("fault", name)
    on = [line.split()[0] for line in run("fault").splitlines() if line.split()[1] == "on"]
    assert on == ["delete-500", "pool-error", "no-reader"]
    assert "is immutable" in octavia.request("PUT", members, {"members": []}).body["faultstring"]
    assert (
        octavia.request("DELETE", f"/loadbalancers/{made['loadbalancer']['id']}?cascade=true").status == 500
    )
    demo.settle()
    assert demo.leftovers() == []
    assert " on " not in run("fault", "--clear")

    processes = [pids.living(record) for record in path.glob("run/*.pid")]
    run("down")
    assert len(processes) == 8 and all(processes)
    assert not any(map(pids.identity, processes))
    assert not path.exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["up"], "holds something other than a sandbox"),
        (["down"], "holds something other than a sandbox"),
        (["env"], "no sandbox is running"),
        (["run"], "give the command to run"),
        (["fault", "gremlins"], "there is no fault called 'gremlins'; there are busy, "),
    ],
)
def test_a_mistake_gets_one_message_and_destroys_nothing(moorage, tmp_path, arguments, complaint):
    (tmp_path / "thesis.txt").write_text("years of work")
    process = moorage("sandbox", *arguments, "--dir", tmp_path)

    assert process.wait() == 1
    [message] = process.stderr.splitlines()
    assert complaint in message
    assert (tmp_path / "thesis.txt").exists()


def test_machines_without_root_are_refused_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    with pytest.raises(UserError, match="a sandbox with machines needs root"):
        Sandbox.up(tmp_path / "state", machines=True)
    assert not (tmp_path / "state").exists()


def test_a_process_that_has_since_got_a_recorded_pid_is_left_alone(tmp_path):
    folder = Folder(tmp_path)
    folder.create()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as bystander:
        (tmp_path / "run/etcd.pid").write_text(f"{bystander.pid} another-boot/1")
        folder.remove()
        assert bystander.poll() is None


def test_a_service_that_fails_to_start_is_reported_with_the_end_of_its_log(tmp_path):
    folder = Folder(tmp_path)
    folder.create()
    folder.spawn("neutron", ["/bin/sh", "-c", "echo no database >&2"], {})
    with pytest.raises(UserError, match=r"(?s)neutron did not start.*no database"):
        folder.wait_until("nova", lambda: False)


def test_a_tied_sandbox_goes_down_when_its_owner_is_killed(tmp_path):
    owner = """
import os, pathlib, sys
from moorage.sandbox.folder import Folder
folder = Folder(pathlib.Path(sys.argv[1]))
folder.create()
folder.spawn("sleeper", ["/bin/sleep", "600"], {})
folder.tie_to_this_process()
print(folder.pid("sleeper"), flush=True)
os.kill(os.getpid(), 9)
"""
    sleeper = int(
        subprocess.run([sys.executable, "-c", owner, tmp_path / "state"], capture_output=True).stdout
    )
    eventually(lambda: not (tmp_path / "state").exists())
    assert pids.identity(sleeper) is None
