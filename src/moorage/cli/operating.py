"""Runs `plan`, `status`, `gc` and `adopt`: sets up their access, prints their report, and exits."""

import asyncio
import dataclasses
import logging
import sys
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, NoReturn

import msgspec
from msgspec.structs import replace

from moorage.cli import front_ends
from moorage.clients.kube.connect import connect
from moorage.engine.write import writes
from moorage.frontends.operations import controllers
from moorage.frontends.operations.access import Access
from moorage.frontends.operations.controllers import Controller
from moorage.frontends.operations.reports import Printable
from moorage.frontends.shared.controller import flags
from moorage.frontends.shared.controller.options import OCCM_CONTROLLERS
from moorage.frontends.shared.display import terminal
from moorage.support.clock import Clock
from moorage.support.config import CloudConfig, values
from moorage.support.config.loading import environment_has_credentials
from moorage.support.errors import UserError
from moorage.support.telemetry import logs
from moorage.support.telemetry.text import printable

INTERRUPTED = 130

log = logging.getLogger(__name__)


class Needs(msgspec.Struct, frozen=True, kw_only=True):
    """What a command needs of a controller."""

    credentials: bool = False  # even if the flags enable only Cluster API, whose objects bring their own
    settings: bool = True  # false: a user who has credentials needs no cluster at all
    warnings: bool = True  # false: it reports those about the settings itself


_USUAL = Needs()


def run(
    arguments: Sequence[str],
    output: str,
    work: Callable[[Access], Coroutine[Any, Any, Printable]],
    needs: Needs = _USUAL,
) -> NoReturn:
    """Runs a command. Its report goes to standard output, and the log of writes to standard error."""
    options = flags.parse(arguments)
    logs.configure(options.logging_format, options.v)
    if options.v < logs.DEBUG_VERBOSITY:
        logging.getLogger("moorage").setLevel(logging.WARNING)
        writes.log.setLevel(logging.INFO)

    async def look() -> Printable:
        return await work(await access_for(arguments, needs))

    try:
        report = asyncio.run(look())
    except KeyboardInterrupt:
        print("moorage: interrupted; it is safe to run the command again", file=sys.stderr)
        sys.exit(INTERRUPTED)
    print(terminal.as_json(report) if output == "json" else as_text(report), end="")
    sys.exit(report.exit_code)


async def access_for(arguments: Sequence[str], needs: Needs) -> Access:
    """Returns access with the running controllers' settings, unless the flags name a file of settings."""
    options, clock = flags.parse(arguments), Clock()
    if needs.credentials:
        options = replace(options, controllers=OCCM_CONTROLLERS)
    has_file = bool(options.cloud_config or options.config) or not options.own_credentials
    has_own = has_file or options.os_cloud or environment_has_credentials()
    config = front_ends.load_config(options) if has_own else CloudConfig()
    for warning in config.warnings if needs.warnings else ():
        log.warning(warning)
    access = Access(
        [Controller(options, config)],
        clock,
        lambda: connect(options.kubeconfig, clock, options.master, options.context),
        front_ends.enabled,
    )
    if has_file or (has_own and not needs.settings):
        return access
    try:
        async with access.api() as api:
            found = await controllers.find(
                api, arguments, config.credentials if has_own else None, clock.now()
            )
        found = [each for each in found if each.options.own_credentials or not needs.credentials]
        if not found:
            raise UserError("no Lease of kube-system has the settings of a controller")
    except controllers.UnreadableSettings:
        raise
    except UserError as error:
        if not has_own:
            raise UserError(f"{error}; without a running controller's, give --cloud-config FILE") from None
        log.warning("going by the default settings: %s", error)
        return access
    for each in found:
        secrets = f", with the credentials in the Secret {', '.join(each.secrets)}" if each.secrets else ""
        print(printable(f"Using the settings on the Lease {each.lease}{secrets}."), file=sys.stderr)
    return dataclasses.replace(access, controllers=found)


def redrawing(output: str) -> Callable[[Printable], None]:
    """Returns a function that prints a report: on a terminal in place of the last one, and elsewhere after it."""

    def show(report: Printable) -> None:
        if output == "text":
            terminal.console().clear()
        print(terminal.as_json(report) if output == "json" else as_text(report), end="", flush=True)

    return show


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
