"""An owner's resources as a tree, down to members and routes.

found = await engine.observe(lambda snapshot: resources.of_owners(snapshot, [owner]), reread=True)
console.print(resources.tree(owner.label, found))
"""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from rich.text import Text
from rich.tree import Tree

from moorage.frontends.shared.display.terminal import counted, line
from moorage.model import l7rules, rows
from moorage.model.balancer import Pool
from moorage.model.kind import Kind, Row
from moorage.model.kinds import BY_NAME, with_marks
from moorage.model.kinds.neutron import FLOATING_IP, PORT, ROUTER, SECURITY_GROUP, SUBNET
from moorage.model.kinds.nova import SERVER
from moorage.model.kinds.octavia import L7_POLICY, L7_RULE, LISTENER, LOAD_BALANCER, MEMBER, MONITOR, POOL
from moorage.model.marks import Owner
from moorage.model.refusal import CloudError, Meaning
from moorage.model.snapshot import Query, Snapshot
from moorage.plan import marked
from moorage.plan.balancer.l7 import as_rule

Found = tuple[Kind, Row]

_HEALTHY = ("ACTIVE", "ONLINE", "available", "in-use")
_UNHEALTHY = ("ERROR", "error", "DEGRADED")


class Branch(Struct, frozen=True):
    """A resource in plain values. Its JSON form is public."""

    kind: str
    id: str
    name: str
    detail: str = ""  # for people: its address, its port, what it matches
    status: str = ""
    operating_status: str = ""
    children: tuple["Branch", ...] = ()
    purpose: str = ""  # for people, in place of a name that is only a hash: a pool's backend

    @classmethod
    def of(cls, kind: Kind, row: Row, children: Iterable["Branch"] = (), detail: str = "") -> "Branch":
        name = rows.name_of(kind, row)
        # Neutron calls a VIP port DOWN while it serves, so its statuses would only mislead.
        status = "" if kind in (PORT, FLOATING_IP) else rows.status(row)
        operating = row.get("operating_status") or ""
        detail = detail or _detail(kind, row)
        return cls(kind.name, row["id"], name, detail, status, operating, tuple(children), rows.purpose(row))


def of_owners(
    snapshot: Snapshot, owners: Sequence[Owner], kinds: Sequence[Kind] | None = None
) -> list[Branch]:
    """Returns the trees of all resources of `kinds` that have the mark of one of these owners."""
    tags, kinds = {owner.tag for owner in owners}, kinds or with_marks()
    by_owner = (each for each in marked.survey(snapshot, kinds).by_owner if each.owner.tag in tags)
    found = [(each.kind, each.row) for owned in by_owner for each in owned.resources]
    return branches(snapshot, sorted(found, key=lambda each: kinds.index(each[0])), owners)


def branches(
    snapshot: Snapshot, found: Iterable[Found], owners: Sequence[Owner], wanted: Iterable[Pool] = ()
) -> list[Branch]:
    """Returns these resources, each under its parent. What others have on a load balancer is left out.

    `wanted` says what those pools are for that were taken over, and so have no description.
    """
    descriptions = {each.fields["name"]: each.fields.get("description") for each in wanted}
    by_id = {row["id"]: (kind, row) for kind, row in found}
    vips = {row["vip_port_id"]: id for id, (kind, row) in by_id.items() if kind is LOAD_BALANCER}
    below: dict[str | None, list[Found]] = {}
    for id, (kind, row) in by_id.items():
        parents = {
            FLOATING_IP: row.get("port_id"),
            PORT: vips.get(id) or row.get("device_id"),
            SUBNET: row.get("network_id"),
        }
        parent = parents.get(kind)
        parent = vips.get(parent, parent)
        below.setdefault(parent if parent in by_id else None, []).append((kind, row))

    def branch(kind: Kind, row: Row) -> Branch:
        children = [branch(*each) for each in below.get(row["id"], ())]
        if kind is LOAD_BALANCER:
            children += _BalancerContents(snapshot, row["id"], owners, descriptions).children()
        elif kind is ROUTER:
            children += [
                Branch("route", "", r["destination"], f"via {r['nexthop']}") for r in row.get("routes") or ()
            ]
        return Branch.of(kind, row, children)

    return [branch(*each) for each in below.get(None, ())]


