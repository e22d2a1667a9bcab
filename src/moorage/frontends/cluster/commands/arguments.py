"""Reads the command line's values that are not settings, and the files that flags name."""

import sys
from collections.abc import Sequence
from pathlib import Path

from moorage.frontends.cluster.commands.apply import GivenFile
from moorage.frontends.cluster.kops import conversion
from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.settings.specfile import SpecFile
from moorage.support.config import files
from moorage.support.config.files import Files
from moorage.support.errors import UserError


def cluster_name(name: str | None, given: GivenFile | None = None) -> str:
    """Returns the name as it was typed, or else the one in the file."""
    if given and not name:
        is_kops = conversion.is_kops(given.text)
        name = (
            conversion.convert(given.text, given.source).name
            if is_kops
            else SpecFile(given.text, given.source).spec.name
        )
    if not name:
        raise UserError("give the cluster's name, such as a.example.com")
    try:
        return values.cluster_name(name)
    except values.BadValue as bad:
        raise UserError(f"the cluster's name {bad}") from None


def seconds(flag: str, text: str, *, zero: bool = False) -> float:
    """Returns a flag's duration. It may be 0 only with `zero`."""
    try:
        value = values.seconds(text)
    except values.BadValue as bad:
        raise UserError(f"{flag} {bad}") from None
    if not (value or zero):
        raise UserError(f"{flag} must be more than 0")
    return value


def given_file(paths: Sequence[str] | None) -> GivenFile | None:
    """Returns these files as one stream of documents. A dash is the standard input."""

    def text(path: str) -> str:
        if path == "-":
            return files.decode(sys.stdin.buffer.read(files.SIZE_LIMIT + 1), "the standard input")
        return Files().text(path, "the file")

    return GivenFile("\n---\n".join(map(text, paths)), " + ".join(paths)) if paths else None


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
