"""Runs `moorage` with a record of the owner of each plan: python -m bench.planned FILE ARGUMENTS.

There is no resync, whose audits would plan other owners by the clock.
"""

import sys
from pathlib import Path

from moorage.cli.main import main
from moorage.plan import planner

RECORD = Path(sys.argv.pop(1)).open("a", buffering=1)  # noqa: SIM115
plan = planner.plan


def recorded(stack, *others):
    print(stack.owner.label, file=RECORD)
    return plan(stack, *others)


planner.plan = recorded
sys.argv.append("--resync-period=24h")
main()
