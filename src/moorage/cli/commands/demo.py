"""`moorage demo`."""

import sys

from moorage.support.errors import UserError


def command() -> None:
    """Start a sandbox, watch a Service, an Ingress and a Gateway get real load balancers, and stop it again."""
    from moorage.sandbox.demo.walkthrough import run_demo

    if sys.platform != "linux":
        raise UserError("the demo runs only on Linux")
    try:
        run_demo()
    except OSError as error:
        raise UserError(f"the demo could not go on: {error}") from error
