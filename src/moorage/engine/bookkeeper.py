"""Keeps an owner's ledger in step with what is sent for it."""

import math
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from moorage.engine.job import Job
from moorage.engine.memory import Memory
from moorage.engine.parts import Parts
from moorage.model import ledger
from moorage.model.cloud import Identity
from moorage.model.kind import Row
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.ledger import Entry, Ledger, slot
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Action, Record, Step


class Bookkeeper:
    def __init__(self, parts: Parts, job: Job, memory: Memory) -> None:
        self._job = job
        self._memory = memory
        self._settings = settings = parts.settings
        self._clock = parts.clock
        self._lanes = parts.lanes
        # A create may wait this long for its turn. Any longer, and "sending" in the ledger would run out too soon.
        self._leeway = settings.request_timeout / 2
        self._doubt = self._leeway + settings.request_timeout + settings.late_arrival
        self._announced_at = math.inf
        # By slot, which steps can share: how many are announced, and what it is to hold when all have ended.
        self._open: Counter[str] = Counter()
        self._after: dict[str, Entry | None] = {}
        self._epoch = self._clock.now() - self._clock.monotonic()
        if memory.ledger is None:
            memory.ledger = self._load()
        elif abs(jump := self._epoch - memory.epoch) > 1:
            # The date has been set. What was on its way needs as long as it did before.
            entries = {
                n: replace(e, until=e.until and e.until + jump) for n, e in self.ledger.entries.items()
            }
            self.ledger = replace(self.ledger, entries=entries)
        memory.epoch = self._epoch

    def now(self) -> float:
        """The date that the ledger goes by. It does not jump within a pass."""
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
        latest = self.now() + max(self._doubt, self._settings.read_grace)
        entries = {name: replace(e, until=min(e.until, latest)) for name, e in stored.entries.items()}
        self._memory.routine = bool(entries)
        # What our predecessor had on its way concerns all who share the load balancer.
        if doubts := [entry.until for entry in entries.values() if not entry.id]:
            for entry in ledger.of_kind(entries, LOAD_BALANCER).values():
                if entry.id:
                    self._lanes.doubt(entry.id, self._job.owner.tag, max(doubts) - self.now())
        return replace(stored, entries=entries)

    def bind(self, identity: Identity) -> None:
        """Under other credentials, our resources would look as if they were gone."""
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

    async def save(self) -> None:
        if (text := self.ledger.encode()) != self._job.ledger.load():
            await self._job.ledger.save(text)

    async def announce(self, steps: Sequence[Step]) -> None:
        """Stores "sending" for these, so that whoever follows a crash waits for them."""
        self._announced_at = self._clock.monotonic()
        until = math.ceil(self.now() + self._doubt)
        for step in steps:
            if step.record is not Record.NOTHING:
                name = _slot(step)
                if not self._open[name]:
                    self._after[name] = self.ledger.entries.get(name)
                self._open[name] += 1
                self._set(name, Entry(until=until, fresh=step.record is Record.ID))
        try:
            await self.save()
        except Exception:
            self.withdraw(steps)
            raise

    def in_time(self, step: Step) -> bool:
        return step.record is Record.NOTHING or self._clock.monotonic() - self._announced_at <= self._leeway

    def enter(self, step: Step, row: Row | None, error: CloudError | None) -> None:
        gone = step.action is Action.DELETE and not error and step.kind.api.deletes_at_once
        if gone and self.ledger.entries.get(name := slot(step.kind, step.key), Entry()).id == step.id:
            self._set(name, None)
        if step.record is Record.NOTHING:
            return
        name, now = _slot(step), self.now()
        wants_id = step.record is Record.ID
        if error and error.meaning is not Meaning.UNKNOWN_RESULT:
            pass  # the slot goes back to what it held, since an earlier try may still arrive
        elif error or (wants_id and not (row and row["id"])):
            self._after[name] = Entry(until=math.ceil(now + self._settings.late_arrival), fresh=wants_id)
        elif wants_id and row:
            self._after[name] = Entry(row["id"], math.ceil(now + self._settings.read_grace), fresh=True)
        self._close(name)

    def withdraw(self, steps: Sequence[Step]) -> None:
        """These announced steps were never sent."""
        for step in steps:
            if step.record is not Record.NOTHING:
                self._close(_slot(step))

    def _close(self, name: str) -> None:
        self._open[name] -= 1
        if not self._open[name]:
            self._set(name, self._after.pop(name))

    def _set(self, name: str, entry: Entry | None) -> None:
        entries = {other: kept for other, kept in self.ledger.entries.items() if other != name}
        self.ledger = replace(self.ledger, entries=entries | ({name: entry} if entry else {}))


def _slot(step: Step) -> str:
    return (ledger.deletion_slot if step.action is Action.DELETE else slot)(step.kind, step.key)
