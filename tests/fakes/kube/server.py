"""The model as clients and tests see it: HTTP, access rules, faults, and a synchronous `kubectl`."""

import asyncio
import bisect
import contextlib
import dataclasses
import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import msgspec

from moorage.clients.kube.objects import key_of
from moorage.clients.kube.wire import Connection
from moorage.support.http import Response, Stream, TransportError
from tests.fakes.kube import builders, documents, kinds
from tests.fakes.kube.documents import Refused, copied
from tests.fakes.kube.store import Store
from tests.fakes.kube.watches import Watch
from tests.harness.virtual import EPOCH

URL = "https://kubernetes.invalid"
PATH = re.compile(r"/(?:api|apis/([^/]+))/[^/]+(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(?:/(status))?")
VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}

# The ClusterRole of OCCM's stock manifests.
OCCM_RULES = {
    "leases": {"get", "create", "update"},
    "events": {"create", "patch", "update"},
    "nodes": {"get", "list", "watch", "create", "update", "patch", "delete"},
    "nodes/status": {"patch"},
    "services": {"list", "watch", "patch", "update"},
    "services/status": {"patch"},
    "configmaps": {"get", "list", "watch"},
    "secrets": {"get", "list", "watch"},
}


# What Pod members need besides.
POD_RULES = {"endpointslices": {"list", "watch"}, "pods": {"list", "watch"}, "pods/status": {"patch"}}


class Call(NamedTuple):
    user: str
    verb: str
    resource: str  # "services", or "services/status"
    key: str
    body: object


@dataclasses.dataclass
class Fault:
    verb: str | None
    resource: str | None
    user: str | None
    status: int | None
    after: bool
    times: float


class FakeKube:
    def __init__(self, seed=0):
        """The seed decides the UIDs, so two clusters need different ones."""
        self.store = Store(_now, seed)
        self.calls = []
        self.faults = []
        self.unreachable = set()  # users; "*" for everybody
        self.latency = lambda: 0.0  # drawn twice for each call: before its effect, and after
        self.watch_delay = lambda: 0.0  # drawn for each event; their order is kept
        self.intercept = lambda call, done: None  # runs before and after each call's effect, and may raise
        self.token = "first"
        self._watches = []
        self._applied = {}
        self._pages = {}
        self.apply(builders.service("kubernetes", [443], type="ClusterIP"))

    def connect(self, user="moorage", rules=None):
        """`rules` maps resources to the verbs allowed; None allows everything."""
        client = _Client(self, user, rules)
        return Connection(URL, client, client)

    def install(self, type):
        """A custom resource, with a status subresource."""
        self.store.types.setdefault(type.kind, type)
        self.store.objects.setdefault(type.kind, {})

    def apply(self, manifest):
        """As `kubectl apply`, which keeps what others have written; but a status is written too."""
        kind, meta = manifest["kind"], manifest["metadata"]
        namespace = meta.get("namespace", "default") if self.store.types[kind].namespaced else ""
        key = key_of(namespace, meta["name"])
        if key not in self.store.objects[kind]:
            self.store.create(kind, namespace, manifest)
            self._applied.pop((kind, key), None)
        patch = documents.removals(self._applied.get((kind, key), {}), manifest)
        self._applied[kind, key] = copied(manifest)
        return self.patch(kind, key, patch)

    def patch(self, kind, key, changes):
        """A merge patch of the object and its status."""
        for subresource in ["", "status"] if "status" in changes else [""]:
            if key in self.store.objects[kind] or not subresource:
                self.store.update(
                    kind, key, documents.merged(self.store.read(kind, key), changes), subresource
                )
        return self.get(kind, key)

    def delete(self, kind, key):
        self.store.delete(kind, key)

    def get(self, kind, key):
        return copied(self.store.objects[kind].get(key))

    def list(self, kind):
        return copied(list(self.store.objects[kind].values()))

    def events(self, key=None):
        """The Events about the object with this key, or all, oldest first."""
        return [
            event
            for event in self.list("Event")
            if key in (None, key_of(event["involvedObject"]["namespace"], event["involvedObject"]["name"]))
        ]

    def writes(self):
        """The calls that could change something, other than Leases and Events."""
        quiet = ("get", "list", "watch")
        return [
            each
            for each in self.calls
            if each.verb not in quiet and each.resource not in ("leases", "events")
        ]

    def fail(self, verb=None, resource=None, *, status=500, after=False, times=1, user=None):
        """Matching calls get `status`, or no reply if that is None; with `after`, they have their effect."""
        self.faults.append(Fault(verb, resource, user, status, after, times))

    def lose_reply(self, verb=None, resource=None, **more):
        self.fail(verb, resource, status=None, after=True, **more)

    def has_delivered(self, kind):
        """Says whether a working watch of this kind is open, and has been sent every change."""
        return any(watch.kind == kind and watch.is_current() for watch in self._watches)

    def drop_watches(self):
        for watch in self._watches:
            watch.sever()

    def stall_watches(self):
        """The open watches go silent for good, until their clients give up."""
        for watch in self._watches:
            watch.stalled = True

    def compact(self):
        """From now on a watch or a page from an earlier version gets 410."""
        self.store.version += 1
        self.store.compacted = self.store.version
        self.store.history.clear()
        self._pages.clear()

    def _answer(self, call, kind, namespace, query, headers):
        store, subresource, shape = self.store, call.resource.partition("/")[2], _shape(headers)
        match call.verb:
            case "list":
                return self._page(kind, namespace, query, shape)
            case "watch":
                return Watch(self, kind, _selector(namespace, query), shape)
            case "get":
                return shape(store.read(kind, call.key))
            case "create":
                return shape(store.create(kind, namespace, call.body))
            case "delete":
                return store.delete(kind, call.key, (call.body or {}).get("preconditions", {}).get("uid"))
            case "update":
                return shape(store.update(kind, call.key, call.body, subresource))
        if "apply-patch" in headers["Content-Type"]:
            return shape(self.apply(call.body))
        old, strategic = store.read(kind, call.key), "strategic" in headers["Content-Type"]
        if strategic and store.types[kind] not in kinds.BUILT_IN:
            raise Refused(415, "UnsupportedMediaType", "the body of the request was in an unknown format")
        new = documents.merged(old, call.body, strategic)
        return shape(store.update(kind, call.key, new, subresource))

    def _page(self, kind, namespace, query, shape):
        if "continue" not in query:
            matches = _selector(namespace, query)
            found = {key: each for key, each in self.store.objects[kind].items() if matches(each)}
            version, items = self.store.version, [found[key] for key in sorted(found)]
        elif query["continue"] in self._pages:
            version, items = self._pages[query["continue"]]
        else:
            raise Refused(410, "Expired", "The provided continue parameter is too old")
        meta, limit = {"resourceVersion": str(version)}, int(query.get("limit", len(items)))
        if items[limit:]:
            meta["continue"] = f"page-{len(self.calls)}-{len(self._pages)}"
            self._pages[meta["continue"]] = (version, items[limit:])
        return {"metadata": meta, "items": [shape(each) for each in items[:limit]]}


