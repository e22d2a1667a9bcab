"""Routes in their order, and the L7 policies that say the same to Octavia."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.model import l7rules
from moorage.model.balancer import Policy, Rule
from moorage.model.l7rules import PathType
from moorage.model.refs import Fields, Ref

_PERMANENT = 308  # unlike 301, it keeps the method and the body
_CHALLENGES = "/.well-known/acme-challenge"


class Destination(Struct, frozen=True):
    """A port of a Service, and so a pool."""

    name: str = ""
    port: int | str = 0
    namespace: str = ""  # empty for the owner's own

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}:{self.port}".removeprefix("/")

    @property
    def key(self) -> str:
        return f"pool-{self}" if self.name else "pool-none"


NOWHERE = Destination()  # a pool without members, which answers 503


class Route(Struct, frozen=True):
    host: str  # empty for any
    path: str  # as a client sends it; empty to turn away the whole host
    type: PathType
    to: Destination | None  # None: to the same host over HTTPS
    source: str = ""  # who asks for it, as its policy's description says

    def __str__(self) -> str:
        return f"{self.host}{self.path[:120]} ({self.type})"

    @property
    def is_challenge(self) -> bool:
        return is_challenge(self.path)

    @property
    def is_refusal(self) -> bool:
        """Whether it only keeps a path's requests from other routes."""
        return bool(self.path) and self.to == NOWHERE

    def rules(self) -> tuple[Rule, ...]:
        return l7rules.host_rules(self.host) + l7rules.path_rules(self.path, self.type)


def is_challenge(path: str) -> bool:
    """Says whether a path is that of ACME HTTP-01 challenges, which have to work before there is a certificate."""
    return f"{path}/".startswith(f"{_CHALLENGES}/")


def turned_away(host: str, to: Destination | None, source: str) -> Route:
    """Returns the route that takes all of a host's requests but its challenges."""
    return Route(host, "", PathType.PREFIX, to, source)


def host_precedence(host: str) -> tuple[int, str]:
    return 2 if not host else 1 if l7rules.is_wildcard(host) else 0, host


def in_order(routes: Iterable[Route]) -> list[Route]:
    """Returns the routes with the most specific first. HAProxy applies redirects before all else, so those lead."""

    def precedence(route: Route) -> tuple[object, ...]:
        kind = list(PathType).index(route.type)
        return route.to is not None, host_precedence(route.host), -len(route.path), kind, route.path

    return sorted(routes, key=precedence)


def policies(routes: Iterable[Route]) -> tuple[Policy, ...]:
    """Returns the policies of one listener, each of which stays behind those that it overlaps."""
    ordered, found = in_order(routes), []
    challenges = [each for each in ordered if each.is_challenge]
    earlier: dict[str, list[int]] = defaultdict(list)
    for index, route in enumerate(ordered):
        behind = {other for other in earlier[route.host] if ordered[other].path.startswith(route.path)}
        if not route.host or l7rules.is_wildcard(route.host):
            narrower = (host for host in earlier if host != route.host and l7rules.covers(route.host, host))
            behind.update(other for host in narrower for other in earlier[host])
        earlier[route.host].append(index)
        spared = () if route.to else _sparing(route.host, challenges)
        found.append(
            Policy(
                rules=route.rules() + spared,
                fields=_action(route),
                behind=frozenset(behind),
                description=route.source,
            )
        )
    return tuple(found)


def _action(route: Route) -> Fields:
    if route.to:
        return {"action": "REDIRECT_TO_POOL", "redirect_pool_id": Ref(route.to.key)}
    return {
        "action": "REDIRECT_PREFIX",
        "redirect_prefix": f"https://{route.host}",
        "redirect_http_code": _PERMANENT,
    }


def _sparing(host: str, challenges: Sequence[Route]) -> tuple[Rule, ...]:
    """Returns the rules that keep a redirect off its host's challenges. Its position cannot do that."""
    firsts = (
        l7rules.path_rules(each.path, each.type)[0] for each in challenges if l7rules.covers(each.host, host)
    )
    return tuple(replace(rule, invert=True) for rule in dict.fromkeys(firsts))
