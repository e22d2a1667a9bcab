"""The two clouds behind one interface, and a client that keeps every answer, good or bad."""

import json
from contextlib import contextmanager
from functools import cached_property, partialmethod

from moorage.sandbox.client import Client
from moorage.support.http import Request
from tests.fakes.cloud import Answer, FakeCloud, Profile
from tests.fakes.cloud.front import SERVICES
from tests.fakes.cloud.transport import NO_FAULT
from tests.harness import samples
from tests.harness.e2e import eventually
from tests.harness.virtual import VirtualClock

VERSIONS = {
    "keystone": "/v3",
    "neutron": "/v2.0",
    "octavia": "/v2/lbaas",
    "barbican": "/v1",
    "nova": "/v2.1",
    "glance": "/v2",
    "cinder": "/v3",
}


def login_body(auth):
    if "password" not in auth:
        credential = {key: auth[f"application_credential_{key}"] for key in ("id", "secret")}
        return {
            "auth": {
                "identity": {"methods": ["application_credential"], "application_credential": credential}
            }
        }
    named = {"name": auth["username"], "domain": {"id": "default"}}
    identity = {"methods": ["password"], "password": {"user": {**named, "password": auth["password"]}}}
    return {"auth": {"identity": identity, "scope": {"project": named}}}


def refused(answer, status, text=""):
    """Asserts the status, and that the body holds `text`."""
    assert answer.status == status, answer.body
    assert text in (answer.body.decode() if isinstance(answer.body, bytes) else json.dumps(answer.body))


class Api:
    """One user's requests, as in `api.neutron("GET /ports")`."""

    def __init__(self, world, auth):
        self.world, self.token = world, ""
        self.login = self.keystone("POST /auth/tokens", login_body(auth))
        self.token = self.login.headers["x-subject-token"]

    def _call(self, service, line, body=None, headers=None):
        method, path = line.split(" ", 1)
        headers = {"X-Auth-Token": self.token, **(headers or {})}
        return self.world.send(service, method, VERSIONS[service] + path, body, headers)

    keystone, neutron, octavia = (
        partialmethod(_call, "keystone"),
        partialmethod(_call, "neutron"),
        partialmethod(_call, "octavia"),
    )
    barbican, glance = partialmethod(_call, "barbican"), partialmethod(_call, "glance")

    def cinder(self, line, body=None, headers=None):
        project = self.login.body["token"]["project"]["id"]
        return self._call("cinder", line.replace(" ", f" /{project}", 1), body, headers)

    def nova(self, line, body=None, version="2.60"):
        return self._call("nova", line, body, {"OpenStack-API-Version": f"compute {version}"})

    def post(self, kind, **fields):
        return self.neutron(f"POST /{kind.replace('_', '-')}s", {kind: fields})

    def make(self, kind, **fields):
        """A new Neutron resource."""
        answer = self.post(kind, **fields)
        assert answer.status == 201, answer.body
        return answer.body[kind]

    def read(self, path):
        """What Octavia has at `path`, without its wrapper."""
        answer = self.octavia(f"GET {path}")
        assert answer.status == 200, answer.body
        return next(value for key, value in answer.body.items() if not key.endswith("_links"))

    def state(self, *paths):
        return [self.read(path)["provisioning_status"] for path in paths]


class ContractWorld:
    """What the model and the real cloud share. `project` has the ids of a project and of its network in either."""

    @cached_property
    def api(self):
        return Api(self, self.auth(self.project))

    @cached_property
    def tree(self):
        return samples.Tree(self)

    @cached_property
    def server(self):
        return samples.Server(self)

    @contextmanager
    def marked(self, kind, id, status):
        """Gives a resource this provisioning status meanwhile."""
        self.mark(kind, id, status)
        try:
            yield
        finally:
            self.mark(kind, id, "ACTIVE")

    @contextmanager
    def quota(self, service, kind, limit):
        """Gives the project this quota meanwhile."""
        self.set_quota(service, kind, limit)
        try:
            yield
        finally:
            self.set_quota(service, kind, -1)


class Model(ContractWorld):
    """The model cloud. Its clock stands still, so work stays pending until `settle`."""

    def __init__(self, *, ovn=False):
        """With `ovn` it is like the sandbox with machines, which has ML2/OVN and both providers."""
        profile = Profile(providers=("amphora", "ovn"), ml2_ovn=True) if ovn else Profile()
        self.cloud, self.ovn = FakeCloud(VirtualClock(), profile), ovn
        self.project = self.cloud.project()
        self.other = Api(self, self.cloud.project("other").auth())
        self.admin = Api(self, self.cloud.admin.auth())
        self.mark, self.fail, self.settle = self.cloud.force, self.cloud.fail, self.cloud.settle

    def send(self, service, method, path, body=None, headers=None):
        base = next(
            self.cloud.front.bases[kind, "public"] for kind, spec in SERVICES.items() if spec[0] == service
        )
        request = Request(
            method, base + path, headers or {}, None if body is None else json.dumps(body).encode()
        )
        return Answer.of(self.cloud.front.answer(self.cloud.front.receive(request, "contract"), NO_FAULT))

    def auth(self, project):
        return project.auth()

    @cached_property
    def blind(self):
        """A client whose credential lacks the reader role."""
        return Api(self, self.project.auth(self.project.credential(blind=True)))

    def set_quota(self, service, kind, limit):
        self.project.set_quota(**{kind: limit})

    @contextmanager
    def kept_pending(self):
        """Keeps what Octavia accepts meanwhile pending, and lets it finish at the end."""
        yield
        self.settle()

    @contextmanager
    def soft_deleting(self):
        self.cloud.soft_delete = True
        try:
            yield
        finally:
            self.cloud.soft_delete = False

    def until(self, check):
        self.settle()
        assert check()


class Real(ContractWorld):
    """The sandbox's real services."""

    until = staticmethod(eventually)

    def __init__(self, sandbox):
        self.sandbox, self.project = sandbox, sandbox.new_project()
        self.ovn = self.project.layout.machines
        self.admin = Api(self, self.project.admin.auth)
        self.mark, self.fail, self.settle = self.project.mark, self.project.fail, self.project.settle

    def send(self, service, method, path, body=None, headers=None):
        reply = Client(self.project.layout.direct[service]).request(method, path, body, headers or {})
        return Answer(
            reply.status, reply.body or None, {name.lower(): value for name, value in reply.headers.items()}
        )

    def auth(self, project):
        return project.auth

    @cached_property
    def other(self):
        return Api(self, self.sandbox.new_project().auth)

    @cached_property
    def blind(self):
        return Api(self, self.project.application_credential(reader=False))

    def set_quota(self, service, kind, limit):
        if service in ("nova", "cinder"):
            call = getattr(self.admin, service)
            answer = call(f"PUT /os-quota-sets/{self.project.id}", {"quota_set": {kind: limit}})
        else:
            quota = {
                kind: limit,
                **({"force": True} if service == "neutron" else {}),
            }  # even below what is used
            answer = getattr(self.admin, service)(f"PUT /quotas/{self.project.id}", {"quota": quota})
        assert answer.status < 300, answer.body

    @contextmanager
    def kept_pending(self):
        self.project.delay(600)
        try:
            yield
        finally:
            self.project.delay(0)
            self.settle()

    @contextmanager
    def soft_deleting(self):
        """Gives this project, and no other, a `reclaim_instance_interval`."""
        switch = self.sandbox.path / f"run/soft-delete-{self.project.id}"
        switch.touch()
        try:
            yield
        finally:
            switch.unlink()
