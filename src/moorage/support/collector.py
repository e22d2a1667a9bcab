"""Keeps the pauses of Python's garbage collector short in a process that caches millions of objects."""

import gc
import time

THAW_AFTER = 24 * 3600.0


def tune() -> None:
    """Has the collector run less often, and skip what has survived a full collection.

    That is mostly cached rows, and a walk over them all takes seconds with 10,000 Services. Reference counts still
    free them. The few that end up in unreachable cycles wait for the one collection a day that skips nothing.
    """
    thawed_at = time.monotonic()

    def around_collection(phase: str, info: dict[str, int]) -> None:
        nonlocal thawed_at
        if info["generation"] < 2:
            return
        if phase == "stop":
            gc.freeze()
        elif time.monotonic() - thawed_at >= THAW_AFTER:
            thawed_at = time.monotonic()
            gc.unfreeze()

    # The first counts allocations less frees. Were it higher, rows that replace others would pile up uncounted.
    gc.set_threshold(2_000, 4, 4)
    gc.callbacks.append(around_collection)
