"""A cluster from creation to deletion."""

import base64
import json

import pytest

from tests.harness.clusterapi.manifests import SMALL
from tests.harness.clusterapi.world import Management

SIX = ("cp-1", "cp-2", "cp-3", "md-1", "md-2", "md-3")


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
async def test_six_machines_are_provisioned_with_one_cycle_to_create_and_then_left_alone(version):
    async with Management(version=version) as world:
        await world.build(tags=["team-a"])
        assert world.cloud.cycle_count() == 1
        cluster, address = world.cluster(), world.one("floatingip")["floating_ip_address"]
        assert cluster["spec"]["controlPlaneEndpoint"] == {"host": address, "port": 6443}
        status = cluster["status"]
        assert status["network"]["id"] == world.named("network", "k8s-clusterapi-cluster-default-demo")["id"]
        assert status["network"]["tags"] == ["team-a"]
        assert status["workerSecurityGroup"]["name"] == "k8s-cluster-default-demo-secgroup-worker"
        if version == "v1beta1":
            assert (status["ready"], status["apiServerLoadBalancer"]["ip"]) == (True, address)
            assert status["failureDomains"] == {zone: {"controlPlane": True} for zone in world.cloud.zones}
        else:
            assert status["apiServerManagedLoadBalancer"]["ip"] == address
            assert [each["name"] for each in status["failureDomains"]] == sorted(world.cloud.zones)

        for name in SIX:
            world.add_machine(name, zone=world.cloud.zones[-1])
        await world.ready()
        assert world.members() == ["cp-1", "cp-2", "cp-3"]
        assert world.condition("cp-1", "APIServerIngressReady")["status"] == "True"
        server, port, machine = (
            world.named("server", "md-1"),
            world.named("port", "md-1-0"),
            world.machine("md-1"),
        )
        assert machine["spec"]["providerID"] == f"openstack:///{server['id']}"
        assert machine["status"]["addresses"] == [
            {"type": "InternalIP", "address": port["fixed_ips"][0]["ip_address"]},
            {"type": "InternalDNS", "address": "md-1"},
        ]
        assert base64.b64decode(server.private["user_data"]) == b"#cloud-config\n# md-1"
        assert server["OS-EXT-AZ:availability_zone"] == world.cloud.zones[-1]
        assert port["security_groups"] == [status["workerSecurityGroup"]["id"]]
        assert [call for call in world.cloud.writes() if call.status >= 400] == []
        await world.stays_quiet()
        await world.leaves_nothing()


async def test_a_rolling_update_removes_each_member_before_its_server():
    async with Management() as world:
        await world.build("cp-1", "cp-2")

        def no_member_is_orphaned(call):
            if call.method == "DELETE" and call.service == "compute":
                assert world.cloud.row("server", call.parts[-1])["name"] not in world.members()

        world.cloud.before.append(no_member_is_orphaned)
        world.cloud.cycle = 20
        for old, new in (("cp-1", "cp-3"), ("cp-2", "cp-4")):
            world.add_machine(new)
            await world.until(lambda new=new: new in world.members())
            world.delete(old)
            await world.says("WaitingForLoadBalancer", old)
            assert world.condition()["status"] == "True"
            await world.until(lambda old=old: not world.machine(old))
        assert world.members() == sorted(row["name"] for row in world.rows("server")) == ["cp-3", "cp-4"]


async def test_a_machine_stays_ready_when_its_bootstrap_secret_image_and_flavor_are_gone():
    async with Management() as world:
        await world.build("cp-1", bastion={"spec": SMALL})
        world.kube.delete("Secret", "default/cp-1")
        for kind in ("image", "flavor"):
            for row in world.cloud.rows(kind):
                world.cloud.store.remove(row)
        await world.stays_quiet()
        assert world.condition("cp-1")["status"] == world.condition()["status"] == "True"
        world.add_machine("md-1")
        assert "image named blank" in await world.says("NotFound", "md-1")
        await world.leaves_nothing()


