"""The project's targets. Each is a function of the results, which returns (what was measured, whether it is met)."""

from bench import CYCLE
from bench.api_server import PORTS
from bench.figures import Run, number

TARGETS = []


def target(case, wording):
    def register(judge):
        TARGETS.append((case, wording, judge))

    return register


def _figure(case, wording, name, path, unit, holds):
    """A target for one of Moorage's figures."""

    @target(case, wording)
    def _(results):
        run = Run(results, name)
        value = path(run) if callable(path) else run[path]
        return ("never", False) if value is None else (number(value) + unit, holds(value))


def _faster(case, wording, name, peer, phase, factor):
    @target(case, wording)
    def _(results):
        ratio = Run(results, name, peer)[f"{phase}.seconds"] / Run(results, name)[f"{phase}.seconds"]
        return f"{number(ratio)}x", ratio >= factor


_figure(
    "100 new Services",
    "within 2x of one Service's time",
    "create",
    lambda run: run["many.seconds"] / run["one.seconds"],
    "x",
    lambda ratio: ratio <= 2,
)

_JOIN = "A Node joins"
_figure(_JOIN, "at most 400 calls, with polls", "join", "joined.calls", "", lambda calls: calls <= 400)
_figure(
    _JOIN,
    "within 1.5x of 3 cycles",
    "join",
    lambda run: run["joined.seconds"] / (len(PORTS) * CYCLE),
    "x",
    lambda ratio: ratio <= 1.5,
)
_faster(_JOIN, "30x faster than OCCM's default", "join", "occm", "joined", 30)
_figure("20 Nodes join", "at most 3 batches a pool", "burst", "joined.most_batches", "", lambda n: n <= 3)

_IDLE, _RESTART, _FLEET = "Idle, 1,000 Services", "Restart, 1,000 Services", "fleet-1000"
_figure(
    _IDLE,
    "at most 60 calls a minute",
    _FLEET,
    lambda run: run.idle_per_minute("calls"),
    "",
    lambda n: n <= 60,
)
_figure(_IDLE, "a deleted pool repaired within 120 s", _FLEET, "repair.seconds", " s", lambda s: s <= 120)
_figure(_IDLE, "under 3% of a core", _FLEET, lambda run: run.idle_percent, "%", lambda share: share < 3)
_figure(
    _RESTART,
    "no write, to the cloud or to a Service",
    _FLEET,
    lambda run: run["restart.writes"] + run["restart.service_writes"],
    "",
    lambda writes: writes == 0,
)
_figure(_RESTART, "a new Service served within 10 s", _FLEET, "newcomer.seconds", " s", lambda s: s <= 10)
_figure(_RESTART, "under 250 MB resident", _FLEET, lambda run: run.megabytes, " MB", lambda size: size < 250)


@target("100 to 1,000 Services", "at most 10x the CPU and memory")
def _(results):
    small, large = Run(results, "fleet-100"), Run(results, _FLEET)
    growth = {
        "CPU to restart": large["restart.cpu_seconds"] / small["restart.cpu_seconds"],
        "idle CPU": large.idle_percent / small.idle_percent,
        "memory": large.megabytes / small.megabytes,
    }
    return ", ".join(f"{what} {number(ratio)}x" for what, ratio in growth.items()), max(growth.values()) <= 10


_figure("Ingress, 10 paths", "1 cycle", "ingress", "made.cycles", "", lambda cycles: cycles == 1)
_figure("Terraform, 20 members", "at most 4 cycles", "terraform", "added.cycles", "", lambda n: n <= 4)
_faster("Terraform, 20 members", "4x faster than the upstream provider", "terraform", "provider", "added", 4)


@target("`moorage --help`", "imports no cloud or Kubernetes library")
def _(results):
    libraries = Run(results, "help")["shown.libraries"]
    return ", ".join(libraries) or "none", not libraries


def verdicts(results):
    """Returns rows of (case, target, figure, verdict)."""
    for case, wording, judge in TARGETS:
        try:
            figure, met = judge(results)
        except KeyError:
            yield case, wording, "", "not measured"
        else:
            yield case, wording, figure, "met" if met else "**missed**"
