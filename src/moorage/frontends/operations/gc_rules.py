"""Decides what `moorage gc` may delete. Every rule here errs towards keeping."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from moorage.frontends.operations.live_owners import LiveOwners
from moorage.frontends.shared.display.terminal import duration
from moorage.model import rows
from moorage.model.kind import Row
from moorage.model.kinds.neutron import PORT
from moorage.model.kinds.nova import SERVER
from moorage.model.kinds.octavia import LOAD_BALANCER, MEMBER, POOL
from moorage.model.owners import OwnerKind
from moorage.model.snapshot import Query, Snapshot
from moorage.plan.marked import OwnerResources


class Skipped(Struct, frozen=True):
    """Why an owner is left alone."""

    why: str  # of gc: young, named or unknown. Of adopt: absent, unmanaged, served or nothing
    message: str


class Rules(Struct, frozen=True, kw_only=True):
    """Judges the owners of one scope by what a Kubernetes API server holds."""

    scope: str
    by_owner: Sequence[OwnerResources]  # all of the scope
    live: LiveOwners | None
    cluster_is_gone: bool
    created_before: float

    def exists(self, owned: OwnerResources) -> bool:
        """Says whether the owner is here.

        Its name is enough, since a successor inherits. But if its cluster is gone, a namesake is another's.
        """
        live = self.live
        if live is None:
            return False
        return live.has_made(owned) if self.cluster_is_gone else owned.owner.hash in live.owners

    def why_skipped(self, owned: OwnerResources, own_cluster: bool) -> Skipped | None:
        """Returns why an absent owner is left alone, if it is. `own_cluster`: the API server is the scope's own."""
        if owned.kind is None:
            return Skipped("unknown", "A later release of Moorage made it.")
        if not self.cluster_is_gone and (unproven := self._why_unproven(owned.kind, own_cluster)):
            return Skipped("unknown", unproven)
        if reference := next(self._references(owned), None):
            return Skipped("named", reference)
        if (late := owned.youngest() - self.created_before) > 0:
            return Skipped("young", f"It has a resource that is {duration(late)} short of --min-age.")
        return None

    def _why_unproven(self, kind: OwnerKind, own_cluster: bool) -> str | None:
        """Returns why being absent from this API server does not show that an owner is gone, if it does not."""
        assert self.live
        if kind in self.live.unlisted:
            return f"Owners of its kind could not be listed. {self.live.unlisted[kind]}"
        if kind.is_workload:
            return None if own_cluster else "Its owner would be in another Kubernetes cluster than this one."
        if kind.part_of:
            wholes = [each for each in self.by_owner if each.kind is kind.part_of]
            if self.manages_cluster() and all(map(self.exists, wholes)):
                return None
            return "Its cluster is not managed from here."
        if kind.objects:
            return "It may have moved to another management cluster. If not, pass --cluster-is-gone."
        return "Kubernetes does not hold its owner. `moorage cluster` removes what it made."

    def manages_cluster(self) -> bool:
        """Says whether this API server holds the Cluster API objects of the scope."""
        live = self.live
        return live is not None and any(
            not each.is_workload and (live.has_made(each) or self._names_its_own(each))
            for each in self.by_owner
        )

    def _names_its_own(self, owned: OwnerResources) -> bool:
        """Says whether its namesake here names one of its resources, as it does after a `clusterctl move`."""
        assert self.live
        return any(
            other.hash == owned.owner.hash
            for marked in owned.resources
            for other in self.live.named_by.get(marked.row["id"], ())
        )

    def _references(self, owned: OwnerResources) -> Iterator[str]:
        """Yields a sentence for each live object that names one of these resources."""
        if self.live is None:
            return
        # One that shares a load balancer names it by right, and inherits it when this owner leaves.
        heirs = {
            row["vip_port_id"]: {mark.owner for mark in row["marks"]} - {owned.owner.hash}
            for row in owned.rows(LOAD_BALANCER)
        }
        for marked in owned.resources:
            row = marked.row
            port = row.get("vip_port_id") or row.get("port_id") or row["id"]
            for name in names_of(row):
                for other in self.live.named_by.get(name, ()):
                    if other.hash not in heirs.get(port, ()):
                        yield f"{other.label} names {name}, of its {marked.kind.label}."


def names_of(row: Row) -> list[str]:
    """Returns the ids and addresses by which an object could mean this resource."""
    fields = ("id", "vip_port_id", "vip_address", "floating_ip_address")
    fixed = (each["ip_address"] for each in row.get("fixed_ips") or ())
    return [name.lower() for name in (*map(row.get, fields), *fixed) if name]


def signs_of_life(snapshot: Snapshot, by_owner: Sequence[OwnerResources]) -> list[str]:
    """Returns a sentence for each thing in the cloud that suggests that these owners are alive."""
    signs = [
        f"The {rows.title(SERVER, row)} is running."
        for owned in by_owner
        for row in owned.rows(SERVER)
        if rows.status(row) == "ACTIVE"
    ]
    balancers = {row["id"]: row for owned in by_owner for row in owned.rows(LOAD_BALANCER)}
    if not balancers:
        return signs
    scope = by_owner[0].owner.scope
    pools = [
        pool
        for pool in snapshot.where(POOL)
        if pool.get("loadbalancer_id") in balancers and all(mark.scope == scope for mark in pool["marks"])
    ]
    snapshot.need(Query(MEMBER, parent=pool["id"]) for pool in pools)
    ports = snapshot.where(PORT, project_id=snapshot.identity.project_id)
    in_use = {
        fixed["ip_address"]: port for port in ports if port.get("device_id") for fixed in port["fixed_ips"]
    }
    found: dict[str, str] = {}
    for pool in pools:
        subject = f"The {rows.title(LOAD_BALANCER, balancers[pool['loadbalancer_id']])}"
        for member in snapshot.rows(Query(MEMBER, parent=pool["id"])):
            port = in_use.get(member["address"])
            if pool.get("healthmonitor_id") and member.get("operating_status") == "ONLINE":
                found.setdefault(subject, f"{subject} has a healthy member at {member['address']}.")
            # A port that is younger than the member has only been given the same address.
            elif port and rows.created(port) <= rows.created(member):
                found.setdefault(
                    subject, f"{subject} sends traffic to a Node that exists, at {member['address']}."
                )
    return signs + list(found.values())
