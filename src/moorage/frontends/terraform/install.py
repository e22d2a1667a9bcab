"""Puts the provider where Terraform and OpenTofu look for it: a filesystem mirror."""

import importlib.util
import itertools
import json
import os
import platform
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from moorage import __version__
from moorage.support.errors import UserError

SOURCE = "moorage/openstack"
# Terraform takes a source's last word for the local name when it generates configuration, so each name has one.
SOURCES = (SOURCE, "moorage/moorage")

# What Terraform and OpenTofu put before a short source. A mirror files providers under it, and neither is contacted.
DEFAULT_HOSTS = ("registry.terraform.io", "registry.opentofu.org")

# Modules constrain the version in upstream's numbers, so `SOURCE` is filed under its releases since Terraform 0.12 too.
_UPSTREAM_VERSIONS = (
    *(f"1.{minor}.0" for minor in range(19, 55)),
    *("1.21.1", "1.34.1", "1.43.1", "1.51.1", "1.52.1", "1.54.1", "2.0.0", "2.1.0"),
    *("3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.3.1", "3.3.2", "3.4.0"),
)

_HOST = r"[a-z0-9][a-z0-9.-]{0,252}"
_POINTER = ".moorage-python"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# A lock file holds a checksum of this text, so nothing of one machine may be in it. -P keeps a module's own
# folders, one of which may well be called `openstack`, from being imported.
_LAUNCHER = f"""#!/bin/sh
mirror=$(cd -P "$(dirname "$0")" && cd -P ../../../../.. && pwd)
if [ -r "$mirror/{_POINTER}" ]; then
    python=$(cat "$mirror/{_POINTER}")
    [ -x "$python" ] && exec "$python" -P -m moorage.terraform
fi
exec moorage terraform serve
"""
_REQUIREMENT = f"""terraform {{
  required_providers {{
    openstack = {{
      source = "{SOURCE}"
    }}
  }}
}}
"""


def check_extra() -> None:
    """Raises a `UserError` unless the provider's own dependencies are installed."""
    if missing := [
        name for name in ("grpc", "msgpack", "zstandard") if importlib.util.find_spec(name) is None
    ]:
        raise UserError(
            f"the Terraform provider needs the extra 'terraform' ({' and '.join(missing)} cannot be imported): "
            "pip install 'moorage[terraform]'"
        )


def default_mirror() -> Path:
    """Returns the mirror that both programs search without being told to."""
    return Path.home() / ".terraform.d" / "plugins"


def install(mirror: Path, hosts: Sequence[str]) -> None:
    """Writes the launcher into the mirror, under each of these hosts."""
    for host in hosts:
        if not re.fullmatch(_HOST, host):
            raise UserError(
                f"--host must be a host name in lower case, with no scheme or path, not {host[:80]!r}"
            )
    machine = platform.machine().lower()
    target = f"{platform.system().lower()}_{_ARCHITECTURES.get(machine, machine)}"
    releases = [(each, __version__) for each in SOURCES] + [(SOURCE, each) for each in _UPSTREAM_VERSIONS]
    try:
        for host, (source, version) in itertools.product(hosts, releases):
            name = f"terraform-provider-{source.partition('/')[2]}_v{version}"
            _write(mirror / host / source / version / target / name, _LAUNCHER, 0o755)
        _write(mirror / _POINTER, sys.executable, 0o644)
    except OSError as error:
        raise UserError(f"cannot write the mirror {mirror}: {error.strerror}") from None


def _write(path: Path, text: str, mode: int) -> None:
    """Replaces a file at once, so that a provider that is starting reads the old one or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    spare = path.with_name(f".new-{os.getpid()}")
    spare.write_bytes(os.fsencode(text))
    spare.chmod(mode)
    spare.replace(path)


def instructions(mirror: Path, hosts: Sequence[str]) -> str:
    """Returns what to tell the user after an install."""
    patterns = json.dumps([f"{host}/{source}" for host in hosts for source in SOURCES])
    path = json.dumps(str(mirror), ensure_ascii=False)
    when = (
        "Only if that already has a provider_installation block, add" if mirror == default_mirror() else "Add"
    )
    return f"""Installed {SOURCE} {__version__} in {mirror}. In each module:

{_REQUIREMENT}
The CLI configuration is ~/.terraformrc, ~/.tofurc or the file that TF_CLI_CONFIG_FILE names.
{when} this to it:

provider_installation {{
  filesystem_mirror {{
    path    = {path}
    include = {patterns}
  }}
  direct {{
    exclude = {patterns}
  }}
}}"""
