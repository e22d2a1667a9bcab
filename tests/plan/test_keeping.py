"""Keeping a load balancer that exists as it is wanted."""

import pytest

from moorage.model.balancer import Address, Aspect, Vip
from moorage.model.kinds.octavia import MEMBER
from moorage.model.ledger import Entry
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from tests.harness.planner import (
    NODES,
    PUBLIC,
    TCP_MONITOR,
    VIP,
    Case,
    balancer,
    cases,
    floating_ip,
    listener,
    member,
    monitor,
    pool,
    port,
    serving,
    stack,
    vip_port,
    wanted,
)

LB = [balancer(), vip_port()]
SERVING = [*LB, *serving(80)]
WEB = stack(wanted())
ONE_MORE = (*NODES, "10.0.0.13")
NEVER_WORKED = {"loadbalancer/lb": Entry("lb", never_worked=True)}
OFFICE = ["192.0.2.0/24"]
MISSPELT = Blocked(Reason.INVALID_SETTINGS, "An annotation cannot be read.")


@cases(
    {
        "nothing differs": Case(WEB, SERVING),
        "a monitor and a floating IP are as wanted": Case(
            stack(wanted(port(80, monitor=TCP_MONITOR), floating=Address(network_id="public"))),
            [*SERVING, monitor(80), floating_ip()],
        ),
        "the members are not known": Case(stack(wanted(port(80, nodes=None))), SERVING),
        "somebody has added a listener of their own": Case(WEB, [*SERVING, *serving(22, by=None)]),
        "the cloud cannot make the change in place": Case(
            stack(wanted(vip=Vip(subnet_id="another"))), SERVING, notices=["CannotChangeInPlace"]
        ),
    }
)
def test_nothing_is_written_when(case):
    case.check()


@cases(
    {
        "one batch sets them all": Case(
            stack(wanted(port(80, nodes=ONE_MORE))), SERVING, ["set members pool-80"]
        ),
        "without batches, the new come before the old go": Case(
            stack(wanted(port(80, nodes=ONE_MORE[1:]), serial=True)),
            SERVING,
            ["create member pool-80 10.0.0.13", "delete member 10.0.0.11"],
        ),
        "without batches, the last member waits for its successor": Case(
            stack(wanted(port(80, nodes=ONE_MORE[2:]), serial=True)),
            [*LB, listener(80), *pool(80, nodes=NODES[:1])],
            ["create member pool-80 10.0.0.13", "later: delete member 10.0.0.11"],
        ),
        "without batches, a name is not worth a write": Case(
            stack(wanted(serial=True)),
            [*LB, listener(80), *pool(80, nodes=NODES[:1]), member("pool-80", NODES[1], name="other")],
        ),
        "the load balancer's own address is left out": Case(
            stack(wanted(port(80, nodes=(*NODES, VIP)))), SERVING, notices=["MemberRefused"]
        ),
        "a pending member is waited for": Case(
            WEB,
            [*SERVING, member("pool-80", "10.0.0.13", status="PENDING_CREATE")],
            problems=["Provisioning"],
        ),
    }
)
def test_members(case):
    case.check()


def test_a_batch_lists_every_member():
    body = Case(stack(wanted(port(80, nodes=ONE_MORE))), SERVING).body(MEMBER)
    assert [(each["address"], each["protocol_port"]) for each in body] == [(ip, 30000) for ip in ONE_MORE]


TO_HTTP = stack(wanted(port(80, "HTTP")))
SUCCESSOR = pool(80, "HTTP", id="pool-new")
TRIAL = listener(65535, "HTTP", key="trial", default_pool_id=None, admin_state_up=False)


