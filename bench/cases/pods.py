"""Services with one port, whose members are their Pods."""

import asyncio
import ipaddress
import sys

from bench.api_server import PORTS
from bench.cases.services import names

FIRST_POD = ipaddress.ip_address("10.244.0.1")


async def change(testbed, services, pods):
    """Measures replacing one Pod of one Service."""
    await testbed.start_cluster(nodes=3)
    await testbed.cloud.set_delays(real=False)
    cluster, record = testbed.cluster, testbed.folder / "planned"
    addresses = {
        name: [str(FIRST_POD + number * pods + each) for each in range(pods)]
        for number, name in enumerate(names(services))
    }
    for name, its in addresses.items():
        await cluster.set_endpoints(name, its)
    testbed.command = (sys.executable, "-m", "bench.planned", str(record))
    testbed.start_controller()
    await cluster.add_services(addresses, ports=PORTS[:1], annotations={"moorage/members": "pods"})
    await testbed.until(cluster.all_served)
    await testbed.until_idle()
    await testbed.cloud.set_delays(real=True)

    name = names(services)[services // 2]
    wanted = [*addresses[name][1:], str(FIRST_POD + services * pods)]

    async def is_followed():
        await asyncio.sleep(0.1)
        return set(wanted) in await testbed.cloud.members() and not (await testbed.cloud.progress())[2]

    before = len(record.read_text().splitlines())
    async with testbed.measured() as changed:
        await cluster.set_endpoints(name, wanted)
        await testbed.until(is_followed)
    return {"changed": changed | {"owners_planned": len(set(record.read_text().splitlines()[before:]))}}
