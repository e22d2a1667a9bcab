"""The page of the commands' JSON reports."""

import enum
import types
import typing
from datetime import datetime

from msgspec import Struct, structs

from moorage.frontends.cluster.commands.reports import Description
from moorage.frontends.cluster.commands.validation import Validation
from moorage.frontends.operations import adoption, gc_report, planning, scopes, status_report
from moorage.frontends.shared.doctor.report import Diagnosis
from moorage.model.reasons import Reason
from tests.harness.reference.markdown import comments, table

OPENING = """\
# JSON reports

With `-o json`, standard output is one object in ASCII. It is empty if the command could not look, and `status
--watch` prints one for each change. Every report has `version` 1. Fields may be added within a version, and are
never removed or given another meaning.

Times are RFC 3339 in UTC. An `owner` reads `Service default/web`, or `Service #hash` if no resource gives its name
away. Messages are for people, so go by [the reason](../troubleshooting.md). Each object is described under the
first command that has it.
"""
REPORTS = {
    "plan": planning.Plan,
    "status": status_report.Status,
    "gc": gc_report.Sweep,
    "gc --list-scopes": scopes.Scopes,
    "adopt": adoption.Adoption,
    "doctor": Diagnosis,
    "cluster get": Description,
    "cluster validate": Validation,
}
PLAIN = {
    str: "text",
    Reason: "text",
    int: "number",
    bool: "boolean",
    datetime: "time",
    types.NoneType: "null",
}


def written(hint, found):
    """Returns a type in words, and adds the structs that it names to `found`."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint in PLAIN or hint is typing.Any:
        return PLAIN.get(hint, "anything")
    if origin in (tuple, list):
        return f"list of {written(arguments[0], found)}"
    if origin in (types.UnionType, typing.Union):
        return " or ".join(written(each, found) for each in arguments)
    if origin is typing.Literal or issubclass(hint, enum.Enum):
        return ", ".join(f"`{each}`" for each in arguments or hint)
    assert issubclass(hint, Struct), hint
    if hint not in found:
        found.append(hint)
    return hint.__name__


def page():
    text, found, done = OPENING, [], 0
    for command, report in REPORTS.items():
        found.append(report)
        rows = []
        while done < len(found):
            struct, done = found[done], done + 1
            prefix, meanings = "" if struct is report else f"{struct.__name__}: ", comments(struct)
            rows += [
                (f"{prefix}`{field.encode_name}`", written(field.type, found), meanings[field.name])
                for field in structs.fields(struct)
            ]
        text += f"\n## {command}\n\n{table(('Field', 'Type', 'Note'), rows)}"
    return text
