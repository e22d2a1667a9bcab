"""The table of one HTTP port: which requests each entry matches, and what is done with them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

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
        narrows = self.headers <= other.headers and self.query <= other.query
        narrows &= self.method in ("", other.method)
        return narrows and host_covers(self.host, other.host) and self.covers_path(other)


class Share(Struct, frozen=True):
    """A part of a rule's requests."""

    backend: Backend | None  # None: the reference is invalid, and they fail
    weight: int = 1
    filters: tuple[Filter, ...] = ()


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
    at: dict[tuple[str, str], list[int]] = defaultdict(list)  # by host and path
    below: dict[tuple[str, str], list[int]] = defaultdict(list)  # by host and each prefix of the path
    for index, match in enumerate(matches):
        at[match.host, match.path].append(index)
        for prefix in _prefixes(match.path):
            below[match.host, prefix].append(index)

    found: list[set[int]] = [set() for _ in matches]
    for index, match in enumerate(matches):
        # Each pair is met from its narrower host.
        for host in _wider_hosts(match.host):
            above = (each for prefix in _prefixes(match.path) for each in at.get((host, prefix), ()))
            for other in (*above, *below.get((host, match.path), ())):
                if other != index and (
                    match.covers_path(matches[other]) or matches[other].covers_path(match)
                ):
                    found[max(index, other)].add(min(index, other))
    return [sorted(each) for each in found]


def _prefixes(path: str) -> set[str]:
    return {"/", path, *(path[:end] for end, char in enumerate(path) if char == "/" and end)}


def _wider_hosts(host: str) -> Iterator[str]:
    """Yields the host and every pattern that covers it."""
    yield from dict.fromkeys((host, *("*" + host[at:] for at, char in enumerate(host) if char == "."), ""))
