"""For how long a read may be used."""

import asyncio

import pytest

from moorage.engine.timeline import Timeline
from tests.harness.virtual import VirtualClock


@pytest.mark.parametrize(("takes", "usable_until"), [(10, 60), (25, 60), (50, 100), (80, 160)])
async def test_a_slow_list_can_be_used_for_as_long_as_it_has_taken(takes, usable_until):
    timeline = Timeline(VirtualClock(), period=60)
    began = timeline.stamp()
    await asyncio.sleep(takes)
    timeline.note_list(began)
    await asyncio.sleep(usable_until - takes - 1)
    assert timeline.period_start() <= began
    await asyncio.sleep(2)
    assert timeline.period_start() > began
