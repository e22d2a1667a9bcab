"""Gateway API's own conformance suite, on a cluster whose Pods are routed.

MOORAGE_UPSTREAM_GATEWAY_API names a folder with the suite as `conformance.test`, its `echo-basic`, and the standard
CRDs in `crds/`. Each mode's report and log are written there. docs/tested.md has the reports.
"""

import os
import subprocess
from pathlib import Path

import pytest

from moorage import __version__
from tests.harness.e2e import eventually
from tests.harness.machines import gateways, publishing

SETTING = "MOORAGE_UPSTREAM_GATEWAY_API"
pytestmark = [
    pytest.mark.machines,
    pytest.mark.timeout(7200),
    pytest.mark.skipif(SETTING not in os.environ, reason=f"{SETTING} names no folder with the suite"),
]

# A change of Routes costs Octavia several cycles for each match, and a Gateway is gone only with its load balancer.
TIMEOUTS = "MaxTimeToConsistency:180;DeleteTimeout:180;DefaultTestTimeout:240"
# Octavia serves a deleted Route for some cycles more, and HTTPRouteWeight would sample that of the test before it.
PAUSE_BETWEEN_TESTS = {"default": "", "without-proxy": ";TestIsolation:6"}
# Octavia alone can answer neither 404 nor 500, nor change a header.
NEEDING_THE_PROXY = (
    "HTTPRouteExactPathMatching",
    "HTTPRouteHTTPSListener",
    "HTTPRouteHeaderMatching",
    "HTTPRouteHostnameIntersection",
    "HTTPRouteInvalidBackendRefUnknownKind",
    "HTTPRouteInvalidCrossNamespaceBackendRef",
    "HTTPRouteInvalidNonExistentBackendRef",
    "HTTPRouteInvalidReferenceGrant",
    "HTTPRouteListenerHostnameMatching",
    "HTTPRouteNoBackendRefs",
    "HTTPRoutePartiallyInvalidViaInvalidReferenceGrant",
    "HTTPRouteReferenceGrant",
    "HTTPRouteRequestHeaderModifier",
    "HTTPRouteRuleOrder",
)


@pytest.fixture(scope="module")
def upstream():
    return Path(os.environ[SETTING])


@pytest.fixture(scope="module")
def cluster(sandbox, new_cluster, upstream):
    gateways.publish_haproxy(sandbox)
    for tag in ("v0.1.0", "v0.2.0"):
        publishing.publish_program(
            sandbox.path, f"gateway-api/conformance/echo-basic:{tag}", upstream / "echo-basic"
        )
    cluster = new_cluster("conformance.test")
    cluster.create("--networking=kubenet", *sandbox.mirror_flags)
    cluster.kubectl("apply", "--server-side", f"--filename={upstream / 'crds'}")
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    controller = gateways.start_controller(cluster, settings="open-pod-ports=true\npoll-interval=250ms")
    yield cluster
    controller.kill()


def command(cluster, mode, report):
    project = cluster.project
    asked = {"floatingip": {"floating_network_id": project.external_network_id}}
    usable = project.api.neutron.post("/floatingips", asked)["floatingip"]["floating_ip_address"]
    return [
        "-test.v",
        "-test.run=^TestConformance$",
        "-test.timeout=2h",
        "-gateway-class=openstack",
        "-conformance-profiles=GATEWAY-HTTP,GATEWAY-TCP,GATEWAY-UDP",
        f"-mode={mode}",
        f"-skip-tests={','.join(NEEDING_THE_PROXY if mode == 'without-proxy' else ())}",
        f"-timeout-config-overrides={TIMEOUTS}{PAUSE_BETWEEN_TESTS[mode]}",
        f"-usable-address={usable}",
        "-unusable-address=192.0.2.1",
        "-organization=Moorage",
        "-project=moorage",
        f"-version={__version__}",
        "-url=https://moorage.invalid",
        "-contact=https://moorage.invalid",
        f"-report-output={report}",
    ]


@pytest.mark.parametrize("mode", ["default", "without-proxy"])
def test_the_suite_passes(cluster, upstream, mode):
    proxy = f'{{"data": {{"proxy": "{mode == "default"}"}}}}'
    cluster.kubectl(
        "patch", "configmap", "moorage-gateway", "--namespace=infra", "--type=merge", f"--patch={proxy}"
    )

    def is_claimed():  # the suite reads the class's features once, as it starts
        features = cluster.kubectl(
            "get", "gatewayclass", "openstack", "-o=jsonpath={.status.supportedFeatures}"
        )
        return "TCPRoute" in features and ("HTTPRouteCORS" in features) == (mode == "default")

    eventually(is_claimed, "the class's features")
    with (upstream / f"{mode}.log").open("w") as log:
        words = [upstream / "conformance.test", *command(cluster, mode, upstream / f"{mode}.yaml")]
        result = subprocess.run(words, env={"KUBECONFIG": str(cluster.kubeconfig)}, stdout=log, stderr=log)
    cluster.kubectl("delete", "namespace", "--selector=gateway-conformance")
    assert result.returncode == 0, f"see {log.name}"
