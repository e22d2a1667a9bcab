"""`cloud-node` between the two models."""

import pytest

from moorage.frontends.nodes.labels import sanitised
from moorage.support.config import Credentials
from moorage.support.telemetry.prometheus import PrometheusMetrics
from tests.fakes.cloud import faults
from tests.fakes.kube import node, service
from tests.harness.nodes import NodeWorld

PROVIDED = "alpha.kubernetes.io/provided-node-ip"


@pytest.mark.parametrize("profile", ["amphora", "oldest"])
async def test_a_new_node_gets_its_provider_id_labels_and_addresses(profile):
    world = NodeWorld(profile)
    world.metrics = PrometheusMetrics()
    async with world:
        server = world.boot("worker", "10.0.0.7", metadata={"hostname": "worker.example"})
        floating = world.project.create(
            "floatingip",
            floating_network_id=world.project.external_network_id,
            port_id=world.port(server)["id"],
        )
        world.register(
            "worker", taints=[{"key": "example.com/gpu", "effect": "NoSchedule"}], labels={"a": "b"}
        )
        await world.wait(2)

        assert world.node("worker")["spec"]["providerID"] == f"openstack:///{server['id']}"
        assert world.taints("worker") == ["gpu"]
        zone = server["OS-EXT-AZ:availability_zone"]
        assert world.node("worker")["metadata"]["labels"] == {
            "a": "b",
            "node.kubernetes.io/instance-type": "small",
            "beta.kubernetes.io/instance-type": "small",
            "topology.kubernetes.io/zone": zone,
            "failure-domain.beta.kubernetes.io/zone": zone,
        }
        assert world.addresses("worker") == [
            ("InternalIP", "10.0.0.7"),
            ("Hostname", "worker.example"),
            ("ExternalIP", floating["floating_ip_address"]),
        ]
        assert world.events("worker") == ["Synced: Node synced successfully"]
        assert b"node_controller_initial_node_sync_delay_seconds_count 1.0" in world.metrics.render()
        assert not world.cloud.writes()


async def test_the_region_goes_into_labels_and_on_request_into_the_provider_id(monkeypatch):
    monkeypatch.setenv("OS_CCM_REGIONAL", "true")
    world = NodeWorld()
    region = world.project.region
    world.credentials = lambda: Credentials.of(world.auth, region=region)
    async with world:
        server = world.boot("worker")
        world.register("worker")
        await world.wait(2)
        assert world.node("worker")["spec"]["providerID"] == f"openstack://{region}/{server['id']}"
        assert world.node("worker")["metadata"]["labels"]["topology.kubernetes.io/region"] == region


@pytest.mark.parametrize("form", ["openstack:///{}", "/{}", "openstack://RegionOne/{}"])
async def test_a_given_provider_id_is_followed_and_kept(form):
    async with NodeWorld() as world:
        world.boot("worker", "10.0.0.8")
        given = form.format(world.boot("Another name (old)", "10.0.0.7")["id"])
        world.register("worker", providerID=given)
        await world.wait(2)
        assert world.addresses("worker") == [("InternalIP", "10.0.0.7")]
        assert (world.node("worker")["spec"]["providerID"], world.taints("worker")) == (given, [])


async def test_a_name_is_matched_whole_and_in_any_case():
    async with NodeWorld() as world:
        for other in ("webxa-1", "web.a-10", "old-web.a-1"):
            world.boot(other)
        world.boot("Web.A-1", "10.0.0.77")
        world.register("web.a-1")
        await world.wait(2)
        assert world.addresses("web.a-1") == [("InternalIP", "10.0.0.77")]


