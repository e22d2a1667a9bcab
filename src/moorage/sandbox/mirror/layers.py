"""The two trees that the mirror's images share, so that a machine downloads and unpacks each once."""

import shutil
from pathlib import Path

from moorage.sandbox import debian

PATH = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"

_UNUSED = ("etc/apt", "usr/lib/x86_64-linux-gnu/gconv", "usr/share/perl5", "usr/share/zoneinfo/right", "var")
_ACCOUNTS = {
    "etc/passwd": "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
}


def base(tree: Path) -> None:
    """Fills `tree` with the C library, BusyBox, iproute2 and iptables."""
    _extract(tree, "image-base")
    debian.run("chroot", tree, "/bin/busybox", "--install", "-s", "/bin")
    (tree / "usr/bin/env").symlink_to("/bin/busybox")
    for family in ("iptables", "ip6tables"):
        for action in ("", "-save", "-restore"):
            (tree / f"usr/sbin/{family}{action}").symlink_to("xtables-nft-multi")
    for name in ("root", "run", "var/tmp"):
        (tree / name).mkdir(parents=True, exist_ok=True)
    (tree / "var/tmp").chmod(0o1777)
    (tree / "var/run").symlink_to("/run")
    for name, text in _ACCOUNTS.items():
        (tree / name).write_text(text)


def python(tree: Path) -> None:
    """Fills `tree` with Debian's Python, made to behave like that of the official image."""
    _extract(tree, "image-python")
    (tree / "usr/lib/python3.11/EXTERNALLY-MANAGED").unlink()
    (tree / "usr/local/bin").mkdir(parents=True)
    for name, target in {"python": "python3.11", "python3": "python3.11", "pip": "pip3"}.items():
        (tree / "usr/local/bin" / name).symlink_to(f"/usr/bin/{target}")
    authorities = sorted(tree.glob("usr/share/ca-certificates/mozilla/*.crt"))
    (tree / "etc/ssl/certs/ca-certificates.crt").write_bytes(b"".join(map(Path.read_bytes, authorities)))
    # A Pod that cannot write there would compile these at every start.
    libraries = ("/usr/lib/python3.11", "/usr/lib/python3/dist-packages/pip")
    debian.run("chroot", tree, "/usr/bin/python3.11", "-m", "compileall", "-q", *libraries)


def subtract(tree: Path, below: Path) -> None:
    """Removes the files from `tree` that the layer below has too."""
    for path in list(tree.rglob("*")):
        if path.is_file() and not path.is_symlink() and (below / path.relative_to(tree)).exists():
            path.unlink()


def _extract(tree: Path, name: str) -> None:
    debian.extract(tree, *debian.pinned(name))
    for unused in _UNUSED:
        shutil.rmtree(tree / unused, ignore_errors=True)
    for name in ("hostname", "resolv.conf"):  # mmdebstrap copies the host's
        (tree / "etc" / name).unlink(missing_ok=True)
