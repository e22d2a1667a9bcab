"""The rules by which the API server refuses an edit of a fixed field.

They stand at the root of the object, where they see whether it is provisioned, and also a field that is removed.
"""

import json
from collections.abc import Sequence

from moorage.frontends.clusterapi.api import schemas
from moorage.frontends.clusterapi.api.describing import RULES, Fixed, Schema
from moorage.frontends.clusterapi.api.schemas import FIXED

_ZEROS = {"string": "", "integer": 0, "boolean": False}


def fix_all_but(spec: Schema, *changeable: str) -> None:
    """Marks all other fields of this spec as fixed."""
    for name, each in spec["properties"].items():
        if name not in changeable:
            each[FIXED] = Fixed()


def enforce(root: Schema, provisioned: str) -> None:
    """Replaces each mark of a fixed field by a rule, which holds while `provisioned` does. With "" there is none."""
    for path, schema in schemas.walk(root):
        fixed = schema.pop(FIXED, None)
        if fixed is None or not provisioned:
            continue
        what = "be added or removed" if fixed.presence_only else "change"
        schema["description"] += f" It cannot {what} after provisioning."
        name = ".".join(path).replace(".*", "[0]")
        rule = {
            "rule": f"!({provisioned}) || {_unchanged(path, schema, fixed)}",
            "message": f"{name} cannot {what} after provisioning",
            "reason": "FieldValueForbidden",
            "fieldPath": ".spec",
        }
        schemas.add_rules(root, {RULES: [rule]})


def _unchanged(path: Sequence[str], schema: Schema, fixed: Fixed) -> str:
    (has_new, new), (has_old, old) = (_access(root, path, schema) for root in ("self", "oldSelf"))
    if fixed.presence_only:
        return f"({has_new}) == ({has_old})"
    if schema["type"] in _ZEROS:
        unset = _ZEROS[schema["type"]] if fixed.unset is None else fixed.unset
        unset = fixed.unset if isinstance(fixed.unset, str) else json.dumps(unset)
        same = f"({has_new} ? {new} : {unset}) == ({has_old} ? {old} : {unset})"
        return f"!({has_old}) || {same}" if fixed.may_be_added else same
    harmless = f" || {fixed.unless.format(new=new, old=old)}" if fixed.unless else ""
    return f"({has_new} && {has_old} ? {new} == {old}{harmless} : ({has_new}) == ({has_old}))"


def _access(root: str, path: Sequence[str], schema: Schema) -> tuple[str, str]:
    """Returns the test whether a field is set and not empty, and its value. Of a list, the first item is meant."""
    tests, value = [], f"{root}.{path[0]}"
    for name in path[1:]:
        tests.append(f"size({value}) > 0" if name == "*" else f"has({value}.{name})")
        value += "[0]" if name == "*" else f".{name}"
    if schema["type"] in ("array", "string"):
        tests.append(f"size({value}) > 0")
    elif schema["type"] == "integer":
        tests.append(f"{value} != 0")
    return " && ".join(tests), value
