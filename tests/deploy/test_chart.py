"""What the chart renders, and whether the program agrees with it."""

import base64
import json

import pytest

from moorage import __version__
from moorage.frontends.gateway import settings
from moorage.frontends.shared.controller import flags, identity
from moorage.support.config import cloudconf
from tests.fakes.kube import service
from tests.harness.deploy import CHART, HelmError, Rendered, helm
from tests.harness.gateway import manifests as gateways
from tests.harness.nodes import RouteWorld
from tests.harness.pods import PODS, SERVICE_GATE, Workloads

CLASS = "Example.com/a-rather-long-class-name_that.goes-on/and-on"
EVERYTHING = {
    "controllers": ["service", "cloud-node", "cloud-node-lifecycle", "route", "ingress", "gateway"],
    "monitoring": {
        "podMonitor": True,
        "alerts": True,
        "dashboard": True,
        "labels": {"release": "prometheus"},
    },
    "cloudConfig": {"contents": '[Global]\npassword="{{ #; }}"\n'},
    "networkPolicy": {"enabled": True},
    "commonAnnotations": {"team": "platform"},
    "extraArgs": ["--resync-period=30s"],
    "extraEnv": [{"name": "OS_CCM_REGIONAL", "value": "true"}],
    "tolerations": [{"operator": "Exists"}],
}


@pytest.mark.parametrize("values", [{}, EVERYTHING, {"clusterAPI": {"enabled": True}}])
def test_it_passes_lint(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, **values)


@pytest.mark.parametrize(
    ("values", "by_hand", "namespace"),
    [
        ({}, [], "kube-system"),
        ({"controllers": ["ingress"]}, ["--controllers=ingress"], "kube-system"),
        ({"controllers": ["gateway"]}, ["--controllers=gateway"], "kube-system"),
        ({"controllers": ["gateway", "ingress"]}, ["--controllers=gateway,ingress"], "kube-system"),
        ({"loadBalancerClass": CLASS}, [f"--load-balancer-class={CLASS}"], "kube-system"),
        ({"clusterAPI": {"enabled": True}}, ["--controllers=cluster-api"], "infra"),
    ],
)
def test_it_runs_the_controllers_and_holds_the_lease_that_the_program_would(values, by_hand, namespace):
    chart = Rendered(**values)
    options, usual = flags.parse(chart.container["args"]), flags.parse(by_hand)
    assert (options.controllers, options.lease_name) == (usual.controllers, usual.lease_name)
    role = chart.one("Role")
    assert role["rules"][1]["resourceNames"] == [usual.lease_name]
    assert role["metadata"]["namespace"] == options.leader_elect_resource_namespace == namespace
    assert chart.container["image"].endswith(f":{__version__}")


@pytest.mark.parametrize("values", [{}, {"controllers": ["ingress"]}, {"lease": {"namespace": "infra"}}])
def test_a_release_that_marks_resources_may_keep_the_clusters_id(values):
    there = {
        o["kind"]: o
        for o in Rendered(**values).objects
        if o["metadata"].get("namespace") == identity.NAMESPACE
    }
    assert there["RoleBinding"]["roleRef"]["name"] == there["Role"]["metadata"]["name"]
    first, *_, last = there["Role"]["rules"]
    assert (first["verbs"], last["resourceNames"], last["verbs"]) == (
        ["create"],
        [identity.NAME],
        ["get", "update"],
    )


def test_the_gateway_controller_has_the_rights_that_its_tests_run_with():
    assert Rendered(controllers=["gateway"]).rights() == gateways.RULES


def test_the_gateway_class_gets_its_parameters_and_without_proxies_nothing_may_be_deployed():
    given = {"internal": True, "timeout-member-data": 3600000, "source-ranges": "192.0.2.0/24"}
    chart = Rendered(controllers=["gateway"], gatewayClass={"parameters": given}, gatewayProxies=False)
    parameters = settings.parameters_in(chart.one("ConfigMap")["data"])
    assert (parameters.problem, parameters.proxy) == ("", False)
    assert list(parameters.defaults.values()) == ["true", "192.0.2.0/24", "3600000"]
    assert (
        chart.one("GatewayClass")["spec"]["parametersRef"]["name"]
        == chart.one("ConfigMap")["metadata"]["name"]
    )
    assert chart.rights()["deployments"] == chart.rights()["configmaps"] == {"list", "watch"}


