"""The terminal. Text reaches it only through `line` and `as_json`, which let no control code by."""

import json
import sys
from typing import TextIO

import msgspec
from rich.console import Console
from rich.text import Text

from moorage.support.telemetry.text import printable

Part = str | tuple[str, str]  # text, or text and its style

_UNWRAPPED = 100_000


def console(stream: TextIO | None = None) -> Console:
    """Returns a console on which lines stay whole in a pipe or a file, for `grep`."""
    stream = stream or sys.stdout
    width = None if stream.isatty() else _UNWRAPPED
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def line(*parts: Part) -> Text:
    """Joins the parts that are not empty with spaces."""
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text(" ").join(Text(printable(text), style) for text, style in styled if text)


def as_json(report: object) -> str:
    """Returns a report in ASCII, so that it stays JSON in any locale, and no character can act on a terminal."""
    return json.dumps(msgspec.to_builtins(report), indent=2) + "\n"


def counted(number: int, noun: str) -> str:
    """Returns a number with its noun, as in "2 pools"."""
    return f"{number} {noun if number == 1 else noun + 's'}"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds / size)}{unit}"
    return f"{max(0, int(seconds))}s"
