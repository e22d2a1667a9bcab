"""Octavia: routing, policy and quota, for every kind alike."""

from tests.fakes.cloud import paging
from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.octavia import balancers, l7, listeners, pools, schema
from tests.fakes.cloud.octavia.listing import listing

# kind: (its module, its collection, its key in bodies, its name in errors, its argument in errors)
KINDS = {
    "loadbalancer": (balancers, "loadbalancers", "loadbalancer", "Load Balancer", "load_balancer"),
    "listener": (listeners, "listeners", "listener", "Listener", "listener_"),
    "pool": (pools, "pools", "pool", "Pool", "pool_"),
    "member": (pools, "members", "member", "Member", "member_"),
    "healthmonitor": (pools, "healthmonitors", "healthmonitor", "Health Monitor", "health_monitor_"),
    "l7policy": (l7, "l7policies", "l7policy", "L7 Policy", "l7policy_"),
    "l7rule": (l7, "rules", "rule", "L7 Rule", "rule_"),
}
BY_COLLECTION = {spec[1]: kind for kind, spec in KINDS.items()}
NESTED = {"member": "pool", "l7rule": "l7policy"}
FORBIDDEN = "Policy does not allow this request to be performed."
STATISTICS = ("active_connections", "bytes_in", "bytes_out", "request_errors", "total_connections")


