"""The metrics that name owners, their backends and their Secrets. Only an authorised scraper gets them."""

from collections.abc import Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from moorage.model import health
from moorage.model.marks import split_label
from moorage.support.telemetry.owners import OwnerFacts

States = Mapping[tuple[str, str], tuple[str, str, str]]  # kind, state and reason, by kind and key


class OwnerMetrics(Collector):
    """Makes its series at each scrape, so that what is gone leaves none behind."""

    def __init__(self, facts: OwnerFacts, states: States) -> None:
        self._facts = facts
        self._states = states

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for families in (self._owners, self._pools, self._certificates, self._quotas):
            yield from families()

    def _owners(self) -> Iterator[GaugeMetricFamily]:
        state = _of_owners(
            "moorage_owner_state", "1, with how the owner's last pass ended.", "state", "reason"
        )
        for (kind, key), (_, word, reason) in self._states.items():
            state.add_metric((kind, key, word, reason), 1)
        began = _of_owners(
            "moorage_owner_change_start_timestamp_seconds",
            "When a pass first found something to write, while that is under way.",
        )
        took = _of_owners(
            "moorage_owner_last_change_duration_seconds",
            "The time from then until the cloud had done it all.",
        )
        for family, values in ((began, self._facts.changing_since), (took, self._facts.last_change)):
            for owner, value in values.items():
                family.add_metric(split_label(owner), value)
        recovered = _of_owners(
            "moorage_owner_last_recovery_timestamp_seconds",
            "When Moorage last got over drift, a part in ERROR, or a write without a clear answer.",
            "reason",
        )
        for owner, times in self._facts.recoveries.items():
            for reason, time in times.items():
                recovered.add_metric((*split_label(owner), reason), time)
        yield from (state, began, took, recovered)

    def _pools(self) -> Iterator[GaugeMetricFamily]:
        families = (
            _of_owners(
                "moorage_pool_members", "The members of a pool that leads to a Service.", "pool", "backend"
            ),
            _of_owners(
                "moorage_pool_healthy_members",
                "Those that pass its health check. A pool without a monitor has no such series.",
                "pool",
                "backend",
            ),
            _of_owners(
                "moorage_pool_ready_endpoints",
                "The ready endpoints of its Services, if the controller may list EndpointSlices.",
                "pool",
                "backend",
            ),
        )
        for owner, pool in self._facts.pools():
            for family, value in zip(
                families, (pool.members, pool.healthy, pool.ready_endpoints), strict=True
            ):
                if value is not None:
                    family.add_metric((*split_label(owner), pool.key, pool.backend), value)
        yield from families

    def _certificates(self) -> Iterator[GaugeMetricFamily]:
        begins = _of_owners(
            "moorage_certificate_start_timestamp_seconds",
            "When the certificate in a Secret became valid.",
            "secret",
        )
        ends = _of_owners(
            "moorage_certificate_expiry_timestamp_seconds",
            "When it expires. That is not known of one which you put into Barbican yourself.",
            "secret",
        )
        for owner, report in self._facts.reports.items():
            for each in health.certificates(report):
                begins.add_metric((*split_label(owner), each.secret), each.begins)
                ends.add_metric((*split_label(owner), each.secret), each.ends)
        yield from (begins, ends)

    def _quotas(self) -> Iterator[GaugeMetricFamily]:
        limits = GaugeMetricFamily(
            "moorage_quota_limit", "Each quota that has a limit.", labels=("api", "quota")
        )
        used = GaugeMetricFamily(
            "moorage_quota_used", "How much of it the whole project uses.", labels=("api", "quota")
        )
        for service, usage in self._facts.quotas.items():
            for name, (limit, use) in usage.items():
                limits.add_metric((service, name), limit)
                used.add_metric((service, name), use)
        yield from (limits, used)


def _of_owners(name: str, text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(name, text, labels=("kind", "owner", *labels))
