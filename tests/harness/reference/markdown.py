"""What the pages share: tables, and the comments in which the source describes a struct's fields."""

import ast
import inspect
import io
import tokenize


def table(heads, rows):
    lines = [f"| {' | '.join(map(str, row))} |\n" for row in (heads, *rows)]
    return "".join([lines[0], "|---" * len(heads) + "|\n", *lines[1:]])


def sentence(text):
    return text and f"{text[0].upper()}{text[1:].removesuffix('.')}."


def comments(struct):
    """Returns the comment of each field that has one, beside it or above it, also of those that are inherited."""
    own = [each for each in reversed(struct.__mro__) if each.__module__.startswith("moorage.")]
    return {name: sentence(text) for each in own for name, text in _own_comments(each)}


def _own_comments(struct):
    source = inspect.getsource(struct)
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    by_line = {each.start[0]: each.string[2:] for each in tokens if each.type == tokenize.COMMENT}
    (definition,) = ast.parse(source).body
    previous_end = definition.lineno
    for statement in definition.body:
        lines, previous_end = range(previous_end + 1, statement.end_lineno + 1), statement.end_lineno
        if isinstance(statement, ast.AnnAssign):
            yield statement.target.id, " ".join(by_line[line] for line in lines if line in by_line)
