"""The operations that Octavia has accepted and not finished, and the delay that keeps each one PENDING."""

import collections
import threading
import time

ALL = ""  # in place of a project


class Backlog:
    """Counts each project's unfinished operations, and makes them wait for its delay."""

    def __init__(self) -> None:
        self._changed = threading.Condition()  # guards the next two
        self._delays = {ALL: 0.0}
        self._pending: collections.Counter[str] = collections.Counter()

    def add(self, project: str) -> None:
        with self._changed:
            self._pending[project] += 1

    def wait(self, project: str, since: float) -> None:
        """Returns when the project's delay has passed. A change of the delay counts at once."""
        with self._changed:
            while (left := since + self._delays.get(project, self._delays[ALL]) - time.monotonic()) > 0:
                self._changed.wait(min(left, 3600))

    def finish(self, project: str) -> None:
        with self._changed:
            self._pending[project] -= 1

    def delay(self, project: str, seconds: float | None) -> None:
        """Sets a project's delay. None returns it to the delay of the whole sandbox."""
        with self._changed:
            if seconds is None and project != ALL:
                self._delays.pop(project, None)
            else:
                self._delays[project] = float(seconds or 0)
            self._changed.notify_all()

    def pending(self, project: str) -> int:
        with self._changed:
            return self._pending.total() if project == ALL else self._pending[project]