async def test_a_server_that_is_deleted_from_outside_is_reported_and_never_made_again():
    async with Management() as world:
        await world.build("cp-1", "cp-2")
        world.project.delete("server", world.named("server", "cp-1")["id"])
        await world.says("InstanceDeleted", "cp-1")
        await world.settle()
        assert world.members() == [row["name"] for row in world.rows("server")] == ["cp-2"]
        world.cloud.force("server", world.one("server")["id"], "SHUTOFF")
        assert "SHUTOFF" in await world.says("InstanceNotReady", "cp-2")
        await world.leaves_nothing()


async def test_allowed_cidrs_and_more_ports_let_the_cluster_itself_in():
    balancer = {"allowedCIDRs": ["192.0.2.7", "198.51.100.0/24"], "additionalPorts": [8132, 9345]}
    async with Management() as world:
        await world.build("cp-1", apiServer={"managedLoadBalancer": balancer}, bastion={"spec": SMALL})
        status = world.cluster()["status"]
        inside = [status["router"]["ips"][0], status["bastion"]["floatingIP"], status["bastion"]["ip"]]
        wanted = sorted(
            ["192.0.2.7/32", "198.51.100.0/24", "10.6.0.0/24", *(f"{each}/32" for each in inside)]
        )
        assert [sorted(row["allowed_cidrs"]) for row in world.rows("listener")] == [wanted] * 3
        assert status["apiServerManagedLoadBalancer"]["allowedCIDRs"] == wanted
        assert world.cloud.statuses[409] == 0
        await world.stays_quiet()
        world.edit(apiServer={"managedLoadBalancer": {"allowedCIDRs": None}})
        await world.settle()
        assert [bool(row["allowed_cidrs"]) for row in world.rows("listener")] == [False] * 3


async def test_an_edited_bastion_is_made_anew_with_its_address_and_a_disabled_one_goes():
    async with Management() as world:
        await world.build("md-1", bastion={"spec": SMALL})
        before = world.cluster()["status"]["bastion"]
        world.edit(bastion={"spec": {"configDrive": True}})
        await world.settle()
        after = world.cluster()["status"]["bastion"]
        assert after["id"] == world.named("server", "demo-bastion")["id"] != before["id"]
        floating = world.cloud.rows("floatingip", port_id=world.named("port", "demo-bastion-0")["id"])
        assert [row["floating_ip_address"] for row in floating] == [before["floatingIP"]]

        world.edit(bastion={"enabled": False})
        await world.settle()
        assert [len(world.made(kind)) for kind in ("server", "floatingip", "security_group")] == [1, 1, 2]
        assert not {"bastion", "bastionSecurityGroup"} & world.cluster()["status"].keys()
        assert not world.cloud.rows("security_group_rule", port_range_min=22)
        await world.leaves_nothing()


async def test_without_a_load_balancer_the_floating_ip_follows_the_control_plane():
    async with Management() as world:
        await world.build(apiServer={})
        floating = world.one("floatingip")
        assert world.cluster()["spec"]["controlPlaneEndpoint"]["host"] == floating["floating_ip_address"]
        for name in ("cp-1", "cp-2"):
            world.add_machine(name)
            await world.ready()
        assert floating["port_id"] == world.named("port", "cp-1-0")["id"]
        world.delete("cp-1")
        await world.until(lambda: floating["port_id"] == world.named("port", "cp-2-0")["id"], limit=30)
        external = {"type": "ExternalIP", "address": floating["floating_ip_address"]}
        await world.until(lambda: external in world.machine("cp-2")["status"]["addresses"])
        await world.until(lambda: not world.machine("cp-1"))
        await world.stays_quiet()
        await world.leaves_nothing()


async def test_a_borrowed_network_router_and_address_are_never_written_or_deleted():
    async with Management() as world:
        project = world.project
        address = project.create("floatingip", floating_network_id=project.external_network_id)
        world.before = project.inventory()
        api = {"managedLoadBalancer": {}, "floatingIP": address["floating_ip_address"]}
        subnets = [{"filter": {"cidr": "10.0.0.0/16"}}]
        await world.build("cp-1", base={}, subnets=subnets, router={"id": project.router_id}, apiServer=api)
        assert world.cluster()["status"]["network"]["id"] == project.network_id
        assert address["port_id"] == world.one("loadbalancer")["vip_port_id"]
        await world.leaves_nothing()
        assert project.inventory() == world.before
        assert world.cloud.writes("network", "/(networks|subnets|routers)") == []


