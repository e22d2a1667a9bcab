"""Pools, with their members and monitors."""

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.octavia import listeners, providers, schema, vips, worker
from tests.fakes.cloud.octavia.schema import bad_option, failure, no_nesting

DATAGRAM = ("UDP", "SCTP")
HTTP_DEFAULTS = {"http_method": "GET", "url_path": "/", "expected_codes": "200"}
RESET_BY_BATCH = {
    "weight": 1,
    "backup": False,
    "admin_state_up": True,
    "monitor_port": None,
    "monitor_address": None,
}
METADATA_ADDRESS = "169.254.169.254"  # only ever compared: Octavia refuses it as a member


def _check_persistence(protocol, fields):
    if not fields.get("session_persistence"):
        return
    persistence = {**schema.defaults("session_persistence", 0), **fields["session_persistence"]}
    if protocol in DATAGRAM and persistence["type"] != "SOURCE_IP":
        raise failure(
            f"Session persistence of type {persistence['type']} is not supported for UDP/SCTP protocol pools."
        )
    if protocol not in DATAGRAM and (
        persistence["persistence_timeout"] or persistence["persistence_granularity"]
    ):
        raise failure(
            "persistence_timeout and persistence_granularity is only for UDP and SCTP protocol pools."
        )
    if persistence["cookie_name"] and persistence["type"] != "APP_COOKIE":
        raise failure(
            'Field "cookie_name" can only be specified with session persistence of type "APP_COOKIE".'
        )
    if not persistence["cookie_name"] and persistence["type"] == "APP_COOKIE":
        raise failure(
            'Field "cookie_name" must be specified when using the "APP_COOKIE" session persistence type.'
        )
    fields["session_persistence"] = persistence


def _build_pool(octavia, fields, lb):
    _check_persistence(fields["protocol"], fields)
    links = {"loadbalancers": [{"id": lb["id"]}], "listeners": []}
    pool = octavia.build("pool", {**fields, **links}, lb)
    if pool.get("tls_enabled"):
        listeners.fill_tls_defaults(pool)
    return pool


def nest_pool(octavia, fields, lb):
    for key in ("protocol", "lb_algorithm"):
        if key not in fields:
            raise failure(f"Pool definition for '{fields.get('name')}' missing required attribute: {key}")
    if fields.get("tls_enabled"):
        known = schema.defaults("pool", octavia.profile.api)
        for key in listeners.TLS_DEFAULTS:
            if key in known and key not in fields:
                raise Refusal(500, repr(key))
    monitor, members = fields.pop("healthmonitor", None), fields.pop("members", ())
    pool = octavia.store.link(_build_pool(octavia, fields, lb))
    if monitor:
        octavia.store.link(_build_monitor(octavia, monitor, pool, nested=True))
    for member in _build_members(octavia, members, pool, ()):
        octavia.store.link(member)
    return pool


def create_pool(octavia, call, fields, parent):
    lb_id, listener_id = fields.pop("loadbalancer_id", None), fields.pop("listener_id", None)
    if not lb_id and not listener_id:
        raise failure("Must provide at least one of: loadbalancer_id, listener_id")
    listener = listener_id and octavia.find(call, "listener", listener_id)
    lb = listener.parent if listener else octavia.find(call, "loadbalancer", lb_id)
    if listener:
        listeners.check_protocols(listener["protocol"], fields["protocol"])
    children = {key: fields.pop(key, None) for key in ("members", "healthmonitor")}
    pool = _build_pool(octavia, fields, lb)
    octavia.check_quota(pool)
    if listener and listener["default_pool_id"]:
        raise Refusal(409, "This listener already has a default pool")
    worker.check_unlocked(octavia, pool)
    no_nesting(children, "members", "healthmonitor")
    providers.check(octavia, pool)
    if listener:
        listener["default_pool_id"] = pool["id"]
    worker.change(octavia, call, "create", pool)
    return pool


def update_pool(octavia, call, pool, fields):
    _check_persistence(pool["protocol"], fields)
    _update(octavia, call, pool, fields)


def delete_pool(octavia, call, pool):
    for listener in pool.parent.below("listener"):
        for policy in listener.below("l7policy"):
            if policy["redirect_pool_id"] == pool["id"]:
                raise Refusal(409, f"Pool {pool['id']} is in use by L7 policy {policy['id']}")
    _delete(octavia, call, pool)


def _update(octavia, call, row, fields):
    worker.check_unlocked(octavia, row)
    providers.check(octavia, row, fields)
    row.update(fields)
    worker.change(octavia, call, "update", row, fields)


def _delete(octavia, call, row):
    worker.check_unlocked(octavia, row)
    worker.change(octavia, call, "delete", row)


update_member, delete_member, delete_healthmonitor = _update, _delete, _delete


def _key(member):
    return member["address"], member["protocol_port"]


