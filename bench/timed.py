"""Runs `moorage` with a record of its event loop's longest turn: python -m bench.timed FILE ARGUMENTS.

A turn is all that the loop does between two looks at its sockets. It is taken in CPU time, since the API server and
the model cloud share the cores. Each line of the record has a turn's seconds, and those of the garbage collector in it.
The first turn is left out: it loads the controllers' modules, before there is a socket or a Lease to attend to.
"""

import gc
import selectors
import sys
import time
from pathlib import Path

from moorage.cli.main import main

RECORD = Path(sys.argv.pop(1))


class TimedSelector(selectors.DefaultSelector):
    began, turns = 0.0, 0
    longest = collecting = 0.0

    def __init__(self):
        super().__init__()
        gc.callbacks.append(self._collected)

    def _collected(self, phase, _):
        self.collecting += time.thread_time() * (1 if phase == "stop" else -1)

    def select(self, timeout=None):
        if self.turns > 1 and (turn := time.thread_time() - self.began) > min(self.longest, 0.25):
            self.longest = turn
            with RECORD.open("a") as record:
                print(turn, self.collecting, file=record)
        self.turns += 1
        events = super().select(timeout)
        self.began, self.collecting = time.thread_time(), 0.0
        return events


selectors.DefaultSelector = TimedSelector
main()
