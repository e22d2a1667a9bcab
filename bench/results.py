"""The figures as JSON: the newest run of each case on each tool, with when and where."""

import fcntl
import json
import os
import platform
import re
import statistics
import time
from pathlib import Path

from bench import ROOT

VERSION = 1
PATH = ROOT / "bench/results.json"


def load(path):
    """Returns the stored runs as {case: {tool: run}}."""
    stored = json.loads(path.read_text() or "{}") if path.exists() else {}
    if stored.get("version", VERSION) != VERSION:
        raise SystemExit(f"{path} has format {stored['version']}, and this benchmark reads {VERSION}")
    return stored.get("cases", {})


def store(path, case, tool, run):
    """Stores one run, or with None removes the one that is stored."""
    with path.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        cases = load(path)
        runs = cases.get(case, {}) | {tool: run}
        cases[case] = {key: each for key, each in runs.items() if each}
        path.write_text(json.dumps({"version": VERSION, "cases": cases}, indent=1, sort_keys=True) + "\n")


def summary(repeats):
    """Returns the median of each figure of several runs, and the least and the greatest."""
    figures, spread = {}, {}
    for phase, first in repeats[0].items():
        figures[phase], spread[phase] = dict(first), {}
        for name, value in first.items():
            if len(repeats) > 1 and isinstance(value, int | float):
                values = [each[phase][name] for each in repeats]
                figures[phase][name] = statistics.median_high(values)
                spread[phase][name] = min(values), max(values)
    return {
        "runs": len(repeats),
        "figures": figures,
        "spread": {p: each for p, each in spread.items() if each},
    }


def environment():
    """Returns when and where the runs of this invocation take place."""
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return {
        "day": time.strftime("%Y-%m-%d", time.gmtime()),
        "machine": f"{os.cpu_count()} cores of {cpu[1] if cpu else platform.machine()}, {gigabytes:.0f} GiB, "
        f"Python {platform.python_version()}",
    }
