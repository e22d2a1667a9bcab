"""Typed calls to the API server. Every failure is a `KubeError`."""

import contextlib
import functools
import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar
from urllib.parse import urlencode

import msgspec

from moorage.clients.kube.errors import Failure, KubeError, refusal
from moorage.clients.kube.objects import Model, Object, ResourceType, T, key_of, segment
from moorage.clients.kube.wire import Connection, Sender
from moorage.support.clock import Clock

PAGE_SIZE = 500

_STDOUT = b"\x01"  # begins the messages of that channel

Json = Mapping[str, Any]  # its values may be structs
D = TypeVar("D")


class WatchEvent(Model, frozen=True):
    """One line of a watch. Its object is decoded later, since that of an ERROR has another shape."""

    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: msgspec.Raw


class _PageMeta(Model, frozen=True):
    resource_version: str
    next: str = msgspec.field(default="", name="continue")


class _Page(Model, frozen=True):
    metadata: _PageMeta
    items: list[msgspec.Raw] | None


class _Served(Model, frozen=True):
    name: str
    kind: str
    namespaced: bool


class _Discovery(Model, frozen=True):
    resources: tuple[_Served, ...] = ()


class Api:
    """Reads and writes Kubernetes objects.

    A write names its target by an object that was read, and never hits a successor with another UID.
    """

    def __init__(
        self,
        connection: Connection,
        clock: Clock,
        *,
        qps: float = 0.0,
        burst: int = 30,
        guard: Callable[[], None] = lambda: None,
    ) -> None:
        """A `qps` of 0 leaves the rate to the server's own fairness. `guard` forbids a write by raising."""
        self._sender = Sender(connection, clock, qps, burst)
        self._guard = guard
        self.observers: list[Callable[[ResourceType[Any], Object], None]] = []  # told of each object returned

    async def get(self, type: ResourceType[T], namespace: str, name: str) -> T:
        return await self._one("get", "GET", type, namespace, name)

    async def fetch(self, type: ResourceType[T], namespace: str, name: str) -> T | None:
        """Returns an object, or None if it does not exist. It lists by name, since OCCM's RBAC cannot get a Service."""
        _require_name(type, namespace, name)
        escaped = re.sub(r"([\\,=])", r"\\\1", name)
        for found in await self.list(type, namespace, fields=f"metadata.name={escaped}"):
            if found.metadata.name == name:
                return self._observed(type, found)
        return None

    async def refresh(self, type: ResourceType[T], target: Object) -> T:
        """Returns the same object as it is now. Raises if it has gone, even if another has its name."""
        current = await self.fetch(type, target.metadata.namespace, target.metadata.name)
        if current is None or current.metadata.uid != target.metadata.uid:
            raise KubeError(Failure.NOT_FOUND, f"{type.kind} {target.key} has been deleted")
        return current

    async def list(
        self, type: ResourceType[T], namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> Sequence[T]:
        """Returns all that match, as of one moment and never from a stale cache."""
        found: list[T] = []
        async for _, items in self.pages(type, namespace, labels, fields):
            found += [decode(item, type.struct) for item in items]
        return found

    async def create(self, type: ResourceType[T], namespace: str, body: Json) -> T:
        whole = {"apiVersion": type.api_version, "kind": type.kind, **body}
        reply = await self._send(f"create {type.plural}", "POST", type.path(namespace), type, whole)
        return decode(reply, type.struct)

    async def replace(self, type: ResourceType[T], target: T) -> T:
        """Writes the whole object, unless it has changed since.

        Fields that the struct lacks are lost: prefer `patch`.
        """
        whole = {"apiVersion": type.api_version, "kind": type.kind, **msgspec.to_builtins(target)}
        return await self._one("update", "PUT", type, target.metadata.namespace, target.metadata.name, whole)

    async def patch(
        self,
        type: ResourceType[T],
        target: Object,
        changes: Json,
        *,
        subresource: str = "",
        strategic: bool = False,
        if_unchanged: bool = False,
    ) -> T:
        """Sends a merge patch, in which None removes a field and a list replaces the whole list.

        A `strategic` one merges lists such as conditions by their key, but only for built-in types.
        """
        meta = target.metadata
        if subresource and type.custom and not if_unchanged:
            # The status of a custom resource ignores the UID, so the version has to stand in for it.
            send = functools.partial(self.patch, type, subresource=subresource, strategic=strategic)
            try:
                return await send(target, changes, if_unchanged=True)
            except KubeError as error:
                if error.meaning is not Failure.CONFLICT:
                    raise
            return await send(await self.refresh(type, target), changes, if_unchanged=True)
        conditions = {"uid": meta.uid} if meta.uid else {}
        if if_unchanged:
            conditions["resourceVersion"] = meta.resource_version
        body = {**changes, "metadata": {**changes.get("metadata", {}), **conditions}}
        format = "strategic-merge-patch+json" if strategic else "merge-patch+json"
        return await self._one("patch", "PATCH", type, meta.namespace, meta.name, body, format, subresource)

    async def delete(self, type: ResourceType[Any], target: Object) -> None:
        """Deletes an object. It succeeds if the object has gone already."""
        meta = target.metadata
        path = _path(type, meta.namespace, meta.name)
        options = {"preconditions": {"uid": meta.uid}}
        try:
            await self._send(f"delete {type.kind} {target.key}", "DELETE", path, type, options)
        except KubeError as error:
            if error.meaning is not Failure.NOT_FOUND:
                raise

    async def post(self, type: ResourceType[Any], target: Object, subresource: str, body: Json) -> None:
        """Creates a subresource, such as a Pod's eviction."""
        path = _below(type, target, subresource)
        await self._send(f"create the {subresource} of {type.kind} {target.key}", "POST", path, type, body)

    async def text(self, type: ResourceType[Any], target: Object, subresource: str, **query: str) -> str:
        """Reads a subresource that is not JSON, such as a Pod's log."""
        path = _below(type, target, subresource)
        path = _with_query(path, query) if query else path
        reply = await self._send(f"get the {subresource} of {type.kind} {target.key}", "GET", path, type)
        return reply.decode(errors="replace")

    async def output(
        self, type: ResourceType[Any], target: Object, container: str, command: Sequence[str]
    ) -> AsyncGenerator[bytes, None]:
        """Runs a command in a Pod's container, and yields its standard output. Its exit code is not known."""
        query = urlencode({"container": container, "command": command, "stdout": "true"}, doseq=True)
        path = f"{_below(type, target, 'exec')}?{query}"
        messages = self._sender.messages(f"run {command[0]} in {target.key}", path, "v4.channel.k8s.io")
        async with contextlib.aclosing(messages):
            async for message in messages:
                if message[:1] == _STDOUT:
                    yield message[1:]

    async def discover(self, api_version: str, kind: str) -> ResourceType[Object]:
        """Returns where the API serves a kind, or raises UNSUPPORTED."""
        group, _, version = api_version.rpartition("/")
        path = f"/apis/{segment(group)}/{segment(version)}" if group else f"/api/{segment(version)}"
        for each in decode(await self.read_path(path), _Discovery).resources:
            if each.kind == kind and "/" not in each.name:
                return ResourceType(group, version, each.name, kind, each.namespaced, Object)
        raise KubeError(Failure.UNSUPPORTED, f"{api_version} has no kind {kind}")

    async def apply(self, type: ResourceType[Any], namespace: str, name: str, document: str) -> None:
        """Has the server merge a YAML or JSON document into an object. It stores nothing if nothing differs."""
        path = f"{_path(type, namespace, name)}?fieldManager=moorage&force=true"
        headers = {**_accept(type), "Content-Type": "application/apply-patch+yaml"}
        action = f"apply {type.kind} {key_of(namespace, name)}"
        await self._sender.send(action, "PATCH", path, headers, document.encode(), self._guard)

    async def read_path(self, path: str) -> bytes:
        """Reads something that is no object."""
        return await self._sender.send(f"get {path}", "GET", path, {}, None, lambda: None)

    async def upload(self, path: str, file: str) -> None:
        """Sends a file's bytes to a path that is no object's."""
        await self._sender.send(f"put {path}", "PUT", path, {}, None, self._guard, file)

    async def pages(
        self, type: ResourceType[Any], namespace: str, labels: str, fields: str
    ) -> AsyncGenerator[tuple[str, Sequence[msgspec.Raw]], None]:
        """Yields the list's version and its undecoded items, page by page."""
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": str(PAGE_SIZE)}
        while True:
            path = _with_query(type.path(namespace), query)
            page = decode(await self._send(f"list {type.plural}", "GET", path, type, many=True), _Page)
            yield page.metadata.resource_version, page.items or ()
            if not page.metadata.next:
                return
            query["continue"] = page.metadata.next

    async def watch(
        self, type: ResourceType[Any], namespace: str, labels: str, fields: str, version: str, seconds: int
    ) -> AsyncGenerator[WatchEvent, None]:
        """Yields the changes after `version`, until the server ends the watch in about `seconds`."""
        query = {"labelSelector": labels, "fieldSelector": fields, "resourceVersion": version}
        query |= {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
        action = f"watch {type.plural}"
        lines = self._sender.lines(action, _with_query(type.path(namespace), query), _accept(type))
        async with contextlib.aclosing(lines):
            async for line in lines:
                change = decode(line, WatchEvent)
                if change.type == "ERROR":
                    raise refusal(action, bytes(change.object))
                yield change

    async def _one(
        self,
        verb: str,
        method: str,
        type: ResourceType[T],
        namespace: str,
        name: str,
        body: object = None,
        format: str = "json",
        subresource: str = "",
    ) -> T:
        path = _path(type, namespace, name) + (f"/{subresource}" if subresource else "")
        action = f"{verb} {type.kind} {key_of(namespace, name)}"
        found = decode(await self._send(action, method, path, type, body, format), type.struct)
        if found.metadata.name != name:
            raise KubeError(Failure.UNAVAILABLE, f"cannot {action}: the reply is not that object")
        return self._observed(type, found)

    async def _send(
        self,
        action: str,
        method: str,
        path: str,
        type: ResourceType[Any],
        body: object = None,
        format: str = "json",
        *,
        many: bool = False,
    ) -> bytes:
        if method == "GET":
            return await self._sender.send(action, method, path, _accept(type, many), None, lambda: None)
        headers = {**_accept(type), "Content-Type": f"application/{format}"}
        return await self._sender.send(action, method, path, headers, msgspec.json.encode(body), self._guard)

    def _observed(self, type: ResourceType[T], found: T) -> T:
        for observer in self.observers:
            observer(type, found)
        return found


def decode(data: bytes | msgspec.Raw, struct: type[D]) -> D:
    try:
        found: D = _decoder(struct).decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        what = struct.__name__.lstrip("_")
        raise KubeError(Failure.UNAVAILABLE, f"the reply is not a readable {what}: {error}") from None
    return found


_decoder: Callable[[type], "msgspec.json.Decoder[Any]"] = functools.cache(msgspec.json.Decoder)


def _require_name(type: ResourceType[Any], namespace: str, name: str) -> None:
    """Refuses an empty name or namespace, with which the path would be that of the whole collection."""
    if not name or (type.namespaced and not namespace):
        raise KubeError(Failure.INVALID, f"a {type.kind} needs a {'namespace' if name else 'name'}")


def _path(type: ResourceType[Any], namespace: str, name: str) -> str:
    _require_name(type, namespace, name)
    return f"{type.path(namespace)}/{segment(name)}"


def _below(type: ResourceType[Any], target: Object, subresource: str) -> str:
    return f"{_path(type, target.metadata.namespace, target.metadata.name)}/{subresource}"


def _accept(type: ResourceType[Any], many: bool = False) -> dict[str, str]:
    if type.struct is not Object:
        return {"Accept": "application/json"}
    shape = "PartialObjectMetadataList" if many else "PartialObjectMetadata"
    return {"Accept": f"application/json;as={shape};g=meta.k8s.io;v=v1,application/json"}


def _with_query(path: str, query: Mapping[str, str]) -> str:
    return f"{path}?{urlencode({name: value for name, value in query.items() if value})}"
