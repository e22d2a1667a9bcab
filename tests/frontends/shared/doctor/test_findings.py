import ipaddress

import pytest

from moorage.clients.openstack.cloud import connect
from moorage.frontends.shared.doctor.examine import Needs, examine
from moorage.frontends.shared.doctor.report import Diagnosis, Severity, problem
from moorage.support.config import Credentials, cloudconf
from tests.fakes.cloud import FakeCloud, faults
from tests.harness.virtual import VirtualClock


class Patient:
    def __init__(self, profile="amphora"):
        self.clock = VirtualClock()
        self.model = FakeCloud(self.clock, profile, seed=1)
        self.project = self.model.project()

    async def findings(self, extra="", needs=None, auth=None):
        """What is not ok, a line each."""
        config = cloudconf.parse(f"{self.project.cloud_conf()}\n[LoadBalancer]\n{extra}")
        credentials = Credentials.of({"auth_url": self.project.auth_url, **(auth or self.project.auth())})
        cloud = connect(credentials, config.moorage, self.clock, transport=self.model.transport("doctor"))
        self.report = await examine(cloud, config, needs)
        assert {call.service for call in self.model.writes()} <= {"identity"}
        bad = [each for each in self.report.findings if each.status is not Severity.OK]
        assert all(each.remedy for each in bad)
        assert self.report.healthy == all(each.status is Severity.WARNING for each in bad)
        return [f"{each.status} {each.check}: {each.message} {each.remedy}" for each in bad]


@pytest.mark.parametrize("profile", ["amphora", "ovn", "gateway", "octavia14", "old"])
async def test_a_sound_cloud_has_no_finding(profile):
    extra = "lb-provider=ovn" if profile == "ovn" else ""
    assert await Patient(profile).findings(extra) == []


@pytest.mark.parametrize(
    ("profile", "extra", "start", "words"),
    [
        ("oldest", "", "warning versions", "source ranges"),
        ("ovn", "lb-provider=ovn\nlb-method=LEAST_CONNECTIONS", "problem octavia", "SOURCE_IP_PORT"),
        ("amphora", "lb-provider=f5", "problem octavia", "one of: amphora"),
        ("amphora", "subnet-idd=a", "warning config", "did you mean subnet-id"),
        ("amphora", "subnet-id=", "warning networks", "names no subnet"),
        ("amphora", "[Networking]\ninternal-network-name=privat", "problem networks", "named 'privat'"),
        ("amphora", "[Networking]\npublic-network-name=pubic", "warning networks", "named 'pubic'"),
        ("amphora", "[Route]\nrouter-id=absent", "problem networks", "router absent"),
        (
            "amphora",
            'subnet-id=absent\n[LoadBalancerClass "a"]',
            "problem networks",
            "hidden from project demo",
        ),
    ],
)
async def test_a_mistake_gives_one_finding(profile, extra, start, words):
    [finding] = await Patient(profile).findings(extra)
    assert finding.startswith(start) and words in finding


async def test_names_of_networks_that_exist_or_are_empty_give_no_finding():
    patient = Patient()
    name = patient.model.row("network", patient.project.network_id)["name"]
    assert await patient.findings(f'[Networking]\ninternal-network-name={name}\npublic-network-name=""') == []


async def test_a_blind_credential_is_blamed_and_the_networks_are_not():
    patient = Patient()
    [finding] = await patient.findings(auth=patient.project.auth(patient.project.credential(blind=True)))
    assert finding.startswith("problem visibility") and "both member and reader" in finding


async def test_a_missing_octavia_matters_only_if_load_balancers_are_wanted():
    patient = Patient()
    patient.model.catalog.remove("load-balancer")
    [finding] = await patient.findings()
    assert finding.startswith("problem catalog") and "load-balancer" in finding and "public" in finding
    assert await patient.findings("enabled=false") == []


async def test_a_missing_barbican_is_a_problem_only_if_a_certificate_is_configured():
    patient = Patient()
    patient.model.catalog.remove("key-manager")
    assert (await patient.findings())[0].startswith("warning catalog")
    assert (await patient.findings("default-tls-container-ref=x"))[0].startswith("problem catalog")


async def test_one_failing_service_does_not_hide_what_is_wrong_with_another():
    patient = Patient()
    patient.model.inject(faults.bad_gateway(), "GET", "load-balancer", times=None)
    first, second = await patient.findings("subnet-id=absent")
    assert "502" in first and "subnet absent" in second


async def test_each_way_to_have_no_route_has_its_own_remedy():
    patient = Patient()
    project = patient.project
    assert await patient.findings("floating-network-id=") == []  # the only external network is found
    patient.model.add_external_network("second", "127.77.0.0/24")
    [second] = patient.model.rows("network", name="second")
    [finding] = await patient.findings(f"floating-network-id={second['id']}")
    assert f"Set floating-network-id = {project.external_network_id}" in finding
    [finding] = await patient.findings(f"floating-network-id={project.network_id}")
    assert "not an external network" in finding
    project.update("router", project.router_id, external_gateway_info=None)
    [finding] = await patient.findings(f"floating-network-id={project.external_network_id}")
    assert f"router set --external-gateway {project.external_network_id} {project.router_id}" in finding
    assert await patient.findings("internal-lb=true") == []


async def test_quota_is_measured_against_what_the_caller_needs():
    patient = Patient()
    patient.project.create("loadbalancer", vip_subnet_id=patient.project.subnet_id)
    patient.project.set_quota(router=2, loadbalancer=3)
    assert await patient.findings(needs=Needs(quota={"router": 1, "load_balancer": 2})) == []
    router, balancer = await patient.findings(needs=Needs(quota={"router": 2, "load_balancer": 3}))
    assert "router 1 of 2 used" in router and "load_balancer quota of at least 4" in balancer


def test_the_clouds_names_cannot_steer_the_terminal():
    text = Diagnosis.of(problem("networks", "subnet \x1b[2J\nok", "Fix\rit.")).text()
    assert all(line.isprintable() for line in text.split("\n")) and len(text.split("\n")) == 4


async def test_pods_can_be_reached_only_with_a_route_and_an_address_pair():
    patient, needs = Patient(), Needs(pod_ranges=(ipaddress.ip_network("10.244.0.0/16"),))
    project, groups = patient.project, "manage-security-groups=true"
    [finding] = await patient.findings(groups, needs)
    assert finding.startswith("problem pods: no route leads")

    port = project.create("port", network_id=project.network_id)
    routes = [{"destination": "10.244.1.0/24", "nexthop": port["fixed_ips"][0]["ip_address"]}]
    project.update("router", project.router_id, routes=routes)
    [finding] = await patient.findings(groups, needs)
    assert finding.startswith(f"problem pods: the port {port['id']} drops")

    project.update("port", port["id"], allowed_address_pairs=[{"ip_address": "10.244.1.0/24"}])
    assert await patient.findings(groups, needs) == []
    [finding] = await patient.findings("", needs)
    assert "open-pod-ports" in finding
