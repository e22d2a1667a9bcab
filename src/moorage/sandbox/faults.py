"""What the gateway records, and the faults that it can put between a client and the services."""

import re
from typing import Any, Literal

import msgspec

WRITES = ("POST", "PUT", "PATCH", "DELETE")


class RecordedCall(msgspec.Struct, frozen=True):
    service: str  # a name of `layout.SERVICES`
    method: str
    path: str
    query: str
    status: int  # what the client got; 0 if no reply was sent
    project: str  # empty for a call without a known token
    accepted: bool  # the service got the call and agreed to it, whatever the client was told
    fault: str = ""

    @property
    def is_write(self) -> bool:
        """Whether it asks for a change. A login is a POST, but changes nothing."""
        return self.method in WRITES and self.service != "keystone"

    @property
    def is_cycle(self) -> bool:
        """Whether it took a load balancer through PENDING, as each write does that Octavia accepts."""
        return self.service == "octavia" and self.is_write and self.accepted and "/quotas" not in self.path


class FaultRule(msgspec.Struct, kw_only=True):
    """Disturbs the calls that match. Of several rules that match a call, the oldest applies."""

    name: str
    project: str = ""  # empty for all
    service: str = ""  # empty for all but Keystone
    methods: tuple[str, ...] = ()  # empty for all
    path: str = ""  # a regular expression, searched for in the path
    skip: int = 0  # how many matching calls to let through first
    times: int | None = None  # None for until it is cleared
    effect: bool = False  # whether the service still gets the call
    # `reply` sends `status` and `body`. `drop` closes the connection. `hold` sends nothing until the rule is
    # cleared, and then lets the call take its course.
    action: Literal["reply", "drop", "hold"] = "reply"
    status: int = 500
    body: Any = None
    headers: dict[str, str] = {}
    seen: int = 0  # matching calls so far, counted by the gateway
    held: int = 0  # calls that have reached a `hold`, their effect included

    def matches(self, service: str, method: str, path: str, project: str) -> bool:
        return (
            self.project in ("", project)
            and (service == self.service if self.service else service != "keystone")
            and (not self.methods or method in self.methods)
            and re.search(self.path, path) is not None
        )

    def applies(self, service: str, method: str, path: str, project: str) -> bool:
        """Counts the call if it matches, and says whether to disturb it."""
        if self.spent or not self.matches(service, method, path, project):
            return False
        self.seen += 1
        return self.seen > self.skip

    @property
    def spent(self) -> bool:
        """Whether it has disturbed as many calls as it was to."""
        return self.times is not None and self.seen >= self.skip + self.times


def _octavia_error(code: str, text: str) -> dict[str, str | None]:
    return {"faultcode": code, "faultstring": text, "debuginfo": None}


# Creating a load balancer needs no lock, so it is never refused as busy.
_LOCKING = r"/lbaas/(?!loadbalancers/?$|quotas)"
_IMMUTABLE = "Load Balancer is immutable and cannot be updated."

RULES = {
    rule.name: rule
    for rule in (
        FaultRule(
            name="busy",
            service="octavia",
            methods=WRITES,
            path=_LOCKING,
            status=409,
            body=_octavia_error("Client", _IMMUTABLE),
        ),
        FaultRule(
            name="busy-500",
            service="octavia",
            methods=WRITES,
            path=_LOCKING,
            body=_octavia_error("Server", "Invalid state PENDING_UPDATE of loadbalancer resource"),
        ),
        FaultRule(
            name="delete-500",
            service="octavia",
            methods=("DELETE",),
            effect=True,
            body=_octavia_error("Server", "Internal Server Error"),
        ),
        FaultRule(name="lost-reply", methods=("POST",), effect=True, action="drop"),
        FaultRule(
            name="trailing-slash",
            path=r"[a-z]/$",  # version documents, at / and /v2.0/, stay within reach
            status=404,
            body={"error_code": "APIGW.0101", "error_msg": "The API does not exist or is not published"},
        ),
        FaultRule(name="unavailable", status=503, body={"message": "Service Unavailable"}),
    )
}
