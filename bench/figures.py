"""Looks up stored figures, and writes numbers as the manual shows them."""

from bench.cases import CASES

# What reading the upstream source gives for a tool that was not run. It never includes a time.
COUNTED = {
    ("create", "occm"): "100 cycles, one after another; 2,000 calls plus polls",
    ("join", "occm"): "300 cycles, one after another; 1,400 calls plus polls",
    ("fleet", "occm"): "13 calls a Service at a restart; no check for drift",
    ("ingress", "octavia-ingress"): "53 cycles; 59 calls plus polls",
    ("terraform", "provider"): "20 cycles; 120 calls plus polls and refusals",
    ("terraform-list", "provider"): "1 cycle",
}


class Run:
    """One case on one tool. `run["idle.calls"]` is a figure of a phase."""

    def __init__(self, results, case, tool="moorage"):
        self.case = CASES[case]
        self.tool = next(each for each in self.case.tools if each.key == tool)
        self.counted = COUNTED.get((case, tool))
        stored = results.get(case, {}).get(tool, {})
        self._phases, self._spread = stored.get("figures", {}), stored.get("spread", {})

    def __bool__(self):
        return bool(self._phases)

    def __getitem__(self, path):
        """Returns a figure, or raises KeyError if the case was not run."""
        phase, name = path.split(".")
        return self._phases[phase][name]

    def spread(self, path):
        """Returns the least and the greatest of a figure, or None if the case was run once."""
        phase, name = path.split(".")
        return self._spread.get(phase, {}).get(name)

    @property
    def megabytes(self):
        """The peak of a fleet's controller, from its restart on."""
        return max(self["restart.megabytes"], self["repair.megabytes"])

    @property
    def idle_percent(self):
        return 100 * self["idle.cpu_seconds"] / self["idle.seconds"]

    def idle_per_minute(self, name):
        return 60 * self[f"idle.{name}"] / self["idle.seconds"]


def runs_of(results, case):
    return [Run(results, case, tool.key) for tool in CASES[case].tools]


def number(value):
    """Formats a figure with no more digits than a few runs justify."""
    if isinstance(value, int) or value >= 100 or value == 0:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 1 else f"{value:.2f}"
