"""Builds the Stack of an OpenStackFloatingIPPool, and chooses an address for each claim that waits.

An address is deleted only because its IPAddress is: that none names it proves nothing, since the objects of a
pool that is moved or restored arrive one by one.
"""

from collections.abc import Mapping

from msgspec import Struct

from moorage.frontends.clusterapi.api.neighbours import IpAddress, IpClaim
from moorage.frontends.clusterapi.api.objects import FloatingIpPool
from moorage.frontends.clusterapi.api.specs.references import Reference
from moorage.frontends.clusterapi.stacks import references
from moorage.frontends.shared.infrastructure import lookups
from moorage.model.balancer import Address
from moorage.model.kind import Row
from moorage.model.kinds.neutron import FLOATING_IP, NETWORK
from moorage.model.marks import TEXT_LIMIT, Owner, short
from moorage.model.outcome import Blocked, Halt, Problem, Waiting, some_of
from moorage.model.reasons import Reason
from moorage.model.snapshot import Query, Snapshot
from moorage.model.stack import Claim, PortAddress, Stack
from moorage.plan.ownership import is_claimed, require_visibility
from moorage.plan.problems import attempt

PROMISED = "moorage/address"  # an annotation of a claim: it is stored before the IPAddress is made


class Demand(Struct, frozen=True):
    """What a pool's claims and IPAddresses ask of it."""

    held: Mapping[str, str]  # the name of its IPAddress, by address
    waiting: tuple[IpClaim, ...]  # oldest first
    released: tuple[IpAddress, ...]  # they are being deleted, and their claims have gone
    elsewhere: frozenset[str]  # the addresses that the namespace's other pools have given out


class BuiltPool(Struct, frozen=True):
    """A Stack, and what is needed besides the Report to answer the claims."""

    stack: Stack
    demand: Demand
    keys: Mapping[str, str]  # of the addresses that exist
    offers: Mapping[str, str] = {}  # by a claim's name: the key of the address that it is to get
    free: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    network: Row | None = None


