"""The checks can fail: without any one safeguard, the simulation soon finds a promise broken."""

import math

import pytest

from moorage.engine.reconcile.memory import Memory
from moorage.model.marks import Owner
from moorage.plan import ownership
from moorage.plan.balancer import sharing, tree
from tests.simulation import plays

_find = ownership.find


def _find_by_ledger_alone(draft, kind, key, listed, claim=None):
    return _find(draft, kind, key, (), claim)


# name: (where, which attribute, what takes its place, the promises that may then break)
SAFEGUARDS = {
    "lookup before resend": (ownership, "find", _find_by_ledger_alone, ("duplicate",)),
    "wait for a late arrival": (ownership, "await_arrival", lambda *_: False, ("duplicate", "leak")),
    "read your write": (ownership, "_accept_absence", lambda *_: True, ("duplicate", "leak")),
    "mark test before delete": (Owner, "made", lambda *_: True, ("collateral",)),
    "mark test on children": (tree, "_is_ours", lambda *_: True, ("collateral",)),
    "last owner deletes": (sharing, "is_alone", lambda *_: True, ("collateral",)),
    "no stale snapshot": (Memory, "earliest_read", lambda *_: -math.inf, ("duplicate", "leak", "collateral")),
}


@pytest.mark.parametrize("name", SAFEGUARDS)
def test_the_simulation_notices_the_loss_of_a_safeguard(name, monkeypatch):
    *switch, promises = SAFEGUARDS[name]
    with monkeypatch.context() as patch:
        patch.setattr(*switch)
        failures = ((seed, plays.simulate("services", seed).failure or "") for seed in range(200))
        seed = next((seed for seed, failure in failures if failure.startswith(promises)), None)
    assert seed is not None, "200 seeds passed without it"
    plays.simulate("services", seed).check()
