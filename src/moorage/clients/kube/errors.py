"""What a failed call to Kubernetes means. Only this module and `wire` look at status codes."""

import logging
from collections.abc import Callable
from enum import StrEnum

import msgspec

from moorage.clients.kube.objects import Model
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable, shortened

log = logging.getLogger(__name__)


class Failure(StrEnum):
    NOT_FOUND = "not found"  # the API server says so; also when the name now has another UID
    EXISTS = "exists"
    CONFLICT = "conflict"  # another writer came first
    EXPIRED = "expired"  # the version to watch or page from has been compacted away
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    INVALID = "invalid"
    UNSUPPORTED = "unsupported"  # no such resource type here, as when a CRD is missing
    UNAVAILABLE = "unavailable"  # a write may have had its effect all the same


class KubeError(UserError):
    """A call to Kubernetes has failed; `meaning` says how."""

    def __init__(self, meaning: Failure, detail: str) -> None:
        super().__init__(f"Kubernetes: {printable(shortened(detail, 1000))}")
        self.meaning = meaning


class LeaseLost(UserError):
    """Another replica may be leading by now, so this one must write nothing more."""


# Told of an exception that no code expected, and of where it happened. If it raises, the task ends.
BugHandler = Callable[[str, Exception], None]


def log_bug(where: str, error: Exception) -> None:
    log.error("unexpected failure in %s; please report this", where, exc_info=error)


class _Cause(Model, frozen=True):
    field: str = ""


class _Details(Model, frozen=True):
    name: str = ""
    causes: tuple[_Cause, ...] = ()


class _Status(Model, frozen=True):
    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details = _Details()


def refusal(action: str, body: bytes, code: int = 0) -> KubeError:
    """Returns the error for a Status: the body of a reply with this code, or the object of a watch's ERROR event."""
    try:
        status = msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, UnicodeDecodeError):
        status = _Status()
    code = code or status.code
    return KubeError(_meaning(code, status), f"cannot {action}: {status.message or f'HTTP {code}'}")


def _meaning(code: int, status: _Status) -> Failure:
    match code:
        case 401:
            return Failure.UNAUTHENTICATED
        case 403:
            return Failure.FORBIDDEN
        case 404 if status.reason == "NotFound" and status.details.name:
            return Failure.NOT_FOUND
        case 404 | 405 | 406 | 415:
            return Failure.UNSUPPORTED
        case 409 if status.reason == "AlreadyExists":
            return Failure.EXISTS
        case 409:
            return Failure.NOT_FOUND if "UID in" in status.message else Failure.CONFLICT
        case 410:
            return Failure.EXPIRED
        case 422 if any(cause.field == "metadata.uid" for cause in status.details.causes):
            return Failure.NOT_FOUND
        case 400 | 413 | 422:
            return Failure.INVALID
    return Failure.UNAVAILABLE
