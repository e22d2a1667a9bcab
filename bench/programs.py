"""The programs that are compared, and what the kernel says of them while they run."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from tests.harness.openstack.certificates import Authority
from tests.harness.takeover import free_port

MOORAGE_COMMAND = (str(Path(sys.executable).with_name("moorage")),)
WORKERS = 100  # what "raised" means: one for each Service or resource of the timed cases


@dataclass(frozen=True)
class Tool:
    """A program to measure, with its default concurrency or a `raised` one."""

    key: str
    label: str
    variable: str = ""  # holds the path of its binary; empty for Moorage
    raised: bool = False

    @property
    def command(self):
        """The command that starts it, or None if its binary was not given."""
        if not self.variable:
            return MOORAGE_COMMAND
        path = os.environ.get(self.variable)
        return (str(Path(path).resolve()),) if path else None

    def version(self):
        """What the Go linker recorded: a release, or else the day of the source. Empty if neither."""
        if not self.variable:
            return ""
        binary = Path(self.command[0]).read_bytes()
        if release := re.search(rb"\nmod\t\S+\t(v[0-9.]+)\t", binary):
            return release[1].decode()
        day = re.search(rb"\nbuild\tvcs\.time=([0-9-]{10})", binary)
        return f"the source of {day[1].decode()}" if day else ""

    def with_workers(self):
        return replace(self, key=f"{self.key}-raised", label=f"{self.label}, raised", raised=True)


MOORAGE = Tool("moorage", "Moorage")
OCCM = Tool("occm", "OCCM", "MOORAGE_UPSTREAM_OCCM")
INGRESS = Tool("octavia-ingress", "octavia-ingress-controller", "MOORAGE_UPSTREAM_INGRESS")
OCCM_RAISED = OCCM.with_workers()
CAPO = Tool("capo", "CAPO", "MOORAGE_UPSTREAM_CAPO")
PROVIDER = Tool("provider", "terraform-provider-openstack", "MOORAGE_UPSTREAM_TERRAFORM_PROVIDER")


def service_controller(tool, cloud_conf, kubeconfig, command=None):
    """Returns the command of a Service controller. `command` stands in for Moorage's."""
    flags = [f"--cloud-config={cloud_conf}", f"--kubeconfig={kubeconfig}", "--controllers=service"]
    if tool is MOORAGE:
        return [*(command or tool.command), "controller", *flags, *_on_loopback()]
    flags += ["--cloud-provider=openstack", "--secure-port=0", "--webhook-secure-port=0"]
    if tool.raised:
        flags += [f"--concurrent-service-syncs={WORKERS}", "--kube-api-qps=1000", "--kube-api-burst=1000"]
    return [*tool.command, *flags]


def ingress_controller(tool, config):
    """Returns the command of an Ingress controller. The upstream one has no port and no setting for its concurrency."""
    own = ["controller", "--controllers=ingress", *_on_loopback()] if not tool.variable else []
    return [*tool.command, *own, f"--config={config}"]


def cluster_api_provider(tool, kubeconfig, folder):
    """Returns the command of an infrastructure provider. CAPO's webhook cannot be turned off, and needs a key."""
    if tool is MOORAGE:
        flags = ["--controllers=cluster-api", f"--kubeconfig={kubeconfig}", "--webhook-port=0"]
        return [*tool.command, "controller", *flags, *_on_loopback()]
    shutil.copy(Authority(folder).issue("webhook").rename(folder / "tls.crt"), folder / "tls.key")
    flags = [f"--kubeconfig={kubeconfig}", f"--webhook-cert-dir={folder}", f"--webhook-port={free_port()}"]
    flags += ["--health-addr=0", "--diagnostics-address=0"]
    flags += [
        f"--skip-crd-migration-phases={each}" for each in ("StorageVersionMigration", "CleanupManagedFields")
    ]
    if tool.raised:
        flags += [f"--openstack{kind}-concurrency={WORKERS}" for kind in ("cluster", "machine")]
        flags += ["--kube-api-qps=1000", "--kube-api-burst=1000"]
    return [*tool.command, *flags]


def _on_loopback():
    return ["--bind-address=127.0.0.1", f"--secure-port={free_port()}"]


class Program:
    """A running command. It sees none of the user's clouds, clusters or proxies."""

    def __init__(self, command, log, environment=None):
        self.log = log
        self._stopped = False
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                command,
                env={"PATH": os.defpath, "HOME": str(log.parent), **(environment or {})},
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.pid = self._child.pid

    def running(self):
        """Returns whether it still runs, and raises if it has failed."""
        if self._stopped:
            return False
        if code := self._child.poll():
            tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
            raise RuntimeError(f"{self._child.args[0]} ended with code {code}:\n{tail}")
        return code is None

    def cpu_seconds(self):
        return cpu_seconds(self.pid)

    def children(self):
        """Returns the pids of its children, except those that were just forked and still show the parent's memory."""
        found = []
        for path in Path(f"/proc/{self.pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):  # threads come and go
                own = Path(f"/proc/{self.pid}/exe").readlink()
                found += [
                    pid for pid in path.read_text().split() if Path(f"/proc/{pid}/exe").readlink() != own
                ]
        return found

    def stop(self):
        self._stopped = True
        self._child.terminate()
        try:
            self._child.wait(30)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()


def cpu_seconds(pid):
    """The CPU time that a process has had so far; 0 if it has ended."""
    with contextlib.suppress(OSError):
        user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    return 0


def peak_megabytes(pid):
    """The most resident memory that a process has had so far; 0 if it has ended."""
    with contextlib.suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return round(int(found[1]) * 1024 / 1e6)
    return 0
