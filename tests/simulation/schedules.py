"""The orders of actions and faults. Each gives a Result, and the same arguments always give the same one."""

import gc
import logging
import random
import traceback
from typing import NamedTuple

from tests.harness import virtual
from tests.simulation.injector import OVERDUE, FaultInjector
from tests.simulation.run import Run
from tests.simulation.scenario import Violation
from tests.simulation.scenarios import SCENARIOS

GAPS = (0, 0.05, 0.3, 1, 3, 3, 10, 10, 20, 40)
IDLE = 70  # without a write, and so more than one resync
LONG_IDLE = 300  # five resyncs, with their audits
COMMAND = ".venv/bin/python -m tests.simulation"


class Result(NamedTuple):
    replay: str
    failure: str | None
    run: Run

    def report(self, *, reads=False):
        verdict = f"FAILED: {self.failure}" if self.failure else "passed"
        return "\n".join([*self.run.trace(reads=reads), verdict, f"replay: {self.replay}"])

    def check(self):
        if self.failure:
            raise Violation(self.report())


def simulate(name, seed):
    """Runs the random schedule that this seed draws for a scenario."""
    return execute(SCENARIOS[name], f"{name} {seed}", None, _random_schedule, f"--scene {name} --seed {seed}")


def execute(scenario_type, seed, shape, schedule, arguments=""):
    """Runs `schedule`, an async function of the Run. `arguments` are those that replay it."""

    async def main():
        run, failure = Run(scenario_type(random.Random(seed), shape)), None
        try:
            async with run:
                await schedule(run)
        except Violation as violation:
            failure = str(violation)
        except Exception:
            failure = traceback.format_exc()
        return Result(f"{COMMAND} {arguments}", failure, run)

    logging.disable()
    gc.disable()  # a run is short, and collecting in the middle of it costs a tenth of its time
    try:
        return virtual.run(main())
    finally:
        logging.disable(logging.NOTSET)
        gc.enable()


async def _random_schedule(run):
    scenario, injector = run.scenario, FaultInjector(run)
    faults = injector.weights()
    # Each run has only some kinds of action too.
    favoured = [action.__name__ for action in scenario.weights() if scenario.chance(0.4)]

    def actions():
        possible = scenario.weights()
        return {each: weight for each, weight in possible.items() if each.__name__ in favoured} or possible

    def draw(weights):
        return scenario.random.choices(list(weights), list(weights.values()))[0]

    def inject(most):
        for _ in range(scenario.random.randint(0, most)):
            run.note(draw(faults)())

    async def recover():
        if scenario.chance(0.15):
            run.note(injector.stop_transient())
            await check_waits_are_explained(run)
        run.note(injector.stop_all())
        run.perform(scenario.unblock)
        await run.settle(IDLE)

    if scenario.chance(0.06):
        run.note(injector.overdue_create())
        run.perform(scenario.first_action)
        await check_overdue_twin_goes(run)
    else:
        inject(1)
        run.perform(scenario.first_action)
    await run.wait(scenario.random.choice((0.3, 3, 15, 30)))
    for _ in range(scenario.random.randint(1, 9)):
        inject(scenario.random.choice((1, 2)))
        any(run.perform(draw(actions())) for _ in range(3))  # some find nothing to do
        await run.wait(scenario.random.choice(GAPS))
    if scenario.chance(0.6):
        await recover()
        if scenario.chance(0.2):
            await check_nothing_more_is_written(run)

    inject(2)
    run.perform(scenario.delete_all)
    await run.wait(scenario.random.choice((1, 10, 40)))
    await recover()
    check_nothing_is_left(run)


async def check_overdue_twin_goes(run):
    """Requires that the second of two is gone soon after the first resync that follows its arrival."""
    await run.wait(OVERDUE + IDLE)
    if run.overdue_twins():
        await run.wait(IDLE)
    if twins := run.overdue_twins():
        raise Violation(f"duplicate: {' and '.join(twins)} have both outlasted a resync")


async def check_waits_are_explained(run):
    for _ in range(10):
        await run.wait(60)
        if not (waits := list(run.scenario.oracle.unexplained_waits())):
            return
    raise Violation(f"silent hang: {'; '.join(waits)}")


async def check_nothing_more_is_written(run):
    writes, run.downtime = run.writes, 1
    await run.wait(LONG_IDLE)
    if run.writes != writes:
        raise Violation("needless write: all was as asked, and a later resync wrote")
    run.crash()
    await run.wait(20)
    if run.writes != writes:
        raise Violation("needless write: all was as asked, and a restart wrote")


def check_nothing_is_left(run):
    if left := [row for row in run.made() if not run.scenario.oracle.may_remain(row)]:
        raise Violation("leak: " + ", ".join(f"{row.kind} {row['id']}" for row in left))


def crash_once(name, shape, point=None):
    """Runs a script with one crash.

    `point` is (which action of the script, which of its writes, "before" or "after", delete while down).

    Without one nothing crashes, and `Result.run.counts` has the number of writes that each action costs.
    """
    step, write, moment, abandon = point or (None, 0, None, False)

    async def schedule(run):
        scenario, run.counts = run.scenario, []
        run.cloud.cycle = 0.3
        for number, action in enumerate([*scenario.script(), scenario.delete_all]):
            writes = run.writes
            if number == step:
                run.crash_at(write, moment)
                run.while_down = scenario.delete_all if abandon else None
            run.perform(action)
            await run.settle(10)
            run.counts.append(run.writes - writes)
            if number == step:
                assert run.counts[-1] >= write, "the crash point was never reached"
                run.perform(scenario.delete_all)
                await run.settle(10)
                break
        check_nothing_is_left(run)

    where = f" --point {step},{write},{moment},{int(abandon)}" if point else ""
    return execute(SCENARIOS[name], shape, shape, schedule, f"--scene {name} --shape {shape}{where}")


def crash_points(name, shape, *, abandoning=True):
    """Yields each side of each write of a run without a crash.

    With `abandoning`, each write has a third point, at which the owners are deleted while the controller is down.
    """
    clean = crash_once(name, shape)
    clean.check()
    counts = clean.run.counts
    for step, count in enumerate(counts):
        for write in range(1, count + 1):
            yield step, write, "before", False
            yield step, write, "after", False
            if abandoning and step < len(counts) - 1:
                yield step, write, "after", True
