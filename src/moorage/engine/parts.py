"""The parts of an engine, which all its passes share."""

from collections.abc import Callable

from moorage.clock import Clock
from moorage.config import Settings
from moorage.engine.lanes import Lanes
from moorage.engine.observer import Observer
from moorage.engine.poller import Poller
from moorage.engine.timeline import Timeline
from moorage.openstack.cloud import Cloud
from moorage.telemetry.metrics import Metrics


class Parts:
    def __init__(
        self,
        cloud: Cloud,
        settings: Settings,
        clock: Clock,
        period: float,
        metrics: Metrics,
        guard: Callable[[], None],
    ) -> None:
        self.cloud = cloud
        self.settings = settings
        self.clock = clock
        self.metrics = metrics
        self.guard = guard
        self.timeline = Timeline(clock, period)
        self.observer = Observer(cloud, self.timeline, settings.member_audits_per_minute)
        self.poller = Poller(self.observer, self.timeline, settings.poll_interval, settings.max_poll_interval)
        self.lanes = Lanes(self.timeline)
