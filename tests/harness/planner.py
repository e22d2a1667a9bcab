"""Runs the planner on plain values: a Stack, the rows that exist and a ledger go in, and a Plan comes out.

A `Case` states the expected steps as text, in their order:

    create pool pool-80                     a create names its key
    update listener listener-80: tags       other steps name the id, and an update names its fields
    later: delete pool pool-old             it is planned, but something else has to happen first
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pytest

from moorage.model import marks, owners, rows
from moorage.model.balancer import (
    FLOATING,
    HOLDER,
    VIP_PORT,
    Balancer,
    BalancerClaim,
    Listener,
    Members,
    Pool,
    Vip,
)
from moorage.model.cloud import Features, Identity
from moorage.model.kind import Kind, MarkIn
from moorage.model.kinds.neutron import FLOATING_IP, PORT, SECURITY_GROUP, SUBNET
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER, MEMBER, MONITOR, POOL
from moorage.model.ledger import VERSION, Entry, Ledger
from moorage.model.marks import Owner
from moorage.model.members import Backend, MemberList
from moorage.model.outcome import Halt
from moorage.model.snapshot import ById, Children, Missing, Query, Snapshot
from moorage.model.stack import Stack
from moorage.model.step import Action
from moorage.plan import planner
from moorage.plan.context import Context, History

NOW = 1_800_000_000
VIP, PUBLIC = "10.0.0.5", "203.0.113.5"
NODES = ("10.0.0.11", "10.0.0.12")
WEB = Owner.of("cluster", owners.SERVICE, "default", "web", "uid-1")
OTHER = Owner.of("cluster", owners.SERVICE, "default", "other", "uid-2")
TCP_MONITOR = {"type": "TCP", "delay": 5}

# What is wanted.


def stack(balancer=None, *, claim=None, kinds=(), **rest):
    """Returns the Stack of WEB, which is being deleted if it wants nothing. `claim` has a BalancerClaim's fields."""
    claim = BalancerClaim(**claim or {})
    return Stack(owner=WEB, balancer=balancer, balancer_claim=claim, kinds=(LOAD_BALANCER, *kinds), **rest)


def wanted(*ports, provider=None, **rest):
    """Returns a Balancer with these results of `port`, or else with port 80."""
    listeners, pools = zip(*ports or [port(80)], strict=True)
    defaults = {"vip": Vip(subnet_id="subnet"), "listeners": listeners, "pools": pools}
    return Balancer(fields={"name": "web", "provider": provider}, **defaults | rest)


def port(number, protocol="TCP", *, nodes=NODES, monitor=None, certificates=None, **fields):
    """Returns a Listener and its default Pool, whose keys are the ids that `listener` and `pool` give."""
    fields = {"protocol": protocol, "protocol_port": number, **fields}
    behind = wanted_pool(number, "HTTP" if certificates else protocol, nodes=nodes, monitor=monitor)
    return Listener(
        key=f"listener-{number}", fields=fields, pool=behind.key, certificates=certificates
    ), behind


def wanted_pool(name, protocol="TCP", *, nodes=NODES, monitor=None):
    key = f"pool-{name}"
    members = (
        None if nodes is None else Members(backends=frozenset(Backend(ip, ip) for ip in nodes), port=30000)
    )
    fields = {"name": key, "protocol": protocol, "lb_algorithm": "ROUND_ROBIN"}
    return Pool(key=key, fields=fields, members=members, monitor=monitor)


# What exists.


@dataclass(frozen=True)
class Existing:
    kind: Kind
    fields: dict  # as the cloud's API shows them, less the links that `_with_links` derives
    parent: str = ""  # of a member or an L7 rule


def existing(kind, id, key=None, *, by=WEB, parent="", age=10, status="ACTIVE", **fields):
    """Returns a resource that last changed `age` seconds ago. With a key and an owner, it has their mark."""
    time = datetime.fromtimestamp(NOW - age, UTC).isoformat()
    fields = {"id": id, "name": id, "admin_state_up": True, "tags": [], "created_at": time, **fields}
    fields |= {"status": status, "provisioning_status": status}
    if key and by and kind.mark is MarkIn.TAGS:
        fields["tags"] = [*fields["tags"], *marks.as_tags(by.mark(key))]
    elif key and by:
        fields[kind.mark.value] = marks.as_suffix(fields.get(kind.mark.value, ""), by.mark(key))
    return Existing(kind, fields, parent)


def balancer(id="lb", key=HOLDER, **fields):
    defaults = {"name": "web", "vip_address": VIP, "vip_port_id": "vip", "vip_subnet_id": "subnet"}
    return existing(LOAD_BALANCER, id, key, **defaults | fields)


def vip_port(id="vip", **fields):
    fixed_ips = [{"subnet_id": "subnet", "ip_address": VIP}]
    defaults = {"name": "moorage-vip", "network_id": "network", "fixed_ips": fixed_ips, "device_id": ""}
    return existing(PORT, id, VIP_PORT, **defaults | fields)


def floating_ip(id="fip", address=PUBLIC, **fields):
    defaults = {"port_id": "vip", "floating_network_id": "public", "description": ""}
    return existing(FLOATING_IP, id, FLOATING, floating_ip_address=address, **defaults | fields)


def listener(number, protocol="TCP", *, key=None, **fields):
    defaults = {"loadbalancer_id": "lb", "default_pool_id": f"pool-{number}", "allowed_cidrs": None}
    defaults |= {"protocol": protocol, "protocol_port": number}
    key = key or f"listener-{number}"
    return existing(LISTENER, key, key, **defaults | fields)


