"""Runs many seeds, or replays one run with its trace."""

import argparse
import gc
import multiprocessing
import os
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

from tests.simulation import schedules
from tests.simulation.scenarios import SCENARIOS


def main():
    parser = argparse.ArgumentParser(prog=schedules.COMMAND, description=__doc__)
    parser.add_argument(
        "--scene", choices=SCENARIOS, help="only this scenario; by default they share the seeds"
    )
    parser.add_argument("--seeds", type=int, default=10_000, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the first of them")
    parser.add_argument("--jobs", type=int, default=0, help="processes; by default one for each core")
    parser.add_argument("--failures", type=int, default=5, help="stop after this many")
    parser.add_argument("--sweep", action="store_true", help="after the seeds, the whole crash sweep")
    parser.add_argument("--record", type=Path, help="write each run's calls to this folder, for diff -r")
    parser.add_argument("--seed", type=int, help="replay this seed of --scene")
    parser.add_argument("--shape", help="replay this script of the crash sweep of --scene")
    parser.add_argument("--point", type=_point, help="with a crash here, as a failure has printed it")
    parser.add_argument("--reads", action="store_true", help="show reads in the trace too")
    given = parser.parse_args()
    if given.seed is None and not given.shape:
        return _run_all(given)
    if not given.scene:
        parser.error("a replay needs --scene")
    if given.shape:
        result = schedules.crash_once(given.scene, given.shape, given.point)
    else:
        result = schedules.simulate(given.scene, given.seed)
    print(result.report(reads=given.reads))
    return bool(result.failure)


def _point(text):
    step, write, moment, abandon = text.split(",")
    return int(step), int(write), moment, abandon == "1"


def _runs(given):
    """Yields (what to count it as, a function of `schedules`, its arguments) for each run."""
    names = [given.scene] if given.scene else list(SCENARIOS)
    turns = [name for name in names for _ in range(SCENARIOS[name].share)]
    for seed in range(given.first, given.first + given.seeds):
        name = turns[seed % len(turns)]
        yield f"seeds of {name}", schedules.simulate, (name, seed)
    for name in names if given.sweep else ():
        for shape in SCENARIOS[name].shapes:
            for point in schedules.crash_points(name, shape):
                yield f"crashes of {name}", schedules.crash_once, (name, shape, point)


def _run_all(given):
    began, done, failures, seconds = time.monotonic(), Counter(), 0, 0.0
    runs = list(_runs(given))
    gc.freeze()  # or each collection walks all the imported modules
    with multiprocessing.Pool(given.jobs or os.cpu_count()) as pool:
        for label, failure, cost in pool.imap(partial(_run, given.record), runs, chunksize=4):
            done[label] += 1
            seconds += cost
            if failure:
                print(failure, flush=True)
                failures += 1
                if failures == given.failures:
                    break
            if done.total() % 500 == 0:
                print(f"{done.total()} of {len(runs)} runs, {failures} failed", flush=True)
    print(", ".join(f"{count} {label}" for label, count in done.items()))
    print(
        f"{failures} of {done.total()} failed, in {time.monotonic() - began:.0f} s ({seconds:.0f} s of CPU)"
    )
    return bool(failures)


def _run(record, run):
    (label, function, arguments), began = run, time.process_time()
    result = function(*arguments)
    if record:
        record.mkdir(parents=True, exist_ok=True)
        calls = "\n".join(result.run.trace(reads=True, width=None))
        (record / "-".join(map(str, arguments))).write_text(calls + "\n")
    failure = result.failure and f"FAILED: {result.failure[-600:]}\n  replay: {result.replay}"
    return label, failure, time.process_time() - began


if __name__ == "__main__":
    sys.exit(main())
