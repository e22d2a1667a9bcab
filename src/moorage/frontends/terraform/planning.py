"""From the configuration and the prior state to the planned state.

These are the rules of the SDK that the upstream provider is built on, since states move between the two. Null,
"", 0, false and an empty collection are all one value, and a plan keeps whichever of them the state has.
"""

from typing import Any

from moorage.frontends.terraform.private import Private
from moorage.frontends.terraform.schema import OBJECT, Attribute, Attributes, Empty, Mode
from moorage.frontends.terraform.values import UNKNOWN, State, json_text, known


def plan(attributes: Attributes, config: State, prior: State | None, private: Private) -> State:
    """Returns the planned state. Without `prior`, it is that of a create."""
    planned = {each.name: _planned(each, config[each.name], prior) for each in attributes}
    if prior is not None:
        for each in attributes:
            if (
                each.clearable
                and config[each.name] in ("", [])
                and prior[each.name]
                and _clears(each, private)
            ):
                planned[each.name] = each.zero
        # What an import could not read is new only to the state. An unknown would replace all that depends on it.
        changed = {
            each.name
            for each in attributes
            if planned[each.name] != prior[each.name] and not (private.imported and each.unread)
        }
        for each in attributes:
            if changed & set(each.follows.split()) and _left_to_cloud(each, config[each.name]):
                planned[each.name] = UNKNOWN
    return planned


def configured(attributes: Attributes, config: State) -> dict[str, bool]:
    """Returns `Private.configured` for an apply of this configuration."""
    given = (each.name for each in attributes if each.clearable and config[each.name] is not None)
    return {name: bool(config[name]) for name in given}


def _clears(attribute: Attribute, private: Private) -> bool:
    """Says whether an empty value is to be written over the one that the cloud has."""
    if attribute.empty is Empty.CLEARS:
        return True
    return private.configured.get(attribute.name, attribute.empty is Empty.RESETS)


def _left_to_cloud(attribute: Attribute, value: Any) -> bool:
    empty_list = value == [] and (attribute.is_block or attribute.clearable)
    return attribute.computed and (value is None or value == "" or empty_list)


def _planned(attribute: Attribute, value: Any, prior: State | None) -> Any:
    before: Any = UNKNOWN if prior is None else prior[attribute.name]
    if _left_to_cloud(attribute, value):
        return before
    if value is None:
        value = attribute.default
    if value is UNKNOWN or attribute.type == OBJECT:
        return value
    if attribute.is_block:
        return _elements(attribute, value or [], [] if prior is None else before or [])
    if attribute.recorded and value is not None:
        value = attribute.recorded(value)
    elif isinstance(value, dict):
        value = {key: each for key, each in value.items() if each is not None}
    return before if same(attribute, value, before) else value


def _elements(attribute: Attribute, configured: list[Any], before: list[State]) -> list[Any]:
    inner = attribute.block
    planned: list[Any] = []
    for index, element in enumerate(configured):
        if element is UNKNOWN:
            planned.append(element)
            continue
        candidates = before if attribute.shape == "set" else before[index : index + 1]
        match = next((each for each in candidates if _fits(inner, element, each)), None)
        planned.append(
            match if match and match not in planned else filled(inner, plan(inner, element, None, Private()))
        )
    # A set has no order, but a list that compares equal saves everyone else from knowing that.
    unchanged = len(planned) == len(before) and all(each in before for each in planned)
    return before if unchanged and attribute.shape == "set" else planned


def _fits(attributes: Attributes, config: State, prior: State) -> bool:
    return all(_planned(each, config[each.name], prior) == prior[each.name] for each in attributes)


def filled(attributes: Attributes, element: State) -> State:
    """Returns a block's element with zeros for nulls, so that the plan which `apply` makes again is the same."""
    return {each.name: each.zero if element[each.name] is None else element[each.name] for each in attributes}


def same(attribute: Attribute, one: Any, other: Any) -> bool:
    """Says whether two values mean the same, however they are spelt."""
    return known(one) and known(other) and _normal(attribute, one) == _normal(attribute, other)


def _normal(attribute: Attribute, value: Any) -> Any:
    if not isinstance(value, list):
        return _normal_item(attribute, value)
    items = [json_text(_normal_item(attribute, item)) for item in value]
    if attribute.shape == "set":
        return sorted(set(items)) or None
    return (sorted(items) if attribute.unordered else items) or None


def _normal_item(attribute: Attribute, value: Any) -> Any:
    if value and attribute.block:
        return {each.name: _normal(each, value[each.name]) for each in attribute.block}
    if value and attribute.normal:
        try:
            return attribute.normal(value) or None
        except ValueError:
            return value
    return value or None


def changes(attributes: Attributes, prior: State, planned: State) -> list[Attribute]:
    """Returns the attributes that a user can set, and that the plan changes."""
    return [
        each
        for each in attributes
        if each.mode is not Mode.COMPUTED and not same(each, planned[each.name], prior[each.name])
    ]
