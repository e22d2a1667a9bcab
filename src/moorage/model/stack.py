"""A Stack: everything that one owner wants in the cloud. Deleting is planning against one that wants nothing."""

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.balancer import Address, Balancer, BalancerClaim, Pool
from moorage.model.kind import Kind
from moorage.model.marks import Owner, short
from moorage.model.outcome import Blocked, Notice, Problem, Waiting
from moorage.model.refs import Fields, Ref


class Resource(Struct, frozen=True):
    """A resource of any kind but those of a load balancer and floating IPs. Fields left out are left alone."""

    kind: Kind
    key: str  # unique in its Stack
    fields: Fields
    after: tuple[str, ...] = ()  # keys that must be ready before it is created, besides those of its Refs
    rules: tuple[Fields, ...] | None = None  # of a security group: these and no others
    replace_on_error: bool = False  # also after it has once worked
    obstacle: Waiting | Blocked | None = None  # why it cannot be created now; one that exists is kept
    part_of: str = ""  # the key of a server that is given it when it is made, and never afterwards


class Interface(Struct, frozen=True):
    """A router's interface on a subnet of ours. It goes when the subnet goes."""

    key: str
    router_id: str | Ref
    subnet_id: Ref


class PortAddress(Struct, frozen=True):
    """A floating IP on a port that is not a load balancer's."""

    key: str
    port_id: Ref | str | None  # None: the address is only kept in the project, wherever it is attached
    address: Address
    after: tuple[str, ...] = ()
    # If given, the address is only kept in the project while any port but one of these has it.
    takes_from: tuple[str, ...] | None = None


class GroupAttachment(Struct, frozen=True):
    """A security group of ours is on these borrowed ports, and on no other."""

    group: str  # its key
    port_ids: tuple[str, ...] = ()


class Route(Struct, frozen=True):
    """One extra route of a router."""

    destination: str
    nexthop: str  # empty: not known, so a route that exists stays
    server_id: str = ""  # helps to find the next hop's port

    @property
    def key(self) -> str:
        return f"route to {self.destination} via {self.nexthop}"


class RouteAttachment(Struct, frozen=True):
    """A borrowed router has these routes, and no others into `ranges`. Each comes with its address pair."""

    router_id: str
    ranges: tuple[str, ...]
    routes: tuple[Route, ...] = ()


class Claim(Struct, frozen=True):
    """An unmarked resource is adopted if the owner points at it and it has exactly this name or description."""

    kind: Kind
    key: str
    ids: tuple[str, ...] = ()
    name: str | None = None
    description: str | None = None
    name_is_proof: bool = False  # it holds the owner's UID, so nothing needs to point


class Transfer(Struct, frozen=True):
    """These resources have the owner's mark from another scope, and are to get that of its own."""

    scope: str
    resources: tuple[tuple[Kind, str], ...]  # with their ids; a load balancer stands for its children too


class Input(Struct, frozen=True):
    """How one of several objects fares that an owner is built from. Its problems are not the owner's."""

    key: str
    served: bool  # some of what it asks for is in the Stack
    problems: tuple[Problem, ...] = ()
    notices: tuple[Notice, ...] = ()


class Stack(Struct, frozen=True, kw_only=True):
    owner: Owner

    # What is wanted.
    resources: tuple[Resource, ...] = ()  # each after those that it refers to
    interfaces: tuple[Interface, ...] = ()
    addresses: tuple[PortAddress, ...] = ()
    attachments: tuple[GroupAttachment, ...] = ()
    routes: RouteAttachment | None = None
    balancer: Balancer | None = None
    transfer: Transfer | None = None  # if so, nothing else is planned

    # Where to look for what is ours. These stay when the owner is deleted.
    kinds: tuple[Kind, ...]  # those of its `OwnerKind`, less any of which nothing is to be deleted now
    claims: tuple[Claim, ...] = ()
    balancer_claim: BalancerClaim = BalancerClaim()
    keep: frozenset[str] = frozenset()  # keys that are unmarked and left, rather than deleted
    spared: frozenset[str] = frozenset()  # keys that are neither wanted nor deleted: they stay as they are
    # If given, a floating IP that is not wanted goes only if it has one of these keys. Any other may be lent out.
    returned: frozenset[str] | None = None
    clears_workload: bool = False  # a cluster's teardown: what its Services and Ingresses left goes too

    # Changes when the user edits the owner. Differences found at a takeover are left alone until it does.
    revision: str = ""
    notices: tuple[Notice, ...] = ()
    # Parts of the wish that could not be built. They keep the owner from being ready, and hold back no write:
    # the builder does that with `spared`, an obstacle, a field that it leaves out, or `Balancer.unsure`.
    problems: tuple[Problem, ...] = ()
    inputs: tuple[Input, ...] = ()

    def keeps(self, key: str) -> bool:
        """Says whether `keep` has this key, in its full or its short form."""
        return short(key) in map(short, self.keep)

    def without_nodes(self) -> "Stack":
        """Returns the Stack less all that follows the cluster's Nodes: members, and the ports that get our groups."""

        def emptied(pool: Pool) -> Pool:
            members = pool.members
            if members:
                port = 0 if members.pods_of else members.port  # a named port can differ from Pod to Pod
                members = replace(members, backends=frozenset(), subset=None, more=(), port=port)
            return replace(pool, members=members)

        balancer = self.balancer
        balancer = balancer and replace(
            balancer, pools=tuple(map(emptied, balancer.pools)), fallback_members=None
        )
        attachments = tuple(replace(each, port_ids=()) for each in self.attachments)
        return replace(self, balancer=balancer, attachments=attachments)

    def build_problems(self) -> tuple[Problem, ...]:
        """Returns all that its builder found wrong, whether or not that matters to what exists."""
        balancer = self.balancer
        address = balancer.floating.obstacle if balancer and balancer.floating else None
        return (
            *self.stated_problems(),
            *(balancer.obstacles if balancer else ()),
            *([address] if address else ()),
        )

    def stated_problems(self) -> tuple[Problem, ...]:
        """Returns those of them that its user is told of in any case."""
        return (*self.problems, *(problem for each in self.inputs for problem in each.problems))
