"""Control groups, which limit a machine's Pods and list every process of a sandbox.

A group here is a list of folders, one in each hierarchy: a host with cgroup v1 has many, and one with v2 has one.
"""

import contextlib
import os
import signal
import time
from collections.abc import Sequence
from pathlib import Path

Group = Sequence[Path]

MOUNTS = Path("/sys/fs/cgroup")
RECORD = "run/cgroups"  # in the state folder: the sandbox's own group, a folder on each line
REMOVAL_TIMEOUT = 60.0


def is_unified() -> bool:
    """Whether the host has cgroup v2 alone."""
    return (MOUNTS / "cgroup.controllers").exists()


def memberships() -> dict[str, str]:
    """Returns this process's path in each hierarchy, by its controllers. Those of cgroup v2 are the empty text."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    return {controllers: path for _, controllers, path in (line.split(":", 2) for line in lines)}


def mount_name(controllers: str) -> str:
    return controllers.removeprefix("name=") or "unified"


def own() -> Group:
    """Returns the group of this process."""
    if is_unified():
        return [MOUNTS / memberships()[""].lstrip("/")]
    folders = (MOUNTS / mount_name(name) / path.lstrip("/") for name, path in memberships().items())
    return [folder for folder in folders if folder.exists()]


def below(group: Group, name: str) -> Group:
    return [folder / name for folder in group]


def recorded(state: Path) -> Group:
    """Returns the group that a state folder names, which is empty without machines."""
    record = state / RECORD
    return [Path(line) for line in record.read_text().splitlines()] if record.exists() else []


def create(group: Group) -> None:
    for folder in group:
        folder.mkdir()
        if (folder / "cpuset.mems").exists() and not is_unified():  # it starts with no CPU and no memory
            for name in ("cpuset.cpus", "cpuset.mems"):
                (folder / name).write_text((folder.parent / name).read_text())


def delegate(group: Group) -> None:
    """Passes a group's controllers to those below it. cgroup v2 allows that only while it has no process."""
    if is_unified():
        [folder] = group
        controllers = (folder / "cgroup.controllers").read_text().split()
        (folder / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))


def weigh(group: Group, times: int) -> None:
    """Gives a group so many times a sibling's share of the processors, when they are all busy."""
    for folder in group:
        for name, usual in (("cpu.shares", 1024), ("cpu.weight", 100)):
            if (folder / name).exists():
                (folder / name).write_text(str(times * usual))


def join(group: Group) -> None:
    """Moves this process into a group."""
    for folder in group:
        (folder / "cgroup.procs").write_text("0")


def remove(group: Group) -> None:
    """Kills every other process in a group and below it, and removes its folders."""
    deadline = time.monotonic() + REMOVAL_TIMEOUT
    while folders := [Path(path) for top in group for path, _, _ in os.walk(top, topdown=False)]:
        if time.monotonic() > deadline:
            raise TimeoutError(f"the processes in {folders[0]} do not stop")
        for folder in folders:
            with contextlib.suppress(OSError):  # it is still in use, or has just gone
                _kill_members(folder)
                folder.rmdir()
        time.sleep(0.05)


def _kill_members(folder: Path) -> None:
    if (freezer := folder / "freezer.state").exists():
        freezer.write_text("THAWED")  # in cgroup v1, a frozen process outlives SIGKILL
    # 0 stands for a process that this one cannot see.
    for pid in set(map(int, (folder / "cgroup.procs").read_text().split())) - {0, os.getpid()}:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
