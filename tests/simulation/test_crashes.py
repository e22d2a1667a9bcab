import pytest

from tests.simulation import plays
from tests.simulation.scenes import SCENES


@pytest.mark.parametrize(
    ("name", "shape"), [(name, shape) for name in SCENES for shape in SCENES[name].shapes]
)
def test_a_crash_on_either_side_of_any_write_leaves_no_duplicate_and_no_leak(name, shape):
    # `make simulate` abandons the owners of every shape.
    points = list(plays.crash_points(name, shape, abandoning=shape == SCENES[name].shapes[0]))
    assert points
    for point in points[:: SCENES[name].stride]:
        plays.crash_once(name, shape, point).check()
