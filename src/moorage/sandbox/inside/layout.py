"""What the services need to know of the sandbox that they run in; see `moorage.sandbox.layout`."""

import functools
import json
import time
from pathlib import Path
from typing import Any


@functools.cache
def layout() -> dict[str, Any]:
    return dict(json.loads(Path("sandbox.json").read_text()))


def wait_for_catalog() -> None:
    """Returns once the services can log in, which at a first start is after they have been started."""
    while not Path("run/catalog.ready").exists():
        time.sleep(0.1)
