"""The checks can fail: misdeeds that no missing safeguard brings about are done by hand, and must be noticed."""

import asyncio
import json

import pytest

from moorage.clients.kube.events import Recorder
from moorage.frontends.services import annotations, protection
from moorage.model.outcome import Halt
from moorage.plan.problems import Problems
from moorage.support.http import Request
from tests.simulation import plays
from tests.simulation.scenes import SCENES
from tests.simulation.scenes.services.wishes import ID, INTERNAL, PREFIX
from tests.simulation.stage import CLIENT


def verdict(name, plot):
    return plays.perform(SCENES[name], name, SCENES[name].shapes[0], plot).failure or ""


async def serve(stage):
    stage.play(stage.scene.script()[0])
    await stage.settle(10)


async def write(stage, method, path, body=None):
    """To Octavia, in the controller's name."""
    cloud = stage.cloud
    url = f"{cloud.front.bases['load-balancer', 'public']}/v2/lbaas/{path}"
    headers = {"X-Auth-Token": list(cloud.keystone.tokens)[-1]}
    await cloud.transport(CLIENT).send(Request(method, url, headers, body and json.dumps(body).encode(), 10))


def test_a_single_member_is_dropped():
    async def plot(stage):
        await serve(stage)
        member = stage.made("member")[0]
        await write(stage, "DELETE", f"pools/{member.parent['id']}/members/{member['id']}")
        await stage.wait(1)

    assert "drops the member" in verdict("services", plot)


def test_a_listener_is_parted_from_its_pool():
    async def plot(stage):
        await serve(stage)
        body = {"listener": {"default_pool_id": None}}
        await write(stage, "PUT", f"listeners/{stage.made('listener')[0]['id']}", body)
        await stage.wait(1)

    assert "drops all members" in verdict("services", plot)


def test_a_wrong_setting_stops_the_members(monkeypatch):
    def halt(self, problem, meanwhile):
        raise Halt(problem)

    async def plot(stage):
        await serve(stage)
        stage.play(lambda: stage.scene.does.edit("web", {PREFIX + "class": "gone"}))
        stage.play(stage.scene.does.roll)
        await stage.settle(10)

    assert verdict("services", plot) == ""
    monkeypatch.setattr(Problems, "add", halt)
    assert verdict("services", plot).startswith("stale route")


def test_a_loose_wish_to_be_internal_is_ignored(monkeypatch):
    async def plot(stage):
        stage.play(lambda: stage.scene.does.create("web", {INTERNAL: "True"}))
        await stage.settle(10)

    assert verdict("services", plot) == ""
    monkeypatch.setattr(protection, "is_internal", lambda *_: False)
    assert verdict("services", plot).startswith("exposure")


def test_a_service_joins_another_namespace_without_consent(monkeypatch):
    async def plot(stage):
        await serve(stage)
        stage.play(lambda: stage.scene.does.create("db", {ID: stage.made("loadbalancer")[0]["id"]}, [443]))
        await stage.settle(10)

    assert verdict("services", plot) == ""
    monkeypatch.setattr(annotations, "admits", lambda *_: True)
    assert verdict("services", plot).startswith("exposure")


def test_a_write_changes_nothing_and_comes_long_after_all_was_right():
    async def meddle(stage):
        await asyncio.sleep(3 * plays.IDLE)
        (balancer,) = stage.made("loadbalancer")
        await write(
            stage, "PUT", f"loadbalancers/{balancer['id']}", {"loadbalancer": {"name": balancer["name"]}}
        )

    async def plot(stage):
        await serve(stage)
        await asyncio.gather(meddle(stage), plays.nothing_more_is_written(stage))

    assert verdict("services", plot).startswith("needless write")


@pytest.mark.parametrize("name", SCENES)
def test_an_owner_is_held_up_and_no_event_says_so(name, monkeypatch):
    async def plot(stage):
        stage.world.project.blind()
        stage.play(stage.scene.opening)
        await plays.nobody_waits_in_silence(stage)

    assert verdict(name, plot) == ""
    monkeypatch.setattr(Recorder, "warning", lambda *_, **__: None)
    assert verdict(name, plot).startswith("silent hang")


def test_a_warning_about_something_that_is_over_explains_nothing():
    async def plot(stage):
        project = stage.world.project
        project.set_quota(loadbalancer=0)
        stage.play(stage.scene.opening)
        await stage.wait(30)
        project.set_quota(loadbalancer=-1)
        await stage.settle(plays.IDLE)
        assert "QuotaExceeded" in str(stage.world.warnings("web"))

        await stage.world.crash()
        project.delete("loadbalancer", stage.made("loadbalancer")[0]["id"])
        await plays.nobody_waits_in_silence(stage)

    assert verdict("ingress", plot).startswith("silent hang")
