"""The load balancer's lock, and the cycle that each accepted write starts.

Rows form a tree: listeners and pools under the load balancer, members and the monitor under their pool,
policies under their listener, rules under their policy.
"""

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.octavia import certificates, ovn

WORKER_NAMES = {"loadbalancer": "load_balancer", "healthmonitor": "health_monitor"}
# These read the certificates before their flow starts, so a missing one leaves nothing to undo the lock.
READ_SECRETS_EARLY = ("batch_update_members", "create_pool", "create_listener")


ABOUT_ONE_LISTENER = ("update_listener", "delete_listener")


def immutable(name, row):
    return Refusal(409, f"{name} {row['id']} is immutable and cannot be updated.")


def check_unlocked(octavia, row):
    """Refuse a write to `row`, which need not be in the tree yet, unless its parents allow it."""
    parent, lb = row.parent, row.root()
    if parent.kind in ("pool", "l7policy") and parent["provisioning_status"] != "ACTIVE":
        raise _as_configured(octavia, immutable("Pool" if parent.kind == "pool" else "L7Policy", parent), lb)
    if lb["provisioning_status"] != "ACTIVE":
        raise _as_configured(octavia, immutable("Load Balancer", lb), lb)


def check_state(octavia, lb, *allowed):
    if (state := lb["provisioning_status"]) not in allowed:
        raise _as_configured(
            octavia, Refusal(409, f"Invalid state {state} of loadbalancer resource {lb['id']}"), lb
        )


def _as_configured(octavia, refusal, lb):
    if octavia.profile.busy_as_500 and lb["provisioning_status"].startswith("PENDING"):
        refusal.status = 500
    return refusal


def mark(octavia, rows, status):
    stamp = octavia.store.stamp()
    for row in rows:
        row["provisioning_status"], row["updated_at"] = status, stamp


def activate(octavia, rows):
    mark(octavia, rows, "ACTIVE")
    for row in rows:
        if not row["admin_state_up"] or (row.kind == "pool" and not row["listeners"]):
            row["operating_status"] = "OFFLINE"
        elif row.kind == "member" and "healthmonitor_id" not in row.parent:
            row["operating_status"] = "NO_MONITOR"
        else:
            row["operating_status"] = "ONLINE"


def ids(rows):
    return [{"id": row["id"]} for row in rows]


def relink(lb, *pools):
    """Bring the rows' lists of each other up to date. Member lists are long, so only those of `pools`."""
    listeners, users = lb.below("listener"), {}
    for listener in listeners:
        policies = sorted(listener.below("l7policy"), key=lambda policy: policy["position"])
        listener["l7policies"] = ids(policies)
        for position, policy in enumerate(policies, 1):
            policy["position"], policy["rules"] = position, ids(policy.below("l7rule"))
        if listener["default_pool_id"] not in lb.children:
            listener["default_pool_id"] = None
        for id in (listener["default_pool_id"], *(policy["redirect_pool_id"] for policy in policies)):
            users.setdefault(id, {})[listener["id"]] = listener
    lb["listeners"], lb["pools"] = ids(listeners), ids(lb.below("pool"))
    for pool in lb.below("pool"):
        pool["listeners"] = ids(users.get(pool["id"], {}).values())
    for pool in pools:
        pool["members"] = ids(pool.below("member"))
        pool.pop("healthmonitor_id", None)  # without a monitor the key is absent, not null
        for monitor in pool.below("healthmonitor"):
            pool["healthmonitor_id"] = monitor["id"]


def start(octavia, call, operation, lb, finish):
    cloud = octavia.cloud
    job = cloud.work.start(call, operation, lb["id"], cloud.cycle, finish)
    if not call.outside:
        cloud.cycles.append(job)


def change(octavia, call, verb, row, fields=None):
    """Start the cycle that creates, updates or deletes one child. `fields` are those that an update sent."""
    operation = f"{verb}_{WORKER_NAMES.get(row.kind, row.kind)}"
    rows = {"created": [], "updated": [], "deleted": [], f"{verb}d": [row]}
    change_many(octavia, call, operation, row.parent, **rows, fields=fields)


def change_many(octavia, call, operation, parent, created, updated, deleted, fields=None):
    lb, store, fields = parent.root(), octavia.store, fields or {}
    on_ovn = lb["provider"] == "ovn"
    call.created = tuple(store.insert(row) for row in created)
    pools = [parent] if parent.kind == "pool" else []
    relink(lb, *pools)
    above = [parent] if parent.kind in ("loadbalancer", "pool") else [parent, parent.parent]
    for pool in pools or [row for row in created + updated + deleted if row.kind == "pool"]:
        above += [lb.children[each["id"]] for each in pool["listeners"]]
    above.append(lb)
    mark(octavia, above + updated, "PENDING_UPDATE")
    mark(octavia, deleted, "PENDING_DELETE")

    def finish(succeeded):
        doomed = {row["id"] for row in deleted}
        broken = [each for each in certificates.broken_listeners(octavia, lb) if each["id"] not in doomed]
        if broken and operation in READ_SECRETS_EARLY:
            return
        if on_ovn and ovn.hangs(operation, fields):
            return
        succeeded = succeeded and not (on_ovn and ovn.fails(operation, fields))
        gone = deleted if succeeded or operation == "batch_update_members" else []
        for row in gone:
            store.remove(row)
        relink(lb, *pools)
        forgotten = on_ovn and ovn.forgets_listeners(operation, fields)
        activate(octavia, [row for row in above if not (forgotten and row.kind == "listener")])
        # Most of amphora's flows are handed every listener, and a revert overwrites the status of them all.
        if not succeeded and not on_ovn and operation not in ABOUT_ONE_LISTENER and "l7" not in operation:
            mark(octavia, lb.below("listener"), "ERROR" if operation == "create_listener" else "ACTIVE")
        if succeeded:
            activate(octavia, created + updated)
        else:
            mark(octavia, created + updated + deleted, "ERROR")
        mark(octavia, broken, "ERROR")
        if operation.endswith("health_monitor"):
            activate(
                octavia, [row for row in parent.below("member") if row["provisioning_status"] == "ACTIVE"]
            )
        if on_ovn:
            ovn.report(octavia, lb)

    start(octavia, call, operation, lb, finish)
