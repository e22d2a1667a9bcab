"""The load balancer itself: the fully populated create, update, delete, failover and the status tree."""

from collections import Counter

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.octavia import certificates, l7, listeners, ovn, pools, providers, vips, worker
from tests.fakes.cloud.octavia.schema import failure

BACK_LINKS = ("loadbalancers", "pools", "healthmonitor_id")
SUMMARY = ("id", "name", "operating_status", "provisioning_status")


def create_loadbalancer(octavia, call, fields, parent):
    who, store = call.who, octavia.store
    octavia.authorize(call, project_id := fields.get("project_id") or who.project_id)
    wanted_listeners, wanted_pools = fields.pop("listeners", []), fields.pop("pools", [])
    lb = octavia.build("loadbalancer", fields, None, project_id)
    vips.resolve(octavia, who, lb)
    if lb.get("flavor_id") and lb["flavor_id"] not in store.tables["lb_flavor"]:
        raise failure("Invalid flavor_id.")
    if lb.get("availability_zone") and lb["availability_zone"] not in store.tables["lb_zone"]:
        raise failure("Invalid availability zone.")
    lb["provider"] = lb["provider"] or octavia.profile.providers[0]
    if lb["provider"] not in octavia.providers:
        raise Refusal(400, f"Provider '{lb['provider']}' is not enabled.")
    octavia.check_quota(lb)
    vips.allocate(octavia, lb)
    _populate(octavia, who, lb, wanted_listeners, list(wanted_pools))
    rows = lb.tree()
    for kind, count in Counter(row.kind for row in rows[1:]).items():
        octavia.check_quota(next(row for row in rows if row.kind == kind), count)
    for row in rows[1:]:
        providers.check(octavia, row)
    worker.relink(lb, *lb.below("pool"))
    call.created = (store.insert(lb),)
    worker.start(
        octavia, call, "create_load_balancer", lb, lambda succeeded: _built(octavia, call, lb, succeeded)
    )
    return _whole(lb)


def _populate(octavia, who, lb, wanted_listeners, definitions):
    users = [(each, "default_pool") for each in wanted_listeners]
    users += [(policy, "redirect_pool") for each in wanted_listeners for policy in each.get("l7policies", ())]
    users = [(user, key, user.pop(key)) for user, key in users if user.get(key) is not None]
    for _, _, pool in users:
        if not pool.get("name"):
            raise failure("Pools must be named when creating a fully populated loadbalancer.")
        # Octavia counts the keys, and these two are always there.
        if pool.keys() - {"name", "admin_state_up", "tls_enabled"}:
            definitions.append(pool)
    names = [pool.get("name") for pool in definitions]
    if len(set(names)) < len(names):
        raise failure("Pool names must be unique when creating a fully populated loadbalancer.")
    for _, _, pool in users:
        if pool["name"] not in names:
            raise failure(f"Pool '{pool['name']}' was referenced but no full definition was found.")
    made = {pool.get("name"): pools.nest_pool(octavia, dict(pool), lb) for pool in definitions}
    for user, key, pool in users:
        user[f"{key}_id"] = made[pool["name"]]["id"]
    for fields in wanted_listeners:
        if fields.get("allowed_cidrs") and octavia.profile.release < 15:
            raise Refusal(500, "'NoneType' object has no attribute 'ip_address'")
        policies = fields.pop("l7policies", ())
        listener = octavia.store.link(listeners.build_listener(octavia, who, fields, lb))
        for policy in policies:
            l7.nest_policy(octavia, policy, listener)


def _built(octavia, call, lb, succeeded):
    if not (succeeded and vips.plug(octavia, lb)):
        vips.unplug(octavia, lb)
        worker.mark(octavia, [lb], "ERROR")
        return
    worker.activate(octavia, [lb])
    for child in lb.below("listener") + lb.below("pool"):
        if lb["provider"] == "ovn":
            _queue(octavia, call, child)
        elif child.kind == "listener" or child["listeners"] or octavia.profile.release >= 13:
            worker.activate(octavia, child.tree())


