import pytest

from tests.simulation import plays
from tests.simulation.scenes import SCENES


@pytest.mark.parametrize(
    ("name", "shape"), [(name, shape) for name in SCENES for shape in SCENES[name].shapes]
)
def test_a_crash_on_either_side_of_any_write_leaves_no_duplicate_and_no_leak(name, shape):
    for result in plays.crash_sweep(name, shape):
        result.check()
