"""A Kubernetes control plane with no kubelet, scheduler or proxy: Nodes and Pods are only records."""

import base64
import functools
import http.client
import json
import random
import secrets
import socket
import ssl
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec

from moorage.sandbox import cache, install
from moorage.sandbox.client import Client
from moorage.sandbox.folder import Folder
from moorage.support.certificates import private_pem
from moorage.support.errors import UserError

PROCESSES = ("etcd", "kube-apiserver", "kube-controller-manager")
# The node lifecycle controller stays off, because it taints Nodes that have no kubelet.
CONTROLLERS = (
    "clusterrole-aggregation-controller",
    "endpointslice-controller",
    "garbage-collector-controller",
    "namespace-controller",
    "serviceaccount-controller",
)


class Kubernetes:
    """The etcd, API server and controller manager whose state is in one folder."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.kubeconfig = folder.path / "kubeconfig"
        self._data = folder.path / "kubernetes"
        self._certificate = self._data / "apiserver.crt"

    @functools.cached_property
    def api(self) -> Client:
        """An administrator's client. Paths start at the root, as in `/api/v1/nodes`."""
        config = json.loads(self.kubeconfig.read_text())
        return self._client(config["clusters"][0]["cluster"]["server"], config["users"][0]["user"]["token"])

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        """Returns what kubectl prints, or raises with its complaint."""
        own = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self._data / 'kubectl'}"]
        command = [install.program("kubectl"), *own, *arguments]
        result = subprocess.run(command, input=stdin, env={}, capture_output=True, text=True, timeout=300)
        if result.returncode:
            raise UserError(f"kubectl failed: {result.stderr.strip()}")
        return result.stdout

    def apply(self, *manifests: str | Mapping[str, Any]) -> None:
        """Runs `kubectl apply` on YAML texts or objects."""
        texts = [each if isinstance(each, str) else json.dumps(each) for each in manifests]
        self.kubectl("apply", "--filename=-", stdin="".join(f"---\n{text}\n" for text in texts))

    def start(self, progress: cache.Progress = cache.quiet, node_ports: str = "30000-32767") -> None:
        """Starts the three processes, and waits until objects can be created."""
        install.program("etcd", progress)
        progress("Starting etcd and Kubernetes")
        self._data.mkdir()
        port, etcd_port, peer_port = _free_ports(3)
        server, token = f"https://127.0.0.1:{port}", secrets.token_urlsafe(32)
        etcd, peer = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
        (self._data / "etcd.url").write_text(etcd)
        (self._data / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        (self._data / "signing.key").write_text(private_pem(ec.generate_private_key(ec.SECP256R1())))
        self._spawn(
            "etcd",
            {
                "data-dir": "kubernetes/etcd",
                "listen-client-urls": etcd,
                "advertise-client-urls": etcd,
                "listen-peer-urls": peer,
                "initial-advertise-peer-urls": peer,
                "initial-cluster": f"default={peer}",
                "unsafe-no-fsync": "true",
                # Keeps the API server's watch caches current for idle resource types.
                "experimental-watch-progress-notify-interval": "5s",
            },
        )
        self._spawn(
            "kube-apiserver",
            {
                "bind-address": "127.0.0.1",
                "advertise-address": "127.0.0.1",
                "endpoint-reconciler-type": "none",  # the others refuse a loopback address
                "secure-port": port,
                "etcd-servers": etcd,
                "cert-dir": "kubernetes",
                "token-auth-file": "kubernetes/tokens.csv",
                "authorization-mode": "RBAC",
                "service-account-issuer": server,
                "service-account-key-file": "kubernetes/signing.key",
                "service-account-signing-key-file": "kubernetes/signing.key",
                "service-cluster-ip-range": "10.96.0.0/16",
                "service-node-port-range": node_ports,
                # Streaming lists need etcd 3.4.31, which conda-forge lacks.
                "feature-gates": "WatchList=false",
                # No controller here would lift the not-ready taint from a new Node.
                "disable-admission-plugins": "TaintNodesByCondition",
            },
        )
        self._wait_for("kube-apiserver", server, token, "/readyz")
        self._wait_for("kube-apiserver", server, token, "/api/v1/namespaces/default/services/kubernetes")
        self.write_kubeconfig(self.kubeconfig, token, server)
        self._spawn(
            "kube-controller-manager",
            {
                "kubeconfig": "kubeconfig",
                "controllers": ",".join(CONTROLLERS),
                "feature-gates": "WatchListClient=false",
                "leader-elect": "false",
                "secure-port": 0,
                "kube-api-qps": 200,
                "kube-api-burst": 400,
            },
        )
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        self._wait_for("kube-controller-manager", server, token, account)

    def write_kubeconfig(self, path: Path, token: str, server: str | None = None) -> Path:
        """Writes a kubeconfig for any token, such as a ServiceAccount's from `kubectl create token`."""
        authority = base64.b64encode(self._certificate.read_bytes()).decode()
        cluster = {"server": server or self.api.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        }
        path.touch(0o600)
        path.write_text(json.dumps(config, indent=2) + "\n")
        return path

    def _client(self, server: str, token: str) -> Client:
        tls = ssl.create_default_context(cafile=self._certificate)
        return Client(server, lambda: {"Authorization": f"Bearer {token}"}, tls)

    def _spawn(self, name: str, flags: Mapping[str, object]) -> None:
        command = [str(install.program(name)), *(f"--{flag}={value}" for flag, value in flags.items())]
        self.folder.spawn(name, command, {"GOGC": "400"})  # less CPU for more memory

    def _wait_for(self, name: str, server: str, token: str, path: str) -> None:
        def answers() -> bool:
            try:
                return self._client(server, token).request("GET", path).status == 200
            except (OSError, http.client.HTTPException):
                return False

        self.folder.wait_until(name, answers)


def _free_ports(count: int) -> list[int]:
    """Returns free ports below the kernel's own range, where no outgoing connection can take one first."""
    ports: list[int] = []
    for port in random.SystemRandom().sample(range(20000, 30000), 200):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        ports.append(port)
        if len(ports) == count:
            return ports
    raise UserError("found no free port between 20000 and 30000")
