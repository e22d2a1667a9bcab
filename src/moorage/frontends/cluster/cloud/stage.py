"""What a stage of a rollout wants of each machine."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from moorage.frontends.cluster.cloud.machines import FoundMachine, Slot
from moorage.model.kind import State


class Launch(Struct, frozen=True):
    """What a new server is given, beyond its group's settings."""

    user_data: str
    version: str  # of Kubernetes
    zone: str

    def __repr__(self) -> str:
        return f"<Launch {self.version}>"  # user data holds secrets


class Stage(Struct):
    """What is to become of each machine in the next Stack. Servers go one by one, and only when told to."""

    present: set[Slot]  # these have a port
    port_ids: dict[Slot, str]  # as found; a port that is no longer wanted is not looked for by its name
    launching: Mapping[Slot, Launch] = {}  # these get a server
    removing: set[Slot] = set()  # these lose their server; every other server stays as it is
    out_of_balancer: set[Slot] = set()  # control planes that the load balancer leaves out
    twinned: dict[Slot, str] = {}  # the running server of those to which a late create gave a second
    unlisted: dict[Slot, str] = {}  # the soft-deleted servers, which only their ids find
    group_limit: int = -1  # the most servers that Nova allows in a server group; negative for no limit

    @classmethod
    def of(
        cls, present: Iterable[Slot], found: Mapping[Slot, FoundMachine], group_limit: int = -1
    ) -> "Stage":
        """Returns a stage that gives the `present` slots their ports, and leaves every server as it is."""
        return cls(
            set(present),
            {slot: each.port["id"] for slot, each in found.items() if each.port},
            twinned={
                slot: each.server["id"] for slot, each in found.items() if each.server and each.has_twin
            },
            unlisted={
                slot: each.server["id"]
                for slot, each in found.items()
                if each.server and each.state is State.SOFT_DELETED
            },
            group_limit=group_limit,
        )
