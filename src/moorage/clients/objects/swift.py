"""A Swift container as an object store. Swift is eventually consistent, so each read asks for the newest replica."""

import asyncio
import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from moorage.clients.openstack import urls
from moorage.clients.openstack.cloud import Cloud
from moorage.model.apis import SWIFT, CallOptions
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Content

_NEWEST = {"X-Newest": "true"}
_PAGE = 1000
_PAUSES = (0.5, 1, 2, 4)  # seconds before each repeat of a write


class _Listed(msgspec.Struct):
    name: str = ""
    subdir: str = ""


class SwiftStore:
    """The objects whose names begin with `prefix`. The first write makes the container if need be."""

    def __init__(self, cloud: Cloud, container: str, prefix: str) -> None:
        self._cloud = cloud
        self._container = container
        self._prefix = prefix

    async def names(self, folder: str) -> list[str]:
        prefix = self._prefix + (f"{folder}/" if folder else "")
        query = {"format": "json", "prefix": prefix, "delimiter": "/", "limit": str(_PAGE)}
        found: list[str] = []
        with _unless(Meaning.GONE):
            while True:
                options = CallOptions(query=query, headers=_NEWEST)
                reply = await self._cloud.get_raw(SWIFT, "GET", (self._container,), options)
                page = msgspec.json.decode(reply.content or b"[]", type=list[_Listed])
                found += [each.name or each.subdir for each in page]
                if len(page) < _PAGE:
                    break
                query["marker"] = found[-1]
        return sorted({name.removeprefix(prefix).rstrip("/") for name in found})

    async def read(self, name: str) -> bytes | None:
        with _unless(Meaning.GONE):
            options = CallOptions(headers=_NEWEST)
            return (await self._cloud.get_raw(SWIFT, "GET", self._path(name), options)).content
        return None

    async def create(self, name: str, data: bytes) -> bool:
        with _unless(Meaning.STALE):
            await self._put(name, Content(data, headers={"If-None-Match": "*"}))
            return True
        return False

    async def upload(self, name: str, path: Path) -> None:
        await self._put(name, Content(file=str(path)))

    async def download(self, name: str, file: BinaryIO) -> None:
        url = await self._cloud.endpoint(SWIFT) + urls.target(SWIFT, self._path(name), None)
        await self._cloud.download(url, {**(await self._cloud.token()).headers, **_NEWEST}, file)

    async def delete(self, name: str) -> None:
        with _unless(Meaning.GONE):
            await self._write("DELETE", self._path(name))

    def _path(self, name: str) -> urls.Path:
        return self._container, self._prefix + name

    async def _put(self, name: str, content: Content) -> None:
        with _unless(Meaning.GONE):
            await self._write("PUT", self._path(name), content)
            return
        await self._write("PUT", (self._container,))
        await self._write("PUT", self._path(name), content)

    async def _write(self, method: str, path: urls.Path, content: Content | None = None) -> None:
        """Sends a write, and repeats it after a brief outage. An object's name makes that safe."""
        for pause in itertools.chain(_PAUSES, [None]):
            try:
                await self._cloud.write(SWIFT, method, path, content)
                return
            except CloudError as error:
                if pause is None or error.meaning not in (Meaning.UNAVAILABLE, Meaning.UNKNOWN_RESULT):
                    raise
            await asyncio.sleep(pause)


@contextlib.contextmanager
def _unless(meaning: Meaning) -> Iterator[None]:
    try:
        yield
    except CloudError as error:
        if error.meaning is not meaning:
            raise
