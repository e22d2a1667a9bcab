"""Classes, annotations and the controller's settings."""

import msgspec
import pytest

from moorage.support.config import ingressfile
from tests.fakes.kube import node
from tests.harness.deploy import Rendered
from tests.harness.ingress.manifests import (
    OLD_CLASS,
    PREFIX,
    PUBLIC,
    ingress,
    ingress_class,
    node_port_service,
    pair,
)
from tests.harness.ingress.world import IngressWorld

ROUTES = [("/", "shop")]


@pytest.mark.parametrize(
    ("classes", "fields", "ours"),
    [
        ([], {"class_name": "openstack"}, True),
        ([], {"annotations": OLD_CLASS}, True),
        ([], {"annotations": {"kubernetes.io/ingress.class": "nginx"}}, False),
        ([], {"class_name": None}, False),
        ([ingress_class("edge")], {"class_name": "edge"}, True),
        ([ingress_class("edge", "example.com/other")], {"class_name": "edge"}, False),
        ([ingress_class("edge")], {"class_name": None}, False),
        ([ingress_class("edge", default=True)], {"class_name": None}, True),
        ([ingress_class("edge", default=True)], {"class_name": "nginx"}, False),
        ([ingress_class("edge", "example.com/other", default=True)], {"class_name": None}, False),
    ],
)
async def test_an_ingress_is_served_by_its_class_and_any_other_is_not_touched(classes, fields, ours):
    async with IngressWorld(services="shop") as world:
        await world.serve("web", ROUTES, **fields)
        for each in classes:
            await world.apply(each)
        assert (bool(world.address()), bool(world.kube.writes())) == (ours, ours)


@pytest.mark.parametrize("class_name", ["edge", None])
async def test_deleting_the_class_deletes_nothing_and_changing_it_gives_everything_back(class_name):
    async with IngressWorld(services="shop") as world:
        world.kube.apply(ingress_class("edge", default=True))
        await world.serve("web", ROUTES, class_name=class_name, annotations=PUBLIC)
        world.kube.delete("IngressClass", "edge")
        await world.restart()
        await world.wait(130)
        assert world.visit("/") == "shop"

        await world.serve("web", ROUTES, class_name="nginx")
        meta = world.kube.get("Ingress", "default/web")["metadata"]
        assert not (world.leftovers() or world.address() or meta.get("finalizers") or meta.get("annotations"))


async def test_the_rights_of_the_helm_chart_are_enough():
    rights = Rendered(controllers=["ingress"]).rights()
    async with IngressWorld(services="shop", rules=rights, cluster_id="shop") as world:
        world.kube.apply(pair().secret())
        await world.serve("web", ROUTES, tls=["tls"], annotations=OLD_CLASS)
        assert (world.visit("/", port=443), bool(world.address()), world.warnings("web")) == (
            "shop",
            True,
            [],
        )
        await world.remove()


async def test_the_address_that_the_next_controller_publishes_is_left_alone():
    async with IngressWorld(services="shop") as world:
        await world.serve("web", ROUTES)
        status = {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}
        world.kube.patch("Ingress", "default/web", {"spec": {"ingressClassName": "nginx"}, "status": status})
        await world.settle()
        assert (world.leftovers(), world.address()) == ([], "192.0.2.1")


async def test_an_ingress_is_internal_unless_it_says_otherwise_and_a_slip_changes_nothing():
    async with IngressWorld(services="shop") as world:
        for value, public in [(None, False), ("no", False), ("F", True), ("yes", True), ("1", False)]:
            await world.serve("web", ROUTES, annotations={PREFIX + "internal": value} if value else {})
            floating = [row["floating_ip_address"] for row in world.rows("floatingip")]
            assert (len(floating), world.address()) == (
                public,
                [*floating, world.one("loadbalancer")["vip_address"]][0],
            )
        assert ["CannotProtect" in each for each in sorted(world.warnings("web"))] == [False, False, True]


@pytest.mark.parametrize("annotation", ["floatingip", "keep-floatingip"])
async def test_an_address_that_was_brought_or_is_to_be_kept_outlives_the_ingress(annotation):
    async with IngressWorld(services="shop") as world:
        value = "True"
        if annotation == "floatingip":
            made = world.project.create("floatingip", floating_network_id=world.project.external_network_id)
            value = made["floating_ip_address"]
        await world.serve("web", ROUTES, annotations={**PUBLIC, PREFIX + annotation: value})
        address = world.address()
        await world.remove()
        kept = world.one("floatingip")
        assert (kept["floating_ip_address"], kept["port_id"]) == (address, None)
        assert "moorage:" not in kept["description"]


