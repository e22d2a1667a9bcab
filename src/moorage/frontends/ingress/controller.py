"""Serves Ingresses: what wakes a group, and what the operator's commands see."""

import asyncio
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from moorage.clients.kube.index import Index
from moorage.clients.kube.objects import SECRETS, SERVICES, Object, Service, key_of, split_key
from moorage.clients.kube.queue import WorkQueue
from moorage.engine.job import Unstored
from moorage.frontends.ingress import admission, classes, groups, ledgers, status
from moorage.frontends.ingress.admission import Admission
from moorage.frontends.ingress.groups import Group
from moorage.frontends.ingress.inputs import BuildInputs
from moorage.frontends.ingress.objects import INGRESSES, Ingress
from moorage.frontends.ingress.old_controller import PROBE, OldController
from moorage.frontends.ingress.passes import Passes
from moorage.frontends.ingress.roster import Roster
from moorage.frontends.ingress.status import Status
from moorage.frontends.shared.controller import publishing, resync, sources
from moorage.frontends.shared.controller.runtime import KnownOwner, Runtime
from moorage.frontends.shared.controller.sources import MemberSources
from moorage.frontends.shared.controller.tls.bundles import Bundles
from moorage.model.outcome import Outcome, Problem

GATE = "moorage/ingress-ready"


