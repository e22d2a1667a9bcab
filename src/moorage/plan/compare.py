"""Whether what the cloud holds is what we want. A false alarm here would be a write on every pass."""

from typing import Any

from moorage.model.kind import Change, Kind, Row
from moorage.model.refs import Fields, Unknown


def differences(kind: Kind, wanted: Fields, row: Row, change: Change = Change.MUTABLE) -> dict[str, Any]:
    """The wanted fields of this sort that the row lacks. Names, descriptions and tags are not looked at."""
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


def _same(kind: Kind, name: str, wanted: Any, held: Any) -> bool:
    if equal := kind.equality.get(name):
        return equal(wanted, held)
    type_ = kind.fields[name].type
    if type_ in (str, list, set, dict) and not (wanted and held):
        return not wanted and not held
    if type_ is list:
        return len(wanted) == len(held) and all(map(covers, wanted, held))
    return covers(wanted, held)


def covers(wanted: Any, held: Any) -> bool:
    """Equal, except that `held` may have more keys, and its lists another order."""
    if isinstance(wanted, dict):
        return isinstance(held, dict) and all(covers(value, held.get(name)) for name, value in wanted.items())
    if isinstance(wanted, list | tuple):
        return (
            isinstance(held, list | tuple)
            and all(any(covers(item, other) for other in held) for item in wanted)
            and all(any(covers(item, other) for item in wanted) for other in held)
        )
    return not isinstance(wanted, Unknown) and bool(wanted == held)


def described(changes: Fields) -> str:
    return f"{', '.join(changes)} {'differs' if len(changes) == 1 else 'differ'}"
