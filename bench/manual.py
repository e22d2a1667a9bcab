"""Puts the tables between their markers in the manual's page, and the chart beside it. The prose is left alone."""

import re

from bench import ROOT, chart, tables

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/performance.svg"


def filled(page, results):
    for name, table in tables.all_of(results).items():
        block = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
        if not block:
            raise SystemExit(f"{PAGE} lacks the lines <!-- {name} --> and <!-- end -->")
        page = f"{page[: block.start(1)]}\n{table}\n\n{page[block.end(1) :]}"
    return page


def write(results):
    PAGE.write_text(filled(PAGE.read_text(), results))
    CHART.write_text(chart.svg(results))
