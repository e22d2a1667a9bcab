"""The page of the simulation, from its own docstrings."""

import inspect

from tests.simulation import injector
from tests.simulation.scenario import Oracle
from tests.simulation.scenarios import SCENARIOS


def scenario(name, described):
    points = "every point" if described.stride == 1 else f"one point in {described.stride}"
    return f"""\
### {name}

{inspect.getdoc(inspect.getmodule(described))}

The crash sweep has the scripts {", ".join(f"`{each}`" for each in described.shapes)}. \
`make test` takes {points} of it, and {described.seeds} seeds.
"""


def page():
    scenarios = "\n".join(scenario(*each) for each in SCENARIOS.items())
    return f"""\
# The simulation

[What is tested](../tested.md#the-seven-promises) says how to run it, and what it does not cover.

## The oracle

{inspect.getdoc(Oracle)}

## Faults

{inspect.getdoc(injector)}

## Scenarios

{scenarios}"""
