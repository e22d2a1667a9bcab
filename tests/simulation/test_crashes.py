import pytest

from tests.simulation import schedules
from tests.simulation.scenarios import SCENARIOS


@pytest.mark.parametrize(
    ("name", "shape"), [(name, shape) for name in SCENARIOS for shape in SCENARIOS[name].shapes]
)
def test_a_crash_on_either_side_of_any_write_leaves_no_duplicate_and_no_leak(name, shape):
    # `make simulate` abandons the owners of every shape.
    points = list(schedules.crash_points(name, shape, abandoning=shape == SCENARIOS[name].shapes[0]))
    assert points
    for point in points[:: SCENARIOS[name].stride]:
        schedules.crash_once(name, shape, point).check()
