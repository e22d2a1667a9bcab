"""How a command tells the user what the engine is doing."""

import contextlib
from collections.abc import Iterator

from rich.console import Console

from moorage.frontends.shared.display import plans
from moorage.frontends.shared.display.terminal import line
from moorage.model.outcome import Notice, Outcome, Ready, Waiting
from moorage.model.report import Report
from moorage.model.step import Step


class Progress:
    """A line for each write and each new reason to wait. A terminal shows the wait below them, with a spinner."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.outcome: Outcome = Ready()
        self._status = console.status("")
        self._said: set[Notice] = set()
        self._wait = ""

    def say(self, text: str) -> None:
        self.console.print(line(text))

    def notice(self, notice: Notice) -> None:
        if notice not in self._said:
            self._said.add(notice)
            self.console.print(plans.notice_line(notice))

    def step(self, step: Step) -> None:
        self.console.print(plans.step_line(step))

    def report(self, report: Report) -> None:
        for notice in report.notices:
            self.notice(notice)
        self.outcome = report.outcome
        if isinstance(report.outcome, Waiting):
            self.waiting(f"Waiting: {report.outcome.message}")

    def waiting(self, text: str) -> None:
        if self.console.is_terminal:
            self._status.update(line(text))
        elif text != self._wait:
            self.say(text)
        self._wait = text

    @contextlib.contextmanager
    def live(self) -> Iterator[None]:
        with self._status if self.console.is_terminal else contextlib.nullcontext():
            yield