@cases(
    {
        "a new port gets its pool first": Case(
            stack(wanted(port(80), port(443))),
            SERVING,
            ["create pool pool-443", "later: set members pool-443", "later: create listener listener-443"],
        ),
        "an old port loses its pool first": Case(
            WEB, [*SERVING, *serving(443)], ["delete pool pool-443", "later: delete listener listener-443"]
        ),
        "a UDP listener does not wait for the TCP one of its number": Case(
            stack(wanted(port(80, "UDP"))),
            [*LB, listener(80, default_pool_id=None), *pool(80, "UDP")],
            ["create listener listener-80", "delete listener listener-80"],
        ),
        "another protocol is tried on a spare port while the old listener serves": Case(
            TO_HTTP,
            [*SERVING, *SUCCESSOR],
            [
                "create listener trial",
                "later: create listener listener-80",
                "later: delete pool pool-80",
                "later: delete listener listener-80",
            ],
        ),
        "once that is accepted, the old listener makes room": Case(
            TO_HTTP,
            [*SERVING, *SUCCESSOR, TRIAL],
            [
                "later: create listener listener-80",
                "delete pool pool-80",
                "later: delete listener listener-80",
            ],
        ),
        "a trial listener goes at once if its own port is wanted": Case(
            stack(wanted(port(65535, "HTTP"))),
            [*LB, TRIAL, *pool(65535, "HTTP")],
            ["later: create listener listener-65535", "delete listener trial"],
        ),
        "a pool that somebody else's listener uses is left": Case(
            WEB, [*SERVING, *pool(443), listener(443, by=None)], notices=["LeftBehind"]
        ),
        "the trial listener goes last": Case(
            TO_HTTP, [*LB, *serving(80, "HTTP"), TRIAL], ["delete listener trial"]
        ),
        "a port that somebody else has is reported, and the others are kept up": Case(
            stack(wanted(port(80, nodes=ONE_MORE), port(22))),
            [*SERVING, *serving(22, by=None)],
            ["set members pool-80"],
            ["PortConflict"],
        ),
    }
)
def test_listeners(case):
    case.check()


@cases(
    {
        "it is added": Case(
            stack(wanted(port(80, monitor=TCP_MONITOR))), SERVING, ["create healthmonitor pool-80"]
        ),
        "it is added after the members that it probes": Case(
            stack(wanted(port(80, nodes=ONE_MORE, monitor=TCP_MONITOR))),
            SERVING,
            ["set members pool-80", "later: create healthmonitor pool-80"],
        ),
        "it is changed in place": Case(
            stack(wanted(port(80, monitor=TCP_MONITOR))),
            [*SERVING, monitor(80, delay=60)],
            ["update healthmonitor monitor-80: delay"],
        ),
        "one of another type goes before the members change": Case(
            stack(wanted(port(80, nodes=ONE_MORE, monitor={"type": "HTTP"}))),
            [*SERVING, monitor(80)],
            [
                "delete healthmonitor monitor-80",
                "later: set members pool-80",
                "later: create healthmonitor pool-80",
            ],
        ),
        "it is removed": Case(WEB, [*SERVING, monitor(80)], ["delete healthmonitor monitor-80"]),
    }
)
def test_a_monitor(case):
    case.check()


@cases(
    {
        "a disabled load balancer": Case(
            WEB, [balancer(admin_state_up=False), *serving(80)], ["update loadbalancer lb: admin_state_up"]
        ),
        "a disabled listener": Case(
            WEB,
            [*LB, listener(80, admin_state_up=False), *pool(80)],
            ["update listener listener-80: admin_state_up"],
        ),
        "removed source ranges": Case(
            stack(wanted(port(80, allowed_cidrs=OFFICE))),
            SERVING,
            ["update listener listener-80: allowed_cidrs"],
        ),
        "another algorithm": Case(
            WEB,
            [*LB, listener(80), *pool(80, lb_algorithm="SOURCE_IP")],
            ["update pool pool-80: lb_algorithm"],
        ),
        "a weighted member": Case(
            WEB,
            [*LB, listener(80), *pool(80, nodes=NODES[:1]), member("pool-80", NODES[1], weight=0)],
            ["set members pool-80"],
        ),
        "a deleted pool": Case(
            WEB,
            [*LB, listener(80, default_pool_id=None)],
            [
                "create pool pool-80",
                "later: set members pool-80",
                "later: update listener listener-80: default_pool_id",
            ],
        ),
    }
)
def test_drift_is_repaired(case):
    case.check()


