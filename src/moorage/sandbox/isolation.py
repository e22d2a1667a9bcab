"""Keeps a sandbox with machines apart from its host: in a network with no way out, and in a control group."""

import contextlib
import os
import secrets
from collections.abc import Iterator

from moorage.sandbox.folder import Folder
from moorage.sandbox.inside import cgroups, namespaces
from moorage.support.errors import UserError


def require_root() -> None:
    if os.geteuid():
        raise UserError("a sandbox with machines needs root, for its namespaces, mounts and control groups")


@contextlib.contextmanager
def isolated(folder: Folder) -> Iterator[None]:
    """Puts what this thread starts meanwhile into a new network, and into a group that `Folder.stop` empties."""
    before = cgroups.own()
    group = cgroups.below(before, f"moorage-{secrets.token_hex(6)}")
    services = cgroups.below(group, "services")
    # Recorded first, so that a kill at any moment leaves no group that `down` does not know.
    (folder.path / cgroups.RECORD).write_text("".join(f"{each}\n" for each in group))
    cgroups.create(group)
    cgroups.create(services)
    try:
        cgroups.join(services)
        _delegate(before, group)
        cgroups.weigh(services, 4)  # they carry every packet, and etcd's members cannot wait for theirs
        with namespaces.new_network() as network, namespaces.entered(network):
            yield
    finally:
        with contextlib.suppress(OSError):  # cgroup v2 lets nothing back into a group that has delegated
            cgroups.join(before)


def _delegate(*groups: cgroups.Group) -> None:
    try:
        for group in groups:
            cgroups.delegate(group)
    except OSError as error:
        raise UserError(
            f"cannot give the machines their control groups ({error.strerror}). With cgroup v2 the command "
            "must be alone in its own: put `systemd-run --scope --property Delegate=yes` before it"
        ) from error
