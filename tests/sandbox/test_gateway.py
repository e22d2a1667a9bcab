"""Faults, between a client and the real services."""

import contextlib
import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from moorage.sandbox.faults import RULES
from tests.harness.e2e import eventually

SECRET = {"name": "note"}


@pytest.fixture(scope="module")
def shared_project(sandbox):
    return sandbox.new_project()


@pytest.fixture
def project(shared_project):
    shared_project.forget_calls()
    yield shared_project
    shared_project.release()


def secrets(project):
    return project.api.barbican.get("/secrets")["total"]


@pytest.mark.sandbox
def test_a_lost_reply_has_its_effect_and_ends_after_its_times(project):
    before, barbican = secrets(project), project.login().barbican
    project.fault("lost-reply", times=1)
    with pytest.raises(ConnectionError):
        barbican.post("/secrets", SECRET)
    barbican.post("/secrets", SECRET)

    assert secrets(project) == before + 2
    assert [(call.status, call.accepted, call.fault) for call in project.writes()] == [
        (0, True, "lost-reply"),
        (201, True, ""),
    ]


@pytest.mark.sandbox
def test_a_fault_of_one_project_spares_the_others_and_has_no_effect(project):
    before = secrets(project)
    project.fault("unavailable")

    assert project.login().barbican.request("POST", "/secrets", SECRET).status == 503
    assert project.login(project.admin.auth).barbican.request("GET", "/secrets").status == 200
    assert secrets(project) == before


@pytest.mark.sandbox
def test_a_trailing_slash_gets_a_gateways_404(project):
    neutron = project.login().neutron
    project.fault("trailing-slash")

    reply = neutron.request("GET", "/floatingips/")
    assert (reply.status, reply.body["error_code"]) == (404, "APIGW.0101")
    assert neutron.get("/floatingips") == {"floatingips": []}


@pytest.mark.sandbox
def test_the_reply_to_the_nth_write_is_held_after_its_effect(project):
    before, barbican = secrets(project), project.login().barbican
    project.hold_write(2)
    barbican.post("/secrets", SECRET)
    assert not project.holding()

    with ThreadPoolExecutor(1) as thread:
        second = thread.submit(barbican.request, "POST", "/secrets", SECRET)
        try:
            eventually(project.holding)
            assert (secrets(project), second.done()) == (before + 2, False)
        finally:
            project.clear_faults()
    assert second.result().status == 201


@pytest.mark.sandbox
def test_a_write_held_before_its_effect_never_arrives_if_the_client_dies(project):
    before, login = secrets(project), project.login()
    project.hold_write(1, effect=False)
    headers = {"X-Auth-Token": login.token, "Content-Type": "application/json"}
    with contextlib.closing(http.client.HTTPConnection(urlsplit(login.barbican.url).netloc)) as connection:
        connection.request("POST", "/v1/secrets", json.dumps(SECRET), headers)
        eventually(project.holding)
    project.clear_faults()
    login.barbican.post("/secrets", SECRET)

    assert (secrets(project), len(project.writes())) == (before + 1, 1)


@pytest.mark.sandbox
def test_links_to_further_pages_lead_back_through_the_gateway(project):
    neutron = project.login().neutron
    page = neutron.get("/security-group-rules", limit=3)
    assert len(page["security_group_rules"]) == 3  # of the four that a real cloud's default group has
    assert page["security_group_rules_links"][0]["href"].startswith(neutron.url)


@pytest.mark.parametrize(
    ("method", "path", "refused"),
    [
        ("PUT", "/v2/lbaas/pools/1/members", True),
        ("POST", "/v2.0/lbaas/listeners", True),
        ("DELETE", "/v2/lbaas/loadbalancers/1", True),
        ("POST", "/v2/lbaas/loadbalancers", False),
        ("GET", "/v2/lbaas/pools/1/members", False),
    ],
)
@pytest.mark.parametrize("name", ["busy", "busy-500"])
def test_only_writes_that_need_a_load_balancers_lock_are_refused(name, method, path, refused):
    assert RULES[name].matches("octavia", method, path, "project") is refused
