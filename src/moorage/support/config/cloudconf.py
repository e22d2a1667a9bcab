"""Turns the text of cloud.conf into typed sections, and warns of what is ignored or looks wrong."""

import difflib
import functools
import typing
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from typing import Any

from moorage.support.config import gcfg, sections, values
from moorage.support.config.files import INVISIBLE, is_blank
from moorage.support.config.sections import SECTIONS, CloudConfig
from moorage.support.errors import UserError

_READERS: dict[type, Callable[[str], object]] = {
    str: str,
    bool: values.boolean,
    int: values.whole_number,
    float: values.duration,
}
_SECTION_NAMES = {name.lower(): name for name in SECTIONS}
_ABOVE_ZERO = {"request-timeout", "max-requests", "stuck-after", "poll-interval", "max-poll-interval"}
_USUAL_VALUES = {
    "lb-provider": ("amphora", "amphorav2", "octavia", "ovn", "f5"),
    "container-store": ("barbican", "external"),
    "members": ("auto", "nodes", "pods"),
    "tls-insecure": ("true", "false"),
}
# Ignoring one of these would serve publicly, or in the clear, what was meant to be private.
_PROTECTIVE_KEYS = ("internal-lb", "default-tls-container-ref")
_MAX_WARNINGS = 20
_MAX_GUESSES = 500  # at what an unknown name was meant to be; each costs a comparison with every known one


def parse(text: str, source: str = "cloud.conf") -> CloudConfig:
    """Returns the settings and warnings of a file. `credentials` and `files` are left empty, for `load` to fill."""
    reader = _Reader(source)
    written = gcfg.parse(text, source)
    for section in written:
        reader.read(section)
    found = reader.found
    _refuse_ignored_protection(written, found["LoadBalancer", ""], source)
    # OCCM reads a timeout of 0 as "use the default".
    if timeout := found["Metadata", ""].get("request_timeout"):
        found["Moorage", ""].setdefault("request_timeout", timeout)
    return CloudConfig(
        global_=sections.Global(**found["Global", ""]),
        load_balancer=sections.LoadBalancer(**found["LoadBalancer", ""]),
        load_balancer_classes={
            name: sections.LoadBalancerClass(**keys) for (_, name), keys in found.items() if name
        },
        networking=sections.Networking(**found["Networking", ""]),
        route=sections.Route(**found["Route", ""]),
        metadata=sections.Metadata(**found["Metadata", ""]),
        moorage=sections.Settings(**found["Moorage", ""]),
        warnings=tuple(reader.warnings),
    )


def _refuse_ignored_protection(
    written: Iterable[gcfg.ParsedSection], in_effect: Container[str], source: str
) -> None:
    """Raises if a protective key is asked for but not in effect, because it is misspelt or in the wrong section."""
    unset = [key for key in _PROTECTIVE_KEYS if key.replace("-", "_") not in in_effect]
    for section in written:
        for entry in section.entries:
            if entry.value is not None and (is_blank(entry.value) or entry.value.lower() in values.FALSE):
                continue
            if meant := difflib.get_close_matches(entry.key[:64], unset, n=1, cutoff=0.83):
                raise UserError(
                    f"{source}, line {entry.line}: this looks like {meant[0]}, but would be ignored and leave "
                    f"Services exposed; write {meant[0]} under [LoadBalancer], or remove the line"
                )


@functools.cache
def key_types(section: str) -> dict[str, Any]:
    """Returns the type of each of a section's keys."""
    hints = typing.get_type_hints(SECTIONS[section])
    return {name.replace("_", "-"): hints[name] for name in SECTIONS[section].__struct_fields__}


