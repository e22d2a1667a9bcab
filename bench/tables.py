"""The manual's tables, in Markdown."""

import math

from bench import targets
from bench.cases import CASES
from bench.figures import Run, number, runs_of


def _work(phase):
    return {"Seconds": f"{phase}.seconds", "Cycles": f"{phase}.cycles", "Calls": f"{phase}.calls"}


def _cost(phase):
    return {"CPU, s": f"{phase}.cpu_seconds", "Memory, MB": f"{phase}.megabytes"}


_CREATE = {
    "Seconds for one": "one.seconds",
    "Seconds": "many.seconds",
    "Calls": "many.calls",
    "Writes to each Service": "many.writes_to_each",
    **_cost("many"),
}
_RESTART = {
    "Seconds to check all": "restart.seconds",
    "Calls": "restart.calls",
    "Writes to the cloud": "restart.writes",
    "Writes to Services": "restart.service_writes",
    "CPU, s": "restart.cpu_seconds",
    "Seconds to serve a new Service": "newcomer.seconds",
}
_IDLE = {
    "Calls a minute": lambda run: round(run.idle_per_minute("calls")),
    "% of a core": lambda run: run.idle_percent,
    "Memory, MB": lambda run: run.megabytes,
    "While all are made, MB": "filled.megabytes",
    "Seconds to repair a pool": "repair.seconds",
}
_PROVIDED = {**_work("added"), "Provider's memory, MB": "added.megabytes"}
_KUBESPRAY = {
    "Seconds to apply": "applied.seconds",
    "Calls to apply": "applied.calls",
    "Seconds to refresh": "refreshed.seconds",
    "Calls to refresh": "refreshed.calls",
}
_SCALE = {
    "CPU to make, s": "made.cpu_seconds",
    "To replace a Node": "replaced.cpu_seconds",
    "To restart": "restart.cpu_seconds",
    "For an idle minute": "idle.cpu_seconds",
    "Memory, MB": "whole.megabytes",
    "Longest turn, ms": "whole.longest_turn",
    "Of which garbage collection": "whole.collecting",
}
_SIZES = {
    "Services": ("scale-1000", "scale-10000"),
    "Clusters": ("clusters-20", "clusters-200"),
    "Members": ("terraform-100", "terraform-1000"),
}

# Name: (case, columns). In every column, less is better.
_COMPARISONS = {
    "create": ("create", _CREATE),
    "join-100": ("join-100", {"Cycles": "joined.cycles", "Calls": "joined.calls", **_cost("joined")}),
    "join": ("join", _work("joined") | _cost("joined")),
    "burst": ("burst", {**_work("joined"), "Most batches for a pool": "joined.most_batches"}),
    "roll": ("roll", {**_work("rolled"), "Members added to a pool": "rolled.added_per_pool"}),
    "pod": ("pod", {"Owners planned": "changed.owners_planned", **_work("changed"), **_cost("changed")}),
    "restart": ("fleet", _RESTART),
    "idle": ("fleet", _IDLE),
    "ingress": ("ingress", _work("made") | _cost("made")),
    "provision": ("provision", _work("made") | _cost("made")),
    "provision-20": ("provision-20", _work("made") | _cost("made")),
    "terraform": ("terraform", _PROVIDED),
    "terraform-list": ("terraform-list", _PROVIDED),
    "real": ("real-create", {"Seconds for one": "one.seconds", **_work("many")}),
    "kubespray": ("real-kubespray", _KUBESPRAY),
    "help": ("help", {"Seconds": "shown.seconds"}),
}


def all_of(results):
    """Returns the Markdown of each table, by name."""
    tables = {
        name: _table(("Tool", *by), _rows(results, case, by)) for name, (case, by) in _COMPARISONS.items()
    }
    return tables | {
        "targets": _table(
            ("Case", "Target", "Measured", "Verdict"), targets.verdicts(results), numeric=False
        ),
        "scale": _alone(results, "Services", _SCALE),
        "clusters": _alone(results, "Clusters", _work("made") | _cost("made")),
        "members": _alone(results, "Members", _work("added") | _cost("added")),
        "circumstances": _environment(results),
    }


def _table(heads, rows, *, numeric=True):
    rule = ["---:" if numeric and index else "---" for index in range(len(heads))]
    padded = ([*row, *[""] * (len(heads) - len(row))] for row in (heads, rule, *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def _value(run, column):
    value = column(run) if callable(column) else run[column]
    return math.inf if value is None else value


def _shown(value):
    return "never" if value == math.inf else number(value)


def _spread(run, column):
    """Returns the range of a time over the runs, to follow its median."""
    found = None if callable(column) or not column.endswith("seconds") else run.spread(column)
    return f" ({number(found[0])}-{number(found[1])})" if found else ""


def _rows(results, case, columns):
    """Returns rows in which the best of each column is bold, whoever has it, unless all are level."""
    runs = runs_of(results, case)
    for run in runs:
        if not run:
            yield [run.tool.label + (f", counted from source: {run.counted}" if run.counted else ", not run")]
            continue
        row = [run.tool.label]
        for column in columns.values():
            values, own = [_value(each, column) for each in runs if each], _shown(_value(run, column))
            best = own == _shown(min(values)) != _shown(max(values))
            row.append((f"**{own}**" if best else own) + _spread(run, column))
        yield row


def _alone(results, size, columns):
    """Returns a table of Moorage's figures at each size of a case."""
    runs = [run for case in _SIZES[size] if (run := Run(results, case))]
    rows = [
        [
            number(run.case.sizes[size.lower()]),
            *(_shown(run[by]) + _spread(run, by) for by in columns.values()),
        ]
        for run in runs
    ]
    return _table((size, *columns), rows)


def _environment(results):
    labels = {tool.variable: tool.label for case in CASES.values() for tool in case.tools if not tool.raised}
    runs = [
        (tool, run)
        for name, case in CASES.items()
        for tool in case.tools
        if (run := results.get(name, {}).get(tool.key))
    ]
    where = sorted({f"{run['day']} on {run['machine']}" for _, run in runs})
    peers = sorted({(labels[t.variable], run["version"]) for t, run in runs if run["version"]})
    loads = [phase.get("load", 0) for _, run in runs for phase in run["figures"].values()]
    lines = [f"- Measured {each}." for each in where]
    lines += [f"- {label} was built from {version}." for label, version in peers]
    lines += [f"- The highest load average at the end of a measurement was {max(loads, default=0)}."]
    return "\n".join(lines)
