"""What each Ingress of a group asks for, and why it may not get it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from moorage.frontends.ingress import annotations, classes, joining, protection, routes, settings
from moorage.frontends.ingress.annotations import PLAIN_HTTP
from moorage.frontends.ingress.groups import ClassByName, Group, membership_of
from moorage.frontends.ingress.objects import Ingress
from moorage.frontends.shared.controller import guards
from moorage.frontends.shared.controller.annotations import Annotations, invalid
from moorage.frontends.shared.controller.owner_loop import PAUSED, is_paused
from moorage.frontends.shared.routing.table import Destination, Route
from moorage.model import l7rules
from moorage.model.outcome import Blocked, Halt, some_of
from moorage.model.reasons import Reason
from moorage.plan.problems import Problems

MODES = ("closed", "redirect", "serve")  # of port 80 beside TLS, the strictest first
MOST_RULES = 10_000  # of a group's routes
MOST_SECRETS = 500

_MEANWHILE = "its ports and routes stay as they are"
_SOURCE = "Ingress "


@dataclass
class Wish:
    """One Ingress's part of its group's routes."""

    ingress: Ingress
    given: Annotations  # its own, with the notices for it
    problems: Problems
    source: str  # the description of its policies; empty for the founder
    routes: list[Route] = field(default_factory=list)
    # For a default backend that is not the listeners'.
    default_routes: list[Route] = field(default_factory=list)
    default: Destination | None = None
    hosts: Sequence[str] = ()
    mode: str = "redirect"
    held: bool = False  # it cannot be served as it asks, so it keeps the routes that it has
    guarded: bool = (
        False  # it is held for a protection that it cannot have, so no other route may take its requests
    )
    unprotected: bool = False  # it asks for more protection than its group's settings give

    @property
    def namespace(self) -> str:
        return self.ingress.metadata.namespace

    @property
    def has_tls(self) -> bool:
        return bool(self.ingress.spec.tls)

    def secures(self, host: str, *, own: bool) -> bool:
        """Says whether its `tls` covers a host. An entry without hosts covers its `own`, and those that it names."""
        entries = self.ingress.spec.tls
        if (
            entries
            and (self.mode == "closed" or not all(each.hosts for each in entries))
            and (own or host in self.hosts)
        ):
            return True
        return bool(host) and any(
            each in (host, l7rules.wildcard_of(host)) for entry in entries for each in entry.hosts
        )

    def hold(self, halt: Halt) -> None:
        self.problems.add(halt.outcome, _MEANWHILE)
        self.held = True
        self.guarded |= halt.outcome.reason is Reason.CANNOT_PROTECT


def namespace_in(source: str) -> str:
    """Returns the namespace of the Ingress that a policy's description names."""
    return source.removeprefix(_SOURCE).partition("/")[0]


def of_members(
    group: Group, given: Annotations, problems: Problems, class_by_name: ClassByName
) -> list[Wish]:
    """Returns the wish of each member. A sole one has the group's `problems`, and if it is the founder, its `given`."""
    wishes, rule_count, secret_count = [], 0, 0
    for ingress in group.members:
        founder = membership_of(ingress) is None
        own = given if group.sole and founder else annotations.read(ingress.metadata.annotations)
        wish = Wish(
            ingress, own, problems if group.sole else Problems(), "" if founder else _SOURCE + ingress.key
        )
        _note_misspellings(own)
        for check in (_check_guards, _read_routes, _read_mode, _check_place):
            try:
                check(wish, group, class_by_name)
            except Halt as halt:
                wish.hold(halt)
        its_rules, its_secrets = (
            sum(len(each.rules()) for each in wish.routes),
            len(ingress.spec.secret_names()),
        )
        if not wish.held and (
            rule_count + its_rules > MOST_RULES or secret_count + its_secrets > MOST_SECRETS
        ):
            wish.hold(
                invalid(f"Its group would pass the limit of {MOST_RULES} L7 rules or {MOST_SECRETS} Secrets.")
            )
        if not wish.held:
            rule_count, secret_count = rule_count + its_rules, secret_count + its_secrets
        wishes.append(wish)
    return wishes


def _note_misspellings(given: Annotations) -> None:
    for meant, subject in ((annotations.GROUP, "group"), (PLAIN_HTTP, "plain")):
        if name := guards.misspelt(given, meant, subject):
            given.notice(Reason.UNKNOWN_ANNOTATION, f"The annotation {name} is ignored. Is {meant} meant?")


def _check_guards(wish: Wish, group: Group, class_by_name: ClassByName) -> None:
    protection.check_guards(wish.ingress.metadata.annotations)


def _read_routes(wish: Wish, group: Group, class_by_name: ClassByName) -> None:
    spec, namespace = wish.ingress.spec, wish.namespace if group.shared else ""
    wish.routes, hidden = routes.of(spec, namespace, wish.source)
    for route in hidden:
        wish.given.notice(Reason.ROUTE_HIDDEN, f"{route} is listed twice; the first wins over {route.to}.")
    if wish.source:
        wish.default_routes = routes.for_default(spec, namespace, wish.source)
    elif spec.default_backend:
        wish.default = spec.default_backend.service.destination()
    # Many namespaces list one wildcard under `tls`, and none of them means to have all of its hosts.
    wish.hosts = (
        sorted({rule.host for rule in spec.rules} - {""}) if group.shared else routes.named_hosts(spec)
    )


def _read_mode(wish: Wish, group: Group, class_by_name: ClassByName) -> None:
    forbidden = protection.forbids_http(wish.ingress.metadata.annotations)
    if forbidden and not wish.has_tls:
        raise Halt(guards.unhonoured(protection.ALLOW_HTTP, "Add tls, or remove the annotation."))
    mode = wish.given.text(PLAIN_HTTP, "closed" if forbidden else "redirect").lower()
    if mode not in MODES:
        raise invalid(f"{PLAIN_HTTP}: {mode[:80]!r} is not one of {', '.join(reversed(MODES))}.")
    wish.mode = mode


def _check_place(wish: Wish, group: Group, class_by_name: ClassByName) -> None:
    """Raises Halt if the Ingress may not be in its group, or would be less protected there than it asks."""
    ingress, written = wish.ingress, wish.ingress.metadata.annotations
    if joining.has_asked_anew(ingress):
        joining.named_group(ingress, class_by_name)
    if group.shared and not group.its_class:
        message = f"The settings of its load balancer were those of {group.origin}, which has gone."
        raise Halt(Blocked(Reason.NOT_FOUND, message, "Create the class again."))
    if group.shared and group.its_class and not joining.admits(group.its_class, wish.namespace):
        raise joining.not_admitted(group.its_class.metadata.name, wish.namespace)
    if group.shared and is_paused(ingress):
        wish.given.notice(Reason.ANNOTATION_IGNORED, f"{PAUSED} counts only on {group.origin}.")
    if group.sole and not wish.source:
        return  # its annotations are the group's
    wants = {"the Ingress": written}
    if joining.asked_for(ingress) and (its_class := class_by_name(classes.asked_for(ingress))):
        wants["its class"] = its_class.metadata.annotations  # naming another group is no way round the class
    try:
        for who, asked in wants.items():
            settings.check_protection(asked, group.settings, who, group.origin)
    except Halt:
        wish.unprotected = wish.guarded = True
        raise
    if overruled := settings.overruled(written, group.settings):
        message = f"Its load balancer has the settings of {group.origin}, and ignores {some_of(overruled)}."
        wish.given.notice(Reason.ANNOTATION_IGNORED, message)
