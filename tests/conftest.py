"""`async def` tests run on virtual time, unless they are marked `sandbox` or `sockets`."""

import asyncio
import inspect
import itertools

import pytest

from tests.harness import virtual

pytest_plugins = ["tests.harness.fixtures"]
pytest.register_assert_rewrite("tests.harness.contract", "tests.harness.samples")


def pytest_collection_modifyitems(items):
    """The longest begin first. Each worker starts with two neighbours, so they take every other place."""
    long = [item for item in items if item.get_closest_marker("long")]
    rest = [item for item in items if not item.get_closest_marker("long")]
    items[:] = filter(None, itertools.chain.from_iterable(itertools.zip_longest(long, rest)))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    real = any(pyfuncitem.get_closest_marker(name) for name in ("sandbox", "sockets"))
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}
    (asyncio.run if real else virtual.run)(pyfuncitem.obj(**arguments))
    return True
