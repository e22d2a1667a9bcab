# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""What it takes to run threaded OpenStack services on SQLite.

SQLite waits for a lock at BEGIN IMMEDIATE. A plain BEGIN that reads and then writes fails at once with
"database is locked" if another writer came between, whatever the timeout is.
"""

import sqlite3
import threading
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import sqlalchemy


class ThreadState(threading.local):
    def __init__(self) -> None:
        self.read_only = False  # set by a caller that knows that this thread will not write
        self.writers: dict[str, sqlite3.Connection] = {}  # by database: what last took its write lock


thread = ThreadState()


def enforce_foreign_keys() -> None:
    """Makes deletes cascade, or the rows of a deleted parent collide with the next one to get its id."""

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
    def switch_on(connection: sqlite3.Connection, record: Any) -> None:
        connection.execute("PRAGMA foreign_keys=ON")


def one_at_a_time(app: WSGIApplication) -> WSGIApplication:
    """Queues whole requests, for services that write only while they answer one."""
    lock = threading.Lock()

    def queued(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with lock:
            return app(environ, start_response)

    return queued


def queue_writers() -> None:
    """Queues transactions, for services that also write from background threads."""

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "before_cursor_execute", retval=True)
    def begin_immediate(
        connection: Any, cursor: Any, statement: str, parameters: Any, *_: Any
    ) -> tuple[str, Any]:
        if statement == "BEGIN" and not thread.read_only:
            database = connection.engine.url.database
            # A second transaction in one thread stays a reader, or it would wait for the first.
            if not _in_transaction(thread.writers.get(database)):
                thread.writers[database], statement = cursor.connection, "BEGIN IMMEDIATE"
        return statement, parameters


def _in_transaction(connection: sqlite3.Connection | None) -> bool:
    try:
        return connection is not None and connection.in_transaction
    except sqlite3.ProgrammingError:  # closed
        return False
