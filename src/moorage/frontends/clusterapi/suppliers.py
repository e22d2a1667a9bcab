"""What a server takes from other controllers: an image from ORC, and a floating IP from a pool."""

from msgspec import Struct

from moorage.frontends.clusterapi.api import neighbours
from moorage.frontends.clusterapi.api.neighbours import IpClaim
from moorage.frontends.clusterapi.api.specs.machine import MachineSpec
from moorage.frontends.clusterapi.api.specs.references import PoolReference
from moorage.frontends.shared.controller.discovery import OnDemand
from moorage.frontends.shared.controller.process import Process
from moorage.model import owners
from moorage.model.balancer import Address
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked, Halt, Problem, Waiting
from moorage.model.reasons import Reason
from moorage.plan.problems import attempt

_ORC_GAVE_UP = ("InvalidConfiguration", "UnrecoverableError")  # reasons of an Image's condition Progressing


class Supplies(Struct, frozen=True):
    """What other controllers supply for a server, or why they have not. None: its spec does not ask for it."""

    image_id: str | Problem | None = None
    address: Address | Problem | None = None


def claim_name(server: str) -> str:
    """Returns the name of the IPAddressClaim for a server's floating IP."""
    return f"{server}-floating-ip-address"


def is_claim_on(claim: IpClaim, pool: PoolReference) -> bool:
    return (claim.spec.pool_ref.kind, claim.spec.pool_ref.name) == (pool.kind, pool.name)


class Suppliers:
    """The caches of those controllers' objects."""

    def __init__(self, process: Process) -> None:
        self.images = OnDemand(process, neighbours.IMAGES)
        self.claims = OnDemand(process, neighbours.IP_CLAIMS)
        self.addresses = OnDemand(process, neighbours.IP_ADDRESSES)

    async def watch_claims(self) -> None:
        """Fills the caches of IPAddressClaims and IPAddresses, or raises `Halt`."""
        for cache in (self.claims, self.addresses):
            await cache.fill()
            cache.filled()

    async def watch_for(self, spec: MachineSpec) -> None:
        """Fills the caches that `supplies` will read for this spec, as far as it can."""
        if spec.image.image_ref:
            await self.images.fill()
        if spec.floating_ip_pool_ref:
            await self.claims.fill()
            await self.addresses.fill()

    def supplies(self, namespace: str, server: str, spec: MachineSpec) -> Supplies:
        image, pool = spec.image.image_ref, spec.floating_ip_pool_ref
        return Supplies(
            attempt(lambda: self._image_id(namespace, image.name)) if image else None,
            attempt(lambda: self._address(namespace, claim_name(server), pool)) if pool else None,
        )

    def _image_id(self, namespace: str, name: str) -> str:
        image = self.images.get(namespace, name)
        if image is None:
            raise Halt(Waiting(Reason.WAITING_FOR_IMAGE, f"The Image {name} does not exist.", watched=True))
        said = {each.type: each for each in image.status.conditions}
        available, progress = said.get("Available"), said.get("Progressing")
        if available and available.status == "True" and image.status.id:
            return image.status.id
        cause = f" ORC says: {progress.message}" if progress else ""
        message = f"The Image {name} is not available.{cause}"
        if progress and progress.reason in _ORC_GAVE_UP:
            raise Halt(Blocked(Reason.WAITING_FOR_IMAGE, message, "Correct that Image."))
        raise Halt(Waiting(Reason.WAITING_FOR_IMAGE, message, watched=True))

    def _address(self, namespace: str, name: str, pool: PoolReference) -> Address:
        claim = self.claims.get(namespace, name)
        if claim is None:
            raise Halt(
                Waiting(
                    Reason.WAITING_FOR_ADDRESS, f"The IPAddressClaim {name} does not exist.", watched=True
                )
            )
        found = self.addresses.get(namespace, claim.status.address_ref.name)
        if found and is_claim_on(claim, pool):
            lender = Owner.of("", owners.FLOATING_IP_POOL, namespace, pool.name, "").hash
            return Address(network_id=None, address=found.spec.address, lender=lender)
        said = (each for each in claim.status.conditions if each.type == "Ready" and each.message)
        cause = "".join(f" The pool says: {each.message}" for each in said)
        message = f"The {pool.kind} {pool.name} has not answered the IPAddressClaim {name}.{cause}"
        raise Halt(Waiting(Reason.WAITING_FOR_ADDRESS, message, watched=True))
