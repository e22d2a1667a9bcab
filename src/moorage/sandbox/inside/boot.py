"""The first process of a machine: mounts its disk and what systemd expects, and becomes systemd.

Run in the state folder, in new namespaces, as `python -m inside.boot SERVER-FOLDER CONSOLE`.
"""

import os
import stat
import subprocess
import sys
from pathlib import Path

from . import cgroups
from .namespaces import CLONE_NEWCGROUP, system_call

MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_SHARED = 1, 32, 4096, 16384, 1 << 20
MNT_DETACH = 2

# Each name with the host's device that it stands for. The kubelet insists on a kernel log.
DEVICES = {name: name for name in ("null", "zero", "full", "random", "urandom", "tty")} | {"kmsg": "null"}
# The kubelet insists on these values and `swapoff` must find nothing, so files hide the host's own.
PROC_FILES = {
    "sys/vm/overcommit_memory": "1",
    "sys/vm/panic_on_oom": "0",
    "sys/kernel/panic": "10",
    "sys/kernel/panic_on_oops": "1",
    "sys/kernel/keys/root_maxkeys": "1000000",
    "sys/kernel/keys/root_maxbytes": "25000000",
    "swaps": "Filename\tType\tSize\tUsed\tPriority",
}
# These would act on the kernel that the machines share with their host.
DROPPED_CAPABILITIES = ("sys_module", "sys_time", "sys_rawio", "sys_boot", "syslog")


def mount(kind: str, target: str, options: str | None = None, flags: int = 0) -> None:
    Path(target).mkdir(parents=True, exist_ok=True)
    system_call("mount", kind, target, kind, flags, options)


def bind(source: str, target: str, *, read_only: bool = False) -> None:
    system_call("mount", source, target, None, MS_BIND | MS_REC, None)
    if read_only:
        system_call("mount", None, target, None, MS_BIND | MS_REMOUNT | MS_RDONLY, None)


def mount_devices(console: str) -> None:
    mount("tmpfs", "dev", "mode=755")
    for name, original in DEVICES.items():
        os.mknod(f"dev/{name}", stat.S_IFCHR | 0o666, Path("/dev", original).stat().st_rdev)
    mount("devpts", "dev/pts", "newinstance,ptmxmode=666,gid=5")
    Path("dev/ptmx").symlink_to("pts/ptmx")
    Path("dev/console").touch()
    bind(console, "dev/console")


def mount_proc() -> None:
    """Mounts /proc so that, of the kernel's settings, only those of the machine's own network can be written."""
    mount("proc", "proc")
    bind("proc/sys/net", "proc/sys/net")
    bind("proc/sys", "proc/sys", read_only=True)
    for name, value in PROC_FILES.items():
        if Path("proc", name).exists():
            stand_in = Path("dev", f".{Path(name).name}")
            stand_in.write_text(f"{value}\n")
            bind(str(stand_in), f"proc/{name}")


def mount_sys() -> None:
    """Mounts /sys, with the machine's own control group as the root of each hierarchy."""
    unified, top = cgroups.is_unified(), "sys/fs/cgroup"
    mount("sysfs", "sys", flags=MS_RDONLY)
    if unified:
        mount("cgroup2", top)
        return
    mount("tmpfs", top, "mode=755")
    for controllers in cgroups.memberships():
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        mount("cgroup" if controllers else "cgroup2", f"{top}/{cgroups.mount_name(controllers)}", options)


def main() -> None:
    folder, console = Path(sys.argv[1]), sys.argv[2]
    cgroups.join(cgroups.below(cgroups.recorded(Path()), folder.name))
    system_call("unshare", CLONE_NEWCGROUP)
    os.umask(0)
    # The host's crash loses the sandbox anyway, so nothing waits for the disk.
    subprocess.run(["mount", "-o", "loop,nobarrier", folder / "disk", folder / "root"], check=True)
    os.chdir(folder / "root")
    seed = Path("var/lib/cloud/seed/config_drive")
    seed.mkdir(0o755, parents=True, exist_ok=True)
    bind("../drive", str(seed), read_only=True)
    mount_devices(console)
    mount_proc()
    mount_sys()
    system_call("pivot_root", ".", "mnt")
    system_call("umount2", "/mnt", MNT_DETACH)
    system_call("mount", None, "/", None, MS_SHARED | MS_REC, None)  # the kubelet's mounts reach its Pods
    os.umask(0o022)
    bounding = ",".join(f"-{name}" for name in DROPPED_CAPABILITIES)
    command = ["/usr/bin/setpriv", f"--bounding-set={bounding}", "/sbin/init"]
    os.execve(command[0], command, {"container": "other"})


if __name__ == "__main__":
    main()
