"""One of kOps's objects, from which fields are taken one by one. What is left at the end was not converted."""

from collections.abc import Iterator
from typing import Any

from moorage.support.errors import UserError


class Fields:
    """A mapping of text, lists and further mappings, as `yamltext` gives it. Paths have dots between their keys."""

    def __init__(self, tree: dict[str, Any], title: str, path: str = "") -> None:
        self.title = title  # of the object
        self._tree = tree
        self._path = path

    def has(self, path: str) -> bool:
        holder, key = self._find(path)
        return key in holder

    def text(self, path: str, default: str = "") -> str:
        """Takes a single value."""
        return self._take(path, str, "a single value") or default

    def switch(self, path: str, default: bool = False) -> bool:
        return self.text(path, str(default)).lower() in ("true", "yes", "on")

    def texts(self, path: str) -> list[str]:
        """Takes a list of values."""
        found: list[str] = self._take(path, list, "a list") or []
        if not all(isinstance(each, str) for each in found):
            raise self.error(path, "must be a list of single values")
        return found

    def value(self, path: str) -> Any:
        """Takes a value of any shape."""
        return self._take(path, object, "")

    def mapping(self, path: str) -> dict[str, Any]:
        """Takes a mapping whole."""
        return self._take(path, dict, "a mapping") or {}

    def keys(self, path: str) -> list[str]:
        """Returns a mapping's keys, and takes nothing."""
        holder, key = self._find(path)
        return list(holder[key]) if isinstance(holder.get(key), dict) else []

    def items(self, path: str) -> list["Fields"]:
        """Returns the mappings in a list, from which fields can be taken in turn."""
        holder, key = self._find(path)
        found = holder.get(key) or []
        if not (isinstance(found, list) and all(isinstance(each, dict) for each in found)):
            raise self.error(path, "must be a list of mappings")
        return [Fields(each, self.title, f"{self._path}{path}.") for each in found]

    def put_back(self, path: str, value: object) -> None:
        """Leaves a value that was taken, or a part of it, to be listed as not converted."""
        holder, key = self._find(path)
        holder[key] = value

    def left(self) -> Iterator[str]:
        """Yields the path of each field that has not been taken."""
        return iter(dict.fromkeys(_leaves(self._tree, self._path)))

    def error(self, path: str, problem: str) -> UserError:
        return UserError(f"{self.title}: {self._path}{path} {problem}")

    def _take(self, path: str, type: type, shape: str) -> Any:
        holder, key = self._find(path)
        if (found := holder.pop(key, "")) and not isinstance(found, type):
            raise self.error(path, f"must be {shape}")
        return found

    def _find(self, path: str) -> tuple[dict[str, Any], str]:
        *outer, key = path.split(".")
        holder = self._tree
        for each in outer:
            holder = inner if isinstance(inner := holder.get(each), dict) else {}
        return holder, key


def _leaves(value: Any, prefix: str) -> Iterator[str]:
    if isinstance(value, dict):
        # There, an empty mapping turns something on.
        if not value and prefix.startswith("spec.authentication."):
            yield prefix.removesuffix(".")
        for key, inner in value.items():
            yield from _leaves(inner, f"{prefix}{key}.")
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, prefix)
    elif value:
        yield prefix.removesuffix(".")
