# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Runs what ovn-octavia-provider needs beside Octavia's API, in the API's process: the driver agent."""

import functools
import queue
import socketserver
import threading
import time
import types
from collections.abc import Callable
from typing import Any

from octavia.api.drivers.driver_agent import driver_listener
from octavia_lib.api.drivers import driver_lib

from . import sqlite
from .backlog import Backlog
from .layout import wait_for_catalog


class GetHandler(driver_listener.GetRequestHandler):
    """Answers the provider's reads without the database's write lock, which the API's request has meanwhile."""

    def setup(self) -> None:
        sqlite.thread.read_only = True


HANDLERS = {
    "status_socket": driver_listener.StatusRequestHandler,
    "stats_socket": driver_listener.StatsRequestHandler,
    "get_socket": GetHandler,
}


def listen() -> None:
    """Serves the agent's sockets in the state folder. Call it before the API loads its providers."""
    paths = {name: f"run/octavia-{name}" for name in HANDLERS}
    for name, handler in HANDLERS.items():
        server = socketserver.ThreadingUnixStreamServer(paths[name], handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
    library = driver_lib.DriverLibrary
    library.__init__ = functools.partialmethod(library.__init__, **paths)


class Requests(queue.Queue[Any]):
    """The provider's queue of work, which counts in the backlog and keeps to its delay."""

    def __init__(self, backlog: Backlog, project: Callable[[], str]) -> None:
        super().__init__()
        self._backlog = backlog
        self._project = project
        self._working_for: str | None = None

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        project = None if item["type"] == "exit" else self._project()
        if project is not None:
            self._backlog.add(project)
        super().put((item, project, time.monotonic()), block, timeout)

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        """Returns the next request, and counts the last as finished, since there is only one reader."""
        if self._working_for is not None:
            self._backlog.finish(self._working_for)
            self._working_for = None
        item, self._working_for, since = super().get(block, timeout)
        if self._working_for is not None:
            self._backlog.wait(self._working_for, since)
        return item


def start(backlog: Backlog, project: Callable[[], str]) -> None:
    """Starts the provider's agent, which follows OVN's events. `project` names whom this thread works for."""
    from ovn_octavia_provider import agent, helper

    helper.queue = types.SimpleNamespace(Queue=lambda: Requests(backlog, project), Empty=queue.Empty)

    def run() -> None:
        wait_for_catalog()  # its first tasks log in
        agent.OvnProviderAgent(threading.Event())

    threading.Thread(target=run, daemon=True).start()
