"""Which Nodes a pool takes when it needs only some."""

import random
from collections import Counter

import pytest

from moorage.model.candidates import Candidate, Candidates, Fitness, Subset
from moorage.model.members import Backend
from moorage.plan.balancer.subsets import RECENT, choose

NOW = 10 * RECENT
SIZE = 32


def node(number, zone=None, fitness=Fitness.SOUND, joined=0.0):
    backend = Backend(f"10.0.{number // 250}.{number % 250 + 1}", f"node-{number}")
    return Candidate(backend, "abc"[number % 3] if zone is None else zone, fitness, joined)


def chosen(nodes, present=(), *, size=SIZE, seed="web"):
    subset = Subset(size, Candidates(nodes))
    addresses = frozenset(each.backend.address for each in present)
    return {
        subset.candidates.by_address[each.address] for each in choose(subset, addresses, seed=seed, now=NOW)
    }


def zones(members):
    return sorted(Counter(each.zone for each in members).values())


def with_fitness(nodes, fitness):
    return [Candidate(each.backend, each.zone, fitness, each.joined) for each in nodes]


HUNDRED = [node(number) for number in range(100)]


def test_a_new_pool_takes_as_many_from_each_zone():
    assert zones(chosen(HUNDRED)) == [10, 11, 11]
    assert zones(chosen([*(node(n, "big") for n in range(90)), node(90, "small"), node(91, "small")])) == [
        2,
        30,
    ]


def test_load_balancers_spread_over_all_nodes():
    pools = Counter(each for seed in range(200) for each in chosen(HUNDRED, seed=str(seed)))
    assert len(pools) == 100 and max(pools.values()) < 1.5 * 200 * SIZE / 100


def test_a_pool_with_more_than_it_needs_keeps_them_and_takes_no_successor():
    assert chosen([*HUNDRED, node(100)], HUNDRED) == set(HUNDRED)
    assert chosen([*HUNDRED[10:], node(100)], HUNDRED) == set(HUNDRED[10:])


def test_a_member_that_is_down_makes_way_only_for_one_that_is_not():
    members = list(chosen(HUNDRED))
    others = [each for each in HUNDRED if each not in members]
    down = with_fitness(members[:5], Fitness.DOWN)
    after = chosen([*down, *members[5:], *others], members)
    assert len(after) == SIZE and after >= set(members[5:]) and not after & set(down)
    everything = with_fitness(HUNDRED, Fitness.DOWN)
    assert {each.backend for each in chosen(everything, members)} == {each.backend for each in members}


def test_a_node_that_is_about_to_go_stays_a_member_but_becomes_none():
    members = list(chosen(HUNDRED))
    doubtful = with_fitness(members, Fitness.DOUBTFUL)
    nodes = [*doubtful, *(each for each in HUNDRED if each not in members)]
    assert chosen(nodes, members) == set(doubtful)
    assert not chosen(nodes) & set(doubtful)


def test_a_zone_that_is_back_gets_its_share_again():
    members = chosen([each for each in HUNDRED if each.zone != "a"])
    assert zones(members) == [16, 16] and zones(chosen(HUNDRED, members)) == [10, 11, 11]


@pytest.mark.parametrize("oldest_first", [True, False])
def test_a_roll_replaces_each_member_about_once(oldest_first):
    old = [node(number, joined=number) for number in range(200)]
    if not oldest_first:
        random.Random(0).shuffle(old)
    nodes, added = list(old), 0
    pools = {str(seed): chosen(nodes, seed=str(seed)) for seed in range(10)}
    for step in range(20):
        nodes = [*nodes[10:], *(node(200 + 10 * step + n, joined=NOW - 100 + step) for n in range(10))]
        for seed, before in pools.items():
            pools[seed] = chosen(nodes, before, seed=seed)
            added += len(pools[seed] - before)
    assert added <= 1.1 * SIZE * len(pools)


@pytest.mark.parametrize("seed", range(10))
def test_any_choice_is_full_as_live_as_it_can_be_and_final(seed):
    dice = random.Random(seed)
    for _ in range(100):
        nodes = [
            node(
                number, dice.choice(["a", "a", "b", "c", ""]), dice.choice(list(Fitness)), NOW - dice.random()
            )
            for number in range(dice.randint(1, 30))
        ]
        size, present = dice.randint(1, 12), dice.sample(nodes, dice.randint(0, len(nodes)))
        members = chosen(nodes, present, size=size)
        live = [each for each in nodes if each.fitness is not Fitness.DOWN]
        assert len(members) == min(len(nodes), max(size, len(present)))
        assert len(members.intersection(live)) >= min(size, len(live))
        assert chosen(nodes, members, size=size) == members
