"""The manual's tables, in Markdown."""

import math

from bench import targets
from bench.api_server import PORTS
from bench.cases import CASES
from bench.figures import Run, number, runs_of


def _work(phase):
    return {"Seconds": f"{phase}.seconds", "Cycles": f"{phase}.cycles", "Calls": f"{phase}.calls"}


def _cost(phase):
    return {"CPU, s": f"{phase}.cpu_seconds", "Memory, MB": f"{phase}.megabytes"}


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
    "Seconds to repair a pool": "repair.seconds",
}
_PROVIDED = {**_work("added"), "Provider's memory, MB": "added.megabytes"}

# Name: (case, columns). In every column, less is better.
_COMPARISONS = {
    "create": ("create", {"Seconds for one": "one.seconds", **_work("many"), **_cost("many")}),
    "join": ("join", _work("joined") | _cost("joined")),
    "burst": ("burst", {**_work("joined"), "Most batches for a pool": "joined.most_batches"}),
    "restart": ("fleet-1000", _RESTART),
    "idle": ("fleet-1000", _IDLE),
    "real-restart": ("real-fleet", _RESTART),
    "real-idle": ("real-fleet", _IDLE),
    "ingress": ("ingress", _work("made") | _cost("made")),
    "terraform": ("terraform", _PROVIDED),
    "terraform-list": ("terraform-list", _PROVIDED),
    "help": ("help", {"Seconds": "shown.seconds"}),
}
_REAL = {
    "real-create": ("{services} new Services", "many"),
    "real-join": ("A Node joins, {services} Services", "joined"),
    "real-burst": ("{joining} Nodes join within {within} s, {services} Services", "joined"),
    "real-ingress": ("Ingress, {paths} paths", "made"),
    "real-terraform": ("Terraform, {members} members", "added"),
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
        "growth": _growth(results),
        "real": _real(results),
        "circumstances": _environment(results),
    }


def _table(heads, rows, *, numeric=True, labels=1):
    rule = ["---:" if numeric and index >= labels else "---" for index in range(len(heads))]
    padded = ([*row, *[""] * (len(heads) - len(row))] for row in (heads, rule, *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def _value(run, column):
    value = column(run) if callable(column) else run[column]
    return math.inf if value is None else value


def _shown(value):
    return "never" if value == math.inf else number(value)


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
            row.append(f"**{own}**" if own == _shown(min(values)) != _shown(max(values)) else own)
        yield row


def _growth(results):
    def audit_minutes(run):
        return round(run.case.sizes["services"] * len(PORTS) / run.idle_per_minute("member_lists"))

    columns = {
        "CPU to restart, s": "restart.cpu_seconds",
        "Idle, % of a core": _IDLE["% of a core"],
        "Idle calls a minute": _IDLE["Calls a minute"],
        "Memory, MB": _IDLE["Memory, MB"],
        "Memory while creating all at once, MB": "filled.megabytes",
        "Minutes to audit every member": audit_minutes,
    }
    runs = [Run(results, f"fleet-{size}") for size in (100, 300, 1000)]
    rows = [
        [number(run.case.sizes["services"]), *(_shown(_value(run, by)) for by in columns.values())]
        for run in runs
        if run
    ]
    return _table(("Services", *columns), rows)


def _real(results):
    rows = [
        ["" if index else title.format(**CASES[case].sizes), *row]
        for case, (title, phase) in _REAL.items()
        for index, row in enumerate(_rows(results, case, _work(phase)))
    ]
    return _table(("Case", "Tool", *_work("")), rows, labels=2)


def _environment(results):
    labels = {tool.variable: tool.label for case in CASES.values() for tool in case.tools if not tool.raised}
    runs = [
        (tool, run) for name, case in CASES.items() for tool in case.tools
        if (run := results.get(name, {}).get(tool.key))
    ]  # fmt: skip
    where = sorted({f"{run['day']} on {run['machine']}" for _, run in runs})
    peers = sorted({(labels[t.variable], run["version"]) for t, run in runs if run["version"]})
    loads = [phase.get("load", 0) for _, run in runs for phase in run["figures"].values()]
    lines = [f"- Measured {each}." for each in where]
    lines += [f"- {label} was built from {version}." for label, version in peers]
    lines += [f"- The highest load average at the end of a measurement was {max(loads, default=0)}."]
    return "\n".join(lines)
