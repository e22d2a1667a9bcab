"""Making a load balancer that does not exist."""

from collections import Counter

from msgspec.structs import replace

from moorage.model.balancer import Address, Vip
from moorage.model.kinds.neutron import PORT
from moorage.model.kinds.octavia import LOAD_BALANCER, PROVIDER
from moorage.model.ledger import Entry
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from moorage.model.refusal import Meaning
from tests.harness.planner import (
    NODES,
    NOW,
    OTHER,
    PUBLIC,
    TCP_MONITOR,
    VIP,
    WEB,
    Case,
    balancer,
    cases,
    existing,
    floating_ip,
    port,
    stack,
    vip_port,
    wanted,
)

PIECE_BY_PIECE = [
    "create loadbalancer lb",
    "later: create pool pool-80",
    "later: set members pool-80",
    "later: create listener listener-80",
]
NO_SUBNET = Blocked(Reason.NOT_FOUND, "There is no such subnet.")
ON_USERS_PORT = stack(wanted(vip=Vip(port_id="users-port")))


@cases(
    {
        "the VIP port comes first": Case(
            stack(wanted()), steps=["create port vip", "later: create loadbalancer lb"]
        ),
        "one call then makes the whole tree": Case(stack(wanted()), [vip_port()], ["create loadbalancer lb"]),
        "the floating IP waits for the load balancer": Case(
            stack(wanted(floating=Address(network_id="public"))),
            [vip_port()],
            ["create loadbalancer lb", "later: create floatingip fip"],
        ),
        "a port on another subnet is deleted, and not used": Case(
            stack(wanted()),
            [vip_port(fixed_ips=[{"subnet_id": "elsewhere", "ip_address": "10.9.0.5"}])],
            ["later: create loadbalancer lb", "delete port vip"],
        ),
        "the user's free port is used": Case(
            ON_USERS_PORT, [existing(PORT, "users-port")], ["create loadbalancer lb"]
        ),
        "the user's port is refused if a load balancer has it": Case(
            ON_USERS_PORT,
            [existing(PORT, "users-port"), balancer(by=None, vip_port_id="users-port")],
            halts="InUse",
        ),
        "the user's port is refused if it is another owner's": Case(
            ON_USERS_PORT, [existing(PORT, "users-port", "nic", by=OTHER)], halts="InUse"
        ),
        "an address that the project has needs no external network": Case(
            stack(wanted(floating=Address(network_id=None, address=PUBLIC, obstacle=NO_SUBNET))),
            [vip_port(), floating_ip(by=None, port_id=None)],
            ["create loadbalancer lb", "later: update floatingip fip: port_id"],
        ),
        "another owner's load balancer of the same name is ignored": Case(
            stack(wanted()),
            [balancer(by=OTHER, vip_port_id="theirs"), vip_port()],
            ["create loadbalancer lb"],
        ),
    }
)
def test_a_new_load_balancer(case):
    case.check()


@cases(
    {
        "on OVN": Case(stack(wanted(provider="ovn")), steps=PIECE_BY_PIECE),
        "when the default provider may be OVN": Case(
            stack(wanted()), [existing(PROVIDER, "ovn"), existing(PROVIDER, "amphora")], PIECE_BY_PIECE
        ),
        "when the provider needs it": Case(stack(wanted(serial=True)), [vip_port()], PIECE_BY_PIECE),
        "after a whole tree has hung": Case(
            stack(wanted()), [vip_port()], PIECE_BY_PIECE, notes={"piecewise": "true"}
        ),
        "after a whole tree was refused": Case(
            stack(wanted()),
            [vip_port()],
            PIECE_BY_PIECE,
            refusals={"loadbalancer/lb": Counter([Meaning.UNSUPPORTED])},
        ),
        "when we may not make a port": Case(
            stack(wanted()), steps=PIECE_BY_PIECE, refusals={"port/vip": Counter([Meaning.FORBIDDEN])}
        ),
    }
)
def test_it_is_built_piece_by_piece(case):
    case.check()


