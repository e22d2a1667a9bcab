"""The handles that tests have on the model. What it says about OpenStack is in tests/contract."""

import asyncio
import json

import pytest

from moorage.support.http import Request, TransportError
from tests.fakes.cloud import PROFILES, Answer, FakeCloud, Refused, faults
from tests.harness import virtual
from tests.harness.virtual import VirtualClock


class Session:
    """The least that a client does: log in, and address a service by the catalog."""

    def __init__(self, profile="amphora", **settings):
        self.cloud = FakeCloud(VirtualClock(), profile, **settings)
        self.project = self.cloud.project()
        self.transport = self.cloud.transport()

    async def login(self, credential=None):
        credential = credential or self.project.credential()
        proof = {key: credential[key] for key in ("id", "secret")}
        auth = {"identity": {"methods": ["application_credential"], "application_credential": proof}}
        self.token = ""
        answer = await self.send("POST", f"{self.cloud.auth_url}/auth/tokens", {"auth": auth})
        self.token = answer.headers["x-subject-token"]
        catalog = {entry["type"]: entry["endpoints"][0]["url"] for entry in answer.body["token"]["catalog"]}
        self.neutron = catalog["network"].removesuffix("/v2.0") + "/v2.0"
        self.octavia = catalog["load-balancer"].removesuffix("/v2.0") + "/v2.0/lbaas"
        return self

    async def send(self, method, url, body=None):
        request = Request(
            method, url, {"X-Auth-Token": self.token}, body and json.dumps(body).encode(), timeout=10
        )
        return Answer.of(await self.transport.send(request))

    def create_network(self):
        return self.send("POST", f"{self.neutron}/networks", {"network": {"name": "new"}})

    def create_balancer(self, **listener):
        algorithm = "SOURCE_IP_PORT" if "ovn" in self.cloud.profile.providers else "ROUND_ROBIN"
        members = [{"address": "10.0.0.9", "protocol_port": 80}]
        pool = {"name": "web", "protocol": "TCP", "lb_algorithm": algorithm, "members": members}
        listener = {"protocol": "TCP", "protocol_port": 80, "default_pool": {"name": "web"}, **listener}
        body = {"vip_subnet_id": self.project.subnet_id, "listeners": [listener], "pools": [pool]}
        return self.send("POST", f"{self.octavia}/loadbalancers", {"loadbalancer": body})

    def states(self):
        return [row["provisioning_status"] for row in self.cloud.rows("loadbalancer")[0].tree()]


@pytest.mark.parametrize("profile", PROFILES)
async def test_a_load_balancer_comes_and_goes_in_two_cycles_and_leaves_nothing(profile):
    session = await Session(profile).login()
    before = session.project.inventory()
    id = (await session.create_balancer()).body["loadbalancer"]["id"]
    assert session.states() == ["PENDING_CREATE"] * 4
    await asyncio.sleep(3)
    assert session.states() == ["ACTIVE"] * 4
    assert (await session.send("DELETE", f"{session.octavia}/loadbalancers/{id}?cascade=true")).status == 204
    await asyncio.sleep(2)
    assert session.project.inventory() == before
    assert [call.method for call in session.cloud.writes()] == ["POST", "DELETE"]
    assert (session.cloud.cycle_count(), session.cloud.cycle_count(id), session.cloud.cycle_count("x")) == (
        2,
        2,
        0,
    )


def test_the_same_seed_gives_the_same_cloud():
    async def story(seed):
        session = await Session(seed=seed, latency=lambda call, random: random.random()).login()
        await asyncio.gather(*(session.create_balancer() for _ in range(3)))
        return json.dumps(session.cloud.rows("loadbalancer")), repr(session.cloud.log)

    assert virtual.run(story(1)) == virtual.run(story(1)) != virtual.run(story(2))


@pytest.mark.parametrize(
    ("fault", "outcome", "made"),
    [
        (faults.error(503), 503, 0),
        (faults.error(500, after=True), 500, 1),
        (faults.throttled(), 429, 0),
        (faults.bad_gateway(after=True), 502, 1),
        (faults.slow(5), 201, 1),
        (faults.slow(50), "sent", 1),
        (faults.lost_reply(), "sent", 1),
        (faults.late(50), "sent", 1),
        (faults.late(5, reset=True), "sent", 1),
        (faults.hang(), "sent", 0),
        (faults.reset(), "sent", 0),
        (faults.reset(after=True), "sent", 1),
        (faults.refused(), "not sent", 0),
    ],
)
async def test_a_fault_decides_the_reply_and_the_effect_of_one_call(fault, outcome, made):
    session = await Session().login()
    session.cloud.inject(fault, "POST", "network", "/networks$")
    try:
        seen = (await session.create_network()).status
    except TransportError as error:
        seen = "sent" if error.sent else "not sent"
    await asyncio.sleep(60)
    assert (seen, len(session.cloud.rows("network", name="new"))) == (outcome, made)
    assert (await session.create_network()).status == 201


async def test_a_request_on_its_way_arrives_though_its_caller_is_cancelled():
    session = await Session(latency=2).login()
    task = asyncio.create_task(session.create_network())
    await asyncio.sleep(0.5)
    task.cancel()
    assert not session.cloud.rows("network", name="new")
    await asyncio.sleep(1)
    assert session.cloud.rows("network", name="new")


