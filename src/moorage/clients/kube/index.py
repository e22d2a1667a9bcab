"""Finds the objects of an informer by a value that they hold, without a look at all the others."""

from collections.abc import Callable, Iterable
from typing import Generic

from moorage.clients.kube.objects import T


class Index(Generic[T]):
    """`Informer.index` makes one and keeps it up to date."""

    def __init__(self, values: Callable[[T], Iterable[str]]) -> None:
        """`values` must depend on the object alone. Empty ones are left out."""
        self._values = values
        self._objects: dict[str, dict[str, T]] = {}  # by value, then by key

    def get(self, value: str) -> list[T]:
        """Returns the objects that have this value, sorted by their keys."""
        found = self._objects.get(value, {})
        return [found[key] for key in sorted(found)]

    def update(self, old: T | None, new: T | None) -> None:
        if old:
            for value in set(filter(None, self._values(old))):
                del self._objects[value][old.key]
                if not self._objects[value]:
                    del self._objects[value]
        if new:
            for value in filter(None, self._values(new)):
                self._objects.setdefault(value, {})[new.key] = new
