"""Describes a wanted load balancer with its children, how an owner finds its own, and what it then publishes."""

from collections.abc import Mapping
from enum import Enum, auto

from msgspec import Struct

from moorage.model.candidates import Subset
from moorage.model.kind import Kind
from moorage.model.marks import Owner
from moorage.model.members import Backend
from moorage.model.outcome import Problem
from moorage.model.refs import Fields, Ref

# The logical keys in the marks on a load balancer, on its VIP port and on its floating IP.
HOLDER = "lb"  # this owner made or inherited it, and deletes it if it is the last to leave
GUEST = "guest"  # this owner only has listeners on it
VIP_PORT = "vip"
FLOATING = "fip"


class Address(Struct, frozen=True, kw_only=True):
    """A wanted floating IP."""

    network_id: str | None  # None: keep any that is attached, and allocate none
    subnet_ids: tuple[str, ...] = ()  # tried in turn
    address: str | None = None  # this one and no other; borrowed if the project already has it
    description: str = ""
    tags: tuple[str, ...] = ()
    obstacle: Problem | None = None  # why none can be allocated now; one that exists is kept
    reserved: str = ""  # a regular expression for how the descriptions of others' addresses begin
    taken: bool = False  # an owner in another namespace publishes `address`
    # The hash of an owner that has given `address` to this one, and keeps its own mark on it.
    lender: str = ""


class Vip(Struct, frozen=True, kw_only=True):
    """Where a load balancer's virtual IP is to be."""

    subnet_id: str | Ref | None = None
    network_id: str | Ref | None = None
    address: str | None = None
    port_id: str | None = None  # the user's own port
    guessed: bool = False  # nobody asked for this subnet, so another is no difference
    ipv6_subnet_id: str | None = None  # of a second address, beside an IPv4 one on the same network
    ipv6_address: str | None = None


class PodSource(Struct, frozen=True):
    """Whose Pods a pool's members are."""

    service: str  # its key
    port: str  # the name of one of its ports
    ip_versions: tuple[int, ...]


class Members(Struct, frozen=True, kw_only=True):
    """All the members of a pool. Apart from those in `more`, they differ only in address and name."""

    backends: frozenset[Backend]
    subset: Subset | None = None  # some of `backends` will do
    may_stay: frozenset[Backend] = frozenset()  # more backends, each only if it is a member already
    ports: tuple[tuple[str, Ref], ...] = ()  # more backends: a name, and a port of the same Stack
    port: int
    monitor_port: int | None = None
    weight: int = 1
    subnet_id: str | Ref | None = None
    more: tuple["Members", ...] = ()  # those with another port, subnet or weight
    pods_of: PodSource | None = None

    @property
    def parts(self) -> tuple["Members", ...]:
        return self, *self.more


class Target(Struct, frozen=True):
    """A Service's port that a pool leads to, through Nodes or at its Pods."""

    service: str  # its key
    port: int | str

    def __str__(self) -> str:
        return f"{self.service}:{self.port}"


class Pool(Struct, frozen=True, kw_only=True):
    key: str
    fields: Fields  # at least a name that no other pool has, `protocol` and `lb_algorithm`
    members: Members | None  # None: leave them as they are
    monitor: Fields | None = None
    targets: tuple[Target, ...] = ()  # for `status`, the metrics and messages; no write depends on them


class Rule(Struct, frozen=True, order=True, repr_omit_defaults=True):
    """An L7 rule. Its `repr` enters the mark of its policy."""

    type: str
    compare_type: str
    value: str
    invert: bool = False
    key: str = ""  # the name of a header


class Policy(Struct, frozen=True, kw_only=True):
    """An L7 policy. It is known by its rules, so one with other rules is another policy."""

    rules: tuple[Rule, ...]
    fields: Fields  # `action`, and its target: `redirect_pool_id` is a Ref to a Pool
    # The indexes of all policies that must stay before it, even indirectly.
    behind: frozenset[int] = frozenset()
    description: str = ""  # unlike other descriptions it is kept right, since it says who asked for the route

    @property
    def pool(self) -> str | None:
        """The key of the wanted pool that it leads to, if it leads to one."""
        target = self.fields.get("redirect_pool_id")
        return target.key if isinstance(target, Ref) else None


class Validity(Struct, frozen=True, order=True):
    """When the certificate in a Kubernetes Secret is valid, in seconds since the epoch."""

    secret: str  # its key
    begins: float
    ends: float


class Certificate(Struct, frozen=True):
    """A certificate that the same Stack stores in Barbican."""

    name: str  # of its secret, which a renewal keeps
    key: str | None  # of the Resource that holds it; None while there is no usable one
    kin: str = ""  # until then, the serving ones stay whose names begin so
    validity: Validity | None = None


