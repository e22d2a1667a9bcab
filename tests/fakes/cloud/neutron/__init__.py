"""Neutron: routing, policy, quota, tags and revisions, for every kind alike."""

from collections import Counter, defaultdict

from tests.fakes.cloud import paging
from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.keystone import Bearer
from tests.fakes.cloud.neutron import networks, ports, routers, schema, security, trunks
from tests.fakes.cloud.neutron.listing import listing

# kind: (the module that creates, updates and deletes it, its name in error types, its "not found" text)
KINDS = {
    "network": (networks, "Network", "Network {} could not be found."),
    "subnet": (networks, "Subnet", "Subnet {} could not be found."),
    "port": (ports, "Port", "Port {} could not be found."),
    "trunk": (trunks, "Trunk", "Trunk {} could not be found."),
    "router": (routers, "Router", "Router {} could not be found"),
    "floatingip": (routers, "FloatingIP", "Floating IP {} could not be found"),
    "security_group": (security, "SecurityGroup", "Security group {} does not exist"),
    "security_group_rule": (security, "SecurityGroupRule", "Security group rule {} does not exist"),
}
ROUTER_ACTIONS = {
    "add_router_interface": "router",
    "remove_router_interface": "router",
    "add_extraroutes": "extraroute-atomic",
    "remove_extraroutes": "extraroute-atomic",
}
EXTENSIONS = (
    *("allowed-address-pairs", "availability_zone", "binding", "empty-string-filtering", "ext-gw-mode"),
    *("external-net", "extra_dhcp_opt", "extraroute", "extraroute-atomic", "filter-validation"),
    *("fip-port-details", "ip-substring-filtering", "net-mtu", "net-mtu-writable", "pagination"),
    *("port-security", "port-security-groups-filtering", "project-id", "quota_details", "quotas"),
    *("revision-if-match", "router", "security-group", "sorting", "standard-attr-description"),
    *("standard-attr-revisions", "standard-attr-tag", "standard-attr-timestamp", "stateful-security-group"),
    "tag-creation",
)
OVN_FIELDS = {
    "router": {"enable_default_route_bfd": False, "enable_default_route_ecmp": False, "enable_snat": True},
    "floatingip": {"dns_domain": "", "dns_name": ""},
}
NOT_FOUND = "The resource could not be found."


