"""Adds the steps on one load balancer's children to a draft, with what all such steps have in common."""

from collections.abc import Collection
from typing import Any

from moorage.model import l7rules, rows
from moorage.model.balancer import Rule
from moorage.model.certificates import REF_FIELDS
from moorage.model.kind import Kind, Row
from moorage.model.kinds.barbican import SECRET
from moorage.model.kinds.octavia import LISTENER, POOL, REWRITE
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Unknown
from moorage.model.step import Action, After, Record, Step
from moorage.plan import compare, ownership
from moorage.plan.balancer.tree import Tree, is_enabled
from moorage.plan.draft import Draft


class Writer:
    """Plans writes in the lane of the tree's load balancer. Every one waits for the keys in `after`."""

    def __init__(self, draft: Draft, tree: Tree, after: After = ()) -> None:
        self.draft = draft
        self.tree = tree
        self._after = after
        self.routes: dict[str, Collection[Rule]] = {}  # by a policy's key, to say what its steps are for

    def key_of(self, row: Row) -> str:
        """Returns the key for a step on a child that is not wanted: that of its mark, or else its id."""
        return ownership.key_of(self.draft, row) or str(row["id"])

    def write(
        self, action: Action, kind: Kind, key: str, reason: str, after: After = (), **rest: Any
    ) -> None:
        """Plans a write as it is given. `rest` holds the other fields of its Step."""
        names_secrets = kind is LISTENER and any(name in rest.get("body", ()) for name in REF_FIELDS)
        if names_secrets and SECRET in self.draft.stack.kinds:
            rest["record"] = Record.IN_FLIGHT  # they have to outlast a late arrival
        if rules := self.routes.get(key.partition(" ")[0]):
            rest["purpose"] = l7rules.described(rules)
        self.draft.add(Step(action, kind, key, reason, lane=self.tree.id, after=self._after + after, **rest))

    def create(
        self, kind: Kind, key: str, body: Fields, after: After = (), parent: str | Unknown = ""
    ) -> None:
        # A late arrival on our own load balancer goes with it. On a shared one it would stay.
        record = Record.IN_FLIGHT if self.tree.shared else Record.NOTHING
        rest = {"body": body, "parent": parent, "record": record, "purpose": rows.purpose(body)}
        self.write(Action.CREATE, kind, key, "it does not exist", after, **rest)

    def delete(
        self, kind: Kind, key: str, row: Row, reason: str = "not wanted", after: After = (), parent: str = ""
    ) -> None:
        purpose = _former_backend(key, row) if kind is POOL else ""
        self.write(Action.DELETE, kind, key, reason, after, id=row["id"], parent=parent, purpose=purpose)

    def update(
        self, kind: Kind, key: str, row: Row, wanted: Fields, after: After = (), parent: str = ""
    ) -> bool:
        """Plans a write if the row differs, is in ERROR or was left pending, and says whether it has."""
        changes = compare.differences(kind, {"admin_state_up": True, **wanted}, row)
        failed = rows.has_failed(kind, row)
        if failed:
            self.report_failure(kind, row)
            reason = "it is in ERROR"
        elif changes:
            reason = compare.described(changes)
        elif row["id"] in self.tree.left_pending:
            reason = "OVN left it pending"
        else:
            return False
        body = changes or REWRITE.body(row)
        if kind is POOL and self.tree.ovn:
            # Without this field, OVN fails a change of persistence, and leaves the listener pending after others.
            body = {"admin_state_up": is_enabled(wanted), **body}
        rest = {"parent": parent, "body": body, "repair": failed, "purpose": self._purpose(key, row)}
        self.write(Action.UPDATE, kind, key, reason, after, id=row["id"], **rest)
        return True

    def _purpose(self, key: str, row: Row) -> str:
        """Returns the backend of a pool, or of the pool that a monitor checks."""
        balancer = self.draft.stack.balancer
        targets = next((each.targets for each in (balancer.pools if balancer else ()) if each.key == key), ())
        return f"Service {', '.join(map(str, targets))}" if targets else rows.purpose(row)

    def beyond_repair(self, id: str) -> bool:
        """Says whether something in ERROR has been written again so often that another write will not help."""
        return self.draft.context.history.repairs[id] >= REWRITE.tries

    def report_failure(self, kind: Kind, row: Row, repaired_through: str = "") -> None:
        """Tells the user of a child in ERROR. Its repairs are counted under its id, or `repaired_through`."""
        subject = f"The {rows.title(kind, row)} is in ERROR"
        if self.beyond_repair(repaired_through or row["id"]):
            self.draft.block(
                Reason.IN_ERROR,
                f"{subject}, and writing it again has not helped.",
                "Moorage keeps trying. Octavia's worker log has the cause; ask the cloud's operator.",
            )
        else:
            self.draft.notice(Reason.REPAIRING, f"{subject}, and is being written again.")


def _former_backend(key: str, pool: Row) -> str:
    """Returns what a pool that is no longer wanted was for. That of a Service's port has only its key to say so."""
    return pool.get("description") or (key.removeprefix("pool-") if key.startswith("pool-") else "")
