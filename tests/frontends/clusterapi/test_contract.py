"""What Cluster API asks of a provider, and edits that must not do harm."""

import pytest

from tests.fakes.cloud import faults
from tests.harness.clusterapi import manifests
from tests.harness.clusterapi.manifests import SMALL
from tests.harness.clusterapi.world import Management


@pytest.mark.parametrize(
    "metadata",
    [
        {"ownerReferences": []},
        {"annotations": {"cluster.x-k8s.io/managed-by": ""}},
        {"labels": {"cluster.x-k8s.io/watch-filter": "theirs"}},
    ],
    ids=["unclaimed", "managed by another", "filtered"],
)
async def test_a_cluster_that_is_not_ours_to_serve_is_not_touched(metadata):
    async with Management(watch_filter="ours") as world:
        world.add_cluster(metadata={"labels": {"cluster.x-k8s.io/watch-filter": "ours"}, **metadata})
        await world.wait(130)
        assert (world.cloud.log, world.kube.writes()) == ([], [])


@pytest.mark.parametrize(
    "metadata",
    [{"ownerReferences": None}, {"annotations": {"cluster.x-k8s.io/managed-by": ""}}],
    ids=["unclaimed", "managed by another"],
)
async def test_a_cluster_that_stops_being_ours_keeps_its_resources(metadata):
    async with Management() as world:
        await world.build("cp-1")
        world.cloud.forget()
        world.kube.patch("OpenStackCluster", "default/demo", {"metadata": metadata})
        await world.wait(130)
        assert world.cloud.writes() == []


async def test_a_paused_cluster_pauses_its_machines_and_even_their_deletion():
    async with Management() as world:
        await world.build("cp-1")
        world.cloud.forget()
        world.kube.patch("Cluster", "default/demo", {"spec": {"paused": True}})
        world.add_machine("cp-2")
        world.delete("cp-1")
        await world.wait(130)
        assert world.cloud.writes() == []
        assert [world.condition(name, "Paused")["status"] for name in ("demo", "cp-1", "cp-2")] == [
            "True"
        ] * 3
        world.kube.patch("Cluster", "default/demo", {"spec": {"paused": False}})
        await world.until(lambda: world.members() == ["cp-2"] and not world.machine("cp-1"), limit=40)
        assert world.condition(type="Paused")["status"] == "False"


async def test_a_machine_waits_for_its_cluster_and_then_for_its_bootstrap_data():
    async with Management() as world:
        world.add_machine("cp-1")
        world.kube.delete("Secret", "default/cp-1")
        world.add_cluster()
        await world.says("WaitingForClusterInfrastructure", "cp-1")
        await world.says("WaitingForBootstrapData", "cp-1")
        assert world.cloud.writes("compute") == []
        assert [row["name"] for row in world.rows("port") if "cp-1" in row["name"]] == []
        world.kube.apply(manifests.secret("cp-1", {"value": "x" * 50_000}))
        assert "50000 bytes" in await world.says("Refused", "cp-1", limit=5)
        world.kube.apply(manifests.secret("cp-1", {"value": "#cloud-config"}))
        await world.says("Ready", "cp-1", limit=15)


async def test_the_provider_id_has_the_machines_own_region():
    async with Management() as world:
        await world.build()
        world.add_machine(
            "md-1", identityRef={"name": "cloud", "cloudName": "openstack", "region": "RegionOne"}
        )
        await world.ready()
        assert (
            world.machine("md-1")["spec"]["providerID"]
            == f"openstack://RegionOne/{world.one('server')['id']}"
        )


async def test_failure_domains_say_where_the_control_plane_may_go():
    async with Management() as world:
        world.cloud.zones[:] = ["b", "a"]
        await world.build(controlPlaneAvailabilityZones=["b"])
        domains = [{"name": "a", "controlPlane": False}, {"name": "b", "controlPlane": True}]
        assert world.cluster()["status"]["failureDomains"] == domains


