"""What each kind's statuses mean, and that a caller that blocks waits by them, for any kind."""

import asyncio
import contextlib

import pytest

from moorage.clients.openstack.cloud import connect
from moorage.engine.engine import Engine
from moorage.model import rows
from moorage.model.apis import NOVA
from moorage.model.kind import Key, Kind, State, fields
from moorage.model.kinds.cinder import VOLUME
from moorage.model.kinds.glance import IMAGE
from moorage.model.kinds.neutron import PORT
from moorage.model.kinds.nova import SERVER
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER
from moorage.model.outcome import Halt
from moorage.model.step import Action, Step
from moorage.support.config import Credentials, Settings
from tests.fakes.cloud import FakeCloud, faults
from tests.harness.virtual import VirtualClock

ATTACHED = {"attachments": [{"server_id": "1"}]}


@pytest.mark.parametrize(
    ("kind", "status", "more", "state", "at_rest"),
    [
        (PORT, "DOWN", {}, State.USABLE, True),
        (PORT, "BUILD", {}, State.USABLE, True),
        (LOAD_BALANCER, "ACTIVE", {"operating_status": "ERROR"}, State.USABLE, True),
        (LOAD_BALANCER, "PENDING_CREATE", {}, State.PENDING, False),
        (LISTENER, "PENDING_UPDATE", {}, State.PENDING, False),
        (LISTENER, "PENDING_DELETE", {}, State.DELETING, False),
        (LISTENER, "ERROR", {}, State.FAILED, True),
        (SERVER, "ACTIVE", {}, State.USABLE, True),
        (SERVER, "SHUTOFF", {}, State.USABLE, True),
        (SERVER, "BUILD", {}, State.PENDING, False),
        (SERVER, "RESIZE", {}, State.USABLE, False),
        (SERVER, "MIGRATING", {}, State.USABLE, False),
        (SERVER, "VERIFY_RESIZE", {}, State.USABLE, True),
        (SERVER, "ERROR", {}, State.FAILED, True),
        (SERVER, "ERROR", {"OS-EXT-STS:task_state": "deleting"}, State.DELETING, False),
        (SERVER, "SOFT_DELETED", {}, State.SOFT_DELETED, True),
        (VOLUME, "available", {}, State.USABLE, True),
        (VOLUME, "creating", {}, State.PENDING, False),
        (VOLUME, "backing-up", {}, State.PENDING, False),
        (VOLUME, "backing-up", ATTACHED, State.USABLE, False),
        (VOLUME, "detaching", ATTACHED, State.PENDING, False),
        (VOLUME, "error_extending", ATTACHED, State.FAILED, True),
        (VOLUME, "deleting", {}, State.DELETING, False),
        (IMAGE, "active", {}, State.USABLE, True),
        (IMAGE, "queued", {}, State.PENDING, False),
        (IMAGE, "importing", {}, State.PENDING, False),
        (IMAGE, "killed", {}, State.FAILED, True),
    ],
    ids=str,
)
def test_a_status_has_its_meaning(kind, status, more, state, at_rest):
    row = {"status": status, "provisioning_status": status, **more}
    assert (rows.state(kind, row), rows.at_rest(kind, row)) == (state, at_rest)


class Caller:
    """Sends steps to the model cloud, as Terraform's resources do."""

    def __init__(self):
        self.clock = VirtualClock()
        self.cloud = FakeCloud(self.clock, seed=1)
        self.project = self.cloud.project()

    @contextlib.asynccontextmanager
    async def operation(self, seconds=600):
        credentials = Credentials.of({"auth_url": self.project.auth_url, **self.project.auth()})
        client = connect(credentials, Settings(), self.clock, transport=self.cloud.transport("caller"))
        direct = Engine(client, Settings(), self.clock).direct()
        try:
            async with direct.running(operation := direct.operation(), seconds):
                yield operation
        finally:
            await direct.close()

    async def create(self, kind, **body):
        async with self.operation() as operation:
            return await operation.create([Step(Action.CREATE, kind, "it", "a test", body=body)])

    async def delete(self, kind, id):
        async with self.operation() as operation:
            await operation.remove(Step(Action.DELETE, kind, "it", "a test", id))

    async def create_server(self):
        [image, *_], [flavor, *_] = self.cloud.rows("image"), self.cloud.rows("flavor")
        networks = [{"uuid": self.project.network_id}]
        return await self.create(
            SERVER, name="a", imageRef=image["id"], flavorRef=flavor["id"], networks=networks
        )


