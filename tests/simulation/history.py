"""What users have asked for so far. A controller may be acting on any of it, since its view can be stale."""

import itertools
from collections import defaultdict


class History:
    def __init__(self, kube):
        self._versions = defaultdict(list)
        for kind, objects in kube.store.objects.items():
            for key, current in objects.items():
                self._versions[kind, key].append(current)
        kube.store.listeners.append(self._heard)

    def _heard(self, revision):
        meta = (revision.new or revision.old)["metadata"]
        key = "/".join(filter(None, (meta.get("namespace"), meta["name"])))
        self._versions[revision.kind, key].append(revision.new)

    def ever(self, kind, key, test):
        return any(version and test(version) for version in self._versions[kind, key])

    def steadily(self, kind, key, test):
        """Whether `test` has held ever since it first did, so that no view gives a reason to undo it."""
        held = (bool(version and test(version)) for version in self._versions[kind, key])
        since = list(itertools.dropwhile(lambda holds: not holds, held))
        return bool(since) and all(since)