async def test_a_field_that_is_not_honoured_is_named_in_a_condition():
    async with Management() as world:
        await world.build(managedSubnets=[{"cidr": "10.6.0.0/24", "addedLater": 1}])
        assert "spec.managedSubnets[0].addedLater" in await world.says(
            "Unsupported", type="moorage/SpecHonoured"
        )
        world.add_machine("md-1", ports=[{"valueSpecs": [{"name": "a", "key": "name", "value": "mine"}]}])
        assert "spec.ports[0].valueSpecs" in await world.says("Unsupported", "md-1")
        assert world.condition("md-1", "moorage/SpecHonoured")["status"] == "False"
        world.add_machine("md-2", ports="all")
        assert "spec.ports" in await world.says("InvalidSpec", "md-2")
        assert world.rows("server") == []
        await world.leaves_nothing()


@pytest.mark.parametrize(
    ("edit", "undo"),
    [
        (
            {"apiServer": {"managedLoadBalancer": {"enabled": False}}},
            {"apiServer": {"managedLoadBalancer": {"enabled": True}}},
        ),
        ({"managedSubnets": None}, {"managedSubnets": [{"cidr": "10.6.0.0/24"}]}),
        ({"managedSecurityGroups": None}, {"managedSecurityGroups": {}}),
        ({"enableExternalNetwork": False}, {"enableExternalNetwork": True}),
    ],
)
async def test_an_edit_that_would_take_a_live_cluster_apart_is_refused(edit, undo):
    async with Management() as world:
        await world.build()
        world.cloud.forget()
        world.edit(**edit)
        assert f"spec.{next(iter(edit))} cannot change" in await world.says("ImmutableField")
        world.edit(**undo)
        await world.says("Ready")
        assert world.cloud.writes() == []


async def test_an_edit_of_a_running_machine_is_refused_and_not_ignored():
    async with Management() as world:
        await world.build("md-1")
        world.kube.patch(
            "OpenStackMachine", "default/md-1", {"spec": {"flavor": {"filter": {"name": "huge"}}}}
        )
        assert "spec.flavor" in await world.says("ImmutableField", "md-1")
        await world.leaves_nothing()


async def test_a_changed_scope_neither_makes_a_second_cluster_nor_abandons_the_first():
    async with Management() as world:
        await world.build("md-1", bastion={"spec": SMALL})
        scope = world.cluster()["metadata"]["annotations"]["moorage/cluster-id"]
        assert world.machine("md-1")["metadata"]["annotations"]["moorage/cluster-id"] == scope
        world.delete("md-1")
        await world.until(lambda: not world.machine("md-1"))
        world.cloud.forget()
        world.annotate("demo", {"moorage/cluster-id": "another"}, "OpenStackCluster")
        await world.says("WrongScope")
        world.delete("demo")
        await world.wait(130)
        assert world.cloud.writes() == []
        world.annotate("demo", {"moorage/cluster-id": scope}, "OpenStackCluster")
        await world.leaves_nothing()


async def test_users_rules_are_added_and_removed_and_a_missing_bastion_opens_nothing():
    bgp = {"name": "bgp", "direction": "ingress", "protocol": "tcp", "portRangeMin": 179, "portRangeMax": 179}
    ssh = {**bgp, "name": "ssh", "portRangeMin": 22, "portRangeMax": 22, "remoteManagedGroups": ["bastion"]}
    rules = [{**bgp, "remoteManagedGroups": ["controlplane", "worker"]}, ssh]
    async with Management() as world:
        await world.build(managedSecurityGroups={"clusterNodesSecurityGroupRules": rules})
        made = world.cloud.rows("security_group_rule", port_range_min=179)
        assert len(made) == 4
        assert all(rule["remote_group_id"] for rule in made)
        assert world.cloud.rows("security_group_rule", port_range_min=22) == []
        world.edit(
            managedSecurityGroups={"clusterNodesSecurityGroupRules": None, "allowAllInClusterTraffic": True}
        )
        await world.settle()
        ports = {rule["port_range_min"] for rule in world.made("security_group_rule")}
        assert ports == {None, 6443, 30000}


async def test_it_waits_for_definitions_that_are_installed_after_it():
    async with Management(running=False) as world:
        installed = world.kube.store.types.pop("Machine")
        world.start()
        world.add_cluster()
        await world.wait(60)
        assert world.cloud.log == []
        world.kube.install(installed)
        await world.ready()


