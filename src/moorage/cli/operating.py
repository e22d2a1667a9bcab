"""Runs `plan`, `status`, `gc` and `adopt`: sets up their access, prints their report, and exits."""

import asyncio
import json
import logging
import sys
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

import msgspec

from moorage.cli import front_ends
from moorage.clients.kube.connect import connect
from moorage.engine.write import writes
from moorage.frontends.operations.access import Access
from moorage.frontends.operations.reports import Printable
from moorage.frontends.shared.controller.options import Options
from moorage.frontends.shared.display import terminal
from moorage.support.clock import Clock
from moorage.support.config import values
from moorage.support.errors import UserError
from moorage.support.telemetry import logs

INTERRUPTED = 130


def run(options: Options, output: str, work: Callable[[Access], Coroutine[Any, Any, Printable]]) -> NoReturn:
    """Runs a command. Its report goes to standard output, and the log of writes to standard error."""
    logs.configure(options.logging_format, options.v)
    if options.v < logs.DEBUG_VERBOSITY:
        logging.getLogger("moorage").setLevel(logging.WARNING)
        writes.log.setLevel(logging.INFO)
    config, clock = front_ends.load_config(options), Clock()
    for warning in config.warnings:
        logging.getLogger(__name__).warning(warning)
    access = Access(
        options,
        config,
        clock,
        lambda: connect(options.kubeconfig, clock, options.master),
        front_ends.enabled,
        own_credentials=options.own_credentials,
    )
    try:
        report = asyncio.run(work(access))
    except KeyboardInterrupt:
        print("moorage: interrupted; it is safe to run the command again", file=sys.stderr)
        sys.exit(INTERRUPTED)
    print(as_json(report) if output == "json" else as_text(report), end="")
    sys.exit(report.exit_code)


def as_json(report: Printable) -> str:
    # In ASCII, so that no character can act on the terminal that shows it.
    return json.dumps(msgspec.to_builtins(report), indent=2) + "\n"


def as_text(report: Printable) -> str:
    console = terminal.console()
    with console.capture() as captured:
        for each in report.shown():
            console.print(each)
    return captured.get()


def seconds(flag: str, text: str) -> float:
    try:
        return values.duration(text)
    except ValueError as error:
        raise UserError(f"{flag} must be {error}, not {text!r}") from None