class Octavia:
    def __init__(self, cloud):
        self.cloud, self.store, self.profile = cloud, cloud.store, cloud.profile
        self.project_id = self.store.new_hex()  # of the service, which owns the amphorae's ports and groups
        self.deleted = {}  # id: serial; a deleted load balancer still works as a marker
        self.probes = {}  # the id of an OVN load balancer: the subnet ids and addresses that it probes
        names = self.profile.providers
        self.providers = (*names, "octavia") if "amphora" in names else names

    def error(self, refusal):
        code = "Server" if refusal.status >= 500 else "Client"
        return ({"faultcode": code, "faultstring": refusal.message, "debuginfo": None},)

    def versions(self, call):
        links, newest = [{"href": f"{self.cloud.front.base(call)}/v2", "rel": "self"}], self.profile.api
        versions = [
            {
                "id": f"v2.{minor}",
                "status": "CURRENT" if minor == newest else "SUPPORTED",
                "updated": "2016-12-11T00:00:00Z",
                "links": links,
            }
            for minor in range(newest + 1)
        ]
        return 200, {"versions": versions}

    # For the kinds' modules

    def build(self, kind, fields, parent, project_id=None):
        self.check_tags(fields)
        project_id = project_id or parent["project_id"]
        row = self.store.make(kind, schema.defaults(kind, self.profile.api), parent)
        row.update(fields, id=self.store.new_id(), project_id=project_id, tenant_id=project_id)
        row.update(provisioning_status="PENDING_CREATE", operating_status="OFFLINE")
        row.update(created_at=self.store.stamp(), updated_at=None)
        return row

    def check_tags(self, fields):
        tags = fields.get("tags", ())
        if len(tags) > 1 and len(set(tags)) < len(tags):
            raise Refusal(409, "Already an entity with that specified id.")

    def check_quota(self, row, count=1):
        limit = self.cloud.quota(row["project_id"], row.kind)
        if limit >= 0 and self.store.count(row.kind, row["project_id"]) + count > limit:
            raise Refusal(403, f"Quota has been met for resources: {KINDS[row.kind][3]}")

    def authorize(self, call, project_id):
        who, allowed = call.who, ["load-balancer_member"]
        if self.profile.release >= 16:
            allowed += ["member"] if call.write else ["member", "reader"]
        if not who.admin and (project_id != who.project_id or not any(role in who.roles for role in allowed)):
            raise Refusal(403, FORBIDDEN)

    def find(self, call, kind, id):
        row = self.store.tables[kind].get(id)
        if row is None or (row.shown_at > self.store.now and call.method == "GET" and not call.outside):
            raise Refusal(404, f"{KINDS[kind][3]} {id} not found.")
        self.authorize(call, row["project_id"])
        return row

    # Requests

    def handle(self, call):
        area, *parts = call.parts
        if area in ("v2", "v2.0"):
            raise Refusal(403, FORBIDDEN)
        kind, parent = BY_COLLECTION.get(parts[0]) if area == "lbaas" and parts else None, None
        if kind is None or kind in NESTED:
            return self._about(call, parts if area == "lbaas" else [])
        if len(parts) > 2 and NESTED.get(BY_COLLECTION.get(parts[2])) == kind:
            kind, parent, parts = BY_COLLECTION[parts[2]], self.find(call, kind, parts[1]), parts[2:]
        (module, plural, key, name, _), call.kind = KINDS[kind], kind
        match (call.method, *parts[1:]):
            case ("GET",):
                return listing(self, call, kind, plural, parent)
            case ("POST",):
                return 201, {
                    key: getattr(module, f"create_{kind}")(self, call, self._fields(call, kind, "P"), parent)
                }
            case ("PUT",) if kind == "member":
                pools.replace_members(self, call, parent, self._batch(call))
                return (202,)
            case (_, id, *rest):
                fields = self._fields(call, kind, "U") if call.method == "PUT" and not rest else None
                row = self.find(call, kind, id)
                if parent is not None and row.parent is not parent:
                    raise Refusal(404, f"{name} {id} not found.")
                return self._one(call, row, fields, rest)
        raise Refusal(405, "The method is not allowed for this resource.")

    def _one(self, call, row, fields, rest):
        module, _, key, _, _ = KINDS[row.kind]
        match (call.method, *rest):
            case ("GET",):
                return 200, {key: paging.trim(row, call.query.get("fields"))}
            case ("PUT",):
                self.check_tags(fields)
                fields.pop("tenant_id", None)
                getattr(module, f"update_{row.kind}")(self, call, row, fields)
                return 200, {key: row}
            case ("DELETE",):
                getattr(module, f"delete_{row.kind}")(self, call, row)
                return (204,)
            case ("GET", "status" | "statuses") if row.kind == "loadbalancer":
                return 200, {"statuses": balancers.status_tree(row)}
            case ("GET", "stats") if row.kind in ("loadbalancer", "listener"):
                return 200, {"stats": dict.fromkeys(STATISTICS, 0)}
            case ("PUT", "failover") if row.kind == "loadbalancer":
                if not call.who.admin:
                    raise Refusal(403, FORBIDDEN)
                balancers.failover(self, call, row)
                return (202,)
        raise Refusal(404, "The resource could not be found.")

    def _fields(self, call, kind, where):
        _, _, key, _, argument = KINDS[kind]
        if not isinstance(call.body, dict) or key not in call.body:
            raise Refusal(400, f'Missing argument: "{argument}"')
        return schema.check(kind, call.body[key], where, self.profile.api, f"{argument}.{key}")

    def _batch(self, call):
        if "additive_only" in call.query and self.profile.api < 11:
            raise Refusal(400, 'Unknown argument: "additive_only"')
        if not isinstance(call.body, dict) or not isinstance(call.body.get("members"), list):
            raise Refusal(400, 'Missing argument: "members_"')
        return [
            schema.check("member", each, "P", self.profile.api, "members_.members")
            for each in call.body["members"]
        ]

    def _about(self, call, parts):
        match (call.method, *parts):
            case ("GET", "providers"):
                return 200, {
                    "providers": [{"name": name, "description": name} for name in self.profile.providers]
                }
            case ("GET", "quotas", project_id):
                self.authorize(call, project_id)
                kinds = [kind for kind in KINDS if self.profile.api >= 19 or not kind.startswith("l7")]
                quota = {kind: self.cloud.quota(project_id, kind) for kind in kinds}
                older = {"load_balancer": quota["loadbalancer"], "health_monitor": quota["healthmonitor"]}
                return 200, {"quota": {**quota, **older, "project_id": project_id, "tenant_id": project_id}}
            case ("GET", "flavors", *id) if self.profile.api >= 6:
                return self._offers(call, "lb_flavor", "flavor", id)
            case ("GET", "availabilityzones", *id) if self.profile.api >= 14:
                return self._offers(call, "lb_zone", "availability_zone", id)
        raise Refusal(404, "The resource could not be found.")

    def _offers(self, call, kind, key, id):
        table = self.store.tables[kind]
        if not id:
            rows = [row for row in table.values() if call.param("name") in (None, row["name"])]
            return 200, {f"{key}s": rows, f"{key}s_links": []}
        if id[0] not in table:
            raise Refusal(404, f"{key.replace('_', ' ').title()} {id[0]} not found.")
        return 200, {key: table[id[0]]}
