"""A cluster on booted machines, as its user sees it: through `moorage cluster`, kubectl and plain requests."""

import http.client
import json
import socket
import subprocess

from moorage.sandbox import install
from moorage.sandbox.layout import OUTSIDE_ADDRESSES
from tests.harness.e2e import Process, eventually

FRIEND, STRANGER = OUTSIDE_ADDRESSES  # the tests allow the first, and never the second
KOPS_FLAGS = (
    "--cloud",
    "openstack",
    "--zones",
    "nova",
    "--image",
    "debian-12",
    "--network-cidr",
    "10.0.0.0/24",
    "--yes",
)
COMMAND_TIMEOUT = 1800
PATIENCE = 5  # seconds after which a connection counts as dropped


def mirror_flags(sandbox, changes):
    """The sandbox's flags for its mirror, with other values for some."""
    words = sandbox.mirror_flags
    flags = dict(zip(words[::2], words[1::2], strict=True)) | changes
    return [word for pair in flags.items() for word in pair]


def answer(address, port=80, source=FRIEND):
    """The body of a GET over a new connection, or None if there is no reply."""
    connection = http.client.HTTPConnection(address, port, PATIENCE, (source, 0))
    try:
        connection.request("GET", "/")
        return connection.getresponse().read().decode().strip()
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()


def connects(address, port, source=FRIEND):
    """False if the packets are dropped. A refusal raises, since it shows that they were let through."""
    try:
        socket.create_connection((address, port), PATIENCE, (source, 0)).close()
    except TimeoutError:
        return False
    return True


class BootedCluster:
    def __init__(self, sandbox, name, folder, project=None):
        self.sandbox, self.name, self.folder = sandbox, name, folder
        self.project = project or sandbox.new_project()
        self.kubeconfig = folder / "kubeconfig"
        self.state = folder / "state"
        self.file = folder / "state" / name / "cluster.yaml"
        self._commands = 0

    def start(self, verb, *arguments):
        """Starts `moorage cluster VERB`, and returns its `Process`."""
        self._commands += 1
        words = ["cluster", verb, "--name", self.name, "--state", self.state, *arguments]
        environment = {**self.project.environment(), "XDG_CONFIG_HOME": self.folder}  # for the state's key
        return Process(words, environment, self.folder / f"{verb}-{self._commands}")

    def attempt(self, verb, *arguments):
        """Runs it to its end, and returns its `Process`."""
        process = self.start(verb, *arguments)
        try:
            process.wait(COMMAND_TIMEOUT)
        finally:
            process.kill()
        return process

    def run(self, verb, *arguments):
        process = self.attempt(verb, *arguments)
        assert process.returncode == 0, process.output
        return process.stdout

    def create(self, *flags):
        self.run("create", *KOPS_FLAGS, *flags)
        self.kubeconfig.write_text(self.run("kubeconfig"))

    def node(self, key):
        """The name of a Node and of its server, from one such as `nodes-1`."""
        return f"{key}-{self.name.replace('.', '-')}"

    def server(self, node):
        [server] = self.project.api.nova.get("/servers/detail", name=f"^{node}$")["servers"]
        return server

    def address(self, node, kind="fixed"):
        [addresses] = self.server(node)["addresses"].values()
        return next(each["addr"] for each in addresses if each["OS-EXT-IPS:type"] == kind)

    @property
    def api_address(self):
        url = self.kubectl("config", "view", "--output=jsonpath={.clusters[0].cluster.server}")
        return url.removeprefix("https://").partition(":")[0]

    def kubectl(self, *arguments, stdin=""):
        own = (f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'kubectl'}")
        command = [install.program("kubectl"), *own, *arguments]
        result = subprocess.run(command, input=stdin, env={}, capture_output=True, text=True, timeout=400)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def apply(self, *manifests):
        self.kubectl(
            "apply",
            "--filename=-",
            stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}),
        )

    def ready_nodes(self):
        """Those that are Ready, and that the cloud controller has initialised."""
        return {
            node["metadata"]["name"]
            for node in self.get("nodes")["items"]
            if ("Ready", "True") in ((each["type"], each["status"]) for each in node["status"]["conditions"])
            and "topology.kubernetes.io/zone" in node["metadata"]["labels"]
        }

    def start_pod(self, name, node, *, reading=()):
        """Its web server answers with its name. The Node's folders in `reading` are below its /node."""
        container = {
            "name": "web",
            "image": "busybox:1",
            "command": ["sh", "-c", "hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp"],
            "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 2},
        }
        spec = {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [container]}
        volumes = {f"node-{number}": path for number, path in enumerate(reading)}
        spec["volumes"] = [{"name": key, "hostPath": {"path": path}} for key, path in volumes.items()]
        container["volumeMounts"] = [
            {"name": key, "mountPath": f"/node{path}", "readOnly": True} for key, path in volumes.items()
        ]
        metadata = {"name": name, "labels": {"app": name}}
        self.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        self.kubectl("wait", "--for=condition=Ready", f"pod/{name}", "--timeout=300s")

    def execute(self, pod, script):
        return self.kubectl("exec", pod, "--", "sh", "-c", script).strip()

    def expose(self, name, pod, **spec):
        spec = {"selector": {"app": pod}, "ports": [{"port": 80, "targetPort": 8080}], **spec}
        self.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})

    def published(self, service):
        """Waits for the Service's external address."""

        def address():
            return self.get("service", service)["status"]["loadBalancer"]["ingress"][0]["ip"]

        return eventually(address, f"an address for {service}", timeout=300)

    def balancers(self, service):
        everything = self.project.api.octavia.get("/loadbalancers")["loadbalancers"]
        return [each for each in everything if each["name"].endswith(f"_default_{service}")]

    def members(self, service):
        [balancer] = self.balancers(service)
        return self.project.api.octavia.get(f"/pools/{balancer['pools'][0]['id']}/members")["members"]

    def discard(self):
        """Frees the processor for other tests, whatever state these have left it in."""
        for server in self.project.api.nova.get("/servers")["servers"]:
            self.project.api.nova.request("DELETE", f"/servers/{server['id']}")
        self.project.release()
