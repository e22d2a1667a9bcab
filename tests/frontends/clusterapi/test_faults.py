"""The ways in which clusters and servers have gone wrong."""

import re

import pytest

from tests.fakes.cloud import faults
from tests.fakes.kube import service
from tests.harness.clusterapi.manifests import SMALL
from tests.harness.clusterapi.world import Management
from tests.harness.world import World


def never_more_than(world, limit, kind):
    def check(call):
        assert len(world.made(kind)) <= limit

    world.cloud.after.append(lambda call: call.created and check(call))


async def test_without_reader_at_most_one_network_ever_exists_and_a_new_credential_finishes():
    async with Management() as world:
        never_more_than(world, 1, "network")
        world.use(world.project.auth(world.project.credential(blind=True)))
        world.add_cluster()
        for _ in range(3):
            message = await world.says("CannotReadBack")
            await world.wait(100)
            await world.restart()
        assert "reader role" in message
        assert "make a new one" in message
        await world.wait(10)
        world.use(world.project.auth(world.project.credential()))
        await world.says("Ready", limit=15)
        await world.leaves_nothing()


async def test_a_credential_that_goes_blind_makes_nothing_more_and_holds_the_finalizer():
    async with Management() as world:
        await world.build("cp-1")
        world.cloud.forget()
        world.use(world.project.auth(world.project.credential(blind=True)))
        await world.says("CannotReadBack")
        world.delete("cp-1")
        world.delete("demo")
        await world.wait(300)
        assert world.cloud.writes("network") == []
        assert world.cluster()
        world.use(world.auth)
        await world.leaves_nothing()


async def test_a_pool_in_error_is_repaired_and_takes_the_next_member():
    async with Management() as world:
        await world.build("cp-1")
        balancer = world.one("loadbalancer")["id"]
        world.cloud.force("pool", world.one("pool")["id"], "ERROR")
        world.add_machine("cp-2")
        await world.ready()
        assert world.members() == ["cp-1", "cp-2"]
        assert (world.one("pool")["provisioning_status"], world.one("loadbalancer")["id"]) == (
            "ACTIVE",
            balancer,
        )


async def test_a_new_load_balancer_in_error_is_replaced_and_has_one_address():
    async with Management() as world:
        never_more_than(world, 1, "loadbalancer")
        never_more_than(world, 1, "floatingip")
        world.cloud.fail("create_load_balancer", times=3)
        await world.build()
        assert len(world.cloud.calls("POST", "load-balancer", "/loadbalancers$")) == 4
        assert world.one("loadbalancer")["provisioning_status"] == "ACTIVE"


async def test_a_serving_load_balancer_in_error_is_replaced_only_on_request_and_keeps_the_endpoint():
    async with Management() as world:
        await world.build("cp-1", "cp-2")
        old = world.one("loadbalancer")["id"]
        world.cloud.force("loadbalancer", old, "ERROR")
        assert "moorage/replace-on-error" in await world.says("InError")
        world.delete("cp-2")  # its member cannot go, and that must not keep it from being replaced
        await world.until(lambda: not world.machine("cp-2"))
        assert world.one("loadbalancer")["id"] == old

        world.annotate("demo", {"moorage/replace-on-error": "true"}, "OpenStackCluster")
        await world.ready()
        floating, balancer = world.one("floatingip"), world.one("loadbalancer")
        assert balancer["id"] == world.cluster()["status"]["apiServerManagedLoadBalancer"]["id"] != old
        assert floating["floating_ip_address"] == world.cluster()["spec"]["controlPlaneEndpoint"]["host"]
        assert (floating["port_id"], world.members()) == (balancer["vip_port_id"], ["cp-1"])


async def test_a_load_balancer_that_failed_goes_before_its_network():
    async with Management() as world:
        world.cloud.fail("create_load_balancer", times=None)
        world.add_cluster()
        await world.until(
            lambda: [r for r in world.rows("loadbalancer") if r["provisioning_status"] == "ERROR"]
        )
        await world.leaves_nothing()


async def test_a_server_in_error_is_replaced_only_if_it_never_worked_and_is_deleted_anyway():
    async with Management() as world:
        never_more_than(world, 1, "server")
        world.cloud.fail("create_server", times=2)
        await world.build()
        world.add_machine("md-1", rootVolume={"sizeGiB": 5})
        await world.ready()
        assert any("No valid host" in each for each in world.warnings("md-1"))
        server = world.one("server")["id"]
        world.cloud.force("server", server, "ERROR")
        await world.says("InError", "md-1")
        await world.settle()
        assert world.one("server")["id"] == server
        await world.leaves_nothing()


