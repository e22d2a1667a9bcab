"""docs/deploying.md and docs/monitoring.md against the program and the chart."""

import re

import yaml

from moorage.frontends.shared.controller.options import described
from moorage.support.telemetry.prometheus import PrometheusMetrics
from tests.harness.deploy import CHART, ROOT

PAGE = (ROOT / "docs/deploying.md").read_text()
MONITORING = (ROOT / "docs/monitoring.md").read_text()


def flag_table():
    def shown(flag):
        if flag.placeholder == "DURATION":
            return f"`{flag.default:g}s`"
        if flag.field == "controllers":
            return "`*`"
        return "" if flag.default in (None, "", ()) else f"`{str(flag.default).lower()}`"

    rows = [
        f"| `--{name}` | {shown(flag)} | {flag.help.replace('*', '`*`')} |"
        for name, flag in described().items()
    ]
    return "\n".join(["| Flag | Default | Meaning |", "|---|---|---|", *rows])


def test_it_lists_every_flag_as_the_program_describes_it():
    assert f"\n{flag_table()}\n\n" in PAGE, f"the table should be:\n{flag_table()}"


def test_it_lists_every_metric_and_no_other():
    scraped = (PrometheusMetrics().render() + PrometheusMetrics().render_owners()).decode()
    exported = re.findall(r"^# TYPE (?!process_)(\w+)(?<!_created) ", scraped, re.M)
    section = MONITORING.partition("## Metrics")[2]
    assert set(re.findall(r"`(\w+_\w+)`", section)) == set(exported)


def test_it_lists_every_alert():
    rules = yaml.safe_load((CHART / "alerts.yaml").read_text())["groups"][0]["rules"]
    assert re.findall(r"`(Moorage\w+)`", MONITORING) == [rule["alert"] for rule in rules]
