from moorage.model.outcome import Blocked, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.support.telemetry.metrics import Metrics
from moorage.support.telemetry.prometheus import PrometheusMetrics


def lines(metrics, prefix=""):
    return [line for line in metrics.render().decode().splitlines() if line.startswith(prefix)]


def test_dashboards_made_for_occm_find_its_names():
    metrics = PrometheusMetrics()
    metrics.api_call("loadbalancer_get", 0.2, False)
    metrics.api_call("loadbalancer_get", 0.3, True)
    metrics.reconciled("loadbalancer_ensure", 27, True)
    metrics.members_synced(1)
    metrics.nodes_synced(2, True)
    metrics.node_taint_removed(3)
    metrics.node_initialised(4)
    assert {
        'openstack_api_requests_total{request="loadbalancer_get"} 2.0',
        'openstack_api_request_errors_total{request="loadbalancer_get"} 1.0',
        'openstack_api_request_duration_seconds_sum{request="loadbalancer_get"} 0.5',
        'cloudprovider_openstack_reconcile_total{operation="loadbalancer_ensure"} 1.0',
        'cloudprovider_openstack_reconcile_errors_total{operation="loadbalancer_ensure"} 1.0',
        "service_controller_loadbalancer_sync_total 1.0",
        "service_controller_nodesync_error_total 1.0",
        "service_controller_nodesync_latency_seconds_sum 2.0",
        "node_controller_cloud_provider_taint_removal_delay_seconds_sum 3.0",
        "node_controller_initial_node_sync_delay_seconds_sum 4.0",
    } <= set(lines(metrics))


def test_an_owner_counts_once_under_its_latest_state():
    metrics = PrometheusMetrics()
    metrics.owner_state("Service", "a", Waiting("Pending", ""))
    metrics.owner_state("Service", "a", Blocked(Reason.QUOTA_EXCEEDED, ""))
    metrics.owner_state("Service", "b", Blocked(Reason.QUOTA_EXCEEDED, ""))
    metrics.owner_state("Service", "c", Ready())
    metrics.owner_state("Ingress", "c", Ready())
    metrics.owner_state("Ingress", "c", None)
    assert lines(metrics, "moorage_owners") == [
        'moorage_owners{kind="Service",reason="QuotaExceeded",state="blocked"} 2.0',
        'moorage_owners{kind="Service",reason="",state="ready"} 1.0',
    ]


def test_everything_that_can_be_measured_is_recorded():
    assert {name for name, value in vars(Metrics).items() if callable(value)} <= set(vars(PrometheusMetrics))
