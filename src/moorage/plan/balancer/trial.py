"""Has the cloud accept a listener's settings before a serving listener is deleted to make room for it.

A listener's protocol cannot be changed and its port cannot be shared. So its successor is first made disabled, on a
port that nobody uses. If the cloud refuses that, nothing has been lost.
"""

from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import Balancer, Listener
from moorage.model.kind import Row
from moorage.model.kinds.octavia import LISTENER
from moorage.model.rows import State
from moorage.plan import ownership
from moorage.plan.balancer import bodies
from moorage.plan.balancer.writer import Keys, Writer

KEY = "trial"
_HIGHEST_PORT = 65535


def is_trial(writer: Writer, row: Row) -> bool:
    return ownership.is_ours(writer.draft, row, KEY)


def plan_trial(writer: Writer, wanted: Balancer, successor: Listener) -> tuple[Row | None, Keys]:
    """Returns the trial listener that is to stay, and what the deletion of a serving listener has to wait for."""
    draft, tree = writer.draft, writer.tree
    fields = {name: value for name, value in successor.fields.items() if name != "protocol_port"}
    fields |= {"name": "moorage-trial", "admin_state_up": False}
    asked = {each.fields["protocol_port"] for each in wanted.listeners}
    for row in tree.listeners:
        if (
            is_trial(writer, row)
            and row["protocol"] == fields["protocol"]
            and row["protocol_port"] not in asked
        ):
            before = len(draft.steps)
            writer.update(LISTENER, KEY, row, draft.resolve(fields))
            accepted = len(draft.steps) == before and rows.state(LISTENER, row) is State.SETTLED
            return row, () if accepted else (KEY,)

    used = asked | {row["protocol_port"] for row in (*tree.listeners, *tree.foreign)}
    fields["protocol_port"] = next(port for port in range(_HIGHEST_PORT, 0, -1) if port not in used)
    body = bodies.listener(draft, replace(successor, key=KEY, fields=fields))
    writer.create(LISTENER, KEY, {**body, "loadbalancer_id": tree.id})
    return None, (KEY,)