def _build_members(octavia, wanted, pool, existing):
    taken, members = set(existing), []
    status = "OFFLINE" if "healthmonitor_id" in pool else "NO_MONITOR"
    for fields in wanted:
        address, port = key = _key(fields)
        if address == METADATA_ADDRESS:
            raise bad_option(address, "member address")
        if key in taken:
            raise Refusal(
                409, f"Another member on this pool is already using ip {address} on protocol_port {port}"
            )
        taken.add(key)
        fields.pop("request_sriov", None)
        members.append(member := octavia.build("member", fields, pool))
        member["operating_status"] = status
    return members


def _check_subnets(octavia, who, members):
    for id in dict.fromkeys(member.get("subnet_id") for member in members):
        if id:
            vips.lookup(octavia, who, "subnet", id)


def create_member(octavia, call, fields, pool):
    _check_subnets(octavia, call.who, [fields])
    draft = octavia.build("member", {}, pool)
    octavia.check_quota(draft)
    worker.check_unlocked(octavia, draft)
    [member] = _build_members(octavia, [fields], pool, map(_key, pool.below("member")))
    providers.check(octavia, member)
    worker.change(octavia, call, "create", member)
    return member


def replace_members(octavia, call, pool, wanted):
    draft = octavia.build("member", {}, pool)
    worker.check_unlocked(octavia, draft)
    old, changes, repeated = {_key(member): member for member in pool.below("member")}, {}, False
    for fields in wanted:
        if _key(fields) in old:
            repeated |= _key(fields) in changes
            changes[_key(fields)] = {**RESET_BY_BATCH, **fields}
    if repeated and octavia.profile.release >= 15:
        raise failure("Member must be updated only once in the same request.")
    if not old and not wanted:
        return
    new = [fields for fields in wanted if _key(fields) not in old]
    deleted = [] if call.flag("additive_only") else [row for key, row in old.items() if key not in changes]
    if len(new) > len(deleted):
        octavia.check_quota(draft, len(new) - len(deleted))
    _check_subnets(octavia, call.who, new)
    created = _build_members(octavia, new, pool, ())
    for member in created:
        providers.check(octavia, member, batch=True)
    for key, fields in changes.items():
        octavia.check_tags(fields)
        providers.check(octavia, old[key], fields, batch=True)
    for key, fields in changes.items():
        old[key].update(
            {name: value for name, value in fields.items() if name in old[key] and name != "project_id"}
        )
    # With `additive_only`, the worker is still handed the members that were left out.
    updated = [row for key, row in old.items() if key in changes or not deleted]
    worker.change_many(octavia, call, "batch_update_members", pool, created, updated, deleted)
    if repeated:
        octavia.cloud.work.drop(pool.parent["id"])  # the batch never ends


def _check_monitor(monitor, pool):
    if monitor["type"] in ("HTTP", "HTTPS"):
        monitor.update({key: monitor.get(key) or default for key, default in HTTP_DEFAULTS.items()})
    for key in HTTP_DEFAULTS:
        if monitor.get(key) and monitor["type"] not in ("HTTP", "HTTPS"):
            raise bad_option(key, f"health monitors of type {monitor['type']}")
    if monitor.get("domain_name") and not monitor.get("http_version"):
        raise failure("'http_version' must be specified when 'domain_name' is provided.")
    if monitor["type"] == "UDP-CONNECT" and pool["protocol"] in DATAGRAM and monitor["delay"] < 3:
        raise failure(
            f"The request delay value {monitor['delay']} should be larger "
            "than 3 for UDP-CONNECT health monitor type."
        )


def _build_monitor(octavia, fields, pool, *, nested=False):
    kind, old = fields["type"], octavia.profile.api < 16
    allowed = ("UDP-CONNECT",) if old else ("UDP-CONNECT", "SCTP", "TCP", "HTTP")
    if pool["protocol"] in DATAGRAM and kind not in allowed and not (old and nested):
        raise failure(
            f"The associated pool protocol is {pool['protocol']}, so only a "
            f"{'/'.join(allowed)} health monitor is supported."
        )
    if pool["protocol"] not in DATAGRAM and kind in ("UDP-CONNECT", "SCTP"):
        raise failure(f"The {kind} type is only supported for pools of type UDP/SCTP.")
    _check_monitor(fields, pool)
    return octavia.build("healthmonitor", {**fields, "pools": [{"id": pool["id"]}]}, pool)


def create_healthmonitor(octavia, call, fields, parent):
    pool = octavia.find(call, "pool", fields.pop("pool_id"))
    monitor = _build_monitor(octavia, fields, pool)
    octavia.check_quota(monitor)
    worker.check_unlocked(octavia, monitor)
    if "healthmonitor_id" in pool:
        raise Refusal(409, "This pool already has a health monitor")
    providers.check(octavia, monitor)
    worker.change(octavia, call, "create", monitor)
    return monitor


def update_healthmonitor(octavia, call, monitor, fields):
    _check_monitor(merged := {**monitor, **fields}, monitor.parent)
    _update(octavia, call, monitor, {key: merged[key] for key in (*fields, *HTTP_DEFAULTS)})
