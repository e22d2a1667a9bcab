"""The command on real Keystone, Neutron, Octavia, Nova and Cinder, behind a gateway that refuses trailing slashes."""

import base64
import json
import shutil
import signal
from collections import Counter

import pytest

from moorage.sandbox.faults import WRITES, FaultRule
from tests.harness.cluster.forked import Forked
from tests.harness.cluster.guests import files_in
from tests.harness.e2e import eventually

A, B = "a.example.com", "b.a.example.com"
CREATE = ("--cloud=openstack", "--network-cidr=127.250.0.0/24", "--wait=0", "--node-volume-size=12")
CREDENTIALS = "/application_credentials"
WHOLE = {
    **dict.fromkeys(("network", "subnet", "router", "loadbalancer", "floatingip", "credential", "volume"), 1),
    **dict.fromkeys(("security_group", "server_group", "server"), 2),
    "port": 4,  # two servers, the router and the virtual IP
}


class Operator:
    def __init__(self, project, folder):
        self.project, self.folder, self.state = project, folder, folder / "state"
        # With one request at a time, no write can pass the one that is held.
        self.serial = folder / "serial.conf"
        self.serial.write_text(project.cloud_conf.read_text() + "\n[Moorage]\nmax-requests = 1\n")

    def start(self, arguments, conf):
        self.project.forget_calls()
        place = (f"--state={self.state}", f"--cloud-config={conf}")
        return Forked(["cluster", *arguments, *place], self.folder / "output")

    def run(self, *arguments):
        with self.start(arguments, self.project.cloud_conf) as process:
            assert process.wait(600) == 0, process.output
        assert [call for call in self.project.calls() if call.fault] == []
        return process.output

    def refusal(self, *arguments):
        """Returns the output of a command that has to fail without a write."""
        with self.start(arguments, self.project.cloud_conf) as process:
            assert (process.wait(600), self.writes()) == (1, []), process.output
        return process.output

    def writes(self):
        return [
            call
            for call in self.project.calls()
            if call.is_write or (call.method in WRITES and CREDENTIALS in call.path)
        ]

    def held(self):
        user = self.project.user_id
        credentials = self.project.api.keystone.get(f"/users/{user}{CREDENTIALS}")[CREDENTIALS[1:]]
        return {*self.project.leftovers(), *(f"credential {each['id']}" for each in credentials)}

    def kill_at_each_write(self, command, name, *flags):
        """Each run makes one write, and dies before the reply. Returns those, once a run has needed none."""
        writes = []
        while len(writes) < 50:
            self.project.hold_write(1)
            self.project.add_rule(
                FaultRule(
                    name="hold",
                    service="keystone",
                    methods=WRITES,
                    path=CREDENTIALS,
                    effect=True,
                    action="hold",
                )
            )
            with self.start((command, name, "--yes", *flags), self.serial) as process:
                eventually(lambda: process.wait(0) is not None or self.project.holding(), "a write", 600)
                killed = self.project.holding()
                if killed:
                    process.signal(signal.SIGKILL)
                assert process.wait() == (-signal.SIGKILL if killed else 0), process.output
            self.project.clear_faults("hold")
            made = self.writes()
            assert len(made) == killed, made
            if not killed:
                return writes
            writes += made
            self.skip_the_wait_for_late_creates(name)
        raise AssertionError(f"there is no end to the writes: {writes}")

    def skip_the_wait_for_late_creates(self, name):
        """It takes two minutes, and nothing is on its way. The sweeps on the model sit it out."""
        path = self.state / name / "ledger.json"
        ledger = json.loads(path.read_text())
        for entry in ledger.get("entries", {}).values():
            if not entry.get("id"):
                entry["until"] = 1
        path.write_text(json.dumps(ledger))


def kinds(held):
    return Counter(line.split()[0] for line in held)


def creates(writes):
    return Counter(call.path for call in writes if call.method == "POST")


