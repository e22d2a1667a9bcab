"""The installed controller under faults, as its alerts and `moorage status` show it to somebody with a kubeconfig."""

import contextlib
import json
import re
import shlex
import ssl
import time
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import pytest
import yaml

from moorage.model.reasons import Reason
from tests.fakes.kube import service
from tests.harness import prometheus, takeover
from tests.harness.deploy import CHART, helm
from tests.harness.e2e import eventually, warnings
from tests.harness.ingress.manifests import ingress, node_port_service, short_lived

pytestmark = [pytest.mark.sandbox, pytest.mark.long]

CORE = "/api/v1/namespaces/kube-system"
RECOVERED = "MoorageOwnerHasRecovered"


class Installed:
    """The chart's objects, with its Pod's place taken by a process that has that Pod's token."""

    def __init__(self, project, kube, moorage, tmp_path):
        self.project, self.kube, self._moorage = project, kube, moorage
        self.port = takeover.free_port()
        helm(
            *("install", "moorage", CHART, "--namespace=kube-system", f"--kubeconfig={kube.kubeconfig}"),
            controllers=["service", "ingress"],
            clusterName="shop",
            clusterID="prod",
            cloudConfig={"contents": project.cloud_conf.read_text()},
            extraVolumeMounts=[{"name": "secret", "mountPath": str(project.cloud_conf.parent)}],
            monitoring={"owners": True},
        )
        pod = kube.api.get("/apis/apps/v1/namespaces/kube-system/deployments/moorage")["spec"]["template"][
            "spec"
        ]
        kube.api.post(f"{CORE}/pods", {"metadata": {"name": "moorage-1"}, "spec": pod})
        token = self.token("moorage", boundObjectRef={"apiVersion": "v1", "kind": "Pod", "name": "moorage-1"})
        self.controller = moorage(
            "controller",
            *pod["containers"][0]["args"],
            f"--kubeconfig={kube.write_kubeconfig(tmp_path / 'kubeconfig', token)}",
            f"--cloud-config={project.cloud_conf}",
            *("--bind-address=127.0.0.1", f"--secure-port={self.port}", "--resync-period=2s"),
        )

    def token(self, account, **spec):
        return self.kube.api.post(f"{CORE}/serviceaccounts/{account}/token", {"spec": spec})["status"][
            "token"
        ]

    def scrape(self, token):
        """Returns the status of a request for the metrics that name owners."""
        unchecked = ssl.create_default_context()
        unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
        request = Request(
            f"https://127.0.0.1:{self.port}/metrics/owners", headers={"Authorization": f"Bearer {token}"}
        )
        try:
            with build_opener(ProxyHandler({}), HTTPSHandler(context=unchecked)).open(
                request, timeout=60
            ) as reply:
                return reply.status
        except HTTPError as error:
            return error.code

    def run(self, line):
        """Runs a command with nothing but a kubeconfig."""
        process = self._moorage(*shlex.split(line)[1:], env={"KUBECONFIG": self.kube.kubeconfig})
        process.wait()
        assert "Traceback" not in process.output and self.project.auth["password"] not in process.output
        return process

    def set_pod(self, name, *, ready):
        metadata = {"name": name, "namespace": "default", "labels": {"kubernetes.io/service-name": name}}
        endpoints = [{"addresses": ["10.244.0.9"], "conditions": {"ready": ready}}]
        kind = {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4"}
        self.kube.apply({**kind, "metadata": metadata, "endpoints": endpoints})

    def edit(self, ports):
        self.kube.apply(
            service("web", ports, annotations={"loadbalancer.openstack.org/enable-health-monitor": "true"})
        )


@pytest.fixture
def site(project, kube, moorage, tmp_path):
    project.add_nodes(kube, 1)
    site = Installed(project, kube, moorage, tmp_path)
    site.edit([80])
    site.set_pod("web", ready=True)
    takeover.await_ready(kube, "web")
    rules = prometheus.hastened(yaml.safe_load((CHART / "alerts.yaml").read_text()))
    rules["groups"][0]["rules"] = [  # seconds are no slow change
        each for each in rules["groups"][0]["rules"] if each["alert"] != "MoorageChangeIsSlow"
    ]
    with prometheus.scraping(
        tmp_path, f"127.0.0.1:{site.port}", site.token("moorage-metrics"), rules
    ) as running:
        site.prometheus = running
        yield site


def alert(site, name, **labels):
    def find():
        wanted = {"alertname": name, **labels}.items()
        return next(
            each for each in [*site.prometheus.firing(), None] if not each or wanted <= each["labels"].items()
        )

    return eventually(find, f"{name} to fire with {labels}")


def explains(site, name, owner, reason, cause="", /, remedy="", **labels):
    """Waits for an alert that names the owner, and for the command that it suggests to give cause and remedy."""
    kind, key = owner.split()
    line = alert(site, name, kind=kind, owner=key, **labels)["annotations"]["description"].removeprefix(
        "Run: "
    )
    assert line == f"moorage status {owner}"

    def says():
        shown = site.run(line).stdout
        expected = (reason, cause, remedy or Reason(reason).remedy)
        assert shown.startswith(owner) and all(each in shown for each in expected), shown
        return True

    eventually(says, f"status to give {reason}", timeout=60)


@contextlib.contextmanager
def fault(site, name):
    site.project.fault(name)
    yield
    site.project.clear_faults()


def all_is_well(site):
    eventually(
        lambda: (
            not [
                each
                for each in site.prometheus.firing()
                if "owner" in each["labels"] and each["labels"]["alertname"] != RECOVERED
            ]
        ),
        "the alerts to end",
    )
    eventually(
        lambda: site.run("moorage status --problems").stdout.startswith("1 owner: 1 ready"), "no problem"
    )


def test_each_fault_fires_an_alert_whose_command_names_the_owner_the_cause_and_the_remedy(site):
    began = time.time()
    kube, project, web = site.kube, site.project, "Service default/web"
    assert [
        site.scrape(each) for each in ("nonsense", site.token("moorage"), site.token("moorage-metrics"))
    ] == [401, 403, 200]
    found = site.run("moorage plan")
    assert (found.returncode, found.stdout) == (0, "No changes. Checked 1 owner.\n")
    assert "with the credentials in the Secret kube-system/moorage." in found.stderr
    assert site.run("moorage doctor").returncode == site.run("moorage gc").returncode == 0
    assert "Nothing has the mark" in site.run(f"moorage adopt --from-scope {'a' * 12}").stdout

    with fault(site, "unavailable"):
        explains(site, "MoorageOwnersWaiting", web, "CloudUnavailable")
        alert(site, "MoorageCloudRequestsFail")
    for name, ports in (("busy", [80, 81]), ("busy-500", [80])):
        all_is_well(site)
        with fault(site, name):
            site.edit(ports)
            explains(site, "MoorageOwnersWaiting", web, "Busy", reason="Busy")
    all_is_well(site)

    # Moorage gets over these by itself, and says so.
    for name, ports, write in (("lost-reply", [80, 82], "create"), ("delete-500", [82], "delete")):
        with fault(site, name):
            site.edit(ports)
            explains(site, RECOVERED, web, "NoClearAnswer", f"The request to {write}", reason="NoClearAnswer")
            all_is_well(site)
    (pool,) = project.api.octavia.get("/pools")["pools"]
    for _ in range(2):
        project.mark("pool", pool["id"], "ERROR")
        explains(site, RECOVERED, web, "Repairing", "is in ERROR", reason="Repairing")
        eventually(
            lambda: project.api.octavia.get("/pools", provisioning_status="ACTIVE")["pools"], "the repair"
        )
        all_is_well(site)
    alert(site, "MoorageDriftKeepsReturning", kind="pool")
    assert any("update pool for Service default/web:82" in each for each in warnings(kube, "web"))

    # It sends no path that ends in a slash, so there is nothing to tell.
    with fault(site, "trailing-slash"):
        site.edit([82, 83])
        eventually(lambda: len(project.api.octavia.get("/listeners")["listeners"]) == 2, "the new port")
        site.edit([82])
        all_is_well(site)
    assert "trailing-slash" not in {each.fault for each in project.calls()}

    project.mark("loadbalancer", pool["loadbalancers"][0]["id"], "ERROR")
    explains(site, "MoorageOwnersBlocked", web, "InError", remedy="moorage/replace-on-error")
    project.mark("loadbalancer", pool["loadbalancers"][0]["id"], "ACTIVE")

    site.set_pod("web", ready=False)
    explains(site, "MoorageBackendHasNoReadyPods", web, "NoReadyPods", backend="default/web:82")

    for each in (node_port_service("cart"), short_lived(time.time(), 3).secret()):
        kube.apply(each)
    kube.apply(ingress("shop", [("shop.example", "/", "Prefix", "cart")], tls=["tls"]))
    explains(
        site,
        "MoorageCertificateExpiresSoon",
        "Ingress default/shop",
        "CertificateExpiring",
        secret="default/tls",
    )

    panels = json.loads((CHART / "dashboard.json").read_text())["panels"]
    for query in (each["expr"] for panel in panels for each in panel["targets"]):
        filled = re.sub(r"\$(job|kind|owner)", ".*", query).replace("$__rate_interval", "10m")
        assert site.prometheus.get("query_range", query=filled, start=began, end=time.time(), step=1)[
            "result"
        ], query

    project.use(project.application_credential(reader=False))
    explains(site, "MoorageOwnersBlocked", web, "CannotReadBack")
    assert [
        rule["lastError"]
        for rule in site.prometheus.get("rules")["groups"][0]["rules"]
        if "lastError" in rule
    ] == []
