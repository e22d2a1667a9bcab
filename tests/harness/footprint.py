"""Measures an installation of Moorage, with a script for its own Python."""

import json

LIMIT = 60_000_000  # bytes
INSTALLERS = {"pip", "py-rattler", "uv"}

SCRIPT = """
import importlib.metadata, json, pathlib, sys
size = sum(path.lstat().st_size for path in pathlib.Path(sys.prefix).rglob("*"))
print(json.dumps([size, [each.name.replace("_", "-") for each in importlib.metadata.distributions()]]))
"""


def check(output, also_without=()):
    """Asserts that what `SCRIPT` printed is within the limit, and names no installer."""
    size, packages = json.loads(output)
    assert size <= LIMIT, f"the installation weighs {size:,} bytes"
    assert "moorage" in packages, packages
    assert not {*INSTALLERS, *also_without} & set(packages), packages
