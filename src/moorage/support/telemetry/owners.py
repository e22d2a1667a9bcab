"""What a controller knows of how each of its owners is served. The metrics that name owners are made from it."""

import asyncio
from collections.abc import Iterator

from moorage.model import health
from moorage.model.health import PoolHealth, ReadyEndpoints
from moorage.model.outcome import Waiting
from moorage.model.reasons import RECOVERIES, Reason
from moorage.model.report import Report


class OwnerFacts:
    """Its owners are known by their labels, such as `Service default/web`."""

    def __init__(self) -> None:
        # The engine's passes leave these.
        self.reports: dict[str, Report] = {}  # the last that saw the cloud
        self.changing_since: dict[str, float] = {}
        self.last_change: dict[str, float] = {}  # how long it took
        self.recoveries: dict[str, dict[Reason, float]] = {}  # when each sort last happened
        # These cost calls, so they are read only after `asked` has been set.
        self.asked = asyncio.Event()
        self.ready_endpoints: ReadyEndpoints = health.not_known
        self.healthy_members: dict[str, int] = {}  # of degraded pools, by id
        self.quotas: dict[str, dict[str, tuple[int, int]]] = {}  # limit and use, by service and name

    def note_pass(self, owner: str, report: Report, began: float, ended: float) -> float | None:
        """Keeps a pass's report. If a change has taken effect with it, returns how long that took."""
        for notice in report.notices:
            if notice.reason in RECOVERIES:
                self.recoveries.setdefault(owner, {})[notice.reason] = ended
        if report.done or report.remaining:
            self.changing_since.setdefault(owner, began)
        if not report.observed:
            return None
        self.reports[owner] = report
        under_way = isinstance(report.outcome, Waiting) and report.outcome.reason is Reason.PROVISIONING
        if under_way or report.remaining or owner not in self.changing_since:
            return None
        self.last_change[owner] = ended - self.changing_since.pop(owner)
        return self.last_change[owner]

    def forget(self, owner: str) -> None:
        for each in (self.reports, self.changing_since, self.last_change, self.recoveries):
            each.pop(owner, None)

    def pools(self) -> Iterator[tuple[str, PoolHealth]]:
        for owner, report in self.reports.items():
            for pool in health.pools(report, self.ready_endpoints, self.healthy_members):
                yield owner, pool
