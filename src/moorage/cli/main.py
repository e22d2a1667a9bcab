"""The `moorage` program: finds the commands, and turns errors into one message and an exit code."""

import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Collection

from cyclopts import App, CycloptsError

from moorage import __version__
from moorage.cli import commands
from moorage.model.refusal import CloudError
from moorage.support.errors import UserError


def application(name: str = "moorage", only: Collection[str] = ()) -> App:
    app = App(
        name=name,
        help="OpenStack infrastructure for Kubernetes clusters that never leaks, duplicates or hangs.",
        version=__version__,
    )
    for found in pkgutil.iter_modules(commands.__path__):
        if found.name in only or not only:
            app.command(importlib.import_module(f"{commands.__name__}.{found.name}").command, name=found.name)
    return app


def main(name: str = "moorage", only: Collection[str] = ()) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name must not end a report in an ASCII locale
    try:
        application(name, only)(exit_on_error=False)
    except CycloptsError:
        sys.exit(1)  # already printed; 2 would read as `plan` having found changes
    except (UserError, CloudError) as error:
        print(f"moorage: {error}", file=sys.stderr)
        sys.exit(1)
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
