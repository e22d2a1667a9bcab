"""A desired load balancer, with everything that hangs from it."""

from enum import Enum, auto

from msgspec import Struct

from moorage.model.marks import Owner
from moorage.model.members import Backend
from moorage.model.outcome import Problem
from moorage.model.refs import Fields, Ref

# The logical keys of the load balancer itself, which its marks carry.
HOLDER = "lb"  # this owner made or inherited it, and deletes it if it is the last to leave
GUEST = "guest"  # this owner only has listeners on it
VIP_PORT = "vip"
FLOATING = "fip"


class Address(Struct, frozen=True, kw_only=True):
    """A floating IP on a port."""

    network_id: str | None  # None: keep any that is attached, and allocate none
    subnet_ids: tuple[str, ...] = ()  # tried in turn
    address: str | None = None  # this one and no other; borrowed if the project already has it
    description: str = ""
    tags: tuple[str, ...] = ()
    obstacle: Problem | None = None  # why none can be allocated now; one that exists is kept
    reserved: str = ""  # a regular expression for how the descriptions of others' addresses begin
    taken: bool = False  # an owner in another namespace publishes `address`


class Vip(Struct, frozen=True, kw_only=True):
    subnet_id: str | Ref | None = None
    network_id: str | Ref | None = None
    address: str | None = None
    port_id: str | None = None  # the user's own port
    guessed: bool = False  # nobody asked for this subnet, so another is no difference


class Members(Struct, frozen=True, kw_only=True):
    backends: frozenset[Backend]
    ports: tuple[tuple[str, Ref], ...] = ()  # more backends: a name, and a port of the same Stack
    port: int
    monitor_port: int | None = None
    subnet_id: str | Ref | None = None


class Pool(Struct, frozen=True, kw_only=True):
    key: str
    fields: Fields  # at least a name that no other pool has, `protocol` and `lb_algorithm`
    members: Members | None  # None: leave them as they are
    monitor: Fields | None = None


class Rule(Struct, frozen=True, order=True):
    type: str
    compare_type: str
    value: str


class Policy(Struct, frozen=True, kw_only=True):
    """Its rules are its identity."""

    rules: tuple[Rule, ...]
    fields: Fields  # `action`, and its target: `redirect_pool_id` is a Ref to a Pool
    behind: frozenset[int] = frozenset()  # the earlier policies that must stay before it, and theirs too

    @property
    def pool(self) -> str | None:
        """The key of the wanted pool that it leads to, if it leads to one."""
        target = self.fields.get("redirect_pool_id")
        return target.key if isinstance(target, Ref) else None


class Certificate(Struct, frozen=True):
    name: str  # of its secret, which a renewal keeps
    key: str | None  # of the Resource that holds it; None while there is no usable one


class Listener(Struct, frozen=True, kw_only=True):
    key: str
    fields: Fields  # at least `protocol` and `protocol_port`
    pool: str | None = None  # the key of its default pool
    policies: tuple[Policy, ...] = ()  # the first that matches wins
    certificates: tuple[Certificate, ...] | None = None  # the default first; it does not open without one
    novel: bool = False  # the replaced tool would not have opened it, so a takeover does not
    allowed_routers: tuple[Ref, ...] = ()  # their external addresses are added to `allowed_cidrs`


class Aspect(Enum):
    """A side of a live load balancer that can stay as it is while the rest follows the Stack."""

    PROTOCOL = auto()
    AFFINITY = auto()
    MONITOR = auto()
    CERTIFICATE = auto()  # that which a listener's fields name
    SOURCES = auto()  # who may connect
    EXPOSURE = auto()  # no port is opened, no source range is widened, and no first floating IP is attached
    LAYOUT = auto()  # no listener, route, pool or monitor comes or goes


class Balancer(Struct, frozen=True, kw_only=True):
    fields: Fields  # name, description, tags, provider, flavor and zone
    vip: Vip
    listeners: tuple[Listener, ...] = ()
    pools: tuple[Pool, ...] = ()
    floating: Address | None = None  # None: an internal load balancer
    serial: bool = False  # the provider takes neither a fully populated create nor a member batch
    replace_on_error: bool = False
    named_pools: bool = False  # a pool's name says where it leads, whichever listeners use it
    after: tuple[str, ...] = ()  # keys that must be ready before it is created
    unsure: frozenset[Aspect] = frozenset()  # the user's wish could not be read, so what exists stays
    obstacles: tuple[Problem, ...] = ()  # why it cannot be made now; one that exists is kept up
    nodes: Members | None = (
        None  # for a pool that serves on though it is not wanted; port 0 stands for its own
    )


class Fellow(Struct, frozen=True):
    """Another owner that names the same load balancer, with what the replaced tool calls its own."""

    owner: Owner
    tag: str
    names: tuple[str, ...]


class Sharing(Struct, frozen=True, kw_only=True):
    """The terms on which an owner may put listeners on a load balancer that is not its own."""

    tag_prefix: str  # tags that start with this count as its users
    limit: int
    closed: str  # a regular expression for the names of load balancers that belong to somebody else
    made: str = ""  # and one for the names of those that were made for an owner like this one
    hosts: tuple[Fellow, ...] = ()  # the owners that let this one in


class BalancerClaim(Struct, frozen=True, kw_only=True):
    """Where an owner says that its load balancer is, and what the tool that we replace would have called it.

    Users can edit what points, so it never proves anything alone: the name has to match too.
    """

    id: str | None = None
    id_is_ours: bool = False  # a controller wrote the id back; if it is dead, build another
    addresses: tuple[str, ...] = ()  # as published
    unserved_since: float = 0  # when the owner was created, if its status shows that nothing has served it
    names: tuple[str, ...] = ()
    tag: str | None = None  # on the load balancer and on this owner's listeners
    children: str = ""  # a regular expression for the names of its listeners and pools, with {name} in it
    floating_description: str | None = None
    sharing: Sharing | None = None
    fellows: tuple[Fellow, ...] = ()  # marked along with this owner, so that a takeover costs one cycle
    cascade: bool = True  # false: delete the children one by one first
    # The owner cannot ask for L7 policies or other headers, so they are the user's.
    additions_stay: bool = False


class Served(Struct, frozen=True, kw_only=True):
    """What a front end publishes."""

    id: str  # empty while there is no load balancer
    claimed: str | None  # the claim's id when this was planned; a user may have edited it since
    vip: str = ""
    address: str | None = None  # None: leave what is published; empty: withdraw it
    holder: bool = True
    misdirected: bool = False  # the claim's id names another live load balancer, and was not followed
