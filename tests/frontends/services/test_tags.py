"""The tags that a Service asks for."""

from tests.harness.services import noted, serve, warned
from tests.harness.world import World


def plain_tags(world):
    return [
        sorted(tag for tag in world.one(kind)["tags"] if not tag.startswith(("moorage:1", "kube_service_")))
        for kind in ("loadbalancer", "listener", "pool")
    ]


async def test_tags_come_with_the_create_follow_edits_and_leave_those_of_others_alone():
    async with World() as world:
        await serve(
            world, annotations=noted(load_balancer_tags="team=shop, prod,", listener_tags="l", pool_tags="p")
        )
        assert (plain_tags(world), world.cloud.cycle_count()) == ([["prod", "team=shop"], ["l"], ["p"]], 1)
        balancer = world.one("loadbalancer")
        world.project.update("loadbalancer", balancer["id"], tags=[*balancer["tags"], "audited"])
        await world.restart()
        world.annotate("web", noted(load_balancer_tags="team=shop,staging", listener_tags=None))
        await world.settle()
        assert plain_tags(world) == [["audited", "staging", "team=shop"], [], ["p"]]


async def test_a_tag_that_would_pass_for_a_mark_is_left_out():
    async with World() as world:
        forged = [
            "moorage:1:aaaaaaaaaaaa:saaaaaaaaaaaa:aaaaaa:lb",
            "kube_service_kubernetes_other_web",
            "x" * 256,
        ]
        await serve(world, annotations=noted(load_balancer_tags=",".join([*forged, "moorage:prod"])))
        tags = world.one("loadbalancer")["tags"]
        assert "moorage:prod" in tags and set(forged).isdisjoint(tags) and warned(world, "proof of ownership")
