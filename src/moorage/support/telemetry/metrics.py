"""What can be measured. This class records nothing; a serving controller uses `PrometheusMetrics`."""

from moorage.model.outcome import Outcome
from moorage.model.report import Report
from moorage.support.telemetry.owners import OwnerFacts


class Metrics:
    facts: OwnerFacts | None = None

    def api_call(self, request: str, seconds: float, failed: bool) -> None:
        """One OpenStack request. `request` is `<resource>_<verb>`, as in `loadbalancer_pool_list`."""

    def reconciled(self, operation: str, seconds: float, failed: bool) -> None:
        """One pass over an owner. `operation` is, for example, `loadbalancer_ensure`."""

    def cycle(self) -> None:
        """A write has locked a load balancer until it is ACTIVE again."""

    def drift_repaired(self, kind: str) -> None:
        """A resource of this kind has changed in the cloud unasked, and has been put back."""

    def owner_state(self, kind: str, key: str, outcome: Outcome | None) -> None:
        """How an owner's last pass ended. None forgets the owner."""

    def owner_passed(self, owner: str, report: Report, began: float, ended: float) -> None:
        """What the engine has found and done in one pass over the owner with this label, and when."""

    def owner_gone(self, owner: str) -> None:
        """The engine has forgotten the owner with this label."""

    def leading(self, lease: str, leader: bool) -> None:
        """Whether this replica holds the Lease."""

    def members_synced(self, seconds: float) -> None:
        """One load balancer's members have been brought in line with the Nodes."""

    def nodes_synced(self, seconds: float, failed: bool) -> None:
        """A change of Nodes has been passed on to all load balancers."""

    def node_taint_removed(self, age: float) -> None:
        """A Node lost its `uninitialized` taint, `age` seconds after it was created."""

    def node_initialised(self, age: float) -> None:
        """A Node got its labels and addresses, `age` seconds after it was created."""
