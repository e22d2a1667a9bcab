"""Divides the table of one port between Octavia and the proxy, and says it to Octavia as L7 policies.

The proxy has the whole table and is the listener's default pool. So a policy that leads there may match too much,
and an entry that is the proxy's needs a policy only where a later one of Octavia's would take its requests.
Without a proxy, those requests go to a pool with no members instead.
"""

from collections.abc import Sequence
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.gateway.compiler import abilities, table
from moorage.frontends.gateway.compiler.table import Entry, Handling, HttpPort, Match, Share
from moorage.frontends.shared.controller.balancing import truncated
from moorage.model.balancer import Policy, Rule
from moorage.model.refs import Fields, Ref

NO_POOL = "pool-none"
_MOST_SPARED = 25  # a policy takes 50 rules


class Way(Enum):
    OCTAVIA = auto()
    PROXY = auto()
    FAILS = auto()  # it has no backend, and there is no proxy
    REFUSED = auto()
    HIDDEN = auto()  # an earlier entry takes all of its requests


class Finding(Struct, frozen=True):
    """Which way the requests of an entry go. One entry can have two."""

    entry: Entry
    way: Way
    why: str = ""  # completes "Rule N ..."


class Division(Struct, frozen=True):
    policies: tuple[Policy, ...]
    pools: dict[str, tuple[Share, ...]]  # by key, those that lead to backends
    findings: list[Finding]


class _Placed(Struct, frozen=True):
    """An entry that decides some requests in Octavia."""

    entry: Entry
    match: Match  # as Octavia has it
    matches_too_much: bool
    native: bool
    behind: Sequence[int]  # the indexes of the earlier ones that it overlaps
    spared: tuple[Rule, ...] = ()

    @property
    def redirects(self) -> bool:
        return self.native and self.entry.handling.redirect is not None


def proxy_pool(port: int) -> str:
    return f"proxy-{port}"


def pool_key(shares: Sequence[Share]) -> str:
    valid = [each for each in shares if each.backend]
    names = sorted(f"{each.backend}*{each.weight}" if len(valid) > 1 else str(each.backend) for each in valid)
    return f"pool-{'+'.join(names)}" if names else NO_POOL


def divide(port: HttpPort, *, has_proxy: bool, shuts_forbidden: bool = False) -> Division:
    """With `shuts_forbidden`, the requests of a rule that lacks a ReferenceGrant are kept from the proxy."""
    placed: dict[int, _Placed] = {}
    findings: list[Finding] = []
    matches = [abilities.widened(each.match) for each in port.entries]
    for index, overlaps in enumerate(table.earlier_overlaps(matches)):
        entry, match = port.entries[index], matches[index]
        behind = [each for each in overlaps if each in placed]
        earlier = [placed[each] for each in behind]
        why = abilities.beyond_matching(entry.match)
        if why and not has_proxy:
            findings.append(Finding(entry, Way.REFUSED, why))
            continue
        if cover := next((each for each in earlier if each.match.covers(match)), None):
            is_hidden = cover.entry.match.covers(entry.match)
            shadowed = Finding(entry, Way.PROXY, why or _behind(cover))
            findings.append(Finding(entry, Way.HIDDEN, _behind(cover)) if is_hidden else shadowed)
            continue

        if shuts_forbidden and not why and any(each.forbidden for each in entry.handling.shares):
            placed[index] = _Placed(replace(entry, handling=Handling()), match, False, True, behind)
            continue

        spared: tuple[Rule, ...] | None = ()
        why = why or abilities.beyond_handling(entry, has_proxy=has_proxy)
        # HAProxy applies Octavia's redirects before all else, whatever their position.
        if not why and entry.handling.redirect and (outranking := [e for e in earlier if not e.redirects]):
            spared = None if has_proxy else _sparing(match, [each.match for each in outranking])
            why = "" if spared else f"redirects, and {_behind(outranking[0])}"
        if entry.handling.only_fails:
            findings.append(Finding(entry, Way.PROXY if has_proxy else Way.FAILS, "has no valid backend"))
        else:
            findings.append(
                Finding(entry, Way.OCTAVIA if not why else Way.PROXY if has_proxy else Way.REFUSED, why)
            )
        native = findings[-1].way is Way.OCTAVIA
        if native and (wide := next((each for each in earlier if each.matches_too_much), None)):
            findings.append(Finding(entry, Way.PROXY, _behind(wide)))
        placed[index] = _Placed(entry, match, match != entry.match, native, behind, spared or ())

    forwarding = (
        each.entry.handling.shares for each in placed.values() if each.native and not each.redirects
    )
    pools = {pool_key(shares): shares for shares in forwarding}
    return Division(
        _policies(port, placed, proxy_pool(port.number) if has_proxy else NO_POOL), pools, findings
    )


def _behind(other: _Placed) -> str:
    entry = other.entry
    return f"is behind rule {entry.rule} of {entry.route}" if entry.route else "is behind a narrower listener"


def _sparing(redirect: Match, outranking: Sequence[Match]) -> tuple[Rule, ...] | None:
    """Returns inverted rules that keep a redirect off exactly the requests of these matches, if there are such."""
    spared: dict[Match, tuple[Rule, ...]] = {}
    for each in (each for each in outranking if not each.headers):
        if table.host_covers(each.host, redirect.host):
            spared[each] = abilities.path_rules(each)
        elif each.covers_path(redirect):
            spared[each] = abilities.host_rules(each)
    single = {match: found[0] for match, found in spared.items() if len(found) == 1}
    if len(single) > _MOST_SPARED or not all(any(one.covers(each) for one in single) for each in outranking):
        return None
    return tuple(replace(rule, invert=True) for rule in dict.fromkeys(single.values()))


def _policies(port: HttpPort, placed: dict[int, _Placed], other_pool: str) -> tuple[Policy, ...]:
    """Returns a policy for each native entry, and for each other one that has to stand before such a one."""
    needed = {each for index, found in placed.items() if found.native for each in (index, *found.behind)}
    positions = {index: position for position, index in enumerate(sorted(needed))}
    policies: list[Policy] = []
    for index in positions:
        found = placed[index]
        behind: set[int] = set()
        for position in (positions[each] for each in reversed(found.behind) if each in positions):
            if position not in behind:
                behind |= {position, *policies[position].behind}
        policies.append(
            Policy(
                rules=abilities.l7_rules(found.match) + found.spared,
                fields=_action(port, found, other_pool),
                behind=frozenset(behind),
                description=truncated(found.entry.route),
            )
        )
    return tuple(policies)


def _action(port: HttpPort, found: _Placed, other_pool: str) -> Fields:
    handling = found.entry.handling
    if found.native and handling.redirect:
        return {
            "action": "REDIRECT_PREFIX",
            "redirect_prefix": port.origin(handling.redirect, found.match.host),
            "redirect_http_code": handling.redirect.status_code,
        }
    pool = pool_key(handling.shares) if found.native else other_pool
    return {"action": "REDIRECT_TO_POOL", "redirect_pool_id": Ref(pool)}
