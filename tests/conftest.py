"""`async def` tests run on virtual time, unless they are marked `sandbox` or `sockets`."""

import asyncio
import inspect

import pytest

from tests import virtual

pytest_plugins = ["tests.e2e.fixtures"]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    real = any(pyfuncitem.get_closest_marker(name) for name in ("sandbox", "sockets"))
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}
    (asyncio.run if real else virtual.run)(pyfuncitem.obj(**arguments))
    return True
