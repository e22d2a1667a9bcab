"""The benchmark: real programs between a real API server and a cloud that counts. See docs/performance.md."""

import asyncio
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
CYCLE = 2.0  # seconds for which a write keeps a load balancer pending
LATENCY = 0.02  # seconds for a call to the model cloud, before what it charges by size
TIMEOUT = 1800.0


async def until(condition, limit=TIMEOUT):
    """Waits for an async function to return something true. Looking costs at most 20 ms, or 1% of the wait."""
    began = time.monotonic()
    while not await condition():
        if (waited := time.monotonic() - began) > limit:
            raise TimeoutError(f"waited {limit:g} s for {condition.__name__}")
        await asyncio.sleep(max(0.02, waited / 100))
