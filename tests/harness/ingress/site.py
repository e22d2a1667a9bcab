"""Ingresses on the sandbox: a real API server, real OpenStack, and real requests through HAProxy."""

import contextlib
import itertools
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from cryptography.hazmat.primitives.serialization import Encoding

from moorage.sandbox.traffic import visit
from tests.harness.e2e import events, eventually
from tests.harness.ingress.manifests import node_port_service

INGRESSES = "/apis/networking.k8s.io/v1/namespaces/default/ingresses"
CORE = "/api/v1/namespaces/default"
PATIENCE = 600  # seconds; Octavia needs much CPU for a load balancer with many routes


class Site:
    def __init__(self, project, kube, backends, moorage):
        if not project.layout.haproxy:
            pytest.skip("haproxy is not installed")
        project.carry_traffic()
        self.project, self.kube, self._backends, self._moorage = project, kube, backends, moorage
        self.octavia = project.api.octavia
        self.nodes = project.add_nodes(kube, 1)

    def add_services(self, *names):
        """Each has the port 80, which is called `tcp-80`, and answers with its own name."""
        for name in names:
            made = self.kube.api.post(f"{CORE}/services", node_port_service(name))
            self._backends.serve(name, self.nodes, made["spec"]["ports"][0]["nodePort"])

    def apply(self, manifest):
        path = INGRESSES if manifest["kind"] == "Ingress" else f"{CORE}/secrets"
        if self.kube.api.request("POST", path, manifest).status != 201:
            self.kube.api.patch(f"{path}/{manifest['metadata']['name']}", manifest)

    def start(self, settings=""):
        """With cloud.conf, to whose [LoadBalancer] section `settings` are added."""
        with self.project.cloud_conf.open("a") as file:
            file.write(f"{settings}\n[Moorage]\npoll-interval=250ms\n")
        files = f"--cloud-config={self.project.cloud_conf}", f"--kubeconfig={self.kube.kubeconfig}"
        return self.run("controller", *files, "--controllers=ingress")

    def run(self, command, *flags):
        return self._moorage(command, *flags, "--leader-elect=false", "--secure-port=0")

    def write_upstream_file(self, path):
        """The file of octavia-ingress-controller."""
        project = self.project
        login = {key.replace("_", "-"): value for key, value in project.auth.items()}
        octavia = {"subnet-id": project.subnet_id, "floating-network-id": project.external_network_id}
        content = {
            "cluster-name": "shop",
            "kubernetes": {"kubeconfig": str(self.kube.kubeconfig)},
            "openstack": {"auth-url": project.auth_url, **login},
            "octavia": {**octavia, "manage-security-groups": True},
        }
        path.write_text(yaml.safe_dump(content))
        return path

    def get(self, name):
        reply = self.kube.api.request("GET", f"{INGRESSES}/{name}")
        return reply.body if reply.status == 200 else None

    def address(self, name):
        return eventually(lambda: self.get(name)["status"]["loadBalancer"]["ingress"][0]["ip"], "an address")

    def delete(self, name):
        self.kube.api.delete(f"{INGRESSES}/{name}")
        eventually(lambda: not self.get(name), f"{name} to go")

    def events(self, name, reason="", text="", source="moorage"):
        """How many there have been."""
        return sum(
            each.get("count", 1)
            for each in events(self.kube, name)
            if reason in ("", each["reason"])
            and text in each["message"]
            and each["source"]["component"] == source
        )

    def await_event(self, name, reason="", text="", beyond=0, source="moorage"):
        eventually(
            lambda: self.events(name, reason, text, source) > beyond, f"an Event {reason} {text}", PATIENCE
        )

    @contextlib.contextmanager
    def updating(self, name):
        """Counts calls from its start, and ends when Moorage says that the Ingress is as asked."""
        before = self.events(name, "Updated")
        self.project.forget_calls()
        yield
        self.await_event(name, "Updated", beyond=before)

    def listed(self, plural, **filters):
        return self.octavia.get(f"/{plural}", **filters)[plural]

    def visit(self, address, path, host, tls=False):
        return visit(address, self.project.port(443 if tls else 80), path, host=host, tls=tls)

    def reached(self, *request):
        """A backend's name, or else the status."""
        answer = self.visit(*request)
        return answer.seen.get("name", answer.status)


def trusting(*pairs):
    """A client that knows only their roots, and so needs the whole chain."""
    return ssl.create_default_context(cadata=b"".join(each.root.public_bytes(Encoding.DER) for each in pairs))


@contextlib.contextmanager
def watching(look):
    """Calls `look` from before the block until after it. Gives a list that then holds its results, without repeats."""
    seen, done = [look()], threading.Event()

    def keep_looking():
        while not done.wait(0.1):
            seen.append(look())

    with ThreadPoolExecutor(1) as thread:
        looking = thread.submit(keep_looking)
        try:
            yield seen
        finally:
            done.set()
    looking.result()
    seen[:] = [result for result, _ in itertools.groupby([*seen, look()])]
