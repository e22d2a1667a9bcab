"""The cluster's id outlives the Service default/kubernetes, and does not travel to another cluster."""

import asyncio

import pytest
from msgspec.structs import replace

from moorage.frontends.operations import adoption
from moorage.frontends.shared.controller import identity
from moorage.model import marks
from tests.fakes.cloud import faults
from tests.fakes.kube import OCCM_RULES, service
from tests.harness.operations import Site

LEASE = "kube-system/moorage-cluster-id"
NO_LEASES = {name: verbs for name, verbs in OCCM_RULES.items() if name != "leases"}


def lose_the_service(site):
    site.kube.delete("Service", "default/kubernetes")
    site.kube.apply(service("kubernetes", [443], type="ClusterIP"))


def scopes(site):
    return {mark.scope for row in site.rows("loadbalancer") for mark in marks.in_tags(row["tags"])}


def recorded(site):
    return site.kube.get("Lease", LEASE)["metadata"]["annotations"][identity.ID]


@pytest.mark.parametrize("lease", ["kept", "lost", "forbidden"])
async def test_the_controller_and_the_commands_keep_the_scope(lease):
    async with Site(rules=NO_LEASES if lease == "forbidden" else OCCM_RULES) as site:
        await site.serve("web")
        await site.serve("old")
        scope, first = site.scope, site.cluster_id
        await site.orphan("old")
        lose_the_service(site)
        assert site.scope != scope
        if lease == "lost":  # or never written, as by the first release
            site.kube.delete("Lease", LEASE)
        writes = len(site.cloud.writes())

        assert marks.scope_of((await site.status()).cluster_id) == scope
        assert (await site.plan()).exit_code == 0
        swept = await site.gc()
        assert (swept.scope, [each.result for each in swept.orphans]) == (scope, ["garbage"])
        site.start()
        await site.settle()
        assert len(site.cloud.writes()) == writes and site.warnings("web") == []
        if lease != "forbidden":
            assert recorded(site) == (first if lease == "kept" else marks.id_of(scope))

        await site.serve("new")
        assert scopes(site) == {scope}
        await site.gc(yes=True)
        for name in ("web", "new"):
            site.kube.delete("Service", f"default/{name}")
        await site.settle()
        assert site.leftovers() == []


async def test_a_lease_that_is_deleted_is_put_back_and_lets_gc_work_with_no_owner_left():
    async with Site() as site:
        await site.serve("web")
        first = site.cluster_id
        lose_the_service(site)
        site.kube.delete("Lease", LEASE)
        await site.wait(identity.CHECK_PERIOD)
        assert recorded(site) == first
        await site.orphan("web")
        site.operator_rules = {"services": {"list", "watch"}, "leases": {"list", "watch"}}
        await site.gc(yes=True)
        assert site.leftovers() == []


async def test_a_backup_with_the_lease_takes_nothing_from_the_cluster_that_it_came_from():
    async with Site() as site:
        await site.serve("web")
        other = site.neighbour()
        lease = site.kube.get("Lease", LEASE)
        meta = {name: lease["metadata"][name] for name in ("name", "namespace", "annotations")}
        other.kube.apply({**lease, "metadata": meta})
        other.restore(site, "web")
        finalizers = site.service("web")["metadata"]["finalizers"]
        other.kube.patch("Service", "default/web", {"metadata": {"finalizers": finalizers}})
        writes = len(site.cloud.writes())
        async with other:
            await other.settle()
            assert recorded(other) == other.cluster_id != site.cluster_id
            assert "NeedsAdoption" in other.warnings("web")[0] and len(site.cloud.writes()) == writes

            await site.crash()
            lose_the_service(other)
            await other.adopt(site, yes=True)
            assert scopes(site) == {marks.scope_of(recorded(other))}


async def test_a_release_of_another_class_that_starts_after_the_loss_shares_the_id():
    async with Site() as site:
        await site.wait(1)
        scope = site.scope
        lose_the_service(site)
        site.options = type(site.options)(
            controllers=("service",), leader_elect=False, load_balancer_class="example.com/second"
        )
        second = asyncio.create_task(site.controller("second"))
        await site.serve("web")
        await site.serve("classed", loadBalancerClass="example.com/second")
        second.cancel()
        await asyncio.wait([second])
        assert len(site.rows("loadbalancer")) == 2 and scopes(site) == {scope}


async def test_an_outage_at_the_first_start_after_the_loss_leads_to_no_guess():
    async with Site() as site:
        await site.wait(5)
        await site.serve("web")
        scope = site.scope
        await site.crash()
        lose_the_service(site)
        site.kube.delete("Lease", LEASE)
        site.cloud.inject(faults.error(503), "GET", "load-balancer", times=20)
        site.start()
        await site.wait(600)
        assert recorded(site) == marks.id_of(scope) and site.warnings("web") == []


async def test_an_owner_whose_resources_have_another_scope_is_not_said_to_be_rid_of_them():
    async with Site() as site:
        await site.serve("web")
        scope = site.scope
        await site.crash()
        site.options = replace(site.options, cluster_id="another")
        site.start()
        site.kube.delete("Service", "default/web")
        await site.settle()
        assert site.service("web")["metadata"]["finalizers"] and len(site.rows("loadbalancer")) == 1
        assert "NeedsAdoption" in site.warnings("web")[-1]

        await adoption.adopt(site.access(), scope, yes=True)
        await site.wait(300)
        assert site.leftovers() == []
