"""Runs many seeds, or replays one run with its trace."""

import argparse
import gc
import multiprocessing
import os
import sys
import time
from collections import Counter

from tests.simulation import plays
from tests.simulation.scenes import SCENES


def main():
    parser = argparse.ArgumentParser(prog=plays.COMMAND, description=__doc__)
    parser.add_argument("--scene", choices=SCENES, help="only this one; by default they share the seeds")
    parser.add_argument("--seeds", type=int, default=10_000, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the first of them")
    parser.add_argument("--jobs", type=int, default=0, help="processes; by default one for each core")
    parser.add_argument("--failures", type=int, default=5, help="stop after this many")
    parser.add_argument("--seed", type=int, help="replay this seed of --scene")
    parser.add_argument("--shape", help="replay this script of the crash sweep of --scene")
    parser.add_argument("--point", type=_point, help="with a crash here, as a failure has printed it")
    parser.add_argument("--reads", action="store_true", help="show reads in the trace too")
    given = parser.parse_args()
    if given.seed is None and not given.shape:
        return _hunt(given)
    if not given.scene:
        parser.error("a replay needs --scene")
    if given.shape:
        result = plays.crash_once(given.scene, given.shape, given.point)
    else:
        result = plays.simulate(given.scene, given.seed)
    print(result.story(reads=given.reads))
    return bool(result.failure)


def _point(text):
    step, write, moment, abandon = text.split(",")
    return int(step), int(write), moment, abandon == "1"


def _hunt(given):
    turns = [given.scene] if given.scene else [n for n, scene in SCENES.items() for _ in range(scene.share)]
    runs = [(turns[seed % len(turns)], seed) for seed in range(given.first, given.first + given.seeds)]
    began, done, failures, seconds = time.monotonic(), Counter(), 0, 0.0
    gc.freeze()  # or each collection walks all the imported modules
    with multiprocessing.Pool(given.jobs or os.cpu_count()) as pool:
        for name, failure, cost in pool.imap(_run, runs, chunksize=4):
            done[name] += 1
            seconds += cost
            if failure:
                print(failure, flush=True)
                failures += 1
                if failures == given.failures:
                    break
            if done.total() % 1000 == 0:
                print(f"{done.total()} seeds, {failures} failed", flush=True)
    shares = ", ".join(f"{name} {count}" for name, count in done.items())
    print(
        f"{done.total()} seeds ({shares}): {failures} failed; "
        f"{time.monotonic() - began:.0f} s, and {seconds:.0f} s of CPU"
    )
    return bool(failures)


def _run(run):
    began = time.process_time()
    result = plays.simulate(*run)
    failure = result.failure and f"FAILED: {result.failure[-600:]}\n  replay: {result.replay}"
    return run[0], failure, time.process_time() - began


if __name__ == "__main__":
    sys.exit(main())
