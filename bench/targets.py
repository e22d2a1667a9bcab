"""The project's targets. Each is a function of the results, which returns (what was measured, whether it is met)."""

from operator import itemgetter

import yaml

from bench import CYCLE, ROOT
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


def _beside(case, wording, name, figure, unit, share=1, peer=("occm-raised", "OCCM")):
    """A target that is a share of what a peer needs. `peer` is its key, and what to call it."""

    @target(case, wording)
    def _(results):
        ours, theirs = (figure(Run(results, name, tool)) for tool in ("moorage", peer[0]))
        return f"{number(ours)}{unit}; {peer[1]} {number(theirs)}{unit}", ours <= share * theirs


def _growth(case, small, large, path, most):
    @target(case, f"at most {most}x the CPU")
    def _(results):
        ratio = Run(results, large)[path] / Run(results, small)[path]
        return f"{number(ratio)}x", ratio <= most


_CREATE = "100 new Services"
_beside(_CREATE, "no slower than OCCM", "create", lambda run: run["many.seconds"], " s")
_figure(_CREATE, "at most 5 writes to each Service", "create", "many.writes_to_each", "", lambda n: n <= 5)

_figure(
    "A Node joins 100 others",
    "no cycle and no write",
    "join-100",
    lambda run: run["joined.cycles"] + run["joined.writes"],
    "",
    lambda count: count == 0,
)
_beside("A Node joins 10 others", "no slower than OCCM", "join", lambda run: run["joined.seconds"], " s")
_figure("20 Nodes join", "at most 3 batches a pool", "burst", "joined.most_batches", "", lambda n: n <= 3)

_ROLL = "200 Nodes are replaced"
_beside(_ROLL, "at most a third of OCCM's cycles", "roll", lambda run: run["rolled.cycles"], "", 1 / 3)
_figure(_ROLL, "always a live member in each pool", "roll", "rolled.fewest_live", " or more", lambda n: n > 0)

_figure(
    "A Pod changes among 1,000 Services",
    "one owner is planned",
    "pod",
    "changed.owners_planned",
    "",
    lambda n: n == 1,
)

_IDLE, _RESTART = "Idle, 1,000 Services", "Restart, 1,000 Services"
_figure(_IDLE, "at most 0.7% of a core", "fleet", lambda run: run.idle_percent, "%", lambda n: n <= 0.7)
_figure(_IDLE, "at most 128 MB", "fleet", lambda run: run.megabytes, " MB", lambda size: size <= 128)
_figure(
    _IDLE,
    "a peak under the chart's request, even while all are made",
    "fleet",
    lambda run: max(run.megabytes, run["filled.megabytes"]),
    " MB",
    lambda size: size < _requested_megabytes(),
)
_figure(_IDLE, "a deleted pool back in a minute", "fleet", "repair.seconds", " s", lambda s: s <= 60)
_figure(
    _IDLE,
    "at most 60 calls a minute",
    "fleet",
    lambda run: run.idle_per_minute("calls"),
    "",
    lambda n: n <= 60,
)
_figure(
    _RESTART, "a new Service within 2 cycles", "fleet", "newcomer.seconds", " s", lambda s: s <= 2 * CYCLE
)
_figure(
    _RESTART,
    "no write, to the cloud or to a Service",
    "fleet",
    lambda run: run["restart.writes"] + run["restart.service_writes"],
    "",
    lambda writes: writes == 0,
)

_growth("1,000 to 10,000 Services", "scale-1000", "scale-10000", "whole.cpu_seconds", 11)
_LARGE = "10,000 Services"
_figure(_LARGE, "under 500 MB", "scale-10000", "whole.megabytes", " MB", lambda size: size < 500)
_figure(
    _LARGE,
    "no turn of the event loop above 250 ms",
    "scale-10000",
    "whole.longest_turn",
    " ms",
    lambda ms: ms <= 250,
)
for _case, _name in (("One cluster of 23 machines", "provision"), ("20 clusters at once", "provision-20")):
    _beside(
        _case, "no slower than CAPO", _name, itemgetter("made.seconds"), " s", peer=("capo-raised", "CAPO")
    )
    _beside(_case, "at most half of its calls", _name, itemgetter("made.calls"), "", 0.5, ("capo", "CAPO"))
_growth("20 to 200 Cluster API clusters", "clusters-20", "clusters-200", "made.cpu_seconds", 12)
_growth("100 to 1,000 Terraform members", "terraform-100", "terraform-1000", "added.cpu_seconds", 12)

_figure("Ingress, 10 paths", "1 cycle", "ingress", "made.cycles", "", lambda cycles: cycles == 1)
_figure("Terraform, 20 members", "at most 4 cycles", "terraform", "added.cycles", "", lambda n: n <= 4)
_faster("Terraform, 20 members", "4x faster than the upstream provider", "terraform", "provider", "added", 4)

_KUBESPRAY, _UPSTREAM = "Terraform, kubespray", ("provider", "upstream")
for _wording, _path, _unit, _share in (
    ("an apply no slower than upstream's", "applied.seconds", " s", 1),
    ("a refresh no slower than upstream's", "refreshed.seconds", " s", 1),
    ("a refresh with at most half of its calls", "refreshed.calls", "", 1 / 2),
):
    _beside(_KUBESPRAY, _wording, "real-kubespray", itemgetter(_path), _unit, _share, _UPSTREAM)


@target("`moorage --help`", "imports no cloud or Kubernetes library")
def _(results):
    libraries = Run(results, "help")["shown.libraries"]
    return ", ".join(libraries) or "none", not libraries


def _requested_megabytes():
    values = yaml.safe_load((ROOT / "charts/moorage/values.yaml").read_text())
    return int(values["resources"]["requests"]["memory"].removesuffix("Mi")) * 2**20 / 1e6


def verdicts(results):
    """Returns rows of (case, target, figure, verdict)."""
    for case, wording, judge in TARGETS:
        try:
            figure, met = judge(results)
        except KeyError:
            yield case, wording, "", "not measured"
        else:
            yield case, wording, figure, "met" if met else "**missed**"
