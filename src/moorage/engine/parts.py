"""The parts of an engine, which all its passes or operations share. Nothing outside `engine` sees them."""

from collections.abc import Callable

from moorage.clients.openstack.cloud import Cloud
from moorage.engine.read.observer import Observer
from moorage.engine.read.poller import Poller
from moorage.engine.timeline import Timeline
from moorage.engine.write.lanes import Lanes
from moorage.support.clock import Clock
from moorage.support.config import Settings
from moorage.support.telemetry.metrics import Metrics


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
