"""Chooses the group of a new Ingress. The choice stands until the Ingress names another group or class."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from moorage.clients.kube.objects import key_of
from moorage.frontends.ingress import annotations, classes, groups, routes, settings
from moorage.frontends.ingress.annotations import GROUP
from moorage.frontends.ingress.groups import FINALIZER, NAMED, ClassByName, Group
from moorage.frontends.ingress.objects import Ingress, IngressClass
from moorage.frontends.shared.controller import guards
from moorage.frontends.shared.controller.annotations import invalid
from moorage.frontends.shared.controller.balancing import SHARE_WITH
from moorage.model import l7rules, marks, membership
from moorage.model.membership import Membership
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.plan.problems import attempt

_NAME = re.compile(r"[a-z0-9](?:[a-z0-9.-]{0,61}[a-z0-9])?")


def asked_for(found: Ingress | IngressClass | None) -> str:
    """Returns the name of the group in its annotations, if any."""
    return found.metadata.annotations.get(GROUP, "").strip().lower() if found else ""


def admits(its_class: IngressClass, namespace: str) -> bool:
    """Says whether a class lets this namespace share load balancers with others."""
    if listed := re.findall(r"[^,\s]+", its_class.metadata.annotations.get(SHARE_WITH, "")):
        return "*" in listed or namespace in listed
    misspelt = guards.misspelt(annotations.read(its_class.metadata.annotations), SHARE_WITH, "share")
    return bool(asked_for(its_class)) and not misspelt


def not_admitted(class_name: str, namespace: str) -> Halt:
    message = f"The IngressClass {class_name} does not let the namespace {namespace} share its load balancer."
    return Halt(Blocked(Reason.SHARING_REFUSED, message, f"Have it listed in the class's {SHARE_WITH}."))


def named_group(ingress: Ingress, class_by_name: ClassByName) -> Membership | None:
    """Returns the group that an Ingress or its class names. Raises Halt if it cannot be in that one."""
    its_class, namespace = class_by_name(classes.asked_for(ingress)), ingress.metadata.namespace
    own, of_class = asked_for(ingress), asked_for(its_class)
    name = own or of_class
    if not name:
        return None
    if not _NAME.fullmatch(name):
        raise invalid(f"{GROUP}: {name[:80]!r} is not a name of up to 63 letters, digits, dots and dashes.")
    if (
        its_class
        and admits(its_class, namespace)
        and (name == of_class or SHARE_WITH in its_class.metadata.annotations)
    ):
        return Membership(f"{its_class.metadata.name}:{name}", shared=True, asked=own)
    if its_class and name == of_class:
        raise not_admitted(its_class.metadata.name, namespace)
    return Membership(NAMED + name, asked=own)


def has_asked_anew(ingress: Ingress) -> bool:
    """Says whether an admitted Ingress names another group or class than it did."""
    joined = groups.membership_of(ingress)
    return asked_for(ingress) != (joined.asked if joined else "") or classes.has_changed(ingress)


def is_moving(ingress: Ingress, class_by_name: ClassByName) -> bool:
    """Says whether an admitted Ingress has to leave its group for another that it can be in."""
    if not has_asked_anew(ingress):
        return False
    wanted, joined = attempt(lambda: named_group(ingress, class_by_name)), groups.membership_of(ingress)
    if isinstance(wanted, Membership):
        return not joined or (wanted.group, wanted.shared) != (joined.group, joined.shared)
    return wanted is None and joined is not None


def as_admitted(ingress: Ingress, joined: Membership | None) -> Ingress:
    """Returns an Ingress as it is once it has been admitted to this group, or else to its own."""
    meta = ingress.metadata
    written = {**meta.annotations, **record_of(ingress, joined)}
    kept = {name: value for name, value in written.items() if value is not None}
    finalizers = tuple(dict.fromkeys((*meta.finalizers, FINALIZER)))
    return replace(ingress, metadata=replace(meta, annotations=kept, finalizers=finalizers))


def record_of(ingress: Ingress, joined: Membership | None) -> dict[str, str | None]:
    """Returns the annotations that remember an Ingress's class and group. None removes one."""
    return {
        classes.SERVED_AS: classes.to_record(ingress),
        membership.ANNOTATION: joined.encode() if joined else None,
    }


