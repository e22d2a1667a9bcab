"""The page of what Moorage stores, from the modules that define it."""

import inspect

from msgspec import structs

from moorage.frontends.cluster.state import stored
from moorage.frontends.gateway import last_accepted
from moorage.frontends.shared.controller import announcement
from moorage.model import ledger, marks, membership
from tests.harness.reference.markdown import comments, table

OPENING = """\
# Stored formats

What one release has stored opens in every later one.
"""
FORMATS = {
    "Marks": (marks, marks.Mark),
    "The ledger": (ledger, ledger.Ledger, ledger.Entry),
    "Membership of a group": (membership, membership.Membership),
    "A Gateway's last accepted settings": (last_accepted, last_accepted.LastAccepted),
    "A controller's settings": (announcement, announcement.Announcement),
    "A cluster's state": (stored,),
}


def fields(struct):
    meanings = comments(struct)
    rows = ((f"`{each.encode_name}`", meanings[each.name]) for each in structs.fields(struct))
    return table((struct.__name__, "Meaning"), rows)


def page():
    parts = [OPENING]
    for title, (module, *shapes) in FORMATS.items():
        parts += [f"## {title}\n", f"{inspect.getdoc(module)}\n", *map(fields, shapes)]
    return "\n".join(parts)
