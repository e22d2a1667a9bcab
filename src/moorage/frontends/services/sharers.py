"""What a Service has to know of others that name the same load balancer."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import Service
from moorage.frontends.services import names
from moorage.frontends.services.annotations import ID
from moorage.frontends.shared.controller.balancing import truncated
from moorage.model.balancer import HOLDER
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import Missing, Snapshot
from moorage.model.stack import Stack


class Sharers:
    """The Services by the load balancer that they name."""

    def __init__(self, services: Informer[Service]) -> None:
        self._by_id = services.index(lambda service: [_id(service)])

    def besides(self, service: Service) -> Sequence[Service]:
        """Returns the other Services that name the same load balancer as this one."""
        return [other for other in self._by_id.get(_id(service)) if other.key != service.key]


def _id(service: Service) -> str:
    return service.metadata.annotations.get(ID, "").strip()


def with_founders_names(stack: Stack, snapshot: Snapshot) -> Stack:
    """Lets a Service that OCCM has tagged on another's load balancer claim it under that one's names too.

    OCCM leaves a load balancer under its founder's name, and deletes it with the last Service that stays.
    """
    claim = stack.balancer_claim
    if not (claim.id and claim.addresses and claim.sharing):
        return stack
    try:
        row = snapshot.get(LOAD_BALANCER, claim.id)
    except CloudError as error:
        if error.meaning is not Meaning.INVALID:  # the planner judges an id that is none
            raise
        return stack
    if isinstance(row, Missing):
        return stack
    name, tags = row.get("name") or "", row.get("tags") or ()
    founded_here = name.startswith(names.PREFIX) and not re.fullmatch(
        claim.sharing.foreign_names, name, re.DOTALL
    )
    taken = any(mark.key == HOLDER and not stack.owner.made(mark) for mark in row["marks"])
    if not founded_here or taken or name in tags or claim.tag not in tags:
        return stack
    description = truncated(f"Floating IP for {row.get('description')}")
    claim = replace(claim, names=(*claim.names, name), floating_description=description)
    return replace(stack, balancer_claim=claim)
