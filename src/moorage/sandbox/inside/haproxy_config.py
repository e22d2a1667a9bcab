"""Fits the configuration that Octavia writes for an amphora to a process on this machine."""

import ipaddress
from collections.abc import Iterator, Sequence

# These need the amphora's users, files or scripts. Without its script, a PING monitor checks the port.
AMPHORA_ONLY = (
    "user ",
    "log ",
    "stats socket ",
    "server-state-file ",
    "load-server-state-from-file ",
    "external-check",
    "option external-check",
    "insecure-fork-wanted",
    "server prometheus-internal ",
)
MOST_CONNECTIONS = 400  # fits the usual limit of 1024 open files
LOWEST_FREE_PORT = 1024


def shifted(port: int, shift: int) -> int:
    """Returns the port to bind in place of one that is too low for this user."""
    return port + shift if port < LOWEST_FREE_PORT else port


def without_machine(config: str, socket: str) -> str:
    """Returns a configuration that needs none of an amphora's users or files, with the same listeners and members."""

    def lines() -> Iterator[str]:
        for line in config.splitlines():
            match line.split():
                case ["global"]:
                    yield line
                    yield f"    stats socket unix@{socket} mode 600 level admin expose-fd listeners"
                    yield "    nbthread 1"
                    yield "    hard-stop-after 60s"
                case ["maxconn", limit]:
                    yield f"    maxconn {min(int(limit), MOST_CONNECTIONS)}"
                case _ if not line.strip().startswith(AMPHORA_ONLY):
                    yield line

    return "\n".join(lines()) + "\n"


def localise(config: str, socket: str, vip: str, floating: Sequence[str], shift: int) -> str:
    """Returns a configuration that uses loopback addresses only, and answers on the floating ones too."""

    def lines() -> Iterator[str]:
        for line in without_machine(config, socket).splitlines():
            match line.split():
                case ["bind", endpoint, *options]:
                    address, _, port = endpoint.rpartition(":")
                    for each in (address, *floating) if address == vip else (address,):
                        if _is_loopback(each) and each != "127.0.0.1":
                            yield " ".join([f"    bind {each}:{shifted(int(port), shift)}", *options])
                case ["server", _, endpoint, *options]:
                    monitored = [options[options.index("addr") + 1]] if "addr" in options else []
                    if all(map(_is_loopback, [endpoint.rpartition(":")[0], *monitored])):
                        yield line
                case _:
                    yield line

    return "\n".join(lines()) + "\n"


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.IPv4Address(address).is_loopback
    except ValueError:
        return False
