"""Patches and selectors over plain JSON values. Nothing here changes its arguments."""

import re

import msgspec

MERGE_KEYS = {"conditions": "type", "addresses": "type", "ownerReferences": "uid", "ports": "port"}


class Refused(Exception):
    """Becomes a Status reply."""

    def __init__(self, code, reason, message, name="", field=None):
        super().__init__(message)
        self.code = code
        details = {"name": name} | ({"causes": [{"field": field}]} if field else {})
        self.status = {
            "kind": "Status",
            "code": code,
            "reason": reason,
            "message": message,
            "details": details,
        }


def invalid(field, problem):
    return Refused(422, "Invalid", f"{field}: {problem}", field=field)


def copied(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def merged(old, patch, strategic=False):
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        elif strategic and isinstance(value, list):
            new[key] = _merged_list(key, new.get(key, []), value)
        else:
            new[key] = merged(new.get(key), value, strategic)
    return new


def _merged_list(name, old, patch):
    if name == "finalizers":
        return list(dict.fromkeys([*patch, *old]))
    if name not in MERGE_KEYS or {"$patch": "replace"} in patch:
        return [each for each in patch if each != {"$patch": "replace"}]
    key = MERGE_KEYS[name]
    entries = {each[key]: each for each in old}
    for each in patch:
        if each.get("$patch") == "delete":
            entries.pop(each[key], None)
        else:
            entries[each[key]] = merged(entries.get(each[key]), each, True)
    return list(entries.values())


def removals(before, after):
    """The patch that `kubectl apply` sends: `after`, and None for what only `before` had."""
    patch = {key: removals(before[key], {}) if key in ("labels", "annotations") else None for key in before}
    for key, value in after.items():
        nested = isinstance(value, dict) and isinstance(before.get(key), dict)
        patch[key] = removals(before[key], value) if nested else value
    return patch


def selector(namespace, labels, fields):
    """A test of one object."""
    tests = [_label_test(term.strip()) for term in re.split(r",(?![^(]*\))", labels) if term]
    tests += [_field_test(term) for term in re.findall(r"(?:\\.|[^,])+", fields)]
    if namespace:
        tests.append(lambda found: found["metadata"].get("namespace") == namespace)
    return lambda found: all(test(found) for test in tests)


def _label_test(term):
    negated, key, operator, values = re.fullmatch(
        r"(!?)([^\s!=]+)\s*(!=|==?|in|notin|)\s*(.*)", term
    ).groups()
    wanted = [each.strip() for each in values.strip("()").split(",")]

    def test(found):
        value = found["metadata"].get("labels", {}).get(key)
        if not operator:
            return (value is None) == bool(negated)
        return (value in wanted) != (operator in ("!=", "notin"))

    return test


def _field_test(term):
    path, operator, wanted = re.fullmatch(r"([\w.]+)(!=|==?)(.*)", term, re.DOTALL).groups()
    wanted = re.sub(r"\\(.)", r"\1", wanted)

    def test(found):
        for step in path.split("."):
            found = (found or {}).get(step)
        return ((found or "") == wanted) != (operator == "!=")

    return test
