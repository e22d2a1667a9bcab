"""A real Prometheus on loopback, from Debian's package: conda-forge lacks it."""

import contextlib
import json
import re
import shutil
import subprocess
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from tests.harness import debian
from tests.harness.e2e import eventually
from tests.harness.takeover import free_port

WINDOW = "20s"  # in place of every range of minutes or hours


def program(name):
    return shutil.which(name) or debian.unpacked("prometheus") / "usr/bin" / name


def hastened(rules):
    """Returns alert rules that wait for seconds, and not for minutes."""
    text = re.sub(r'"for": "\w+"', '"for": "2s"', json.dumps(rules))
    return json.loads(re.sub(r"\[\d+[mh]\]", f"[{WINDOW}]", text))


class Prometheus:
    def __init__(self, port):
        self._url = f"http://127.0.0.1:{port}/api/v1"

    def get(self, path, **query):
        with build_opener(ProxyHandler({})).open(
            f"{self._url}/{path}?{urlencode(query)}", timeout=60
        ) as reply:
            return json.load(reply)["data"]

    def query(self, expression):
        return self.get("query", query=expression)["result"]

    def firing(self):
        return [each for each in self.get("alerts")["alerts"] if each["state"] == "firing"]

    def is_up(self):
        with contextlib.suppress(OSError):
            return [each["value"][1] for each in self.query("up")] == ["1", "1"]


@contextlib.contextmanager
def scraping(folder, target, token, rules):
    """Scrapes both paths of a controller each second, as the chart's PodMonitor would."""
    scrapes = [
        {
            "job_name": path,
            "scheme": "https",
            "metrics_path": path,
            "tls_config": {"insecure_skip_verify": True},
            "static_configs": [{"targets": [target], "labels": {"job": "moorage", **labels}}],
            **login,
        }
        for path, labels, login in (
            ("/metrics", {}, {}),
            (
                "/metrics/owners",
                {"metrics_path": "/metrics/owners"},
                {"authorization": {"credentials": token}},
            ),
        )
    ]
    periods = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": periods, "rule_files": ["rules.json"], "scrape_configs": scrapes}
    (folder / "rules.json").write_text(json.dumps(rules))
    (folder / "prometheus.json").write_text(json.dumps(config))
    port = free_port()
    words = [program("prometheus"), "--config.file=prometheus.json", "--storage.tsdb.path=tsdb"]
    with (folder / "prometheus.log").open("w") as log:
        child = subprocess.Popen(
            [*words, f"--web.listen-address=127.0.0.1:{port}"], cwd=folder, env={}, stderr=log
        )
    try:
        prometheus = Prometheus(port)
        eventually(prometheus.is_up, "both scrapes to succeed")
        yield prometheus
    finally:
        child.kill()
        child.wait()
