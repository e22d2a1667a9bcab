"""What is garbage. Every rule here errs towards keeping."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from moorage.frontends.operations.witness import Witness
from moorage.frontends.shared.display.terminal import duration
from moorage.model import rows
from moorage.model.kind import Row
from moorage.model.kinds.compute import SERVER
from moorage.model.kinds.neutron import PORT
from moorage.model.kinds.octavia import LOAD_BALANCER, MEMBER, POOL
from moorage.model.owners import OwnerKind
from moorage.model.snapshot import Query, Snapshot
from moorage.plan.marked import OwnerResources


class Spared(Struct, frozen=True):
    why: str  # one public word
    message: str


class Judge(Struct, frozen=True, kw_only=True):
    scope: str
    holdings: Sequence[OwnerResources]  # all of the scope
    witness: Witness | None
    cluster_is_gone: bool
    born_before: float

    def exists(self, holding: OwnerResources) -> bool:
        """By name alone, since a successor inherits. Beside a cluster that is gone, a namesake is a stranger."""
        witness = self.witness
        if witness is None:
            return False
        return witness.has_made(holding) if self.cluster_is_gone else holding.owner.hash in witness.owners

    def spare(self, holding: OwnerResources, at_home: bool) -> Spared | None:
        """For an owner that does not exist here. `at_home` says that the witness is the scope's own cluster."""
        if holding.kind is None:
            return Spared("unknown", "A later release of Moorage made it.")
        if not self.cluster_is_gone and (doubt := self._doubt(holding.kind, at_home)):
            return Spared("unknown", doubt)
        if claim := next(self._claims(holding), None):
            return Spared("named", claim)
        if (late := holding.youngest() - self.born_before) > 0:
            return Spared("young", f"It has a resource that is {duration(late)} short of --min-age.")
        return None

    def _doubt(self, kind: OwnerKind, at_home: bool) -> str | None:
        """Why being absent from this API server does not show that an owner is gone."""
        assert self.witness
        if kind in self.witness.unlisted:
            return f"Owners of its kind could not be listed. {self.witness.unlisted[kind]}"
        if kind.is_workload:
            return None if at_home else "Its owner would be in another Kubernetes cluster than this one."
        if kind.part_of:
            wholes = [each for each in self.holdings if each.kind is kind.part_of]
            if self.manages_cluster() and all(map(self.exists, wholes)):
                return None
            return "Its cluster is not managed from here."
        if kind.objects:
            return "It may have moved to another management cluster. If not, pass --cluster-is-gone."
        return "Kubernetes does not hold its owner. `moorage cluster` removes what it made."

    def manages_cluster(self) -> bool:
        """Whether this API server holds the Cluster API objects of the scope."""
        witness = self.witness
        return witness is not None and any(
            not each.is_workload and (witness.has_made(each) or self._names_its_own(each))
            for each in self.holdings
        )

    def _names_its_own(self, holding: OwnerResources) -> bool:
        """A move to another management cluster changes UIDs, and keeps the ids in the ledger."""
        assert self.witness
        return any(
            namer.hash == holding.owner.hash
            for held in holding.resources
            for namer in self.witness.namers.get(held.row["id"], ())
        )

    def _claims(self, holding: OwnerResources) -> Iterator[str]:
        if self.witness is None:
            return
        # One that shares a load balancer names it by right, and inherits it when this owner leaves.
        heirs = {
            row["vip_port_id"]: {mark.owner for mark in row["marks"]} - {holding.owner.hash}
            for row in holding.rows(LOAD_BALANCER)
        }
        for held in holding.resources:
            row = held.row
            port = row.get("vip_port_id") or row.get("port_id") or row["id"]
            for name in names_of(row):
                for namer in self.witness.namers.get(name, ()):
                    if namer.hash not in heirs.get(port, ()):
                        yield f"{namer.label} names {name}, of its {held.kind.label}."


def names_of(row: Row) -> list[str]:
    """The ids and addresses by which an object could mean this resource."""
    fields = ("id", "vip_port_id", "vip_address", "floating_ip_address")
    fixed = (each["ip_address"] for each in row.get("fixed_ips") or ())
    return [name.lower() for name in (*map(row.get, fields), *fixed) if name]


def signs_of_life(snapshot: Snapshot, holdings: Sequence[OwnerResources]) -> list[str]:
    """What the cloud shows against the word that a cluster is gone."""
    signs = [
        f"The {rows.title(SERVER, row)} is running."
        for holding in holdings
        for row in holding.rows(SERVER)
        if rows.status(row) == "ACTIVE"
    ]
    balancers = {row["id"]: row for holding in holdings for row in holding.rows(LOAD_BALANCER)}
    if not balancers:
        return signs
    scope = holdings[0].owner.scope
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
