"""`moorage adopt`, with the controller already running on the restored cluster."""

import asyncio
import contextlib

import pytest

from moorage.support.errors import UserError
from tests.harness.operations import EVERYTHING, ID, Site, text


def results(adoption):
    return [(each.owner, each.skipped.why if each.skipped else each.result) for each in adoption.owners]


def traces(site, scope):
    """Returns the rows that still name the scope. A floating IP's description stays, and its tag overrides that."""

    def shown(row):
        return row["tags"] if row.kind == "floatingip" and "moorage:1:" in str(row["tags"]) else dict(row)

    return [row for kind in site.project.inventory() for row in site.rows(kind) if scope in str(shown(row))]


@contextlib.asynccontextmanager
async def disaster(conf=""):
    """A cluster with two Services on one load balancer is lost, and an empty one stands ready."""
    async with Site(conf=conf, nodes=1) as old:
        await old.serve("a", [80])
        await old.share("b", [81], host="a")
        await old.crash()
        async with old.neighbour() as new:
            new.cloud.forget()
            yield old, new


@pytest.mark.parametrize(
    "kept",
    [
        lambda name: True,
        lambda name: "moorage" in name,
        lambda name: name == ID,
        lambda name: "address" in name,
    ],
    ids=["everything", "the ledger", "the id", "the address"],
)
async def test_a_restored_owner_waits_for_adopt_and_then_has_every_id_and_address(kept):
    async with disaster(EVERYTHING.replace("manage-security-groups=true", "")) as (old, new):
        inventory = old.project.inventory()
        new.restore(old, "a", keep=kept)
        new.restore(old, "b")
        await new.wait(100)
        assert new.cloud.writes() == []
        for name in "ab":
            assert any(f"moorage adopt --from-scope {old.scope}" in each for each in new.warnings(name))

        listed = await new.adopt(old)
        assert {why for _, why in results(listed)} == {"movable"} and new.cloud.writes() == []
        moved = await new.adopt(old, yes=True)
        assert results(moved) == [("Service default/a", "moved"), ("Service default/b", "moved")]
        assert "8 load balancer cycles" in text(listed) and "8 load balancer cycles" in text(moved)
        await new.wait(130)
        assert new.cloud.writes() == new.operator_writes()
        assert new.project.inventory() == inventory and traces(new, old.scope) == []
        assert new.address("a") == new.address("b") == old.address("a")

        for name in "ab":
            new.kube.delete("Service", f"default/{name}")
        await new.settle()
        assert new.leftovers() == []


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("write", range(1, 13))
async def test_a_crash_at_any_write_is_resumed_and_the_controller_makes_nothing_meanwhile(write, moment):
    async with disaster(EVERYTHING) as (old, new):
        inventory = old.project.inventory()
        new.restore(old, "a", "b")
        adopting = asyncio.create_task(new.adopt(old, yes=True))
        seen = []

        def crash(call):
            if call.write and call.client == "operator" and call.service != "identity":
                seen.append(call)
                if len(seen) == write:
                    adopting.cancel()

        getattr(new.cloud, moment).append(crash)
        await asyncio.wait([adopting])
        assert adopting.cancelled()
        await new.wait(70)
        assert (await new.adopt(old, yes=True)).exit_code == 0
        await new.wait(130)
        assert len(seen) == 12 and traces(new, old.scope) == []
        assert new.project.inventory() == inventory
        assert new.address("a") == new.address("b") == old.address("a")


async def test_a_controller_that_starts_amid_a_move_does_not_build_on_what_has_moved():
    async with disaster() as (old, new):
        await new.crash()
        new.restore(old, "a", keep=lambda name: False)
        new.cloud.stall("*")
        adoption = await new.adopt(old, yes=True, timeout=30)
        assert adoption.exit_code == 1 and "MatchedByName" in text(adoption) and "TimedOut" in text(adoption)
        new.cloud.release()
        new.start()
        await new.wait(100)
        assert new.cloud.writes() == new.operator_writes()
        assert any("NeedsAdoption" in each for each in new.warnings("a"))


@pytest.mark.parametrize(("here", "lost"), ["ab", "ba"])
async def test_a_sharer_that_was_not_restored_is_left_for_gc(here, lost):
    async with disaster() as (old, new):
        new.restore(old, here)
        moved = dict(results(await new.adopt(old, yes=True)))
        assert moved == {f"Service default/{here}": "moved", f"Service default/{lost}": "absent"}
        await new.wait(130)
        assert (await new.gc(scope=old.scope, cluster_is_gone=True, yes=True)).exit_code == 0
        await new.settle()
        assert new.address(here) == old.address(here) and traces(new, old.scope) == []
        assert new.one("listener")["protocol_port"] == {"a": 80, "b": 81}[here]
        new.kube.delete("Service", f"default/{here}")
        await new.settle()
        assert new.leftovers() == []


async def test_a_namesake_with_a_load_balancer_of_its_own_takes_nothing():
    async with Site() as one, one.neighbour() as other:
        await one.serve("web")
        await other.serve("web")
        assert results(await other.adopt(one, yes=True)) == [("Service default/web", "served")]
        with pytest.raises(UserError, match="this cluster's own"):
            await one.adopt(one, yes=True)
        assert one.operator_writes() == []


async def test_deleting_a_copy_leaves_the_original_alone():
    async with disaster(EVERYTHING) as (old, new):
        new.restore(old, "a", "b")
        await new.wait(30)
        for name in "ab":
            new.kube.delete("Service", f"default/{name}")
        await new.until(lambda: not new.service("a") and not new.service("b"))
        assert new.cloud.writes() == []


async def test_nothing_is_moved_of_a_load_balancer_in_error():
    async with disaster() as (old, new):
        new.restore(old, "a", "b")
        new.cloud.force("loadbalancer", new.one("loadbalancer")["id"], "ERROR")
        adoption = await new.adopt(old, yes=True)
        assert adoption.exit_code == 1 and "(InError)" in text(adoption) and new.cloud.writes() == []
