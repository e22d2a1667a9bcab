# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Designate's central service, worker and producer, with a stand-in for the name servers."""

import logging
import threading
import time

from designate import context, objects
from designate.central import service as central
from designate.objects.adapters import DesignateAdapter
from designate.producer import tasks
from designate.worker import service as worker
from designate.worker.tasks import zone
from oslo_config import cfg

_SERIAL_INTERVAL = 0.5  # a changed record stays PENDING until its zone's serial is raised
_SHARDS = 4096
_NOWHERE = {"host": "127.0.0.1", "port": 9}  # the pool has to name servers, and nothing is sent to them
_POOL = {
    "ns_records": [{"hostname": "ns.sandbox.test.", "priority": 1}],
    "nameservers": [_NOWHERE],
    "targets": [{"type": "fake", "masters": [_NOWHERE], "options": _NOWHERE}],
}


def start(*, new: bool) -> None:
    """Starts them in this process, since fake:// spans only one."""
    service, admin = central.Service(), context.DesignateContext.get_admin_context(all_tenants=True)

    def serial(task: zone.PollForZone) -> int:
        """Answers for the name servers, which have every change at once."""
        return (
            0 if task.zone.action == "DELETE" else int(service.storage.get_zone(admin, task.zone.id).serial)
        )

    zone.SendNotify.__call__ = lambda task: True
    zone.PollForZone._get_serial = serial
    service.start()
    if new:
        pool: objects.Pool = service.storage.get_pool(admin, cfg.CONF["service:central"].default_pool_id)
        service.storage.update_pool(admin, DesignateAdapter.parse("YAML", _POOL, pool))
    worker.Service().start()
    threading.Thread(target=_raise_serials, daemon=True).start()


def _raise_serials() -> None:
    task = tasks.PeriodicIncrementSerialTask()
    task.my_partitions = range(_SHARDS)
    while True:
        time.sleep(_SERIAL_INTERVAL)
        try:
            task()
        except Exception:
            logging.exception("could not raise the zones' serials")
