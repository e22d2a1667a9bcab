# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Made-up heartbeats, from which Octavia's own health manager sets each `operating_status`."""

import time
from typing import Any

from octavia.amphorae.drivers.health import heartbeat_udp
from octavia.common import constants
from octavia.db import api as database
from octavia.db import models

from . import sqlite


class Heartbeats:
    def __init__(self) -> None:
        self._manager = heartbeat_udp.UpdateHealthDb()
        self._reported: dict[str, object] = {}  # by amphora: when its load balancer last changed

    def send(self, project: str) -> None:
        """Reports the project's load balancers that have changed."""
        balancer = models.LoadBalancer
        sqlite.thread.read_only = True
        with database.session().begin() as session:
            rows = (
                session.query(models.Amphora.id, balancer.updated_at)
                .join(balancer, balancer.id == models.Amphora.load_balancer_id)
                .filter(models.Amphora.status == constants.AMPHORA_ALLOCATED)
                .filter(balancer.provisioning_status == constants.ACTIVE, balancer.project_id == project)
            )
            changed = {id: when for id, when in rows if self._reported.get(id) != when}
            reports = [_healthy(session.get(models.Amphora, id)) for id in changed]
        sqlite.thread.read_only = False
        self._reported.update(changed)
        for report in reports:
            self._manager.update_health(report, "127.0.0.1")


def _healthy(amphora: Any) -> dict[str, Any]:
    """The report of an amphora on which everything works."""
    listeners, pools = {}, {}
    for listener in amphora.load_balancer.listeners:
        if not listener.enabled:
            continue
        listeners[listener.id] = {"status": constants.OPEN}
        for pool in (pool for pool in listener.pools if pool.enabled):
            status = constants.UP if pool.health_monitor else constants.NO_CHECK
            members = {member.id: status if member.enabled else constants.MAINT for member in pool.members}
            pools[f"{pool.id}:{listener.id}"] = {"status": constants.UP, "members": members}
    return {"id": amphora.id, "ver": 3, "recv_time": time.time(), "listeners": listeners, "pools": pools}
