"""Finding the things that an owner borrows, for builders and the planner alike."""

from moorage.model.kind import Kind, Row
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing, Snapshot
from moorage.plan.ownership import require_visibility


def require(snapshot: Snapshot, kind: Kind, id: str, source: str = "") -> Row:
    """Returns the resource with this id, or raises `Halt` with the name of the setting, `source`, that asked for it."""
    row = snapshot.get(kind, id)
    if isinstance(row, Missing):
        raise not_found(snapshot, kind, f"{id} (from {source})" if source else id)
    return row


def not_found(snapshot: Snapshot, kind: Kind, what: str) -> Halt:
    """Returns the `Halt` for a missing resource, or raises one that blames the credential if it sees nothing."""
    if kind.api.hides_silently:
        require_visibility(snapshot)
    identity = snapshot.identity
    return Halt(
        Blocked(
            Reason.NOT_FOUND,
            f"Project {identity.project_name} ({identity.project_id}) cannot see a {kind.label} {what}.",
            f"Correct the setting, or have the {kind.label} shared with the project.",
        )
    )