async def test_ranges_and_timeouts_follow_their_annotations_and_a_bad_range_leaves_the_old_ones():
    def settings():
        return [
            world.one("listener")[name]
            for name in ("allowed_cidrs", "timeout_client_data", "timeout_member_connect")
        ]

    given = {
        PREFIX + "whitelist-source-range": " 192.0.2.0/24, 198.51.100.7/24\n",
        PREFIX + "timeout-client-data": "7",
    }
    async with IngressWorld(services="shop") as world:
        await world.serve(
            "web", ROUTES, annotations=given | {PREFIX + "timeout-member-connect": "1s", PREFIX + "typo": ""}
        )
        assert settings() == [["192.0.2.0/24", "198.51.100.0/24"], 7, 5000]
        assert [each.partition(":")[0] for each in world.warnings("web")] == [
            "UnknownAnnotation",
            "AnnotationIgnored",
        ]
        await world.serve("web", ROUTES, annotations={PREFIX + "whitelist-source-range": "192.0.2.0/33"})
        assert settings() == [["192.0.2.0/24", "198.51.100.0/24"], 50000, 5000]
        assert "is not a CIDR" in world.warnings("web")[-1]
        await world.serve("web", ROUTES)
        assert settings() == [["0.0.0.0/0"], 50000, 5000]


@pytest.mark.parametrize(
    ("profile", "conf", "reason"),
    [("ovn", "lb-provider=ovn", "Unsupported"), ("oldest", "", "CannotProtect")],
)
async def test_what_a_cloud_cannot_do_is_refused_before_anything_is_made(profile, conf, reason):
    async with IngressWorld(profile, conf=conf, services="shop") as world:
        await world.serve("web", ROUTES, annotations={PREFIX + "whitelist-source-range": "192.0.2.0/24"})
        assert world.cloud.writes() == [] and reason in world.warnings("web")[0]


async def test_the_security_group_opens_the_node_ports_in_use_on_every_member():
    def group():
        return world.project.rows("security_group", name="kube_ingress_kubernetes_default_web")[0]

    def opened():
        rules = group().below("security_group_rule")
        return sorted(world.node_ports[rule["port_range_min"]] for rule in rules)

    async with IngressWorld(services="shop blog", conf="manage-security-groups=true") as world:
        await world.serve("web", [*ROUTES, ("/blog", "blog"), ("/gone", "missing")])
        assert opened() == ["blog", "shop"]
        world.add_node()
        await world.serve("web", ROUTES)
        assert opened() == ["shop"]
        assert sum(group()["id"] in port["security_groups"] for port in world.rows("port")) == 3


@pytest.mark.parametrize(("conf", "members"), [("", 1), ("create-monitor=true", 2)])
async def test_an_unready_node_is_left_out_unless_monitors_watch_it(conf, members):
    async with IngressWorld(services="shop", conf=conf) as world:
        await world.serve("web", ROUTES)
        await world.apply(node("node-1", world.rows("member")[0]["address"], ready=False))
        assert (len(world.rows("member")), len(world.rows("healthmonitor"))) == (members, members - 1)


async def test_a_backend_that_serves_only_local_pods_gets_a_monitor():
    async with IngressWorld() as world:
        world.kube.apply(node_port_service("shop", externalTrafficPolicy="Local"))
        await world.serve("web", ROUTES)
        assert world.one("healthmonitor")["type"] == "TCP"


async def test_upstreams_file_wins_over_cloud_conf_and_allocates_no_address_unless_it_names_a_network():
    class Both(IngressWorld):
        def config(self):
            text = f"cluster-name: shop\noctavia:\n  subnet-id: {self.project.subnet_id}\n"
            return msgspec.structs.replace(super().config(), ingress=ingressfile.parse(text, "file").ingress)

    async with Both(services="shop", conf="lb-provider=ovn\nmanage-security-groups=true") as world:
        await world.apply(ingress("web", ROUTES, annotations=PUBLIC))
        balancer = world.one("loadbalancer")
        assert (balancer["name"], world.address()) == (
            "kube_ingress_shop_default_web",
            balancer["vip_address"],
        )
        assert not {kind for kind, _ in world.leftovers()} & {"floatingip", "security_group"}