def turn(ingress: Ingress) -> tuple[object, ...]:
    """Orders those that came together. One with settings founds a group, so that the plainer ones can join it."""
    plain = not settings.of_group(ingress.metadata.annotations)
    return routes.is_solver(ingress.spec), plain, not ingress.spec.tls, groups.seniority(ingress)[1:]


class Neighbours:
    """The admitted Ingresses of one namespace, by which a new one's group is chosen."""

    def __init__(
        self, live: Iterable[Ingress], leaving: Collection[Ingress], class_by_name: ClassByName
    ) -> None:
        self._class_by_name = class_by_name
        self._by_group: dict[str, list[Ingress]] = defaultdict(list)
        self._by_host: dict[str, list[Ingress]] = defaultdict(list)
        self._leaving: dict[str, list[Ingress]] = defaultdict(list)
        for each in leaving:
            self._leaving[groups.key_of_group(each)].append(each)
        for each in live:
            self.add(each)

    def add(self, admitted: Ingress) -> None:
        self._by_group[groups.key_of_group(admitted)].append(admitted)
        for host in routes.named_hosts(admitted.spec):
            self._by_host[host].append(admitted)

    def choose(self, new: Ingress) -> Membership | None:
        """Returns the membership of a new Ingress, or None if it founds the group of its name. May raise Halt.

        Its host comes before its class's group, since that is where the host's requests arrive.
        """
        by_host = None if asked_for(new) else self._by_its_hosts(new)
        chosen = by_host or named_group(new, self._class_by_name)
        if chosen is None:
            if new.key not in self._by_group and new.key not in self._leaving:
                return None
            # A namesake's lives on.
            chosen = Membership(f"{new.metadata.name}:{marks.digest(new.metadata.uid, 6)}")
        key = key_of(chosen.namespace(new.metadata.namespace), chosen.group)
        if key not in self._by_group and not chosen.shared:
            return replace(chosen, leads=True)
        return replace(chosen, inherited=settings.of_group(self._settings(key, new)))

    def _by_its_hosts(self, new: Ingress) -> Membership | None:
        """Returns the group of an Ingress that serves one of the new one's hosts, and whose settings suit it."""
        solver, its_class = routes.is_solver(new.spec), self._class_name(new)
        patterns = (
            each
            for rule in new.spec.rules
            if rule.host
            for each in (rule.host, l7rules.wildcard_of(rule.host))
        )
        serving = {each.key: each for pattern in patterns for each in self._by_host.get(pattern, ())}
        candidates = []
        for other in serving.values():
            theirs = self._settings(groups.key_of_group(other), other)
            # Classes and settings are how one host is served both inside and outside.
            if (solver or self._class_name(other) == its_class) and not settings.asks_for_its_own(
                new.metadata.annotations, theirs
            ):
                candidates.append((settings.is_public(theirs) != solver, groups.seniority(other), other))
        if not candidates:
            return None
        other = min(candidates, key=lambda each: each[:2])[2]
        joined = groups.membership_of(other)
        return Membership(joined.group, joined.shared) if joined else Membership(other.metadata.name)

    def _settings(self, key: str, stand_in: Ingress) -> Mapping[str, str]:
        members, leaving = self._by_group.get(key) or [stand_in], self._leaving.get(key, ())
        return Group.of(key, members, leaving, self._class_by_name).settings

    def _class_name(self, ingress: Ingress) -> str:
        asked = classes.asked_for(ingress)
        found = self._class_by_name(asked)
        return found.metadata.name if found else asked
