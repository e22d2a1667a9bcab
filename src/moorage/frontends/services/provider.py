"""Which of Octavia's providers serves a Service. `lb-provider` decides that only for a new load balancer."""

from moorage.frontends.services.annotations import ID
from moorage.frontends.shared.controller.annotations import Annotations
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.marks import Owner
from moorage.model.snapshot import Snapshot
from moorage.plan.balancer import providers
from moorage.plan.problems import attempt


def in_use(given: Annotations, configured: str, owner: Owner, tag: str, snapshot: Snapshot) -> str:
    """Returns the provider of the load balancer that it is on, or else the one that a new one will get, if known.

    `tag` is on a load balancer on which OCCM has served it.
    """
    named = attempt(lambda: snapshot.get(LOAD_BALANCER, given.text(ID))) if given.text(ID) else None
    if isinstance(named, dict) and (any(map(owner.made, named["marks"])) or tag in (named.get("tags") or ())):
        return str(named.get("provider") or configured)
    if configured:
        return configured
    for row in snapshot.where(LOAD_BALANCER, owner=owner.tag):
        return str(row.get("provider") or "")
    return providers.OVN if providers.offered_providers(snapshot) == [providers.OVN] else ""
