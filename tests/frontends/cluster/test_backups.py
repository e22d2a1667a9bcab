"""Backups: their retention and their format, and a restore on the model cloud."""

import asyncio
import gzip
import hashlib
import itertools

import pyrage
import pytest

from moorage.frontends.shared.backups import catalog
from moorage.frontends.shared.backups.catalog import Backup
from moorage.support.errors import UserError
from tests.harness.cluster.guests import pod
from tests.harness.cluster.memory import MemoryStore
from tests.harness.cluster.site import fail, history, joined, running

HOUR, DAY = 3600, 86400


def destroy_control_planes(site):
    for key in site.servers():
        if key.startswith("control-plane"):
            fail(site, key)


def test_a_hundred_days_of_backups_thin_out_to_hours_and_days_and_the_newest_never_go():
    kept = {Backup(50 * DAY + 7, "1.34.3", "before-change"), Backup(DAY + 7, "1.34.3", "manual")}
    for now in range(0, 100 * DAY + 1, 4 * HOUR):
        kept |= {Backup(now - ago, "1.34.3", "scheduled") for ago in range(0, 4 * HOUR, 900)}
        kept -= set(catalog.expired(kept, now, 90))
    ages = sorted(now - each.time for each in kept if each.reason == "scheduled")
    assert ages[:7] == [0, 900, 1800, 2700, HOUR, 2 * HOUR, 3 * HOUR]
    assert {later - age for age, later in itertools.pairwise(ages[4:]) if later <= 7 * DAY} == {HOUR}
    assert {later - age for age, later in itertools.pairwise(ages) if age >= 7 * DAY} == {DAY}
    assert ages[-1] == 90 * DAY and {each.reason for each in kept} == {"scheduled", "before-change"}
    assert kept - set(catalog.expired(kept, now + 1000 * DAY, 90)) == set(sorted(kept)[-5:])


async def test_a_backup_is_etcds_snapshot_under_gzip_and_age(tmp_path):
    site = await running(tmp_path)
    await site.backup()
    (path,) = (site.state.path / "backups").iterdir()
    assert path.name.endswith("Z-1.34.3-manual.db.gz.age") and path.stat().st_mode & 0o077 == 0
    key = pyrage.x25519.Identity.from_str(site.state.record().backup_key)
    snapshot = gzip.decompress(pyrage.decrypt(path.read_bytes(), [key]))
    assert hashlib.sha256(snapshot[:-32]).digest() == snapshot[-32:]
    assert [each for each in site.guests.kube.list("Pod") if "helper" in each["metadata"]["name"]] == []


async def test_a_restore_keeps_the_address_and_the_workers_that_the_backup_knows(tmp_path):
    site = await running(tmp_path, control_plane_count=3, node_count=3)
    site.guests.kube.apply(pod("early", site.node_name("nodes-1")))
    await site.backup()
    site.guests.kube.apply(pod("late", site.node_name("nodes-1")))
    fail(site, "nodes-2")
    await site.update(node_count=3)
    await site.update(node_count=2)
    before, held, addresses = dict(site.servers()), site.counts(), site.state.record().addresses
    destroy_control_planes(site)
    with pytest.raises(UserError, match="run `moorage cluster restore`"):
        await site.update()

    site.cloud.forget()
    await site.restore(yes=False)
    assert "3 control planes will be deleted" in site.output and site.cloud.writes() == []
    await site.restore()
    assert await joined(site) == {
        "control-plane-1",
        "control-plane-2",
        "control-plane-11",
        "nodes-1",
        "nodes-2",
    }
    assert [key for key, row in before.items() if row["id"] in site.inventory()["server"]] == ["nodes-1"]
    assert [bool(site.guests.kube.get("Pod", f"default/{name}")) for name in ("early", "late")] == [
        True,
        False,
    ]
    assert (site.counts(), site.state.record().addresses, len(site.guests.balanced())) == (held, addresses, 3)


