"""`moorage gc`: what it deletes, and above all what it does not."""

import asyncio

import pytest

from moorage.frontends.operations import scopes
from moorage.model import marks, owners
from moorage.model.marks import Owner
from moorage.support.errors import UserError
from tests.fakes.cloud import faults
from tests.fakes.kube import OCCM_RULES, node, service
from tests.harness.operations import EVERYTHING, ID, KEEP, Site, data, text

INTERNAL = "service.beta.kubernetes.io/openstack-internal-load-balancer"


def results(sweep):
    return [(each.owner, each.skipped.why if each.skipped else each.result) for each in sweep.orphans]


def plant(site, kind, name, cluster_id=None, resource="security_group"):
    mark = Owner.of(cluster_id or site.cluster_id, kind, "default", name, "uid").mark("thing")
    return site.project.create(resource, name=name, description=marks.as_suffix(f"For default/{name}", mark))


async def test_it_lists_and_only_with_yes_deletes_what_has_lost_its_owner():
    async with Site(conf=EVERYTHING) as site:
        await site.serve("web2")
        wanted = site.leftovers()
        await site.serve("web", [80, 443])
        await site.orphan("web")
        sweep = await site.gc()
        assert (results(sweep), sweep.existing) == ([("Service default/web", "garbage")], 1)
        assert site.operator_writes() == [] and "Pass --yes" in text(sweep)

        sweep = await site.gc(yes=True)
        assert (results(sweep), sweep.exit_code) == ([("Service default/web", "deleted")], 0)
        assert site.leftovers() == wanted
        assert data(await site.gc(yes=True))["orphans"] == []


@pytest.mark.parametrize(
    "flags", [{"namespace": "other"}, {"controllers": ("cloud-node",)}, {"load_balancer_class": "other"}]
)
async def test_an_owner_that_the_flags_hide_is_not_gone(flags):
    async with Site() as site:
        await site.serve("web")
        sweep = await site.gc(site.access(**flags), yes=True)
        assert (sweep.orphans, sweep.existing, site.operator_writes()) == ((), 1, [])


async def test_what_is_young_is_skipped():
    async with Site() as site:
        await site.serve("web")
        await site.orphan("web")
        assert results(await site.gc(yes=True, min_age=600)) == [("Service default/web", "young")]
        await site.wait(600)
        assert results(await site.gc(yes=True, min_age=600)) == [("Service default/web", "deleted")]


async def test_what_a_live_object_names_is_skipped_whoever_serves_that_object():
    async with Site() as site:
        await site.serve("web")
        address = site.address("web")
        await site.orphan("web")
        site.kube.apply(service("heir", [80], loadBalancerIP=address, loadBalancerClass="another"))
        sweep = await site.gc(yes=True)
        assert results(sweep) == [("Service default/web", "named")] and site.operator_writes() == []
        assert f"Service default/heir names {address}" in text(sweep)


async def test_owners_that_cannot_be_looked_for_are_skipped():
    async with Site(running=False) as site:
        site.operator_rules = OCCM_RULES
        for kind in (
            owners.INGRESS,
            owners.OPENSTACK_MACHINE,
            owners.OPENSTACK_CLUSTER,
            owners.CLUSTER,
        ):
            plant(site, kind, "x")
        assert [why for _, why in results(await site.gc(yes=True))] == ["unknown"] * 4
        assert site.operator_writes() == []
        site.operator_rules = None
        assert dict(results(await site.gc(yes=True)))["Ingress default/x"] == "deleted"
        assert len(site.leftovers()) == 3 * 3  # each with its two default rules


@pytest.mark.parametrize("gone", ["a", "b", "ab"])
async def test_a_shared_load_balancer_goes_with_its_last_owner(gone):
    async with Site() as site:
        await site.serve("a", [80])
        await site.share("b", [81], host="a")
        address = site.address("a")
        await site.orphan(*gone)
        assert {why for _, why in results(await site.gc(yes=True))} == {"deleted"}
        for name in {"a", "b"} - set(gone):
            assert site.one("listener")["protocol_port"] == {"a": 80, "b": 81}[name]
            assert [tag for tag in site.one("loadbalancer")["tags"] if tag.startswith("kube_")] == [
                f"kube_service_kubernetes_default_{name}"
            ]
            site.start()
            await site.settle()
            assert site.address(name) == address == site.one("floatingip")["floating_ip_address"]
            site.kube.delete("Service", f"default/{name}")
            await site.settle()
        assert site.leftovers() == []


async def test_a_listener_that_somebody_added_keeps_the_load_balancer():
    async with Site() as site:
        await site.serve("web")
        id = site.one("loadbalancer")["id"]
        theirs = site.project.create(
            "listener", loadbalancer_id=id, protocol="TCP", protocol_port=22, name="ssh"
        )
        await site.orphan("web")
        assert "LeftBehind" in text(await site.gc(yes=True))
        assert site.one("listener")["id"] == theirs["id"] and site.one("floatingip")["port_id"]