class PoolBuilder:
    """Builds one Stack from one Snapshot."""

    def __init__(self, target: FloatingIpPool, owner: Owner, demand: Demand, snapshot: Snapshot) -> None:
        self._target = target
        self._owner = owner
        self._demand = demand
        self._snapshot = snapshot
        name = target.metadata.name
        self._description = f"Created by cluster-api-provider-openstack OpenStackFloatingIPPool {name}"[
            :TEXT_LIMIT
        ]
        self._tags = (f"cluster-api-provider-openstack-fip-pool-{name}"[:TEXT_LIMIT],)
        listed = (each.strip() for each in target.spec.pre_allocated_floating_ips)
        self._preallocated = list(dict.fromkeys(listed))
        self._released = [each.spec.address for each in demand.released]

        self._rows: dict[str, Row] = {}  # by address
        self._keys: dict[str, str] = {}
        self._claims: list[Claim] = []
        self._own: list[str] = []  # the addresses that the pool or CAPO's has allocated
        self._find_addresses()

    def _find_addresses(self) -> None:
        require_visibility(self._snapshot)
        for row in self._snapshot.where(FLOATING_IP, owner=self._owner.tag):
            address = row["floating_ip_address"]
            self._rows[address] = row
            self._keys[address] = next(mark.key for mark in row["marks"] if self._owner.made(mark))
            self._own.append(address)
        named = (*self._preallocated, *self._demand.held, *self._released, *self._target.status.available_ips)
        others = [
            each
            for each in dict.fromkeys(named)
            if each not in self._rows and references.address_or_none(each)
        ]
        self._snapshot.need(Query.of(FLOATING_IP, floating_ip_address=each) for each in others)
        for address in others:
            for row in self._snapshot.where(FLOATING_IP, floating_ip_address=address):
                self._rows[address], self._keys[address] = row, short(address)
                if address not in self._preallocated:
                    claim = Claim(FLOATING_IP, short(address), (row["id"],), description=self._description)
                    self._claims.append(claim)
                    if is_claimed(claim, row):
                        self._own.append(address)

    def build(self) -> BuiltPool:
        """Returns the Stack that keeps what the pool has, and allocates what the waiting claims need."""
        demand, limit = self._demand, self._target.spec.max_ips
        network = attempt(self._network)
        problems = [network] if isinstance(network, Problem) else []
        offers, free = self._offers()
        new = []
        for claim in (each for each in demand.waiting if each.metadata.name not in offers):
            if limit is not None and 0 <= limit <= len(demand.held) + len(offers):
                message = f"The IPAddressClaim {claim.metadata.name} waits, since maxIPs is {limit}."
                problems.append(Blocked(Reason.MAX_IPS_REACHED, message))
                break
            if isinstance(network, dict):
                offers[claim.metadata.name] = key = _key_for(claim)
                wanted = Address(network_id=network["id"], description=self._description, tags=self._tags)
                new.append(PortAddress(key, None, wanted))

        deleting = self._target.spec.reclaim_policy == "Delete"
        returned = self._returned() - set(offers.values()) if deleting else frozenset[str]()
        kept = [
            PortAddress(key, None, Address(network_id=None, address=address, tags=self._tags))
            for address, key in self._keys.items()
            if key not in returned
        ]
        failed = [each for each in demand.held if each not in self._rows]
        failed += [each for each in self._preallocated if each not in demand.held and not self._is_idle(each)]
        return BuiltPool(
            self._stack(returned, (*kept, *new), tuple(problems)),
            demand,
            self._keys,
            offers,
            tuple(free),
            tuple(each for each in failed if each not in self._released),
            network if isinstance(network, dict) else None,
        )

    def teardown(self) -> BuiltPool:
        """Returns the Stack that wants nothing. While any address is claimed, only the released ones go."""
        stack = self._stack(None)
        if names := sorted(self._demand.held.values()):
            message = f"It goes after its IPAddressClaims: {some_of(names)}."
            stack = self._stack(
                self._returned(), (), (Waiting(Reason.ADDRESSES_CLAIMED, message, watched=True),)
            )
        # The status may be all that points at the addresses that CAPO has kept.
        return BuiltPool(stack, self._demand, self._keys, free=self._target.status.available_ips)

    def _stack(
        self,
        returned: frozenset[str] | None,
        addresses: tuple[PortAddress, ...] = (),
        problems: tuple[Problem, ...] = (),
    ) -> Stack:
        return Stack(
            owner=self._owner,
            kinds=(FLOATING_IP,),
            addresses=addresses,
            claims=tuple(self._claims),
            returned=returned,
            keep=frozenset(self._keys[each] for each in self._own if each in self._preallocated),
            problems=problems,
        )

    def _returned(self) -> frozenset[str]:
        staying = {*self._preallocated, *self._demand.held}
        return frozenset(
            self._keys[each] for each in self._own if each in self._released and each not in staying
        )

    def _is_idle(self, address: str) -> bool:
        """Says whether the project has this address, and nothing outside the pool uses it."""
        row = self._rows.get(address)
        if row is None or row["port_id"] or address in self._demand.elsewhere:
            return False
        return address in self._own or not row["marks"]

    def _offers(self) -> tuple[dict[str, str], list[str]]:
        """Returns the existing addresses that waiting claims get, as in `BuiltPool.offers`, and those left over."""
        demand = self._demand
        unheld = [
            each
            for each in dict.fromkeys((*self._preallocated, *sorted(self._own)))
            if each in self._rows and each not in demand.held
        ]
        offers = {}
        for claim in demand.waiting:
            promised, own_key = claim.metadata.annotations.get(PROMISED), _key_for(claim)
            if meant := [each for each in unheld if each == promised or self._keys[each] == own_key]:
                offers[claim.metadata.name] = self._keys[meant[0]]
                unheld.remove(meant[0])
        # One that is being released may have a delete on its way.
        free = [each for each in unheld if self._is_idle(each) and each not in self._released]
        for claim in demand.waiting:
            if free and claim.metadata.name not in offers:
                offers[claim.metadata.name] = self._keys[free.pop(0)]
        return offers, free

    def _network(self) -> Row:
        """Returns the network to allocate from. Without a wish, one that appears later does not unsettle the pool."""
        source, published = "spec.floatingIPNetwork", self._target.status.floating_ip_network
        if ref := self._target.spec.floating_ip_network or (Reference(published.id) if published else None):
            return references.follow(self._snapshot, NETWORK, ref, source, **{"router:external": "true"})
        if found := lookups.external_network(self._snapshot, source):
            return found
        raise Halt(Blocked(Reason.NOT_FOUND, "The cloud has no external network.", f"Give {source}."))


def _key_for(claim: IpClaim) -> str:
    """Returns the key of the address that is allocated for this claim. No later one has the same."""
    return short(f"for {claim.metadata.uid}")