async def test_a_volume_that_cinder_failed_to_delete_is_named_and_goes_once_it_is_reset():
    async with Management() as world:
        world.project.set_quota(cores=0)
        world.cloud.fail("delete_volume")
        world.add_cluster(apiServer={})
        world.add_machine("md-1", rootVolume={"sizeGiB": 5})
        await world.says("QuotaExceeded", "md-1")
        world.delete("md-1")
        assert "operator can reset" in await world.says("InError", "md-1")
        world.cloud.force("volume", world.one("volume")["id"], "error")
        await world.leaves_nothing()


async def test_a_subnet_without_a_route_is_named_and_costs_no_addresses():
    async with Management() as world:
        never_more_than(world, 1, "floatingip")
        world.project.add_network("island", "10.9.0.0/24", routed=False)
        world.before = world.project.inventory()
        world.add_cluster(
            base={}, network={"filter": {"name": "island"}}, apiServer={"managedLoadBalancer": {}}
        )
        for _ in range(3):
            assert "router" in await world.says("NoRoute")
            await world.wait(100)
            await world.restart()
        assert world.condition(type="APIEndpointReady")["reason"] == "NoRoute"
        assert world.condition(type="NetworkReady")["status"] == "True"
        await world.leaves_nothing()


async def test_groups_whose_rules_failed_are_completed_before_any_machine_is_made():
    async with Management() as world:
        never_more_than(world, 2, "security_group")
        rule = world.cloud.inject(
            faults.error(503, "down"), "POST", "network", "/security-group-rules", times=None
        )
        world.add_cluster()
        world.add_machine("cp-1")
        await world.wait(100)
        assert (world.condition(type="SecurityGroupsReady")["status"], world.rows("server")) == ("False", [])
        rule.remove()
        await world.ready()
        assert len(world.cloud.rows("security_group_rule", port_range_min=2379)) == 1


async def test_clusters_that_come_and_go_at_once_leave_no_address_though_none_was_tagged():
    async with Management() as world:
        rule = world.cloud.inject(faults.error(503, "down"), "PUT", "network", "/tags", times=None)
        for name in "abc":
            world.add_cluster(name, apiServer={}, managedSecurityGroups=None, tags=["team-a"])
        await world.until(lambda: len(world.rows("floatingip")) == 3 and rule.hits)
        assert not any(row["tags"] for row in world.rows("floatingip"))
        await world.leaves_nothing()


@pytest.mark.parametrize(
    ("service", "path", "kind"),
    [
        ("network", "/networks", "network"),
        ("network", "/routers", "router"),
        ("network", "/floatingips", "floatingip"),
        ("compute", "/servers", "server"),
        ("block-storage", "/volumes", "volume"),
    ],
)
async def test_a_create_that_arrives_late_is_not_sent_twice(service, path, kind):
    async with Management() as world:
        never_more_than(world, 1, kind)
        rule = world.cloud.inject(faults.late(20, reset=True), "POST", service, f"{path}$")
        world.add_cluster(apiServer={})
        world.add_machine("cp-1", rootVolume={"sizeGiB": 5})
        await world.ready()
        assert rule.hits == 1
        await world.leaves_nothing()


@pytest.mark.parametrize("kind", ["network", "router", "floatingip"])
async def test_is_named_and_the_cluster_finishes_once_it_is_raised(kind):
    async with Management() as world:
        world.project.set_quota(**{kind: len(world.rows(kind))})
        world.add_cluster()
        assert kind in await world.says("QuotaExceeded")
        assert "controlPlaneEndpoint" not in world.cluster()["spec"]
        world.project.set_quota(**{kind: 10})
        await world.ready()
        assert len(world.made(kind)) == 1


async def test_a_bare_500_for_the_load_balancer_suggests_the_port_quota():
    async with Management() as world:
        never_more_than(world, 1, "loadbalancer")
        rule = world.cloud.inject(faults.error(500), "POST", "load-balancer", "/loadbalancers$", times=None)
        world.add_cluster()
        assert "port quota" in await world.says("UnknownResult")
        rule.remove()
        await world.ready()


