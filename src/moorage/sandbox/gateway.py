"""The proxy at which the catalog points. It records calls and applies fault rules.

Run in the state folder as `python -m moorage.sandbox.gateway SERVICE=FD ... control=FD`.
"""

import asyncio
import collections
import contextlib
import functools
import socket
import sys
from collections.abc import Mapping
from pathlib import Path

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from moorage.sandbox.faults import FaultRule, RecordedCall
from moorage.sandbox.layout import Layout

KEPT_CALLS = 100_000  # for each project
LARGEST_BODY = 64 * 2**20
HOP_HEADERS = {"connection", "keep-alive", "transfer-encoding", "content-length", "expect"}


class Gateway:
    """Forwards calls to the services, and keeps the record of calls and the fault rules."""

    def __init__(self, services: Mapping[str, str], session: aiohttp.ClientSession) -> None:
        self._services = services
        self._session = session
        self._projects: dict[str, str] = {}  # by token
        self._rules: list[FaultRule] = []
        self._cleared = asyncio.Condition()
        self._calls: dict[str, collections.deque[RecordedCall]] = collections.defaultdict(
            lambda: collections.deque(maxlen=KEPT_CALLS)
        )

    async def proxy(self, service: str, request: web.BaseRequest) -> web.StreamResponse:
        """Answers a client's call to `service`, as the oldest matching rule says or else by forwarding it."""
        body = await request.clone(client_max_size=LARGEST_BODY).read()
        project = self._projects.get(request.headers.get("X-Auth-Token", ""), "")
        rule = next(
            (r for r in self._rules if r.applies(service, request.method, request.path, project)), None
        )
        holding = rule is not None and rule.action == "hold"
        if rule and holding and not rule.effect:
            await self._hold(rule)
            if request.transport is None:  # the client died, so its call never arrives
                return web.Response()

        accepted, reply = False, web.Response()
        if rule is None or rule.effect or holding:
            reply = await self._forward(service, request, body)
            accepted = reply.status < 400
            project = self._learn_project(reply) or project
        if rule and rule.action == "reply":
            reply = web.json_response(rule.body, status=rule.status, headers=rule.headers)
        dropped = rule is not None and rule.action == "drop"

        status, fault = 0 if dropped else reply.status, rule.name if rule else ""
        call = RecordedCall(
            service, request.method, request.path, request.query_string, status, project, accepted, fault
        )
        for key in {"", project}:
            self._calls[key].append(call)
        if rule and holding and rule.effect:
            await self._hold(rule)
        if dropped and request.transport:
            request.transport.abort()
        return reply

    async def _forward(self, service: str, request: web.BaseRequest, body: bytes) -> web.Response:
        # The Host header goes along, so the links that a service writes lead back here.
        url = URL(self._services[service] + request.raw_path, encoded=True)
        try:
            async with self._session.request(
                request.method,
                url,
                headers=_end_to_end(request.headers),
                data=body or None,
                allow_redirects=False,
            ) as reply:
                headers = _end_to_end(reply.headers)
                if request.method == "HEAD" and "Content-Length" in reply.headers:
                    headers.append(("Content-Length", reply.headers["Content-Length"]))
                return web.Response(status=reply.status, headers=headers, body=await reply.read())
        except aiohttp.ClientError as error:
            return web.Response(status=502, text=f"{service} does not answer: {error}")

    def _learn_project(self, reply: web.Response) -> str:
        if reply.status != 201 or "X-Subject-Token" not in reply.headers or not isinstance(reply.body, bytes):
            return ""
        project: str = msgspec.json.decode(reply.body)["token"].get("project", {}).get("id", "")
        self._projects[reply.headers["X-Subject-Token"]] = project
        return project

    async def _hold(self, rule: FaultRule) -> None:
        rule.held += 1
        async with self._cleared:
            await self._cleared.wait_for(lambda: not any(rule is other for other in self._rules))

    async def control(self, request: web.BaseRequest) -> web.StreamResponse:
        """Serves /calls and /rules. GET and DELETE take `project`, without which they concern all."""
        project, name = request.query.get("project", ""), request.query.get("name", "")
        chosen = [rule for rule in self._rules if project in ("", rule.project) and name in ("", rule.name)]
        result: object = None
        match request.method, request.path:
            case "GET", "/calls":
                result = list(self._calls[project])
            case "DELETE", "/calls":
                self._calls[project].clear()
            case "GET", "/rules":
                result = chosen
            case "POST", "/rules":
                self._rules.append(msgspec.json.decode(await request.read(), type=FaultRule))
            case "DELETE", "/rules":
                self._rules = [rule for rule in self._rules if rule not in chosen]
                async with self._cleared:
                    self._cleared.notify_all()
            case _:
                return web.Response(status=404)
        return web.Response(body=msgspec.json.encode(result), content_type="application/json")


def _end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in HOP_HEADERS]


async def serve(services: Mapping[str, str], listeners: Mapping[str, socket.socket]) -> None:
    async with contextlib.AsyncExitStack() as stack:
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )
        gateway = Gateway(services, await stack.enter_async_context(session))
        for name, listener in listeners.items():
            handler = gateway.control if name == "control" else functools.partial(gateway.proxy, name)
            runner = web.ServerRunner(web.Server(handler, access_log=None, max_line_size=65536))
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.SockSite(runner, listener, backlog=512).start()
        await asyncio.Event().wait()


if __name__ == "__main__":
    inherited = dict(argument.split("=") for argument in sys.argv[1:])
    sockets = {name: socket.socket(fileno=int(number)) for name, number in inherited.items()}
    asyncio.run(serve(Layout.load(Path()).direct, sockets))
