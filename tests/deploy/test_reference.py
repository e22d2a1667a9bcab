"""docs/monitoring.md against the program and the chart."""

import re

import yaml

from moorage.support.telemetry.prometheus import PrometheusMetrics
from tests.harness.deploy import CHART, ROOT

MONITORING = (ROOT / "docs/monitoring.md").read_text()


def test_it_lists_every_metric_and_no_other():
    scraped = (PrometheusMetrics().render() + PrometheusMetrics().render_owners()).decode()
    exported = re.findall(r"^# TYPE (?!process_)(\w+)(?<!_created) ", scraped, re.M)
    section = MONITORING.partition("## Metrics")[2]
    assert set(re.findall(r"`(\w+_\w+)`", section)) == set(exported)


def test_it_lists_every_alert():
    rules = yaml.safe_load((CHART / "alerts.yaml").read_text())["groups"][0]["rules"]
    assert re.findall(r"`(Moorage\w+)`", MONITORING) == [rule["alert"] for rule in rules]
