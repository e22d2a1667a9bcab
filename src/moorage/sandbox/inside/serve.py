# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Serves one OpenStack API. Run in the state folder as `python -m inside.serve NAME FD`."""

import contextlib
import gc
import importlib
import ipaddress
import os
import socket
import sys
from pathlib import Path
from typing import Any
from wsgiref.types import WSGIApplication

from cheroot import wsgi

from . import schemas, speedups, sqlite
from .layout import layout, wait_for_catalog

PIPELINES = "/proc/self/cwd/software/etc"  # Paste would expand a `%` in the real path


def loopback_only(event: str, arguments: tuple[Any, ...]) -> None:
    """Refuses connections that would leave loopback. It is an audit hook, against defaults that point elsewhere."""
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
        with contextlib.suppress(ValueError):
            if host == "localhost" or ipaddress.ip_address(host).is_loopback:
                return
        raise PermissionError(f"the sandbox does not connect to {host}")


def load(module: str) -> WSGIApplication:
    application: WSGIApplication = importlib.import_module(module).application
    return application


def keystone() -> WSGIApplication:
    os.environ["OS_KEYSTONE_CONFIG_DIR"] = "."
    if schemas.is_new("keystone"):
        schemas.keystone()
    sqlite.enforce_foreign_keys()
    return sqlite.one_at_a_time(load("keystone.wsgi.api"))


def neutron() -> WSGIApplication:
    os.environ.update(OS_NEUTRON_CONFIG_DIR=".", OS_NEUTRON_CONFIG_FILES="neutron.conf")
    speedups.load_relations_by_key()
    speedups.remember_signatures()
    if schemas.is_new("neutron"):
        schemas.neutron()
    if layout()["machines"]:
        from . import ovn_events

        ovn_events.handle_between_requests()
        with sqlite.request_lock:
            return sqlite.one_at_a_time(load("neutron.wsgi.api"))
    api = sqlite.one_at_a_time(speedups.remember_reads(load("neutron.wsgi.api")))
    from .network import announce_floating_ips

    return announce_floating_ips(api)


def octavia() -> WSGIApplication:
    from oslo_config import cfg
    from oslo_service import backend

    speedups.load_relations_by_key()
    speedups.remember_signatures()
    backend.init_backend(backend.BackendType.THREADING)
    sys.argv += ["--config-file", "octavia.conf"]
    if layout()["machines"]:
        from . import ovn_provider

        ovn_provider.listen()
    api = load("octavia.wsgi.api")  # parses the configuration, which the worker reads on import
    cfg.CONF.set_override("pool_timeout", None, "database")  # Octavia sets one, which SQLite's engine refuses
    if schemas.is_new("octavia"):
        schemas.octavia()
    sqlite.queue_writers()
    speedups.keep_network_driver()
    speedups.keep_amphora_certificate()
    speedups.remember_sdk_fields()
    from .worker import Worker

    worker = Worker(api)
    if layout()["machines"]:
        ovn_provider.start(worker.backlog, worker.project)
    return worker


def barbican() -> WSGIApplication:
    from paste import deploy

    # Barbican takes no path for its configuration, but searches HOME, which is the state folder.
    schemas.is_new("barbican")
    return sqlite.one_at_a_time(deploy.loadapp(f"config:{PIPELINES}/barbican/barbican-api-paste.ini"))


def placement() -> WSGIApplication:
    os.environ["OS_PLACEMENT_CONFIG_DIR"] = "."
    schemas.is_new("placement")
    return sqlite.one_at_a_time(load("placement.wsgi.api"))


def glance() -> WSGIApplication:
    os.environ["OS_GLANCE_CONFIG_DIR"] = "."
    if schemas.is_new("glance"):
        schemas.glance()
    return sqlite.one_at_a_time(load("glance.wsgi.api"))


def nova() -> WSGIApplication:
    """Runs the API, conductor, scheduler and a compute host, since fake:// spans one process."""
    os.environ["OS_NOVA_CONFIG_FILES"] = f"{PIPELINES}/nova/api-paste.ini;/proc/self/cwd/nova.conf"
    if schemas.is_new("nova"):
        schemas.nova()
    api = load("nova.wsgi.osapi_compute")
    from nova import context, service
    from nova.compute import manager, rpcapi
    from nova.objects import host_mapping

    from . import reclaiming

    reclaiming.by_project()
    manager.ComputeManager._delete_disk_metadata = lambda *arguments: None  # no driver here records any

    def start(name: str, **topics: str) -> None:
        service.Service.create(binary=f"nova-{name}", periodic_enable=False, **topics).start()

    wait_for_catalog()
    if layout()["machines"]:
        from . import hypervisor

        sys.modules["nova.virt.sandbox"] = hypervisor  # Nova looks for its driver nowhere else
    sqlite.queue_writers()
    start("conductor", topic="conductor")
    start("compute", topic=rpcapi.RPC_TOPIC, topic_alt=rpcapi.RPC_TOPIC_ALT)
    host_mapping.discover_hosts(context.get_admin_context())
    start("scheduler", topic="scheduler")
    return api


def cinder() -> WSGIApplication:
    """Runs the API, the scheduler and a volume service."""
    os.environ["OS_CINDER_DISABLE_EVENTLET_PATCHING"] = "1"
    if schemas.is_new("cinder"):
        schemas.cinder()
    importlib.import_module("cinder.monkey_patch").patch()  # chooses threads
    sys.argv += ["--config-file", "cinder.conf"]
    sqlite.queue_writers()
    api = load("cinder.wsgi.api")
    from cinder import service

    service.Service.create(binary="cinder-scheduler").start()
    service.Service.create(binary="cinder-volume", host="sandbox@sandbox", service_name="sandbox").start()
    return api


def designate() -> WSGIApplication:
    importlib.import_module("designate.cmd")  # chooses threads
    if new := schemas.is_new("designate"):
        schemas.designate()
    from designate.api import wsgi as api

    api._get_config_files = lambda: [f"{PIPELINES}/designate/api-paste.ini", "designate.conf"]
    sqlite.queue_writers()
    application = load("designate.wsgi.api")
    from . import zones

    zones.start(new=new)
    return application


class WsgiServer(wsgi.Server):
    """Serves an application on a socket that was inherited."""

    def __init__(self, listener: socket.socket, application: WSGIApplication) -> None:
        super().__init__(
            listener.getsockname(), application, numthreads=16, request_queue_size=512, timeout=120
        )
        self._listener = listener

    def bind(self, *_: object) -> socket.socket:
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = self._listener
        return self._listener


def main() -> None:
    name, listener = sys.argv[1], socket.socket(fileno=int(sys.argv[2]))
    listener.set_inheritable(False)
    del sys.argv[1:]  # the services parse it themselves
    sys.addaudithook(loopback_only)
    if name == "swift":
        from . import objects

        objects.serve(listener)
        return
    # The services load millions of objects that live for ever, and the collector would keep visiting them.
    gc.disable()
    loaders = {
        each.__name__: each
        for each in (keystone, neutron, octavia, barbican, placement, glance, nova, cinder, designate)
    }
    sqlite.keep_connections()
    application = loaders[name]()
    speedups.load_policies_once()
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    gc.enable()
    Path(f"run/{name}.ready").touch()
    WsgiServer(listener, application).start()


if __name__ == "__main__":
    try:
        main()
    except Exception:
        sys.excepthook(*sys.exc_info())
        os._exit(1)  # the service's own threads would keep a failed process alive
