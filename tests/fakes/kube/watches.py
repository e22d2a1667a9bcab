"""One open watch of the model."""

import asyncio
from collections import deque

import msgspec

from moorage.support.http import TransportError
from tests.fakes.kube.documents import Refused

BOOKMARK_SECONDS = 60


class Watch:
    def __init__(self, server, kind, matches, shape):
        self.server = server
        self.kind = kind
        self.matches = matches
        self.shape = shape
        self.stalled = False  # the connection is dead, and neither side has been told
        self.broken = False
        self._lines = deque()  # each with the time at which it arrives
        self._changed = asyncio.Event()

    def hear(self, revision):
        if revision.kind != self.kind:
            return
        was, now = (found is not None and self.matches(found) for found in (revision.old, revision.new))
        if now:
            self._push("MODIFIED" if was else "ADDED", self.shape(revision.new))
        elif was:
            last = revision.old["metadata"] | {"resourceVersion": str(revision.version)}
            self._push("DELETED", self.shape(revision.old | {"metadata": last}))

    def is_current(self):
        return not (self.stalled or self.broken or self._lines)

    def sever(self):
        self.broken = True
        self._changed.set()

    async def chunks(self, version, seconds, patience):
        store, time = self.server.store, asyncio.get_running_loop().time
        if version < store.compacted:
            yield _line("ERROR", Refused(410, "Expired", f"too old resource version: {version}").status)
            return
        self.stalled |= version > store.version  # it sends nothing older, not even a bookmark
        heard = time()
        end = heard + seconds
        while not self.broken:
            if self.stalled:
                await asyncio.sleep(heard + patience - time())
                raise TransportError(f"no reply within {patience:g} s", sent=True)
            wake = self._lines[0][0] if self._lines else min(end, heard + BOOKMARK_SECONDS)
            if wake > time() + 1e-6:
                self._changed.clear()
                timer = asyncio.get_running_loop().call_at(wake, self._changed.set)
                try:
                    await self._changed.wait()
                finally:
                    timer.cancel()
                continue
            heard = time()
            if self._lines:
                yield self._lines.popleft()[1]
                continue
            yield _line("BOOKMARK", {"metadata": {"resourceVersion": str(store.version)}})
            if heard + 1e-6 >= end:
                return
        raise TransportError("the connection broke", sent=True)

    def _push(self, type, found):
        due = asyncio.get_running_loop().time() + self.server.watch_delay()
        self._lines.append((due, _line(type, found)))
        self._changed.set()


def _line(type, found):
    return msgspec.json.encode({"type": type, "object": found}) + b"\n"
