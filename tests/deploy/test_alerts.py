"""The alert rules, evaluated by Prometheus's own tool on series that the program really exports."""

import json
import shutil
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from moorage.model.outcome import Blocked, Ready, Waiting
from moorage.model.reasons import Reason
from moorage.support.telemetry.prometheus import PrometheusMetrics
from tests.harness import debian
from tests.harness.deploy import Rendered

MINUTES = 90


def promtool():
    """conda-forge lacks it."""
    return shutil.which("promtool") or debian.unpacked("prometheus") / "usr/bin/promtool"


def series(each_minute, restarts=False):
    """Scrapes a controller once a minute, after `each_minute` has acted on its metrics."""
    metrics, found = PrometheusMetrics(), {}
    for minute in range(MINUTES):
        each_minute(metrics)
        for family in text_string_to_metric_families(metrics.render().decode()):
            for sample in family.samples:
                if not sample.name.endswith(("_bucket", "_created")):
                    labels = ",".join(
                        f'{k}="{v}"' for k, v in {**sample.labels, "job": "infra/moorage"}.items()
                    )
                    moved = minute if restarts and sample.name == "process_start_time_seconds" else 0
                    found.setdefault(f"{sample.name}{{{labels}}}", []).append(f"{sample.value + moved:f}")
    return [{"series": name, "values": " ".join(values)} for name, values in found.items()]


def healthy(metrics):
    metrics.leading("lease", True)
    metrics.owner_state("Service", "a", Ready())
    metrics.owner_state("Service", "b", Waiting("Provisioning", ""))
    metrics.owner_state("Service", "c", Waiting("Paused", ""))
    for failed in (False, False, True):
        metrics.api_call("loadbalancer_get", 0.1, failed)


def ailing(metrics):
    metrics.leading("lease", False)
    metrics.owner_state("Service", "a", Blocked(Reason.QUOTA_EXCEEDED, ""))
    metrics.owner_state("Node", "b", Waiting("CloudUnavailable", ""))
    metrics.api_call("loadbalancer_get", 0.1, True)
    metrics.drift_repaired("pool")


def test_every_alert_fires_for_an_ailing_controller_and_none_for_a_healthy_one(tmp_path):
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

    cases = [case(series(healthy), []), case(series(ailing, restarts=True), names)]
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": cases}))
    command = [promtool(), "test", "rules", "test.json"]
    result = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
