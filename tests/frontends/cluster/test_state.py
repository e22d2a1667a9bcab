"""The state: a folder, an object store in memory, their locks and the key. `test_stores` has the real servers."""

import asyncio
import os
import stat

import pyrage
import pytest

from moorage.frontends.cluster.state import location
from moorage.frontends.cluster.state.base import CLUSTER_FILE, RECORD
from moorage.frontends.cluster.state.folder import StateFolder
from moorage.frontends.cluster.state.key import VARIABLE, StateKey
from moorage.frontends.cluster.state.lock import EXPIRY
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.support.errors import UserError
from tests.harness.cluster.memory import MemoryStore
from tests.harness.cluster.site import KEY, applicant, running, stored

OTHER_KEY = str(pyrage.x25519.Identity.generate())


@pytest.fixture(params=["folder", "store", "store that loses replies"])
def opener(request, tmp_path):
    objects = MemoryStore()
    objects.loses_replies = "loses" in request.param
    return lambda: StateFolder(tmp_path, "a") if request.param == "folder" else stored(objects)


async def test_commands_take_turns_and_are_told_for_whom_they_wait_and_no_change_is_lost(opener):
    told = []

    async def count_up(number):
        state = opener()
        async with state.locked(applicant(f"command {number}", 3000, told.append)):
            value = int(state.read(CLUSTER_FILE) or 0)
            await asyncio.sleep(3 * EXPIRY)
            await state.write(CLUSTER_FILE, str(value + 1))

    await asyncio.gather(*map(count_up, range(5)))
    await (state := opener()).refresh()
    assert state.read(CLUSTER_FILE) == "5"
    assert any("is locked by `command 0` of " in each for each in told)


async def test_the_wait_for_the_lock_ends(opener):
    async with opener().locked(applicant("first")):
        with pytest.raises(UserError, match=r"gave up after 5m: .* is locked by `first` of .*since 2027"):
            async with opener().locked(applicant(patience=300)):
                pass


async def test_a_holder_that_is_cut_off_stops_writing_before_another_takes_over():
    ours, theirs = MemoryStore(), MemoryStore()
    theirs.objects = ours.objects
    first, second, now = stored(ours), stored(theirs), asyncio.get_running_loop().time
    async with first.locked(applicant()):
        await first.write(CLUSTER_FILE, "first")
        ours.down, began = True, now()
        async with second.locked(applicant()):
            assert EXPIRY <= now() - began < EXPIRY + 5
            with pytest.raises(UserError, match=r"lost its lock .*could not be renewed"):
                first.guard()
            await second.write(CLUSTER_FILE, second.read(CLUSTER_FILE) + ", second")
            ours.down = False
            await asyncio.sleep(30)
            with pytest.raises(UserError, match="another command has taken it"):
                await first.write(CLUSTER_FILE, "late")
            second.guard()
    await first.refresh()
    assert first.read(CLUSTER_FILE) == "first, second"


async def test_no_generation_is_overwritten_even_by_a_writer_without_the_lock_or_with_a_list_that_lags():
    objects = MemoryStore()
    one, other = stored(objects), stored(objects)
    for number in range(205):
        await one.write(CLUSTER_FILE, str(number))
        objects.listed = list(objects.objects) if number == 100 else objects.listed
    await other.refresh()
    await one.write(CLUSTER_FILE, "one")
    assert other.read(CLUSTER_FILE) == "204"
    with pytest.raises(UserError, match="another command has changed"):
        await other.write(CLUSTER_FILE, "other")
    assert len(objects.writes) == len(set(objects.writes)) == 206 and len(objects.objects) == 200


async def test_a_store_that_ignores_the_condition_is_refused():
    objects = MemoryStore()
    objects.overwrites = True
    with pytest.raises(UserError, match="overwrites objects in spite of"):
        async with stored(objects).locked(applicant()):
            pass
    assert objects.objects == {}


async def test_the_store_shows_no_secret_and_a_wrong_key_is_refused_before_any_write(tmp_path):
    site = await running(tmp_path, objects := MemoryStore())
    everything = b"".join(objects.objects.values())
    assert (
        b"PRIVATE KEY" not in everything and site.state.record().credential_secret.encode() not in everything
    )
    objects.writes.clear()
    site.state = stored(objects, OTHER_KEY)
    for command in (site.update, site.delete):
        with pytest.raises(UserError, match=r"the key in \$MOORAGE_STATE_KEY is not the one that opens"):
            await command()
    assert (objects.writes, site.cloud.writes()) == ([], [])

    # The first of several keys encrypts, which is how a key is changed.
    site.state = stored(objects, f"# new\r\n{OTHER_KEY}\r\n{KEY}\r\n")
    await site.update(node_count=0)
    site.state = stored(objects, OTHER_KEY)
    await site.update()

    newest = max(name for name in objects.objects if name.startswith("generations/"))
    objects.objects[newest] = objects.objects[newest][:-9]
    with pytest.raises(UserError, match=f"{newest} is damaged"):
        await site.update()


