"""Rounds of apply and destroy on a model cloud that is busy and loses replies.

Nothing is made twice, nothing stays without the error naming it, and busy replies fail no round.
"""

import asyncio
import os

import pytest

from tests.fakes.cloud import faults
from tests.fakes.cloud.server import serve
from tests.harness.terraform.stage import IMMUTABLE, OLD_BUSY, balancer, named, site

ROUNDS = 40


def disturb(cloud, lost, losing):
    rules = [
        cloud.inject(fault, "WRITE", "load-balancer", times=None, chance=0.15)
        for fault in (IMMUTABLE, OLD_BUSY)
    ]
    if losing:
        rules += [
            cloud.inject(lost, "WRITE", name, times=None, chance=0.1) for name in ("load-balancer", "network")
        ]
    return rules


def assert_nothing_was_made_twice(cloud, most):
    made = [row.kind for call in cloud.log for row in call.created]
    assert made and all(made.count(kind) <= most.get(kind, 1) for kind in made), made


@pytest.mark.parametrize("seed", range(ROUNDS))
async def test_a_round_of_the_providers_own_calls(new_stage, seed):
    stage, losing = new_stage("old" if seed % 4 == 0 else "amphora", seed=seed), seed % 3 != 0
    rules = disturb(stage.cloud, faults.lost_reply() if seed % 2 else faults.reset(after=True), losing)
    configuration = site(stage.project) | balancer(stage.project, 6)

    for _ in configuration:
        errors = dict(await stage.apply(configuration))
        assert losing or not errors
        for address, error in errors.items():
            [(_, id)] = named(error)
            await stage.import_(address, id)
        if not errors:
            break
    assert await stage.plan(configuration) == {}
    assert await stage.destroy() == {}

    assert stage.project.inventory() == stage.empty
    assert_nothing_was_made_twice(stage.cloud, {"member": 6})
    assert any(rule.hits for rule in rules)


@pytest.mark.sockets
@pytest.mark.timeout(3600)
async def test_rounds_through_real_tofu(new_tofu):
    """One round, or as many as MOORAGE_TERRAFORM_ROUNDS says."""
    async with serve("amphora", cycle=0.02, latency=0) as cloud:
        project = cloud.project()
        empty, reported, hits = project.inventory(), 0, [0] * 4
        login = {f"OS_{name.upper()}": value for name, value in project.auth().items()}
        tofu = new_tofu(login | {"MOORAGE_POLL_INTERVAL": "20ms"})
        tofu.set(members=4)
        await asyncio.to_thread(tofu.use, "members.tf")
        rounds = int(os.environ.get("MOORAGE_TERRAFORM_ROUNDS", "1"))
        for number in range(rounds):
            losing = number % 3 != 2
            cloud.forget()
            rules = disturb(cloud, faults.reset(after=True), losing)
            process = tofu.start("apply", "-auto-approve")
            output = (await asyncio.to_thread(process.communicate))[0]
            assert losing or not process.returncode, output
            assert len(named(output)) == output.count("Error:"), output
            # As the error says to: what has no natural key is imported, and so goes with the rest.
            for type_, id in named(output):
                name = "nodes" if "secgroup" in type_ else "shop"
                await asyncio.to_thread(tofu.run, "import", f"{type_}.{name}", id)
                reported += 1
            await asyncio.to_thread(tofu.destroy)
            assert project.inventory() == empty
            assert_nothing_was_made_twice(cloud, {"member": 4, "security_group_rule": 3})
            for index, rule in enumerate(rules):
                hits[index] += rule.hits
            cloud.heal()
        assert not cloud.errors and any(hits)
        print(
            f"{rounds} rounds: {hits[0]} busy 409s, {hits[1]} 500s, {sum(hits[2:])} lost replies, {reported} imports"
        )
