import gc
import weakref

import pytest

from moorage.support import collector


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture
def tuned():
    callbacks, threshold = list(gc.callbacks), gc.get_threshold()
    collector.tune()
    yield
    gc.callbacks[:] = callbacks
    gc.set_threshold(*threshold)
    gc.unfreeze()


def test_a_cycle_that_has_survived_a_collection_is_freed_by_the_daily_one(tuned, monkeypatch):
    old = Cycle()
    gc.collect()
    old, young = weakref.ref(old), weakref.ref(Cycle())
    gc.collect()
    assert old() and not young()
    monkeypatch.setattr(collector, "THAW_AFTER", 0)
    gc.collect()
    assert not old()
