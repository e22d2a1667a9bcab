"""The load balancer in front of a cluster's API servers."""

from msgspec import Struct
from msgspec.structs import asdict

from moorage.frontends.shared.infrastructure.network import Location
from moorage.frontends.shared.infrastructure.part import Id, Label, Part
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import Address, Aspect, Balancer, Listener, Members, Pool, Vip
from moorage.model.cloud import ALLOWED_CIDRS_SINCE
from moorage.model.members import Backend
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Ref
from moorage.model.snapshot import Snapshot

_ANYWHERE = "0.0.0.0/0"


class ApiMonitor(Struct, frozen=True, kw_only=True):
    """How often the API servers are probed, in Octavia's own fields."""

    delay: int = 10
    timeout: int = 5
    max_retries: int = 5
    max_retries_down: int = 3


class ApiBalancer(Struct, frozen=True, kw_only=True):
    """The load balancer that is wanted.

    For each port it has a listener, a pool and a monitor called `<name>-<port>`.
    """

    label: Label
    location: Location
    ports: tuple[int, ...] = (6443,)
    floating: Address | None = None
    vip_address: str | None = None
    allowed_cidrs: tuple[str, ...] = ()  # none: anybody
    allowed_routers: tuple[str, ...] = ()  # keys of routers in this Stack, whose addresses are allowed too
    backends: frozenset[Backend] | None = frozenset()  # None: leave the members as they are
    backend_ports: tuple[tuple[str, str], ...] = ()  # more members: a name, and a port's key in this Stack
    member_subnet_id: Id | None = None  # needed if the members are on another network than the VIP
    monitor: ApiMonitor = ApiMonitor()
    ready_path: str = ""  # the monitor asks for it over HTTPS, and otherwise only connects
    provider: str | None = None
    flavor_id: str | None = None
    zone: str | None = None
    replace_on_error: bool = False


def restricts_sources(snapshot: Snapshot, provider: str | None) -> bool:
    """Says whether this provider, on this Octavia, can enforce a listener's source ranges."""
    return provider != "ovn" and snapshot.features(OCTAVIA).version >= ALLOWED_CIDRS_SINCE


def api_balancer(snapshot: Snapshot, spec: ApiBalancer) -> Part:
    """Returns the load balancer.

    If its source ranges cannot be enforced, nothing is opened, and a problem says so.
    """
    restricting = restricts_sources(snapshot, spec.provider)
    unguarded = bool(spec.allowed_cidrs) and _ANYWHERE not in spec.allowed_cidrs and not restricting
    problems = (_unenforceable(spec.provider),) if unguarded else ()
    ports = tuple(dict.fromkeys(spec.ports))
    balancer = Balancer(
        fields={
            **spec.label.fields(),
            "provider": spec.provider,
            "flavor_id": spec.flavor_id,
            "availability_zone": spec.zone,
        },
        vip=Vip(
            subnet_id=spec.location.subnet_id,
            network_id=None if spec.location.subnet_id else spec.location.network_id,
            address=spec.vip_address,
        ),
        listeners=tuple(_listener(spec, port, restricting) for port in ports),
        pools=tuple(_pool(spec, port) for port in ports),
        floating=spec.floating,
        replace_on_error=spec.replace_on_error,
        after=spec.location.routed_after,
        obstacles=problems,
        unsure=frozenset({Aspect.SOURCES, Aspect.EXPOSURE} if problems else ()),
    )
    return Part(balancer=balancer, problems=problems)


def _unenforceable(provider: str | None) -> Blocked:
    which = "Octavia's OVN provider" if provider == "ovn" else "Octavia before API 2.12"
    return Blocked(
        Reason.UNSUPPORTED,
        f"{which} cannot restrict the API to the allowed ranges. No load balancer or port is opened, and one "
        "that is open already lets everybody in.",
        "Do without the ranges and filter elsewhere, or use amphora on Octavia 2.12 or later.",
    )


def _named(spec: ApiBalancer, port: int) -> Fields:
    return Label(f"{spec.label.name}-{port}", tags=spec.label.tags).fields()


def _listener(spec: ApiBalancer, port: int, restricting: bool) -> Listener:
    fields = {**_named(spec, port), "protocol": "TCP", "protocol_port": port, "admin_state_up": True}
    if restricting:
        fields["allowed_cidrs"] = sorted(set(spec.allowed_cidrs))
    routers = spec.allowed_routers if restricting and spec.allowed_cidrs else ()
    return Listener(
        key=f"listener-{port}", fields=fields, pool=f"pool-{port}", allowed_routers=tuple(map(Ref, routers))
    )


def _pool(spec: ApiBalancer, port: int) -> Pool:
    named = _named(spec, port)
    members = None
    if spec.backends is not None:
        prefix = f"{named['name']}-"
        members = Members(
            backends=frozenset(Backend(each.address, (prefix + each.name)[-255:]) for each in spec.backends),
            ports=tuple(((prefix + name)[-255:], Ref(key)) for name, key in spec.backend_ports),
            port=port,
            subnet_id=spec.member_subnet_id,
        )
    probe = {"type": "HTTPS", "url_path": spec.ready_path} if spec.ready_path else {"type": "TCP"}
    algorithm = "SOURCE_IP_PORT" if spec.provider == "ovn" else "ROUND_ROBIN"
    return Pool(
        key=f"pool-{port}",
        fields={**named, "protocol": "TCP", "lb_algorithm": algorithm},
        members=members,
        monitor={"name": named["name"], **probe, **asdict(spec.monitor)},
    )
