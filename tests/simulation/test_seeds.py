import pytest

from tests.simulation import plays
from tests.simulation.scenes import SCENES

BATCH = 10


@pytest.mark.parametrize(
    ("name", "first"), [(name, first) for name in SCENES for first in range(0, SCENES[name].seeds, BATCH)]
)
def test_the_promises_hold(name, first):
    for seed in range(first, first + BATCH):
        plays.simulate(name, seed).check()
