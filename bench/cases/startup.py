"""`--help`: how long it takes, and which of the large libraries it loads."""

import asyncio
import statistics
import subprocess
import sys
import time

LIBRARIES = ("aiohttp", "cryptography", "grpc", "keystoneauth1", "openstack", "prometheus_client", "requests")
CLIENTS = ("moorage.engine", "moorage.clients.kube", "moorage.clients.openstack")


def imported(*arguments):
    """The cloud and Kubernetes libraries, ours included, that this `moorage` command imports."""
    command = [sys.executable, "-X", "importtime", "-m", "moorage", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in lines}
    return sorted(modules.intersection(LIBRARIES + CLIENTS))


async def show_help(testbed):
    def once():
        began = time.monotonic()
        subprocess.run([*testbed.tool.command, "--help"], capture_output=True, check=True)
        return time.monotonic() - began

    times = [await asyncio.to_thread(once) for _ in range(9)]
    libraries = None if testbed.tool.variable else await asyncio.to_thread(imported, "--help")
    return {"shown": {"seconds": round(statistics.median(times), 3), "libraries": libraries}}
