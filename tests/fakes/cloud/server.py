"""The model over HTTP on loopback, in real time, for programs that are not ours or not in this process."""

import asyncio
import socket
from contextlib import ExitStack, asynccontextmanager

import msgspec
from aiohttp import web

from moorage.support.clock import Clock
from moorage.support.http import Request, TransportError
from tests.fakes.cloud import faults
from tests.fakes.cloud.cloud import FakeCloud
from tests.fakes.cloud.front import SERVICES
from tests.fakes.cloud.project import Refused

SILENCE = 3600  # seconds; a client that gets no reply gives up first
SETTINGS = ("cycle", "latency", "rates", "boot", "token_life", "paging", "page_size")
CLOUD_COMMANDS = ("fail", "stall", "release", "settle", "force", "heal", "forget", "expire_tokens", "busy")


@asynccontextmanager
async def serve(profile="amphora", **settings):
    """A `FakeCloud` whose services each have a free port. `cloud.control_url` is its `Control`."""
    with ExitStack() as sockets:
        bound = {
            name: sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
            for name in (*SERVICES, "control")
        }
        origins = {name: f"http://127.0.0.1:{each.getsockname()[1]}" for name, each in bound.items()}
        cloud = FakeCloud(Clock(), profile, origins=origins, **settings)
        cloud.control_url, cloud.control = origins["control"], Control(cloud)

        async def handle(request):
            origin = f"http://127.0.0.1:{request.transport.get_extra_info('sockname')[1]}"
            return await (
                cloud.control.handle(request)
                if origin == cloud.control_url
                else _relay(cloud, origin, request)
            )

        runner = web.ServerRunner(
            web.Server(handle, handler_cancellation=True, access_log=None), shutdown_timeout=0.1
        )
        await runner.setup()
        try:
            for each in bound.values():
                await web.SockSite(runner, each, backlog=1024).start()
            yield cloud
        finally:
            await runner.cleanup()


async def _relay(cloud, origin, request):
    client = request.headers.get("User-Agent", "").partition("/")[0]
    sent = Request(
        request.method, origin + request.raw_path, request.headers, await request.content.read(), SILENCE
    )
    try:
        response = await cloud.transport(client).send(sent)
    except TransportError:
        request.transport.abort()
        return web.Response()
    return web.Response(status=response.status, headers=response.headers, body=response.body)


class Control:
    """`POST /NAME` calls that method, or one of `CLOUD_COMMANDS`, with a JSON object of arguments."""

    def __init__(self, cloud):
        self.cloud = cloud
        self.projects = {}

    async def handle(self, request):
        name, body = request.path.strip("/"), await request.content.read()
        if name not in CLOUD_COMMANDS and (
            name.startswith("_") or name == "handle" or name not in vars(Control)
        ):
            return web.json_response({"error": f"there is no command {name}"}, status=404)
        try:
            result = getattr(self.cloud if name in CLOUD_COMMANDS else self, name)(
                **msgspec.json.decode(body or b"{}")
            )
        except (Refused, LookupError, TypeError, ValueError, msgspec.DecodeError) as error:
            return web.json_response({"error": repr(error)}, status=400)
        return web.Response(body=msgspec.json.encode(result), content_type="application/json")

    def project(self, name="demo", **options):
        """Describes the project, and makes it the first time."""
        if name not in self.projects:
            self.projects[name] = self.cloud.project(name, **options)
        project = self.projects[name]
        facts = ("id", "name", "network_id", "subnet_id", "router_id", "external_network_id")
        files = {
            "auth": project.auth(),
            "cloud_conf": project.cloud_conf(),
            "clouds_yaml": project.clouds_yaml(),
        }
        return {**{fact: getattr(project, fact) for fact in facts}, **files}

    def create(self, kind, each, parent=None, project="demo"):
        """Makes one resource for `each` object of fields."""
        return [self.projects[project].create(kind, parent, **fields) for fields in each]

    def delete(self, kind, id, project="demo"):
        self.projects[project].delete(kind, id)

    def rows(self, kind, **fields):
        return self.cloud.rows(kind, **fields)

    def members(self):
        """The distinct lists of addresses that pools have."""
        pools = self.cloud.rows("pool")
        return list({tuple(sorted(row["address"] for row in pool.below("member"))) for pool in pools})

    def members_made(self):
        return self.cloud.store.inserted["member"]

    def counts(self):
        cloud = self.cloud
        return {
            "calls": cloud.counts.total(),
            "writes": sum(
                n
                for (method, service), n in cloud.counts.items()
                if method != "GET" and service != "identity"
            ),
            "cycles": cloud.cycle_count(),
            "busy": cloud.busy(),
            "errors": [repr(error) for error in cloud.errors],
        }

    def calls(self):
        return [(call.service, call.method, call.path) for call in self.cloud.log]

    def inject(self, fault, arguments=None, **match):
        self.cloud.inject(faults.BY_NAME[fault](**arguments or {}), **match)

    def set(self, **settings):
        for name, value in settings.items():
            if name not in SETTINGS:
                raise ValueError(f"the settings are: {', '.join(SETTINGS)}")
            setattr(self.cloud, name, value)


async def until_input_ends(stream):
    """A model that a benchmark started must not outlive it."""
    reader = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), stream)
    await reader.read()