async def test_a_port_that_goes_while_its_address_is_refused_leaves_no_request_without_an_id():
    async with Management() as world:
        world.project.set_quota(floatingip=0, server=0)
        world.add_cluster(
            apiServer={"fixedIP": "10.6.0.9", "enableFloatingIP": False}, bastion={"spec": SMALL}
        )
        await world.says("QuotaExceeded")
        lost = world.named("port", "demo-bastion-0")["id"]
        world.project.set_quota(port=0)
        world.project.delete("port", lost)
        await world.wait(130)
        await world.restart()
        await world.wait(10)
        world.project.set_quota(floatingip=1, server=1, port=-1)
        await world.ready()
        assert world.one("floatingip")["port_id"] == world.named("port", "demo-bastion-0")["id"] != lost
        asked = [call.body["floatingip"] for call in world.cloud.writes("network", "/floatingips$")]
        assert len(asked) > 1 and all(each["port_id"] for each in asked)
        urls = [call.url for call in world.cloud.log if call.path != "/"]
        assert [url for url in urls if re.search(r"/(\?|$)|=(&|$)", url)] == []


async def test_the_port_of_a_server_that_was_refused_is_removed_too():
    async with Management() as world:
        world.project.set_quota(cores=0)
        world.add_cluster(bastion={"spec": SMALL})
        world.add_machine("cp-1")
        assert "cores" in await world.says("QuotaExceeded", "cp-1")
        assert world.named("port", "cp-1-0")
        await world.leaves_nothing()


async def test_a_strangers_port_is_named_and_keeps_its_router():
    async with Management() as world:
        await world.build()
        network = world.cluster()["status"]["network"]["id"]
        port = world.project.create("port", name="theirs", network_id=network)
        world.delete("demo")
        assert f"theirs ({port['id']})" in await world.says("InUse")
        assert len(world.made("router")) == 1
        world.project.delete("port", port["id"])
        await world.leaves_nothing()


async def test_the_load_balancers_of_its_services_go_with_it():
    async with Management() as world:
        await world.build("cp-1")
        cluster = world.cluster()
        conf = f"subnet-id={cluster['status']['network']['subnets'][0]['id']}\n"
        scope = cluster["metadata"]["annotations"]["moorage/cluster-id"]
        inside = World(cloud=world.cloud, project=world.project, nodes=0, seed=1, conf=conf, cluster_id=scope)
        async with inside:
            inside.kube.apply(service("web", [80]))
            await inside.until(lambda: inside.address("web"))
        assert len(world.rows("loadbalancer")) == len(world.rows("floatingip")) == 2
        await world.leaves_nothing()


async def test_a_cluster_waits_for_its_machines_though_the_cloud_would_not_mind():
    async with Management() as world:
        await world.build()
        world.add_machine(
            "md-1", ports=[{"network": {"id": world.project.network_id}, "enablePortSecurity": False}]
        )
        await world.ready()
        world.cloud.forget()
        world.delete("demo")
        assert "md-1" in await world.says("MachinesRemain")
        await world.wait(200)
        assert world.cloud.writes() == []
        world.delete("md-1")
        await world.until(lambda: not world.cluster(), limit=30)
        assert world.leftovers() == []


async def test_deletes_that_are_refused_at_first_are_sent_again():
    async with Management() as world:
        await world.build("cp-1")
        in_use = faults.error(
            400, "One or more ports have an IP allocation from this subnet.", type="BadRequest"
        )
        rules = [
            world.cloud.inject(in_use, "DELETE", "network", "/subnets/"),
            world.cloud.inject(
                faults.error(500, "oops", after=True), "DELETE", "load-balancer", "/loadbalancers/"
            ),
            world.cloud.inject(faults.bad_gateway(), "DELETE", "compute", "/servers/"),
        ]
        await world.leaves_nothing()
        assert [rule.hits for rule in rules] == [1, 1, 1]


async def test_the_pool_of_a_port_that_is_no_longer_wanted_goes_before_its_listener():
    async with Management() as world:
        await world.build(apiServer={"managedLoadBalancer": {"additionalPorts": [8132]}})
        world.edit(apiServer={"managedLoadBalancer": {"additionalPorts": None}})
        await world.settle()
        assert [call.parts[-2] for call in world.cloud.calls("DELETE", "load-balancer")] == [
            "pools",
            "listeners",
        ]
        assert world.one("listener")["protocol_port"] == 6443


