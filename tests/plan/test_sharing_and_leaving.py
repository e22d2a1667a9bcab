"""Joining another owner's load balancer, taking over from another tool, and giving a load balancer up."""

from msgspec.structs import replace

from moorage.model import marks
from moorage.model.balancer import GUEST, HOLDER, Address, Aspect, Sharer, Sharing
from moorage.model.kinds.neutron import PORT
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.ledger import Entry
from moorage.model.outcome import Blocked
from moorage.model.reasons import Reason
from tests.harness.planner import (
    NODES,
    NOW,
    OTHER,
    PUBLIC,
    VIP,
    WEB,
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

PUBLIC_NETWORK = Address(network_id="public")
TERMS = Sharing(
    tag_prefix="svc_", limit=2, foreign_names="ingress_.*", hosts=(Sharer(OTHER, "svc_other", ("other",)),)
)
JOINS = {"id": "lb", "tag": "svc_web", "sharing": TERMS}
MISSPELT = Blocked(Reason.INVALID_SETTINGS, "An annotation cannot be read.")
THEIRS = [balancer(by=OTHER), *serving(22, by=OTHER)]
AS_GUEST = [balancer(by=OTHER, tags=marks.as_tags(WEB.mark(GUEST))), *serving(22, by=OTHER)]
WITH_GUEST = [balancer(tags=marks.as_tags(OTHER.mark(GUEST))), *serving(22, by=OTHER)]


@cases(
    {
        "a guest marks the load balancer before it adds anything": Case(
            stack(wanted(), claim=JOINS),
            THEIRS,
            [
                "update loadbalancer lb: tags",
                "later: create pool pool-80",
                "later: set members pool-80",
                "later: create listener listener-80",
            ],
        ),
        "a guest leaves the holder's parts alone": Case(
            stack(wanted(), claim=JOINS), [*AS_GUEST, *serving(80)]
        ),
        "a new guest takes no port unless it can have them all": Case(
            stack(wanted(port(80), port(22)), claim=JOINS), THEIRS, problems=["PortConflict"]
        ),
        "a serving guest keeps its other ports": Case(
            stack(wanted(port(80), port(22)), claim=JOINS),
            [*AS_GUEST, *serving(80)],
            problems=["PortConflict"],
        ),
        "the holder has to consent": Case(
            stack(wanted(), claim=JOINS | {"sharing": replace(TERMS, hosts=())}),
            THEIRS,
            halts="SharingRefused",
        ),
        "a guest waits while another's write of the tags may arrive": Case(
            stack(wanted(), claim=JOINS), THEIRS, problems=["UnknownResult"], late_writes={OTHER.tag: 30}
        ),
        "a new guest with wrong settings does not join": Case(
            stack(wanted(obstacles=(MISSPELT,)), claim=JOINS, problems=(MISSPELT,)),
            THEIRS,
            halts="InvalidSettings",
        ),
        "an owner of a kind that does not share never joins": Case(
            stack(wanted(), claim={"id": "lb"}), THEIRS, halts="SharingRefused"
        ),
        "on an unmarked one, the owner for which it was made has to consent": Case(
            stack(wanted(), claim=JOINS | {"sharing": replace(TERMS, peer_names="svc_.*")}),
            [balancer(by=None, name="svc_third", tags=["svc_third"])],
            halts="SharingRefused",
        ),
        "there is a limit": Case(
            stack(wanted(), claim=JOINS), [balancer(by=None, tags=["svc_a", "svc_b"])], halts="SharingRefused"
        ),
        "another controller's load balancer is closed": Case(
            stack(wanted(), claim=JOINS), [balancer(by=None, name="ingress_x")], halts="SharingRefused"
        ),
        "an internal owner does not join a public load balancer": Case(
            stack(wanted(), claim=JOINS), [*THEIRS, floating_ip(by=OTHER)], halts="SharingRefused"
        ),
        "a serving guest that wants to be internal is told, and its members follow": Case(
            stack(wanted(port(80, nodes=NODES[:1])), claim=JOINS),
            [*AS_GUEST, *serving(80), floating_ip(by=OTHER)],
            ["set members pool-80"],
            ["SharingRefused"],
        ),
        "a guest does not make an internal load balancer public": Case(
            stack(wanted(floating=PUBLIC_NETWORK), claim=JOINS), THEIRS, halts="SharingRefused"
        ),
        "nor does the holder, while it has guests": Case(
            stack(wanted(floating=PUBLIC_NETWORK), claim={"addresses": (VIP,)}),
            [*WITH_GUEST, *serving(80)],
            problems=["SharingRefused"],
        ),
        "the holder does not take the guests' floating IP away": Case(
            stack(wanted()), [*WITH_GUEST, *serving(80), floating_ip()], problems=["SharingRefused"]
        ),
        "a load balancer that does not exist is not made": Case(
            stack(wanted(), claim=JOINS), halts="NotFound"
        ),
        "a guest that names a missing one stays where it is": Case(
            stack(wanted(), claim=JOINS | {"id": "typo"}), [*AS_GUEST, *serving(80)], problems=["NotFound"]
        ),
        "a holder that names another stays where it is": Case(
            stack(wanted(), claim=JOINS | {"id": "next"}),
            [balancer(), *serving(80), balancer("next", by=OTHER, vip_port_id="next-port")],
            problems=["SharingRefused"],
        ),
        "a guest that moves stays on the old one until the next is published": Case(
            stack(wanted(), claim=JOINS | {"id": "next", "addresses": (VIP,)}),
            [
                *AS_GUEST,
                *serving(80),
                balancer("next", by=OTHER, vip_port_id="next-port", vip_address="10.0.0.6"),
            ],
            [
                "update loadbalancer next: tags",
                "later: create pool pool-80",
                "later: set members pool-80",
                "later: create listener listener-80",
            ],
            ["Provisioning"],
        ),
    }
)
def test_sharing(case):
    case.check()


@cases(
    {
        "one call deletes the tree, and its port stays until it has gone": Case(
            stack(), [balancer(), vip_port(), *serving(80)], ["delete loadbalancer lb"]
        ),
        "the floating IP goes first": Case(
            stack(), [balancer(), floating_ip()], ["delete floatingip fip", "delete loadbalancer lb"]
        ),
        "the port goes last": Case(stack(), [vip_port()], ["delete port vip"]),
        "nothing is left": Case(stack(), THEIRS),
        "one in ERROR is deleted as it is": Case(
            stack(), [balancer(status="ERROR")], ["delete loadbalancer lb"]
        ),
        "a pending one is waited for": Case(
            stack(), [balancer(status="PENDING_CREATE")], problems=["Provisioning"]
        ),
        "an unanswered create is waited for, and keeps its port": Case(
            stack(),
            [vip_port()],
            ["later: delete port vip"],
            ["UnknownResult"],
            ledger={"loadbalancer/lb": Entry(until=NOW + 60)},
        ),
        "without cascade, the children go one by one": Case(
            stack(claim={"cascade": False}),
            [balancer(), *serving(80), monitor(80)],
            ["delete healthmonitor monitor-80", "delete pool pool-80", "later: delete listener listener-80"],
        ),
        "a guest removes only its own children": Case(
            stack(), [*AS_GUEST, *serving(80)], ["delete pool pool-80", "later: delete listener listener-80"]
        ),
        "and then its mark": Case(stack(), AS_GUEST, ["update loadbalancer lb: tags"]),
        "a holder passes its port and address to a guest": Case(
            stack(),
            [*WITH_GUEST, vip_port(), floating_ip()],
            ["update port vip: description", "update floatingip fip: tags"],
        ),
        "a user's listener keeps the load balancer alive": Case(
            stack(),
            [balancer(), *serving(22, by=None)],
            ["update loadbalancer lb: tags"],
            notices=["LeftBehind"],
        ),
        "a shared one in ERROR is not deleted": Case(
            stack(), [balancer(status="ERROR"), *serving(22, by=None)], problems=["InError"]
        ),
        "a port that a stranger's load balancer uses is released": Case(
            stack(), [vip_port(), balancer(by=None)], ["update port vip: description"], notices=["LeftBehind"]
        ),
        "an id alone proves nothing": Case(
            stack(claim={"id": "lb", "names": ("mine",)}), [balancer(by=None)]
        ),
    }
)
def test_leaving(case):
    case.check()


def test_the_guest_that_stays_becomes_the_holder():
    tags = Case(stack(), WITH_GUEST).body(LOAD_BALANCER)["tags"]
    description = Case(stack(), [*WITH_GUEST, vip_port()]).body(PORT)["description"]
    assert marks.in_tags(tags) == (OTHER.mark(HOLDER),)
    assert marks.in_text(description) == (OTHER.mark("vip"),)


AS_IT_WAS_CALLED = {"id": "lb", "names": ("web",), "children": r"(listener|pool)-\d+"}
UNMARKED = [balancer(by=None), *serving(80, by=None)]
MARK = "update loadbalancer lb: tags"
TAKEN_OVER = {"held-at": "1"}
DISABLED_BY_HAND = [balancer(), listener(80, by=None, admin_state_up=False), *pool(80, by=None)]
DRAINED = [
    balancer(),
    listener(80, by=None),
    *pool(80, by=None, nodes=NODES[:1]),
    member("pool-80", NODES[1], weight=0),
]


def taking_over(balancer, revision="1", **claim):
    return stack(balancer, claim=AS_IT_WAS_CALLED | claim, revision=revision)


@cases(
    {
        "one write marks it": Case(taking_over(wanted()), UNMARKED, [MARK]),
        "it is found by its published address": Case(
            taking_over(wanted(), id=None, addresses=(VIP,)), UNMARKED, [MARK]
        ),
        "a name alone is not enough": Case(
            taking_over(wanted(), id=None), UNMARKED, ["create port vip", "later: create loadbalancer lb"]
        ),
        "an owner does not take one that is older than itself": Case(
            taking_over(wanted(), unserved_since=NOW), [balancer(by=None, age=3600)], halts="NeedsAdoption"
        ),
        "its floating IP is known by its description": Case(
            taking_over(wanted(floating=PUBLIC_NETWORK), floating_description="for web"),
            [*UNMARKED, floating_ip(by=None, description="for web")],
            [MARK, "update floatingip fip: tags"],
        ),
        "members follow at once": Case(
            taking_over(wanted(port(80, nodes=NODES[:1]))), UNMARKED, [MARK, "set members pool-80"]
        ),
        "a protocol that the other tool never applied stays": Case(
            taking_over(wanted(port(80, "HTTP"))), UNMARKED, [MARK], notices=["LeftAsFound"]
        ),
        "an address that the other tool never applied stays": Case(
            taking_over(wanted(floating=Address(network_id="public", address="203.0.113.9"))),
            [*UNMARKED, floating_ip(by=None, address=PUBLIC)],
            [MARK],
            notices=["LeftAsFound"],
        ),
        "an edit by hand stays": Case(
            taking_over(wanted()), DISABLED_BY_HAND, notices=["LeftAsFound"], notes=TAKEN_OVER
        ),
        "a drained member stays drained": Case(
            taking_over(wanted()), DRAINED, notices=["LeftAsFound"], notes=TAKEN_OVER
        ),
        "it stays drained even if the ports cannot be read": Case(
            taking_over(wanted(unsure=frozenset({Aspect.LAYOUT}))),
            DRAINED,
            notices=["LeftAsFound"],
            notes=TAKEN_OVER,
        ),
        "edits by hand are undone once the owner is edited": Case(
            taking_over(wanted(), revision="2"),
            DISABLED_BY_HAND,
            ["update listener listener-80: admin_state_up"],
            notes=TAKEN_OVER,
        ),
        "one that was never marked is deleted after the floating IP that it identifies": Case(
            taking_over(None, floating_description="for web"),
            [*UNMARKED, floating_ip(by=None, description="for web")],
            ["delete floatingip fip", "later: delete loadbalancer lb"],
        ),
    }
)
def test_taking_over(case):
    case.check()
