"""What a pass tells its front end."""

from collections.abc import Mapping

from msgspec import Struct

from moorage.model.balancer import Served
from moorage.model.kind import Row
from moorage.model.outcome import Notice, Outcome
from moorage.model.stack import Stack
from moorage.model.step import Step


class Report(Struct, frozen=True):
    outcome: Outcome
    observed: bool = False  # false if the pass ended before it had a plan: the empty fields then say nothing
    rows: Mapping[str, Row] = {}  # what exists, by logical key
    ready: frozenset[str] = frozenset()  # the keys of those that can be used
    missing: frozenset[str] = frozenset()  # the keys of what has gone missing too recently to count as gone
    served: Served | None = None
    notices: tuple[Notice, ...] = ()
    done: tuple[Step, ...] = ()  # accepted by the cloud in this pass
    remaining: tuple[Step, ...] = ()
    stack: Stack | None = None  # the one that was planned, if `observed`
    unmade: bool = False  # it has no load balancer, and none is on its way
    ledger: str | None = None  # its text, if the Job has undertaken to store it and it has changed