@cases(
    {
        "a pending load balancer is waited for": Case(
            WEB, [balancer(status="PENDING_UPDATE")], problems=["Provisioning"]
        ),
        "one that is pending for too long is reported": Case(
            WEB, [balancer(status="PENDING_UPDATE", age=3600)], problems=["Stuck"]
        ),
        "a pending child is waited for": Case(
            WEB, [*LB, listener(80, status="PENDING_UPDATE")], problems=["Provisioning"]
        ),
        "a stuck child does not stop the members": Case(
            stack(wanted(port(80, nodes=ONE_MORE))),
            [*LB, listener(80, status="PENDING_UPDATE", age=3600), *pool(80)],
            ["set members pool-80"],
            ["Stuck"],
        ),
        "a new one with a stuck child is made again": Case(
            WEB,
            [*LB, listener(80, status="PENDING_CREATE", age=3600)],
            ["update port vip: device_id", "delete loadbalancer lb"],
            notices=["Replacing"],
            ledger=NEVER_WORKED,
        ),
        "a listener that OVN left pending is written": Case(
            WEB,
            [balancer(provider="ovn"), listener(80, status="PENDING_UPDATE"), *pool(80)],
            ["update listener listener-80: admin_state_up"],
        ),
        "a child that is not listed yet is not made again": Case(
            WEB, SERVING, hidden=["listener-80"], halts="NotVisibleYet"
        ),
        "a short deletion is waited for": Case(
            WEB, [balancer(status="PENDING_DELETE"), vip_port()], problems=["Provisioning"]
        ),
        "a long deletion is not": Case(
            WEB,
            [balancer(status="PENDING_DELETE", age=120), vip_port()],
            ["create port vip", "later: create loadbalancer lb"],
            notices=["Replacing"],
        ),
    }
)
def test_while_the_cloud_is_working(case):
    case.check()


FAILED_POOL = [*LB, listener(80), *pool(80, status="ERROR")]


@cases(
    {
        "a load balancer that has served is left alone": Case(
            WEB, [balancer(status="ERROR"), *serving(80)], problems=["InError"]
        ),
        "unless the user allows its replacement": Case(
            stack(wanted(replace_on_error=True)),
            [balancer(status="ERROR")],
            ["delete loadbalancer lb"],
            notices=["Replacing"],
        ),
        "which needs a successor that can be made": Case(
            stack(wanted(replace_on_error=True, obstacles=(MISSPELT,))),
            [balancer(status="ERROR")],
            problems=["InError"],
            notices=["StaleSetting"],
        ),
        "and nobody else on it": Case(
            stack(wanted(replace_on_error=True)),
            [balancer(status="ERROR"), *serving(22, by=None)],
            problems=["InError"],
        ),
        "one that has never worked is replaced": Case(
            WEB,
            [balancer(status="ERROR")],
            ["delete loadbalancer lb"],
            notices=["Replacing"],
            ledger=NEVER_WORKED,
        ),
        "a pool is written again": Case(
            WEB, FAILED_POOL, ["update pool pool-80: admin_state_up"], notices=["Repairing"]
        ),
        "and is replaced if that does not help": Case(
            WEB,
            FAILED_POOL,
            [
                "create pool pool-80",
                "later: set members pool-80",
                "later: update listener listener-80: default_pool_id",
                "later: delete pool pool-80",
            ],
            notices=["Replacing"],
            repairs={"pool-80": 2},
        ),
        "a member is written again": Case(
            WEB,
            [*LB, listener(80), *pool(80, nodes=NODES[:1]), member("pool-80", NODES[1], status="ERROR")],
            ["set members pool-80"],
            notices=["Repairing"],
        ),
    }
)
def test_in_error(case):
    case.check()


TWIN = balancer("twin", vip_port_id="twin-port", vip_address="10.0.0.6", age=5)


