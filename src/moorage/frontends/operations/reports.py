"""What the reports of all four commands share. Their JSON forms are public, and the reference is written from them."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal, Protocol

from msgspec import Struct
from rich.console import RenderableType
from rich.text import Text

from moorage.frontends.shared.display import plans
from moorage.frontends.shared.display.terminal import line
from moorage.model.outcome import Blocked, Outcome, Ready, Waiting
from moorage.model.reasons import Reason

VERSION = 1


class Printable(Protocol):
    """A command's report."""

    @property
    def exit_code(self) -> int: ...

    def shown(self) -> Iterator[RenderableType]: ...


class Problem(Struct, frozen=True):
    """An Outcome other than Ready, without what only a work queue needs."""

    state: Literal["waiting", "blocked"]
    reason: Reason
    message: str
    remedy: str = ""
    since: datetime | None = None

    @classmethod
    def of(cls, outcome: Outcome) -> "Problem | None":
        if isinstance(outcome, Ready):
            return None
        since = moment(outcome.since) if outcome.since else None
        if isinstance(outcome, Blocked):
            return cls("blocked", outcome.reason, outcome.message, outcome.remedy, since)
        return cls("waiting", outcome.reason, outcome.message, "", since)

    def line(self, now: datetime | None = None) -> Text:
        since = self.since.timestamp() if self.since else 0.0
        outcome: Outcome = (
            Blocked(self.reason, self.message, self.remedy, since)
            if self.state == "blocked"
            else Waiting(self.reason, self.message, since)
        )
        shown = plans.outcome_line(outcome, now.timestamp() if now else 0)
        return shown + " " + line(self.remedy) if self.state == "waiting" and self.remedy else shown


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


def timed_out(last: Outcome | None) -> Blocked:
    """Returns the problem of an owner whose time ran out, with what it was last waiting for."""
    where = "" if last is None or isinstance(last, Ready) else f" {last.message}"
    return Blocked(
        Reason.TIMED_OUT, f"The time ran out.{where}", "Run the command again; it carries on from here."
    )
