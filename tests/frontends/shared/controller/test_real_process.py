"""Real processes and signals, on a real API server, with no more rights than OCCM has."""

import json
import signal
import subprocess
import sys
import time

import pytest

from moorage.sandbox.install import program
from tests.fakes.kube import OCCM_RULES
from tests.harness.e2e import eventually
from tests.harness.takeover import free_port, served

pytestmark = pytest.mark.sandbox

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cloud-controller-manager"
SHORT = ["--leader-elect-lease-duration=3s", "--leader-elect-renew-deadline=2s"]
LONG = ["--leader-elect-lease-duration=600s", "--leader-elect-renew-deadline=300s"]
REPLICA = """
import asyncio, logging, sys
from moorage.frontends.shared.controller import flags, process
from moorage.clients.kube.objects import SERVICES

async def work(running):
    running.informers.of(SERVICES)
    await running.informers.synced()
    logging.getLogger("moorage.test").info("working")
    await asyncio.Event().wait()

asyncio.run(process.serve(flags.parse(sys.argv[1:]), work))
"""


@pytest.fixture
def start(kube, tmp_path):
    """Starts a program with OCCM's account; `.log` is the path of its output."""
    rbac, named = "/apis/rbac.authorization.k8s.io/v1", {"metadata": {"name": "occm"}}
    rules = [
        {"apiGroups": ["*"], "resources": [name], "verbs": [*verbs]} for name, verbs in OCCM_RULES.items()
    ]
    account = {"kind": "ServiceAccount", "namespace": "default", "name": "default"}
    kube.api.post(f"{rbac}/clusterroles", named | {"rules": rules})
    binding = {"roleRef": {"kind": "ClusterRole", "name": "occm"}, "subjects": [account]}
    kube.api.post(f"{rbac}/clusterrolebindings", named | binding)
    token = kube.api.post("/api/v1/namespaces/default/serviceaccounts/default/token", {})["status"]["token"]
    kubeconfig = kube.write_kubeconfig(tmp_path / "kubeconfig", token)
    common = [f"--kubeconfig={kubeconfig}", "--secure-port=0", "--leader-elect-retry-period=200ms"]
    children = []

    def start(*command, more=()):
        log = tmp_path / f"{len(children)}.log"
        with log.open("w") as output:
            children.append(
                subprocess.Popen([*command, *common, *more], stdout=output, stderr=output, env={})
            )
        children[-1].log = log
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.wait()
        print(child.log.read_text())


def says(child, text):
    eventually(lambda: text in child.log.read_text(), text)


def test_client_go_and_we_exclude_each_other_and_hand_over_both_ways(kube, start):
    ours = start(sys.executable, "-c", REPLICA, *LONG, "--logging-format=json")
    says(ours, "working")
    theirs = start(
        program("kube-controller-manager"),
        *SHORT,
        "--leader-elect-resource-name=cloud-controller-manager",
        "--controllers=ttl-controller",
        "--v=4",
    )
    says(theirs, "has not yet expired")
    ours.send_signal(signal.SIGTERM)
    assert ours.wait(60) == 0
    assert json.loads(ours.log.read_text().splitlines()[-1])["message"] == "stopped"
    says(theirs, "acquired lease")

    port = free_port()
    ours = start(
        sys.executable, "-c", REPLICA, *LONG, more=["--bind-address=127.0.0.1", f"--secure-port={port}"]
    )
    says(ours, "standing by")
    assert served(port, "/readyz") == (200, "ok")
    assert "working" not in ours.log.read_text()
    theirs.kill()
    says(ours, "working")
    assert 'leader_election_master_status{name="cloud-controller-manager"} 1.0' in served(port, "/metrics")[1]
    ours.send_signal(signal.SIGINT)
    assert ours.wait(60) == 0
    assert not kube.api.get(LEASE)["spec"].get("holderIdentity")


def test_a_leader_frozen_past_its_deadline_exits_when_it_wakes(start):
    leader = start(sys.executable, "-c", REPLICA, *SHORT)
    says(leader, "leading")
    leader.send_signal(signal.SIGSTOP)
    time.sleep(2.1)  # nobody takes the Lease, so only its own clock can tell it
    leader.send_signal(signal.SIGCONT)
    assert leader.wait(60) == 1
    assert "lost the Lease kube-system/cloud-controller-manager" in leader.log.read_text()