@cases(
    {
        "while an unanswered create may still arrive": Case(
            stack(wanted()),
            [vip_port()],
            problems=["UnknownResult"],
            ledger={"loadbalancer/lb": Entry(until=NOW + 60)},
        ),
        "while a delete of its port may still arrive": Case(
            stack(wanted()),
            [vip_port()],
            problems=["UnknownResult"],
            ledger={"delete/port/vip": Entry(until=NOW + 60)},
        ),
        "while the one that was just made is not listed": Case(
            stack(wanted()), problems=["NotVisibleYet"], ledger={"loadbalancer/lb": Entry("lb", NOW + 20)}
        ),
        "when the credential cannot read the one that it made": Case(
            stack(wanted()),
            problems=["CannotReadBack"],
            ledger={"loadbalancer/lb": Entry("lb")},
            hidden=["lb"],
        ),
        "when Neutron hides everything": Case(stack(wanted()), hidden=["default"], halts="CannotReadBack"),
        "when Octavia has no tags": Case(stack(wanted()), problems=["Unsupported"], octavia=(2, 4)),
        "when a new owner has an obstacle": Case(stack(wanted(obstacles=(NO_SUBNET,))), halts="NotFound"),
        "when a new owner could get no floating IP": Case(
            stack(wanted(floating=Address(network_id=None, obstacle=NO_SUBNET))), halts="NotFound"
        ),
        "when a former owner has an obstacle, and its port and address stay": Case(
            stack(wanted(obstacles=(NO_SUBNET,), floating=Address(network_id="public"))),
            [vip_port(), floating_ip()],
            problems=["NotFound"],
        ),
        "when the owner was restored into another cluster": Case(
            stack(wanted(), claim={"id": "lb"}),
            [balancer(by=replace(WEB, scope="anotherscope"))],
            halts="NeedsAdoption",
        ),
    }
)
def test_nothing_is_made(case):
    case.check()


def test_the_whole_tree_carries_marks_members_and_monitors():
    body = Case(stack(wanted(port(80, monitor=TCP_MONITOR))), [vip_port()]).body(LOAD_BALANCER)
    [listener], [pool] = body["listeners"], body["pools"]
    assert (body["vip_port_id"], body["vip_address"]) == ("vip", VIP)
    assert str(WEB.mark("lb")) in body["tags"]
    assert listener["tags"] == [str(WEB.mark("listener-80"))]
    assert pool["tags"] == pool["healthmonitor"]["tags"] == [str(WEB.mark("pool-80"))]
    assert listener["default_pool"] == {"name": pool["name"]}
    assert tuple(member["address"] for member in pool["members"]) == NODES


def test_a_restricted_listener_starts_disabled_where_octavia_would_drop_its_ranges():
    restricted = stack(wanted(port(80, allowed_cidrs=["192.0.2.0/24"])))
    [old] = Case(restricted, [vip_port()], octavia=(2, 28)).body(LOAD_BALANCER)["listeners"]
    [new] = Case(restricted, [vip_port()], octavia=(2, 29)).body(LOAD_BALANCER)["listeners"]
    assert (old["admin_state_up"], old.get("allowed_cidrs")) == (False, None)
    assert (new["admin_state_up"], new["allowed_cidrs"]) == (True, ["192.0.2.0/24"])


def test_a_successor_asks_for_the_last_virtual_ip():
    body = Case(stack(wanted()), notes={"vip": "10.0.0.77"}).body(PORT)
    assert body["fixed_ips"] == [{"subnet_id": "subnet", "ip_address": "10.0.0.77"}]


def test_a_published_address_is_withdrawn_only_if_it_is_no_longer_ours():
    public = stack(wanted(floating=Address(network_id="public")), claim={"addresses": (PUBLIC,)})
    assert Case(public, [vip_port()]).plan().served.address == ""
    assert Case(public, [vip_port(), floating_ip(port_id=None)]).plan().served.address is None
