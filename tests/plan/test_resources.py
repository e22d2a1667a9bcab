"""Floating IPs, security groups and plain resources, and the order in which they are removed."""

from moorage.model.balancer import FLOATING, Address
from moorage.model.kinds.neutron import NETWORK, PORT, SECURITY_GROUP, SUBNET
from moorage.model.kinds.nova import SERVER
from moorage.model.ledger import Entry
from moorage.model.refs import Ref
from moorage.model.stack import GroupAttachment, Resource
from tests.harness.planner import (
    NOW,
    OTHER,
    PUBLIC,
    Case,
    balancer,
    cases,
    existing,
    floating_ip,
    listener,
    pool,
    port,
    serving,
    stack,
    wanted,
)

SERVING = [balancer(), *serving(80)]
ANY_ADDRESS = Address(network_id="public")
PUBLIC_WEB = stack(wanted(floating=ANY_ADDRESS))
CHOSEN = stack(wanted(floating=Address(network_id="public", address="203.0.113.9")))
USERS = floating_ip("users", "203.0.113.9", by=None, port_id=None)


@cases(
    {
        "is allocated": Case(PUBLIC_WEB, SERVING, ["create floatingip fip"]),
        "is attached again, and no second is made": Case(
            PUBLIC_WEB, [*SERVING, floating_ip(port_id=None)], ["update floatingip fip: port_id"]
        ),
        "is attached only after the sources are restricted": Case(
            stack(wanted(port(80, allowed_cidrs=["192.0.2.0/24"]), floating=ANY_ADDRESS)),
            SERVING,
            ["update listener listener-80: allowed_cidrs", "later: create floatingip fip"],
        ),
        "of the user's is borrowed": Case(CHOSEN, [*SERVING, USERS], ["update floatingip users: port_id"]),
        "of ours makes room for the user's": Case(
            CHOSEN, [*SERVING, floating_ip(), USERS], ["update floatingip fip: port_id"]
        ),
        "that another port has is not taken": Case(
            CHOSEN,
            [*SERVING, floating_ip("users", "203.0.113.9", by=None, port_id="theirs")],
            problems=["AddressUnavailable"],
        ),
        "is deleted when the owner turns internal": Case(
            stack(wanted()), [*SERVING, floating_ip()], ["delete floatingip fip"]
        ),
        "that was borrowed is only detached": Case(
            stack(wanted(), claim={"addresses": (PUBLIC,)}),
            [*SERVING, floating_ip(by=None)],
            ["update floatingip fip: port_id"],
        ),
        "that somebody attached by hand stays": Case(
            stack(wanted()), [*SERVING, floating_ip(by=None)], notices=["LeftAsFound"]
        ),
        "that is to be kept outlives its owner": Case(
            stack(keep=frozenset({FLOATING})),
            [floating_ip(port_id=None)],
            ["update floatingip fip: description, port_id"],
        ),
    }
)
def test_a_floating_ip(case):
    case.check()


NET = Resource(NETWORK, "net", {"name": "net", "mtu": 1400})
SUB = Resource(SUBNET, "sub", {"name": "sub", "network_id": Ref("net"), "cidr": "10.1.0.0/24"})
NETWORKS = stack(resources=(NET, SUB))
OUR_NET = existing(NETWORK, "net", "net", mtu=1400)
OUR_SUB = existing(SUBNET, "sub", "sub", network_id="net", cidr="10.1.0.0/24")
MACHINE = stack(resources=(Resource(SERVER, "vm", {"name": "vm"}),))
FAILED_SERVER = existing(SERVER, "vm", "vm", status="ERROR")


