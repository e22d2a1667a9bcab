# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Octavia's own amphora worker, run in the API's process and controlled by POST /sandbox/COMMAND."""

import collections
import json
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import webob
from octavia.common import rpc
from octavia.controller.queue.v2 import endpoints
from octavia.db import api as database
from octavia.db import models
from oslo_db.exception import DBError

from . import drivers, sqlite
from .backlog import ALL, Backlog
from .haproxy import haproxies
from .health import Heartbeats

KINDS = {
    "loadbalancer": models.LoadBalancer,
    "listener": models.Listener,
    "pool": models.Pool,
    "member": models.Member,
    "healthmonitor": models.HealthMonitor,
    "l7policy": models.L7Policy,
    "l7rule": models.L7Rule,
}


class Outbox(threading.local):
    """Takes the place of the message broker's client, and keeps what the current request has sent."""

    def __init__(self) -> None:
        self.messages: list[tuple[str, str]] = []
        self.request: WSGIEnvironment = {}

    def cast(self, context: object, operation: str, **arguments: object) -> None:
        self.messages.append((operation, json.dumps(arguments, default=bytes.decode)))


class Worker:
    """A WSGI application around the API. Work starts when its request has been committed."""

    def __init__(self, api: WSGIApplication) -> None:
        self._api = api
        self._endpoints = endpoints.Endpoints()
        self._heartbeats = Heartbeats()
        self._outbox = Outbox()
        self.backlog = Backlog()
        self._failures_lock = threading.Lock()
        self._failures: collections.Counter[tuple[str, str]] = collections.Counter()
        commands = (
            self.backlog.delay,
            self.backlog.pending,
            self.fail,
            self.mark,
            self.carry_traffic,
            self.release,
        )
        self._commands: dict[str, Callable[..., object]] = {
            each.__name__: each for each in (*commands, haproxies().follow_floating_ips)
        }
        rpc.get_client = lambda *arguments, **options: self._outbox

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # Reading a project's quotas stores the defaults in its row.
        sqlite.thread.read_only = environ["REQUEST_METHOD"] == "GET" and "/quotas" not in environ["PATH_INFO"]
        if environ["PATH_INFO"].startswith("/sandbox/"):
            return self._control(webob.Request(environ))(environ, start_response)
        self._outbox.request = environ
        try:
            return self._api(environ, start_response)
        finally:
            project = self.project()
            while self._outbox.messages:
                self.backlog.add(project)
                threading.Thread(target=self._run, args=(project, *self._outbox.messages.pop(0))).start()

    def project(self) -> str:
        """The project whose request this thread serves, as Keystone's middleware has named it."""
        return str(self._outbox.request.get("HTTP_X_PROJECT_ID", ALL))

    def _run(self, project: str, operation: str, arguments: str) -> None:
        started = time.monotonic()
        with self._failures_lock:
            for key in ((project, operation), (ALL, operation)):
                if self._failures[key] > 0:
                    self._failures[key] -= 1
                    drivers.thread.must_fail = True
                    break
        self.backlog.wait(project, started)
        try:
            getattr(self._endpoints, operation)({}, **json.loads(arguments))
        finally:
            try:
                self._heartbeats.send(project)
            finally:
                self.backlog.finish(project)

    def _control(self, request: Any) -> WSGIApplication:
        try:
            result = self._commands[request.path_info.removeprefix("/sandbox/")](**request.json)
            reply: WSGIApplication = webob.Response(
                json.dumps(result).encode(), content_type="application/json"
            )
        except (KeyError, TypeError, ValueError, DBError) as error:
            reply = webob.Response(status=400, json=str(error))
        return reply

    def fail(self, project: str, operation: str, times: int) -> None:
        """Makes a project's next operations of one kind fail."""
        operations = [name for name in vars(endpoints.Endpoints) if name != "target" and name[0] != "_"]
        if operation not in operations:
            raise ValueError(f"the operations are {', '.join(operations)}")
        with self._failures_lock:
            self._failures[project, operation] = int(times)

    def mark(self, project: str, kind: str, id: str, status: str) -> None:
        """Overwrites the provisioning status of a resource."""
        if kind not in KINDS:
            raise ValueError(f"the kinds are {', '.join(KINDS)}")
        with database.session().begin() as session:
            if not session.query(KINDS[kind]).filter_by(id=id).update({"provisioning_status": status}):
                raise ValueError(f"there is no {kind} {id}")

    def carry_traffic(self, project: str) -> None:
        haproxies().projects.add(project)

    def release(self, project: str) -> None:
        """Ends a project's traffic, delay and failures."""
        haproxies().stop(project)
        self.backlog.delay(project, None)
        with self._failures_lock:
            for key in [key for key in self._failures if key[0] == project]:
                del self._failures[key]