@pytest.mark.parametrize("profile", ["gateway", "octavia14", "old", "ovn"])
async def test_an_internal_cluster_on_other_clouds(profile):
    balancer = {"provider": "ovn"} if profile == "ovn" else {}
    api = {"managedLoadBalancer": balancer, "fixedIP": "10.6.0.200", "port": 443}
    async with Management(profile) as world:
        await world.build("cp-1", enableExternalNetwork=False, apiServer=api)
        assert world.cluster()["spec"]["controlPlaneEndpoint"] == {"host": "10.6.0.200", "port": 443}
        assert [len(world.made(kind)) for kind in ("router", "floatingip", "member")] == [0, 0, 1]
        await world.stays_quiet()
        await world.leaves_nothing()


async def test_a_machine_gets_the_ports_volumes_and_placement_that_it_asks_for():
    async with Management() as world:
        project = world.project
        extra = project.create("security_group", name="extra")
        group = project.call(
            "POST",
            "compute",
            "/os-server-groups",
            {"server_group": {"name": "spread", "policy": "soft-anti-affinity"}},
        )
        world.cloud.cinder.add_type("fast")
        world.before = project.inventory()
        await world.build()
        storage = {
            "network": {"id": project.network_id},
            "nameSuffix": "storage",
            "enablePortSecurity": False,
        }
        volume = {"type": "fast", "availabilityZone": {"from": "Machine"}}
        world.add_machine(
            "md-1",
            zone=world.cloud.zones[0],
            ports=[{"allowedAddressPairs": [{"ipAddress": "10.6.0.250"}], "tags": ["first"]}, storage],
            securityGroups=[{"filter": {"name": "extra"}}],
            rootVolume={"sizeGiB": 20},
            additionalBlockDevices=[
                {"name": "etcd", "sizeGiB": 2, "storage": {"type": "Volume", "volume": volume}}
            ],
            serverGroup={"filter": {"name": "spread"}},
            serverMetadata=[{"key": "role", "value": "worker"}],
            configDrive=True,
        )
        await world.ready()
        server, first = world.one("server"), world.named("port", "md-1-0")
        assert (server["metadata"], server["config_drive"], server["image"]) == (
            {"role": "worker"},
            "True",
            "",
        )
        assert world.cloud.row("server_group", group.body["server_group"]["id"])["members"] == [server["id"]]
        assert extra["id"] in first["security_groups"]
        assert (first["tags"], first["allowed_address_pairs"][0]["ip_address"]) == (["first"], "10.6.0.250")
        assert world.named("port", "md-1-storage")["security_groups"] == []
        volumes = {row["name"]: (row["size"], row["status"]) for row in world.rows("volume")}
        assert volumes == {"md-1-root": (20, "in-use"), "md-1-etcd": (2, "in-use")}

        # The workload cluster's controller adds a Pod range of its own.
        project.update(
            "port",
            first["id"],
            allowed_address_pairs=[*first["allowed_address_pairs"], {"ip_address": "10.244.0.0/24"}],
        )
        await world.stays_quiet()
        await world.leaves_nothing()


async def test_the_settings_that_may_change_follow_an_edit():
    async with Management() as world:
        await world.build("md-1")
        pools = [{"start": "10.6.0.2", "end": "10.6.0.99"}]
        world.edit(
            managedSubnets=[
                {"cidr": "10.6.0.0/24", "dnsNameservers": ["127.0.0.53"], "allocationPools": pools}
            ],
            managedNetwork={"mtu": 1300},
            apiServer={"managedLoadBalancer": {"monitor": {"delay": 30}}},
            tags=["team-b"],
        )
        await world.ready()
        (network,), (subnet,) = world.made("network"), world.made("subnet")
        assert (subnet["dns_nameservers"], subnet["allocation_pools"]) == (["127.0.0.53"], pools)
        assert (network["mtu"], world.one("healthmonitor")["delay"]) == (1300, 30)
        assert all("team-b" in row["tags"] for row in (network, world.one("server")))
        assert "keeps the tags" in world.condition(type="moorage/SpecHonoured")["message"]


