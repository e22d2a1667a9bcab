"""One request as the services see it, which is also its entry in the log."""

from urllib.parse import parse_qsl

import msgspec
from msgspec import Struct

from moorage.support.http import Response

OUTSIDE = "outside"  # the client name of a test's own calls


class Call(Struct, eq=False, kw_only=True):
    client: str
    method: str
    service: str  # the catalog's type, such as "load-balancer"
    path: str  # without prefix or version, such as "/lbaas/pools"
    query: dict  # name: list of values
    body: object = None  # decoded JSON, or bytes if it is not JSON
    headers: dict = {}  # names in lower case
    url: str = ""
    interface: str = "public"
    versioned: bool = True
    sent: float = 0.0  # seconds since the cloud was made
    time: float | None = None  # likewise, when it arrived; None if it has not
    status: int | None = None  # the service's answer, or else a fault's
    fault: str | None = None
    kind: str | None = None  # of the resource that it addressed
    created: tuple = ()  # the rows that it made, without their children
    who: object = None
    jobs: list = []

    def __repr__(self):
        query = "&".join(f"{key}={value}" for key, values in self.query.items() for value in values)
        words = (
            f"{self.sent:.2f}",
            self.client,
            self.method,
            self.service,
            self.path + (query and f"?{query}"),
        )
        return f"<{' '.join(words)} -> {self.status}{f' ({self.fault})' if self.fault else ''}>"

    @property
    def outside(self):
        return self.client == OUTSIDE

    @property
    def write(self):
        """Whether it asks for a change. Logging in does not, nor does reading a console."""
        if self.path.endswith("/action") and "os-getConsoleOutput" in (self.body or ()):
            return False
        return self.method not in ("GET", "HEAD") and self.path != "/auth/tokens"

    @property
    def parts(self):
        return self.path.strip("/").split("/")

    def param(self, name, default=None):
        values = self.query.get(name)
        return values[-1] if values else default

    def flag(self, name):
        return self.param(name, "").lower() in ("1", "t", "true", "on", "y", "yes")


class Refusal(Exception):
    """An error reply. Each service wraps it in its own kind of body."""

    def __init__(self, status, message, type=None):
        super().__init__(f"{status} {message}")
        self.status, self.message, self.type = status, message, type


class Answer(Struct):
    """A reply with its JSON decoded."""

    status: int
    body: object
    headers: dict

    @classmethod
    def of(cls, response):
        is_json = "json" in response.headers.get("content-type", "") and response.body
        body = msgspec.json.decode(response.body) if is_json else response.body or None
        return cls(response.status, body, dict(response.headers))


def respond(status, body=None, headers=None):
    if body is None or isinstance(body, bytes):
        return Response(status, dict(headers or ()), body or b"")
    return Response(
        status, {"content-type": "application/json", **(headers or {})}, msgspec.json.encode(body)
    )


def parse_query(text):
    query = {}
    if text:
        for key, value in parse_qsl(text, keep_blank_values=True):
            query.setdefault(key, []).append(value)
    return query


def parse_body(data):
    try:
        return msgspec.json.decode(data) if data else None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return data
