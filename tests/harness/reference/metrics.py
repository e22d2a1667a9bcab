"""The page of alerts and metrics."""

import re

import yaml

from moorage.support.telemetry.prometheus import PrometheusMetrics
from tests import ROOT
from tests.harness.reference.markdown import table

RULES = ROOT / "charts/moorage/alerts.yaml"


def alerts():
    text = RULES.read_text()
    meanings = {name: comment for comment, name in re.findall(r"# (.*)\n +- alert: (\w+)", text)}
    for rule in yaml.safe_load(text)["groups"][0]["rules"]:
        yield f"`{rule['alert']}`", rule["labels"]["severity"], rule.get("for", ""), meanings[rule["alert"]]


def metrics(registry):
    """Yields a row for each metric. prometheus_client shows the labels of one without samples only privately."""
    for collector in registry._collector_to_names or ():
        for family in collector.collect():
            if not family.name.startswith("process_"):
                labels = getattr(family, "_labelnames", None) or getattr(collector, "_labelnames", ())
                name = family.name + "_total" * (family.type == "counter")
                yield (
                    f"`{name}`",
                    family.type,
                    ", ".join(f"`{each}`" for each in labels),
                    family.documentation,
                )


def page():
    served, heads = PrometheusMetrics(), ("Metric", "Type", "Labels", "Meaning")
    return f"""\
# Alerts and metrics

[Monitoring](../monitoring.md) says how to set them up.

## Alerts

{table(("Alert", "Severity", "Fires after", "Meaning"), alerts())}
## /metrics/owners

{table(heads, metrics(served._naming_owners))}
## /metrics

The names that do not begin with `moorage_` are OCCM's, so that dashboards carry over.

{table(heads, metrics(served._registry))}"""