async def test_a_users_load_balancer_loses_only_what_its_guest_put_there():
    async with Site() as site:
        id = site.project.create("loadbalancer", vip_subnet_id=site.project.subnet_id)["id"]
        site.project.create("listener", loadbalancer_id=id, protocol="TCP", protocol_port=22)
        theirs = site.leftovers()
        await site.serve("web", annotations={ID: id, INTERNAL: "true"})
        assert len(site.rows("listener")) == 2
        await site.orphan("web")
        assert "is shared" in text(await site.gc(yes=True))
        assert site.leftovers() == theirs


async def test_an_adopted_load_balancer_goes_though_its_children_have_no_marks():
    async with Site(conf="create-monitor=true") as site:
        await site.serve("web")
        await site.orphan("web")
        site.unmark(("listener", "pool", "healthmonitor"))
        site.one("listener")["tags"] = []
        await site.gc(yes=True)
        assert site.leftovers() == []


@pytest.mark.parametrize(
    ("wishes", "flag", "kept"), [(["true"], False, 1), (["true", None], False, 0), ([], True, 1)]
)
async def test_no_sweep_takes_an_address_that_was_to_be_kept(wishes, flag, kept):
    async with Site() as site:
        await site.serve("web")
        for wish in wishes:
            site.annotate("web", {KEEP: wish})
            await site.settle()
        await site.orphan("web")
        assert text(await site.gc(yes=True, keep_addresses=flag)).count("stays allocated") == kept
        assert (await site.gc(yes=True)).orphans == ()
        assert [kind for kind, _ in site.leftovers()] == ["floatingip"] * kept


async def test_a_loose_untagged_address_is_known_by_its_description():
    async with Site() as site:
        await site.serve("web")
        await site.orphan("web")
        site.project.call(
            "DELETE", "load-balancer", f"/lbaas/loadbalancers/{site.one('loadbalancer')['id']}?cascade=true"
        )
        await site.wait(10)
        theirs = site.project.create("floatingip", floating_network_id=site.project.external_network_id)
        assert [row["tags"] for row in site.rows("floatingip")] == [[], []] and not site.rows("loadbalancer")
        assert results(await site.gc(yes=True)) == [("Service default/web", "deleted")]
        assert site.leftovers() == [("floatingip", theirs["id"])]


async def test_a_successor_that_appears_stops_the_teardown_and_is_served():
    async with Site() as site:
        await site.serve("web")
        await site.orphan("web")
        site.start()
        site.cloud.stall("delete_load_balancer")
        sweeping = asyncio.create_task(site.gc(yes=True))
        await site.until(lambda: site.one("loadbalancer")["provisioning_status"] == "PENDING_DELETE")
        site.kube.apply(service("web", [80]))
        await site.wait(1)
        sent = len(site.operator_writes())
        site.cloud.release()
        (orphan,) = (await sweeping).orphans
        await site.settle()
        assert (orphan.problem.reason, len(site.operator_writes())) == ("OwnerReturned", sent)
        assert site.address("web") == site.one("floatingip")["floating_ip_address"]


async def test_what_the_cloud_will_not_delete_is_reported_in_time():
    async with Site() as site:
        await site.serve("web")
        await site.orphan("web")
        site.cloud.inject(faults.error(500, "broken"), "DELETE", "load-balancer", times=None)
        sweep = await site.gc(yes=True, timeout=120)
        assert sweep.exit_code == 1 and "TimedOut" in text(sweep) and "broken" in text(sweep)
        site.cloud.heal()
        assert (await site.gc(yes=True)).exit_code == 0 and site.leftovers() == []


async def test_a_blind_credential_is_refused_rather_than_told_that_all_is_clean():
    async with Site() as site:
        await site.serve("web")
        await site.orphan("web")
        site.auth = site.project.auth(site.project.credential(blind=True))
        with pytest.raises(UserError, match="reader"):
            await site.gc(yes=True)


async def test_the_id_of_a_living_cluster_deletes_nothing_by_any_slip():
    async with Site(conf="create-monitor=true") as site, site.neighbour() as other:
        await site.serve("web")
        await site.serve("shop")
        await other.serve("web")
        slips = [
            (other.access(), False, "may be alive elsewhere"),
            (site.access(), True, "is not gone"),
            (site.access(kubeconfig=False), False, "pass --cluster-is-gone"),
            (site.access(kubeconfig=False), True, "seems to be alive.*healthy member"),
            (other.access(), True, "seems to be alive"),
        ]
        for access, gone, message in slips:
            with pytest.raises(UserError, match=message):
                await site.gc(access, scope=site.scope, cluster_is_gone=gone, yes=True)
        assert (await site.gc(scope=site.scope, yes=True)).existing == 2
        assert site.operator_writes() == []