async def test_its_own_loose_address_goes_and_a_strangers_stays():
    async with Management() as world:
        project = world.project
        port = world.cloud.rows("port", device_id=project.add_server("other", "10.0.0.7")["id"])[0]
        theirs = project.create(
            "floatingip", floating_network_id=project.external_network_id, port_id=port["id"]
        )
        world.before = project.inventory()
        await world.build()
        await world.crash()
        project.call(
            "DELETE", "load-balancer", f"/lbaas/loadbalancers/{world.one('loadbalancer')['id']}?cascade=true"
        )
        world.cloud.settle()
        assert world.rows("loadbalancer") == []
        world.delete("demo")
        world.start()
        await world.leaves_nothing()
        assert world.rows("floatingip") == [theirs]


async def test_two_clusters_of_one_name_share_a_project_and_nothing_else():
    async with Management() as first:
        await first.build("cp-1", bastion={"spec": SMALL})
        kept = first.project.inventory()
        async with Management(cloud=first.cloud, project=first.project, seed=1) as second:
            await second.build("cp-1", bastion={"spec": SMALL})
            assert [len(first.rows(kind)) for kind in ("loadbalancer", "server")] == [2, 4]
            await second.leaves_nothing()
        assert first.project.inventory() == kept


async def test_an_empty_filter_never_means_any():
    async with Management() as world:
        world.add_cluster(base={}, network={"filter": {}})
        assert "spec.network has neither an id nor a filter" in await world.says("InvalidSpec")
        await world.leaves_nothing()
        assert world.cloud.writes() == []


async def test_a_cloud_without_octavia_says_so_and_can_still_be_left():
    async with Management() as world:
        world.cloud.catalog.remove("load-balancer")
        world.add_cluster()
        assert "load-balancer" in await world.says("Unsupported")
        world.edit(apiServer={"managedLoadBalancer": None})
        await world.ready()
        await world.leaves_nothing()


async def test_a_deleted_pool_rule_and_interface_come_back():
    async with Management() as world:
        await world.build(
            "cp-1",
            enableExternalNetwork=True,
            apiServer={"managedLoadBalancer": {}, "enableFloatingIP": False},
        )
        status, project = world.cluster()["status"], world.project
        project.delete("pool", world.one("pool")["id"])
        project.delete(
            "security_group_rule", world.cloud.rows("security_group_rule", port_range_min=6443)[0]["id"]
        )
        subnet = {"subnet_id": status["network"]["subnets"][0]["id"]}
        project.call("PUT", "network", f"/routers/{status['router']['id']}/remove_router_interface", subnet)
        assert not world.cloud.rows("port", device_id=status["router"]["id"])
        await world.wait(90)
        assert world.members() == ["cp-1"]
        assert world.cloud.rows("security_group_rule", port_range_min=6443)
        assert world.cloud.rows("port", device_id=status["router"]["id"])


async def test_a_moment_of_404s_from_nova_does_not_leave_a_deleted_machines_server_behind():
    async with Management() as world:
        await world.build("md-1")
        world.one("server").shown_at = world.cloud.store.now + 6
        world.delete("md-1")
        await world.until(lambda: not world.machine("md-1"))
        assert world.rows("server") == []


async def test_a_moment_of_404s_from_nova_makes_no_second_bastion():
    async with Management() as world:
        await world.build(bastion={"enabled": True, "spec": SMALL})
        server = world.one("server")
        await world.crash()
        server.shown_at = world.cloud.store.now + 6
        world.cloud.forget()
        world.start()
        await world.wait(100)
        assert world.cloud.writes() == [] and world.one("server") is server


async def test_volumes_that_a_refused_server_leaves_reserved_hide_no_cause_and_are_deleted():
    async with Management() as world:
        await world.build()
        local = {"name": "etcd", "sizeGiB": 1, "storage": {"type": "Local"}}
        world.add_machine("md-1", rootVolume={"sizeGiB": 5}, additionalBlockDevices=[local])
        await world.wait(900)
        assert "Ephemeral disks requested are larger" in await world.says("Refused", "md-1", limit=5)
        world.cloud.after.append(lambda call: call.path.endswith("/servers") and call.write and world.kill())
        await world.until(lambda: world.one("volume")["status"] == "reserved")
        world.delete("md-1")
        await world.restart()
        await world.leaves_nothing()
