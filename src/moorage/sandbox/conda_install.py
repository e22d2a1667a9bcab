"""A script that installs conda packages: `conda_install.py CHANNEL PREFIX PACKAGE...`.

It runs in a process of its own, since py-rattler is in the sandbox's cache and not in Moorage's environment.
"""

import asyncio
import os
import sys

import rattler


async def main(channel: str, prefix: str, *packages: str) -> None:
    records = await rattler.solve([channel], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(main(*sys.argv[1:]))
    except Exception as error:  # rattler's exceptions share no base class
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that shuts down in the usual way
