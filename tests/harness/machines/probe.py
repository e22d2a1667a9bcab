"""Keeps writing to a cluster's API through its load balancer, as the cluster's own clients do."""

import base64
import http.client
import itertools
import json
import ssl
import threading
import time

import yaml

PAUSE = 0.5
PATIENCE = 10  # seconds for one request
PATH = "/api/v1/namespaces/default"


class ApiProbe(threading.Thread):
    """Each request is a write over a new connection, so it succeeds only if etcd has a quorum."""

    def __init__(self, cluster):
        super().__init__(daemon=True)
        config = yaml.safe_load(cluster.kubeconfig.read_text())
        user = config["users"][0]["user"]
        login = cluster.folder / "probe.pem"
        login.write_bytes(
            b"".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key"))
        )
        authority = base64.b64decode(config["clusters"][0]["cluster"]["certificate-authority-data"])
        self._tls = ssl.create_default_context(cadata=authority.decode())
        self._tls.load_cert_chain(login)
        self._address = cluster.api_address
        self._ended = threading.Event()
        self._successes = []
        self.results = []  # the time of each request, and its status or error

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self.join()

    def run(self):
        while not self._ended.wait(PAUSE):
            self.results.append((time.strftime("%X"), self._write()))
            self._successes += [time.monotonic()] * (self.results[-1][1] == 200)

    def summary(self):
        """Says how many writes failed, and the longest time between two that did not."""
        gap = max(later - earlier for earlier, later in itertools.pairwise(self._successes))
        failed = [each for each in self.results if each[1] != 200]
        return f"{len(failed)} of {len(self.results)} API writes failed, and the longest gap was {gap:.1f} s: {failed}"

    def _write(self):
        patch = json.dumps({"metadata": {"annotations": {"probe": str(len(self.results))}}})
        connection = http.client.HTTPSConnection(self._address, 6443, timeout=PATIENCE, context=self._tls)
        try:
            connection.request("PATCH", PATH, patch, {"Content-Type": "application/merge-patch+json"})
            return connection.getresponse().status
        except (OSError, http.client.HTTPException) as error:
            return repr(error)
        finally:
            connection.close()

    def assert_answered(self, tries):
        """Asserts that at any moment, a client that tried so many times would have got its write through."""
        failures = [each for each in self.results if each[1] != 200]
        outcomes = "".join("." if status == 200 else "x" for _, status in self.results)
        print(f"{len(failures)} of {len(self.results)} writes failed: {failures}")
        assert "." in outcomes
        assert "x" * tries not in outcomes
