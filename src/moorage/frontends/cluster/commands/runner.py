"""Reads a command's arguments, and runs it with the real cloud, clock and terminal."""

import asyncio
import contextlib
import functools
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from moorage.clients.kube import connect as kube
from moorage.clients.openstack.cloud import connect
from moorage.engine.engine import Engine
from moorage.frontends.cluster.commands.reports import Description
from moorage.frontends.cluster.progress import Progress
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.state import folder
from moorage.frontends.cluster.state.folder import StateFolder
from moorage.frontends.shared.display import resources, terminal
from moorage.frontends.shared.display.terminal import line
from moorage.support import config
from moorage.support.clock import Clock
from moorage.support.config.files import Files
from moorage.support.config.values import duration
from moorage.support.errors import UserError

T = TypeVar("T")


def state_of(name: str | None, root: str | None) -> StateFolder:
    """Returns the state folder of the cluster with this name, as it was typed."""
    if not name:
        raise UserError("give the cluster's name, such as a.example.com")
    try:
        return StateFolder(folder.root(root), values.cluster_name(name))
    except values.BadValue as bad:
        raise UserError(f"the cluster's name {bad}") from None


def seconds(flag: str, text: str, *, zero: bool = False) -> float:
    """Returns a flag's duration. It may be 0 only with `zero`."""
    try:
        value = duration(text)
    except ValueError:
        raise UserError(
            f"{flag} must be a duration such as 90s, 15m or 24h, and is {values.shown(text)}"
        ) from None
    if not (value or zero):
        raise UserError(f"{flag} must be more than 0")
    return value


def public_keys(paths: Sequence[Path]) -> list[str]:
    """Returns the keys in these files, each of which is like `authorized_keys`."""
    keys = []
    for path in paths:
        text = Files().text(path, "the SSH public key")
        lines = [each for each in text.splitlines() if each.strip() and not each.lstrip().startswith("#")]
        if not lines:
            raise UserError(f"--ssh-public-key: {path} holds no key")
        keys += lines
    return keys


def mirror_ca(path: Path) -> str:
    """Returns the file's text, which the cluster file keeps, so that later commands need no path."""
    if not (text := Files().text(path, "the mirror's CA")).strip():
        raise UserError(f"--mirror-ca: {path} is empty")
    return text


def run(
    work: Callable[[CommandSession], Awaitable[T]],
    state: StateFolder,
    cloud_config: Path | None,
    os_cloud: str | None,
    timeout: float,
    *,
    lock: bool = True,
) -> T:
    """Runs `work` in a session of its own, and returns what it does.

    With `lock`, it has the state folder to itself.
    """
    settings = config.load(cloud_config, os_cloud)
    logging.getLogger("moorage").addHandler(logging.NullHandler())  # progress says the same, for people

    async def main() -> T:
        async with _session(state, settings, timeout) as session:
            return await work(session)

    with state.locked() if lock else contextlib.nullcontext():
        return asyncio.run(main())


@contextlib.asynccontextmanager
async def _session(
    state: StateFolder, settings: config.CloudConfig, timeout: float
) -> AsyncIterator[CommandSession]:
    clock, progress = Clock(), Progress(terminal.console())
    cloud = connect(settings.credentials, settings.moorage, clock)
    reach = functools.partial(kube.connect, clock=clock)
    try:
        async with Engine(cloud, settings.moorage, clock) as engine:
            with progress.live():
                yield CommandSession(state, settings, engine, clock, progress, reach, timeout)
    finally:
        await cloud.close()


def show(found: Description | list[Description], output: str) -> None:
    """Prints descriptions as trees, or as JSON."""
    if output == "json":
        # In ASCII, so that it stays JSON in any locale, and no character can act on a terminal.
        print(json.dumps(msgspec.to_builtins(found), indent=2))
        return
    console = terminal.console()
    for each in found if isinstance(found, list) else [found]:
        console.print(resources.tree(line((each.name, "bold"), each.phase, each.api), each.resources))
