"""What the engine keeps of one owner between passes. All but the ledger is lost in a restart, at no cost."""

import math
from collections.abc import Callable

from msgspec import Struct

from moorage.engine.read.answerer import Freshness
from moorage.engine.read.observer import Observation
from moorage.engine.read.poller import Poller
from moorage.engine.reconcile.attempts import Attempts
from moorage.engine.reconcile.drift import Drift
from moorage.model import kinds
from moorage.model.apis import CloudApi
from moorage.model.kind import Kind, Row
from moorage.model.ledger import Ledger
from moorage.model.marks import Owner
from moorage.model.outcome import Outcome, Problem, Ready
from moorage.model.snapshot import ById, Query
from moorage.model.stack import Stack
from moorage.model.step import Action, Step
from moorage.plan.context import Plan
from moorage.support.clock import Clock

_JUST_POLLED = 2.0  # seconds for which the poll that woke an owner is as good as a read of its own
_EVERY_KIND = None


class Built(Struct, frozen=True):
    """The last Stack of an owner, and what it was built from."""

    inputs: object
    observation: Observation[Stack]


class Converged(Struct, frozen=True):
    """The last plan of an owner, which found nothing to do or to wait for, and its Stack."""

    stack: Stack
    observation: Observation[Plan]


class Memory:
    def __init__(self, owner: Owner, clock: Clock) -> None:
        self.owner = owner
        # The bookkeeper writes these.
        self.ledger: Ledger | None = None  # ahead of the stored one between saves
        self.epoch = 0.0  # the date less the monotonic time, when the ledger was last used
        # The pass writes these.
        self.expects_change = True  # so its next pass does not start from shared reads
        self.build_problems: tuple[Problem, ...] = ()  # those of its last Stack, as new reads confirmed them
        self.built: Built | None = None
        self.converged: Converged | None = None
        self.asked: list[Query] = []  # by its last plan, if that left work to do
        self.making_progress = False  # its last pass ended in nothing but a wait for the cloud's workers
        # The engine writes these.
        self.outcome: Outcome = Ready()
        self.attempts = Attempts(clock)
        self.request_pass: Callable[[], None] = lambda: None

        self.drift = Drift()
        self._watched: tuple[ById, ...] = ()
        self._polled_at = -math.inf
        self._earliest_reads: dict[Kind | CloudApi | None, float] = {}
        self._marked_since = math.inf
        self._written: dict[Kind, set[str]] = {}

    def wake(self) -> None:
        """Asks for another pass, through whichever job is the latest."""
        self.request_pass()

    def begin_pass(self, now: float) -> float:
        """Returns the time from which reads count as the pass's own: now, or that of the poll that woke it."""
        polled_at, self._polled_at = self._polled_at, -math.inf
        return polled_at if now - polled_at < _JUST_POLLED else now

    # What it waits for

    @property
    def is_watching(self) -> bool:
        return bool(self._watched)

    def watch(self, poller: Poller, resources: tuple[ById, ...]) -> None:
        """Has the owner woken when one of these comes to rest, and no longer for any other."""
        for each in resources:
            poller.watch(each, self._polled)
        for each in self._watched:
            if each not in resources:
                poller.unwatch(each, self._polled)
        self._watched = resources

    def _polled(self, moment: float) -> None:
        self._polled_at = moment
        # The pass after a batch starts from shared reads, and an earlier list shows the batch's parent as pending.
        for kind in kinds.every():
            if kind.batch:
                self._raise_earliest(kind.parents[0].kind, moment)
        self.request_pass()

    # Which reads it may use

    def freshness(self) -> Freshness:
        return Freshness(self._earliest_read, self._marked_since, self._written)

    def _earliest_read(self, kind: Kind) -> float:
        """Returns the time before which no read of this kind may be used, since we have written after it."""
        get = self._earliest_reads.get
        return max(get(_EVERY_KIND, -math.inf), get(kind.api, -math.inf), get(kind, -math.inf))

    def discard_reads(self, *, before: float) -> None:
        self._raise_earliest(_EVERY_KIND, before)

    def search_again(self, *, since: float = math.inf) -> None:
        """Trusts no list from before `since` to show all that has the owner's mark. By default, none that is old."""
        self._marked_since, self._written = since, {}

    def wrote(self, step: Step, moment: float, made: Row | None) -> None:
        """Discards the reads that this step may have made wrong. `made` is the row in its reply."""
        if step.action is Action.CREATE and made and made["id"]:
            self._written.setdefault(step.kind, set()).add(made["id"])
        elif step.action is Action.CREATE:
            self.search_again()
        if step.action is Action.BATCH:
            for ancestor in step.kind.lineage[1:]:
                self._raise_earliest(ancestor, moment)
        else:
            self._raise_earliest(_EVERY_KIND if step.kind.side_effects else step.kind.api, moment)

    def _raise_earliest(self, scope: Kind | CloudApi | None, moment: float) -> None:
        self._earliest_reads[scope] = max(moment, self._earliest_reads.get(scope, -math.inf))