@cases(
    {
        "is made after those that it refers to": Case(
            NETWORKS, steps=["create network net", "later: create subnet sub"]
        ),
        "that is as wanted costs no write": Case(NETWORKS, [OUR_NET, OUR_SUB]),
        "is repaired": Case(
            NETWORKS, [existing(NETWORK, "net", "net", mtu=9000), OUR_SUB], ["update network net: mtu"]
        ),
        "is not replaced for a field that cannot change": Case(
            NETWORKS,
            [OUR_NET, existing(SUBNET, "sub", "sub", network_id="net", cidr="10.2.0.0/24")],
            notices=["CannotChangeInPlace"],
        ),
        "loses its younger twin": Case(
            NETWORKS, [existing(NETWORK, "twin", "net", age=1), OUR_NET, OUR_SUB], ["delete network twin"]
        ),
        "is not made again while an unanswered create may arrive": Case(
            stack(resources=(NET,)), problems=["UnknownResult"], ledger={"network/net": Entry(until=NOW + 60)}
        ),
        "in ERROR is left if it has worked": Case(MACHINE, [FAILED_SERVER], problems=["InError"]),
        "in ERROR is replaced if it never has": Case(
            MACHINE,
            [FAILED_SERVER],
            ["delete server vm"],
            notices=["Replacing"],
            ledger={"server/vm": Entry("vm", never_worked=True)},
        ),
    }
)
def test_a_plain_resource(case):
    case.check()


def rule(number):
    return {"direction": "ingress", "protocol": "tcp", "port_range_min": number, "port_range_max": number}


def opening(*numbers, ports=("node",), balancer=None):
    group = Resource(SECURITY_GROUP, "group", {"name": "group"}, rules=tuple(map(rule, numbers)))
    return stack(balancer, resources=(group,), attachments=(GroupAttachment("group", ports),))


def group(*numbers):
    rules = [{"id": f"rule-{number}", **rule(number)} for number in numbers]
    return existing(SECURITY_GROUP, "group", "group", security_group_rules=rules)


NODE = existing(PORT, "node", security_groups=["default", "group"])


@cases(
    {
        "gets its rules and ports once it exists": Case(
            opening(30000),
            [existing(PORT, "node", security_groups=["default"])],
            [
                "create security-group group",
                "later: create security-group-rule group rules",
                "later: attach port node",
            ],
        ),
        "that is as wanted costs no write": Case(opening(30000), [group(30000), NODE]),
        "opens the new port before it closes the old": Case(
            opening(30001),
            [group(30000), NODE],
            ["create security-group-rule group rules", "later: delete security-group-rule rule-30000"],
        ),
        "keeps a port open until the load balancer has stopped using it": Case(
            opening(30000, balancer=wanted()),
            [group(30000, 30001), NODE, balancer(), listener(80), *pool(80, nodes=())],
            ["later: delete security-group-rule rule-30001", "set members pool-80"],
        ),
        "leaves a port that no longer needs it": Case(
            opening(30000, ports=()), [group(30000), NODE], ["detach port node"]
        ),
        "leaves every port before it is deleted": Case(
            stack(kinds=(SECURITY_GROUP,), attachments=(GroupAttachment("group"),)),
            [group(30000), NODE],
            ["detach port node", "later: delete security-group group"],
        ),
    }
)
def test_a_security_group(case):
    case.check()


GONE = stack(kinds=(NETWORK, SUBNET, PORT, SERVER))
ON_SUBNET = {"network_id": "net", "fixed_ips": [{"subnet_id": "sub"}]}


@cases(
    {
        "takes dependants first": Case(
            GONE,
            [OUR_NET, OUR_SUB, existing(PORT, "nic", "nic", **ON_SUBNET), existing(SERVER, "vm", "vm")],
            [
                "delete server vm",
                "later: delete port nic",
                "later: delete subnet sub",
                "later: delete network net",
            ],
        ),
        "stops at what somebody else uses": Case(
            GONE,
            [OUR_NET, OUR_SUB, existing(PORT, "theirs", **ON_SUBNET)],
            ["later: delete subnet sub", "later: delete network net"],
            ["InUse"],
        ),
        "leaves what is another owner's, even if the ledger names it": Case(
            GONE, [existing(NETWORK, "net", "net", by=OTHER)], ledger={"network/net": Entry("net")}
        ),
        "only unmarks what is to be kept": Case(
            stack(kinds=(NETWORK,), keep=frozenset({"net"})), [OUR_NET], ["update network net: description"]
        ),
        "is not believed complete while Neutron hides everything": Case(
            GONE, hidden=["default"], halts="CannotReadBack"
        ),
    }
)
def test_removal(case):
    case.check()
