"""A series of numbered objects, which are only ever created.

Every store can refuse to create an object that exists, and few can compare and swap. So of two writers that have
seen the same newest number, only one gets the next.
"""

from moorage.clients.objects import ObjectStore

_DIGITS = 10


class NumberedObjects:
    """The objects in one folder, of which the newest `kept` are kept."""

    def __init__(self, objects: ObjectStore, folder: str, kept: int) -> None:
        self._objects = objects
        self._folder = folder
        self._kept = kept

    def name(self, number: int) -> str:
        return f"{self._folder}/{number:0{_DIGITS}}"

    async def newest(self) -> tuple[int, bytes | None]:
        """Returns the highest number and its content, or 0 and None. A list may lag, so it only says where to look."""
        number, data = 0, None
        for listed in reversed(await self._listed()):
            if (data := await self._objects.read(self.name(listed))) is not None:
                number = listed
                break
        while (later := await self._objects.read(self.name(number + 1))) is not None:
            number, data = number + 1, later
        return number, data

    async def append(self, number: int, data: bytes) -> bool:
        """Creates the object with this number, and says whether it is ours. No other writer has the same `data`."""
        name = self.name(number)
        if not (await self._objects.create(name, data) or await self._objects.read(name) == data):
            return False
        if number > self._kept:
            await self._objects.delete(self.name(number - self._kept))
        return True

    async def clear(self, newest: int) -> None:
        """Deletes all, the oldest first, so that a crash never makes an older one the newest."""
        unlisted = range(max(1, newest - self._kept), newest + 1)
        for number in sorted({*await self._listed(), *unlisted}):
            await self._objects.delete(self.name(number))

    async def _listed(self) -> list[int]:
        names = await self._objects.names(self._folder)
        return sorted(int(name) for name in names if len(name) == _DIGITS and name.isdecimal())
