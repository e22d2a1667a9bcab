"""The client against the model cloud, which was written apart from it."""

import asyncio

import pytest

from moorage.clients.openstack.cloud import connect
from moorage.model.apis import BARBICAN, NEUTRON, OCTAVIA
from moorage.model.refusal import Meaning
from moorage.support.config import Credentials, Settings
from tests.fakes.cloud import FakeCloud
from tests.harness.openstack.scripted import failure
from tests.harness.virtual import VirtualClock

NET, LB = NEUTRON, OCTAVIA


def world(profile="amphora"):
    clock = VirtualClock()
    model = FakeCloud(clock, profile, seed=1)
    project = model.project()
    credentials = Credentials.of({"auth_url": project.auth_url, **project.auth()})
    return model, project, connect(credentials, Settings(), clock, transport=model.transport("client"))


@pytest.mark.parametrize("paging", [None, "next-key", "no-last-link", "marker", "other-host"])
async def test_every_service_is_read_whole_with_its_filter(paging):
    model, project, cloud = world()
    for name in "aabaaab":
        project.create("port", network_id=project.network_id, name=name)
        project.create("loadbalancer", vip_subnet_id=project.subnet_id, name=name)
        project.create("secret", name=name)
    model.page_size, model.paging = 2, paging or model.paging
    for service, path in [
        (NET, ("ports",)),
        (LB, ("lbaas", "loadbalancers")),
        (BARBICAN, ("secrets",)),
    ]:
        assert [row["name"] for row in await cloud.list(service, path, path[-1], {"name": "a"})] == ["a"] * 5
    assert not model.strays


@pytest.mark.parametrize("profile", ["amphora", "ovn", "gateway", "old", "oldest"])
async def test_a_load_balancers_life_has_the_same_meanings_on_every_profile(profile):
    model, project, cloud = world(profile)
    assert (await cloud.features(LB)).version >= (2, 5)
    path = ("lbaas", "loadbalancers")
    made = await cloud.write(LB, "POST", path, {"loadbalancer": {"vip_subnet_id": project.subnet_id}})
    path += (made.body["loadbalancer"]["id"],)
    busy = await failure(cloud.write(LB, "DELETE", path))
    assert busy.meaning is Meaning.BUSY or (
        profile.startswith("old") and busy.meaning is Meaning.UNKNOWN_RESULT
    )
    await asyncio.sleep(60)
    model.expire_tokens()
    await cloud.write(LB, "DELETE", path)
    await asyncio.sleep(60)
    assert (await failure(cloud.get(LB, path))).meaning is Meaning.GONE
