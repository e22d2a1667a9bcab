"""What end-to-end tests import: a bounded wait, a cluster's Events, and the program as a user runs it."""

import json
import os
import signal
import subprocess
import sys
import time

from moorage.support.errors import UserError

DEADLINE = 180  # seconds; generous, because it only matters when a test fails
QUICK = "\n[Moorage]\nlate-arrival=1s\npoll-interval=250ms\n"


def eventually(check, what=None, timeout=DEADLINE, longest_pause=1.0):
    """Returns the first true result of `check()`. A failed assertion, lookup or kubectl means "not yet"."""
    deadline, pause = time.monotonic() + timeout, 0.1
    while True:
        cause = None
        try:
            if result := check():
                return result
        except (AssertionError, LookupError, UserError) as error:
            result = cause = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or check}; last got {result!r}") from cause
        time.sleep(pause)
        pause = min(longest_pause, pause * 1.5)


def events(kube, name=None):
    """Returns the Events of all objects, or of those with this name, without the API server's own.

    That audits cluster IPs and node ports on a timer, and warns of any Service whose allocation it finds half done.
    """
    return [
        event
        for event in kube.api.get("/api/v1/events")["items"]
        if name in (None, event["involvedObject"]["name"])
        and not event["reportingComponent"].endswith("allocator-repair-controller")
    ]


def warnings(kube, name=None):
    return [
        f"{each['reason']}: {each['message']}" for each in events(kube, name) if each["type"] == "Warning"
    ]


class Process:
    """A running `moorage` command. It sees none of the developer's own clouds, clusters or proxies."""

    def __init__(self, arguments, env, stem):
        self.arguments = [str(argument) for argument in arguments]
        self._stdout, self._stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("OS_", "KUBE")) and not name.lower().endswith("_proxy")
        }
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self._child = subprocess.Popen(
                [sys.executable, "-m", "moorage", *self.arguments],
                env={
                    **inherited,
                    "PYTHONUNBUFFERED": "1",
                    **{name: str(value) for name, value in env.items()},
                },
                cwd=stem.parent,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        self.pid = self._child.pid

    def __repr__(self):
        return f"moorage {' '.join(self.arguments)}"

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def returncode(self):
        """None while it runs."""
        return self._child.poll()

    def wait(self, timeout=DEADLINE):
        """Returns the exit code."""
        return self._child.wait(timeout)

    def signal(self, number):
        self._child.send_signal(number)

    def stop(self):
        """Sends SIGTERM and returns the exit code."""
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()


class Cluster:
    """Runs the Service controller between a real API server and a project of the sandbox, and looks at both."""

    def __init__(self, project, kube, moorage):
        self.project, self.kube, self._moorage = project, kube, moorage
        self.octavia = project.api.octavia

    def configure(self, text=""):
        """Adds `text` to `[LoadBalancer]` in the project's cloud.conf, and shortens the controller's waits."""
        with self.project.cloud_conf.open("a") as file:
            file.write(f"\n[LoadBalancer]\n{text}{QUICK}")

    def start(self, *flags):
        return self._moorage(
            "controller",
            f"--cloud-config={self.project.cloud_conf}",
            f"--kubeconfig={self.kube.kubeconfig}",
            "--controllers=service",
            "--leader-elect=false",
            "--secure-port=0",
            *flags,
        )

    def get(self, name, namespace="default"):
        reply = self.kube.api.request("GET", f"/api/v1/namespaces/{namespace}/services/{name}")
        return reply.body if reply.status == 200 else None

    def says(self, reason, name, namespace="default"):
        """Waits until the Service's condition has this reason, and returns its message."""

        def conditions():
            return [
                each for each in self.get(name, namespace)["status"]["conditions"] if each["reason"] == reason
            ]

        return eventually(conditions, f"{name} to say {reason}")[0]["message"]

    def replace_nodes(self):
        """Adds a Node and deletes all others. Returns its address."""
        old = [each["metadata"]["name"] for each in self.kube.api.get("/api/v1/nodes")["items"]]
        [new] = self.project.add_nodes(self.kube, 1)
        self.kube.kubectl("delete", "node", *old)
        return new.address

    def member_addresses(self):
        """Returns those of all the project's pools, as a set."""
        return {member["address"] for pool in self.listed("pools") for member in self.members(pool)}

    def patch(self, name, patch):
        self.kube.kubectl("patch", "service", name, "--type=merge", "-p", json.dumps(patch))

    def address(self, name):
        return eventually(
            lambda: self.get(name)["status"]["loadBalancer"]["ingress"][0]["ip"], f"{name}'s address"
        )

    def delete(self, *names):
        self.kube.kubectl("delete", "service", *names, "--timeout=170s")

    def warnings(self, name):
        return warnings(self.kube, name)

    def warned(self, name, text):
        return eventually(
            lambda: [each for each in self.warnings(name) if text in each], f"an Event with {text!r}"
        )

    def listed(self, plural, **filters):
        return self.octavia.get(f"/{plural}", **filters)[plural]

    def members(self, pool):
        return self.octavia.get(f"/pools/{pool['id']}/members")["members"]

    def resync(self, times=2):
        """Waits until the controller has listed the pools that many more times."""

        def lists():
            return sum(call.method == "GET" and call.path.endswith("/pools") for call in self.project.calls())

        before = lists()
        eventually(lambda: lists() >= before + times, "resyncs")
