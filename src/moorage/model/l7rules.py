"""Hosts, paths and headers as L7 rules, and back. Whatever a user has typed is matched as text."""

import re
import string
from collections.abc import Collection, Iterable
from enum import StrEnum

from moorage.model.balancer import Rule

_VALUE_LIMIT = 255
_PLAIN = frozenset(string.ascii_letters + string.digits + "/_-%")
_ONE_LABEL = r"[^.]+\."
_ANY_LABELS = r".+\."
_ANY_PORT = "(:[0-9]+)?$"
_ELEMENT_END = "(/|$)"
_TOKEN = re.compile(r"\\x([0-9a-f]{2})|\\(\.)|\[(.).\]|(.)")
_SKIP = re.compile(r"\.\{(\d+)\}")
_OURS = re.compile(
    rf"\^(?:{re.escape(_ONE_LABEL)}|{re.escape(_ANY_LABELS)})?(?:{_SKIP.pattern})?"
    r"(?:[A-Za-z0-9/_%-]|\\x[0-9a-f]{2}|\\\.|\[[A-F][a-f]\])*"
    rf"(?:{re.escape(_ANY_PORT)}|{re.escape(_ELEMENT_END)}|\$)?"
)


class PathType(StrEnum):
    """How a path matches, the most specific first. The values are those of an Ingress."""

    EXACT = "Exact"
    PREFIX = "Prefix"  # by path element, so /foo takes /foo/bar and not /foobar
    TEXT = "ImplementationSpecific"  # a plain prefix of the text


def is_wildcard(host: str) -> bool:
    return host.startswith("*.")


def wildcard_of(host: str) -> str:
    """Returns the wildcard that stands for a host."""
    return f"*.{host.partition('.')[2]}"


def covers(pattern: str, host: str) -> bool:
    """Says whether every request for `host`, which may be a wildcard too, is one for `pattern`. Empty is any."""
    return pattern in ("", host, wildcard_of(host))


def host_rules(host: str, *, any_depth: bool = False) -> tuple[Rule, ...]:
    """A wildcard stands for one label, or with `any_depth` for one or more."""
    if not host:
        return ()
    start, name = (_ANY_LABELS if any_depth else _ONE_LABEL, host[2:]) if is_wildcard(host) else ("", host)
    return _anchored("HOST_NAME", start, map(_literal, name), _ANY_PORT)


def path_rules(path: str, type: PathType) -> tuple[Rule, ...]:
    if not path:
        return ()
    end = {PathType.EXACT: "$", PathType.PREFIX: "" if path == "/" else _ELEMENT_END}.get(type, "")
    return _anchored("PATH", "", _path_tokens(path), end)


def header_rule(name: str, value: str) -> Rule | None:
    """Returns the rule for a header with this value, or None if there can be none.

    HAProxy compares each of a header's items, so a value with a comma would never match.
    """
    pattern = f"^{literal(value)}$"
    possible = "," not in value and len(pattern) <= _VALUE_LIMIT
    return Rule("HEADER", "REGEX", pattern, key=name) if possible else None


def literal(text: str) -> str:
    """Returns a regular expression for this text. It holds no space, quote or other sign of HAProxy's."""
    return "".join(map(_literal, text))


def parsed(rules: Collection[Rule]) -> tuple[str, str, PathType] | None:
    """Returns the host, path and type for which these are the rules, or None if there are none such."""
    name, wild, _ = _text_of((each.value for each in rules if each.type == "HOST_NAME"), (_ANY_PORT,))
    path, _, end = _text_of((each.value for each in rules if each.type == "PATH"), (_ELEMENT_END, "$"))
    host = f"*.{name}" if wild else name
    plain = PathType.TEXT if len(path) > 1 else PathType.PREFIX
    type = {"$": PathType.EXACT, _ELEMENT_END: PathType.PREFIX}.get(end, plain)
    return (
        (host, path, type) if rules and set(rules) == {*host_rules(host), *path_rules(path, type)} else None
    )


def described(rules: Collection[Rule]) -> str:
    """Returns what a policy with these rules matches, for people: `shop.example/api with x-version: 2`."""
    plain = [each for each in rules if not each.invert]
    host = _as_text([each for each in plain if each.type == "HOST_NAME"])
    path = _as_text([each for each in plain if each.type == "PATH"])
    others = (each for each in sorted(plain) if each.type not in ("HOST_NAME", "PATH"))
    conditions = " and ".join(f"{each.key or each.type.lower()}: {_as_text([each])}" for each in others)
    exceptions = " and ".join(_as_text([each]) for each in sorted(rules) if each.invert)
    words = (
        host + path or "any request",
        conditions and f"with {conditions}",
        exceptions and f"but {exceptions}",
    )
    return " ".join(filter(None, words)) if rules else "no request"


def _as_text(rules: Collection[Rule]) -> str:
    """Returns the text that the rules of one type match together. Somebody else's pattern stays as it is."""
    if not all(each.compare_type == "REGEX" and _OURS.fullmatch(each.value) for each in rules):
        return " and ".join(each.value for each in rules)
    values = (each.value.replace(f"^{_ANY_LABELS}", f"^{_ONE_LABEL}", 1) for each in rules)
    text, wild, end = _text_of(values, (_ANY_PORT, _ELEMENT_END, "$"))
    exact = end == "$" and all(each.type == "PATH" for each in rules)
    return "*." * wild + text.encode("latin-1").decode(errors="replace") + " (exact)" * exact


def _literal(char: str) -> str:
    """Returns a regular expression for one character, with punctuation in hexadecimal.

    Octavia escapes neither quotes nor `#` in HAProxy's configuration.
    """
    if char in _PLAIN:
        return char
    return r"\." if char == "." else "".join(rf"\x{byte:02x}" for byte in char.encode())


def _path_tokens(path: str) -> list[str]:
    """Returns a regular expression for each character. Clients disagree on the case of a percent escape."""
    return [
        f"[{char.upper()}{char.lower()}]"
        if char in "ABCDEFabcdef" and "%" in path[max(0, index - 2) : index]
        else _literal(char)
        for index, char in enumerate(path)
    ]


def _anchored(type: str, start: str, tokens: Iterable[str], end: str) -> tuple[Rule, ...]:
    """Returns rules that together match `start`, one character for each token, and `end`.

    A value has a limited length, so a long one goes on in a further rule, which skips what is already matched.
    """
    values = [f"^{start}"]
    for index, token in enumerate(tokens):
        if len(values[-1]) + len(token) + len(end) > _VALUE_LIMIT:
            values.append(f"^{start}.{{{index}}}")
        values[-1] += token
    values[-1] += end
    return tuple(Rule(type, "REGEX", value) for value in values)


def _text_of(values: Iterable[str], ends: tuple[str, ...]) -> tuple[str, bool, str]:
    """Undoes `_anchored`. Returns the text, whether any label precedes it, and the one of `ends` that follows it."""
    pieces, wild = {}, False
    for value in values:
        wild = value.startswith(f"^{_ONE_LABEL}")
        rest = value.removeprefix("^").removeprefix(_ONE_LABEL)
        skip = _SKIP.match(rest)
        pieces[int(skip[1]) if skip else 0] = rest[skip.end() :] if skip else rest
    whole = "".join(pieces[index] for index in sorted(pieces))
    end = next((each for each in ends if whole.endswith(each)), "")
    return _TOKEN.sub(_character, whole.removesuffix(end)), wild, end


def _character(token: re.Match[str]) -> str:
    code, *others = token.groups("")
    return chr(int(code, 16)) if code else "".join(others)
