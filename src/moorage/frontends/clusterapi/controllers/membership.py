"""Tracks which machines each API load balancer sends to, so that no server is deleted while it is a member."""

from collections.abc import Sequence

from moorage.frontends.clusterapi.api.objects import OpenStackMachine
from moorage.frontends.clusterapi.stacks.members import Membership
from moorage.frontends.shared.controller.reporter import is_routine
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model import rows
from moorage.model.balancer import HOLDER
from moorage.model.kind import State
from moorage.model.kinds.octavia import LOAD_BALANCER, MEMBER, POOL
from moorage.model.report import Report

IS_MEMBER = "APIServerIngressReady"  # the type of a machine's condition


class MemberTracker:
    """The membership of each cluster's load balancer, as the last pass that could be sure of it found it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._confirmed: dict[str, Membership] = {}
        self._departs_at: dict[str, dict[str, float]] = {}  # by cluster, then by machine's UID

    def get(self, cluster_key: str) -> Membership | None:
        return self._confirmed.get(cluster_key)

    def forget(self, cluster_key: str) -> None:
        self._confirmed.pop(cluster_key, None)
        self._departs_at.pop(cluster_key, None)

    def update(
        self,
        cluster_key: str,
        machines: Sequence[OpenStackMachine],
        wanted: Membership | None,
        report: Report,
    ) -> bool:
        """Takes in the Report of a pass that asked for `wanted`, and says whether the membership has changed."""
        if _is_unusable(report):
            # No member can be removed, and a machine that waited for that could not be replaced.
            leaving = (each.metadata.uid for each in machines if each.metadata.deletion_timestamp)
            actual = Membership(departed=frozenset(leaving))
        elif wanted and _has_wanted_members(report):
            leaving_machines = [each for each in machines if each.metadata.uid in wanted.departed]
            actual = Membership(wanted.members, self._departed(cluster_key, leaving_machines))
        else:
            return False
        changed = actual != self.get(cluster_key)
        self._confirmed[cluster_key] = actual
        return changed

    def _departed(self, cluster_key: str, leaving: Sequence[OpenStackMachine]) -> frozenset[str]:
        """Returns the UIDs of those of these machines that no write on its way can still make members."""
        now, known = self._runtime.process.clock.monotonic(), self._departs_at.get(cluster_key, {})
        departs_at = self._departs_at[cluster_key] = {
            each.metadata.uid: known.get(each.metadata.uid, now + self._delay(cluster_key, each))
            for each in leaving
        }
        return frozenset(uid for uid, moment in departs_at.items() if moment <= now)

    def _delay(self, cluster_key: str, machine: OpenStackMachine) -> float:
        """Returns how long the write that makes this machine a member may still take to show."""
        said = any((each.type, each.status) == (IS_MEMBER, "True") for each in machine.status.conditions)
        seen = machine.metadata.uid in (self.get(cluster_key) or Membership()).members
        if said or seen or not machine.status.addresses:
            return 0  # it has arrived, or there is no server to protect
        settings = self._runtime.config.moorage
        # The write has to have arrived, and the shared reads have to be newer than that.
        return settings.request_timeout + settings.late_arrival + self._runtime.options.resync_period


def _is_unusable(report: Report) -> bool:
    """Says whether the load balancer is in ERROR or gone. One that merely cannot be read is still forwarding."""
    if balancer := report.rows.get(HOLDER):
        return rows.has_failed(LOAD_BALANCER, balancer)
    return report.served is not None and not report.served.id


def _has_wanted_members(report: Report) -> bool:
    """Says whether the load balancer is at rest, with no write of members just sent or still to send."""
    balancer = report.rows.get(HOLDER)
    at_rest = balancer is not None and rows.state(LOAD_BALANCER, balancer) is State.USABLE
    changing = any(step.kind in (MEMBER, POOL) for step in (*report.done, *report.remaining))
    return at_rest and not changing and not is_routine(report.outcome)