def _queue(octavia, call, child):
    """OVN makes the children in jobs of their own, under a load balancer that is already ACTIVE."""

    def finish(succeeded):
        rows = [row for row in child.tree() if row["provisioning_status"] == "PENDING_CREATE"]
        if succeeded:
            worker.activate(octavia, rows)
            if octavia.store.holds(child):
                ovn.report(octavia, child.root())
        else:
            worker.mark(octavia, rows, "ERROR")

    cycle = octavia.cloud.cycle
    octavia.cloud.work.start(
        call, f"create_{child.kind}", child["id"], cycle if callable(cycle) else cycle / 2, finish
    )


def _whole(lb):
    """The reply to a create, in which children stand inside their parents and do not name them."""

    def nested(row, **children):
        return {key: value for key, value in row.items() if key not in BACK_LINKS} | children

    def listener(row):
        return nested(
            row, l7policies=[{**each, "rules": each.below("l7rule")} for each in row.below("l7policy")]
        )

    def pool(row):
        monitor = next(map(nested, row.below("healthmonitor")), None)
        return nested(row, members=row.below("member"), healthmonitor=monitor)

    return {
        **lb,
        "listeners": [*map(listener, lb.below("listener"))],
        "pools": [*map(pool, lb.below("pool"))],
    }


def update_loadbalancer(octavia, call, lb, fields):
    for id in fields.get("vip_sg_ids", ()):
        vips.lookup(octavia, call.who, "security_group", id)
    worker.check_state(octavia, lb, "ACTIVE")
    lb.update(fields)
    _cycle(octavia, call, "update_load_balancer", lb)


def failover(octavia, call, lb):
    worker.check_state(octavia, lb, "ACTIVE", "ERROR")
    if lb["provider"] == "ovn":
        raise providers.unsupported("ovn", "OVN provider does not support loadbalancer failover")
    _cycle(octavia, call, "failover_load_balancer", lb)


def _cycle(octavia, call, operation, lb):
    def finish(succeeded):
        broken = certificates.broken_listeners(octavia, lb)
        worker.mark(octavia, broken, "ERROR")
        if succeeded and not (broken and operation == "failover_load_balancer"):
            worker.activate(octavia, [lb])
        else:
            worker.mark(octavia, [lb], "ERROR")

    worker.mark(octavia, [lb], "PENDING_UPDATE")
    worker.start(octavia, call, operation, lb, finish)


def delete_loadbalancer(octavia, call, lb):
    if lb.children and not call.flag("cascade"):
        raise failure(f"Cannot delete Load Balancer {lb['id']} - it has children")
    worker.check_state(octavia, lb, "ACTIVE", "ERROR")

    def finish(succeeded):
        if octavia.profile.release < 15 and certificates.broken_listeners(octavia, lb):
            return  # it stays pending for good
        if succeeded:
            vips.unplug(octavia, lb)
            ovn.end_probes(octavia, lb)
            octavia.store.remove(lb)
            octavia.deleted[lb["id"]] = lb.serial
        else:
            worker.mark(octavia, [lb], "ERROR")

    worker.mark(octavia, [lb], "PENDING_DELETE")
    worker.start(octavia, call, "delete_load_balancer", lb, finish)


def status_tree(lb):
    def summary(row, *more):
        return {key: row[key] for key in (*SUMMARY, *more)}

    def pool(row):
        monitor = next((summary(each, "type") for each in row.below("healthmonitor")), None)
        members = [summary(each, "address", "protocol_port") for each in row.below("member")]
        return {**summary(row), "health_monitor": monitor, "members": members}

    def listener(row):
        used = [each for each in lb.below("pool") if {"id": row["id"]} in each["listeners"]]
        return {**summary(row), "pools": [pool(each) for each in used]}

    return {"loadbalancer": {**summary(lb), "listeners": [listener(row) for row in lb.below("listener")]}}
