"""Reads the annotations of a Service or an Ingress, and collects what their user should hear of."""

import contextlib
import ipaddress
import re
from collections.abc import Collection, Mapping
from typing import TypeVar

from moorage.model.outcome import Blocked, Halt, Notice
from moorage.model.reasons import Reason
from moorage.support.config import values

T = TypeVar("T")

_GREATEST = 2**31 - 1
# Helm writes 3600000 as 3.6e+06.
_NUMBER = re.compile(r"[-+]?[0-9]{1,18}(?:\.[0-9]{1,18})?(?:e\+?[0-9]{1,2})?")


def invalid(message: str) -> Halt:
    """Returns the Halt for a setting that its user has to correct."""
    return Halt(Blocked(Reason.INVALID_SETTINGS, message, "Correct it."))


def ip_address(text: str, source: str) -> str:
    """Returns an address in its usual spelling. Raises Halt, naming `source`, if it is none."""
    try:
        return ipaddress.ip_address(text.strip()).compressed
    except ValueError:
        raise invalid(f"{source}: {text[:80]!r} is not an IP address.") from None


class Annotations:
    """Reads one object's annotations.

    A value that cannot be read counts as absent, as it does for the tools that we replace, but is reported.
    """

    def __init__(self, annotations: Mapping[str, str], prefix: str, known: Collection[str]) -> None:
        """`known` holds all the names that mean something after `prefix`."""
        self._prefix = prefix
        self.others = {name: value for name, value in annotations.items() if self._short(name) not in known}
        unknown = [name for name in self.others if name.startswith(prefix)]
        ignored = set(unknown)
        self._annotations = {name: value for name, value in annotations.items() if name not in ignored}
        self.unreadable: set[str] = set()
        self.notices = [
            Notice(Reason.UNKNOWN_ANNOTATION, f"The annotation {name} means nothing, and is ignored.")
            for name in unknown
        ]

    def full(self, name: str) -> str:
        return name if "/" in name else self._prefix + name

    def _short(self, name: str) -> str | None:
        """Returns the name of which this is the `full` form, if there is one."""
        short = name.removeprefix(self._prefix)
        return short if self.full(short) == name else None

    def has(self, name: str) -> bool:
        return self.full(name) in self._annotations

    def text(self, name: str, default: str = "") -> str:
        """Returns a value without the space around it. An empty annotation overrides the default."""
        return self._annotations.get(self.full(name), default).strip()

    def flag(self, name: str, default: bool) -> bool:
        return self.choice(name, {"true": True, "false": False}, default)

    def choice(self, name: str, meanings: Mapping[str, T], default: T) -> T:
        """Returns the meaning of a value. A loose spelling counts too, but is reported and noted as `unreadable`."""
        value = self._annotations.get(self.full(name))
        if value is None or value in meanings:
            return meanings.get(value or "", default)
        loose = value.strip().lower()
        with contextlib.suppress(ValueError):
            loose = str(values.boolean(loose)).lower()
        if loose not in meanings:
            self.ignore(name, f"is not one of {', '.join(meanings)}")
            return default
        # The replaced tools ignore it, so a load balancer that runs may have been made without it.
        self.unreadable.add(name)
        self.notice(
            Reason.ANNOTATION_IGNORED,
            f"{self.full(name)}: {value[:80]!r} counts as {loose} only for what is new. Write exactly {loose}.",
        )
        return meanings[loose]

    def number(self, name: str, default: int, least: int = 0, most: int = _GREATEST) -> int:
        """Returns a whole number, or the default for one that is out of range.

        Octavia would refuse that, and with it every other change to the same listener or monitor.
        """
        if not self.has(name):
            return default
        text = self.text(name)
        if not _NUMBER.fullmatch(text) or not float(text).is_integer():
            self.ignore(name, "is not a whole number")
        elif not least <= float(text) <= most:
            self.ignore(name, f"is not between {least} and {most}")
        else:
            return int(float(text))
        return default

    def listener_setting(self, name: str, default: int, least: int = 0) -> dict[str, int]:
        """Returns a number as the listener's field of that name, or no field for a slip, which changes nothing."""
        value = self.number(name, default, least)
        return {} if name in self.unreadable and self.text(name) else {name.replace("-", "_"): value}

    def items(self, name: str) -> list[str]:
        """Returns the entries of a list that is separated by commas or spaces."""
        return re.findall(r"[^,\s]+", self.text(name))

    def ignore(self, name: str, why: str) -> None:
        self.unreadable.add(name)
        value = self._annotations[self.full(name)][:80]
        self.notice(Reason.ANNOTATION_IGNORED, f"{self.full(name)}: {value!r} {why}, and is ignored.")

    def notice(self, reason: Reason, message: str) -> None:
        self.notices.append(Notice(reason, message))
