# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Lets Neutron follow OVN's events on SQLite, which takes one writer at a time."""

import queue
import types
from typing import Any

from neutron.plugins.ml2.drivers.ovn.mech_driver import mech_driver
from neutron.plugins.ml2.drivers.ovn.mech_driver.ovsdb import ovsdb_monitor
from ovsdbapp import event

from . import sqlite


class Events(queue.Queue[Any]):
    """A queue of OVN's events, each of which is handled between two requests."""

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        item = super().get(block, timeout)
        sqlite.request_lock.acquire()
        return item

    def task_done(self) -> None:
        sqlite.request_lock.release()
        super().task_done()


def _notify(idl: Any, *change: Any, **more: Any) -> None:
    idl.notify_handler.notify(*change, **more, global_=True)
    idl.notify_handler.notify(*change, **more)


def handle_between_requests() -> None:
    """Has this one worker take every event. Call it before Neutron loads.

    Workers would share the events by a table in the database. That is written from the thread that talks to OVN,
    for which a request that has the write lock may be waiting.
    """
    event.queue = types.SimpleNamespace(Queue=Events)
    ovsdb_monitor.OvnIdlDistributedLock.notify = _notify
    mech_driver.OVNMechanismDriver._setup_hash_ring = lambda driver: None