class _Client:
    """One user's transport and credentials."""

    def __init__(self, server, user, rules):
        self.server, self.user, self.rules = server, user, rules
        self.token = server.token

    async def authorization(self):
        return f"Bearer {self.token}"

    def rejected(self):
        self.token = self.server.token

    async def send(self, request):
        status, answer, _ = await self._exchange(request)
        return Response(status, {}, msgspec.json.encode(answer))

    @contextlib.asynccontextmanager
    async def stream(self, request):
        status, watch, query = await self._exchange(request)
        if status != 200:
            yield Stream(status, {}, _once(msgspec.json.encode(watch)))
            return
        store, version = self.server.store, int(query["resourceVersion"])
        for revision in store.history[bisect.bisect(store.history, version, key=lambda each: each.version) :]:
            watch.hear(revision)
        chunks = watch.chunks(version, int(query["timeoutSeconds"]), request.timeout)
        store.listeners.append(watch.hear)
        self.server._watches.append(watch)
        try:
            yield Stream(200, {}, chunks)
        finally:
            store.listeners.remove(watch.hear)
            self.server._watches.remove(watch)
            await chunks.aclose()

    async def close(self):
        pass

    async def _exchange(self, request):
        server = self.server
        await asyncio.sleep(server.latency())
        if server.unreachable & {"*", self.user}:
            raise TransportError("cannot connect: connection refused", sent=False)
        path, _, text = request.url.removeprefix(URL).partition("?")
        query = dict(parse_qsl(text))
        group, namespace, plural, name, subresource = (
            unquote(each or "") for each in PATH.fullmatch(path).groups()
        )
        verb = VERBS[request.method]
        if verb == "get" and not name:
            verb = "watch" if "watch" in query else "list"
        body = msgspec.json.decode(request.body) if request.body else None
        key = key_of(namespace, body["metadata"]["name"] if verb == "create" else name)
        call = Call(self.user, verb, f"{plural}/{subresource}".rstrip("/"), key, body)
        server.calls.append(call)
        server.intercept(call, False)
        fault = self._fault(call)
        status, answer = 200, None
        try:
            if not fault or fault.after:
                kind = self._admit(call, path, group, plural, request.headers)
                answer = server._answer(call, kind, namespace, query, request.headers)
        except Refused as refused:
            status, answer = refused.code, refused.status
        server.intercept(call, True)
        await asyncio.sleep(server.latency())
        if fault and fault.status is None:
            raise TransportError("the connection broke", sent=True)
        if fault:
            status, answer = fault.status, Refused(fault.status, "", "injected fault").status
        return status, answer, query

    def _fault(self, call):
        for fault in self.server.faults:
            wanted = zip((fault.user, fault.verb, fault.resource), call, strict=False)
            if fault.times > 0 and all(value in (None, actual) for value, actual in wanted):
                fault.times -= 1
                return fault
        return None

    def _admit(self, call, path, group, plural, headers):
        if headers.get("Authorization") != f"Bearer {self.server.token}":
            raise Refused(401, "Unauthorized", "Unauthorized")
        if self.rules is not None and call.verb not in self.rules.get(call.resource, ()):
            raise Refused(
                403, "Forbidden", f'User "{self.user}" cannot {call.verb} resource "{call.resource}"'
            )
        for type in self.server.store.types.values():
            if (type.group, type.plural) == (group, plural) and f"/{type.api_version}/" in path:
                return type.kind
        raise Refused(404, "NotFound", "the server could not find the requested resource")


def _selector(namespace, query):
    return documents.selector(namespace, query.get("labelSelector", ""), query.get("fieldSelector", ""))


def _shape(headers):
    if "PartialObjectMetadata" in headers.get("Accept", ""):
        return lambda found: {"metadata": found["metadata"]}
    return lambda found: found


def _now():
    try:
        return EPOCH + asyncio.get_running_loop().time()
    except RuntimeError:  # a fixture, before the loop starts
        return EPOCH


async def _once(chunk):
    yield chunk
