"""Reads what the metrics need and no pass does: ready endpoints, the members of degraded pools, and quotas.

It reads nothing until those metrics are scraped, and then no more in a period for many owners than for a few.
"""

import asyncio
import functools
import logging
import math
from collections.abc import Awaitable
from typing import NoReturn

from moorage.clients.kube.errors import KubeError
from moorage.clients.openstack import quotas
from moorage.frontends.shared.controller.discovery import OnDemand
from moorage.frontends.shared.controller.pods.objects import ENDPOINT_SLICES, EndpointSlice, count_ready
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model.apis import NEUTRON, OCTAVIA, CloudApi
from moorage.model.kinds.octavia import MEMBER
from moorage.model.refusal import CloudError
from moorage.model.snapshot import Query, Snapshot
from moorage.support.telemetry.owners import OwnerFacts

log = logging.getLogger(__name__)

POOLS_PER_PERIOD = 10
PERIODS_PER_QUOTA = 10  # Octavia does not tell its use, so that has to be listed


class Survey:
    def __init__(self, runtime: Runtime, facts: OwnerFacts) -> None:
        self._runtime = runtime
        self._facts = facts
        self._slices = OnDemand(runtime.process, (ENDPOINT_SLICES,))
        self._counted_at: dict[str, float] = {}  # by pool
        self._quotas_read_at = -math.inf

    async def run(self) -> NoReturn:
        clock, period = self._runtime.process.clock, self._runtime.options.resync_period
        self._facts.ready_endpoints = self._ready_endpoints
        while True:
            await self._facts.asked.wait()
            self._facts.asked.clear()
            await _unless_it_fails(self._slices.fill())
            await self._count_members()
            if clock.monotonic() - self._quotas_read_at >= period * PERIODS_PER_QUOTA:
                self._quotas_read_at = clock.monotonic()
                for service in (NEUTRON, OCTAVIA):
                    await _unless_it_fails(self._read_quotas(service))
            await asyncio.sleep(period)

    def _ready_endpoints(self, service_key: str) -> int | None:
        if not self._slices.is_filled:
            return None
        return count_ready(self._slices.having(EndpointSlice.service_keys, service_key))

    async def _count_members(self) -> None:
        """Counts the healthy members of those degraded pools that have waited longest. Any other's row tells."""
        facts = self._facts
        self._counted_at = {
            pool.id: self._counted_at.get(pool.id, -math.inf) for _, pool in facts.pools() if pool.is_degraded
        }
        facts.healthy_members = {id: n for id, n in facts.healthy_members.items() if id in self._counted_at}
        for id in sorted(self._counted_at, key=self._counted_at.__getitem__)[:POOLS_PER_PERIOD]:
            self._counted_at[id] = self._runtime.process.clock.monotonic()
            await _unless_it_fails(self._count(id))

    async def _count(self, pool_id: str) -> None:
        count = functools.partial(_healthy_members, pool_id)
        self._facts.healthy_members[pool_id] = await self._runtime.engine.observe(count)

    async def _read_quotas(self, service: CloudApi) -> None:
        engine, names = self._runtime.engine, list(quotas.names(service))
        usage = await quotas.usage(engine.cloud, service, (await engine.identity()).project_id, names)
        self._facts.quotas[service.name] = {
            name: usage[name] for name in names if usage.get(name, (-1,))[0] >= 0
        }


def _healthy_members(pool_id: str, snapshot: Snapshot) -> int:
    return sum(
        row.get("operating_status") == "ONLINE" for row in snapshot.rows(Query(MEMBER, parent=pool_id))
    )


async def _unless_it_fails(read: Awaitable[None]) -> None:
    """The last figures stay. An outage shows in the owners' states and in the requests' errors."""
    try:
        await read
    except (KubeError, CloudError) as error:
        log.debug("a read for the metrics failed: %s", error)