class _Reader:
    def __init__(self, source: str) -> None:
        self._source = source
        self.found: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
        self.warnings: list[str] = []
        self._guesses = 0

    def read(self, section: gcfg.ParsedSection) -> None:
        name = _SECTION_NAMES.get(section.name)
        if name is None:
            # Other programs keep sections in the same file, so only a near miss is worth a word.
            if near := self._nearest(section.name, _SECTION_NAMES):
                self._warn(section.line, f"the section is ignored; did you mean [{_SECTION_NAMES[near]}]?")
        elif bool(section.subsection) != (name == "LoadBalancerClass"):
            self._warn(section.line, 'the section is ignored; [LoadBalancerClass "NAME"] alone has a name')
        else:
            keys = self.found[name, section.subsection]
            for entry in section.entries:
                if entry.key in key_types(name):
                    self._set(keys, name, entry)
                else:
                    self._unknown(name, entry)

    def _set(self, keys: dict[str, Any], section: str, entry: gcfg.Assignment) -> None:
        kind, attribute = key_types(section)[entry.key], entry.key.replace("-", "_")
        if kind not in _READERS:
            if entry.value is None:
                keys[attribute] = ()
            elif not is_blank(entry.value):  # templates write `key=""` for a list that is not set
                keys[attribute] = (*keys.get(attribute, ()), entry.value)
        else:
            try:
                keys[attribute] = _value(kind, section, entry)
            except ValueError as expected:
                problem = f"{entry.key} must be {expected}"
                raise UserError(f"{self._source}, line {entry.line}: {problem}") from None
        if mistake := _likely_mistake(entry):
            self._warn(entry.line, f"{entry.key} {mistake}")

    def _unknown(self, section: str, entry: gcfg.Assignment) -> None:
        """Warns of an unknown key without repeating it, since it may be the second line of a password."""
        right_sections = [name for name in SECTIONS if entry.key in key_types(name)]
        if right_sections:
            self._warn(
                entry.line, f"{entry.key} is ignored in [{section}]; it belongs in [{right_sections[0]}]"
            )
        elif near := self._nearest(entry.key.replace("project-", "tenant-"), key_types(section)):
            self._warn(entry.line, f"the key is unknown and ignored; did you mean {near}?")
        elif section == "Moorage":
            self._warn(entry.line, "the key is unknown and ignored")

    def _nearest(self, name: str, known: Iterable[str]) -> str:
        self._guesses += 1
        if len(self.warnings) >= _MAX_WARNINGS or self._guesses > _MAX_GUESSES:
            return ""
        return "".join(difflib.get_close_matches(name[:64], list(known), n=1, cutoff=0.85))

    def _warn(self, line: int, text: str) -> None:
        if len(self.warnings) < _MAX_WARNINGS:
            self.warnings.append(f"{self._source}, line {line}: {text}")


def _value(kind: type, section: str, entry: gcfg.Assignment) -> object:
    if entry.value is None:
        if kind is bool:
            return True
        raise ValueError('followed by "=" and a value')
    value = _READERS[kind](entry.value)
    if section == "Moorage" and entry.key in _ABOVE_ZERO and not value:
        raise ValueError("above 0")
    if entry.key == "lb-version" and value not in ("", "v2"):
        raise ValueError("v2 or empty")
    if entry.key == "search-order" and value:
        places = [place.strip() for place in entry.value.split(",")]
        if len(places) > 2 or set(places) - {"configDrive", "metadataService"}:
            raise ValueError("configDrive, metadataService or both, separated by a comma")
    return value


def _likely_mistake(entry: gcfg.Assignment) -> str:
    """Says what looks mistyped in a value, if anything."""
    value = entry.value or ""
    if entry.cut_short:
        return 'looks cut short, since ";" and "#" begin a comment; put the value in double quotes'
    if entry.partly_quoted:
        return 'loses the double quotes inside it; quote the whole value, and write \\" for a quote'
    if len(value) > 1 and value[0] + value[-1] in ("''", "``", "\u201c\u201d", "\u2018\u2019"):
        return "keeps the quotes or backticks around it; only plain double quotes are removed"
    if INVISIBLE.search(value):
        return "holds an invisible character, such as a no-break space"
    if value and value not in _USUAL_VALUES.get(entry.key, (value,)):
        return f"is none of {', '.join(_USUAL_VALUES[entry.key])}"
    return ""
