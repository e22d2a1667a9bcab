"""The Warning Events that are still the last word on their object."""

_ALL_CLEAR = ("EnsuredLoadBalancer", "Updated", "Ready")


class NoticeBoard:
    """It goes by the times in the Events, since one that had to be sent again arrives out of turn."""

    def __init__(self, kube):
        self._kube = kube

    def warns(self, found, *texts):
        """Whether one about this very object, and not an earlier of its name, has any of these texts."""
        events = [
            each for each in self._kube.events() if each["involvedObject"]["uid"] == found["metadata"]["uid"]
        ]
        cleared = max((each["lastTimestamp"] for each in events if each["reason"] in _ALL_CLEAR), default="")
        standing = (each for each in events if each["type"] == "Warning" and each["lastTimestamp"] >= cleared)
        return any(text in f"{each['reason']}: {each['message']}" for each in standing for text in texts)
