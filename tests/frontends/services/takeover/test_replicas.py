"""Real processes with OCCM's command line and rights, on the real services."""

import json
import signal

import pytest

from tests.fakes.kube import service
from tests.harness import takeover
from tests.harness.e2e import eventually

pytestmark = pytest.mark.sandbox

CREATE_OF_THE_LOAD_BALANCER = 2  # the VIP port is the first write


@pytest.fixture
def start(project, kube, moorage, tmp_path):
    project.add_nodes(kube, 1)
    kubeconfig = takeover.occm_account(kube, tmp_path / "kubeconfig")

    def start(*more, lease=600):
        flags = takeover.occm_flags(project, kubeconfig, lease)
        return moorage("controller", "/bin/openstack-cloud-controller-manager", *flags, *more)

    return start


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_standby_finishes_what_the_leader_began(project, kube, start, blow):
    project.hold_write(CREATE_OF_THE_LOAD_BALANCER)
    leader = start(lease=5)
    eventually(lambda: "leading" in leader.output)
    standby = start()
    kube.apply(service("web"))
    eventually(project.holding)
    leader.signal(blow)
    project.clear_faults()

    takeover.await_ready(kube, "web")
    leader.signal(signal.SIGCONT)  # with the reply to its create waiting to be read
    assert leader.wait() == (1 if blow == signal.SIGSTOP else -signal.SIGKILL)
    assert sorted(
        (call.method, call.path.split("/")[-1 if call.method == "POST" else -2]) for call in project.writes()
    ) == [
        ("POST", "floatingips"),
        ("POST", "loadbalancers"),
        ("POST", "ports"),
        ("PUT", "ports"),
    ]
    assert "Sent: create floating IP" in standby.output


def test_a_changed_credential_is_picked_up_and_the_process_can_be_watched(project, kube, start):
    first, port = project.application_credential(), takeover.free_port()
    project.use(first)
    process = start(f"--secure-port={port}", "--logging-format=json")
    kube.apply(service("web"))
    eventually(lambda: takeover.served(port, "/readyz") == (200, "ok"))
    assert takeover.served(port, "/healthz") == (200, "ok")
    takeover.await_ready(kube, "web")

    second = project.application_credential()
    project.use(second)
    path = f"/users/{project.user_id}/application_credentials/{first['application_credential_id']}"
    project.api.keystone.delete(path)
    eventually(lambda: "the credentials changed" in process.output)
    _, metrics = takeover.served(port, "/metrics")
    takeover.delete_services(kube, "web")
    assert process.stop() == 0

    for line in (
        'openstack_api_requests_total{request="loadbalancer_create"} 1.0',
        'moorage_owners{kind="Service",reason="",state="ready"} 1.0',
        'leader_election_master_status{name="cloud-controller-manager"} 1.0',
        "moorage_cycles_total 1.0",
    ):
        assert line in metrics
    entries = [json.loads(line) for line in process.output.splitlines()]
    writes = [entry for entry in entries if entry["message"].startswith("Sent: ")]
    assert len(writes) == len(project.writes())
    assert all(each["owner"] == "Service default/web" and each["request_id"] for each in writes)
    for credential in (first, second):
        assert credential["application_credential_secret"] not in process.output + metrics
