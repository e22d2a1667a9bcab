"""A serving floating IP gets a new mark as a tag, since on ML2/OVN any other write interrupts its traffic."""

from tests.fakes.cloud import faults
from tests.harness.occm import OccmWorld
from tests.harness.operations import Site
from tests.harness.services import delete, joining, noted, serve
from tests.harness.world import World


def interruptions(world):
    return [
        call for call in world.cloud.writes() if call.parts[0] == "floatingips" and call.parts[-1] != "tags"
    ]


def is_marked(floating):
    return "moorage:" in f"{floating['description']} {floating['tags']}"


async def test_a_takeover_adds_a_tag_beside_the_users():
    async with OccmWorld() as world:
        world.served("web")
        floating = world.one("floatingip")
        world.project.call("PUT", "network", f"/floatingips/{floating['id']}/tags", {"tags": ["prod"]})
        world.cloud.forget()
        await world.take_over()
        assert interruptions(world) == [] and is_marked(floating) and "prod" in floating["tags"]
        await world.delete("web")
        assert world.leftovers() == []


async def test_a_sharer_inherits_the_address_undisturbed_and_releases_it_in_the_end():
    async with World() as world:
        address = await serve(world)
        await serve(world, "api", [81], annotations=joining(world))
        world.cloud.forget()
        await delete(world)
        await world.settle()
        assert interruptions(world) == [] and world.address("api") == address
        await delete(world, "api")
        assert world.leftovers() == []


async def test_an_inherited_address_that_is_kept_loses_both_marks():
    async with World() as world:
        await serve(world)
        await serve(world, "api", [81], annotations=joining(world, **noted(keep_floatingip="true")))
        await delete(world)
        await delete(world, "api")
        floating = world.one("floatingip")
        assert not is_marked(floating) and floating["description"].count("(kept)") == 1


async def test_a_tag_that_arrives_late_does_not_mark_an_address_that_was_kept():
    async with OccmWorld() as world:
        world.served("web", annotations=noted(keep_floatingip="true"))
        world.cloud.inject(faults.late(25, reset=True), "PUT", "network", "/tags$")
        world.start()
        await world.wait(5)
        await world.delete("web")
        await world.wait(100)
        assert not is_marked(world.one("floatingip"))


async def test_adopt_moves_the_address_undisturbed_and_gc_of_the_old_cluster_leaves_it():
    async with Site(nodes=1) as old:
        await old.serve("a", [80])
        await old.crash()
        async with old.neighbour() as new:
            new.restore(old, "a")
            new.cloud.forget()
            await new.adopt(old, yes=True)
            await new.wait(700)
            swept = await new.gc(scope=old.scope, cluster_is_gone=True, yes=True)
            assert interruptions(new) == [] and swept.orphans == ()
            await delete(new, "a")
            assert new.rows("floatingip") == []
