"""The report of `moorage status`, as JSON and as text."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from msgspec import Struct
from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from moorage.frontends.operations.kube_facts import Recovery, Reported
from moorage.frontends.operations.reports import VERSION, Problem
from moorage.frontends.shared.display import plans, resources
from moorage.frontends.shared.display.resources import Branch
from moorage.frontends.shared.display.terminal import counted, duration, line
from moorage.model.outcome import Notice
from moorage.model.reasons import Reason

_STYLES = {"ready": "green", "waiting": "yellow", "blocked": "red", "unchecked": "yellow"}


class Finding(Struct, frozen=True):
    """Why requests fail, or soon will, although the cloud may be just as the owner asks."""

    reason: Reason
    message: str
    remedy: str


class OwnerStatus(Struct, frozen=True, kw_only=True):
    """The report on one owner."""

    owner: str
    scope: str
    state: Literal["ready", "waiting", "blocked"]
    checked: bool  # false: the cloud could not be asked, and `problem` says why
    deleting: bool
    paused: bool
    address: str | None
    steps: int  # how many writes remain
    problem: Problem | None
    controller: Reported | None  # its last word on the owner
    findings: tuple[Finding, ...]  # why requests fail, or soon will
    notices: tuple[Notice, ...]
    recoveries: tuple[Recovery, ...]  # trouble that the controller has got over in about the last hour
    resources: tuple[Branch, ...] = ()

    @property
    def has_problem(self) -> bool:
        return bool(self.problem or self.findings or (self.controller and not self.controller.ready))

    @property
    def word(self) -> str:
        return self.state if self.checked else "unchecked"

    def shown(self, now: datetime) -> Iterator[RenderableType]:
        flags = ["(being deleted)"] * self.deleting + ["(paused)"] * self.paused
        title = line(
            (self.owner, "bold"), self.address or "", (self.word.title(), _STYLES[self.word]), *flags
        )
        yield resources.tree(title, self.resources)
        for remark in self._remarks(now):
            yield Padding.indent(remark, 2)

    def _remarks(self, now: datetime) -> Iterator[Text]:
        problem, reported = self.problem if self.checked else None, self.controller
        if problem:
            yield problem.line(now)
        is_repeat = reported and problem and reported.message.startswith(problem.message)
        if reported and not is_repeat and not (reported.ready and self.checked):
            age = f" for {duration((now - reported.since).total_seconds())}" if reported.since else ""
            said = f"The controller says, {reported.state}{age}{'.' if reported.ready else f' ({reported.reason}):'}"
            yield line((said, _STYLES[reported.state]), reported.message, reported.remedy)
        for each in self.findings:
            yield line(("!", "red"), (f"{each.reason}:", "red"), each.message, each.remedy)
        yield from map(plans.notice_line, self.notices)
        for past in self.recoveries:
            age = f"{duration((now - past.time).total_seconds())} ago" if past.time else "Earlier"
            yield line((f"{age} ({past.reason}):", "dim"), past.message, past.remedy)


class Status(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    cluster_id: str
    time: datetime
    outage: Problem | None  # why the cloud could not be asked
    owners: tuple[OwnerStatus, ...]
    hidden: int  # the owners that --problems has left out

    @property
    def exit_code(self) -> int:
        return int(self.outage is not None)

    def shown(self) -> Iterator[RenderableType]:
        for each in self.owners:
            yield from each.shown(self.time)
            yield ""
        if outage := self.outage:
            yield line(
                (f"The cloud could not be asked ({outage.reason}):", "red"), outage.message, outage.remedy
            )
        words = Counter(each.word for each in self.owners) + Counter(ready=self.hidden)
        counts = [f"{words[word]} {word}" for word in _STYLES if words[word] or word != "unchecked"]
        troubled = sum(bool(each.findings) for each in self.owners)
        more = f"; {troubled} with requests that fail, or soon will" if troubled else ""
        yield line((f"{counted(words.total(), 'owner')}:", "bold"), f"{', '.join(counts)}{more}.")