@cases(
    {
        "the younger goes": Case(WEB, [*SERVING, TWIN], ["delete loadbalancer twin"]),
        "the one that the owner names stays, even if it is younger": Case(
            stack(wanted(), claim={"id": "twin"}),
            [balancer(), TWIN, *serving(80, loadbalancer_id="twin")],
            ["delete loadbalancer lb"],
        ),
        "a pending one is waited for": Case(
            WEB, [*SERVING, balancer("twin", status="PENDING_CREATE", age=5)], problems=["Provisioning"]
        ),
        "one with a floating IP stays": Case(
            WEB, [*SERVING, TWIN, floating_ip(by=None, port_id="twin-port")], notices=["TwinInUse"]
        ),
        "one with somebody's listener stays": Case(
            WEB, [*SERVING, TWIN, *serving(22, by=None, loadbalancer_id="twin")], notices=["TwinInUse"]
        ),
        "of two pools, the one that serves stays": Case(
            WEB, [*SERVING, *pool(80, id="older", age=99)], ["delete pool older"]
        ),
    }
)
def test_of_twins(case):
    case.check()


def unsure(aspect, *ports, **rest):
    return stack(wanted(*ports, unsure=frozenset({aspect}), **rest), problems=(MISSPELT,))


RESTRICTED = [*LB, listener(80, allowed_cidrs=OFFICE), *pool(80)]


@cases(
    {
        "an obstacle to creation stops no member": Case(
            stack(wanted(port(80, nodes=ONE_MORE), obstacles=(MISSPELT,))),
            SERVING,
            ["set members pool-80"],
            notices=["StaleSetting"],
        ),
        "unreadable source ranges stay": Case(
            unsure(Aspect.SOURCES, port(80, nodes=ONE_MORE, allowed_cidrs=[])),
            RESTRICTED,
            ["set members pool-80"],
            ["InvalidSettings"],
        ),
        "an unreadable protocol stays": Case(
            unsure(Aspect.PROTOCOL, port(80, "HTTP")), SERVING, problems=["InvalidSettings"]
        ),
        "a listener that lost its pool gets one of the protocol that stays": Case(
            unsure(Aspect.PROTOCOL, port(80, "HTTP")),
            [*LB, listener(80, default_pool_id=None), *pool(80)],
            ["update listener listener-80: default_pool_id"],
            ["InvalidSettings"],
        ),
        "under an unreadable layout, a pool in ERROR is repaired": Case(
            unsure(Aspect.LAYOUT),
            FAILED_POOL,
            ["update pool pool-80: admin_state_up"],
            ["InvalidSettings"],
            ["Repairing"],
        ),
        "an unreadable monitor stays": Case(
            unsure(Aspect.MONITOR), [*SERVING, monitor(80)], problems=["InvalidSettings"]
        ),
        "in doubt, no port opens, no range widens and no floating IP is attached": Case(
            unsure(
                Aspect.EXPOSURE, port(80, allowed_cidrs=[]), port(443), floating=Address(network_id="public")
            ),
            RESTRICTED,
            ["later: create floatingip fip"],
            ["InvalidSettings"],
        ),
        "an unreadable layout stays, and its pools follow their members": Case(
            unsure(Aspect.LAYOUT, port(80, nodes=ONE_MORE), port(8080)),
            [*SERVING, *serving(443)],
            ["set members pool-80"],
            ["InvalidSettings"],
        ),
    }
)
def test_a_problem_holds_back_only_what_depends_on_it(case):
    case.check()


@pytest.mark.parametrize(
    ("case", "address"),
    [
        pytest.param(Case(WEB, SERVING, ledger=NEVER_WORKED), VIP, id="the VIP of an internal one"),
        pytest.param(
            Case(stack(wanted(floating=Address(network_id="public"))), [*SERVING, floating_ip()]),
            PUBLIC,
            id="the floating IP of a public one",
        ),
        pytest.param(Case(WEB, LB, ledger=NEVER_WORKED), None, id="nothing before its listeners exist"),
        pytest.param(
            Case(stack(wanted(floating=Address(network_id="public"))), SERVING),
            None,
            id="nothing before its floating IP is attached",
        ),
    ],
)
def test_the_address_to_publish(case, address):
    assert case.plan().served.address == address
