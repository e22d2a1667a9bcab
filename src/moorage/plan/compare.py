"""Whether what the cloud holds is what we want. A false alarm here would be a write on every pass."""

from typing import Any

from moorage.model.kind import Change, Kind, Row
from moorage.model.refs import Fields, Unknown


def differences(kind: Kind, wanted: Fields, row: Row, change: Change = Change.MUTABLE) -> dict[str, Any]:
    """Returns the wanted fields of this sort that differ in the row. It ignores names, descriptions and tags."""
    return {
        name: value
        for name, value in wanted.items()
        if name not in ("name", "description", "tags")
        and (field := kind.fields.get(name))
        and field.change is change
        # A cloud that does not know a field leaves it out, and would refuse it for ever.
        and name in row
        and value != row[name]
        and not _same(kind, name, value, row[name])
    }


def _same(kind: Kind, name: str, wanted: Any, actual: Any) -> bool:
    if equal := kind.equality.get(name):
        return equal(wanted, actual)
    type_ = kind.fields[name].type
    if type_ in (str, list, set, dict) and not (wanted and actual):
        return not wanted and not actual
    if type_ is list:
        return len(wanted) == len(actual) and all(map(covers, wanted, actual))
    return covers(wanted, actual)


def covers(wanted: Any, actual: Any) -> bool:
    """Says whether the two are equal, except that `actual` may have more keys, and its lists another order."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(
            covers(value, actual.get(name)) for name, value in wanted.items()
        )
    if isinstance(wanted, list | tuple):
        return (
            isinstance(actual, list | tuple)
            and all(any(covers(item, other) for other in actual) for item in wanted)
            and all(any(covers(item, other) for item in wanted) for other in actual)
        )
    return not isinstance(wanted, Unknown) and bool(wanted == actual)


def described(changes: Fields) -> str:
    """Returns the reason for an update, such as "mtu differs"."""
    return f"{', '.join(changes)} {'differs' if len(changes) == 1 else 'differ'}"
