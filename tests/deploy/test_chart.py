"""What the chart renders, and whether the program agrees with it."""

import pytest

from moorage import __version__
from moorage.frontends.gateway import settings
from moorage.frontends.shared.controller import flags, identity
from tests.fakes.kube import service
from tests.harness.deploy import CHART, HelmError, Rendered, helm
from tests.harness.gateway import manifests as gateways
from tests.harness.nodes import RouteWorld
from tests.harness.pods import PODS, SERVICE_GATE, Workloads

CLASS = "Example.com/a-rather-long-class-name_that.goes-on/and-on"
EVERYTHING = {
    "controllers": ["service", "cloud-node", "cloud-node-lifecycle", "route", "ingress", "gateway"],
    "monitoring": {"podMonitor": True, "alerts": True, "labels": {"release": "prometheus"}},
    "cloudConfig": {"contents": '[Global]\npassword="{{ #; }}"\n'},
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
