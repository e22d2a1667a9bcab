# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Swift's proxy and its account, container and object servers, in one process, with one replica."""

import importlib
import logging
import socket
from pathlib import Path
from typing import Any

from swift.common import utils

_SERVERS = {"account": "account", "container": "container", "object": "obj"}  # and their packages
_DEVICE = "disk"


def serve(listener: socket.socket) -> None:
    """Serves for ever. Swift needs eventlet's server, and its own dialect of HTTP."""
    utils.SWIFT_CONF_FILE = "swift.conf"  # other modules read it as they are imported
    utils.logs.ThreadSafeSysLogHandler = lambda *arguments, **options: logging.StreamHandler()
    import eventlet
    from swift.common import storage_policy, wsgi

    storage_policy.reload_storage_policies()
    Path("data/swift", _DEVICE).mkdir(parents=True, exist_ok=True)
    for name, package in _SERVERS.items():
        own = eventlet.listen(("127.0.0.1", 0))
        _write_ring(name, own.getsockname()[1])
        settings = {
            "devices": "data/swift",
            "mount_check": "false",
            "swift_dir": ".",
            "fallocate_reserve": "0",
            "log_level": "WARNING",
        }
        eventlet.spawn(_run, own, importlib.import_module(f"swift.{package}.server").app_factory(settings))
    proxy = wsgi.loadapp("/proc/self/cwd/swift.conf")
    Path("run/swift.ready").touch()
    _run(eventlet.greenio.GreenSocket(listener), proxy)


def _write_ring(name: str, port: int) -> None:
    from swift.common.ring import RingBuilder

    builder = RingBuilder(part_power=2, replicas=1, min_part_hours=1)
    address = {"ip": "127.0.0.1", "port": port, "replication_ip": "127.0.0.1", "replication_port": port}
    builder.add_dev({"id": 0, "region": 1, "zone": 1, "weight": 1, "device": _DEVICE, **address})
    builder.rebalance()
    builder.get_ring().save(f"{name}.ring.gz")


def _run(listener: Any, application: Any) -> None:
    import eventlet.wsgi
    from swift.common.http_protocol import SwiftHttpProtocol

    eventlet.wsgi.server(
        listener,
        application,
        utils.NullLogger(),
        protocol=SwiftHttpProtocol,
        capitalize_response_headers=False,
    )
