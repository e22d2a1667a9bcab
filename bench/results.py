"""The figures as JSON: the newest run of each case on each tool, with when, where and under what load."""

import fcntl
import json
import os
import platform
import re
import subprocess
import time
from pathlib import Path

from bench import ROOT

VERSION = 1
PATH = ROOT / "bench/results.json"


def load(path):
    """{case: {tool: run}}"""
    stored = json.loads(path.read_text() or "{}") if path.exists() else {}
    if stored.get("version", VERSION) != VERSION:
        raise SystemExit(f"{path} has format {stored['version']}, and this benchmark reads {VERSION}")
    return stored.get("cases", {})


def store(path, case, tool, run):
    with path.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        cases = load(path)
        cases.setdefault(case.name, {})[tool.key] = run
        path.write_text(json.dumps({"version": VERSION, "cases": cases}, indent=1, sort_keys=True) + "\n")


def circumstances():
    """What all the runs of one invocation share."""
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    git = subprocess.run(
        ["git", "describe", "--always", "--exclude=*"], cwd=ROOT, capture_output=True, text=True
    )
    return {
        "began": time.strftime("%Y-%m-%d %H:%M", time.gmtime()),
        "commit": git.stdout.strip(),
        "machine": f"{os.cpu_count()} cores of {cpu[1] if cpu else platform.machine()}, {gigabytes:.0f} GiB, "
        f"Python {platform.python_version()}",
    }
