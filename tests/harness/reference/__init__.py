"""The pages of the manual that are written from the source. `make generate` runs this package."""

from tests import ROOT
from tests.harness.reference import (
    annotations,
    cloud_conf,
    cluster_file,
    commands,
    formats,
    limits,
    metrics,
    reasons,
    reports,
    simulation,
)

_MODULES = {
    "troubleshooting.md": reasons,
    "reference/annotations.md": annotations,
    "reference/cloud-conf.md": cloud_conf,
    "reference/cluster-file.md": cluster_file,
    "reference/commands.md": commands,
    "reference/formats.md": formats,
    "reference/limits.md": limits,
    "reference/metrics.md": metrics,
    "reference/reports.md": reports,
    "reference/simulation.md": simulation,
}


def pages():
    """Returns each page's text, by its path."""
    notice = "<!-- Written by `make generate` from the source. -->\n\n"
    return {ROOT / "docs" / name: notice + module.page() for name, module in _MODULES.items()}
