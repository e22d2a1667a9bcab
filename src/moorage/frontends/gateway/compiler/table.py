"""The table of one HTTP port: which requests each entry matches, and what is done with them."""

import bisect
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from moorage.frontends.gateway.compiler.inputs import Backend
from moorage.frontends.gateway.objects import Filter, Header, Redirect, Retry

_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_HOSTNAME = re.compile(rf"(?:\*\.)?{_LABEL}(?:\.{_LABEL})*")
_DEFAULT_PORTS = {"http": 80, "https": 443}


def is_hostname(text: str) -> bool:
    return len(text) <= 253 and _HOSTNAME.fullmatch(text) is not None


def host_covers(pattern: str, host: str) -> bool:
    """Says whether every request for `host` is one for `pattern`. Empty is any, and a wildcard has any depth."""
    return pattern in ("", host) or (pattern.startswith("*.") and host.endswith(pattern[1:]))


def host_precedence(host: str) -> tuple[bool, int]:
    """Sorts exact names first, then wildcards, the longest first."""
    return not host or host.startswith("*."), -len(host)


class Match(Struct, frozen=True):
    host: str = ""
    path: str = "/"  # a prefix has no slash at its end, unless that is all
    exact: bool = False
    headers: frozenset[Header] = frozenset()  # with names in lower case
    method: str = ""
    query: frozenset[Header] = frozenset()

    def precedence(self) -> tuple[object, ...]:
        return not self.exact, -len(self.path), not self.method, -len(self.headers), -len(self.query)

    def covers_path(self, other: "Match") -> bool:
        if self.exact:
            return other.exact and self.path == other.path
        return self.path == "/" or f"{other.path}/".startswith(f"{self.path}/")

    def covers(self, other: "Match") -> bool:
        """Says whether it matches every request that the other does."""
        return (
            self.headers <= other.headers
            and self.query <= other.query
            and self.method in ("", other.method)
            and host_covers(self.host, other.host)
            and self.covers_path(other)
        )


class Share(Struct, frozen=True):
    """A part of a rule's requests."""

    backend: Backend | None  # None: the reference is invalid, and they fail
    weight: int = 1
    filters: tuple[Filter, ...] = ()
    forbidden: bool = False  # it is invalid for want of a ReferenceGrant


class Handling(Struct, frozen=True):
    """What a rule does. With no share and no redirect, it answers `status`."""

    shares: tuple[Share, ...] = ()
    filters: tuple[Filter, ...] = ()
    timeout: int = 0  # milliseconds
    retry: Retry | None = None
    status: int = 500

    @property
    def redirect(self) -> Redirect | None:
        return next((each.request_redirect for each in self.filters if each.request_redirect), None)

    @property
    def only_fails(self) -> bool:
        return not self.redirect and not any(each.backend for each in self.shares)


class Entry(Struct, frozen=True):
    match: Match
    handling: Handling
    route: str = ""  # its title; empty for the entry that keeps a listener's hosts from other listeners
    rule: int = 0  # counted from 1


class HttpPort(Struct, frozen=True):
    number: int
    scheme: str
    entries: tuple[Entry, ...]  # the first that matches wins

    def origin(self, redirect: Redirect, host: str) -> str:
        """Returns the start of a redirect's target, up to its path."""
        scheme = redirect.scheme or self.scheme
        port = redirect.port or (_DEFAULT_PORTS[scheme] if redirect.scheme else self.number)
        return f"{scheme}://{redirect.hostname or host}" + (
            "" if port == _DEFAULT_PORTS[scheme] else f":{port}"
        )


def earlier_overlaps(matches: Sequence[Match]) -> list[list[int]]:
    """Returns, for each match, the indexes of those before it whose host and path a request can share with it."""
    alike: dict[Match, list[int]] = defaultdict(list)  # by their host and path alone
    for index, match in enumerate(matches):
        alike[Match(match.host, match.path, match.exact)].append(index)

    overlapping = {each: list(indexes) for each, indexes in alike.items()}
    for one, other in _overlapping_pairs(alike):
        overlapping[one] += alike[other]
        overlapping[other] += alike[one]
    found: list[list[int]] = [[] for _ in matches]
    for place, indexes in alike.items():
        ordered = sorted(set(overlapping[place]))
        for index in indexes:
            found[index] = ordered[: bisect.bisect_left(ordered, index)]
    return found


def _overlapping_pairs(places: Collection[Match]) -> Iterator[tuple[Match, Match]]:
    """Yields each pair at least once, from its narrower host, without a look at every other."""
    at: dict[tuple[str, str], list[Match]] = defaultdict(list)  # by host and path
    below: dict[tuple[str, str], list[Match]] = defaultdict(list)  # by host and each prefix of the path
    for place in places:
        at[place.host, place.path].append(place)
        for prefix in _prefixes(place.path):
            below[place.host, prefix].append(place)
    for place in places:
        for host in _wider_hosts(place.host):
            above = (each for prefix in _prefixes(place.path) for each in at.get((host, prefix), ()))
            near = (*above, *below.get((host, place.path), ()))
            yield from ((place, each) for each in near if place.covers_path(each) or each.covers_path(place))


def _prefixes(path: str) -> set[str]:
    return {"/", path, *(path[:end] for end, char in enumerate(path) if char == "/" and end)}


def _wider_hosts(host: str) -> Iterator[str]:
    """Yields the host and every pattern that covers it."""
    yield from dict.fromkeys((host, *("*" + host[at:] for at, char in enumerate(host) if char == "."), ""))
