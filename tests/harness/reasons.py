"""Every reason that a user can be shown, read from the source."""

import ast
import re

from tests import ROOT

# The calls whose first argument is a reason, by the name of what is called.
_FIRST = {"Blocked", "Waiting", "Notice", "block", "wait", "notice", "_notice", "blocked", "waiting"}
_WORD = re.compile(r"(?:[A-Z][a-zA-Z0-9]*[a-z][a-zA-Z0-9]*)")


def in_source():
    """{reason: "path:line" of a place that gives it}"""
    found = {}
    for path in sorted((ROOT / "src" / "moorage").rglob("*.py")):
        if "sandbox" in path.parts:
            continue
        text = path.read_text()
        if not re.search("Blocked|Waiting|Notice|draft|notice|recorder|EventNames", text):
            continue
        tree = ast.parse(text)
        assigned = {
            target.id: node.value
            for node in ast.walk(tree)
            if isinstance(node, ast.Assign)
            for target in node.targets
            if isinstance(target, ast.Name)
        }
        for expression in _reasons(tree):
            for word in _words(expression, assigned):
                found.setdefault(word, f"{path.relative_to(ROOT)}:{expression.lineno}")
    return found


def _reasons(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            if name in _FIRST:
                yield from node.args[:1]
            elif name == "warning" and "recorder" in ast.unparse(node.func):
                yield from node.args[2:3]
            elif name == "EventNames":
                yield from (each.value for each in node.keywords if each.arg == "failed")
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in ("_WAITING", "_BLOCKED"):
            yield from (getattr(each, "elts", [each])[0] for each in node.value.values)
        elif isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == "failed" and node.value:
            yield node.value


def _words(expression, assigned):
    if isinstance(expression, ast.IfExp):
        yield from _words(expression.body, assigned)
        yield from _words(expression.orelse, assigned)
    elif isinstance(expression, ast.Name) and expression.id in assigned:
        rest = {name: value for name, value in assigned.items() if name != expression.id}
        yield from _words(assigned[expression.id], rest)
    elif isinstance(expression, ast.Constant) and _WORD.fullmatch(str(expression.value)):
        yield expression.value
