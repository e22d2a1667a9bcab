"""Steps as a plan, and an Outcome as a line."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct
from rich.console import Group
from rich.padding import Padding
from rich.text import Text

from moorage.frontends.shared.display.terminal import counted, duration, line
from moorage.model import marks
from moorage.model.kinds import BY_NAME
from moorage.model.kinds.neutron import FLOATING_IP
from moorage.model.outcome import Blocked, Notice, Outcome, Ready
from moorage.model.step import Action, Step

_SIGNS = {
    Action.CREATE: ("+", "green"),
    Action.ATTACH: ("+", "green"),
    Action.UPDATE: ("~", "yellow"),
    Action.BATCH: ("~", "yellow"),
    Action.DELETE: ("-", "red"),
    Action.DETACH: ("-", "red"),
}
_VERBS = {Action.BATCH: "set the", Action.ATTACH: "add to", Action.DETACH: "remove from"}


class PlannedChange(Struct, frozen=True):
    """A Step in plain values, without secrets. Its JSON form is public."""

    action: Action
    kind: str
    key: str
    id: str  # empty if the resource has none yet
    reason: str
    cycle: bool  # whether it locks a load balancer
    body: Any  # certificates, user data and credentials read "(hidden)"
    purpose: str = ""  # a pool's backend or a route's match, where its name does not say

    @classmethod
    def of(cls, step: Step) -> "PlannedChange":
        target = step.parent if step.action is Action.BATCH else step.id
        id = target if isinstance(target, str) else ""
        body = step.shown_body()
        return cls(step.action, step.kind.name, step.key, id, step.reason, step.cycle, body, step.purpose)


def plan(
    title: str, steps: Sequence[Step | PlannedChange], notices: Iterable[Notice] = (), *more: Text
) -> Group:
    """Returns one owner's part of a plan: a heading, a line for each step, then its notices and `more`."""
    lines = [*map(step_line, steps), *map(notice_line, notices), *more]
    return Group(line((title, "bold")), *(Padding.indent(each, 2) for each in lines))


def totals(steps: Iterable[Step | PlannedChange]) -> str:
    """Returns a summary such as "2 to create, 1 to change, 0 to delete; 1 load balancer cycle"."""
    steps = list(steps)
    created, deleted = (sum(s.action is action for s in steps) for action in (Action.CREATE, Action.DELETE))
    cycles = counted(sum(step.cycle for step in steps), "load balancer cycle")
    return f"{created} to create, {len(steps) - created - deleted} to change, {deleted} to delete; {cycles}"


def step_line(step: Step | PlannedChange) -> Text:
    change = PlannedChange.of(step) if isinstance(step, Step) else step
    fields = change.body if isinstance(change.body, dict) else {}
    kind = BY_NAME[change.kind]
    label = kind.label
    called = (
        fields.get("floating_ip_address", "") if kind is FLOATING_IP else fields.get("name") or change.key
    )
    name = f"for {change.purpose}" if change.purpose else change.id or marks.as_suffix(str(called), None)
    if change.action is Action.BATCH:
        what = f"{counted(len(change.body), label)} of pool {change.key}"
    elif isinstance(change.body, list):
        what = f"{counted(len(change.body), label)} ({change.key})"
    else:
        what = f"{label} {name}".rstrip() + _contents(change.action, fields)
    verb = _VERBS.get(change.action, change.action)
    return line(_SIGNS[change.action], f"{verb} {what}:", (change.reason, "dim"))


def _contents(action: Action, fields: dict[str, Any]) -> str:
    """Describes what a create brings along, or which entries an attach or detach concerns."""
    if action in (Action.ATTACH, Action.DETACH):
        return f" ({'; '.join(f'{name} {_entries(entries)}' for name, entries in fields.items())})"
    if action is not Action.CREATE:
        return ""
    listeners, pools = fields.get("listeners") or (), fields.get("pools") or ()
    counts = (
        (len(listeners), "listener"),
        (sum(len(each.get("l7policies") or ()) for each in listeners), "route"),
        (len(pools), "pool"),
        (sum(len(each.get("members") or ()) for each in (*pools, fields)), "member"),
    )
    inside = ", ".join(counted(number, noun) for number, noun in counts if number)
    return f" with {inside}" if inside else ""


def _entries(entries: Iterable[Any]) -> str:
    return ", ".join(" via ".join(map(str, e.values())) if isinstance(e, dict) else str(e) for e in entries)


def notice_line(notice: Notice) -> Text:
    return line(("!", "yellow"), (f"{notice.reason}:", "yellow"), notice.message)


def outcome_line(outcome: Outcome, now: float = 0) -> Text:
    """Returns an Outcome as a line. With `now`, it says for how long that has lasted."""
    if isinstance(outcome, Ready):
        return line(("Ready", "green"))
    age = f" for {duration(now - outcome.since)}" if now and outcome.since else ""
    if isinstance(outcome, Blocked):
        return line((f"Blocked{age} ({outcome.reason}):", "red"), outcome.message, outcome.remedy)
    return line((f"Waiting{age} ({outcome.reason}):", "yellow"), outcome.message)
