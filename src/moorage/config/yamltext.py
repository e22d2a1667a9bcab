"""YAML in which every scalar stays the text that was typed: `0123`, `no` and `1e3` are fine passwords."""

import re
from typing import Any, ClassVar

import yaml

from moorage.config.files import INVISIBLE
from moorage.errors import UserError

_MOST_NODES = 50_000


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]
    _nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._count(1)
        return super().compose_node(parent, index)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        self._count(len(node.value))  # merges of merges double at each level

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}

    def _count(self, nodes: int) -> None:
        self._nodes += nodes
        if self._nodes > _MOST_NODES:
            raise RecursionError


_Loader.add_constructor("tag:yaml.org,2002:null", lambda loader, node: "")
for _tag, _words in (("null", ("~", "null", "Null", "NULL")), ("merge", ("<<",))):
    for _word in _words:
        _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"{_word}$"), [_word[0]])


def parse(text: str, source: str) -> Any:
    """Null reads as empty text. Errors give a line and never quote it."""
    try:
        return yaml.load(text, _Loader)
    except RecursionError:
        raise UserError(f"{source} is nested too deeply, or has more than {_MOST_NODES:,} values") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        # The others come from explicit tags, such as `!!int secret`.
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else 0
        advice = "indent with spaces, and put values that hold punctuation in quotes"
        if odd := INVISIBLE.search(text):
            line, advice = text.count("\n", 0, odd.start()) + 1, "remove the no-break space or its like"
        raise UserError(
            f"{source}{f', line {line}' if line else ''}: this is not valid YAML; {advice}"
        ) from None
