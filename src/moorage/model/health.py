"""Whether an owner's requests are being served, told from what its last plan has read anyway."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime

from msgspec import Struct

from moorage.model import rows
from moorage.model.balancer import Validity
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from moorage.model.report import Report

# cert-manager renews when a third of a certificate's life is left. The chart's alert has the same two figures.
EXPIRY_SHARE = 1 / 5
EXPIRY_SECONDS = 14 * 86400

ReadyEndpoints = Callable[[str], int | None]
"""Returns the number of ready endpoints of the Service with this key, or None if that is not known."""


def not_known(service_key: str) -> None:
    """The `ReadyEndpoints` of one who has listed no EndpointSlices."""


class PoolHealth(Struct, frozen=True, kw_only=True):
    key: str
    id: str
    backend: str  # the Services' ports that it leads to
    members: int
    healthy: int | None  # None without a monitor, or if some fail and nobody has counted them
    is_degraded: bool  # some members fail, and some do not
    ready_endpoints: int | None


def pools(report: Report, ready: ReadyEndpoints, counted: Mapping[str, int] = {}) -> Iterator[PoolHealth]:
    """Yields each pool that exists and leads to a Service. `counted` has degraded pools' healthy members, by id."""
    balancer = report.stack and report.stack.balancer
    for pool in balancer.pools if balancer else ():
        if pool.targets and (row := report.rows.get(pool.key)):
            members, status = rows.child_count(row), row.get("operating_status")
            healthy = {"ONLINE": members, "ERROR": 0, "DEGRADED": counted.get(row["id"])}.get(status or "")
            endpoints = [ready(key) for key in dict.fromkeys(each.service for each in pool.targets)]
            yield PoolHealth(
                key=pool.key,
                id=row["id"],
                backend=", ".join(map(str, pool.targets)),
                members=members,
                healthy=healthy if row.get("healthmonitor_id") else None,
                is_degraded=status == "DEGRADED",
                ready_endpoints=None if None in endpoints else sum(filter(None, endpoints)),
            )


def certificates(report: Report) -> list[Validity]:
    """Returns the validity of each certificate that the owner has from a Secret."""
    balancer = report.stack and report.stack.balancer
    wanted = (
        each for listener in (balancer.listeners if balancer else ()) for each in listener.certificates or ()
    )
    return sorted({each.validity for each in wanted if each.validity})


def findings(report: Report, ready: ReadyEndpoints, now: float) -> Iterator[Blocked]:
    """Yields why requests fail, or soon will. For a pool that is only the cause that lies furthest back."""
    for pool in pools(report, ready):
        if pool.ready_endpoints == 0:
            yield Blocked(Reason.NO_READY_PODS, f"The backend {pool.backend} has no ready Pod.")
        elif not pool.members:
            yield Blocked(Reason.EMPTY_POOL, f"The pool for {pool.backend} has no members.")
        elif pool.healthy == 0:
            message = f"No member of the pool for {pool.backend} passes its health check."
            yield Blocked(Reason.NO_HEALTHY_MEMBERS, message)
    for each in certificates(report):
        if each.ends - now < min(EXPIRY_SECONDS, (each.ends - each.begins) * EXPIRY_SHARE):
            when = f"{datetime.fromtimestamp(each.ends, UTC):%Y-%m-%d %H:%M} UTC"
            message = f"The certificate in the Secret {each.secret} expires at {when}."
            yield Blocked(Reason.CERTIFICATE_EXPIRING, message)
