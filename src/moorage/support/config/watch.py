"""Notices when the files behind a configuration change."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

from msgspec import structs

from moorage.support.config.credentials import Credentials
from moorage.support.config.files import SIZE_LIMIT
from moorage.support.config.sections import CloudConfig
from moorage.support.errors import UserError

log = logging.getLogger(__name__)

_INTERVAL = 10.0  # seconds between two looks at the files


async def watch_credentials(
    config: CloudConfig,
    reload: Callable[[], CloudConfig],
    replace: Callable[[Credentials], None],
) -> NoReturn:
    """Calls `replace` whenever `reload` gives other credentials. Runs until it is cancelled.

    Contents are compared, not times: the kubelet updates a Secret by swapping a symbolic link above the file.
    """
    started = config
    seen = None  # the files may have changed since `config` was read
    complaint = ""
    rereadable = config.rereadable
    while True:
        await asyncio.sleep(_INTERVAL)
        if not rereadable or (contents := _contents(config.files)) == seen:
            continue
        try:
            new = reload()
            if new.credentials != config.credentials:
                replace(new.credentials)
                log.info("the credentials changed; using the new ones")
        except UserError as error:
            # `seen` stays, so we try again: the fault may be in a file that we do not watch yet.
            if str(error) != complaint:
                log.warning("keeping the old credentials: %s", error)
            complaint = str(error)
            continue
        if _settings(new) not in (_settings(config), _settings(started)):
            log.warning("settings other than credentials changed; they take effect at the next start")
        config, seen, complaint = new, contents, ""


def _settings(config: CloudConfig) -> CloudConfig:
    blank = CloudConfig()
    return structs.replace(
        config, credentials=blank.credentials, global_=blank.global_, warnings=(), files=()
    )


def _contents(paths: Iterable[Path]) -> list[bytes | None]:
    contents: list[bytes | None] = []
    for path in paths:
        try:
            with path.open("rb") as file:
                contents.append(file.read(SIZE_LIMIT + 1))
        except OSError:
            contents.append(None)
    return contents
