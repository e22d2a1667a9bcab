"""Booleans, numbers and durations as Go programs read them. A ValueError says what was expected."""

import re

FALSE = ("false", "no", "off", "0")
_UNITS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = rf"([0-9]{{1,18}}(?:\.[0-9]{{0,18}})?|\.[0-9]{{1,18}})({'|'.join(_UNITS)})"


def boolean(text: str) -> bool:
    if text.lower() in ("true", "yes", "on", "1"):
        return True
    if text.lower() in FALSE:
        return False
    raise ValueError("true or false")


def whole_number(text: str) -> int:
    found = re.fullmatch(r"\+?(?:([0-9]{1,18})|0[xX]([0-9a-fA-F]{1,15}))", text.strip())
    if not found:
        raise ValueError("a whole number, 0 or more")
    return int(found[1]) if found[1] else int(found[2], 16)


def duration(text: str) -> float:
    """Returns the seconds in a duration such as 1m30s."""
    if not re.fullmatch(rf"\+?(?:0|(?:{_TERM})++)", text):
        raise ValueError("a duration with a unit, such as 500ms, 5s or 1m30s")
    return round(sum((float(number) * _UNITS[unit] for number, unit in re.findall(_TERM, text)), 0.0), 9)