async def test_a_volume_is_returned_when_it_is_available_and_deleted_when_it_is_gone():
    caller = Caller()
    volume = await caller.create(VOLUME, size=1)
    assert volume["status"] == "available"
    await caller.delete(VOLUME, volume["id"])
    assert caller.cloud.rows("volume") == [] and len(caller.cloud.calls("DELETE")) == 1


async def test_a_volume_that_is_being_backed_up_is_deleted_afterwards():
    caller = Caller()
    id = (await caller.create(VOLUME, size=1))["id"]
    caller.cloud.force("volume", id, "backing-up")
    asyncio.get_running_loop().call_later(200, caller.cloud.force, "volume", id, "available")
    await caller.delete(VOLUME, id)
    assert [call.status for call in caller.cloud.calls("DELETE")] == [202]


async def test_a_delete_that_cinder_fails_is_an_error_and_is_not_sent_again():
    caller = Caller()
    id = (await caller.create(VOLUME, size=1))["id"]
    caller.cloud.fail("delete_volume")
    with pytest.raises(Halt, match=f"Cinder has failed to delete volume {id}"):
        await caller.delete(VOLUME, id)
    assert len(caller.cloud.calls("DELETE")) == 1


async def test_a_failed_server_is_blamed_on_nova_with_its_fault():
    caller = Caller()
    caller.cloud.fail("create_server")
    with pytest.raises(Halt, match=r"Nova accepted the change .* is in ERROR: No valid host") as halt:
        await caller.create_server()
    assert "Octavia" not in repr(halt.value.outcome)


async def test_a_write_to_a_server_returns_only_when_its_resize_has_ended():
    caller = Caller()
    id = (await caller.create_server())["id"]

    def resize(call):
        if call.method == "PUT":
            caller.cloud.row("server", id)["status"] = "RESIZE"

    caller.cloud.after.append(resize)
    with pytest.raises(Halt, match=r"Still waiting after 60 s for server .* which is RESIZE"):
        async with caller.operation(60) as operation:
            await operation.update(
                [Step(Action.UPDATE, SERVER, "it", "", id, body={"tags": ["a"]}, verb="tags")]
            )


@pytest.mark.parametrize("soft", [False, True])
async def test_a_server_is_deleted_when_it_is_gone_also_where_nova_only_soft_deletes(soft):
    caller = Caller()
    caller.cloud.soft_delete = soft
    await caller.delete(SERVER, (await caller.create_server())["id"])
    assert caller.cloud.rows("server") == []
    assert len(caller.cloud.calls("POST", "compute", "/action$")) == soft


@pytest.mark.parametrize(
    ("status", "complaint"),
    [
        ("queued", "Still waiting .* which is queued"),
        ("killed", r"Glance accepted .* is in ERROR \(killed\)"),
    ],
)
async def test_an_image_that_is_queued_or_killed_is_not_returned_as_made(status, complaint):
    caller = Caller()
    [image, *_] = caller.cloud.rows("image")
    image["status"] = status
    caller.cloud.inject(faults.reply(201, dict(image)), "POST", "image")  # the model takes no uploads
    with pytest.raises(Halt, match=complaint):
        await caller.create(IMAGE, name=image["name"])


KEY_PAIR = Kind(
    name="keypair",
    label="key pair",
    api=NOVA,
    path=("os-keypairs",),
    singular="keypair",
    plural="keypairs",
    id_field="name",
    natural_key=Key(("name",)),
    fields=fields(fixed={"name": str, "public_key": str}),
)


@pytest.mark.parametrize("reply_is_lost", [False, True])
async def test_a_key_pair_has_its_name_for_an_id(reply_is_lost):
    caller = Caller()
    if reply_is_lost:
        caller.cloud.inject(faults.lost_reply(), "POST", "compute")
    assert (await caller.create(KEY_PAIR, name="ann", public_key="ssh-ed25519 AAAA"))["id"] == "ann"
    await caller.delete(KEY_PAIR, "ann")
    assert caller.cloud.rows("keypair") == []