class _BalancerContents:
    """Reads the listeners, pools, members, monitors and routes that these owners have on one load balancer."""

    def __init__(self, snapshot: Snapshot, id: str, owners: Sequence[Owner], descriptions: Row) -> None:
        def shown(row: Row) -> bool:
            return not row["marks"] or any(owner.made(mark) for owner in owners for mark in row["marks"])

        self._snapshot = snapshot
        queries = [Query.of(kind, loadbalancer_id=id) for kind in (LISTENER, POOL)]
        snapshot.need(queries)
        self._listeners, pools = (list(filter(shown, self._rows(query))) for query in queries)
        self._pools = [
            {**row, "description": row.get("description") or descriptions.get(row["name"])} for row in pools
        ]
        self._policies = {
            row["id"]: Query.of(L7_POLICY, listener_id=row["id"])
            for row in self._listeners
            if rows.has_children(row)
        }
        self._monitors = {
            row["id"]: Query.of(MONITOR, pool_id=row["id"])
            for row in self._pools
            if row.get("healthmonitor_id")
        }
        members = (Query(MEMBER, parent=row["id"]) for row in self._pools)
        snapshot.need([*self._policies.values(), *self._monitors.values(), *members])
        policies = (row for query in self._policies.values() for row in self._rows(query))
        snapshot.need(Query(L7_RULE, parent=row["id"]) for row in policies)

    def _rows(self, query: Query | None) -> Sequence[Row]:
        try:
            return self._snapshot.rows(query) if query else ()
        except CloudError as error:
            if error.meaning is Meaning.GONE:  # its parent was deleted as we read
                return ()
            raise

    def children(self) -> list[Branch]:
        """Returns the listeners, each with its default pool, and then the pools that only routes lead to."""
        pools = {row["id"]: self._pool(row) for row in sorted(self._pools, key=_pool_name)}
        listeners = []
        for row in sorted(self._listeners, key=lambda row: (row["protocol_port"], row["protocol"])):
            policies = sorted(self._rows(self._policies.get(row["id"])), key=lambda each: each["position"])
            default = [pools.pop(id)] if (id := row.get("default_pool_id")) in pools else []
            listeners.append(Branch.of(LISTENER, row, [*map(self._policy, policies), *default]))
        return listeners + list(pools.values())

    def _pool(self, row: Row) -> Branch:
        members = sorted(self._rows(Query(MEMBER, parent=row["id"])), key=lambda m: (m["name"], m["address"]))
        monitors = [Branch.of(MONITOR, each) for each in self._rows(self._monitors.get(row["id"]))]
        return Branch.of(POOL, row, monitors + [Branch.of(MEMBER, each) for each in members])

    def _policy(self, row: Row) -> Branch:
        matches = l7rules.described([as_rule(each) for each in self._rows(Query(L7_RULE, parent=row["id"]))])
        pool = next((_pool_name(p) for p in self._pools if p["id"] == row.get("redirect_pool_id")), None)
        target = pool or row.get("redirect_url") or row.get("redirect_prefix") or row["action"]
        return Branch.of(L7_POLICY, row, detail=f"{matches} -> {target}")


def _pool_name(row: Row) -> str:
    return rows.purpose(row) or str(row["name"])


def _detail(kind: Kind, row: Row) -> str:
    if kind is LISTENER:
        return f"{row['protocol']}:{row['protocol_port']}"
    if kind is MEMBER:
        address = f"[{row['address']}]" if ":" in row["address"] else row["address"]
        return f"{address}:{row['protocol_port']}"
    if kind is PORT:
        return ", ".join(fixed["ip_address"] for fixed in row.get("fixed_ips") or ())
    if kind is SECURITY_GROUP:
        return counted(len(row.get("security_group_rules") or ()), "rule")
    if kind is FLOATING_IP:
        return "" if row.get("port_id") else "not attached"
    field = {
        LOAD_BALANCER: "vip_address",
        POOL: "protocol",
        MONITOR: "type",
        SUBNET: "cidr",
        SERVER: "OS-EXT-AZ:availability_zone",
    }.get(kind, "")
    return str(row.get(field) or "")


def tree(title: str | Text, found: Iterable[Branch], *, ids: bool = True) -> Tree:
    """Returns the branches as a tree to print. With `ids`, the resources at the top show theirs."""
    root = Tree(line((title, "bold")) if isinstance(title, str) else title, guide_style="dim")
    for branch in found:
        _add_branch(root, branch, ids)
    return root


def _add_branch(parent: Tree, branch: Branch, with_id: bool) -> None:
    label = BY_NAME[branch.kind].label if branch.kind in BY_NAME else branch.kind
    # Octavia calls a policy OFFLINE for ever if it came with its load balancer, though it routes.
    operating = "" if branch.kind == L7_POLICY.name else branch.operating_status
    statuses = (_coloured(word) for word in (branch.status, operating))
    id = branch.id if with_id else ""
    name = f"for {branch.purpose}" if branch.purpose else branch.name
    node = parent.add(line((label, "cyan"), name, branch.detail, *statuses, (id, "dim")))
    for child in branch.children:
        _add_branch(node, child, False)


def _coloured(status: str) -> tuple[str, str]:
    if status == "NO_MONITOR":
        return status, "dim"
    return status, "green" if status in _HEALTHY else "red" if status.startswith(_UNHEALTHY) else "yellow"
