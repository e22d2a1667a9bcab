"""What the planner is told besides a Stack and a Snapshot, and what it answers."""

from collections import Counter
from collections.abc import Callable, Mapping

from msgspec import Struct, field

from moorage.model.balancer import Served
from moorage.model.kind import Row
from moorage.model.ledger import Ledger
from moorage.model.outcome import Blocked, Notice, Waiting
from moorage.model.refusal import Meaning
from moorage.model.snapshot import ById, Query
from moorage.model.step import Step


class History(Struct):
    """What has been tried since the owner was last ready. A restart forgets it, which only costs time."""

    refusals: dict[str, Counter[Meaning]] = {}  # of creates, by ledger slot
    last_refusal: dict[str, str] = {}
    repairs: Counter[str] = field(default_factory=Counter)  # accepted rewrites of things in ERROR, by id
    deleted: set[str] = set()  # the ids of what the cloud has agreed to delete


class Context(Struct, frozen=True):
    """What the engine knows of the owner, and the settings that bear on a plan."""

    now: float  # when the pass began
    ledger: Ledger
    history: History
    stuck_after: float = 600.0
    read_grace: float = 30.0
    # For a contended parent, by owner: the seconds for which a write with an unknown result may still arrive.
    unanswered_writes: Callable[[str], Mapping[str, float]] = lambda parent: {}
    own_vip_port: bool = True


class Plan(Struct, frozen=True):
    """Every write that is foreseen for one owner, and how the owner stands until they are made."""

    steps: tuple[Step, ...]  # in the order in which they should be tried
    problems: tuple[Waiting | Blocked, ...]
    notices: tuple[Notice, ...]
    watch: tuple[ById, ...]  # the cloud is working on these
    next_reads: tuple[Query, ...]  # what the plan after that will ask, besides what this one has
    ledger: Ledger  # with what this plan has learnt
    rows: Mapping[str, Row]
    ready: frozenset[str]
    missing: frozenset[str]
    served: Served | None
    unproven: frozenset[str]  # conclusions that hold only if a second plan, on newer reads, draws them too
