"""One new Ingress with one host, and a Service of its own behind each path."""

import asyncio
import json

from bench import programs
from bench.api_server import PORTS


async def create(testbed, paths, nodes):
    cloud, backends = testbed.cloud, [f"app-{number}" for number in range(paths)]
    await testbed.start_cluster(nodes)
    await testbed.cluster.add_services(backends, "NodePort", PORTS[:1])
    config = {
        "cluster-name": "bench",
        "kubernetes": {"kubeconfig": str(testbed.cluster.kubeconfig)},
        "openstack": {"region": "RegionOne", **{k.replace("_", "-"): v for k, v in cloud.auth.items()}},
        "octavia": {
            "provider": "amphora",
            "subnet-id": cloud.subnet_id,
            "floating-network-id": cloud.external_network_id,
        },
    }
    (path := testbed.folder / "ingress.yaml").write_text(json.dumps(config))
    testbed.start(programs.ingress_controller(testbed.tool, path))
    await asyncio.sleep(5)  # neither gives a sign on the cloud's side that it has started

    async with testbed.measured() as made:
        await testbed.cluster.add_ingress(backends)
        await testbed.until(testbed.cluster.ingress_served)
    if len(policies := await cloud.rows("l7policy")) < paths:
        raise RuntimeError(f"the Ingress was published with {len(policies)} policies for {paths} paths")
    return {"made": made}
