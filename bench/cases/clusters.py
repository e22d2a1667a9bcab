"""Cluster API clusters that are made all at once, each with a network, groups, a load balancer and two machines."""

import asyncio
import json

from bench import programs
from tests.harness.clusterapi import definitions, manifests
from tests.harness.clusterapi.manifests import CORE, MANAGED, SMALL

_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


async def create(testbed, clusters):
    await testbed.start_cluster(0)
    await testbed.cloud.set_delays(real=False)
    api = testbed.cluster.plain
    await asyncio.to_thread(
        definitions.install,
        api,
        [*(definitions.only(each, "v1beta2") for each in definitions.ours()), *definitions.neighbours()],
    )
    clouds = json.dumps({"clouds": {"openstack": {"auth": testbed.cloud.auth}}})
    await asyncio.to_thread(_post, api, manifests.secret("cloud", {"clouds.yaml": clouds}))
    testbed.start(programs.cluster_api_provider(testbed.cluster.kubeconfig))

    async def serve(names):
        async def all_are_ready():
            await asyncio.sleep(0.5)
            paths = (
                _path("infrastructure." + CORE, kind) for kind in ("OpenStackCluster", "OpenStackMachine")
            )
            found = [each for path in paths for each in (await asyncio.to_thread(api.get, path))["items"]]
            return all(manifests.condition(each).get("status") == "True" for each in found)

        await asyncio.gather(*(asyncio.to_thread(_add_cluster, api, name) for name in names))
        await testbed.until(all_are_ready)
        await testbed.until_idle()

    await asyncio.sleep(2)  # the API server takes a moment to serve new definitions
    await serve(["first"])
    async with testbed.measured(grace=0) as made:
        await serve([f"cluster-{number}" for number in range(clusters)])
    return {"made": made}


def _add_cluster(api, name):
    """Adds what Cluster API's core would. Machines also wait for the OpenStackCluster, so the Cluster need not."""
    provisioned = {"status": {"initialization": {"infrastructureProvisioned": True}}}
    spec = {**MANAGED, "identityRef": {"name": "cloud", "cloudName": "openstack"}}
    _post(api, manifests.infrastructure(_post(api, manifests.cluster(name) | provisioned), spec))
    for role in ("cp", "md"):
        machine = manifests.machine(f"{name}-{role}", name, control_plane=role == "cp")
        _post(api, manifests.secret(f"{name}-{role}", {"value": "#cloud-config"}))
        _post(api, manifests.infrastructure(_post(api, machine), SMALL))


def _path(version, kind):
    return f"/{'apis' if '/' in version else 'api'}/{version}/namespaces/default/{kind.lower()}s"


def _post(api, found):
    return api.post(_path(found["apiVersion"], found["kind"]), found)
