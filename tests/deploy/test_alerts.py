"""The alert rules, evaluated by Prometheus's own tool on series that the program really exports."""

import json
import re
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from moorage.model.balancer import Balancer, Certificate, Listener, Pool, Target, Validity, Vip
from moorage.model.outcome import Blocked, Notice, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.stack import Stack
from moorage.support.telemetry.prometheus import PrometheusMetrics
from tests.harness import prometheus
from tests.harness.deploy import Rendered

MINUTES = 90
_NEEDS_OWNERS = re.compile("moorage_(pool|certificate|quota|owner_change|owner_last)_")


def series(each_minute, restarts=False, owners=True):
    """Scrapes a controller once a minute, after `each_minute` has acted on its metrics."""
    metrics, found = PrometheusMetrics(), {}
    for minute in range(MINUTES):
        each_minute(metrics)
        for family in text_string_to_metric_families(
            (metrics.render() + metrics.render_owners() * owners).decode()
        ):
            for sample in family.samples:
                if not sample.name.endswith(("_bucket", "_created")):
                    labels = ",".join(
                        f'{k}="{v}"' for k, v in {**sample.labels, "job": "infra/moorage"}.items()
                    )
                    moved = minute if restarts and sample.name == "process_start_time_seconds" else 0
                    found.setdefault(f"{sample.name}{{{labels}}}", []).append(f"{sample.value + moved:f}")
    return [{"series": name, "values": " ".join(values)} for name, values in found.items()]


def serving(metrics, name, *, members=2, status="ONLINE", days_left=60, **report):
    """A pass over a Service with one pool and one certificate of 90 days. promtool's time begins at 0."""
    validity = Validity("default/tls", (days_left - 90) * 86400, days_left * 86400)
    balancer = Balancer(
        fields={},
        vip=Vip(),
        listeners=(Listener(key="l", fields={}, certificates=(Certificate("c", "c", validity=validity),)),),
        pools=(Pool(key="p", fields={}, members=None, targets=(Target(name, 80),)),),
    )
    row = {"id": name, "child_summary": (members, 0), "operating_status": status, "healthmonitor_id": "m"}
    stack = Stack(owner=None, kinds=(), balancer=balancer)
    whole = Report(**{"outcome": Ready(), **report}, observed=True, rows={"p": row}, stack=stack)
    metrics.owner_passed(f"Service {name}", whole, 0, 0)
    metrics.owner_state("Service", name, whole.outcome)
    metrics.facts.ready_endpoints = lambda key: 0 if key == "dead" else 1


def healthy(metrics):
    serving(metrics, "fine")
    serving(metrics, "local", status="DEGRADED")
    serving(metrics, "paused", outcome=Waiting("Paused", ""), remaining=("a step",))
    serving(metrics, "long ago", notices=(Notice(Reason.NO_CLEAR_ANSWER, ""),))
    metrics.facts.quotas = {"Neutron": {"port": (100, 89), "router": (0, 0)}}
    metrics.leading("lease", True)
    metrics.owner_state("Service", "a", Ready())
    metrics.owner_state("Service", "b", Waiting("Provisioning", ""))
    metrics.owner_state("Service", "c", Waiting("Paused", ""))
    for failed in (False, False, True):
        metrics.api_call("loadbalancer_get", 0.1, failed)


def ailing(metrics):
    serving(metrics, "dead", status="ERROR")
    serving(metrics, "empty", members=0, status="ERROR")
    serving(metrics, "shut", status="ERROR")
    serving(metrics, "old", days_left=13)
    serving(metrics, "slow", outcome=Waiting("Provisioning", ""), remaining=("a step",))
    metrics.facts.quotas = {"Neutron": {"port": (100, 90)}}
    recovered = Report(Ready(), notices=(Notice(Reason.NO_CLEAR_ANSWER, ""),))
    metrics.owner_passed("Service shaky", recovered, 0, (MINUTES - 14) * 60)
    metrics.leading("lease", False)
    metrics.owner_state("Service", "a", Blocked(Reason.QUOTA_EXCEEDED, ""))
    metrics.owner_state("Node", "b", Waiting("CloudUnavailable", ""))
    metrics.api_call("loadbalancer_get", 0.1, True)
    metrics.drift_repaired("pool")


def test_every_alert_fires_once_for_an_ailing_controller_and_none_for_a_healthy_one(tmp_path):
    rules = Rendered(monitoring={"alerts": True}).one("PrometheusRule")["spec"]
    names = [rule["alert"] for rule in rules["groups"][0]["rules"]]

    def case(scraped, firing):
        expected = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
        query = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": f"{MINUTES - 1}m"}
        return {
            "interval": "1m",
            "input_series": scraped,
            "promql_expr_test": [query | {"exp_samples": expected}],
        }

    naming_none = [
        rule["alert"] for rule in rules["groups"][0]["rules"] if not _NEEDS_OWNERS.search(rule["expr"])
    ]
    cases = [
        case(series(healthy), []),
        case(series(ailing, restarts=True), names),
        case(series(ailing, restarts=True, owners=False), naming_none),
    ]
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": cases}))
    command = [prometheus.program("promtool"), "test", "rules", "test.json"]
    result = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
