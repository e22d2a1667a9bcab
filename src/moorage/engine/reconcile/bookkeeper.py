"""Keeps an owner's ledger in step with what is sent for it."""

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.engine.job import Job
from moorage.engine.parts import Parts
from moorage.engine.reconcile.memory import Memory
from moorage.model import kinds, ledger
from moorage.model.cloud import Identity
from moorage.model.kind import Row
from moorage.model.ledger import LAST_VIP_NOTE, Entry, Ledger, slot
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Action, Record, Step


class _Announcement(Struct):
    """A ledger slot that says "sending" for now. Several steps can share one, such as the deletes of twins."""

    steps: int  # that have yet to end
    result: Entry | None  # what the slot is to hold when all have: at first, what it held before


class Bookkeeper:
    """Before a step is sent, its slot is stored as "sending". When the step has ended, the slot gets its result.

    So whoever follows a crash finds either the result, or the time up to which the step may still take effect.
    """

    def __init__(self, parts: Parts, job: Job, memory: Memory) -> None:
        self._job = job
        self._memory = memory
        self._settings = settings = parts.settings
        self._clock = parts.clock
        self._lanes = parts.lanes
        # An announced step waits for its turn, is sent, and may arrive late. The slot covers all three.
        self._longest_wait = settings.request_timeout / 2
        self._sending_time = self._longest_wait + settings.request_timeout + settings.late_arrival
        self._announced_at = math.inf
        self._until = 0  # the deadline of what was announced then
        self._stored: Ledger | None = None  # what was stored then
        self._announcements: dict[str, _Announcement] = {}  # by slot

        self._epoch = self._clock.now() - self._clock.monotonic()
        self.just_loaded = memory.ledger is None
        if self.just_loaded:
            memory.ledger = self._load()
        elif abs(jump := self._epoch - memory.epoch) > 1:
            self._shift_deadlines(jump)
        memory.epoch = self._epoch

    def now(self) -> float:
        """Returns the date that the ledger goes by. It does not jump within a pass."""
        return self._epoch + self._clock.monotonic()

    @property
    def ledger(self) -> Ledger:
        assert self._memory.ledger is not None
        return self._memory.ledger

    @ledger.setter
    def ledger(self, value: Ledger) -> None:
        self._memory.ledger = value

    def _load(self) -> Ledger:
        stored = ledger.decode(self._job.ledger.load(), self._job.owner) or Ledger.new(self._job.owner)
        # An edit, or a clock that was wrong, must not hold an owner up for ever.
        latest = self.now() + max(self._sending_time, self._settings.read_grace)
        entries = {name: replace(e, until=min(e.until, latest)) for name, e in stored.entries.items()}
        loaded = replace(stored, entries=entries)
        self._warn_sharers(loaded)
        return loaded

    def _warn_sharers(self, loaded: Ledger) -> None:
        """Tells the lanes of our locks what the process before us had on its way, since others share them."""
        deadlines = [entry.until for entry in loaded.entries.values() if not entry.id]
        if not deadlines:
            return
        locks = (
            e for kind in kinds.every() if kind.locks for e in ledger.of_kind(loaded.entries, kind).values()
        )
        for lock in locks:
            if lock.id:
                self._lanes.note_unanswered(lock.id, self._job.owner.tag, max(deadlines) - self.now())

    def _shift_deadlines(self, seconds: float) -> None:
        """Follows a change of the date: what was on its way needs as long as it did before."""
        entries = {
            name: replace(e, until=e.until and e.until + seconds) for name, e in self.ledger.entries.items()
        }
        self.ledger = replace(self.ledger, entries=entries)

    def bind(self, identity: Identity) -> None:
        """Ties the ledger to this project and region, or raises `Halt`: in another, our resources would look gone."""
        known = self.ledger
        if (known.project, known.region) == (identity.project_id, identity.region):
            return
        if known.project and known.entries:
            # The stored ledger is read again next time, so that removing it is a way out.
            self._memory.ledger = None
            raise Halt(
                Blocked(
                    Reason.WRONG_PROJECT,
                    f"Its resources are in project {known.project}, region {known.region or '(none)'}, and these "
                    f"credentials are for project {identity.project_id}, region {identity.region or '(none)'}.",
                    "Go back to credentials for that project. To abandon those resources, remove the ledger.",
                )
            )
        self.ledger = replace(known, project=identity.project_id, region=identity.region, notes={})

    @property
    def awaits_arrivals(self) -> bool:
        """Whether a write has had no answer, so that something may appear whose id is not known."""
        return not all(entry.id for entry in self.ledger.entries.values())

    def unsaved(self) -> str | None:
        """Returns the ledger's text, unless that is what is stored."""
        return self._unless_stored(self.ledger)

    def _unless_stored(self, wanted: Ledger) -> str | None:
        text, stored = wanted.encode(), self._job.ledger.load()
        # The text can differ for an equal ledger: a whole number comes back from a restart as a float.
        return text if text != stored and wanted != ledger.decode(stored, self._job.owner) else None

    async def announce(self, steps: Sequence[Step], foreseen: Sequence[Step]) -> None:
        """Has "sending" stored in the slots of these steps.

        The creates that are `foreseen` get theirs with the same write, so that those which follow soon need none.
        """
        recorded = [step for step in steps if step.record is not Record.NOTHING]
        covered = self._stored_covers(recorded)
        if not covered:
            self._announced_at = self._clock.monotonic()
            self._until = math.ceil(self.now() + self._sending_time)
        for step in recorded:
            name = _slot(step)
            before = self.ledger.entries.get(name)
            self._announcements.setdefault(name, _Announcement(0, before)).steps += 1
            self._set(name, Entry(until=self._until, never_worked=step.record is Record.ID))
        if covered:
            return

        creates = [_slot(step) for step in foreseen if step.record is Record.ID] if recorded else []
        sending = Entry(until=self._until, never_worked=True)
        stored = replace(self.ledger, entries=dict.fromkeys(creates, sending) | self.ledger.entries)
        self._stored = None
        try:
            if text := self._unless_stored(stored):
                await self._job.ledger.save(text)
        except Exception:
            self.withdraw(steps)
            raise
        self._stored = stored

    def _stored_covers(self, recorded: Sequence[Step]) -> bool:
        """Says whether the stored ledger says "sending" for these steps, and lacks nothing else that a crash needs."""
        stored, waited = self._stored, self._clock.monotonic() - self._announced_at
        if stored is None or not recorded or waited > self._longest_wait / 2:
            return False
        sending = {name for name, each in stored.entries.items() if each == Entry("", self._until, True)}

        def rest(of: Ledger) -> Ledger:
            entries = {name: each for name, each in of.entries.items() if name not in sending}
            return replace(of, entries=entries, notes={**of.notes, LAST_VIP_NOTE: ""})

        return sending.issuperset(map(_slot, recorded)) and rest(stored) == rest(self.ledger)

    def in_time(self, step: Step) -> bool:
        """Says whether the step may still be sent. Any later, it could arrive after its "sending" has run out."""
        waited = self._clock.monotonic() - self._announced_at
        return step.record is Record.NOTHING or waited <= self._longest_wait

    def record(self, step: Step, row: Row | None, error: CloudError | None) -> None:
        """Notes how a step that was sent has ended."""
        if step.record is not Record.NOTHING:
            self._end(step, self._result(step, row, error))

    def record_deletion(self, step: Step) -> None:
        """Forgets the resource that an accepted delete names, if its service has then finished with it."""
        name = slot(step.kind, step.key)
        if step.kind.api.deletes_at_once and self.ledger.entries.get(name, Entry()).id == step.id:
            self._set(name, None)

    def withdraw(self, steps: Sequence[Step]) -> None:
        """Notes that these announced steps were never sent."""
        for step in steps:
            if step.record is not Record.NOTHING:
                self._end(step, None)

    def _result(self, step: Step, row: Row | None, error: CloudError | None) -> Entry | None:
        """Returns the slot's new entry, or None if it goes back to what it held: an earlier try may still arrive."""
        if error and error.meaning is not Meaning.UNKNOWN_RESULT:
            return None
        wants_id = step.record is Record.ID
        if wants_id and row and row["id"]:
            return Entry(row["id"], math.ceil(self.now() + self._settings.read_grace), never_worked=True)
        if wants_id or error:
            return Entry(until=math.ceil(self.now() + self._settings.late_arrival), never_worked=wants_id)
        return None

    def _end(self, step: Step, result: Entry | None) -> None:
        """Counts a step as ended. Without a `result` of its own, it leaves what the slot is to hold as it was."""
        name = _slot(step)
        announcement = self._announcements[name]
        announcement.result = result or announcement.result
        announcement.steps -= 1
        if not announcement.steps:
            self._set(name, self._announcements.pop(name).result)

    def _set(self, name: str, entry: Entry | None) -> None:
        entries = {other: kept for other, kept in self.ledger.entries.items() if other != name}
        self.ledger = replace(self.ledger, entries=entries | ({name: entry} if entry else {}))


def _slot(step: Step) -> str:
    return (ledger.deletion_slot if step.action is Action.DELETE else slot)(step.kind, step.key)
