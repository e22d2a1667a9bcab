"""The syntax of cloud.conf, which is that of Go's gcfg and not of Python's configparser.

Errors give a line and never quote it, since any line may hold a password.
"""

import re

from msgspec import Struct

from moorage.support.config.files import INVISIBLE
from moorage.support.errors import UserError

MOST_LINES = 10_000
MOST_QUOTES = 50_000

_NAME = r"[^\W\d_](?:[^\W_]|-)*+"
_REST = r"[ \t]*+(?:[;#][^\n]*+)?(?:\n|\Z)"
_BLANK = re.compile(_REST)
_HEADER = re.compile(rf'[ \t]*+\[[ \t]*+({_NAME})[ \t]*+(?:"((?:[^"\\\n]|\\["\\])++)"[ \t]*+)?\]{_REST}')
_KEY = re.compile(rf"[ \t]*+({_NAME})(?:[ \t]*+(=)[ \t]*+|{_REST})")
_PIECE = re.compile(r'"(?P<quoted>(?:[^"\\\n]|\\.)*+)"|\\(?P<escaped>["\n])|(?P<plain>[^"\\;#\n]++)')
_ESCAPES = {"\\": "\\", '"': '"', "n": "\n", "t": "\t"}
_QUOTING = 'put the value in double quotes, and write \\\\ for a backslash and \\" for a quote'


class Assignment(Struct, frozen=True):
    key: str  # in lower case
    value: str | None  # None for a key without "="
    line: int
    cut_short: bool = False  # a comment begins in the middle of a word, or as the first one
    partly_quoted: bool = False  # quotes were removed from the middle of the value

    def __repr__(self) -> str:
        return f"<Assignment {self.key} on line {self.line}>"


class ParsedSection(Struct, frozen=True):
    name: str  # in lower case
    subsection: str
    line: int
    entries: list[Assignment]


def parse(text: str, source: str) -> list[ParsedSection]:
    """Returns the sections in the order of the file; one that is repeated there is repeated here."""
    if text.count("\n") > MOST_LINES or text.count('"') + text.count("\\") > MOST_QUOTES:
        raise UserError(
            f"{source} has more than {MOST_LINES:,} lines, or {MOST_QUOTES:,} quotes and backslashes"
        )
    return _Parser(text, source).sections()


class _Parser:
    def __init__(self, text: str, source: str) -> None:
        self._text = text
        self._source = source
        self._at = 0
        self._line = 1

    def sections(self) -> list[ParsedSection]:
        sections: list[ParsedSection] = []
        while self._at < len(self._text):
            line = self._line
            if self._take(_BLANK):
                continue
            if header := self._take(_HEADER):
                sections.append(ParsedSection(header[1].lower(), self._unescape(header[2] or ""), line, []))
            elif key := self._take(_KEY):
                if not sections:
                    raise self._error("a key comes before any section, such as [Global]", line)
                name = key[1].lower()
                sections[-1].entries.append(
                    self._entry(name, line) if key[2] else Assignment(name, None, line)
                )
            else:
                raise self._error(_diagnose(self._text[self._at :].partition("\n")[0].strip(" \t")))
        return sections

    def _entry(self, key: str, line: int) -> Assignment:
        parts: list[str] = []
        padding = quoted = 0  # `padding` counts the unquoted blanks at the end so far
        while piece := self._take(_PIECE):
            padding = 0
            if piece["quoted"] is not None:
                quoted += 1
                parts.append(self._unescape(piece["quoted"]))
            elif piece["escaped"]:
                parts.append(piece["escaped"].replace("\n", ""))
            else:
                parts.append(piece["plain"])
                padding = len(parts[-1]) - len(parts[-1].rstrip(" \t"))
        stop = self._text[self._at : self._at + 1]
        if stop == '"':
            raise self._error(f"a double quote is not closed; {_QUOTING}")
        if stop == "\\":
            raise self._error(f"a backslash stands outside quotes; {_QUOTING}")
        before, after = self._text[self._at - 1], self._text[self._at + 1 : self._at + 2]
        self._take(_BLANK)
        value = "".join(parts)
        return Assignment(
            key,
            value[: len(value) - padding],
            line,
            cut_short=stop in (";", "#") and (before not in ' \t"' if parts else bool(after.strip())),
            partly_quoted=quoted > 0 and sum(1 for part in parts if part.strip(" \t")) > 1,
        )

    def _unescape(self, text: str) -> str:
        try:
            return re.sub(r"\\(.)", lambda escape: _ESCAPES[escape[1]], text)
        except KeyError:
            raise self._error("unknown escape in quotes; write \\\\ for a backslash") from None

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
            self._line += found[0].count("\n")
        return found

    def _error(self, problem: str, line: int | None = None) -> UserError:
        return UserError(f"{self._source}, line {line or self._line}: {problem}")


def _diagnose(line: str) -> str:
    """Says what is wrong with a line that cannot be parsed."""
    name = line.partition("=")[0]
    if INVISIBLE.search(name):
        return "the line holds an invisible character, such as a no-break space; type it again"
    if line.startswith("["):
        return 'a section header must look like [Name] or [Name "subsection"], alone on its line'
    if re.match(r"[\w-]+:", line):
        return 'expected "key = value"; this looks like YAML (for clouds.yaml, use --os-cloud)'
    if re.fullmatch(r"[\w-]+[ \t]*", name) and "_" in name:
        return 'a key cannot hold an underscore; write "-" instead'
    return 'expected "key = value", a [Section] or a comment'