async def test_a_restore_takes_an_upgrade_back_and_first_saves_what_it_replaces(tmp_path):
    site = await running(tmp_path, kubernetes_version="1.33.4")
    await site.upgrade("1.34.3")
    await site.roll()
    await site.restore()
    assert {site.guests.versions[name] for name in site.guests.nodes()} == {"1.33.4"}
    assert "kubernetesVersion: 1.33.4" in site.file.read_text()
    names = [each.name.partition("-")[2] for each in await catalog.backups(site.state.objects)]
    assert names == ["1.33.4-before-change", "1.34.3-before-restore"]


async def test_a_restore_that_is_killed_after_each_write_resumes_and_restores_once(tmp_path):
    site = await running(tmp_path, MemoryStore(), control_plane_count=3)
    await site.backup()
    held, kills = site.counts(), 0
    destroy_control_planes(site)
    while await site.killed(site.restore(), 1):
        kills += 1
        assert kills < 50
        if kills == 1:
            with pytest.raises(UserError, match="partly restored"):
                await site.update()
    assert (site.counts(), site.guests.restored, len(site.guests.members), kills > 8) == (held, 1, 3, True)
    assert site.state.record().restoring is None


def reencrypted(data, key, change):
    identity = pyrage.x25519.Identity.from_str(key)
    return pyrage.encrypt(
        gzip.compress(change(gzip.decompress(pyrage.decrypt(data, [identity])))), [identity.to_public()]
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, key: data[:-1],
        lambda data, key: b"",
        lambda data, key: data[:500] + bytes([data[500] ^ 1]) + data[501:],
        lambda data, key: pyrage.encrypt(b"x", [pyrage.x25519.Identity.generate().to_public()]),
        lambda data, key: reencrypted(data, key, lambda snapshot: b" " + snapshot[1:]),
    ],
    ids=["cut", "empty", "flipped", "another's", "checksum"],
)
async def test_a_damaged_backup_is_refused_before_any_write(tmp_path, damage):
    site = await running(tmp_path)
    await site.backup()
    (path,) = (site.state.path / "backups").iterdir()
    path.write_bytes(damage(path.read_bytes(), site.state.record().backup_key))
    record = site.state.read("record.json")
    with pytest.raises(UserError, match="is damaged, or is another cluster's"):
        await site.restore()
    with pytest.raises(UserError, match="there is no backup 'yesterday'"):
        await site.restore("yesterday")
    assert (site.cloud.writes(), site.state.read("record.json"), history(site)) == (
        [],
        record,
        [("snapshot", "")],
    )


async def test_a_restore_deletes_nothing_if_the_new_control_plane_cannot_be_made(tmp_path):
    site = await running(tmp_path)
    await site.backup()
    site.cloud.store.remove(site.cloud.row("image", site.cloud.image_id))
    with pytest.raises(UserError, match="no such image"):
        await site.restore()
    assert site.cloud.writes() == []


async def test_a_state_in_a_store_gets_scheduled_backups_and_validate_misses_them(tmp_path):
    site = await running(tmp_path, objects := MemoryStore())
    kube, key = site.guests.kube, "kube-system/moorage-backup"
    assert kube.get("CronJob", key)["spec"]["schedule"] == "*/15 * * * *"
    assert site.state.record().backup_key not in str(kube.store.objects)
    assert (await site.validate()).valid
    await asyncio.sleep(HOUR)
    assert "no scheduled backup has been stored for 60m" in (await site.validate()).failures[0]

    await site.set("backups.interval=6h")
    await site.update(wait=600)
    assert kube.get("CronJob", key)["spec"]["schedule"] == "0 */6 * * *"
    await site.set("backups.interval=0")
    await site.update(wait=600)
    assert (kube.get("CronJob", key), kube.get("Secret", key), (await site.validate()).valid) == (
        None,
        None,
        True,
    )
    await site.backup()
    await site.delete()
    assert objects.objects == {}