async def test_a_node_stays_tainted_and_says_why_until_its_server_is_certain():
    async with NodeWorld() as world:
        world.register("worker")
        await world.wait(100)
        world.boot("worker", "10.0.0.7")
        twin = world.boot("worker")
        await world.wait(100)
        missing, doubled = world.events("worker")
        assert "has no servers named worker" in missing
        assert "has 2 servers named worker" in doubled
        assert world.taints("worker") == ["uninitialized"]

        world.project.delete("server", twin["id"])
        await world.until(lambda: not world.taints("worker"), 70)
        assert world.addresses("worker") == [("InternalIP", "10.0.0.7")]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("x", "is not openstack:///ID"),
        ("openstack:///..", "is not"),
    ],
)
async def test_a_provider_id_that_cannot_be_followed_is_reported(given, said):
    async with NodeWorld() as world:
        world.boot("worker")
        world.register("worker", providerID=given)
        await world.wait(2)
        assert said in world.events("worker")[0]
        assert world.taints("worker") == ["uninitialized"]


async def test_another_providers_node_is_left_alone():
    async with NodeWorld() as world:
        world.register("metal", providerID="metal3://a/b", ready=False)
        await world.wait(400)
        assert not world.kube.writes() and not world.cloud.calls(service="compute")


async def test_a_flavor_whose_name_is_no_label_gives_its_id():
    async with NodeWorld() as world:
        flavor = world.cloud.nova.add_flavor("f-17", 2, 4096, 10)
        flavor["name"] = "2 cores, 4 GB"
        world.boot("worker", flavorRef=flavor["id"])
        world.register("worker")
        await world.wait(2)
        assert world.node("worker")["metadata"]["labels"]["node.kubernetes.io/instance-type"] == "f-17"


@pytest.mark.parametrize(
    ("zone", "label"), [("Zürich (west)", "Z-rich-west"), ("--a_b.", "a_b"), ("x" * 62 + " y", "x" * 62)]
)
def test_a_zone_becomes_a_valid_label(zone, label):
    assert sanitised(zone) == label


async def test_addresses_follow_the_cloud_and_labels_only_their_beta_twins():
    async with NodeWorld() as world:
        server = world.join("worker", "10.0.0.7", labels={"failure-domain.beta.kubernetes.io/zone": "old"})
        await world.wait(5)
        fixed_ips = [{"subnet_id": world.project.subnet_id, "ip_address": "10.0.0.9"}]
        world.project.update("port", world.port(server)["id"], fixed_ips=fixed_ips)
        await world.wait(300)
        assert world.addresses("worker") == [("InternalIP", "10.0.0.9")]
        assert set(world.node("worker")["metadata"]["labels"].values()) == {"old"}
        assert "topology.kubernetes.io/zone" in world.node("worker")["metadata"]["labels"]

        world.project.delete("port", world.port(server)["id"])
        await world.wait(300)
        assert world.addresses("worker") == [("InternalIP", "10.0.0.9")]


async def test_a_wrong_node_ip_keeps_the_taint_until_it_is_corrected():
    async with NodeWorld() as world:
        world.boot("worker", "10.0.0.7")
        world.register("worker", annotations={PROVIDED: "10.0.0.70"})
        await world.wait(100)
        assert "--node-ip 10.0.0.70 is none of the server's addresses (10.0.0.7)" in world.events("worker")[0]
        assert world.taints("worker") == ["uninitialized"]
        world.kube.patch("Node", "worker", {"metadata": {"annotations": {PROVIDED: "10.0.0.7"}}})
        await world.wait(1)
        assert world.taints("worker") == []


async def test_a_blind_credential_initialises_nothing_and_names_the_role():
    async with NodeWorld() as world:
        world.boot("worker")
        world.project.blind()
        world.register("worker")
        await world.wait(2)
        assert "reader" in world.events("worker")[0]
        assert world.taints("worker") == ["uninitialized"]


@pytest.mark.parametrize("lost", ["nodes", "nodes/status"])
async def test_no_failure_leaves_a_node_untainted_without_addresses(lost):
    async with NodeWorld() as world:
        world.cloud.inject(faults.bad_gateway(), "GET", "compute", "/servers", times=8)
        world.kube.fail("patch", lost, status=500, times=3)
        world.boot("worker", "10.0.0.7")
        world.register("worker")
        await world.until(lambda: not world.taints("worker"))
        assert world.addresses("worker") == [("InternalIP", "10.0.0.7")]


