"""Whatever ends a sandbox with machines, the host is left as it was."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from moorage.sandbox.inside import cgroups, pids
from tests import ROOT
from tests.harness.e2e import eventually

pytestmark = pytest.mark.machines


# A run of tests with a sandbox of its own, which has a machine and an amphora when it is killed.
VICTIM = """
import os, pathlib, time
from tests.harness.machines.servers import boot

def test_until_killed(sandbox, project):
    id, _ = boot(project, "victim", "")
    project.api.octavia.post("/loadbalancers", {"loadbalancer": {"vip_subnet_id": project.subnet_id}})
    project.settle()
    console = sandbox.path / "servers" / id / "console.log"
    while not (console.exists() and b"multi-user.target" in console.read_bytes()):
        time.sleep(0.2)
    pathlib.Path(os.environ["REPORT"]).symlink_to(sandbox.path)
    time.sleep(600)
"""


def members(group):
    return {int(pid) for procs in group[0].rglob("cgroup.procs") for pid in procs.read_text().split()}


def program(pid):
    with contextlib.suppress(OSError):  # it has ended
        return Path(f"/proc/{pid}/comm").read_text().strip()


def loop_devices(folder):
    files = Path("/sys/block").glob("loop*/loop/backing_file")
    return [file for file in files if folder.name in file.read_text()]


def test_nothing_is_left_on_the_host_after_sigkill_of_the_tests(tmp_path):
    """A namespace lasts only while a process or a mount refers to it, so those two stand for namespaces too."""
    (tmp_path / "test_victim.py").write_text(VICTIM)
    report, mounts = tmp_path / "sandbox", Path("/proc/self/mounts").read_text()
    command = [sys.executable, "-m", "pytest", "-p", "tests.harness.fixtures", "--machines", tmp_path]
    environment = {**os.environ, "REPORT": str(report), "MOORAGE_SANDBOX": ""}
    with subprocess.Popen(command, cwd=ROOT, env=environment) as tests:
        try:
            eventually(
                lambda: report.exists() or tests.poll() is not None, "its machine to boot", timeout=500
            )
            folder = report.resolve(strict=True)
            group = cgroups.recorded(folder)
            processes = {pid: identity for pid in members(group) if (identity := pids.identity(pid))}
            assert "systemd" in map(program, processes)
            assert len(loop_devices(folder)) == 1
        finally:
            tests.kill()

    eventually(lambda: not folder.exists(), "the sandbox to be taken down")
    assert [pid for pid, identity in processes.items() if pids.identity(pid) == identity] == []
    assert [each for each in group if each.exists()] == []
    assert Path("/proc/self/mounts").read_text() == mounts
    eventually(lambda: not loop_devices(folder), "the machine's disk to be unmounted")