async def test_what_the_cloud_cannot_give_is_named_in_the_condition_for_as_long_as_it_is_so():
    balancer = {"provider": "f5", "flavor": "large", "allowedCIDRs": ["192.0.2.0/24", "2001:db8::/32"]}
    async with Management() as world:
        await world.build(apiServer={"managedLoadBalancer": balancer})
        await world.restart()
        world.cloud.inject(faults.bad_gateway(), "GET", times=20)
        await world.wait(70)
        said = world.condition(type="moorage/SpecHonoured")
        assert all(words in said["message"] for words in ("provider f5", "flavor large", "IPv4 ranges"))
        assert (said["status"], said["observedGeneration"]) == ("False", 2)


async def test_a_cluster_may_spell_out_what_it_already_has_and_send_new_machines_to_another_subnet():
    async with Management() as world:
        project = world.project
        second = project.create("subnet", network_id=project.network_id, cidr="10.1.0.0/24", ip_version=4)
        world.before = project.inventory()
        borrowed = {"network": {"filter": {"name": "demo"}}, "apiServer": {"managedLoadBalancer": {}}}
        await world.build("cp-1", base=borrowed, primarySubnet={"id": project.subnet_id})
        world.cloud.forget()
        host = world.cluster()["spec"]["controlPlaneEndpoint"]["host"]
        world.edit(
            network={"filter": None, "id": project.network_id},
            apiServer={"floatingIP": host, "port": 6443, "enableFloatingIP": True},
            primarySubnet={"id": second["id"]},
        )
        await world.settle()
        conditions = world.cluster()["status"]["conditions"]
        assert [each["type"] for each in conditions if each["status"] != "True"] == ["Paused"]
        assert [call.path.rpartition("/")[2] for call in world.cloud.writes()] == ["tags"]  # it is to be kept
        world.add_machine("cp-2")
        await world.ready()
        assert world.named("port", "cp-2-0")["fixed_ips"][0]["subnet_id"] == second["id"]
        assert world.members() == ["cp-1", "cp-2"]
        world.edit(network={"id": project.external_network_id})
        assert "spec.network cannot change" in await world.says("ImmutableField")


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
async def test_a_machine_template_publishes_its_capacity_for_scaling_from_zero(version):
    async with Management(version=version) as world:
        world.cloud.glance.add_image("flatcar", os_type="linux")
        await world.build(apiServer={})
        spec = {"flavor": {"filter": {"name": "odd"}}, "image": {"filter": {"name": "flatcar"}}}
        spec |= {"rootVolume": {"sizeGiB": 50}, "addedLater": True}
        world.kube.apply(manifests.template(world.kube.get("Cluster", "default/demo"), "md", spec, version))

        def template():
            return world.kube.get("OpenStackMachineTemplate", "default/md")

        await world.until(lambda: manifests.condition(template()).get("reason") == "NotFound")
        world.cloud.nova.add_flavor("odd", vcpus=3, ram=1500, disk=10)
        await world.until(lambda: manifests.condition(template())["status"] == "True")
        assert template()["status"]["capacity"] == {"cpu": "3", "memory": "1500Mi", "storage": "50Gi"}
        assert template()["status"]["nodeInfo"] == {"operatingSystem": "linux"}
        assert (
            "template.spec.addedLater" in manifests.condition(template(), "moorage/SpecHonoured")["message"]
        )
        await world.stays_quiet()


async def test_a_machine_can_be_deleted_after_a_cluster_that_never_began():
    async with Management() as world:
        world.add_cluster(metadata={"ownerReferences": []})  # so it has no finalizer, and goes at once
        world.add_machine("cp-1")
        await world.says("WaitingForClusterInfrastructure", "cp-1")
        await world.leaves_nothing()


async def test_a_machine_whose_cluster_was_removed_by_force_says_how_it_can_go():
    async with Management() as world:
        await world.build("md-1", apiServer={})
        world.kube.patch("OpenStackCluster", "default/demo", {"metadata": {"finalizers": None}})
        world.delete("demo")
        world.delete("md-1")
        assert "spec.identityRef" in await world.says("InvalidIdentity", "md-1")
        identity = {"identityRef": {"name": "cloud", "cloudName": "openstack"}}
        world.kube.patch("OpenStackMachine", "default/md-1", {"spec": identity})
        await world.until(lambda: not world.machine("md-1"))
        assert world.rows("server") == []
