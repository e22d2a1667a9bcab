"""The checks can fail: without any one safeguard, a seed finds a promise broken."""

import itertools
import math
import re
from typing import NamedTuple

import pytest

from moorage.engine.read.observer import Observation
from moorage.engine.reconcile.memory import Memory
from moorage.frontends.ingress import protection as ingress_protection
from moorage.frontends.nodes.lifecycle import Lifecycle
from moorage.frontends.services import annotations, ports, protection, tls
from moorage.frontends.services.members import ServiceMembers
from moorage.frontends.shared.controller import backends, balancing, identity
from moorage.frontends.shared.controller.tls.certificates import Bundle
from moorage.model.marks import Owner
from moorage.model.outcome import Halt
from moorage.plan import missing, ownership
from moorage.plan.balancer import listeners, sharing, subsets, tree
from moorage.plan.problems import Problems
from tests.simulation import schedules

SEARCH = 600  # seeds to try if a change has given the named one another course

_find, _choose = ownership.find, subsets.choose


def _find_by_ledger_alone(draft, kind, key, listed, claim=None):
    return _find(draft, kind, key, (), claim)


def _choose_anew(subset, present, **more):
    return _choose(subset, frozenset(), **more)


def _halt(self, problem, meanwhile):
    raise Halt(problem)


def _is_exactly_internal(service, snapshot):
    return service.metadata.annotations.get(annotations.INTERNAL) == "true"


async def _identify_by_present_uid(api, engine, **_):
    return identity.ClusterId((await api.fetch(identity.SERVICES, "default", "kubernetes")).metadata.uid)


async def _agree(*_):
    return True


class Safeguard(NamedTuple):
    scenario: str
    seed: int
    violation: str  # a regular expression for the beginning of the failure
    patches: tuple  # each is (where, which attribute, what takes its place)


def _without(scenario, seed, violation, *patches):
    return Safeguard(scenario, seed, violation, patches)


SAFEGUARDS = {
    # Lost replies, late writes and crashes
    "lookup before resend": _without("services", 6, "duplicate", (ownership, "find", _find_by_ledger_alone)),
    "wait for a late arrival": _without(
        "services", 1, "duplicate|leak", (ownership, "await_arrival", lambda *_: False)
    ),
    "read your write": _without(
        "services", 53, "duplicate|leak", (ownership, "_accept_absence", lambda *_: True)
    ),
    "mark test before delete": _without("services", 8, "collateral", (Owner, "made", lambda *_: True)),
    "mark test on children": _without("services", 4, "collateral", (tree, "_is_ours", lambda *_: True)),
    "last owner deletes": _without("services", 68, "collateral", (sharing, "is_alone", lambda *_: True)),
    "no stale snapshot": _without(
        "services", 22, "duplicate|leak|collateral", (Memory, "_earliest_read", lambda *_: -math.inf)
    ),
    # One problem freezes everything else
    "a Service's members go on": _without("services", 58, "stale route", (Problems, "add", _halt)),
    "an Ingress's certificates go on": _without(
        "ingress", 231, "stale route: .* certificates", (Problems, "add", _halt)
    ),
    # A wish for protection fails open
    "a loose switch is internal": _without(
        "services", 25, "exposure: .* is internal", (protection, "is_internal", _is_exactly_internal)
    ),
    "another controller's guard blocks": _without(
        "ingress", 91, "exposure", (ingress_protection, "check_guards", lambda *_: None)
    ),
    # Traffic is lost at default settings
    "Local asks kube-proxy": _without(
        "services", 8, "lost traffic: .* Local", (ports.Ports, "_probe_port", lambda *_: None)
    ),
    "a dead Node leaves": _without("services", 3, "lost traffic: .* dead", (backends, "_LEAVING", ())),
    "Local has every Node": _without(
        "services", 118, "stale route", (balancing, "on_every_node", lambda wanted: wanted)
    ),
    "a subset reaches every zone": _without(
        "services", 396, ".*lost traffic: .* zones", (subsets, "_short_zones", lambda *_: [])
    ),
    "a subset starts from its members": _without(
        "services", 336, "collateral: .* drops the members", (subsets, "choose", _choose_anew)
    ),
    "a changed row is planned again": _without(
        "services", 68, "stale route|web|api|shop", (Observation, "still_holds", lambda *_: True)
    ),
    "a successor is tried first": _without(
        "services", 151, "lost traffic: .* will refuse", (listeners._Replacements, "_try_out", lambda *_: ())
    ),
    "an expired certificate is refused": _without(
        "ingress", 35, "lost traffic: .* certificate", (Bundle, "validity_problem", lambda *_: "")
    ),
    # One namespace can use what is another's
    "sharing needs consent": _without(
        "services", 51, "exposure: .* without consent", (annotations, "admits", lambda *_: True)
    ),
    "a key stays in its namespace": _without(
        "services", 58, "exposure: .* key", (tls, "check", lambda ref, *_: ref)
    ),
    "a kept address stays in its namespace": _without(
        "services", 297, "exposure: .* keeps", (balancing, "reserved_for_others", lambda namespace: "")
    ),
    # One bad read destroys a lot
    "vanished Nodes get a second look": _without(
        "services", 35, "collateral: .* drops the members", (backends, "VANISHED_GRACE", 0.0)
    ),
    "a missing load balancer gets a second look": _without(
        "services", 7, "duplicate|false status", (missing, "awaits_second_look", lambda *_: False)
    ),
    "a server's absence needs proof": _without(
        "nodes", 67, "collateral: the Node", (Lifecycle, "_is_certain", _agree)
    ),
    # A status is not true
    "an empty pool is not ready": _without(
        "services", 7, "false status: .* is ready", (ServiceMembers, "check", lambda *_: None)
    ),
    "the cluster keeps its id": _without(
        "services",
        0,
        "false status: .* let go",
        (identity, "find", _identify_by_present_uid),
        (identity, "_id_in", lambda lease: ""),
        (ownership, "refuse_if_restored", lambda *_: None),
    ),
}


def noticing_seed(safeguard):
    """Returns the first seed, beginning with the named one, that fails as it should without the safeguard."""
    with pytest.MonkeyPatch.context() as patch:
        for each in safeguard.patches:
            patch.setattr(*each)
        for seed in itertools.chain([safeguard.seed], range(SEARCH)):
            if re.match(safeguard.violation, schedules.simulate(safeguard.scenario, seed).failure or ""):
                return seed
    return None


@pytest.mark.parametrize("safeguard", SAFEGUARDS.values(), ids=SAFEGUARDS)
def test_the_simulation_notices_the_loss_of_a_safeguard(safeguard):
    seed = noticing_seed(safeguard)
    assert seed is not None, f"{SEARCH} seeds passed without it"
    schedules.simulate(safeguard.scenario, seed).check()