async def test_a_command_that_loses_its_lock_writes_nothing_more_to_the_cloud(tmp_path):
    site = await running(tmp_path, objects := MemoryStore(), node_count=2)
    site.guests.kube.apply(
        {"kind": "Pod", "metadata": {"name": "db"}, "spec": {"nodeName": site.node_name("nodes-2")}}
    )
    site.guests.protected.add("default/db")
    loop = asyncio.get_running_loop()
    loop.call_later(30, setattr, objects, "down", True)
    loop.call_later(200, site.guests.protected.clear)
    with pytest.raises(UserError, match="lost its lock"):
        await site.update(node_count=1)
    assert "nodes-2" in site.servers()


def test_the_first_use_makes_a_private_key_file_and_says_so(tmp_path):
    said, environment = [], {"XDG_CONFIG_HOME": str(tmp_path)}
    with pytest.raises(UserError, match=r"x is encrypted; put its key into \$MOORAGE_STATE_KEY"):
        StateKey(environment, said.append).decrypt(b"", "x")
    data = StateKey(environment, said.append).encrypt(b"text")
    path = tmp_path / "moorage/state.key"
    assert (len(said), stat.S_IMODE(path.stat().st_mode)) == (1, 0o600) and "AGE-SECRET" not in said[0]
    assert StateKey({VARIABLE: path.read_text()}, print).decrypt(data, "x") == b"text"
    for wrong in ("", "hunter2"):
        with pytest.raises(
            UserError, match=r"^\$MOORAGE_STATE_KEY must hold an age key, which begins with [\w-]+$"
        ):
            StateKey({**environment, VARIABLE: wrong}, print)


def test_kopss_variable_counts_unless_the_default_folder_has_the_cluster(tmp_path, monkeypatch):
    monkeypatch.delenv("MOORAGE_STATE", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("KOPS_STATE_STORE", "swift://kops/team/")
    (local := tmp_path / "moorage/clusters/old").mkdir(parents=True)
    (local / RECORD).touch()
    assert [str(location.of_cluster(None, name)) for name in ("new", "old")] == [
        "swift://kops/team",
        str(local.parent),
    ]
    assert str(location.of_cluster(f"file://{tmp_path}", "new")) == str(tmp_path)
    for text, message in (
        ("s3://", "must name a bucket"),
        ("swift://a/../b", "must name"),
        ("s3://me:hunter2@b", "no login$"),
    ):
        with pytest.raises(UserError, match=message):
            location.parse(text, "--state")


async def test_the_folder_is_private_whatever_the_umask_or_an_editor_did(tmp_path):
    folder, umask = StateFolder(tmp_path / "state", "a"), os.umask(0)
    try:
        async with folder.locked(applicant()):
            await folder.save_record(ClusterRecord.new({}, 0))
            (folder.path / CLUSTER_FILE).write_text("edited")
        async with folder.locked(applicant()):
            modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    finally:
        os.umask(umask)
    assert modes == {"state": 0o700, "a": 0o700, RECORD: 0o600, CLUSTER_FILE: 0o600, ".holder": 0o600}


async def test_a_write_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    folder = StateFolder(tmp_path, "a")
    await folder.write(CLUSTER_FILE, "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="No space left"):
        await folder.write(CLUSTER_FILE, "new")
    assert folder.read(CLUSTER_FILE) == "old"


@pytest.mark.parametrize(
    ("text", "message"), [('{"version": 3}', "has format 3"), ('{"vers', "is damaged"), ("", "is damaged")]
)
async def test_a_record_that_cannot_be_read_is_never_taken_for_none(tmp_path, text, message):
    folder = StateFolder(tmp_path, "a")
    await folder.write(RECORD, text)
    with pytest.raises(UserError, match=message):
        folder.record()


async def test_removing_the_state_leaves_the_users_own_files(tmp_path):
    folder = StateFolder(tmp_path, "a")
    async with folder.locked(applicant()):
        await folder.save_record(ClusterRecord.new({}, 0))
        (folder.path / "notes.txt").touch()
        await folder.remove()
    assert [path.name for path in folder.path.iterdir()] == ["notes.txt"]
