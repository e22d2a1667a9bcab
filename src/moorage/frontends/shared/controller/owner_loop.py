"""The life of a Kubernetes object that owns cloud resources: finalizer, ledger, passes, release.

A front end subclasses `OwnerLoop`, and says only what Stack an object wants and how to publish a Report.
"""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic

from moorage.clients.kube.api import Json
from moorage.clients.kube.edits import annotate, edit, remove_finalizer
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import Condition, Object, ResourceType, T, split_key
from moorage.clients.kube.queue import WorkQueue
from moorage.engine.engine import Engine
from moorage.engine.job import Job, LedgerStore, Unstored
from moorage.frontends.shared.controller import resync
from moorage.frontends.shared.controller.reporter import EventNames, Reporter
from moorage.frontends.shared.controller.runtime import KnownOwner, Runtime
from moorage.model import ledger
from moorage.model.ledger import Ledger
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked, Halt, Outcome, Ready
from moorage.model.owners import OwnerKind
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack
from moorage.support.errors import UserError

LEDGER = "moorage/ledger"
PAUSED = "moorage/paused"
REPLACE_ON_ERROR = "moorage/replace-on-error"


class OwnerLoop(ABC, Generic[T]):
    """Runs a pass over each object of one type whenever it changes, and once in every resync period."""

    # A new one gets its finalizer with its first ledger, and `publish` stores `Report.ledger` with the status.
    merges_writes = False

    def __init__(
        self, runtime: Runtime, type: ResourceType[T], kind: OwnerKind, finalizer: str, events: EventNames
    ) -> None:
        process = runtime.process
        self.runtime = runtime
        self.api = process.api
        self.type = type
        self.kind = kind
        self.finalizer = finalizer
        self.objects = process.informers.of(type, runtime.options.namespace)
        self.queue = WorkQueue(type.kind, self._attempt, process.clock, on_bug=process.on_bug)
        self._reporter = Reporter(process, type, events)
        self._managed: dict[str, T] = {}  # as last seen, in case one goes without waiting for its finalizer
        self._failing: set[str] = set()  # those whose last pass raised

    @abstractmethod
    def wants(self, target: T) -> bool:
        """Says whether it is ours to serve, leaving aside that it may be being deleted."""

    @abstractmethod
    def build(self, target: T, snapshot: Snapshot) -> Stack:
        """Returns the Stack that it wants. This is pure, and is run again whenever it asks for something unread."""

    def teardown(self, target: T, snapshot: Snapshot) -> Stack:
        """Returns a Stack that wants nothing. It must not fail on settings that are wrong."""
        return Stack(owner=self.owner(target), kinds=self.kind.kinds)

    @abstractmethod
    async def publish(self, target: T, report: Report, *, leaving: bool) -> None:
        """Writes its status. With `leaving` and Ready, this is the last chance before the finalizer goes."""

    @abstractmethod
    def inputs(self, target: T) -> object:
        """Returns all of it that its Stack depends on. An edit that leaves this equal starts no pass."""

    def without_own_edit(self, old: T, new: T) -> T:
        """Returns `new` less any input that `publish` has just written back, which calls for no further pass."""
        return new

    def sources(self, target: T) -> object:
        """Returns all besides the cloud that `build` reads. While this is equal, a resync does not run `build`.

        With None it does, and still plans only if the Stack or the cloud has changed.
        """
        return None

    def names(self, target: T) -> Iterable[str]:
        """Returns the ids and addresses that it names or publishes, which no sweep may take."""
        return ()

    def published(self, target: T) -> tuple[str, ...]:
        """Returns the addresses in its status."""
        return ()

    def condition(self, target: T) -> Condition | None:
        """Returns the condition in which `publish` says whether it is ready, if its kind has one."""
        return None

    def has_finalizer(self, target: T) -> bool:
        return self.finalizer in target.metadata.finalizers

    def paused(self, target: T) -> bool:
        return is_paused(target)

    def owner(self, target: T) -> Owner:
        meta = target.metadata
        return Owner.of(self.runtime.cluster_id, self.kind, meta.namespace, meta.name, meta.uid)

    async def engine(self, target: T) -> Engine:
        """Returns the engine for its credentials. May raise Halt."""
        return self.runtime.engine

    async def prepare(self, target: T) -> None:
        """Does what a pure `build` cannot, before each pass over one that is to be served. May raise Halt."""

    def measured(self, report: Report, seconds: float, *, leaving: bool) -> None:
        """Records a pass in the metrics of the tool that is replaced."""

    async def start(self) -> None:
        await self.objects.synced.wait()

    async def run(self) -> None:
        self.objects.subscribe(self._changed)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.queue.run())
            await resync.forever(
                self.runtime, self.queue, lambda: self.requeue_all(urgent=False), self._managed.keys
            )

    def requeue_all(self, *, urgent: bool = True) -> None:
        for target in self.objects.items():
            if self._concerns_us(target):
                # After a restart, what came or went meanwhile does not wait for the look at all the others.
                news = self._live(target) != self.has_finalizer(target)
                self.queue.add(target.key, urgent=urgent or news)

    async def known(self) -> list[KnownOwner]:
        """Returns every object as the operator's commands see it."""
        found = []
        for target in self.objects.items():
            job = self._job(target, Unstored(target.metadata.annotations.get(LEDGER)))
            names = frozenset(filter(None, self.names(target)))
            managed, engine, refusal = self._concerns_us(target), None, None
            try:
                engine = await self.engine(target)
                if not job.leaving:
                    await self.prepare(target)
            except Halt as halt:
                refusal = halt.outcome
            condition, published = self.condition(target), self.published(target)
            found.append(
                KnownOwner(job, engine, managed, names, condition, refusal, published, (target.key,))
            )
        return found

    def abandon(self, key: str) -> None:
        """Forgets an owner. Whatever it still has in the cloud stays there."""
        self._reporter.forget(key)
        self._managed.pop(key, None)

    def _concerns_us(self, target: T) -> bool:
        return self._live(target) or self.has_finalizer(target) or target.key in self._managed

    def _live(self, target: T | None) -> bool:
        return target is not None and not target.metadata.deletion_timestamp and self.wants(target)

    def _changed(self, old: T | None, new: T | None) -> None:
        target = new or old
        if target and self._concerns_us(target) and not (old and new and self._is_as_before(old, new)):
            self.queue.add(target.key)

    def _is_as_before(self, old: T, new: T) -> bool:
        return self._relevant(old) == self._relevant(self.without_own_edit(old, new))

    def _relevant(self, target: T) -> object:
        return self._live(target), self.paused(target), self.inputs(target)

    async def _attempt(self, key: str) -> Outcome | None:
        """Handles one key, and tells the owner's user of what that raises. The queue logs it and tries again."""
        try:
            outcome = await self._handle(key)
        except Exception as error:
            target = self.objects.get(*split_key(key))
            if target and (failure := as_problem(error)):
                self._failing.add(key)
                report, leaving = Report(failure), not self._live(target)
                self._reporter.tell(target, report, leaving=leaving)
                with contextlib.suppress(Exception):  # it may be the very thing that fails
                    await self.publish(target, report, leaving=leaving)
            raise
        if key in self._failing and key not in self._managed:
            self._reporter.forget(key)
        self._failing.discard(key)
        return outcome

    async def _handle(self, key: str) -> Outcome | None:
        """Runs the pass that an object needs: to serve it, to tear it down, or to clean up after it has vanished."""
        target = self.objects.get(*split_key(key))
        if not self._live(target) and (key in self._managed or (target and self.has_finalizer(target))):
            target = await self.api.fetch(self.type, *split_key(key))  # a cache is no proof of a deletion

        if target and self._live(target):
            if not (self.merges_writes and self._is_new(target)):
                target = await self._add_finalizer(target)
            self._managed[key] = target
            return (
                await self._pass(target, _LedgerAnnotation(target, self._save_ledger))
                if self._live(target)
                else None
            )
        if target and self.has_finalizer(target):
            self._managed[key] = target
            return await self._pass(target, _LedgerAnnotation(target, self._save_ledger))
        if last := self._managed.get(key):
            return await self._pass(last, Unstored(last.metadata.annotations.get(LEDGER)), vanished=True)
        return None

    def _is_new(self, target: T) -> bool:
        """Says whether it has no resources. One that another tool has served, or that came from a backup, may have."""
        return not (
            self.has_finalizer(target) or LEDGER in target.metadata.annotations or any(self.names(target))
        )

    async def _add_finalizer(self, target: T, text: str | None = None) -> T:
        """Adds the finalizer, with this ledger or else, for a new one, one which says that nothing has been sent."""

        def change(current: T) -> Json | None:
            if self.has_finalizer(current) or not self._live(current):
                return None
            meta: dict[str, object] = {"finalizers": [*current.metadata.finalizers, self.finalizer]}
            if text or self._is_new(current):
                meta["annotations"] = {LEDGER: text or Ledger.new(self.owner(current)).encode()}
            return {"metadata": meta}

        return await edit(self.api, self.type, target, change)

    async def _save_ledger(self, target: T, text: str) -> T:
        """Stores the ledger. That comes before any write to the cloud, so this is the last moment for the finalizer."""
        if not self.has_finalizer(target):
            target = await self._add_finalizer(target, text)
            if not self.has_finalizer(target):
                raise KubeError(Failure.CONFLICT, f"{self.type.kind} {target.key} is no longer to be served")
            if target.metadata.annotations.get(LEDGER) == text:
                return target
        return await self.api.patch(self.type, target, {"metadata": {"annotations": {LEDGER: text}}})

    def _newest(self, target: T) -> T | None:
        """Returns the cache's copy of an object, or None if it is gone, even if it has a successor."""
        current = self.objects.get(*split_key(target.key))
        return current if current and current.metadata.uid == target.metadata.uid else None

    def _job(self, target: T, store: LedgerStore, *, vanished: bool = False) -> Job:
        leaving = vanished or not self._live(target)

        def newest() -> T:
            return self._newest(target) or target

        def build(snapshot: Snapshot) -> Stack:
            if leaving:
                return self.teardown(target, snapshot)
            stack = self.build(newest() if self._live(newest()) else target, snapshot)
            # What the description leaves out, neither a teardown nor `status` would look for.
            unlisted = {resource.kind for resource in stack.resources}.difference(self.kind.kinds)
            assert not unlisted, f"add {unlisted} to the kinds of {self.kind.title} in model/owners.py"
            return stack

        def wake() -> None:
            self.queue.add(target.key)

        return Job(
            self.owner(target),
            build,
            store,
            wake,
            leaving,
            inputs=lambda: self.sources(newest()) if not leaving and self._live(newest()) else None,
            stores_last_ledger=self.merges_writes and not leaving,
            paused=lambda: self.paused(newest()),
            superseded=lambda: not leaving and not self._live(newest()),
        )

    async def _pass(self, target: T, store: LedgerStore, *, vanished: bool = False) -> Outcome | None:
        """Has the engine converge one owner, publishes the report, and lets a finished teardown's owner go."""
        job, clock = self._job(target, store, vanished=vanished), self.runtime.process.clock
        began, engine = clock.monotonic(), None
        try:
            if not job.leaving:
                await self.prepare(target)
            engine = await self.engine(target)
            report = await engine.converge(job)
        except Halt as halt:
            unused = job.leaving and ledger.is_unused(store.load(), job.owner)
            report = Report(Ready() if unused else halt.outcome)
        self.measured(report, clock.monotonic() - began, leaving=job.leaving)

        # If it is the status that cannot be written, "ready" would be news on every try.
        failed_before = target.key in self._failing
        if not failed_before:
            self._reporter.tell(target, report, leaving=job.leaving)
        await self._publish(target, report, store, leaving=job.leaving)
        if failed_before:
            self._reporter.tell(target, report, leaving=job.leaving)
        if not job.leaving or not isinstance(report.outcome, Ready):
            return report.outcome

        if current := self._newest(target):
            await self._release(current)
        if engine:
            engine.forget(job.owner)
        self._reporter.forget(target.key)
        del self._managed[target.key]
        return None

    async def _publish(self, target: T, report: Report, store: LedgerStore, *, leaving: bool) -> None:
        if current := self._newest(target):
            if not leaving and not self.has_finalizer(target):
                current = await self._add_finalizer(current)  # the pass has ended before it stored anything
                if not self.has_finalizer(current):
                    return  # no teardown would take the status away again
            try:
                await self.publish(current, report, leaving=leaving)
            except KubeError:
                if report.ledger:  # it must not be lost with a status that is refused
                    await store.save(report.ledger)
                raise

    async def _release(self, target: T) -> None:
        if not target.metadata.deletion_timestamp:
            target = await annotate(self.api, self.type, target, {LEDGER: None})
        await remove_finalizer(self.api, self.type, target, self.finalizer)


def is_paused(found: Object) -> bool:
    return found.metadata.annotations.get(PAUSED, "false").strip().lower() != "false"


def as_problem(error: Exception) -> Blocked | None:
    """Returns an error as the owner's problem, or None for one that passes by itself, such as a conflict."""
    if isinstance(error, KubeError) and error.meaning in (Failure.FORBIDDEN, Failure.INVALID):
        remedy = "Correct the value that it names, or the controller's RBAC, or the admission policy."
        return Blocked(Reason.KUBERNETES_REFUSED, f"{str(error).rstrip('.')}.", remedy)
    if isinstance(error, UserError):
        return None
    # Nobody has checked its text for secrets.
    message = f"Moorage has met a fault of its own ({type(error).__name__})."
    return Blocked(Reason.INTERNAL_ERROR, message, "Report it, with the traceback from the controller's log.")


class _LedgerAnnotation(Generic[T]):
    """Keeps the ledger on its owner."""

    def __init__(self, target: T, save: Callable[[T, str], Awaitable[T]]) -> None:
        self._target = target
        self._save = save

    def load(self) -> str | None:
        return self._target.metadata.annotations.get(LEDGER)

    async def save(self, text: str) -> None:
        self._target = await self._save(self._target, text)
