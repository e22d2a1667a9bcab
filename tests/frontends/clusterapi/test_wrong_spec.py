"""A spec that cannot be applied holds back only what depends on it, and never opens the API."""

import pytest

from tests.fakes.cloud.profiles import OVN_FIRST
from tests.harness.clusterapi.manifests import SMALL
from tests.harness.clusterapi.world import Management

OFFICE, HOME = "192.0.2.0/24", "198.51.100.0/24"
BAD_RULE = {"name": "bad", "direction": "ingress", "remoteIPPrefix": "anywhere"}


def balancer(**fields):
    return {"apiServer": {"managedLoadBalancer": {"enabled": True, **fields}}}


async def roll(world, old, new):
    world.add_machine(new)
    await world.until(lambda: new in world.members())
    world.delete(old)
    await world.until(lambda: not world.machine(old))
    assert world.members() == [new]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (balancer(availabilityZone="other"), "ImmutableField"),
        ({"controlPlaneEndpoint": {"port": 443}}, "ImmutableField"),
        ({"managedSecurityGroups": None}, "ImmutableField"),
        (balancer(allowedCIDRs=["a;b"]), "InvalidSpec"),
        ({"managedSecurityGroups": {"workerNodesSecurityGroupRules": [BAD_RULE]}}, "InvalidSpec"),
        ({"bastion": {"floatingIP": "nowhere"}}, "InvalidSpec"),
    ],
)
async def test_the_control_plane_rolls_and_nothing_else_changes(edit, reason):
    async with Management() as world:
        await world.build("cp-1", bastion={"spec": SMALL}, **balancer(allowedCIDRs=[OFFICE]))
        status = {k: v for k, v in world.cluster()["status"].items() if k != "conditions"}
        world.cloud.forget()
        world.edit(**edit)
        await world.says(reason)
        await world.settle()
        assert world.cloud.writes() == []

        await roll(world, "cp-1", "cp-2")
        assert {call.path.rpartition("/")[2] for call in world.cloud.writes("load-balancer")} == {"members"}
        assert world.cluster()["status"].items() >= status.items()
        assert world.condition()["reason"] == reason
        await world.leaves_nothing()


async def test_a_renamed_subnet_stops_neither_members_nor_narrower_ranges_nor_the_repair_of_a_rule():
    async with Management() as world:
        project = world.project
        borrowed = {"subnets": [{"filter": {"name": "demo"}}], "managedSecurityGroups": {}}
        await world.build("cp-1", base=borrowed, **balancer(allowedCIDRs=[OFFICE, HOME]))
        project.update("subnet", project.subnet_id, name="renamed")
        await world.says("NotFound")
        await roll(world, "cp-1", "cp-2")

        rules = len(world.rows("security_group_rule"))
        project.delete("security_group_rule", world.made("security_group_rule")[-1]["id"])
        world.edit(**balancer(allowedCIDRs=[OFFICE]))
        await world.until(lambda: HOME not in world.one("listener")["allowed_cidrs"])
        assert OFFICE in world.one("listener")["allowed_cidrs"]
        assert len(world.rows("security_group_rule")) == rules


@pytest.mark.parametrize(
    ("edit", "lost"),
    [
        (balancer(availabilityZone="other"), {"listener", "pool", "interface", "server"}),
        (balancer(allowedCIDRs=["a;b"]), {"pool", "interface", "server"}),
        ({"controlPlaneEndpoint": {"port": 443}}, {"interface", "server"}),
        ({"managedSecurityGroups": None}, {"listener", "pool", "interface", "server"}),
        (
            {"managedSecurityGroups": {"workerNodesSecurityGroupRules": [BAD_RULE]}},
            {"listener", "rule", "server"},
        ),
        ({"managedSubnets": [{"cidr": "10.7.0.0/24"}]}, {"listener", "pool", "rule", "server"}),
        ({"bastion": {"floatingIP": "nowhere"}}, {"listener", "pool", "rule", "interface"}),
    ],
)
async def test_what_does_not_depend_on_the_wrong_field_is_repaired(edit, lost):
    async with Management() as world:
        project = world.project
        await world.build("cp-1", bastion={"spec": SMALL}, **balancer(allowedCIDRs=[OFFICE]))
        status = world.cluster()["status"]
        kinds = (
            "listener",
            "pool",
            "member",
            "healthmonitor",
            "security_group_rule",
            "port",
            "server",
            "floatingip",
        )
        before, ranges = [len(world.rows(kind)) for kind in kinds], world.one("listener")["allowed_cidrs"]
        world.edit(**edit)
        await world.until(lambda: world.condition()["status"] == "False")

        for kind in sorted(lost & {"listener", "pool"}):
            project.delete(kind, world.one(kind)["id"])
        if "server" in lost:
            project.delete("server", status["bastion"]["id"])
        if "rule" in lost:
            group = status["controlPlaneSecurityGroup"]["id"]
            project.delete(
                "security_group_rule", project.rows("security_group_rule", security_group_id=group)[-1]["id"]
            )
        if "interface" in lost:
            for floating in world.rows("floatingip"):
                project.update("floatingip", floating["id"], port_id=None)
            path, subnet = (
                f"/routers/{status['router']['id']}/remove_router_interface",
                status["network"]["subnets"][0],
            )
            project.call("PUT", "network", path, {"subnet_id": subnet["id"]})
        await world.wait(300)
        assert [len(world.rows(kind)) for kind in kinds] == before
        assert world.cloud.row("port", world.one("loadbalancer")["vip_port_id"])["id"] in {
            row["port_id"] for row in world.rows("floatingip")
        }
        assert (world.one("listener")["allowed_cidrs"], world.members()) == (ranges, ["cp-1"])
        assert world.cluster()["status"]["bastion"]["id"] == world.named("server", "bastion")["id"]
        await world.stays_quiet()
        await world.leaves_nothing()


