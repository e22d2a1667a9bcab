"""Serve the model cloud on loopback. Prints one line of JSON, with the control URL and the project `demo`."""

import argparse
import asyncio
import contextlib
import gc
import json
import sys

from tests.fakes.cloud.profiles import PROFILES
from tests.fakes.cloud.server import serve, until_input_ends


async def run(tied, **settings):
    async with serve(**settings) as cloud:
        print(json.dumps({"control": cloud.control_url, **cloud.control.project()}), flush=True)
        await (until_input_ends(sys.stdin) if tied else asyncio.Event().wait())


parser = argparse.ArgumentParser(prog="python -m tests.fakes.cloud", description=__doc__)
parser.add_argument("--profile", choices=PROFILES, default="amphora")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument(
    "--cycle", type=float, default=2.0, help="seconds that Octavia stays pending after a write"
)
parser.add_argument("--latency", type=float, default=0.02, help="seconds that a call takes")
parser.add_argument("--boot", type=float, default=5.0, help="seconds that a server or volume takes")
parser.add_argument("--log", dest="keep_log", action="store_true", help="keep each call, and not only counts")
parser.add_argument("--tied", action="store_true", help="end when standard input, a pipe, is closed")
gc.set_threshold(100_000, 50, 100)  # with 300,000 members, full collections would show as latency
with contextlib.suppress(KeyboardInterrupt):
    asyncio.run(run(**vars(parser.parse_args())))