class Ingresses:
    """The front end for Ingresses. Its owners are groups, and its queue holds their keys."""

    def __init__(self, runtime: Runtime) -> None:
        process, own = runtime.process, runtime.config.ingress
        self._runtime = runtime
        config = replace(runtime.config, load_balancer=own.load_balancer) if own else runtime.config
        cluster = own.cluster_name if own else runtime.options.cluster_name
        self._roster = roster = Roster(process)
        self._status = Status(process)
        self._admission = Admission(runtime, roster, self._status, cluster)
        self._queue = WorkQueue(INGRESSES.kind, self._handle, process.clock, on_bug=process.on_bug)
        self._services = process.informers.of(SERVICES, runtime.options.namespace)
        self._secrets = process.informers.of(SECRETS.metadata_only(), runtime.options.namespace)
        self._by_backend = roster.ingresses.index(
            lambda each: _keys(each, (b.name for b in each.spec.backends()))
        )
        self._by_secret = roster.ingresses.index(lambda each: _keys(each, each.spec.secret_names()))
        self._bundles = Bundles(process.api, self._secrets, process.clock)
        self._members = MemberSources(
            runtime, self._services, gate=GATE, users=self._pod_users, pods_changed=self._pods_changed
        )
        inputs = BuildInputs(
            config,
            cluster,
            self._members,
            self._services.get,
            roster.class_by_name,
            self._bundles,
            runtime.publishers.is_taken,
        )
        self._passes = Passes(runtime, roster, self._status, inputs)

    async def start(self) -> None:
        for informer in (self._roster.ingresses, self._roster.classes, self._services, self._secrets):
            await informer.synced.wait()
        await self._members.start(self._requeue_all, down=sources.NOT_READY)
        publishers = self._runtime.publishers
        publishers.watch(self._roster.ingresses)
        publishers.watch(self._services)  # also where another process serves them

    async def run(self) -> None:
        roster = self._roster
        suspected = any(PROBE in each.metadata.annotations for each in roster.ingresses.items())
        self._passes.old_controller = OldController(self._runtime.process, suspected)
        roster.ingresses.subscribe(self._ingress_changed)
        roster.classes.subscribe(lambda old, new: self._requeue_all())
        self._services.subscribe(self._service_changed)
        self._secrets.subscribe(lambda old, new: self._wake_users(new or old, self._by_secret))
        async with asyncio.TaskGroup() as tasks:
            for work in (self._members.run(), self._admission.queue.run(), self._queue.run()):
                tasks.create_task(work)
            await resync.forever(
                self._runtime, self._queue, lambda: self._requeue_all(urgent=False), roster.managed
            )

    async def known(self) -> list[KnownOwner]:
        """Returns every group, and every other Ingress, as the operator's commands see them."""
        roster, everything = self._roster, self._roster.ingresses.items()
        admitted, refusals = list(filter(roster.is_admitted, everything)), dict[str, Problem]()
        for namespace in dict.fromkeys(each.metadata.namespace for each in everything):
            async for each, problem in self._admission.foreseen(namespace):
                if problem:
                    refusals[each.key] = problem
                else:
                    admitted.append(each)
        found = [await self._known(each, managed=True) for each in roster.sorted_into_groups(admitted)]
        in_groups = {key for each in admitted for key in (each.key, groups.key_of_group(each))}
        for each in (each for each in everything if each.key not in in_groups):
            alone = Group.of(each.key, (), [each], roster.class_by_name)
            known = await self._known(alone, managed=each.key in refusals)
            found.append(
                replace(
                    known, job=replace(known.job, leaving=not known.managed), refusal=refusals.get(each.key)
                )
            )
        return found

    async def _known(self, group: Group, *, managed: bool) -> KnownOwner:
        job = self._passes.job(group, Unstored(ledgers.text_of(group, group.owner(self._runtime.cluster_id))))
        await self._passes.load_inputs(group)
        names = frozenset(name for each in group.everyone for name in status.names_in(each) if name)
        published = (
            address for each in group.everyone for address in publishing.published(each.status.load_balancer)
        )
        objects = tuple(each.key for each in group.everyone)
        return KnownOwner(
            job,
            self._runtime.engine,
            managed,
            names,
            published=tuple(dict.fromkeys(published)),
            objects=objects,
        )

    # What wakes a group

    def _requeue_all(self, *, urgent: bool = True) -> None:
        ingresses = self._roster.ingresses.items()
        self._bundles.keep_only(key for each in ingresses for key in _keys(each, each.spec.secret_names()))
        for each in ingresses:
            # After a restart, what went meanwhile does not wait for the look at all the others.
            self._wake(each, urgent=urgent or not self._roster.is_live(each))

    def _wake(self, ingress: Ingress, *, urgent: bool = True, after: float = 0) -> None:
        if self._roster.is_new(ingress):
            self._admission.queue.add(ingress.metadata.namespace, after=admission.GATHER)
        for key in sorted(self._roster.group_keys(ingress)):
            self._queue.add(key, urgent=urgent, after=after)

    def _ingress_changed(self, old: Ingress | None, new: Ingress | None) -> None:
        roster, ingress = self._roster, new or old
        assert ingress
        if old and new and self._relevant(old) == self._relevant(new):
            return
        # A new group waits for those that are about to join it, since its first create takes them all in one cycle.
        just_admitted = bool(old and new and roster.is_admitted(new) and not roster.is_admitted(old))
        self._wake(ingress, after=admission.GATHER if just_admitted else 0)
        if not roster.group_keys(ingress) and not (new and roster.is_new(new)):
            self._status.forget(ingress.key)  # it may have been refused admission

    def _relevant(self, ingress: Ingress) -> object:
        return (
            self._roster.is_live(ingress),
            self._roster.is_admitted(ingress),
            groups.key_of_group(ingress),
            status.asked_by(ingress),
        )

    def _service_changed(self, old: Service | None, new: Service | None) -> None:
        if sources.as_backend(old) != sources.as_backend(new):
            self._wake_users(new or old, self._by_backend)

    def _wake_users(self, used: Object | None, users: Index[Ingress]) -> None:
        assert used
        for each in users.get(used.key):
            self._wake(each)

    def _pods_changed(self, service_key: str) -> None:
        if service := self._services.get(*split_key(service_key)):
            for key in filter(None, self._pod_users(service)):
                self._queue.add(key, after=sources.GATHER)

    def _pod_users(self, service: Service) -> Sequence[str]:
        """Returns the keys of the groups that want a Service's Pods. One that is yet to be chosen has an empty key."""
        roster, keys = self._roster, []
        for each in filter(roster.is_live, self._by_backend.get(service.key)):
            of_class = classes.members_choice(roster.class_by_name(classes.asked_for(each)))
            if any(self._members.wants_pods(service, port, of_class) for port in service.spec.ports):
                keys.append(groups.key_of_group(each) if roster.is_admitted(each) else "")
        return list(dict.fromkeys(keys))

    async def _handle(self, key: str) -> Outcome | None:
        group = await self._roster.group(key)
        return await self._passes.run(group, wake=lambda: self._queue.add(key)) if group else None


def _keys(ingress: Ingress, names: Iterable[str]) -> list[str]:
    """Returns the keys of the objects of an Ingress's namespace that have these names."""
    return [key_of(ingress.metadata.namespace, name) for name in names]
