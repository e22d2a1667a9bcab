"""What `moorage gc` found and did, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from rich.console import RenderableType
from rich.padding import Padding

from moorage.frontends.operations.gc_rules import Skipped
from moorage.frontends.operations.reports import VERSION, Problem
from moorage.frontends.shared.display import plans, resources
from moorage.frontends.shared.display.resources import Branch
from moorage.frontends.shared.display.terminal import counted, line
from moorage.model.outcome import Notice


class Orphan(Struct, frozen=True, kw_only=True):
    """The report on one owner that does not exist here."""

    owner: str
    result: Literal["garbage", "skipped", "deleted", "failed"]
    skipped: Skipped | None = None
    problem: Problem | None = None
    notices: tuple[Notice, ...] = ()
    resources: tuple[Branch, ...]

    def shown(self) -> Iterator[RenderableType]:
        style = {"skipped": "yellow", "deleted": "green"}.get(self.result, "red")
        yield resources.tree(line((self.owner, "bold"), (self.result, style)), self.resources)
        remarks = [line(self.skipped.message)] if self.skipped else []
        remarks += [*map(plans.notice_line, self.notices), *([self.problem.line()] if self.problem else [])]
        yield from (Padding.indent(each, 2) for each in remarks)


class Sweep(Struct, frozen=True, kw_only=True):
    """The report of `moorage gc`."""

    version: int = VERSION
    project_id: str
    scope: str
    dry_run: bool
    existing: int  # the owners of the scope that exist, and so are not listed
    orphans: tuple[Orphan, ...]
    signs_of_life: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def exit_code(self) -> int:
        return int(any(each.result == "failed" for each in self.orphans))

    def shown(self) -> Iterator[RenderableType]:
        for each in self.orphans:
            yield from each.shown()
            yield ""
        yield from (line(("Warning:", "yellow"), each) for each in self.warnings)
        yield from (line(("Sign of life:", "bold red"), each) for each in self.signs_of_life)
        results = Counter(each.result for each in self.orphans)
        done = f"{results['garbage']} garbage" if self.dry_run else f"{results['deleted']} deleted"
        failed = f", {results['failed']} failed" if results["failed"] else ""
        yield line(
            (f"Scope {self.scope} in project {self.project_id}:", "bold"),
            f"{done}{failed}, {results['skipped']} skipped, {counted(self.existing, 'owner')} in place.",
        )
        if results["garbage"]:
            yield line("Nothing was changed. Pass --yes to delete the garbage.")
