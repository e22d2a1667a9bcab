"""Owners that are known only by their marks, and what the display makes of plans and resources."""

import contextlib
import io

from moorage.clients.openstack.cloud import connect
from moorage.engine import sweep
from moorage.engine.engine import Engine
from moorage.frontends.shared.display import plans, resources, terminal
from moorage.model.outcome import Ready
from tests.fakes.kube import service
from tests.harness.world import World


@contextlib.asynccontextmanager
async def engine_of(world):
    config = world.config()
    cloud = connect(config.credentials, config.moorage, world.clock, transport=world.cloud.transport("sweep"))
    async with Engine(cloud, config.moorage, world.clock) as engine:
        yield engine


def shown(renderable):
    terminal.console(stream := io.StringIO()).print(renderable)
    return stream.getvalue()


async def test_an_owner_known_only_by_its_mark_is_named_shown_and_torn_down():
    async with World(conf="create-monitor=true\nmanage-security-groups=true", nodes=2) as world:
        world.kube.apply(service("web", [80, 443]))
        await world.settle()
        await world.crash()
        async with engine_of(world) as engine:
            (holding,) = (await sweep.survey(engine)).by_owner
            assert holding.owner.label == "Service default/web"

            found = await engine.observe(lambda snapshot: resources.of_owners(snapshot, [holding.owner]))
            text = shown(resources.tree(holding.owner.label, found))
            assert f"floating IP {world.address('web')}" in text
            assert (text.count("member node-"), text.count("health monitor")) == (4, 2)

            steps = (await engine.preview(sweep.teardown(holding))).remaining
            text = shown(plans.plan(holding.owner.label, steps))
            assert f"  - delete load balancer {world.one('loadbalancer')['id']}: not wanted\n" in text
            assert plans.totals(steps) == "0 to create, 0 to change, 3 to delete; 1 load balancer cycle"

            (report,) = await sweep.tear_down(engine, [holding])
        assert report.outcome == Ready()
        assert world.leftovers() == []
