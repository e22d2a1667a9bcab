"""The logs that explain a wait: servers' consoles and Pods' output, made safe to show."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from moorage.clients.kube.api import Api
from moorage.clients.kube.waiting import GaveUp
from moorage.engine.console import console_log
from moorage.engine.engine import Engine
from moorage.frontends.cluster.kube.client import NotRunning
from moorage.frontends.cluster.kube.pods import PODS, Pod
from moorage.model.kind import Row
from moorage.model.refusal import CloudError
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable, shortened

T = TypeVar("T")

FAILED = "moorage: bootstrap failed for good"  # begins the last line of bootstrap.sh

_READ, _SHOWN = 200, 25  # lines; cloud-init goes on printing after the script has ended
_PERIOD, _AT_ONCE = 15, 5  # so many seconds apart, so many consoles are read
_PATIENCE = 20  # seconds for one log

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SECRET = re.compile(
    r"""
    -----BEGIN[A-Z ]*PRIVATE[ ]KEY-----.*?(?:-----END[A-Z ]*-----|\Z)
    | (?<![A-Za-z0-9+/])(?![0-9a-f]+\b)[A-Za-z0-9+/]{60,}=*  # what is left of a key whose first line is cut off
    | (?<![a-z0-9])[a-z0-9]{6}\.[a-z0-9]{16}(?![a-z0-9])  # a join token
    | (?<=Bearer[ ])\S+
    | (?:(?<=secret)|(?<=password))[ ]?=[ ]?\S+
    """,
    re.VERBOSE | re.DOTALL,
)


def excerpt(text: str, secrets: Iterable[str]) -> str:
    """Returns the last lines, indented, without secrets or anything that could act on a terminal."""
    text = _COLOUR.sub("", text)
    for secret in filter(None, secrets):
        text = text.replace(secret, "***")
    lines = [line.rstrip() for line in re.split("[\r\n]", _SECRET.sub("***", text)) if line.strip()]
    return "\n".join(f"  {printable(shortened(line, 500))}" for line in lines[-_SHOWN:]) or "  (empty)"


class Logs:
    """Explains a wait that has failed, with the consoles of servers and the output of Pods."""

    def __init__(self, engine: Engine, servers: Mapping[str, Row], secrets: Sequence[str]) -> None:
        """`servers` are by the names of their Nodes, and may change later."""
        self._engine = engine
        self._servers = servers
        self._secrets = secrets

    async def explaining(
        self, wait: Coroutine[Any, Any, T], api: Api, suspects: Callable[[], Sequence[str]]
    ) -> T:
        """Awaits `wait`, and adds logs to its error.

        Meanwhile it reads the consoles of the `suspects`, and ends early if one says that it will never be a
        Node.
        """
        task, turn = asyncio.create_task(wait), 0
        try:
            while not (await asyncio.wait([task], timeout=_PERIOD))[0]:
                names = suspects()
                for index in range(turn, turn + min(_AT_ONCE, len(names))):
                    await self._raise_if_failed(names[index % len(names)])
                turn += _AT_ONCE
            return task.result()
        except GaveUp as error:
            logs = await self._behind(error, api, suspects())
            raise UserError("\n".join([str(error), *filter(None, logs)])) from None
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _behind(self, error: GaveUp, api: Api, suspects: Sequence[str]) -> list[str]:
        """Returns the logs of what the wait was for, or if the API did not answer, of the first suspect."""
        nodes = suspects[:1] if error.last is None else ()
        logs = []
        if isinstance(error.last, NotRunning):
            nodes = [error.last.node]
            logs = [await self._of_pod(api, pod) for pod in error.last.pods]
        return logs + [await self._of_server(name) for name in nodes if name in self._servers]

    async def _raise_if_failed(self, name: str) -> None:
        with contextlib.suppress(CloudError, TimeoutError):  # some clouds keep consoles from their users
            if name in self._servers and (found := re.search(f"{FAILED}.*", await self._console(name))):
                raise UserError(
                    f"{name} has failed to become a Node, and will not try again. Mend the cause, delete the "
                    "server unless it is a member of etcd, and run the command again; if it is the first control "
                    "plane of a new cluster, delete the cluster and create it again\n"
                    f"{self._quoted(name, found.string[: found.end()])}"
                )

    async def _of_server(self, name: str) -> str:
        try:
            return self._quoted(name, await self._console(name))
        except (CloudError, TimeoutError) as error:
            return f"The console log of {name} cannot be read: {printable(str(error)) or 'no answer'}"

    async def _console(self, name: str) -> str:
        async with asyncio.timeout(_PATIENCE):
            return await console_log(self._engine, self._servers[name]["id"], _READ)

    def _quoted(self, name: str, console: str) -> str:
        return f"The end of the console log of {name}:\n{excerpt(console, self._secrets)}"

    async def _of_pod(self, api: Api, pod: Pod) -> str:
        """Returns the end of a Pod's log, or nothing if its container has never run."""
        container = pod.unready_container.name if pod.unready_container else ""
        with contextlib.suppress(UserError, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                text = await api.text(PODS, pod, "log", container=container, tailLines=str(_READ))
            return f"The end of the log of {printable(pod.key)}:\n{excerpt(text, self._secrets)}"
        return ""
