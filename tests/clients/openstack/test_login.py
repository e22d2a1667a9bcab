import asyncio
import json

import pytest

from moorage.model.apis import NEUTRON, OCTAVIA
from moorage.model.cloud import Identity
from moorage.model.refusal import Meaning
from moorage.support.config import Credentials
from moorage.support.http import TransportError
from tests.harness.openstack.scripted import AUTH, Scripted, failure, keystone, reply

NET, LB = NEUTRON, OCTAVIA
OK = reply(200, {})
URL = {"auth_url": "https://id.test/identity/"}
ANN = {"name": "ann", "domain": {"id": "default"}}


@pytest.mark.parametrize(
    ("auth", "proof", "scope"),
    [
        (
            {"username": "ann", "password": "x", "project_name": "shop", "domain_name": "D"},
            {"password": {"user": {"name": "ann", "domain": {"name": "D"}, "password": "x"}}},
            {"project": {"name": "shop", "domain": {"name": "D"}}},
        ),
        (
            {"user_id": "u", "password": "x", "trust_id": "t", "project_id": "ignored"},
            {"password": {"user": {"id": "u", "password": "x"}}},
            {"OS-TRUST:trust": {"id": "t"}},
        ),
        (
            {"application_credential_id": "a", "application_credential_secret": "x", "project_id": "p"},
            {"application_credential": {"id": "a", "secret": "x"}},
            None,
        ),
        (
            {"application_credential_name": "a", "application_credential_secret": "x", "username": "ann"},
            {"application_credential": {"name": "a", "secret": "x", "user": ANN}},
            None,
        ),
        ({"token": "t", "tenant_id": "p"}, {"token": {"id": "t"}}, {"project": {"id": "p"}}),
    ],
)
async def test_each_method_sends_its_proof_and_scope(auth, proof, scope):
    wire = Scripted()
    identity = await wire.connect(URL | auth).identity()
    assert identity == Identity("p1", "shop", "u1", "One", frozenset({"member", "reader"}))
    [login] = wire.logins
    assert login.url == "https://id.test/identity/v3/auth/tokens"
    sent = json.loads(login.body)["auth"]
    assert sent["identity"] == {"methods": list(proof), **proof}
    assert sent.get("scope") == scope


async def test_a_token_with_no_scope_given_is_used_as_it_is():
    wire = Scripted(OK)
    await wire.connect(URL | {"token": "mine"}).get(NET, ("ports", "a"))
    assert (wire.logins[0].method, wire.requests[0].headers["X-Auth-Token"]) == ("GET", "mine")


async def test_a_login_without_a_project_is_explained():
    wire = Scripted()
    wire.project = None
    assert "tenant-id" in (await failure(wire.connect().identity())).detail


async def test_one_new_login_serves_all_calls_that_met_an_expired_token():
    wire = Scripted(lambda request: keystone(401) if request.headers["X-Auth-Token"] == "token-1" else OK)
    cloud = wire.connect()
    await asyncio.gather(*(cloud.write(NET, "POST", ("ports",), {}) for _ in range(40)))
    assert len(wire.logins) == 2
    assert sum(request.headers["X-Auth-Token"] == "token-2" for request in wire.requests) == 40


@pytest.mark.parametrize("skew", [0, -86400, 86400])
async def test_the_token_is_renewed_before_it_expires_whatever_keystones_clock_says(skew):
    wire = Scripted(OK)
    wire.skew = skew
    cloud = wire.connect()
    for pause, logins in [(0, 1), (3400, 1), (100, 2)]:
        await asyncio.sleep(pause)
        await cloud.get(NET, ("ports", "a"))
        assert len(wire.logins) == logins


async def test_a_failed_early_renewal_leaves_the_old_token_in_use():
    wire = Scripted(OK)
    cloud = wire.connect()
    await cloud.identity()
    wire.login_answer = reply(503)
    await asyncio.sleep(3500)
    await cloud.get(NET, ("ports", "a"))
    await asyncio.sleep(200)
    assert (await failure(cloud.get(NET, ("ports", "a")))).meaning is Meaning.UNAVAILABLE


async def test_a_service_that_refuses_every_token_causes_no_login_storm():
    wire = Scripted(lambda request: keystone(401) if "lb.test" in request.url else OK)
    cloud = wire.connect()
    error = await failure(cloud.get(LB, ("lbaas", "pools", "a")))
    assert (error.meaning, error.api, len(wire.logins)) == (Meaning.UNAUTHENTICATED, LB, 2)
    for _ in range(600):
        await asyncio.gather(*(failure(cloud.get(LB, ("lbaas", "pools", "a"))) for _ in range(2)))
        await cloud.get(NET, ("ports", "a"))
        await asyncio.sleep(1)
    assert len(wire.logins) <= 10
    wire.answers = [OK]
    await cloud.get(LB, ("lbaas", "pools", "a"))


async def test_a_removed_user_is_no_missing_resource_and_another_can_take_over():
    wire = Scripted(OK)
    wire.login_answer = keystone(404, "Could not find user: u1.")
    cloud = wire.connect()
    assert (await failure(cloud.write(NET, "DELETE", ("ports", "a")))).meaning is Meaning.UNAUTHENTICATED
    wire.login_answer = None
    cloud.replace_credentials(Credentials.of(AUTH | {"username": "bob"}))
    await cloud.write(NET, "DELETE", ("ports", "a"))
    assert b"bob" in wire.logins[-1].body


async def test_the_identity_follows_replaced_credentials_and_equal_ones_cost_nothing():
    wire = Scripted()
    cloud = wire.connect()
    await cloud.identity()
    wire.project = "p2"
    cloud.replace_credentials(Credentials.of(AUTH))
    assert (await cloud.identity()).project_id == "p1"
    cloud.replace_credentials(Credentials.of(AUTH | {"project_name": "other"}))
    assert (await cloud.identity()).project_id == "p2"


async def test_failed_logins_back_off_for_all_callers_and_recover():
    wire = Scripted(OK)
    wire.login_answer = keystone(401)
    cloud = wire.connect()
    for _ in range(360):
        errors = await asyncio.gather(*(failure(cloud.get(NET, ("ports", "a"))) for _ in range(3)))
        await asyncio.sleep(10)
    assert len(wire.logins) <= 20
    assert errors[0].meaning is Meaning.UNAUTHENTICATED and 0 < errors[0].retry_after <= 300
    wire.login_answer = None
    await asyncio.sleep(300)
    await cloud.get(NET, ("ports", "a"))


@pytest.mark.parametrize(
    "answer",
    [TransportError("no reply", sent=True), reply(500), reply(404, b"<html>"), reply(200, {"hello": 1})],
)
async def test_a_write_whose_login_failed_certainly_had_no_effect(answer):
    wire = Scripted(OK)
    wire.login_answer = answer
    assert (await failure(wire.connect().write(NET, "POST", ("ports",), {}))).meaning is Meaning.UNAVAILABLE
    assert not wire.requests


async def test_cancelling_the_caller_that_logs_in_does_not_strand_the_others():
    wire = Scripted(OK, latency=1)
    cloud = wire.connect()
    first, second = (asyncio.create_task(cloud.identity()) for _ in range(2))
    await asyncio.sleep(0.5)
    first.cancel()
    assert (await second).project_id == "p1"


async def test_a_refused_password_in_backticks_gets_a_hint_and_is_not_shown():
    wire = Scripted()
    wire.login_answer = keystone(400, "Invalid input: {'password': '`hunter2`'}")
    error = await failure(wire.connect(AUTH | {"password": "`hunter2`"}).identity())
    assert "backticks" in error.detail and "hunter2" not in error.detail
