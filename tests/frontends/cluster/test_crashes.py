"""Each command is killed after each of its writes in turn."""

import asyncio
import itertools

import pytest

from tests.harness.cluster.site import Site, fail, joined, running

SMALL = {"topology": "public"}


async def sweep(tmp_path, prepare, command, check):
    """Returns the number of writes, which is that of the crashes."""
    for writes in itertools.count(1):
        site = await prepare(tmp_path / str(writes))
        if not await site.killed(command(site), writes):
            break
        await check(site)
    return writes - 1


async def empty(folder):
    return Site(folder)


async def test_a_killed_create_resumes_with_no_duplicate_and_a_killed_delete_with_no_leak(tmp_path):
    whole = Site(tmp_path / "whole")
    await whole.create(**SMALL)
    deletes_killed = []

    async def resume(site):
        await site.create(wait=600, **SMALL)
        assert site.counts() == whole.counts()
        assert await joined(site) == {"control-plane-1", "nodes-1"}
        assert len(site.cloud.calls("POST", "compute", "^/servers$")) == 2

        deletes_killed.append(await site.killed(site.delete(), len(deletes_killed) + 1))
        if deletes_killed[-1]:
            await site.delete()
        assert (site.inventory(), site.state.path.exists()) == (site.before, False)

    assert await sweep(tmp_path, empty, lambda site: site.create(**SMALL), resume) == len(
        whole.cloud.writes()
    )
    assert deletes_killed.count(True) > 15 and not deletes_killed[-1]  # deleting takes fewer writes


@pytest.mark.parametrize("state", ["kept", "lost"])
async def test_a_killed_create_is_deleted_with_no_leak(tmp_path, state):
    async def delete(site):
        if state == "lost":
            await site.state.remove()
            await asyncio.sleep(1)  # with no ledger, nothing tells of a request that is still on its way
        await site.delete()
        assert site.inventory() == site.before

    assert await sweep(tmp_path, empty, lambda site: site.create(**SMALL), delete) > 15


async def test_a_killed_update_resumes_and_etcd_keeps_its_quorum(tmp_path):
    """It removes the founder, which has failed, a second control plane and a worker, all in one run."""
    whole = await running(tmp_path / "whole")

    async def ailing(folder):
        site = await running(folder, control_plane_count=3, node_count=2)
        fail(site, "control-plane-1")
        return site

    async def resume(site):
        await site.update(wait=600)
        assert site.counts() == whole.counts()
        assert await joined(site) == {"control-plane-2", "nodes-1"}
        assert list(site.guests.members) == [site.node_name("control-plane-2")]

    assert (
        await sweep(tmp_path, ailing, lambda site: site.update(control_plane_count=1, node_count=1), resume)
        > 8
    )