def pool(name, protocol="TCP", *, id=None, nodes=NODES, **fields):
    """Returns a pool and its members."""
    id = id or f"pool-{name}"
    defaults = {"loadbalancer_id": "lb", "protocol": protocol, "lb_algorithm": "ROUND_ROBIN"}
    return [existing(POOL, id, f"pool-{name}", **defaults | fields), *(member(id, ip) for ip in nodes)]


def member(pool_id, ip, **fields):
    return existing(MEMBER, ip, parent=pool_id, address=ip, **{"protocol_port": 30000} | fields)


def monitor(name, **fields):
    key = f"pool-{name}"
    return existing(MONITOR, f"monitor-{name}", key, pool_id=key, **TCP_MONITOR | fields)


def serving(number, protocol="TCP", **common):
    """Returns the listener, pool and members that `port` asks for."""
    return [listener(number, protocol, **common), *pool(number, protocol, **common)]


_PROJECT = [
    existing(SUBNET, "subnet", network_id="network", cidr="10.0.0.0/24"),
    existing(SECURITY_GROUP, "default", project_id="project"),
]


def _with_links(resource, cloud):
    """Returns the resource's fields with Octavia's lists of related ids."""
    id = resource.fields["id"]

    def links(name, *references):
        related = (each for each in cloud if each.kind.name == name)
        return [
            {"id": each.fields["id"]}
            for each in related
            if id in (each.parent, *map(each.fields.get, references))
        ]

    monitors = links("healthmonitor", "pool_id")
    derived = {
        "loadbalancer": {
            "listeners": links("listener", "loadbalancer_id"),
            "pools": links("pool", "loadbalancer_id"),
        },
        "listener": {"l7policies": links("l7policy", "listener_id")},
        "l7policy": {"rules": links("l7rule")},
        "pool": {
            "listeners": links("listener", "default_pool_id"),
            "members": links("member"),
            "healthmonitor_id": monitors[0]["id"] if monitors else None,
        },
    }
    return derived.get(resource.kind.name, {}) | resource.fields


def _matches(row, name, value):
    if name == "owner":
        return any(mark.owner_tag == value for mark in row["marks"])
    actual = row.get(name, "project" if name == "project_id" else None)
    return value in actual if isinstance(actual, list) else value == actual


# The planner's answer.


@dataclass(frozen=True)
class Case:
    """The planner's inputs, and all the steps, problems and notices that are expected of it."""

    stack: Stack
    cloud: Sequence[Existing] = ()
    steps: Sequence[str] = ()
    problems: Sequence[str] = ()  # the reasons why the owner waits or is blocked
    notices: Sequence[str] = ()
    halts: str = ""  # the reason why there is no plan at all
    ledger: Mapping[str, Entry] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)
    refusals: Mapping[str, Counter] = field(default_factory=dict)  # of creates, by ledger slot
    repairs: Mapping[str, int] = field(default_factory=dict)  # rewrites that were tried, by id
    hidden: Sequence[str] = ()  # the ids that this credential cannot read
    late_writes: Mapping[str, float] = field(default_factory=dict)  # by owner, the seconds that one may take
    octavia: tuple[int, int] = (2, 29)

    def plan(self):
        ledger = Ledger(VERSION, WEB.hash, "project", "region", dict(self.ledger), dict(self.notes))
        history = History(refusals=dict(self.refusals), repairs=Counter(self.repairs))
        identity = Identity("project", "demo", "user", "region", frozenset({"member", "reader"}))
        context = Context(NOW, ledger, history, unanswered_writes=lambda _: self.late_writes)
        return planner.plan(self.stack, Snapshot(identity, self._answer), context)

    def body(self, kind):
        """Returns the body of the first step on this kind."""
        return next(step.body for step in self.plan().steps if step.kind is kind)

    def check(self):
        if self.halts:
            with pytest.raises(Halt) as halt:
                self.plan()
            assert _reasons([halt.value.outcome]) == [self.halts]
            return
        plan = self.plan()
        actual = [_text(step) for step in plan.steps], _reasons(plan.problems), _reasons(plan.notices)
        expected = list(self.steps), list(self.problems), list(self.notices)
        assert actual == expected, f"\nplanned:  {actual}\nexpected: {expected}"

    def _answer(self, question):
        match question:
            case ById(kind, id):
                missing = Missing.HIDDEN if id in self.hidden else Missing.GONE
                return next((row for row in self._rows(kind) if row["id"] == id), missing)
            case Children(kind, parent):
                found = self._rows(kind, parent)
                return MemberList.of(found) if kind is MEMBER else found
            case Query(kind, filters, parent):
                return [row for row in self._rows(kind, parent) if all(_matches(row, *f) for f in filters)]
        return Features(self.octavia, frozenset({"security-group"}))

    def _rows(self, kind, parent=""):
        cloud = [*_PROJECT, *self.cloud]
        visible = (each for each in cloud if each.fields["id"] not in self.hidden)
        chosen = (each for each in visible if each.kind is kind and each.parent == parent)
        return [rows.trim(kind, _with_links(each, cloud)) for each in chosen]


def cases(table):
    """Runs a test with each Case of a table, under its name."""
    return pytest.mark.parametrize("case", table.values(), ids=table.keys())


def _text(step):
    key = "" if step.key.startswith("route-") else step.key  # a route's key is a hash
    subject = step.id if step.id and isinstance(step.id, str) else key
    text = f"{step.action} {step.kind.name} {subject}".rstrip()
    if step.action is Action.BATCH:
        text = f"set members {step.parent if isinstance(step.parent, str) else step.key}"
    elif step.action is Action.UPDATE:
        text += f": {', '.join(sorted(step.body))}"
    return f"later: {text}" if step.waits_for() else text


def _reasons(outcomes):
    return [str(each.reason) for each in outcomes]