class Listener(Struct, frozen=True, kw_only=True):
    key: str
    fields: Fields  # at least `protocol` and `protocol_port`
    pool: str | None = None  # the key of its default pool
    policies: tuple[Policy, ...] = ()  # the first that matches wins
    certificates: tuple[Certificate, ...] | None = None  # the default first; it does not open without one
    awaited: bool = True  # while it lacks a certificate, redirects and the closing of other ports wait
    closed_at_takeover: bool = False  # the replaced tool would not have opened it
    allowed_routers: tuple[Ref, ...] = ()  # their external addresses are added to `allowed_cidrs`


class Aspect(Enum):
    """A part of an existing load balancer's settings that can stay as it is while the rest follows the Stack."""

    PROTOCOL = auto()  # of listeners and their pools, with the headers that go with it
    AFFINITY = auto()  # session persistence
    MONITOR = auto()  # whether a pool has one, its settings, and the port that it probes
    CERTIFICATE = auto()  # the one that the user has stored, and that a listener's fields name
    SOURCES = auto()  # who may connect
    EXPOSURE = auto()  # no port is opened, no source range is widened, and no first floating IP is attached
    LAYOUT = auto()  # no listener, route, pool or monitor comes or goes


class Balancer(Struct, frozen=True, kw_only=True):
    """A wanted load balancer, or on a shared one, this owner's part of it."""

    fields: Fields  # name, description, tags, provider, flavor and zone
    vip: Vip
    listeners: tuple[Listener, ...] = ()
    pools: tuple[Pool, ...] = ()
    floating: Address | None = None  # None: an internal load balancer
    serial: bool = False  # the provider takes neither a fully populated create nor a member batch
    replace_on_error: bool = False
    named_pools: bool = False  # a pool's name says where it leads, whichever listeners use it
    after: tuple[str, ...] = ()  # keys that must be ready before it is created
    # The user's settings for these cannot be used, so what exists stays.
    unsure: frozenset[Aspect] = frozenset()
    obstacles: tuple[Problem, ...] = ()  # why it cannot be made now; one that exists is kept up
    # The members for a pool that serves on though it is not wanted. Port 0 stands for the one that it has.
    fallback_members: Members | None = None
    # If the builder has read the routes that exist: the ids of the listeners and enabled policies that it saw.
    seen_routing: frozenset[str] | None = None
    extra_tags: Mapping[Kind, tuple[str, ...]] = {}  # the user's, which follow edits


class Sharer(Struct, frozen=True):
    """Another owner that may be on the same load balancer."""

    owner: Owner
    tag: str  # by which the replaced tool knows its resources
    names: tuple[str, ...]  # that the replaced tool gives its load balancer


class Sharing(Struct, frozen=True, kw_only=True):
    """The terms on which an owner may put listeners on a load balancer that is not its own."""

    tag_prefix: str  # tags that start with this count as its users
    limit: int  # of its users
    foreign_names: str  # a regular expression for the names of load balancers that belong to somebody else
    peer_names: str = ""  # and one for the names of those that were made for an owner like this one
    hosts: tuple[Sharer, ...] = ()  # the owners that let this one in


class BalancerClaim(Struct, frozen=True, kw_only=True):
    """Where an owner says that its load balancer is, and what the tool that we replace would have called it.

    Users can edit the id and the addresses, so those never prove anything alone: the name has to match too.
    """

    id: str | None = None
    id_is_ours: bool = False  # a controller wrote the id back; if it is dead, build another
    addresses: tuple[str, ...] = ()  # as published
    unserved_since: float = 0  # when the owner was created, if its status shows that nothing has served it
    names: tuple[str, ...] = ()  # of the load balancer; the present one comes first
    tag: str | None = None  # on the load balancer and on this owner's listeners
    children: str = ""  # a regular expression for the names of its listeners and pools, with {name} in it
    floating_description: str | None = None
    lends_to: str = ""  # the hash of the owner that may take its floating IP for now
    sharing: Sharing | None = None
    sharers: tuple[Sharer, ...] = ()  # marked along with this owner, so that a takeover costs one cycle
    cascade: bool = True  # false: delete the children one by one first
    # The owner cannot ask for L7 policies or other headers, so they are the user's.
    additions_stay: bool = False


class Served(Struct, frozen=True, kw_only=True):
    """The load balancer that serves an owner, as its front end is to publish it."""

    id: str  # empty while there is no load balancer
    claimed: str | None  # the claim's id when this was planned; a user may have edited it since
    vip: str = ""
    address: str | None = None  # None: leave what is published; empty: withdraw it
    ipv6_address: str = ""  # a second one, to publish along with `address`
    complete: bool = False  # apart from members, it has all that is wanted and nothing else
    holder: bool = True
    misdirected: bool = False  # the claim's id names another live load balancer, and was not followed

    @property
    def addresses(self) -> tuple[str, ...]:
        """All that are to be published, unless `address` is None."""
        return tuple(filter(None, (self.address, self.ipv6_address)))
