"""YAML in which every scalar stays the text that was typed: `0123`, `no` and `1e3` are fine passwords.

Its cost is bounded. libyaml parses, and the tree is composed here, where values are counted as they arrive and
deep nesting cannot overflow the C stack.
"""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

import yaml
from yaml.composer import Composer

from moorage.support.config.files import INVISIBLE
from moorage.support.errors import UserError

MOST_VALUES = 50_000
MOST_REPEATED = 4 * 2**20  # characters that aliases may add to the text
_MOST_DIRECTIVES = 1000  # libyaml compares each with all before it
_TAG = "tag:yaml.org,2002:"
_NULLS = ("~", "null", "Null", "NULL")
_BOOLEANS = ("true", "false", "yes", "no", "on", "off")


class _Loader(yaml.CSafeLoader, Composer):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]
    get_single_node = Composer.get_single_node  # in place of libyaml's

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)
        self._values = self._characters = 0
        self._most_characters = len(text) + MOST_REPEATED
        self._sizes: dict[yaml.Node, int] = {}  # in characters, of the nodes that are complete

    def compose_node(self, parent: Any, index: Any) -> Any:
        before = self._characters
        node = super().compose_node(parent, index)
        assert node
        own = len(node.value) + 1 if isinstance(node, yaml.ScalarNode) else 1
        self._count(1, self._sizes.get(node, own))
        self._sizes.setdefault(node, self._characters - before)
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        self._count(len(node.value), 0)  # merges of merges double at each level

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        found = super().construct_mapping(node, deep)
        return {str(key): value for key, value in found.items() if value is not None}

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        """Reads a value that is tagged as a number. One in base 60 would take quadratic time."""
        if len(node.value) > 100:
            raise ValueError
        return yaml.SafeLoader.yaml_constructors[node.tag](self, node)

    def _count(self, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MOST_VALUES or self._characters > self._most_characters:
            raise RecursionError


def _resolve(loader: type[_Loader], tag: str, *words: str) -> None:
    for word in words:
        loader.add_implicit_resolver(_TAG + tag, re.compile(f"{word}$"), [word[:1]])


_Loader.add_constructor(f"{_TAG}null", lambda loader, node: "")
_Loader.add_constructor(f"{_TAG}int", _Loader.construct_number)
_Loader.add_constructor(f"{_TAG}float", _Loader.construct_number)
_resolve(_Loader, "null", *_NULLS)
_resolve(_Loader, "merge", "<<")


class _TypedLoader(_Loader):
    pass


_TypedLoader.add_constructor(f"{_TAG}null", lambda loader, node: None)
_resolve(_TypedLoader, "null", "")
_resolve(_TypedLoader, "bool", *(form for word in _BOOLEANS for form in (word, word.title(), word.upper())))


def parse(text: str, source: str, *, typed: bool = False, lines_before: int = 0) -> Any:
    """Returns a document whose scalars are all text, with null as empty text. Errors give a line and never quote it.

    With `typed`, booleans are booleans, and a key whose value is null is left out.
    """
    if text.count("%TAG") > _MOST_DIRECTIVES:
        raise UserError(f"{source} has more than {_MOST_DIRECTIVES:,} %TAG directives")
    try:
        return yaml.load(text, _TypedLoader if typed else _Loader)
    except RecursionError:
        raise _too_much(source) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        if getattr(error, "problem", None) == "exceeded maximum nesting depth":  # some builds of libyaml
            raise _too_much(source) from None
        # The others come from explicit tags, such as `!!int secret`.
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else 0
        advice = "indent with spaces, and put values that hold punctuation in quotes"
        if odd := INVISIBLE.search(text):
            line, advice = text.count("\n", 0, odd.start()) + 1, "remove the no-break space or its like"
        raise UserError(
            f"{source}{f', line {lines_before + line}' if line else ''}: this is not valid YAML; {advice}"
        ) from None


def documents(text: str) -> Iterator[tuple[int, str]]:
    """Yields each document of a stream that is more than comments, with the number of lines before it."""
    before = 0
    for part in re.split(r"^(?=---(?:\s|$))", text, flags=re.MULTILINE):
        if re.search(r"^[ \t]*[^#\s]", part.removeprefix("---"), re.MULTILINE):
            yield before, part
        before += part.count("\n")


class BlockDumper(yaml.CSafeDumper):
    """Writes text of several lines as a block, which people can read."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return yaml.ScalarNode(tag, value, style="|" if "\n" in value else style)


def _too_much(source: str) -> UserError:
    return UserError(f"{source} is nested too deeply, or has more than {MOST_VALUES:,} values")
