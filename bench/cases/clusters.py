"""Cluster API clusters, each with a network, groups, a load balancer and machines. The cases play its core."""

import asyncio
import json

from bench import programs
from tests.harness.clusterapi import definitions, manifests
from tests.harness.clusterapi.manifests import CLOUD, CORE, MANAGED, SMALL


async def create(testbed, clusters):
    """Makes them on a cloud that takes no time, which leaves only the controller's own cost."""
    await testbed.cloud.set_delays(real=False)
    await _start(testbed)
    await _serve(testbed, ["first"], 1, 1)
    await testbed.until_idle()
    async with testbed.measured(grace=0) as made:
        await _serve(testbed, [f"cluster-{number}" for number in range(clusters)], 1, 1)
        await testbed.until_idle()
    return {"made": made}


async def provision(testbed, clusters, control_planes, workers):
    await _start(testbed)
    await testbed.until_idle()
    async with testbed.measured() as made:
        await _serve(testbed, [f"cluster-{number}" for number in range(clusters)], control_planes, workers)
    return {"made": made}


async def _start(testbed):
    await testbed.start_cluster(0)
    api, tool = testbed.cluster.plain, testbed.tool
    own = definitions.capos() if tool.variable else definitions.ours()
    crds = [*(definitions.only(each, "v1beta2") for each in own), *definitions.neighbours()]
    await asyncio.to_thread(definitions.install, api, crds)
    clouds = json.dumps({"clouds": {"openstack": {"auth": testbed.cloud.auth}}})
    await asyncio.to_thread(_post, api, manifests.secret("cloud", {"clouds.yaml": clouds}))
    testbed.start(programs.cluster_api_provider(tool, testbed.cluster.kubeconfig, testbed.folder))


async def _serve(testbed, names, control_planes, workers):
    """Adds the clusters, and each one's machines once it is provisioned. Returns when all of those serve."""
    api, without_machines = testbed.cluster.plain, set(names)

    async def provisioned(kind):
        found = (await asyncio.to_thread(api.get, _path(f"infrastructure.{CORE}", kind)))["items"]
        return {each["metadata"]["name"]: manifests.provisioned(each) for each in found}

    async def all_serve():
        await asyncio.sleep(0.25)
        if without_machines:
            due = [
                name
                for name, done in (await provisioned("OpenStackCluster")).items()
                if done and name in without_machines
            ]
            without_machines.difference_update(due)
            await asyncio.gather(
                *(asyncio.to_thread(_add_machines, api, name, control_planes, workers) for name in due)
            )
            return False
        if not all((await provisioned("OpenStackMachine")).values()) or (await testbed.cloud.progress())[2]:
            return False
        return all(len(each) == control_planes for each in await testbed.cloud.members())

    await asyncio.gather(*(asyncio.to_thread(_add_cluster, api, name) for name in names))
    await testbed.until(all_serve)


def _add_cluster(api, name):
    owner = manifests.cluster(name)
    owner["metadata"]["labels"] = {"cluster.x-k8s.io/cluster-name": name}
    _post(api, manifests.infrastructure(_post(api, owner), {**MANAGED, "identityRef": CLOUD}))


def _add_machines(api, cluster, control_planes, workers):
    api.patch(
        f"{_path(CORE, 'Cluster')}/{cluster}",
        {"status": {"initialization": {"infrastructureProvisioned": True}}},
    )
    for number in range(control_planes + workers):
        name = f"{cluster}-machine-{number}"
        machine = manifests.machine(name, cluster, control_plane=number < control_planes)
        _post(api, manifests.secret(name, {"value": "#cloud-config"}))
        _post(api, manifests.infrastructure(_post(api, machine), SMALL))


def _path(version, kind):
    return f"/{'apis' if '/' in version else 'api'}/{version}/namespaces/default/{kind.lower()}s"


def _post(api, found):
    return api.post(_path(found["apiVersion"], found["kind"]), found)
