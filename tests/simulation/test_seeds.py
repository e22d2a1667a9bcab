import pytest

from tests.simulation import schedules
from tests.simulation.scenarios import SCENARIOS

BATCH = 10


@pytest.mark.parametrize(
    ("name", "first"),
    [(name, first) for name in SCENARIOS for first in range(0, SCENARIOS[name].seeds, BATCH)],
)
def test_the_promises_hold(name, first):
    for seed in range(first, first + BATCH):
        schedules.simulate(name, seed).check()
