"""Moorage as a plugin of kubectl, which runs `kubectl-moorage`, and for completion `kubectl_complete-moorage`."""

import sys
from collections.abc import Sequence

from moorage.cli import main as program

COMMANDS = ("status", "plan", "doctor", "gc", "adopt")


def main() -> None:
    program.main("kubectl moorage", COMMANDS)


def complete() -> None:
    """Prints a candidate on each line, and then kubectl's directive: 0 falls back on the names of files."""
    print(*candidates(sys.argv[1:]), ":0", sep="\n")


def candidates(words: Sequence[str]) -> list[str]:
    """Returns what the last of these words may become."""
    *before, last = words or [""]
    names: Sequence[str] = () if before else COMMANDS
    if before and before[0] in COMMANDS and last.startswith("-"):
        flags = program.application()[before[0]].assemble_argument_collection()
        names = [name for each in flags if each.show for name in each.names]
    return [name for name in names if name.startswith(last)]
