"""Measure Moorage, and each upstream tool whose MOORAGE_UPSTREAM_* variable names its binary."""

import argparse
import asyncio
import os
import signal
import sys
from pathlib import Path

from bench import manual, results
from bench.cases import CASES
from bench.running import measure_rates, run_all

TOOLS = {tool.key: tool for case in CASES.values() for tool in case.tools}

parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all of {', '.join(CASES)}")
parser.add_argument("--tool", action="append", choices=TOOLS, help="only this one; may be repeated")
parser.add_argument("--results", type=Path, help="keep the figures here, and leave the manual as it is")
parser.add_argument("--render", action="store_true", help="measure nothing; only write the tables and chart")
parser.add_argument("--rates", action="store_true", help="only measure what the model cloud is to charge")
parser.add_argument("--repeats", type=int, help="run each case so often, for a quick look; needs --results")
options = parser.parse_args()
signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that all that was started is stopped

if options.rates:
    sys.exit(asyncio.run(measure_rates()))
if options.repeats and not options.results:
    parser.error("--repeats needs --results")
if unknown := [name for name in options.cases if name not in CASES]:
    parser.error(f"there is no case {unknown[0]!r}; there are {', '.join(CASES)}")
for tool in TOOLS.values():
    if tool.command and not (Path(tool.command[0]).is_file() and os.access(tool.command[0], os.X_OK)):
        parser.error(f"{tool.variable or 'moorage'}: {tool.command[0]} is not a program")
    if not tool.command and tool.key in (options.tool or ()):
        parser.error(f"--tool {tool.key} needs the path of its binary in {tool.variable}")

if options.render and (options.cases or options.tool or options.results):
    parser.error("--render takes no cases, --tool or --results")

path = options.results or results.PATH
asked = [
    (case, tool)
    for case in CASES.values()
    for tool in case.tools
    if case.name in (options.cases or CASES) and tool.key in (options.tool or TOOLS) and not options.render
]
# A tool that is not at hand, or fails, must not keep a figure from another day beside today's.
for case, tool in asked:
    results.store(path, case.name, tool.key, None)
at_hand = [(case, tool) for case, tool in asked if tool.command and all(map(os.environ.get, case.needs))]
complete = asyncio.run(run_all(at_hand, path, options.repeats))
if not options.results:
    manual.write(results.load(path))
sys.exit(0 if complete else 1)
