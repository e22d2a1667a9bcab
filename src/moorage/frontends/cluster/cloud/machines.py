"""A cluster's machines: their slots, and what the cloud has for each."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from moorage.frontends.cluster.settings.spec import BASTION, CONTROL_PLANE
from moorage.frontends.shared.infrastructure.machine import port_key
from moorage.model import networking, rows
from moorage.model.kind import Row, State
from moorage.model.kinds.neutron import PORT
from moorage.model.kinds.nova import SERVER
from moorage.model.marks import short
from moorage.plan.marked import MarkedResource
from moorage.support.errors import UserError


class Slot(Struct, frozen=True, order=True):
    """A machine's place in its group. The replacement of a dead one takes over its name and its address."""

    group: str
    number: int

    @classmethod
    def of(cls, key: str) -> "Slot":
        group, _, number = key.rpartition("-")
        return cls(group, int(number))

    @property
    def key(self) -> str:
        return f"{self.group}-{self.number}"

    @property
    def control_plane(self) -> bool:
        return self.group == CONTROL_PLANE

    @property
    def is_node(self) -> bool:
        return self.group != BASTION

    @property
    def is_worker(self) -> bool:
        return self.is_node and not self.control_plane

    def name(self, cluster: str) -> str:
        """Returns the name of its server and its Node, cut to fit a label."""
        return f"{self.key}-{cluster.replace('.', '-')}"[:63].rstrip("-")


FIRST_CONTROL_PLANE = Slot(CONTROL_PLANE, 1)


class FoundMachine(Struct):
    """What the cloud has for a slot."""

    server: Row | None = None
    port: Row | None = None
    has_twin: bool = False  # its server runs, and there is a second

    @property
    def state(self) -> State | None:
        return rows.state(SERVER, self.server) if self.server else None

    @property
    def address(self) -> str:
        """Its port's address, or empty if it has none."""
        return next(iter(networking.addresses_of(self.port)), "") if self.port else ""

    @property
    def has_run(self) -> bool:
        """Whether its server has ever started, and so may be a Node."""
        return self.state is State.USABLE or bool(self.server and self.server.get("OS-SRV-USG:launched_at"))


def is_stopped(server: Row | None) -> bool:
    """Says whether somebody has stopped the server. Such a one is neither started nor replaced."""
    return rows.status(server or {}) in ("SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED")


def zone_of(server: Row) -> str:
    return str(server.get("OS-EXT-AZ:availability_zone") or "")


def recognise(resources: Iterable[MarkedResource], keys: Iterable[str]) -> dict[Slot, FoundMachine]:
    """Sorts a cluster's servers and ports into their slots.

    A long key is hashed in a mark, so `keys` and the resources' names suggest slots. Only the mark confirms
    one.
    """
    parts = [each for each in resources if each.kind in (SERVER, PORT)]
    names = [
        (each.row.get("name") or "").removeprefix("port-" if each.kind is PORT else "") for each in parts
    ]
    slots = {slot for text in (*keys, *names, *(each.mark.key for each in parts)) for slot in _slots_in(text)}
    by_key = {short(key): slot for slot in slots for key in (slot.key, port_key(slot.key))}
    machines: dict[Slot, FoundMachine] = {}
    for each in parts:
        slot = by_key.get(each.mark.key)
        if slot and each.kind is SERVER:
            machine = machines.setdefault(slot, FoundMachine())
            second = machine.server is not None
            machine.server = machine.server if machine.state is State.USABLE else each.row
            machine.has_twin = second and machine.state is State.USABLE
        elif slot:
            machines.setdefault(slot, FoundMachine()).port = each.row
        elif each.kind is SERVER:
            raise UserError(
                f"the {rows.title(SERVER, each.row)} is this cluster's, but has been renamed and is in no "
                "group; give it its old name, or drain and delete it"
            )
    return machines


def _slots_in(text: str) -> Iterator[Slot]:
    for found in re.finditer(r"-([1-9][0-9]{0,2})(?![0-9])", text):
        yield Slot(text[: found.start()], int(found[1]))