async def test_hooks_run_around_the_effect_and_what_they_raise_is_kept():
    session, seen = await Session().login(), []

    def count(call):
        seen.append(len(session.cloud.rows("network", name="new")))
        assert seen[-1] < 2

    session.cloud.before.append(count)
    session.cloud.after.append(count)
    await session.create_network()
    with pytest.raises(AssertionError):
        await session.create_network()
    assert (seen, len(session.cloud.errors)) == ([0, 1, 1, 2], 1)


async def test_stalled_work_waits_for_its_release_and_may_then_fail():
    session = await Session().login()
    session.cloud.stall("create_load_balancer")
    session.cloud.fail("create_load_balancer")
    id = (await session.create_balancer()).body["loadbalancer"]["id"]
    await asyncio.sleep(1000)
    with pytest.raises(Refused, match="PENDING_CREATE"):
        session.project.delete("loadbalancer", id)
    session.cloud.release()
    assert session.states()[0] == "ERROR"


async def test_tokens_expire_by_age_and_on_demand():
    session = await Session().login()
    await asyncio.sleep(3601)
    assert (await session.create_network()).status == 401
    await session.login()
    session.cloud.expire_tokens()
    assert (await session.create_network()).status == 401


async def test_a_new_row_cannot_be_read_until_its_lag_has_passed():
    session = await Session().login()
    session.cloud.lag["network"] = 5
    url = f"{session.neutron}/networks/{(await session.create_network()).body['network']['id']}"
    assert (await session.send("GET", url)).status == 404
    await asyncio.sleep(5)
    assert (await session.send("GET", url)).status == 200


@pytest.mark.parametrize(
    ("style", "keys", "sizes"),
    [
        ("links", ["networks_links", "networks_links"], [2, 2]),
        ("next-key", ["next", "next"], [2, 2]),
        ("no-last-link", ["networks_links", None], [2, 2]),
        ("marker", [None, None], [2, 2]),
        ("repeat", ["networks_links", "networks_links"], [4, 4]),
    ],
)
async def test_each_paging_style_announces_more_in_its_own_way(style, keys, sizes):
    session = await Session().login()
    await asyncio.gather(session.create_network(), session.create_network())
    session.cloud.paging, session.cloud.page_size = style, 2
    first = (await session.send("GET", f"{session.neutron}/networks")).body
    second = (
        await session.send("GET", f"{session.neutron}/networks?marker={first['networks'][-1]['id']}")
    ).body
    assert [len(page.pop("networks")) for page in (first, second)] == sizes
    assert [next(iter(page), None) for page in (first, second)] == keys


async def test_the_gateway_refuses_trailing_slashes_and_links_to_another_host():
    session = await Session("gateway").login()
    answer = await session.send("GET", f"{session.neutron}/floatingips/")
    assert (answer.status, answer.body["error_code"]) == (404, "APIGW.0101")
    link = (await session.send("GET", f"{session.neutron}/networks?limit=1")).body["networks_links"][0][
        "href"
    ]
    with pytest.raises(TransportError):
        await session.send("GET", link)
    assert len(session.cloud.strays) == 1


async def test_ovn_is_active_before_its_children_and_refuses_what_it_lacks():
    session = await Session("ovn").login()
    assert (await session.create_balancer(allowed_cidrs=["10.0.0.0/8"])).status == 501
    await session.create_balancer()
    await asyncio.sleep(2.5)
    assert session.states() == ["ACTIVE", *["PENDING_CREATE"] * 3]


@pytest.mark.parametrize(
    ("profile", "status"), [("amphora", 201), ("octavia14", 500), ("old", 500), ("oldest", 400)]
)
async def test_older_releases_cannot_create_allowed_cidrs_in_one_call(profile, status):
    session = await Session(profile).login()
    assert (await session.create_balancer(allowed_cidrs=["10.0.0.0/8"])).status == status


async def test_an_old_cloud_says_busy_with_a_500():
    session = await Session("old").login()
    id = (await session.create_balancer()).body["loadbalancer"]["id"]
    answer = await session.send(
        "PUT", f"{session.octavia}/loadbalancers/{id}", {"loadbalancer": {"name": "x"}}
    )
    assert (answer.status, answer.body["faultstring"][:28]) == (500, "Invalid state PENDING_CREATE")


async def test_a_server_holds_its_volumes_and_takes_with_it_only_those_that_it_was_told_to():
    session = Session()
    cloud, project = session.cloud, session.project
    kept = project.create("volume", name="data", size=5)
    root = {"source_type": "image", "uuid": cloud.image_id, "volume_size": 10, "delete_on_termination": True}
    mappings = [{**root, "boot_index": 0}, {"source_type": "volume", "uuid": kept["id"]}]
    mappings = [{**mapping, "destination_type": "volume"} for mapping in mappings]
    server = project.add_server("node", "10.0.0.7", imageRef="", block_device_mapping_v2=mappings)
    assert server["addresses"]["demo"][0]["addr"] == "10.0.0.7"
    assert [volume["status"] for volume in project.rows("volume")] == ["in-use", "in-use"]
    assert project.call("DELETE", "block-storage", f"/volumes/{kept['id']}").status == 400
    project.delete("server", server["id"])
    assert [(volume["name"], volume["status"]) for volume in project.rows("volume")] == [
        ("data", "available")
    ]
