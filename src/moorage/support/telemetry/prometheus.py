"""Metrics for Prometheus. Names without `moorage_` are OCCM's, so that dashboards survive the swap."""

from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from moorage.model.marks import split_label
from moorage.model.outcome import Outcome, Ready, Waiting
from moorage.model.report import Report
from moorage.support.telemetry.metrics import Metrics
from moorage.support.telemetry.owner_metrics import OwnerMetrics
from moorage.support.telemetry.owners import OwnerFacts

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_REQUEST_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_PASS_BUCKETS = (0.01, 0.05, 0.1, 0.5, 1, *(2.5 * step for step in range(1, 13)), 50, 75, 100, 1000)
_SYNC_BUCKETS = tuple(2**power for power in range(15))
_NODE_BUCKETS = tuple(4**power for power in range(6))


class PrometheusMetrics(Metrics):
    facts: OwnerFacts

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._owners = _Owners()
        registry.register(self._owners)
        ProcessCollector(registry=registry)
        self.facts = OwnerFacts()
        self._naming_owners = CollectorRegistry()
        self._naming_owners.register(OwnerMetrics(self.facts, self._owners.states))

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, text, labels, buckets=buckets, registry=registry)

        self._requests = counter("openstack_api_requests", "OpenStack requests.", "request")
        self._request_errors = counter(
            "openstack_api_request_errors", "OpenStack requests that failed.", "request"
        )
        self._request_seconds = histogram(
            "openstack_api_request_duration_seconds", "Time of a request.", _REQUEST_BUCKETS, "request"
        )
        self._passes = counter(
            "cloudprovider_openstack_reconcile",
            "Passes over owners. Each has one in every resync period.",
            "operation",
        )
        self._pass_errors = counter(
            "cloudprovider_openstack_reconcile_errors", "Passes that failed.", "operation"
        )
        self._pass_seconds = histogram(
            "cloudprovider_openstack_reconcile_duration_seconds",
            "Time of a pass, which includes no wait for the cloud.",
            _PASS_BUCKETS,
            "operation",
        )
        self._member_syncs = counter("service_controller_loadbalancer_sync", "Passes that set members.")
        self._member_seconds = histogram(
            "service_controller_update_loadbalancer_host_latency_seconds",
            "Time to update one load balancer's members.",
            _SYNC_BUCKETS,
        )
        self._node_sync_errors = counter(
            "service_controller_nodesync_error",
            "Node changes that could not be queued. Later failures show in moorage_owners.",
        )
        self._node_sync_seconds = histogram(
            "service_controller_nodesync_latency_seconds",
            "Time to queue the Services after a change of Nodes.",
            _SYNC_BUCKETS,
        )
        self._taint_seconds = histogram(
            "node_controller_cloud_provider_taint_removal_delay_seconds",
            "Age of a Node when its taint was removed.",
            _NODE_BUCKETS,
        )
        self._initial_seconds = histogram(
            "node_controller_initial_node_sync_delay_seconds",
            "Age of a Node when it was initialised.",
            _NODE_BUCKETS,
        )
        self._leader = Gauge(
            "leader_election_master_status", "1 if this replica leads.", ["name"], registry=registry
        )
        self._cycles = counter("moorage_cycles", "Writes that locked a load balancer.")
        self._repairs = counter("moorage_drift_repairs", "Unasked changes that were put back.", "kind")
        self._change_seconds = histogram(
            "moorage_change_duration_seconds", "Time from a change to its effect.", _SYNC_BUCKETS, "kind"
        )

    def render(self) -> bytes:
        """Returns the metrics that name no object, address or project."""
        return generate_latest(self._registry)

    def render_owners(self) -> bytes:
        """Returns those that do. What costs calls is read from the first time on that they are asked for."""
        self.facts.asked.set()
        return generate_latest(self._naming_owners)

    def api_call(self, request: str, seconds: float, failed: bool) -> None:
        self._requests.labels(request).inc()
        self._request_errors.labels(request).inc(failed)
        self._request_seconds.labels(request).observe(seconds)

    def reconciled(self, operation: str, seconds: float, failed: bool) -> None:
        self._passes.labels(operation).inc()
        self._pass_errors.labels(operation).inc(failed)
        self._pass_seconds.labels(operation).observe(seconds)

    def cycle(self) -> None:
        self._cycles.inc()

    def drift_repaired(self, kind: str) -> None:
        self._repairs.labels(kind).inc()

    def owner_state(self, kind: str, key: str, outcome: Outcome | None) -> None:
        if outcome is None:
            self._owners.states.pop((kind, key), None)
        elif isinstance(outcome, Ready):
            self._owners.states[kind, key] = (kind, "ready", "")
        else:
            state = "waiting" if isinstance(outcome, Waiting) else "blocked"
            self._owners.states[kind, key] = (kind, state, outcome.reason)

    def owner_passed(self, owner: str, report: Report, began: float, ended: float) -> None:
        if (seconds := self.facts.note_pass(owner, report, began, ended)) is not None:
            self._change_seconds.labels(split_label(owner)[0]).observe(seconds)

    def owner_gone(self, owner: str) -> None:
        self.facts.forget(owner)

    def leading(self, lease: str, leader: bool) -> None:
        self._leader.labels(lease).set(leader)

    def members_synced(self, seconds: float) -> None:
        self._member_syncs.inc()
        self._member_seconds.observe(seconds)

    def nodes_synced(self, seconds: float, failed: bool) -> None:
        self._node_sync_errors.inc(failed)
        self._node_sync_seconds.observe(seconds)

    def node_taint_removed(self, age: float) -> None:
        self._taint_seconds.observe(age)

    def node_initialised(self, age: float) -> None:
        self._initial_seconds.observe(age)


class _Owners(Collector):
    """Counts the owners at each scrape, so that a reason that no owner has any more leaves no series behind."""

    def __init__(self) -> None:
        self.states: dict[tuple[str, str], tuple[str, str, str]] = {}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(
            "moorage_owners", "Owners, by how their last pass ended.", labels=["kind", "state", "reason"]
        )
        for labels, count in sorted(Tally(self.states.values()).items()):
            family.add_metric(labels, count)
        yield family
