"""Network namespaces that have no name, so that each ends with the last process or file that refers to it."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

CLONE_NEWCGROUP, CLONE_NEWNET = 0x02000000, 0x40000000

_OWN = Path("/proc/thread-self/ns/net")


def system_call(name: str, *arguments: str | int | None) -> None:
    """Calls a function of the C library that Python 3.11 lacks, and raises its error as `os` would."""
    encoded = [os.fsencode(each) if isinstance(each, str) else each for each in arguments]
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*encoded):
        code = ctypes.get_errno()
        raise OSError(code, f"{name}{arguments}: {os.strerror(code)}")


def new_network() -> BinaryIO:
    """Returns a new namespace, which has no link to any other."""
    with _restored():
        system_call("unshare", CLONE_NEWNET)
        return _OWN.open("rb")


def network_of(pid: int) -> BinaryIO:
    """Returns the namespace of a process."""
    return Path(f"/proc/{pid}/ns/net").open("rb")


@contextlib.contextmanager
def entered(network: BinaryIO) -> Iterator[None]:
    """Moves this thread alone into a namespace.

    The sockets, threads and processes that it makes meanwhile stay there.
    """
    with _restored():
        system_call("setns", network.fileno(), CLONE_NEWNET)
        yield


@contextlib.contextmanager
def _restored() -> Iterator[None]:
    with _OWN.open("rb") as before:
        try:
            yield
        finally:
            system_call("setns", before.fileno(), CLONE_NEWNET)
