"""Records of started processes, which stay safe to act on after a pid is reused or the machine restarts."""

from pathlib import Path


def identity(pid: int) -> str | None:
    """Returns a text that tells this process from every other with its pid, or None once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    state, threads, started = fields[0], fields[17], fields[19]
    if state == "Z" and threads == "1":
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{started}"


def record(path: Path, pid: int) -> None:
    path.write_text(f"{pid} {identity(pid)}")


def living(path: Path) -> int | None:
    """Returns the recorded pid, provided that it still belongs to the recorded process."""
    try:
        pid, recorded = path.read_text().split()
        return int(pid) if identity(int(pid)) == recorded else None
    except (OSError, ValueError):
        return None
