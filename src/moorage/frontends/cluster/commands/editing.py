"""`edit` and `upgrade`. They change the cluster file alone, and only to one that `update` would accept."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from moorage.frontends.cluster.commands import apply, preflight
from moorage.frontends.cluster.commands.apply import GivenFile
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings import downloads, values
from moorage.frontends.cluster.settings.specfile import SpecFile
from moorage.frontends.cluster.state.base import CLUSTER_FILE
from moorage.frontends.shared.display.terminal import counted
from moorage.support.config.files import Files
from moorage.support.errors import UserError


async def assign(session: CommandSession, assignments: Sequence[str], given: GivenFile | None) -> None:
    """Replaces the cluster file with the `given` one, or changes these of its settings."""
    if not given:
        await _store(session, apply.stored_file(session, assignments=assignments))
        return
    session.state.cluster_text()  # raises if there is none to replace
    text = apply.read_given(session, given, {}).with_flags()
    await _store(session, SpecFile(text, given.source, assignments=assignments))


def in_editor(text: str) -> Path | None:
    """Lets the user edit a private copy of the text. Returns that, or None if it is unchanged."""
    editor = next(filter(None, map(os.environ.get, ("KOPS_EDITOR", "VISUAL", "EDITOR"))), "vi")
    descriptor, name = tempfile.mkstemp(prefix="moorage-", suffix=".yaml")
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
    # The variable is a shell command by convention, as in `code --wait`.
    code = subprocess.run(f"{editor} {shlex.quote(name)}", shell=True).returncode
    if not (changed := Files().text(name, "the edited file") != text):
        Path(name).unlink()
    if code:
        raise UserError(
            f"the editor has ended with code {code}" + (f"; what it saved is in {name}" * changed)
        )
    return Path(name) if changed else None


async def store_edited(session: CommandSession, before: str, edited: GivenFile) -> None:
    """Stores what the editor has made of the text `before`. The editor has run without the lock."""
    if session.state.cluster_text() != before:
        raise UserError("somebody else has changed the cluster file meanwhile")
    await _store(session, SpecFile(edited.text, edited.source))


async def upgrade(session: CommandSession, version: str, image: str | None, *, yes: bool) -> None:
    """Sets the version, and perhaps the image. A minor version, or none, stands for its newest patch release."""
    before = apply.stored_file(session).spec
    minor = (
        version.removeprefix("v").removeprefix("1.")
        if version
        else str(values.minor(before.kubernetes_version))
    )
    if minor.isdecimal():
        url = downloads.newest_patch(before, int(minor))
        try:
            version = (await session.download(url, before.downloads.mirror_ca, 100)).decode(errors="replace")
        except UserError as error:
            raise UserError(f"{error} Name the release in full, as in --kubernetes-version 1.34.3") from None
    version = version.strip().removeprefix("v")
    file = apply.stored_file(
        session, {"--kubernetes-version": version, **({"--image": image} if image else {})}
    )
    for key, old, new in (
        ("kubernetesVersion", before.kubernetes_version, file.spec.kubernetes_version),
        ("image", before.image, file.spec.image),
    ):
        session.progress.say(f"{key}: {old} -> {new}" if old != new else f"{key} stays {old}")
    await _store(session, file, yes=yes)


async def _store(session: CommandSession, file: SpecFile, *, yes: bool = True) -> None:
    state, say = session.state, session.progress.say
    with file.locating():
        cluster = await preflight.find_cluster(session, file)
    outdated = counted(len(cluster.fleet.outdated), "server")
    if not yes:
        say(f"That leaves {outdated} outdated. With --yes, it is written to the cluster file.")
        return
    if (text := file.with_flags()) != state.cluster_text():
        await state.write(CLUSTER_FILE, text)
    command = "rolling-update" if cluster.fleet.outdated else "update"
    say(
        f"The cluster file is saved, and leaves {outdated} outdated. Next: moorage cluster {command} {state.name}"
    )
