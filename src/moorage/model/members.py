"""A pool's members, in a form whose size does not grow with the number of pools that share the same Nodes."""

import functools
import ipaddress
from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from moorage.model.kind import Row


class Backend(Struct, frozen=True, order=True):
    address: str
    name: str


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

    groups: Mapping[MemberSettings, frozenset[Backend]]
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
            groups[settings].append(Backend(row["address"], row.get("name") or ""))
            if row.get("provisioning_status", "ACTIVE") != "ACTIVE":
                unusable.append(row)
        return cls(
            {settings: _shared(frozenset(found)) for settings, found in groups.items()}, tuple(unusable)
        )

    def __len__(self) -> int:
        return sum(map(len, self.groups.values()))

    def endpoints(self) -> set[tuple[str, int, int | None]]:
        return {
            (backend.address, settings.protocol_port, settings.monitor_port)
            for settings, backends in self.groups.items()
            for backend in backends
        }


@functools.lru_cache(maxsize=256)
def _shared(backends: frozenset[Backend]) -> frozenset[Backend]:
    """Returns the first equal set that was seen, so that equal lists cost one copy and compare at once."""
    return backends


@functools.lru_cache(maxsize=256)
def distinct(backends: frozenset[Backend]) -> frozenset[Backend]:
    """Returns one backend for each address. A repeat freezes some drivers, and Octavia compares addresses as text."""
    names = {ipaddress.ip_address(each.address).compressed: each.name for each in sorted(backends)}
    return _shared(frozenset(Backend(address, name) for address, name in names.items()))


@functools.lru_cache(maxsize=256)
def addresses(backends: frozenset[Backend]) -> frozenset[str]:
    return frozenset(backend.address for backend in backends)
