"""Which versions of a Kubernetes object the controller may be acting on.

Its view can be stale, so a write may follow a version that has been replaced. That excuse ends once the newer
version has been delivered to the controller, and the controller has finished what it was doing.
"""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

GATHERING = 6  # seconds for which the manual lets the controller gather changes of Nodes


class _Version(NamedTuple):
    time: float
    revision: int
    found: dict | None  # None once it has been deleted
    is_glitch: Callable[[], bool] | None  # says whether the controller ought to see through this version


class History:
    def __init__(self, kube, *kinds):
        """The controller watches these `kinds`."""
        self._kube = kube
        self._kinds = kinds
        self._versions = defaultdict(list)
        self._absorbed = [(0.0, kube.store.version)]  # from this time on, nothing before this revision counts
        self._changed = asyncio.Event()
        self.is_glitch = None  # goes with each version that is recorded while it is set
        for kind in kinds:
            for key, found in kube.store.objects[kind].items():
                self._versions[kind, key].append(_Version(0.0, 0, found, None))
        kube.store.listeners.append(self._on_revision)

    def _on_revision(self, revision):
        if revision.kind in self._kinds:
            meta = (revision.new or revision.old)["metadata"]
            key = "/".join(filter(None, (meta.get("namespace"), meta["name"])))
            version = _Version(_now(), revision.version, revision.new, self.is_glitch)
            self._versions[revision.kind, key].append(version)
            self._changed.set()

    async def follow(self, is_idle):
        """Notes, for ever, how far the controller has caught up."""
        while await self._changed.wait():
            self._changed.clear()
            revision = self._kube.store.version
            while not all(map(self._kube.has_delivered, self._kinds)):
                await asyncio.sleep(2)
            await asyncio.sleep(GATHERING)
            while not is_idle():
                await asyncio.sleep(2)
            self._absorbed.append((_now(), revision))

    def of(self, kind, key, call=None):
        """Returns the object's versions as they stood when `call` was sent, or else now."""
        time = (call.sent if call else _now()) + 1e-5
        absorbed = next(revision for since, revision in reversed(self._absorbed) if since <= time)
        versions = [
            each
            for each in self._versions[kind, key]
            if each.time <= time and not (each.is_glitch and each.is_glitch())
        ]
        outdated = max(0, sum(each.revision <= absorbed for each in versions) - 1)
        found = [each.found for each in versions]
        return Versions(found[:outdated], found[outdated:])


class Versions(NamedTuple):
    """One object's versions, oldest first, with None for each deletion."""

    outdated: list
    recent: list  # the controller may be acting on any of these

    def recently(self, test):
        """Says whether some view that the controller may have passes `test`."""
        return any(each and test(each) for each in self.recent)

    def throughout(self, test):
        """Says whether every view in which the object exists passes `test`, and there is one."""
        return any(self.recent) and all(test(each) for each in self.recent if each)

    def steadily(self, test):
        """Says whether no view gives a reason to undo what `test` stands for.

        A view from before it first held gives none, since nothing was made for it then.
        """
        passed = [bool(each and test(each)) for each in self.recent]
        if all(passed):
            return bool(passed)
        since_first = list(itertools.dropwhile(lambda passes: not passes, passed))
        held_earlier = any(each and test(each) for each in self.outdated)
        return bool(since_first) and all(since_first) and not held_earlier


def _now():
    return asyncio.get_running_loop().time()