async def test_a_member_leaves_while_its_machine_drains_unless_no_other_has_a_node():
    async with Management() as world:
        await world.build("cp-1", "cp-2")
        world.kube.patch(
            "Machine", "default/cp-1", {"metadata": {"finalizers": ["machine.cluster.x-k8s.io"]}}
        )
        world.kube.delete("Machine", "default/cp-1")
        await world.wait(70)
        assert world.members() == ["cp-1", "cp-2"]
        world.kube.patch("Machine", "default/cp-2", {"status": {"nodeRef": {"name": "cp-2"}}})
        await world.until(lambda: world.members() == ["cp-2"], limit=5)
        await world.settle()
        world.delete("cp-1")
        await world.until(lambda: not world.machine("cp-1"), limit=20)


async def test_a_further_control_plane_becomes_a_member_once_it_answers_and_then_stays_one():
    def says(name, healthy):
        conditions = [{"type": "APIServerPodHealthy", "status": str(healthy)}]
        world.kube.patch(
            "Machine", f"default/{name}", {"status": {"nodeRef": {"name": name}, "conditions": conditions}}
        )

    async with Management() as world:
        await world.build("cp-1")
        says("cp-1", True)
        world.add_machine("cp-2")
        await world.ready()
        says("cp-2", False)
        await world.wait(70)
        assert world.members() == ["cp-1"]
        says("cp-2", True)
        await world.until(lambda: world.members() == ["cp-1", "cp-2"], limit=5)
        await world.settle()
        says("cp-1", False)
        await world.stays_quiet()


async def test_the_bastions_group_takes_rules_of_its_own_and_none_of_the_nodes():
    def rule(port):
        return [
            {
                "name": "a",
                "direction": "ingress",
                "protocol": "tcp",
                "portRangeMin": port,
                "portRangeMax": port,
            }
        ]

    async with Management() as world:
        groups = {"bastionSecurityGroupRules": rule(9100), "clusterNodesSecurityGroupRules": rule(179)}
        await world.build(bastion={"spec": SMALL}, managedSecurityGroups=groups)
        rules = world.project.rows(
            "security_group_rule", security_group_id=world.named("security_group", "bastion")["id"]
        )
        assert {row["port_range_min"] for row in rules} == {None, 22, 9100}
        await world.stays_quiet()


async def test_value_specs_set_the_fields_that_a_port_also_has_by_name():
    async with Management() as world:
        await world.build()
        values = {"port_security_enabled": "False", "description": "storage"}
        world.add_machine(
            "md-1", ports=[{"valueSpecs": [{"name": k, "key": k, "value": v} for k, v in values.items()]}]
        )
        await world.ready()
        port = world.named("port", "md-1-0")
        assert (port["port_security_enabled"], port["description"].split()[0]) == (False, "storage")
        await world.leaves_nothing()


async def test_a_labelled_cluster_gets_its_id_for_the_moorage_inside_it_in_place_of_a_predecessors():
    async with Management() as world:
        await world.build()
        assert world.kube.list("ConfigMap") == []
        stale = {
            "kind": "ConfigMap",
            "metadata": {"name": "demo-moorage-cluster-id"},
            "data": {"manifest.json": "{}"},
        }
        world.kube.apply(stale)
        world.kube.patch(
            "Cluster", "default/demo", {"metadata": {"labels": {"moorage/cloud-controller": "demo"}}}
        )
        await world.wait(2)
        (found,) = world.kube.list("ConfigMap")
        inner = json.loads(found["data"]["manifest.json"])
        assert inner["data"] == {"id": world.cluster()["metadata"]["annotations"]["moorage/cluster-id"]}
        await world.stays_quiet()
