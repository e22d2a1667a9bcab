"""The commands with Cluster API's objects, each of which has its own scope and credentials."""

import functools

import pytest

from moorage.clients.kube.objects import Object, ResourceType
from moorage.model import marks, owners
from moorage.model.marks import Owner
from moorage.support.errors import UserError
from tests.harness.clusterapi.world import Management
from tests.harness.operations import Site, data, text

GROUP = "infrastructure.cluster.x-k8s.io"


class ManagementSite(Management, Site):
    pass


async def test_cluster_api_objects_are_planned_and_shown_with_each_tenants_own_credentials():
    async with ManagementSite() as site:
        await site.build("cp-1", "md-1")
        assert (await site.plan()).exit_code == 0
        await site.crash()
        site.add_machine("md-2")
        site.use({**site.auth, "password": "wrong"}, name="other")
        site.add_cluster("broken", identityRef={"name": "other", "cloudName": "openstack"})
        plan = await site.plan()
        assert {each.owner: each.result for each in plan.owners if each.result != "unchanged"} == {
            "OpenStackCluster default/broken": "error",
            "OpenStackMachine default/md-2": "changes",
        }
        bodies = [
            step["body"]
            for each in data(plan)["owners"]
            for step in each["steps"]
            if step["kind"] == "server"
        ]
        assert [body["user_data"] for body in bodies] == ["(hidden)"]
        shown = text(await site.status())
        assert all(part in shown for part in ("(LoginFailed)", "server md-1", "subnet ", "member "))


async def test_a_machine_that_is_gone_keeps_its_running_server_until_the_user_insists():
    async with ManagementSite() as site:
        await site.build("cp-1")
        wanted = site.leftovers()
        site.add_machine("md-1")
        await site.ready()
        await site.orphan("md-1", kind="OpenStackMachine")
        scope = marks.scope_of(site.cluster()["metadata"]["uid"])
        site.config = functools.partial(Site.config, site)  # gc has credentials of its own
        with pytest.raises(UserError, match=r"server md-1 .* is running"):
            await site.gc(scope=scope, yes=True)
        await site.gc(scope=scope, yes=True, ignore_signs_of_life=True)
        assert site.leftovers() == wanted

        everything = {"scope": scope, "cluster_is_gone": True, "ignore_signs_of_life": True}
        await site.gc(site.access(kubeconfig=False), yes=True, **everything)
        assert site.leftovers() == []


async def test_a_management_cluster_judges_its_machines_and_not_the_workload_clusters_services():
    async with Site(running=False) as site:
        for kind in ("OpenStackCluster", "OpenStackMachine"):
            site.kube.install(ResourceType(GROUP, "v1beta1", f"{kind.lower()}s", kind, True, Object))
        metadata = {"name": "prod", "namespace": "default"}
        site.kube.apply({"apiVersion": f"{GROUP}/v1beta1", "kind": "OpenStackCluster", "metadata": metadata})
        uid = site.kube.get("OpenStackCluster", "default/prod")["metadata"]["uid"]
        for kind in (owners.OPENSTACK_CLUSTER, owners.OPENSTACK_MACHINE, owners.SERVICE):
            mark = Owner.of("prod", kind, "default", "prod", uid).mark("thing")
            site.project.create(
                "security_group", name=kind.title, description=marks.as_suffix("default/prod", mark)
            )

        scope = marks.scope_of("prod")
        with pytest.raises(UserError, match="is not gone"):
            await site.gc(scope=scope, cluster_is_gone=True, yes=True)
        sweep = await site.gc(scope=scope, yes=True)
        assert [(each.owner, each.result) for each in sweep.orphans] == [
            ("OpenStackMachine default/prod", "deleted"),
            ("Service default/prod", "skipped"),
        ]

        site.kube.delete("OpenStackCluster", "default/prod")  # as a move to another management cluster does
        with pytest.raises(UserError, match="may be alive elsewhere"):
            await site.gc(scope=scope, yes=True)
