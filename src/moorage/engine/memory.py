"""What the engine keeps of one owner between passes. All but the ledger is lost in a restart, at no cost."""

import math
from collections.abc import Callable

from moorage.engine.attempts import Attempts
from moorage.engine.drift import Drift
from moorage.model.apis import CloudApi
from moorage.model.kind import Kind
from moorage.model.kinds.octavia import LOAD_BALANCER, POOL
from moorage.model.ledger import Ledger
from moorage.model.marks import Owner
from moorage.model.outcome import Outcome, Problem, Ready
from moorage.model.snapshot import ById
from moorage.model.step import Action, Step
from moorage.support.clock import Clock


class Memory:
    def __init__(self, owner: Owner, clock: Clock) -> None:
        self.owner = owner
        self.ledger: Ledger | None = None  # ahead of the stored one between saves
        self.epoch = 0.0  # the date less the monotonic time, when the ledger was last used
        self.attempts = Attempts(clock)
        self.outcome: Outcome = Ready()
        self.refusals: tuple[Problem, ...] = ()  # those of its last Stack, as new reads confirmed them
        self.drift = Drift()
        self.routine = False  # its next pass may start from shared reads
        self.watching: tuple[ById, ...] = ()
        self.polled_at = -math.inf
        self.requested: Callable[[], None] = lambda: None
        self._floors: dict[Kind | CloudApi | None, float] = {}

    def wake(self) -> None:
        self.requested()

    def polled(self, moment: float) -> None:
        self.polled_at = moment
        self._floors[POOL] = max(
            moment, self._floors.get(POOL, -math.inf)
        )  # an earlier list shows it pending
        self.requested()

    def floor(self, kind: Kind) -> float:
        """A read from before our last write to a resource is never used to plan for it."""
        get = self._floors.get
        return max(get(None, -math.inf), get(kind.api, -math.inf), get(kind, -math.inf))

    def distrust(self, moment: float) -> None:
        """Uses no read from before this moment."""
        self._floors[None] = max(moment, self._floors.get(None, -math.inf))

    def wrote(self, step: Step, moment: float) -> None:
        if step.action is Action.BATCH:
            self._floors[LOAD_BALANCER] = self._floors[POOL] = moment
        elif step.kind.side_effects:
            self.distrust(moment)  # these also make, bind and free ports and volumes
        else:
            self._floors[step.kind.api] = moment