def test_only_what_bootstraps_a_cluster_gets_the_hosts_network_and_then_serves_loopback_alone():
    usual, beside = Rendered(), Rendered(loadBalancerClass="a/b")
    assert usual.pod["hostNetwork"] and "hostNetwork" not in beside.pod
    for chart, tolerates in ((usual, True), (beside, False)):
        keys = [each["key"] for each in chart.pod["tolerations"]]
        assert ("node.cloudprovider.kubernetes.io/uninitialized" in keys) == tolerates
    for chart, address in ((usual, "127.0.0.1"), (beside, "0.0.0.0"), (Rendered(**EVERYTHING), "0.0.0.0")):
        assert flags.parse(chart.container["args"]).bind_address == address
        assert chart.container["readinessProbe"]["httpGet"].get("host", "0.0.0.0") == address


def test_the_sections_of_occms_values_become_a_cloud_conf_that_reads_back_the_same():
    password = ' a"b\\c #d ;e {{f}} \u00fc\t'
    sections = {
        "global": {"auth-url": "https://keystone.example/v3", "password": password, "region": None},
        "loadBalancer": {"create-monitor": True, "max-shared-lb": 2000000},
        "networking": {"public-network-name": ["a", "b"]},
        "route": None,
    }
    chart = Rendered(cloudConfig=sections)
    config = cloudconf.parse(base64.b64decode(chart.one("Secret")["data"]["cloud.conf"]).decode())
    assert (config.global_.password, config.global_.region, config.warnings) == (password, "", ())
    assert (config.load_balancer.create_monitor, config.load_balancer.max_shared_lb) == (True, 2000000)
    assert config.networking.public_network_name == ("a", "b")
    assert chart.pod["volumes"][1]["secret"]["secretName"] == chart.one("Secret")["metadata"]["name"]


def test_what_occms_values_say_of_the_pod_reaches_it():
    digest = "sha256:" + "0" * 64
    copied = {
        "hostAliases": [{"ip": "10.0.0.1", "hostnames": ["keystone.example"]}],
        "dnsPolicy": "ClusterFirst",
    }
    chart = Rendered(
        **copied,
        image={"repository": "example/moorage", "digest": digest},
        serviceAccountName="ccm",
        extraInitContainers=[{"name": "first"}],
        podSecurityContext={"runAsUser": 2000},
        securityContext={"readOnlyRootFilesystem": False},
        livenessProbe={"periodSeconds": 30},
        readinessProbe={"tcpSocket": {"port": "https"}},
    )
    pod, container = chart.pod, chart.container
    assert copied.items() <= pod.items() and pod["initContainers"] == [{"name": "first"}]
    assert container["image"] == f"example/moorage:{__version__}@{digest}"
    accounts = {each["subjects"][0]["name"] for each in chart.objects if "subjects" in each}
    assert (
        accounts
        == {pod["serviceAccountName"]}
        == {chart.one("ServiceAccount")["metadata"]["name"]}
        == {"ccm"}
    )
    assert (pod["securityContext"]["runAsUser"], pod["securityContext"]["runAsNonRoot"]) == (2000, True)
    assert container["securityContext"]["readOnlyRootFilesystem"] is False
    assert (container["livenessProbe"]["periodSeconds"], container["livenessProbe"]["httpGet"]["path"]) == (
        30,
        "/healthz",
    )
    assert "httpGet" not in container["readinessProbe"]


def test_every_object_has_the_common_annotations_and_the_dashboard_is_whole():
    objects = Rendered(**EVERYTHING).objects
    assert {each["metadata"]["annotations"]["team"] for each in objects} == {"platform"}
    (dashboard,) = [each for each in objects if "grafana_dashboard" in each["metadata"]["labels"]]
    assert json.loads(dashboard["data"]["moorage.json"]) == json.loads((CHART / "dashboard.json").read_text())