async def test_a_chosen_cluster_id_is_recognised_by_the_uids_in_its_marks():
    async with Site(cluster_id="prod") as site:
        await site.serve("web")
        await site.serve("shop")
        await site.orphan("shop")
        assert "see --list-scopes" in text(await site.gc(site.access(cluster_id=None), yes=True))
        assert results(await site.gc(scope=site.scope, yes=True)) == [("Service default/shop", "deleted")]


async def test_a_cluster_that_is_gone_is_cleaned_up_without_kubernetes_once_its_nodes_are():
    async with Site(nodes=0) as site, site.neighbour() as other:
        server = site.project.add_server("node", "10.0.0.77")
        site.kube.apply(node("node", "10.0.0.77"))
        await other.serve("web")
        site.before = site.project.inventory()
        await site.serve("web")
        await site.crash()
        request = {"scope": site.scope, "cluster_is_gone": True}
        assert "sends traffic to a Node that exists" in text(
            await site.gc(site.access(kubeconfig=False), **request)
        )

        site.project.delete("server", server["id"])
        await site.wait(30)
        site.project.add_server("stranger", "10.0.0.77")
        sweep = await site.gc(site.access(kubeconfig=False), yes=True, **request)
        assert results(sweep) == [("Service default/web", "deleted")] and "No cluster was asked" in text(
            sweep
        )
        assert {kind for kind, _ in site.leftovers()} == {"server", "port"}
        assert site.one("floatingip")["floating_ip_address"] == other.address("web")


async def test_a_gone_clusters_network_goes_after_the_load_balancers_on_it():
    async with Site(running=False) as site:
        owner = Owner.of(site.cluster_id, owners.CLUSTER, "", "prod", "")
        network = site.project.create("network", description=marks.as_suffix("", owner.mark("network")))
        subnet = site.project.create(
            "subnet",
            network_id=network["id"],
            cidr="10.9.0.0/24",
            ip_version=4,
            description=marks.as_suffix("", owner.mark("subnet")),
        )
        site.conf = f"subnet-id={subnet['id']}\nmember-subnet-id={site.project.subnet_id}\ninternal-lb=true"
        site.start()
        await site.serve("web")
        assert site.address("web").startswith("10.9.")
        await site.crash()
        sweep = await site.gc(site.access(kubeconfig=False), scope=site.scope, cluster_is_gone=True, yes=True)
        assert (sweep.exit_code, site.leftovers()) == (0, [])


async def test_what_a_restored_cluster_has_yet_to_adopt_is_not_garbage():
    async with Site() as site, site.neighbour(running=False) as restored:
        await site.serve("web")
        await site.serve("shop")
        await site.crash()
        restored.restore(site, "web")
        sweep = await restored.gc(scope=site.scope, cluster_is_gone=True, yes=True)
        assert results(sweep) == [("Service default/shop", "deleted"), ("Service default/web", "named")]


async def test_a_scope_whose_id_is_lost_is_found_by_the_names_of_its_resources():
    async with Site() as site, site.neighbour(cluster_name="old") as other:
        await site.serve("web")
        await other.serve("shop")
        listing = await scopes.listing(site.access())
        assert {each.scope: each.this_cluster for each in listing.scopes} == {
            site.scope: True,
            other.scope: False,
        }
        assert "load balancer kube_service_old_default_shop" in text(listing)
        assert len((await scopes.listing(site.access(kubeconfig=False))).scopes) == 2
        assert scopes.chosen(None, f" {other.scope.upper()}\n", ("", "")) == other.scope


async def test_owners_that_are_missing_for_a_moment_lose_nothing():
    async with Site() as site:
        for name in "ab":
            await site.serve(name)
        await site.orphan("a", "b")
        sweeping = asyncio.create_task(site.gc(yes=True))
        await site.wait(6)
        for name in "ab":
            site.kube.apply(service(name))
        await sweeping
        assert site.operator_writes() == []

        for name in ("a", "b", "kubernetes"):
            site.kube.delete("Service", f"default/{name}")
        with pytest.raises(UserError, match="lacks default/kubernetes"):
            await site.gc(yes=True)


async def test_a_server_that_nova_leaves_out_for_a_moment_is_still_a_sign_of_life():
    async with Site() as site:
        plant(site, owners.OPENSTACK_CLUSTER, "prod", "prod")
        mark = Owner.of("prod", owners.OPENSTACK_MACHINE, "default", "a", "uid").mark("server")
        site.cloud.row("server", site.project.add_server("a")["id"])["tags"] = marks.as_tags(mark)
        site.cloud.inject(faults.reply(200, {"servers": []}), "GET", "compute", "/servers/detail")
        with pytest.raises(UserError, match="is running"):
            await site.gc(yes=True, scope=marks.scope_of("prod"), cluster_is_gone=True)
        assert site.operator_writes() == []
