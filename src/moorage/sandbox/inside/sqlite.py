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
    read_only = False  # set by a caller that knows that this thread will not write


thread = ThreadState()
request_lock = threading.Lock()  # held for a whole request by `one_at_a_time`


def keep_connections() -> None:
    """Pools connections. oslo.db would open one for each transaction, and SQLite would parse the schema each time."""
    create = sqlalchemy.create_engine

    def create_engine(url: Any, **options: Any) -> Any:
        options.update(poolclass=sqlalchemy.QueuePool, max_overflow=-1, pool_use_lifo=True, pool_recycle=-1)
        options.update(query_cache_size=5000, connect_args={"cached_statements": 2000})
        return create(url, **options)

    sqlalchemy.create_engine = create_engine


def enforce_foreign_keys() -> None:
    """Makes deletes cascade, or the rows of a deleted parent collide with the next one to get its id."""

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
    def switch_on(connection: sqlite3.Connection, record: Any) -> None:
        connection.execute("PRAGMA foreign_keys=ON")


def one_at_a_time(app: WSGIApplication) -> WSGIApplication:
    """Queues whole requests, for services that write only while they answer one."""

    def queued(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with request_lock:
            return app(environ, start_response)

    return queued


def queue_writers() -> None:
    """Queues transactions, for services that also write from background threads."""
    writers: dict[str, tuple[int, sqlite3.Connection]] = {}  # by database: the thread with its write lock
    guard = threading.Lock()

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "before_cursor_execute", retval=True)
    def begin(connection: Any, cursor: Any, statement: str, parameters: Any, *_: Any) -> tuple[str, Any]:
        if statement != "BEGIN":
            return statement, parameters
        database, me = connection.engine.url.database, threading.get_ident()
        with guard:
            if database in writers and writers[database][1] is cursor.connection:
                del writers[database]  # the pool has handed the connection on, so that transaction is over
            owner, theirs = writers.get(database, (None, None))
            nested = owner == me and _in_transaction(theirs)
        # A second transaction in one thread stays a reader, or it would wait for the first.
        if thread.read_only or nested:
            return statement, parameters
        cursor.execute("BEGIN IMMEDIATE")
        with guard:
            writers[database] = me, cursor.connection
        return "SELECT 1", parameters


def _in_transaction(connection: sqlite3.Connection | None) -> bool:
    try:
        return connection is not None and connection.in_transaction
    except sqlite3.ProgrammingError:  # closed
        return False
