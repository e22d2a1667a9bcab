"""The plots. Each returns a Result, and the same arguments always give the same one."""

import gc
import logging
import random
import traceback
from typing import NamedTuple

from tests.harness import virtual
from tests.simulation.scene import Violation
from tests.simulation.scenes import SCENES
from tests.simulation.stage import Stage
from tests.simulation.weather import OVERDUE, Weather

GAPS = (0, 0.05, 0.3, 1, 3, 3, 10, 10, 20, 40)
IDLE = 70  # without a write, and so more than one resync
LONG_IDLE = 300  # five resyncs, with their audits
COMMAND = ".venv/bin/python -m tests.simulation"


class Result(NamedTuple):
    replay: str
    failure: str | None
    stage: Stage

    def story(self, *, reads=False):
        verdict = f"FAILED: {self.failure}" if self.failure else "passed"
        return "\n".join([*self.stage.trace(reads=reads), verdict, f"replay: {self.replay}"])

    def check(self):
        if self.failure:
            raise Violation(self.story())


def simulate(name, seed):
    return perform(SCENES[name], f"{name} {seed}", None, _random_plot, f"--scene {name} --seed {seed}")


def perform(scene_type, seed, shape, plot, arguments=""):
    """Runs `plot`, an async function of the Stage."""

    async def main():
        stage, failure = Stage(scene_type(random.Random(seed), shape)), None
        try:
            async with stage:
                await plot(stage)
        except Violation as violation:
            failure = str(violation)
        except Exception:
            failure = traceback.format_exc()
        return Result(f"{COMMAND} {arguments}", failure, stage)

    logging.disable()
    gc.disable()  # a run is short, and collecting in the middle of it costs a tenth of its time
    try:
        return virtual.run(main())
    finally:
        logging.disable(logging.NOTSET)
        gc.enable()


async def _random_plot(stage):
    scene, weather = stage.scene, Weather(stage)
    faults = weather.moves()
    liked = [move.__name__ for move in scene.moves() if scene.chance(0.45)]

    def moves():
        possible = scene.moves()
        return {move: weight for move, weight in possible.items() if move.__name__ in liked} or possible

    def draw(weights):
        return scene.dice.choices(list(weights), list(weights.values()))[0]

    async def calm_down():
        if scene.chance(0.15):
            stage.note(weather.end_passing())
            await nobody_waits_in_silence(stage)
        stage.note(weather.respite())
        stage.play(scene.calm)
        await stage.settle(IDLE)

    def worsen(most):
        for _ in range(scene.dice.randint(0, most)):
            stage.note(draw(faults)())

    if scene.chance(0.06):
        stage.note(weather.overdue_create())
        stage.play(scene.opening)
        await stage.wait(OVERDUE + IDLE)
        stage.twins_allowed = False
    else:
        worsen(1)
        stage.play(scene.opening)
    await stage.wait(scene.dice.choice((0.3, 3, 15, 30)))
    for _ in range(scene.dice.randint(1, 9)):
        worsen(scene.dice.choice((1, 2)))
        any(stage.play(draw(moves())) for _ in range(3))  # some find nothing to do
        await stage.wait(scene.dice.choice(GAPS))
    if scene.chance(0.6):
        await calm_down()
        if scene.chance(0.2):
            await nothing_more_is_written(stage)

    worsen(2)
    stage.play(scene.delete_all)
    await stage.wait(scene.dice.choice((1, 10, 40)))
    await calm_down()
    nothing_is_left(stage)


async def nobody_waits_in_silence(stage):
    for _ in range(10):
        await stage.wait(60)
        if not (silences := list(stage.scene.oracle.silences())):
            return
    raise Violation(f"silent hang: {'; '.join(silences)}")


async def nothing_more_is_written(stage):
    writes, stage.downtime = stage.writes, 1
    await stage.wait(LONG_IDLE)
    if stage.writes != writes:
        raise Violation("needless write: all was as asked, and a later resync wrote")
    stage.crash()
    await stage.wait(20)
    if stage.writes != writes:
        raise Violation("needless write: all was as asked, and a restart wrote")


def nothing_is_left(stage):
    if left := [row for row in stage.made() if not stage.scene.oracle.may_remain(row)]:
        raise Violation("leak: " + ", ".join(f"{row.kind} {row['id']}" for row in left))


def crash_once(name, shape, point=None):
    """`point` is (which move of the script, which of its writes, "before" or "after", delete while down).

    Without one nothing crashes, and `Result.stage.counts` has the number of writes that each move costs.
    """
    step, write, moment, abandon = point or (None, 0, None, False)

    async def plot(stage):
        scene, stage.counts = stage.scene, []
        stage.cloud.cycle = 0.3
        for number, move in enumerate([*scene.script(), scene.delete_all]):
            writes = stage.writes
            if number == step:
                stage.crash_at(write, moment)
                stage.while_down = scene.delete_all if abandon else None
            stage.play(move)
            await stage.settle(10)
            stage.counts.append(stage.writes - writes)
            if number == step:
                assert stage.counts[-1] >= write, "the crash point was never reached"
                stage.play(scene.delete_all)
                await stage.settle(10)
                break
        nothing_is_left(stage)

    where = f" --point {step},{write},{moment},{int(abandon)}" if point else ""
    return perform(SCENES[name], shape, shape, plot, f"--scene {name} --shape {shape}{where}")


def crash_points(name, shape, *, abandoning=True):
    """Each side of each write of a run without a crash.

    With `abandoning`, each write has a third point, at which the owners are deleted while the controller is down.
    """
    clean = crash_once(name, shape)
    clean.check()
    counts = clean.stage.counts
    for step, count in enumerate(counts):
        for write in range(1, count + 1):
            yield step, write, "before", False
            yield step, write, "after", False
            if abandoning and step < len(counts) - 1:
                yield step, write, "after", True
