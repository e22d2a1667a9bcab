"""Steps on the children of one load balancer."""

from typing import Any

from moorage.model import rows
from moorage.model.kind import Kind, Row
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.octavia import LISTENER, POOL
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Unknown
from moorage.model.rows import State
from moorage.model.step import Action, Record, Step
from moorage.plan import compare
from moorage.plan.balancer.tree import Tree
from moorage.plan.draft import Draft

REWRITES = 2  # of something in ERROR, before rewriting is taken to be no help
_TLS = {"default_tls_container_ref", "sni_container_refs"}

Keys = tuple[str, ...]


class Writer:
    def __init__(self, draft: Draft, tree: Tree, after: Keys = ()) -> None:
        """Every step comes after those of the keys in `after`."""
        self.draft = draft
        self.tree = tree
        self._after = after

    def write(self, action: Action, kind: Kind, key: str, reason: str, after: Keys = (), **rest: Any) -> None:
        if kind is LISTENER and SECRET in self.draft.stack.kinds and _TLS & set(rest.get("body", ())):
            rest["record"] = Record.DOUBT  # the secrets that it names have to outlast a late arrival
        self.draft.add(Step(action, kind, key, reason, lane=self.tree.id, after=self._after + after, **rest))

    def create(
        self, kind: Kind, key: str, body: Fields, after: Keys = (), parent: str | Unknown = ""
    ) -> None:
        # A late arrival on our own load balancer goes with it. On a shared one it would stay.
        record = Record.DOUBT if self.tree.shared else Record.NOTHING
        self.write(
            Action.CREATE, kind, key, "it does not exist", after, body=body, parent=parent, record=record
        )

    def delete(
        self, kind: Kind, key: str, row: Row, reason: str = "not wanted", after: Keys = (), parent: str = ""
    ) -> None:
        self.write(Action.DELETE, kind, key, reason, after, id=row["id"], parent=parent)

    def update(
        self, kind: Kind, key: str, row: Row, wanted: Fields, after: Keys = (), parent: str = ""
    ) -> None:
        """Plans a write if the row differs, is in ERROR or was left pending."""
        changes = compare.differences(kind, {"admin_state_up": True, **wanted}, row)
        # Octavia stores the new values before it tries them, so a failed change looks like a finished one.
        failed = rows.state(kind, row) is State.FAILED
        if failed:
            self.report_failure(kind, row)
        elif not changes and row["id"] not in self.tree.forgotten:
            return
        reason = (
            "it is in ERROR" if failed else compare.described(changes) if changes else "OVN left it pending"
        )
        body = changes or {"admin_state_up": True}
        if kind is POOL and self.tree.ovn:
            # Without this field, OVN fails a change of persistence, and leaves the listener pending after others.
            body = {"admin_state_up": wanted.get("admin_state_up", True), **body}
        self.write(
            Action.UPDATE, kind, key, reason, after, id=row["id"], parent=parent, body=body, repair=failed
        )

    def beyond_repair(self, id: str) -> bool:
        return self.draft.context.history.repairs[id] >= REWRITES

    def report_failure(self, kind: Kind, row: Row, repaired_through: str = "") -> None:
        subject = f"The {rows.title(kind, row)} is in ERROR"
        if self.beyond_repair(repaired_through or row["id"]):
            self.draft.block(
                Reason.IN_ERROR,
                f"{subject}, and writing it again has not helped.",
                "Moorage keeps trying. Octavia's worker log has the cause; ask the cloud's operator.",
            )
        else:
            self.draft.notice(Reason.REPAIRING, f"{subject}, and is being written again.")
