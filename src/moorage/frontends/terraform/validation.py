"""What is wrong with a configuration. An unknown value passes; Terraform asks again when it is known."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from moorage.frontends.terraform.protocol import ERROR, Message, diagnostic
from moorage.frontends.terraform.schema import NUMBER, OBJECT, Attribute, Attributes, Mode
from moorage.frontends.terraform.values import UNKNOWN, State

Problem = tuple[str, str]
"""The attribute, and a sentence."""

_LARGEST = 2**53  # beyond it JSON's numbers are no longer exact


def problems(attributes: Attributes, config: State, any_of: Sequence[str] = ()) -> Iterator[Problem]:
    """Yields all that is wrong with these arguments, of which one of `any_of` has to be set."""
    if any_of and not any(config[name] for name in any_of):
        yield any_of[0], f"One of {', '.join(any_of)} must be set."
    for attribute in attributes:
        name, value = attribute.name, config[attribute.name]
        if value is None or value is UNKNOWN:
            continue
        if expected := _expectation(attribute, value):
            yield name, f"{name} must be {expected}."
        elif attribute.block:
            for element in [value] if attribute.type == OBJECT else value:
                if isinstance(element, dict):
                    yield from (
                        (name, f"In {name}, {text}") for _, text in problems(attribute.block, element)
                    )
        if not is_set(value):
            continue
        for other in attribute.conflicts.split():
            if is_set(config[other]):
                yield name, f"Only one of {name} and {other} can be set."
        for other in attribute.needs.split():
            if config[other] is None:
                yield name, f"{name} needs {other} as well."


def diagnostics(found: Iterable[Problem]) -> list[Message]:
    return [diagnostic(ERROR, "Invalid argument", text, name) for name, text in found]


def is_set(value: Any) -> bool:
    """Says whether a value is known and not empty."""
    return value is not UNKNOWN and bool(value)


def _expectation(attribute: Attribute, value: Any) -> str:
    if value == "" and attribute.mode is Mode.REQUIRED and attribute.name != "name":
        return "given, and is empty"
    if attribute.block or isinstance(value, dict):
        return ""
    if attribute.single and len(value) > 1:
        return "a list of one"
    for item in value if isinstance(value, list) else [value]:
        if item is None:
            return "free of null elements"
        if item is not UNKNOWN and item != "" and (expected := _item_expectation(attribute, item)):
            return expected if attribute.sensitive else f"{expected}, not {str(item)[:80]!r}"
    return ""


def _item_expectation(attribute: Attribute, value: Any) -> str:
    if attribute.type == NUMBER and not attribute.fraction:
        low, high = attribute.between or (-_LARGEST, _LARGEST)
        # Modules pass on the 0 that stands for "none" in a state.
        none = value == 0 and attribute.mode is Mode.OPTIONAL and not attribute.default
        if not isinstance(value, int) or not (low <= value <= high or none):
            return f"a whole number from {low} to {high}" if attribute.between else "a whole number"
    try:
        normal = attribute.normal(value) if attribute.normal else value
    except ValueError as expected:
        return str(expected)
    choices = attribute.choices.split()
    if choices and str(normal or value) not in choices:
        return f"one of {', '.join(choices)}"
    return ""
