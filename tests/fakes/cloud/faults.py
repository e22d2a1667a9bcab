"""What can go wrong with one request. Give one of these to `FakeCloud.inject`."""

import re

from msgspec import Struct

from tests.fakes.cloud.calls import Refusal, respond


class Fault(Struct, frozen=True):
    name: str
    effect: bool = False  # whether the service still carries the request out
    reply: object = None  # a Response or a Refusal that replaces the service's
    breaks: str | None = None  # "silence", "reset" or "refused": no reply arrives
    delay: float = 0.0  # on the way to the service
    reply_delay: float = 0.0


def error(status=500, message="Internal Server Error", *, type=None, after=False):
    """An error in the service's own kind of body, instead of the effect or `after` it."""
    return Fault(f"error {status}", after, Refusal(status, message, type))


def reply(status, body=None, headers=None, *, after=False):
    """Exactly this reply. A body is bytes, or else goes as JSON."""
    return Fault(f"reply {status}", after, respond(status, body, headers))


def throttled(retry_after=5):
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Fault("throttled", False, respond(429, {"message": "Too Many Requests"}, headers))


def bad_gateway(*, after=False):
    page = b"<html><head><title>502 Bad Gateway</title></head><body><h1>502 Bad Gateway</h1></body></html>"
    return Fault("bad gateway", after, respond(502, page, {"content-type": "text/html"}))


def lost_reply():
    """It takes effect, and the caller times out."""
    return Fault("lost reply", True, breaks="silence")


def late(seconds, *, reset=False):
    """It arrives after `seconds`, even if the caller has timed out, or at once been `reset`."""
    return Fault("late", True, breaks="reset" if reset else None, delay=seconds)


def slow(seconds):
    """It takes effect at once, and the reply takes `seconds`."""
    return Fault("slow", True, reply_delay=seconds)


def hang():
    """It has no effect, and the caller times out."""
    return Fault("hang", breaks="silence")


def reset(*, after=False):
    return Fault("reset", after, breaks="reset")


def refused():
    """No connection is made, so the caller knows that nothing was sent."""
    return Fault("refused", breaks="refused")


BY_NAME = {
    each.__name__: each
    for each in (error, reply, throttled, bad_gateway, lost_reply, late, slow, hang, reset, refused)
}


class Match(Struct, frozen=True):
    """Selects calls. Whatever is left out matches everything."""

    method: str | None = None  # or "WRITE" for any call that asks for a change
    service: str | None = None
    path: str | None = None  # a regular expression, searched for in the path
    client: str | None = None
    when: object = None  # a function of the call

    def __call__(self, call):
        return (
            (self.method in (None, call.method) or (self.method == "WRITE" and call.write))
            and self.service in (None, call.service)
            and self.client in (None, call.client)
            and (self.path is None or re.search(self.path, call.path) is not None)
            and (self.when is None or self.when(call))
        )


class Rule(Struct, eq=False):
    fault: Fault
    match: Match
    times: int | None
    skip: int
    chance: float
    hits: int = 0

    def remove(self):
        self.times = self.hits

    def fires(self, call, random):
        if self.hits == self.times or not self.match(call):
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.chance < 1 and random.random() >= self.chance:
            return False
        self.hits += 1
        return True
