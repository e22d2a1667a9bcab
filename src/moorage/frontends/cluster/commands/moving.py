"""`move-state`: copies a cluster's state and backups to another place, and closes the old one."""

import tempfile
from pathlib import Path

from moorage.frontends.cluster.commands.runner import Runner
from moorage.frontends.cluster.state import location
from moorage.frontends.cluster.state.base import CLUSTER_FILE, LEDGER, MOVED, RECORD, ClusterState
from moorage.frontends.shared.backups import catalog
from moorage.frontends.shared.display.terminal import counted
from moorage.support.errors import UserError


async def move(runner: Runner, name: str, to: str, *, yes: bool) -> None:
    """Moves the state. The old one is closed last, so a move that is cut short can be run again."""
    destination, say = location.parse(to, "--to"), runner.progress.say
    source, target = runner.state_of(name), destination.state(name, runner.access)
    if Path(target.place).resolve() == Path(source.place).resolve():
        raise UserError(f"the state of {name} is in {target.place} already")
    async with runner.opened(source, lock=yes), runner.opened(target, lock=yes):
        source.require_not_moved()
        source.cluster_text()
        if target.read(RECORD) not in (None, source.read(RECORD)) and not _was_here(source, target):
            raise UserError(f"{target.place} has another state of a cluster called {name}")
        if not yes:
            say(f"With --yes, {source.place} moves to {target.place}.")
            return
        backups = await _copy(source, target)
        await source.write(MOVED, f"{destination}\n")
    say(f"The state of {name} and {counted(backups, 'backup')} are now in {target.place}.")
    say(f"Next: moorage cluster update {name} --state {destination} --yes, which sends the backups there.")
    say(
        f"{source.place} is no longer used. It still has the cluster's keys, so delete it once that has worked."
    )


def _was_here(source: ClusterState, target: ClusterState) -> bool:
    """Says whether the target is a place that this very cluster's state has left."""
    ours, theirs = source.record(), target.record()
    return bool(target.read(MOVED) and ours and theirs and ours.uid == theirs.uid)


async def _copy(source: ClusterState, target: ClusterState) -> int:
    """Copies the backups and then the files, reads those back, and returns the number of backups."""
    copied = set(await catalog.backups(target.objects))
    backups = await catalog.backups(source.objects)
    for backup in (each for each in backups if each not in copied):
        with tempfile.NamedTemporaryFile() as file:  # it is encrypted
            await source.objects.download(backup.path, file.file)  # type: ignore[arg-type]
            file.flush()
            await target.objects.upload(backup.path, Path(file.name))

    files = {name: text for name in (LEDGER, RECORD, CLUSTER_FILE) if (text := source.read(name)) is not None}
    for name, text in files.items():
        await target.write(name, text)
    if target.read(MOVED):
        await target.write(MOVED, "")
    await target.refresh()
    if {name: target.read(name) for name in files} != files:
        raise UserError(f"{target.place} does not give back what was written, so {source.place} stays in use")
    return len(backups)