async def test_a_hundred_nodes_are_initialised_from_a_few_lists():
    world = NodeWorld(controllers=("cloud-node",))
    for number in range(100):
        world.boot(f"worker-{number}")
        world.register(f"worker-{number}")
    async with world:
        await world.wait(5)
        assert not any(world.taints(f"worker-{number}") for number in range(100))
        reads = world.cloud.calls(service="compute") + world.cloud.calls(service="network")
        assert len(reads) <= 20, reads
        assert not any("|" in call.query.get("name", [""])[0] for call in reads)  # literal on MySQL


async def idle_traffic(strangers):
    world = NodeWorld()
    world.cloud.page_size = 5  # so that a list which holds strangers shows as more calls
    for number in range(strangers):
        world.boot(f"{('batch', 'prod-db', 'prod-worker-1')[number % 3]}-{number}")
    for number in range(4):
        world.join(f"worker-{number}", server_name=f"prod-worker-{number}", ready=number > 0)
    async with world:
        await world.wait(310)
        world.cloud.forget()
        written = len(world.kube.writes())
        await world.wait(600)
        assert len(world.kube.writes()) == written
        return [(call.path, sorted(call.query)) for call in world.cloud.log]


async def test_idle_traffic_does_not_grow_with_servers_that_are_not_ours():
    alone = await idle_traffic(0)
    assert {path for path, _ in alone} == {"/servers/detail", "/ports"}
    assert await idle_traffic(1000) == alone


async def test_ready_nodes_cost_two_calls_in_each_period():
    world = NodeWorld()
    for number in range(9):
        world.join(f"worker-{number}")
    async with world:
        await world.wait(10)
        world.cloud.forget()
        await world.wait(600)
        assert len(world.cloud.log) == 4


async def test_a_cloud_without_nova_does_not_disturb_services():
    world = NodeWorld(controllers=("service", "cloud-node", "cloud-node-lifecycle", "route"))
    world.join("worker", ready=False)
    world.kube.apply(node("bare", "10.0.0.200"))
    world.register("new")
    world.cloud.catalog.remove("compute")
    async with world:
        world.kube.apply(service("web"))
        await world.until(lambda: world.address("web"))
        await world.wait(700)
        assert world.node("worker") and not world.events("worker") and not world.warnings("web")
        assert [event.split(":")[1] for event in world.events("new")] == [" Unsupported"]


async def test_an_empty_internal_network_name_counts_as_none():
    async with NodeWorld(conf='[Networking]\ninternal-network-name=""\npublic-network-name=""') as world:
        world.boot("a", "10.0.0.50")
        world.register("a")
        await world.wait(5)
        assert ("InternalIP", "10.0.0.50") in world.addresses("a") and world.taints("a") == []


async def test_a_misspelt_internal_network_name_keeps_the_taint_and_the_addresses_and_says_so():
    async with NodeWorld(conf="[Networking]\ninternal-network-name=privat") as world:
        world.join("old", "10.0.0.50")
        world.boot("new")
        world.register("new")
        await world.wait(400)
        assert world.taints("new") == ["uninitialized"] and ("InternalIP", "10.0.0.50") in world.addresses(
            "old"
        )
        assert "no address on the internal-network-name 'privat'; it is on" in world.events("new")[0]


async def test_a_node_keeps_its_taint_until_its_server_has_an_address():
    async with NodeWorld() as world:
        server = world.boot("a")
        port = world.port(server)
        held, port["fixed_ips"] = port["fixed_ips"], []
        world.register("a")
        await world.wait(5)
        assert world.taints("a") == ["uninitialized"] and "no IP address" in world.events("a")[0]
        port["fixed_ips"] = held
        await world.until(lambda: world.taints("a") == [], 60)
