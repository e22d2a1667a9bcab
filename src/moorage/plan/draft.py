"""A plan in the making. The parts of the planner read from it and add to it."""

from collections.abc import Mapping
from typing import Any

import msgspec

from moorage.model import marks, refs, rows
from moorage.model.balancer import Served
from moorage.model.kind import Kind, MarkIn, Row, State
from moorage.model.ledger import SECOND_LOOK_NOTE, Entry, slot
from moorage.model.outcome import Blocked, Notice, Waiting
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Ref, Unknown
from moorage.model.refusal import Meaning
from moorage.model.snapshot import ById, Query, Snapshot
from moorage.model.stack import Stack
from moorage.model.step import Precondition, Step
from moorage.plan.context import Context, Plan
from moorage.plan.hooks import Hooks

_NO_ENTRY = Entry()
_NO_HOOKS = Hooks()


class Draft:
    """The inputs of one plan, and its results so far. `finish` returns the Plan."""

    def __init__(
        self, stack: Stack, snapshot: Snapshot, context: Context, hooks: Mapping[Kind, Hooks]
    ) -> None:
        self.stack = stack
        self.owner = stack.owner
        self.snapshot = snapshot
        self.context = context
        self._hooks = hooks
        self.entries = dict(context.ledger.entries)
        self.notes = {
            name: text for name, text in context.ledger.notes.items() if not name.startswith(SECOND_LOOK_NOTE)
        }
        self.steps: list[Step] = []
        self.problems: list[Waiting | Blocked] = []
        self.notices = list(stack.notices)
        self.watch: list[ById] = []
        self.next_reads: list[Query] = []
        self.rows: dict[str, Row] = {}
        self.ready: set[str] = set()  # the keys that Refs may be resolved to
        self.missing: set[str] = set()  # the keys of what awaits a second look
        # What has yet to go, with its rank; higher ranks wait for it.
        self.going: dict[str | Precondition, int] = {}
        self.retained: set[str] = set()  # the ids of unwanted things that serve on for want of a successor
        self.served: Served | None = None
        self.unproven: set[str] = set()

    def finish(self) -> Plan:
        return Plan(
            steps=tuple(self.steps),
            problems=(*self.problems, *self.stack.problems),  # what is wrong in the cloud is more urgent
            notices=tuple(dict.fromkeys(self.notices)),
            watch=tuple(self.watch),
            next_reads=tuple(self.next_reads),
            ledger=msgspec.structs.replace(self.context.ledger, entries=self.entries, notes=self.notes),
            rows=self.rows,
            ready=frozenset(self.ready),
            missing=frozenset(self.missing),
            served=self.served,
            unproven=frozenset(self.unproven),
        )

    def blank_copy(self) -> "Draft":
        """Returns an empty draft on the same Stack and reads."""
        return Draft(self.stack, self.snapshot, self.context, self._hooks)

    def hooks(self, kind: Kind) -> Hooks:
        return self._hooks.get(kind, _NO_HOOKS)

    def drop_expired_entries(self) -> None:
        """Takes the writes that can no longer arrive out of the ledger, unless that would be the only write."""
        if self.steps or self.problems:
            self.entries = {name: e for name, e in self.entries.items() if e.id or e.until > self.context.now}

    def add(self, step: Step) -> None:
        self.steps.append(step)

    def report(self, problem: Waiting | Blocked) -> None:
        """Adds a builder's problem, unless the Stack has stated it already."""
        if all(each.message != problem.message for each in (*self.problems, *self.stack.problems)):
            self.problems.append(problem)

    def block(self, reason: Reason, message: str, remedy: str = "") -> None:
        self.problems.append(Blocked(reason, message, remedy))

    def wait(self, reason: Reason, message: str, pause: float | None = None) -> None:
        self.problems.append(Waiting(reason, message, pause=pause))

    def notice(self, reason: Reason, message: str) -> None:
        self.notices.append(Notice(reason, message))

    def found(self, key: str, row: Row, *, ready: bool = True) -> None:
        """Notes the resource that stands for a key, and whether others may use it yet."""
        self.rows[key] = row
        if ready:
            self.ready.add(key)

    def resolve(self, value: Any) -> Any:
        """Returns the value with each `Ref` replaced by what it names, or by `Unknown` if that is not ready."""
        return refs.replaced(value, Ref, self._resolve)

    def _resolve(self, ref: Ref) -> Any:
        return self.rows[ref.key][ref.field] if ref.key in self.ready else Unknown(ref.key, ref.field)

    def entry(self, kind: Kind, key: str) -> Entry:
        return self.entries.get(slot(kind, key), _NO_ENTRY)

    def refusals(self, kind: Kind, key: str, *meanings: Meaning) -> int:
        """Returns how often the create of this resource has ended in one of these ways."""
        counts = self.context.history.refusals.get(slot(kind, key))
        return sum(counts[meaning] for meaning in meanings) if counts else 0

    def marked(self, kind: Kind, key: str, fields: Fields, *, root: bool = True) -> dict[str, Any]:
        """Returns the body of a create, with the mark in it."""
        mark = self.owner.mark(key)
        body = dict(fields)
        if kind.mark is MarkIn.TAGS:
            plain = marks.retagged(fields.get("tags") or (), ())
            body["tags"] = plain + (marks.as_tags(mark) if root else [str(mark)])
        else:
            body[kind.mark.value] = marks.as_suffix(fields.get(kind.mark.value) or "", mark)
        return body

    def stuck(self, row: Row) -> bool:
        """Says whether a pending resource has not changed for longer than `stuck-after`."""
        changed = rows.changed(row)
        return bool(changed) and self.context.now - changed > self.context.stuck_after

    def wait_for(self, kind: Kind, row: Row, cause: str = "") -> None:
        """Waits for a resource that the cloud is working on, or reports it as stuck if that has gone on too long."""
        doing = "being deleted" if rows.state(kind, row) is State.DELETING else rows.status(row)
        subject = f"The {rows.title(kind, row)}"
        since = rows.changed(row)
        if self.stuck(row):
            limit = f"{self.context.stuck_after / 60:g} minutes"
            self.problems.append(
                Blocked(
                    Reason.STUCK,
                    f"{subject} has been {doing} for more than {limit}.{cause}",
                    "Only the cloud's operator can free it. Moorage carries on once that is done.",
                    since,
                )
            )
        else:
            self.watch.append(ById(kind, row["id"]))
            self.problems.append(Waiting(Reason.PROVISIONING, f"{subject} is {doing}.", since, watched=True))
