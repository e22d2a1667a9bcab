"""The Warning Events that are still the last word on their object."""

from collections import defaultdict

_ALL_CLEAR = ("EnsuredLoadBalancer", "Updated", "Ready")


class NoticeBoard:
    def __init__(self, kube):
        self._standing = defaultdict(list)  # by UID, so that nothing is inherited with a name
        kube.store.listeners.append(self._heard)

    def _heard(self, revision):
        if revision.kind == "Event" and (event := revision.new):
            standing = self._standing[event["involvedObject"]["uid"]]
            if event["type"] == "Warning":
                standing.append(f"{event['reason']}: {event['message']}")
            elif event["reason"] in _ALL_CLEAR:
                standing.clear()

    def warns(self, found, *texts):
        """Whether one about this object has any of these texts."""
        return any(text in each for each in self._standing[found["metadata"]["uid"]] for text in texts)
