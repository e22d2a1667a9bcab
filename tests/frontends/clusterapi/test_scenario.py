"""The simulation's checks of a cluster can fail."""

from moorage.frontends.clusterapi.controllers.machines import Machines
from tests.simulation import schedules


def test_it_notices_a_server_that_goes_before_its_member(monkeypatch):
    monkeypatch.setattr(Machines, "_balancing", lambda *_: None)
    assert "still a member" in schedules.crash_once("clusters", "rolled").failure
