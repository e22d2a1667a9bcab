"""HTTP-01 challenges as cert-manager makes them: with an Ingress of their own, or in the host's."""

import pytest

from tests.harness.ingress.manifests import CHALLENGES, PREFIX, PUBLIC, challenge, ingress, pair, solver
from tests.harness.ingress.teams import TeamsWorld
from tests.harness.ingress.world import IngressWorld

HOST = "shop.example"
BOTH_WAYS = pytest.mark.parametrize("in_place", [False, True], ids=["solver", "in place"])


def web(*routes, **fields):
    fields = {"tls": [("tls", [HOST])], "annotations": PUBLIC, **fields}
    return ingress("web", [*routes, (HOST, "/", "Prefix", "shop")], **fields)


async def present(world, token, in_place, **fields):
    await world.apply(web(challenge(HOST, token), **fields) if in_place else solver(HOST, token))


async def clean_up(world, token, in_place, **fields):
    await (world.apply(web(**fields)) if in_place else world.remove(f"cm-acme-http-solver-{token}"))
    await world.settle()


@BOTH_WAYS
@pytest.mark.parametrize("fields", [{}, {"tls": ["tls"]}, {"default": "shop"}])
async def test_a_first_certificate_after_a_failed_try_and_then_its_renewal(in_place, fields):
    async with IngressWorld(services="shop solver") as world:
        await world.apply(web(**fields))
        met = world.record(lambda: world.visit("/", HOST))
        for token, version in (("failed", None), ("first", 1), ("renewal", 2)):
            await present(world, token, in_place, **fields)
            assert world.address() and world.visit(CHALLENGES + token, HOST) == "solver"
            assert len(world.rows("loadbalancer")) == 1
            await clean_up(world, token, in_place, **fields)
            assert world.visit(CHALLENGES + token, HOST) != "solver"
            if version:
                await world.apply(pair(HOST, version).secret())
                assert (
                    world.certificates() == [pair(HOST, version).chain]
                    and world.visit("/", HOST, 443) == "shop"
                )
        assert "shop" not in met and met[-1] == f"https://{HOST}/" and met.count(met[-1]) <= 2
        assert len(world.listener(80).below("l7policy")) == 1


@BOTH_WAYS
async def test_a_host_that_is_served_in_the_clear_goes_on_so_until_its_certificate_comes(in_place):
    async with IngressWorld(services="shop solver") as world:
        await world.apply(web(tls=()))
        met = world.record(lambda: world.visit("/", HOST))
        await world.apply(web())
        await present(world, "token", in_place)
        assert world.visit(CHALLENGES + "token", HOST) == "solver"
        await clean_up(world, "token", in_place)
        await world.apply(pair(HOST).secret())
        assert met == ["shop", f"https://{HOST}/"]


async def test_a_solver_opens_the_source_ranges_of_its_host_no_further():
    async with IngressWorld(services="shop solver") as world:
        await world.apply(
            web(tls=(), annotations={"nginx.ingress.kubernetes.io/whitelist-source-range": "192.0.2.0/24"})
        )
        await present(world, "token", in_place=False)
        listener = world.listener(80)
        await world.remove("web")
        await world.settle()
        assert (
            listener["allowed_cidrs"] == ["192.0.2.0/24"]
            and world.warnings("cm-acme-http-solver-token") == []
        )


async def test_a_solver_of_any_class_joins_the_public_one_of_two_load_balancers_for_its_host():
    async with TeamsWorld() as world:
        world.site("a/inside", HOST, class_name="openstack", annotations={PREFIX + "internal": "true"})
        await world.wait(5)
        world.site("a/outside", HOST)
        await world.settle()
        await world.apply(solver(HOST, backend="a", namespace="a"))
        assert (
            world.addresses("a/cm-acme-http-solver-token")
            == world.addresses("a/outside")
            != world.addresses("a/inside")
        )
