import os
import subprocess
import sys

import pytest

from moorage.plan import ownership
from tests import ROOT
from tests.simulation import schedules
from tests.simulation.scenarios import SCENARIOS

RUNS = [(name, seed) for name, scenario in SCENARIOS.items() for seed in range(min(scenario.share, 3))]
REPORTS = f"""
from tests.simulation import schedules
for run in reversed({RUNS}):
    print(schedules.simulate(*run).report(reads=True))
"""


def python(*arguments, hash_seed):
    environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_a_seed_makes_the_same_calls_at_the_same_times_in_any_process_and_after_any_other_seed():
    reports = [schedules.simulate(*run).report(reads=True) for run in RUNS]
    expected = "\n".join(reversed(reports)).splitlines()
    assert len(set(reports)) == len(RUNS)
    assert python("-c", REPORTS, hash_seed="1").splitlines() == expected


@pytest.mark.parametrize(
    "execute",
    [
        lambda: schedules.simulate("services", 7),
        lambda: schedules.crash_once("services", "plain", (0, 3, "after", True)),
    ],
    ids=["seed", "crash"],
)
def test_the_printed_command_replays_the_run(execute):
    report = execute().report()
    arguments = report.rpartition("replay: ")[2].split()[1:]
    assert python(*arguments, hash_seed="2") == report + "\n"


def test_a_failure_shows_the_trace_the_broken_promise_and_the_command(monkeypatch):
    monkeypatch.setattr(ownership, "key_of", lambda *_: None)
    with pytest.raises(
        AssertionError, match=r"(?s)user: creates default/web.*POST /ports.*FAILED: .*replay: .*--shape"
    ):
        schedules.crash_once("services", "plain").check()
