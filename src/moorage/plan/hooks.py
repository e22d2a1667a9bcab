"""Where the generic planner lets a kind do what its description cannot say. `special.table` has who does."""

from typing import TYPE_CHECKING, Any

from moorage.model.kind import Row
from moorage.model.stack import Resource
from moorage.model.step import After

if TYPE_CHECKING:
    from moorage.plan.draft import Draft


class Hooks:
    """The defaults, which suit any plain kind. A subclass overrides what its kind needs."""

    own_planner = False  # the generic planner neither makes nor deletes this kind

    def is_expected(self, draft: "Draft") -> bool:
        """Says whether the Stack needs this kind, other than as a `Resource`. If so, a failed list is an error."""
        return False

    def before_create(self, draft: "Draft", resource: Resource) -> After:
        """Plans what has to happen before the resource is created, and returns what the create waits for."""
        return ()

    def after_create(self, draft: "Draft", resource: Resource) -> None:
        """Plans what will follow a create that has just been planned."""

    def plan_changes(self, draft: "Draft", key: str, row: Row, changes: dict[str, Any]) -> dict[str, Any]:
        """Plans the changes that need a write of their own, and returns those that are left for a plain update."""
        return changes

    def end_pending(self, draft: "Draft", key: str, row: Row) -> bool:
        """Plans the end of a pending state that nothing is working on, and says whether there is such a plan."""
        return False

    def is_in_use(self, draft: "Draft", row: Row) -> bool:
        """Says whether something uses it that its own row does not show."""
        return False

    def free(self, draft: "Draft", key: str, row: Row) -> bool:
        """Says whether it can be deleted now. If not, plans its release from its users, or says why there is none."""
        return True
