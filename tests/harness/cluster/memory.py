"""An object store in memory and on virtual time, whose lists can lag and whose replies can be lost."""

import asyncio

from moorage.support.errors import UserError


class MemoryStore:
    def __init__(self):
        self.objects = {}
        self.writes = []
        self.listed = None  # the names that lists show, if they lag
        self.loses_replies = False  # so the client's own second try finds the object
        self.overwrites = False
        self.down = False

    async def names(self, folder):
        await self._reach()
        names = self.objects if self.listed is None else self.listed
        return sorted({name.split("/")[1] for name in names if name.startswith(f"{folder}/")})

    async def read(self, name):
        await self._reach()
        return self.objects.get(name)

    async def create(self, name, data):
        await self._reach()
        if name in self.objects and not self.overwrites:
            return False
        await self._write(name, data)
        return not self.loses_replies

    async def upload(self, name, path):
        await self._reach()
        await self._write(name, path.read_bytes())

    async def download(self, name, file):
        file.write(await self.read(name))

    async def delete(self, name):
        await self._reach()
        self.objects.pop(name, None)

    async def _write(self, name, data):
        self.objects[name] = data
        self.writes.append(name)
        await asyncio.sleep(0.01)

    async def _reach(self):
        await asyncio.sleep(0.01)
        if self.down:
            raise UserError("the store does not answer")
