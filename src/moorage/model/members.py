"""A pool's members, in a form that keeps each Node once, however many pools have it."""

import functools
import ipaddress
from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from moorage.model.kind import Row


class Backend(Struct, frozen=True, order=True, cache_hash=True):
    address: str
    name: str  # a Node's, or a Pod's after its namespace and a slash

    @property
    def is_pod(self) -> bool:
        return "/" in self.name


class MemberSettings(Struct, frozen=True):
    """Everything else about a member that a batch sets. The defaults are Octavia's."""

    protocol_port: int
    monitor_port: int | None = None
    monitor_address: str | None = None
    weight: int = 1
    backup: bool = False
    admin_state_up: bool = True


class MemberList(Struct, frozen=True):
    """A pool's members, grouped by what they have in common."""

    groups: Mapping[MemberSettings, tuple[Backend, ...]]  # each sorted
    unusable: tuple[Row, ...] = ()  # the members that are not ACTIVE

    @classmethod
    def of(cls, rows: Iterable[Row]) -> "MemberList":
        groups = defaultdict(list)
        unusable = []
        for row in rows:
            settings = MemberSettings(
                row["protocol_port"],
                row.get("monitor_port"),
                row.get("monitor_address"),
                row.get("weight", 1),
                bool(row.get("backup")),
                row.get("admin_state_up", True),
            )
            groups[settings].append(_backend(row["address"], row.get("name") or ""))
            if row.get("provisioning_status", "ACTIVE") != "ACTIVE":
                unusable.append(row)
        return cls(
            {settings: _shared(tuple(sorted(found))) for settings, found in groups.items()}, tuple(unusable)
        )

    def __len__(self) -> int:
        return sum(map(len, self.groups.values()))

    def endpoints(self) -> set[tuple[str, int, int | None]]:
        return {
            (backend.address, settings.protocol_port, settings.monitor_port)
            for settings, backends in self.groups.items()
            for backend in backends
        }


_backend = functools.lru_cache(maxsize=16384)(Backend)


@functools.lru_cache(maxsize=256)
def _shared(backends: tuple[Backend, ...]) -> tuple[Backend, ...]:
    """Returns the first equal list that was seen, so that equal lists cost one copy and compare at once."""
    return backends


@functools.lru_cache(maxsize=16384)
def _usual_spelling(address: str) -> str:
    return ipaddress.ip_address(address).compressed


@functools.lru_cache(maxsize=64)
def distinct(backends: frozenset[Backend]) -> tuple[Backend, ...]:
    """Returns one backend for each address, sorted. A repeat freezes some drivers, and Octavia compares text."""
    names = {_usual_spelling(each.address): each.name for each in sorted(backends)}
    return _shared(tuple(_backend(*each) for each in sorted(names.items())))


@functools.lru_cache(maxsize=64)
def addresses(backends: frozenset[Backend]) -> frozenset[str]:
    return frozenset(backend.address for backend in distinct(backends))