class Neutron:
    def __init__(self, cloud):
        self.cloud, self.store = cloud, cloud.store
        self.devices = defaultdict(dict)  # device id: {id: port}
        self.default_groups = {}
        # ML2/OVN does not announce this one, though the filter works.
        unannounced = ("port-security-groups-filtering",) if cloud.profile.ml2_ovn else ()
        lacking = (*cloud.profile.without_extensions, *unannounced)
        self.extensions = [alias for alias in EXTENSIONS if alias not in lacking]

    def add_trunks(self):
        """Turns on the plugin, which Neutron does not have by default."""
        self.extensions.append("trunk")

    def error(self, refusal):
        error = {"type": refusal.type or "HTTPInternalServerError", "message": refusal.message, "detail": ""}
        if refusal.type == "unwrapped":
            return ({**error, "type": "HTTPNotFound"},)
        return ({"NeutronError": error},)

    def versions(self, call):
        links = [{"rel": "self", "href": f"{self.cloud.front.base(call)}/v2.0/"}]
        return 200, {"versions": [{"id": "v2.0", "status": "CURRENT", "links": links}]}

    # For the kinds' modules, and for the other services

    def admin(self, project_id):
        return Bearer(project_id, ["admin"])

    def add(self, kind, fields, parent=None):
        stamp = self.store.stamp() + "Z"
        standard = {"id": self.store.new_id(), "tags": [], "created_at": stamp, "updated_at": stamp}
        if self.cloud.profile.ml2_ovn:
            standard |= OVN_FIELDS.get(kind, {})
        return self.store.insert(self.store.make(kind, {**standard, "revision_number": 0, **fields}, parent))

    def change(self, row, fields):
        row.update(fields, updated_at=self.store.stamp() + "Z", revision_number=row["revision_number"] + 1)

    def default_group(self, project_id):
        group = self.default_groups.get(project_id)
        if group is None or not self.store.holds(group):
            fields = {"name": "default", "description": "Default security group", "stateful": True}
            group = security.add_group(self, {**fields, "project_id": project_id, "tenant_id": project_id})
            group.shown_at, self.default_groups[project_id] = 0, group
        return group

    def create(self, kind, who, body, *, quota=True):
        return self._create(kind, who, [body], quota)[0]

    def find(self, kind, id, who, change=None):
        """The row, if the database shows it to `who`. `change` names a rule that only its owner passes."""
        row = self.store.tables[kind].get(id)
        if row is None or not self.arrived(row, who) or not (self._public(row) or self._own(row, who)):
            raise Refusal(404, KINDS[kind][2].format(id), f"{KINDS[kind][1]}NotFound")
        if change and not who.admin and not (self._own(row, who) and "member" in who.roles):
            if not self.readable(row, who):
                raise Refusal(404, NOT_FOUND, "HTTPNotFound")
            raise schema.not_authorized(f"rule:{change}")
        return row

    def readable(self, row, who):
        """The policy's answer. Without `reader`, a project's own resources are hidden from it."""
        return who.admin or ("reader" in who.roles and self._own(row, who)) or self._public(row)

    def shown(self, row, who):
        if who.admin or "reader" in who.roles:
            return row
        return {key: value for key, value in row.items() if key != "tags"}

    def arrived(self, row, who):
        return row.shown_at <= self.store.now or not who.document

    def _own(self, row, who):
        if who.admin or row["project_id"] == who.project_id:
            return True
        return row.kind == "port" and row.parent["project_id"] == who.project_id

    def _public(self, row):
        network = row.parent if row.kind == "subnet" else row
        return network.kind == "network" and (network["shared"] or network["router:external"])

    # Requests

    def handle(self, call):
        plural, *rest = call.path.removesuffix(".json").strip("/").split("/")
        kind = plural.replace("-", "_")[:-1]
        if kind not in KINDS or not plural.endswith("s") or (kind == "trunk" and kind not in self.extensions):
            return self._about(call, plural, rest)
        who, call.kind = call.who, kind
        match (call.method, *rest):
            case ("GET",):
                return listing(self, call, kind)
            case ("POST",):
                return self._post(call, kind)
            case ("GET", id):
                return 200, {kind: paging.trim(self._read(kind, id, who), call.query.get("fields"))}
            case ("PUT", id) if kind != "security_group_rule":
                fields = schema.check(kind, self._body(call, kind), who, creating=False)
                row = self._for_change(call, kind, id, "update")
                if update := getattr(KINDS[kind][0], f"update_{kind}", None):
                    update(self, who, row, fields)
                else:
                    self.change(row, fields)
                return 200, {kind: self.shown(row, who)}
            case ("DELETE", id):
                self._delete(who, self._for_change(call, kind, id, "delete"))
                return (204,)
            case (_, id, "tags", *tag) if kind != "security_group_rule":
                return self._tags(call, self.find(kind, id, who, call.write and f"update_{kind}"), *tag[:1])
            case ("PUT", id, "add_subports") if kind == "trunk":
                return 200, trunks.add_subports(
                    self, who, self.find(kind, id, who, "add_subports"), call.body
                )
            case ("PUT", id, action) if kind == "router" and ROUTER_ACTIONS.get(action) in self.extensions:
                self._read(kind, id, who)
                body = call.body if isinstance(call.body, dict) else {}
                return 200, getattr(routers, action)(self, who, self.find(kind, id, who, action), body)
        raise Refusal(404, NOT_FOUND, "HTTPNotFound")

    def _read(self, kind, id, who):
        row = self.find(kind, id, who)
        if not self.readable(row, who):
            raise Refusal(
                404, NOT_FOUND, "unwrapped" if kind in ("network", "subnet", "port") else "HTTPNotFound"
            )
        return row

    def _body(self, call, key):
        if not isinstance(call.body, dict):
            raise schema.bad_request("Resource body required")
        if key not in call.body:
            raise schema.bad_request(f"Unable to find '{key}' in request body")
        return call.body[key]

    def _post(self, call, kind):
        bulk = isinstance(call.body, dict) and f"{kind}s" in call.body
        bodies = call.body[f"{kind}s"] if bulk else [self._body(call, kind)]
        if not bodies:
            raise schema.bad_request("Resources required")
        call.created = self._create(kind, call.who, bodies)
        rows = [self.shown(row, call.who) for row in call.created]
        return 201, {f"{kind}s": rows} if bulk else {kind: rows[0]}

    def _create(self, kind, who, bodies, quota=True):
        batch, rows = [schema.check(kind, body, who, creating=True) for body in bodies], []
        if not (who.admin or "member" in who.roles):
            raise schema.not_authorized(f"rule:create_{kind}")
        for project_id, count in Counter(fields["project_id"] for fields in batch).items():
            limit = self.cloud.quota(project_id, kind) if quota else -1
            if limit >= 0 and self.store.count(kind, project_id) + count > limit:
                raise Refusal(409, f"Quota exceeded for resources: ['{kind}'].", "OverQuota")
        if kind == "security_group_rule":
            security.check_batch(batch)
        try:
            for fields in batch:
                rows.append(getattr(KINDS[kind][0], f"create_{kind}")(self, who, fields))
        except Refusal:
            for row in rows:
                self._delete(who, row)
            raise
        return rows

    def _delete(self, who, row):
        getattr(KINDS[row.kind][0], f"delete_{row.kind}")(self, who, row)

    def _for_change(self, call, kind, id, verb):
        row = self.find(kind, id, call.who, f"{verb}_{kind}")
        name, _, number = call.headers.get("if-match", "").partition("=")
        if name == "revision_number" and "revision-if-match" in self.extensions:
            if not number.isdecimal():
                raise schema.bad_request(
                    "Revision number etag must be in the format of revision_number=<int>"
                )
            if int(number) != row["revision_number"]:
                message = f"Constrained to {number}, but current revision is {row['revision_number']}"
                raise Refusal(412, message, "RevisionNumberConstraintFailed")
        return row

    def _tags(self, call, row, tag=None):
        old = row["tags"]
        if tag is not None and tag not in old and call.method in ("GET", "DELETE"):
            raise Refusal(404, f"Tag {tag} could not be found.", "TagNotFound")
        if call.method == "GET":
            return (200, {"tags": old}) if tag is None else (204,)
        if call.method == "DELETE":
            self.change(row, {"tags": [each for each in old if tag not in (None, each)]})
            return (204,)
        try:
            given = schema.list_of(schema.text)([tag] if tag else self._body(call, "tags"))
        except ValueError as error:
            raise schema.invalid_input(str(error)) from None
        tags = sorted({*given, *(old if tag or call.method == "POST" else ())})
        if len(tags) > 50:
            raise Refusal(400, "The number of tags exceed the per-resource limit of 50", "BadRequest")
        if tags != old:
            self.change(row, {"tags": tags})
        return (201,) if tag else (200, {"tags": given})

    def _about(self, call, plural, rest):
        match (call.method, plural, *rest):
            case ("GET", ""):
                return 200, {"resources": []}
            case ("GET", "extensions"):
                return 200, {"extensions": [self._extension(alias) for alias in self.extensions]}
            case ("GET", "extensions", alias):
                if alias not in self.extensions:
                    raise Refusal(404, f"Extension with alias {alias} does not exist", "HTTPNotFound")
                return 200, {"extension": self._extension(alias)}
            case ("GET", "quotas", project_id, *details) if details in ([], ["details"]):
                if project_id != call.who.project_id and not call.who.admin:
                    message = "Only admin is authorized to access quotas for another tenant"
                    raise Refusal(403, f"User does not have admin privileges: {message}.", "AdminRequired")
                quota = {
                    kind: self.cloud.quota(project_id, kind) for kind in (*KINDS, "rbac_policy", "subnetpool")
                }
                if details:
                    used = {kind: self.store.count(kind, project_id) for kind in quota}
                    quota = {
                        kind: {"limit": quota[kind], "used": used[kind], "reserved": 0} for kind in quota
                    }
                return 200, {"quota": quota}
        raise Refusal(404, NOT_FOUND, "HTTPNotFound")

    def _extension(self, alias):
        return {
            "alias": alias,
            "name": alias,
            "description": "",
            "updated": "2016-01-01T10:00:00-00:00",
            "links": [],
        }