@pytest.mark.sandbox
@pytest.mark.long
@pytest.mark.timeout(1800)
def test_two_clusters_are_made_and_deleted_and_one_is_killed_at_every_write(project, tmp_path):
    project.fault("trailing-slash")
    project.delay(0)
    operator = Operator(project, tmp_path)

    plan = operator.run("create", f"--name={A}", *CREATE)
    assert "+ create floating IP" in plan
    assert (operator.writes(), operator.held()) == ([], set())

    operator.run("create", A, *CREATE, "--yes")
    undisturbed, of_a = operator.writes(), operator.held()
    assert kinds(of_a) == WHOLE
    the_api_leads_to_the_control_plane(project)

    operator.run("create", A, *CREATE, "--yes")
    assert operator.writes() == []
    the_cloud_controllers_credential_works(operator)

    assert creates(operator.kill_at_each_write("create", B, *CREATE)) == creates(undisturbed)
    of_b = operator.held() - of_a
    assert kinds(of_b) == WHOLE

    names_that_the_cloud_lacks_are_refused(operator)
    shutil.copytree(operator.state / A, tmp_path / "copy")
    a_worker_is_added_in_spite_of_ctrl_c(operator)
    an_old_copy_of_the_state_is_refused(operator, tmp_path / "copy")
    shutil.rmtree(operator.state / A)
    operator.run("delete", A, "--yes")
    deletes = (
        len(operator.writes()) - 2
    )  # the added worker's server and port; its volume goes with the server
    assert operator.held() == of_b
    assert "Nothing to change" in operator.run("update", B)

    assert len(operator.kill_at_each_write("delete", B)) == deletes
    assert (operator.held(), list(operator.state.iterdir())) == (set(), [])
    print(f"killed after each of {len(undisturbed)} writes of create and {deletes} of delete")


def the_api_leads_to_the_control_plane(project):
    api = project.api
    servers = {each["name"]: each for each in api.nova.get("/servers/detail")["servers"]}
    (balancer,) = api.octavia.get("/loadbalancers")["loadbalancers"]
    (member,) = api.octavia.get(f"/pools/{balancer['pools'][0]['id']}/members")["members"]
    (floating,) = api.neutron.get("/floatingips")["floatingips"]
    assert {each["status"] for each in servers.values()} == {balancer["provisioning_status"]} == {"ACTIVE"}
    assert floating["port_id"] == balancer["vip_port_id"]
    (own,) = servers["control-plane-1-a-example-com"]["addresses"][A]
    assert (member["address"], member["protocol_port"]) == (own["addr"], 6443)


def the_cloud_controllers_credential_works(operator):
    project = operator.project
    (founder,) = project.api.nova.get("/servers", name="control-plane-1")["servers"]
    newer = {"OpenStack-API-Version": "compute 2.3"}  # from which administrators see user data
    shown = project.admin.nova.expect("GET", f"/servers/{founder['id']}", None, newer).body["server"]
    files = files_in(base64.b64decode(shown["OS-EXT-SRV-ATTR:user_data"]).decode())
    conf = operator.folder / "controller.conf"
    conf.write_text(json.loads(files["cloud-controller.json"])["items"][0]["stringData"]["cloud.conf"])
    with Forked(["doctor", f"--cloud-config={conf}"], operator.folder / "output") as doctor:
        assert doctor.wait() == 0, doctor.output


def a_worker_is_added_in_spite_of_ctrl_c(operator):
    project, before = operator.project, operator.held()
    grow = ("update", A, "--node-count=2", "--yes", "--wait=0")
    project.hold_write(4)  # the server, after the tag of the settings, the port and the volume
    with operator.start(grow, project.cloud_conf) as process:
        eventually(project.holding, "the server's create")
        process.signal(signal.SIGINT)
        assert process.wait() == 130, process.output
    assert process.output.endswith("interrupted. Running the command again carries on from here\n")
    project.clear_faults("hold")
    operator.run(*grow)
    assert (operator.writes(), kinds(operator.held() - before)) == ([], {"server": 1, "port": 1, "volume": 1})


def names_that_the_cloud_lacks_are_refused(operator):
    path = operator.state / A / "cluster.yaml"
    text = path.read_text()
    for old, new, kind in (
        ("image: blank", "image: blanc", "image"),
        ("size: small", "size: smal", "flavor"),
    ):
        path.write_text(text.replace(old, new))
        assert f"sees no such {kind}" in operator.refusal("update", A, "--yes")
    path.write_text(text)


def an_old_copy_of_the_state_is_refused(operator, copy):
    shutil.copytree(copy, operator.state / A, dirs_exist_ok=True)
    assert "knows nothing of 1 server (nodes-2" in operator.refusal("update", A, "--yes")
    assert "changed from another copy" in operator.refusal("update", A, "--node-count=3", "--yes")
