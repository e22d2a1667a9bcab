"""Which Ingresses are ours, and which group each is in, with a memory of those that vanish."""

from collections.abc import Iterable, Sequence

from moorage.clients.kube.objects import split_key
from moorage.frontends.ingress import classes, groups, joining
from moorage.frontends.ingress.groups import FINALIZER, Group
from moorage.frontends.ingress.objects import CLASSES, INGRESSES, Ingress, IngressClass
from moorage.frontends.shared.controller.discovery import namespace_of
from moorage.frontends.shared.controller.process import Process
from moorage.model.outcome import Blocked, Halt, Waiting
from moorage.model.reasons import Reason
from moorage.plan.problems import attempt


class Roster:
    """Sorts the Ingresses of the cache into groups."""

    def __init__(self, process: Process) -> None:
        self._api = process.api
        self.ingresses = process.informers.of(INGRESSES, process.options.namespace)
        self.classes = process.informers.of(CLASSES)
        self._by_group = self.ingresses.index(lambda each: [groups.key_of_group(each)] * _has_finalizer(each))
        self._by_namespace = self.ingresses.index(namespace_of)
        # As last seen, by group and key, in case one goes without waiting for its finalizer or loses its metadata.
        self._seen: dict[str, dict[str, Ingress]] = {}
        self._seen_by_uid: dict[str, Ingress] = {}

    def class_by_name(self, name: str) -> IngressClass | None:
        return classes.find(name, self.classes.items())

    def within(self, namespace: str) -> Sequence[Ingress]:
        return self._by_namespace.get(namespace)

    def last_seen(self, ingress: Ingress) -> Ingress | None:
        return self._seen_by_uid.get(ingress.metadata.uid)

    def is_admitted(self, ingress: Ingress) -> bool:
        last = self.last_seen(ingress)
        lost_its_group = last and groups.membership_of(last) and not groups.membership_of(ingress)
        return _has_finalizer(ingress) and not lost_its_group

    def is_live(self, ingress: Ingress) -> bool:
        """Says whether an Ingress is to be served, and if it has been admitted, by the group that it is in."""
        ours = classes.is_ours(ingress, self.classes.items(), serving=_has_finalizer(ingress))
        if not ours or ingress.metadata.deletion_timestamp:
            return False
        return not (self.is_admitted(ingress) and joining.is_moving(ingress, self.class_by_name))

    def is_new(self, ingress: Ingress) -> bool:
        return not self.is_admitted(ingress) and self.is_live(ingress)

    def group_keys(self, ingress: Ingress) -> set[str]:
        """Returns the keys of the group that an Ingress is in, and of the one that it was last seen in."""
        known = (ingress if self.is_admitted(ingress) else None, self.last_seen(ingress))
        return {groups.key_of_group(each) for each in known if each}

    def managed(self) -> list[str]:
        """Returns the keys of the groups that have had a pass."""
        return list(self._seen)

    def sorted_into_groups(self, admitted: Iterable[Ingress]) -> list[Group]:
        by_key: dict[str, list[Ingress]] = {}
        for each in admitted:
            by_key.setdefault(groups.key_of_group(each), []).append(each)
        return [
            Group.of(
                key,
                filter(self.is_live, found),
                [each for each in found if not self.is_live(each)],
                self.class_by_name,
            )
            for key, found in by_key.items()
        ]

    async def group(self, key: str) -> Group | None:
        """Returns a group as it is now, or None if there is none. Raises Halt while that is about to change."""
        known = {
            **self._seen.get(key, {}),
            **{each.key: each for each in self._by_group.get(key) if self.is_admitted(each)},
        }
        members, leaving, succeeded = list[Ingress](), list[Ingress](), False
        for last in known.values():
            current = self.ingresses.get(*split_key(last.key))
            if not (current and self.is_live(current)):
                # A cache is no proof of a deletion.
                current = await self._api.fetch(INGRESSES, *split_key(last.key))
            if current and current.metadata.uid == last.metadata.uid and not self.is_admitted(current):
                current = joining.as_admitted(current, groups.membership_of(last))
            if current and self.is_admitted(current) and groups.key_of_group(current) == key:
                (members if self.is_live(current) else leaving).append(current)
            else:
                leaving.append(last)
                succeeded |= bool(current and self.is_new(current) and not self._is_refused(current))
        if succeeded and not members:
            raise Halt(Waiting(Reason.PROVISIONING, "A namesake may yet inherit the load balancer.", pause=1))
        self._remember(key, members + leaving)
        return Group.of(key, members, leaving, self.class_by_name) if known else None

    def newest(self, group: Group) -> Group:
        """Returns a group with the edits that its members have had since. Who is a member stays as it is."""

        def newest(member: Ingress) -> Ingress:
            current = self.present(member)
            return current if current and self.is_admitted(current) and self.is_live(current) else member

        return Group.of(
            group.key,
            map(newest, group.members),
            [self.present(each) or each for each in group.leaving],
            self.class_by_name,
        )

    def present(self, member: Ingress) -> Ingress | None:
        """Returns the cache's copy of a member, or None if it is gone or in another group by now."""
        current = self.ingresses.get(*split_key(member.key))
        if not current or current.metadata.uid != member.metadata.uid:
            return None
        elsewhere = self.is_admitted(current) and groups.key_of_group(current) != groups.key_of_group(member)
        return None if elsewhere else current

    def forget(self, key: str, member: Ingress) -> None:
        self._remember(key, [each for each in self._seen.get(key, {}).values() if each.key != member.key])

    def _remember(self, key: str, ingresses: Sequence[Ingress]) -> None:
        for each in self._seen.pop(key, {}).values():
            self._seen_by_uid.pop(each.metadata.uid, None)
        if ingresses:
            self._seen[key] = {each.key: each for each in ingresses}
            self._seen_by_uid |= {each.metadata.uid: each for each in ingresses}

    def _is_refused(self, new: Ingress) -> bool:
        return isinstance(attempt(lambda: joining.named_group(new, self.class_by_name)), Blocked)


def _has_finalizer(ingress: Ingress) -> bool:
    return FINALIZER in ingress.metadata.finalizers