async def test_a_lost_listener_stays_shut_while_its_ranges_cannot_be_read_and_the_bastion_can_be_closed():
    async with Management() as world:
        await world.build("cp-1", bastion={"spec": SMALL}, **balancer(allowedCIDRs=[OFFICE]))
        world.edit(**balancer(allowedCIDRs=["a;b"]), bastion={"enabled": False})
        await world.says("InvalidSpec")
        world.project.delete("listener", world.one("listener")["id"])
        await world.wait(300)
        assert (world.rows("listener"), world.one("server")["name"], len(world.rows("floatingip"))) == (
            [],
            "cp-1",
            1,
        )
        world.edit(**balancer(allowedCIDRs=[OFFICE]))
        await world.ready()
        assert world.members() == ["cp-1"]


async def test_without_a_load_balancer_the_address_still_moves_and_asking_for_one_holds_no_machine():
    async with Management() as world:
        await world.build("cp-1", "cp-2", "cp-3", apiServer={})
        world.edit(managedSecurityGroups={"workerNodesSecurityGroupRules": [BAD_RULE]})
        await world.says("InvalidSpec")
        held = world.one("floatingip")["port_id"]
        world.delete(world.cloud.row("port", held)["name"].removesuffix("-0"))
        await world.until(lambda: world.one("floatingip")["port_id"] not in (None, held))

        world.edit(**balancer())
        await world.says("ImmutableField")
        world.delete(name := world.kube.list("OpenStackMachine")[-1]["metadata"]["name"])
        await world.until(lambda: not world.machine(name))
        assert (world.rows("loadbalancer"), len(world.rows("floatingip"))) == ([], 1)


async def test_an_edited_machine_whose_server_is_deleted_leaves_the_load_balancer():
    async with Management() as world:
        await world.build("cp-1", "cp-2")
        world.cloud.forget()
        world.kube.patch("OpenStackMachine", "default/cp-2", {"spec": {"tags": ["new"]}})
        await world.says("ImmutableField", "cp-2")
        await world.settle()
        assert world.cloud.writes() == []
        world.project.delete("server", world.named("server", "cp-2")["id"])
        await world.until(lambda: world.members() == ["cp-1"])
        await world.leaves_nothing()


@pytest.mark.parametrize("profile", ["ovn", "oldest"])
async def test_ranges_that_cannot_be_enforced_open_nothing_and_stop_no_member(profile):
    async with Management(profile) as world:
        world.add_cluster(**balancer(allowedCIDRs=[OFFICE]))
        assert "cannot restrict the API" in await world.says("Unsupported")
        assert world.cloud.writes() == []

        world.edit(**balancer(allowedCIDRs=["0.0.0.0/0"]))
        world.add_machine("cp-1")
        await world.ready()
        world.edit(**balancer(allowedCIDRs=[OFFICE], additionalPorts=[22623]))
        await world.says("Unsupported")
        await roll(world, "cp-1", "cp-2")
        assert world.one("listener")["protocol_port"] == 6443
        await world.leaves_nothing()


async def test_ranges_are_enforced_by_amphora_where_the_default_may_be_ovn():
    async with Management(OVN_FIRST) as world:
        await world.build("cp-1", **balancer(allowedCIDRs=[OFFICE]))
        assert world.one("loadbalancer")["provider"] == "amphora"
        assert OFFICE in world.one("listener")["allowed_cidrs"]
