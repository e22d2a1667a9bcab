"""A server's console log."""

from moorage.engine.engine import Engine
from moorage.model.kinds.nova import SERVER


async def console_log(engine: Engine, server_id: str, lines: int) -> str:
    """Returns the log's last lines as the guest wrote them, or raises a `CloudError`.

    Nova takes the request as a POST, but it changes nothing, so it is no step of a plan.
    """
    body = {"os-getConsoleOutput": {"length": lines}}
    reply = await engine.cloud.write(SERVER.api, "POST", (*SERVER.path, server_id, "action"), body)
    return str(reply.body.get("output") or "")
