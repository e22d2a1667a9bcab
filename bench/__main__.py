"""Measure Moorage, and each upstream tool whose MOORAGE_UPSTREAM_* variable names its binary."""

import argparse
import asyncio
import os
import sys
from pathlib import Path

from bench import results
from bench.cases import CASES
from bench.running import run_all

TOOLS = {tool.key: tool for case in CASES.values() for tool in case.tools}

parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all of {', '.join(CASES)}")
parser.add_argument("--tool", action="append", choices=TOOLS, help="only this one; may be repeated")
parser.add_argument("--results", type=Path, help="keep the figures here, and leave the manual as it is")
parser.add_argument("--render", action="store_true", help="measure nothing; only write the tables and chart")
options = parser.parse_args()

if unknown := [name for name in options.cases if name not in CASES]:
    parser.error(f"there is no case {unknown[0]!r}; there are {', '.join(CASES)}")
for tool in TOOLS.values():
    if tool.command and not (Path(tool.command[0]).is_file() and os.access(tool.command[0], os.X_OK)):
        parser.error(f"{tool.variable or 'moorage'}: {tool.command[0]} is not a program")
    if not tool.command and tool.key in (options.tool or ()):
        parser.error(f"--tool {tool.key} needs the path of its binary in {tool.variable}")

runs = [
    (case, tool)
    for case in CASES.values()
    for tool in case.tools
    if case.name in (options.cases or CASES) and tool.key in (options.tool or TOOLS) and tool.command
]
complete = options.render or asyncio.run(run_all(runs, options.results or results.PATH))
sys.exit(0 if complete else 1)
