"""How a command tells the user what the engine is doing."""

import contextlib
from collections.abc import Iterator

from rich.console import Console

from moorage.frontends.shared.display import plans
from moorage.frontends.shared.display.terminal import line
from moorage.model.outcome import Notice, Outcome, Ready, Waiting
from moorage.model.report import Report
from moorage.model.step import Step

RESUMABLE = "Running the command again carries on from here"  # ends the error of a wait that has run out


class Progress:
    """Prints a line for each write and each new reason to wait. A terminal shows the wait with a spinner."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.outcome: Outcome = Ready()
        self._status = console.status("")
        self._said: set[Notice] = set()
        self._wait = ""

    def say(self, text: str) -> None:
        self.console.print(line(text))

    def notice(self, notice: Notice) -> None:
        """Prints a notice, unless it has been printed before."""
        if notice not in self._said:
            self._said.add(notice)
            self.console.print(plans.notice_line(notice))

    def step(self, step: Step) -> None:
        self.console.print(plans.step_line(step))

    def report(self, report: Report) -> None:
        """Shows a pass's notices and what it waits for, and keeps its outcome."""
        for notice in report.notices:
            self.notice(notice)
        self.outcome = report.outcome
        if isinstance(report.outcome, Waiting):
            self.waiting(f"Waiting: {report.outcome.message}")

    def steps_and_report(self, report: Report) -> None:
        """Shows a pass whose writes have not been shown one by one."""
        for step in report.done:
            self.step(step)
        self.report(report)

    def waiting(self, text: str) -> None:
        """Shows what is being waited for now."""
        if self.console.is_terminal:
            self._status.update(line(text))
        elif text != self._wait:
            self.say(text)
        self._wait = text

    @contextlib.contextmanager
    def live(self) -> Iterator[None]:
        """Keeps the spinner turning, on a terminal."""
        with self._status if self.console.is_terminal else contextlib.nullcontext():
            yield
