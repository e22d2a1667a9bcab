"""The page of cloud.conf's keys."""

import typing

from msgspec import structs

from moorage.support.config.sections import SECTIONS

OPENING = """\
# The keys of cloud.conf

[Configuration](../configuration.md#the-syntax-of-cloudconf) has the syntax. OCCM ignores `[Moorage]`, so one file
serves both programs."""
TYPES = {str: "text", bool: "boolean", int: "number", float: "duration", tuple[str, ...]: "list"}


def written(value):
    if isinstance(value, float):
        return f"{value * 1000:g}ms" if value < 1 else f"{value / 60:g}m" if value > 60 else f"{value:g}s"
    return str(value).lower() if isinstance(value, bool) else "" if value == () else str(value)


def page():
    lines = [OPENING]
    for name, section in SECTIONS.items():
        title = f'{name} "NAME"' if name == "LoadBalancerClass" else name
        lines += ["", f"## `[{title}]`", "", "| Key | Type | Default | Meaning |", "|---|---|---|---|"]
        hints = typing.get_type_hints(section, include_extras=True)
        for field in structs.fields(section):
            kind, meaning = typing.get_args(hints[field.name])
            default = written(field.default) and f"`{written(field.default)}`"
            lines.append(f"| `{field.name.replace('_', '-')}` | {TYPES[kind]} | {default} | {meaning} |")
    return "\n".join(lines) + "\n"
