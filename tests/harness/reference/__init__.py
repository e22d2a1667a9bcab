"""The pages of the manual that are written from the source. `make generate` runs this package."""

from tests import ROOT
from tests.harness.reference import annotations, cloud_conf, commands, reasons

_MODULES = {
    "troubleshooting.md": reasons,
    "reference/annotations.md": annotations,
    "reference/cloud-conf.md": cloud_conf,
    "reference/commands.md": commands,
}


def pages():
    """Returns each page's text, by its path."""
    notice = "<!-- Written by `make generate` from the source. -->\n\n"
    return {ROOT / "docs" / name: notice + module.page() for name, module in _MODULES.items()}
