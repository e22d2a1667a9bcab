"""The command with its state in real Swift and in a real S3 server, beside real OpenStack."""

import hashlib
import json
import os
import random
import subprocess
import sys

import msgspec
import pyrage
import pytest

from moorage.clients.objects.s3_login import S3Login
from moorage.frontends.cluster.state.folder import StateFolder
from moorage.frontends.shared.backups import job
from moorage.sandbox.faults import WRITES, FaultRule
from tests.harness import s3
from tests.harness.cluster.keys import PUBLIC_KEY
from tests.harness.e2e import eventually

pytestmark = [pytest.mark.sandbox, pytest.mark.long, pytest.mark.timeout(1200)]

NAME = "my-cluster.k8s.local"
# As on kOps's page for getting started on OpenStack, but for a range and a provider that this sandbox has.
GETTING_STARTED = """
    --cloud openstack --zones nova --network-cidr 127.250.0.0/24 --image blank --control-plane-count=3 --node-count=1
    --node-size small --control-plane-size small --etcd-storage-type __DEFAULT__ --api-loadbalancer-type public
    --topology private --bastion --ssh-public-key id_rsa.pub --networking calico --os-ext-net public
    --os-kubelet-ignore-az=true --os-octavia=true --os-dns-servers=192.0.2.8,192.0.2.4 --os-octavia-provider amphora
"""


@pytest.fixture(scope="module")
def sandbox(full_sandbox):
    return full_sandbox


@pytest.fixture(params=["swift", "s3"])
def store(request, tmp_path_factory):
    """The variables that name the store."""
    if request.param == "swift":
        yield {"KOPS_STATE_STORE": "swift://state/team"}
        return
    with s3.serving(tmp_path_factory.mktemp("s3")) as login:
        yield {"KOPS_STATE_STORE": f"s3://{s3.BUCKET}/team", **login}


def test_two_operators_share_a_cluster_and_one_is_killed_while_it_holds_the_lock(
    project, store, moorage, tmp_path
):
    def start(*arguments, **more):
        return moorage("cluster", *arguments, "--name", NAME, env={**environment, **more})

    def run(*arguments, code=0, **more):
        process = start(*arguments, **more)
        assert process.wait(600) == code, process.output
        return process.output

    project.delay(0)
    environment = {**project.environment(), **store, "XDG_CONFIG_HOME": tmp_path, "XDG_STATE_HOME": tmp_path}
    (tmp_path / "id_rsa.pub").write_text(PUBLIC_KEY)
    plan = run("create", *GETTING_STARTED.split())
    assert "encrypted with a new key" in plan and "+ create volume control-plane-3" in plan
    run("edit", "--set=controlPlane.count=1", "--set=ssh.bastion=false", "--set=nodeGroups.nodes.count=0")
    colleague = {
        "XDG_CONFIG_HOME": tmp_path / "empty",
        "MOORAGE_STATE_KEY": (tmp_path / "moorage/state.key").read_text(),
    }

    project.add_rule(FaultRule(name="hold", methods=WRITES, path="/routers$", effect=True, action="hold"))
    first = start("update", "--yes", "--wait=0")
    eventually(project.holding, "the router's create")
    second = start("update", "--yes", "--wait=0", **colleague)
    eventually(lambda: f"(process {first.pid})" in second.output, "the second to be told of the first")
    first.kill()
    project.clear_faults("hold")
    assert second.wait(600) == 0, second.output
    kinds = [line.split()[0] for line in project.leftovers()]
    assert [kinds.count(kind) for kind in ("network", "router", "loadbalancer", "server", "volume")] == [
        1
    ] * 5
    assert "Nothing to change in the cloud" in run("update")

    project.forget_calls()
    wrong = str(pyrage.x25519.Identity.generate())
    assert "is not the one that opens" in run("delete", "--yes", code=1, MOORAGE_STATE_KEY=wrong)
    assert project.writes() == []

    run("move-state", f"--to={tmp_path / 'local'}", "--yes")
    assert f"has moved; use --state {tmp_path / 'local'}" in run("kubeconfig", code=1)
    record = StateFolder(tmp_path / "local", NAME).record()
    run("move-state", f"--state={tmp_path / 'local'}", f"--to={store['KOPS_STATE_STORE']}", "--yes")
    the_cronjobs_program_stores_a_backup(project, store, record, tmp_path)
    assert run("backup", "--list").endswith("-1.34.3-scheduled\n")
    assert "The backup is whole" in run("restore")
    listing = moorage("cluster", "get", "-o", "json", env=environment)
    assert listing.wait() == 0 and [each["phase"] for each in json.loads(listing.stdout)] == ["created"]

    run("delete", "--yes")
    assert project.leftovers() == []
    listing = moorage("cluster", "get", "-o", "json", env=environment)
    assert (listing.wait(), listing.stdout) == (0, "[]\n")


def the_cronjobs_program_stores_a_backup(project, store, record, folder):
    login = S3Login.of(store) if "S3_ENDPOINT" in store else None
    destination = job.Destination("state", f"team/moorage/{NAME}/", record.backup_recipient(), 90, login)
    data = random.Random(0).randbytes(12 * 2**20)  # more than one part of an upload
    files = {
        "destination.json": msgspec.json.encode(destination),
        "cloud.conf": project.cloud_conf.read_bytes(),
        "kube-apiserver.yaml": b"    image: registry.invalid/kube-apiserver:v1.34.3\n",
        "etcd.db": data + hashlib.sha256(data).digest(),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    subprocess.run(
        [sys.executable, "-m", job.__name__, *files], cwd=folder, env={"PATH": os.defpath}, check=True
    )
