"""A transport that is a working Keystone, and leaves every other reply to the test."""

import asyncio
import json
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest

from moorage.clients.openstack.cloud import connect
from moorage.model.refusal import CloudError
from moorage.support.config import Credentials, Settings
from moorage.support.http import Response
from tests.harness.virtual import VirtualClock

AUTH = {"auth_url": "https://id.test/v3", "username": "ann", "password": "s3cret", "project_name": "shop"}
CATALOG = [
    ("network", "public", "One", "https://net.test"),
    ("load-balancer", "public", "One", "https://lb.test"),
    ("key-manager", "public", "One", "https://keys.test"),
    ("compute", "public", "One", "https://nova.test/v2.1"),
    ("image", "public", "One", "https://images.test"),
]


def reply(status=200, body=None, **headers):
    raw = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    return Response(status, {name.replace("_", "-"): value for name, value in headers.items()}, raw)


def neutron(status, kind, message="no"):
    return reply(status, {"NeutronError": {"type": kind, "message": message, "detail": ""}})


def octavia(status, text):
    return reply(status, {"faultcode": "Client", "faultstring": text, "debuginfo": None})


def keystone(status, message="The request you have made requires authentication."):
    return reply(status, {"error": {"code": status, "title": "Error", "message": message}})


def query_of(request):
    return parse_qs(urlsplit(request.url).query)


async def failure(awaitable):
    with pytest.raises(CloudError) as caught:
        await awaitable
    return caught.value


class Scripted:
    """Each answer is a reply, an exception, or a function of the request. The last one repeats."""

    def __init__(self, *answers, catalog=CATALOG, latency=0.01):
        self.answers = list(answers)
        self.catalog = catalog
        self.latency = latency
        self.clock = VirtualClock()
        self.lifetime = 3600
        self.skew = 0
        self.project = "p1"
        self.login_answer = None
        self.logins, self.requests, self.times = [], [], []
        self.in_flight = self.most_in_flight = 0

    def connect(self, auth=AUTH, settings=None, metrics=None, **options):
        return connect(Credentials.of(auth, **options), settings or Settings(), self.clock, metrics, self)

    @property
    def urls(self):
        return [request.url for request in self.requests]

    async def send(self, request):
        if request.url.endswith("/auth/tokens"):
            self.logins.append(request)
            await asyncio.sleep(self.latency)
            answer = self.login_answer or self._token()
        else:
            self.requests.append(request)
            self.times.append(self.clock.monotonic())
            answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            try:
                await asyncio.sleep(self.latency)
                answer = answer(request) if callable(answer) else answer
            finally:
                self.in_flight -= 1
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def close(self):
        pass

    def _token(self):
        def stamp(offset):
            return datetime.fromtimestamp(self.clock.now() + self.skew + offset, UTC).isoformat()

        token = {
            "issued_at": stamp(0),
            "expires_at": stamp(self.lifetime),
            "user": {"id": "u1"},
            "project": self.project and {"id": self.project, "name": "shop"},
            "roles": [{"name": "member"}, {"name": "reader"}],
            "catalog": [
                {"type": kind, "endpoints": [{"interface": interface, "region_id": region, "url": url}]}
                for kind, interface, region, url in self.catalog
            ],
        }
        return reply(201, {"token": token}, x_subject_token=f"token-{len(self.logins)}")
