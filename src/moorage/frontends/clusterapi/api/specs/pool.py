"""The spec of an OpenStackFloatingIPPool."""

from typing import Annotated, Literal

from moorage.frontends.clusterapi.api.describing import CapoModel
from moorage.frontends.clusterapi.api.specs.identity import IdentityRef
from moorage.frontends.clusterapi.api.specs.references import Reference


class PoolSpec(CapoModel, frozen=True):
    identity_ref: Annotated[IdentityRef, "The credentials of the project that has the addresses."]
    reclaim_policy: Annotated[
        Literal["Retain", "Delete"],
        "Whether an address that the pool allocated stays for the next claim, or goes with its own. "
        "Either way it goes with the pool.",
    ]
    floating_ip_network: Annotated[
        Reference | None, "The external network to allocate from; by default the cloud's only one."
    ] = None
    max_ips: Annotated[
        int | None, "While this many addresses are claimed, no more are allocated.", {"minimum": -1}
    ] = None
    pre_allocated_floating_ips: Annotated[
        tuple[str, ...],
        "Floating IPs that the project has already. They are given out first, and never deleted.",
    ] = ()