def test_the_scrapers_token_goes_only_to_the_one_path_that_it_opens():
    objects = Rendered(monitoring={"podMonitor": True}).objects
    own = {each["kind"]: each for each in objects if each["metadata"]["name"].endswith("metrics")}
    (monitor,) = [each for each in objects if each["kind"] == "PodMonitor"]
    anonymous, owners = monitor["spec"]["podMetricsEndpoints"]
    assert "authorization" not in anonymous
    assert owners["authorization"]["credentials"]["name"] == own["Secret"]["metadata"]["name"]
    assert own["ClusterRole"]["rules"] == [{"nonResourceURLs": [owners["path"]], "verbs": ["get"]}]
    assert "tokenreviews" not in Rendered(monitoring={"podMonitor": True, "owners": False}).rights()


def test_the_network_policy_leaves_egress_alone_unless_rules_are_given():
    peers, egress = [{"namespaceSelector": {"matchLabels": {"a": "b"}}}], [{"ports": [{"port": 443}]}]
    plain = Rendered(networkPolicy={"enabled": True}, clusterAPI={"enabled": True}).one("NetworkPolicy")[
        "spec"
    ]
    assert (plain["policyTypes"], plain["ingress"]) == (
        ["Ingress"],
        [{"ports": [{"port": n}]} for n in (10268, 9443)],
    )
    strict = Rendered(networkPolicy={"enabled": True, "metricsFrom": peers, "egress": egress}).one(
        "NetworkPolicy"
    )["spec"]
    assert (strict["policyTypes"], strict["egress"]) == (["Ingress", "Egress"], egress)
    assert strict["ingress"] == [{"ports": [{"port": 10268}], "from": peers}]


def test_the_webhook_is_served_with_the_certificate_that_names_its_service():
    chart = Rendered(clusterAPI={"enabled": True})
    options, certificate = flags.parse(chart.container["args"]), chart.one("Certificate")["spec"]
    assert certificate["dnsNames"] == [f"{chart.one('Service')['metadata']['name']}.infra.svc"]
    assert chart.pod["volumes"][1]["secret"]["secretName"] == certificate["secretName"]
    assert chart.container["volumeMounts"][1]["mountPath"] == str(options.webhook_cert_dir)
    assert {"name": "webhook", "containerPort": options.webhook_port} in chart.container["ports"]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"image": {}}, "no image is published"),
        ({"image": {"repository": "a", "digest": "0123"}}, "digest"),
        ({"cloudConfig": {"contents": "x", "global": {"region": "a"}}}, "not both"),
        ({"cloudConfig": {"loadBalancer": {"create-monitor": True}}}, "not added to an existing Secret"),
        ({"controlers": ["service"]}, "controlers"),
        ({"controllers": ["routes"]}, "must be one of"),
        ({"controllers": ["route"], "loadBalancerClass": "a/b"}, "OCCM keeps the Nodes"),
        ({"controllers": ["service"], "clusterAPI": {"enabled": True}}, "a second release"),
    ],
)
def test_values_that_cannot_work_are_refused(values, said):
    with pytest.raises(HelmError, match=said):
        Rendered(**values)


@pytest.mark.parametrize("controller", ["service", "cloud-node", "cloud-node-lifecycle", "route"])
async def test_each_controller_uses_every_right_that_it_is_given_and_no_other(controller):
    rights = Rendered(controllers=[controller]).rights()
    world = RouteWorld(controllers=(controller,), rules=rights, cluster_id="test")
    doomed = world.join("old", podCIDRs=["10.244.1.0/24"])
    world.boot("new")
    world.register("new")
    world.kube.apply(service("web", selector={"app": "web"}, annotations=PODS))
    Workloads(world.kube).start("web", gates=[SERVICE_GATE], node="old")
    async with world:
        await world.wait(30)
        world.project.delete("server", doomed["id"])
        world.set_ready("old", "Unknown")
        world.kube.delete("Service", "default/web")
        await world.wait(100)
    used = {(call.resource, call.verb) for call in world.kube.calls if call.user == "moorage"}
    given = {(resource, verb) for resource, verbs in rights.items() for verb in verbs}
    assert used <= given
    assert given - used <= {("events", "patch")}  # for an Event that repeats
