"""Keeps the user's own tags on a load balancer, its listeners and its pools.

Others may add tags too, so the ledger notes which are ours to remove.
"""

from moorage.model.balancer import Balancer
from moorage.model.kind import Row
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER, POOL
from moorage.model.marks import in_tags
from moorage.model.step import Action
from moorage.plan.balancer.writer import Writer

_NOTE = "tags/"  # and a kind's name


def plan_tags(writer: Writer, wanted: Balancer, balancer: Row | None) -> None:
    """Adds the missing tags, and removes those that are no longer asked for. A guest gives no `balancer`."""
    draft, tree = writer.draft, writer.tree
    for kind, rows in (
        (LOAD_BALANCER, [balancer] if balancer else []),
        (LISTENER, tree.listeners),
        (POOL, tree.pools),
    ):
        asked, note = wanted.extra_tags.get(kind, ()), _NOTE + kind.name
        if not (asked or note in draft.notes):
            continue
        written = {step.id for step in draft.steps}
        withdrawn = {
            tag for tag in draft.notes.pop(note, "").split(",") if tag not in asked and not in_tags([tag])
        }
        noted = set(asked)
        for row in rows:
            present = row.get("tags") or ()
            noted |= withdrawn.intersection(present)
            tags = list(dict.fromkeys((*(tag for tag in present if tag not in withdrawn), *asked)))
            if set(tags) != set(present) and row["id"] not in written:
                writer.write(
                    Action.UPDATE, kind, "tags", "its tags differ", id=row["id"], body={"tags": tags}
                )
        if noted:
            draft.notes[note] = ",".join(sorted(noted))
