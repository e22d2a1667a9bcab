"""Keystone: users, credentials, trusts, tokens and the catalog."""

from datetime import UTC, datetime
from http import HTTPStatus

from msgspec import Struct

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.front import INTERFACES, SERVICES
from tests.fakes.cloud.store import iso

DOMAIN = {"id": "default", "name": "Default"}
ROLES = ("admin", "member", "reader", "load-balancer_member", "creator", "service")
DENIED = "The request you have made requires authentication."


class Bearer(Struct):
    """Whom a token stands for."""

    project_id: str | None
    roles: list  # shared with the assignment or credential, so that a change reaches live tokens
    user_id: str = ""
    expires: float = float("inf")
    credential: dict | None = None
    document: dict | None = None

    @property
    def admin(self):
        return "admin" in self.roles


class Keystone:
    def __init__(self, cloud):
        self.cloud, self.store = cloud, cloud.store
        self.tables = cloud.store.tables
        self.tokens = {}
        self.role_ids = {name: self.store.new_hex() for name in ROLES}

    def add(self, kind, private=None, **fields):
        row = self.store.make(kind, {"id": self.store.new_hex(), **fields})
        row.private = private
        return self.store.insert(row)

    def bearer(self, token):
        bearer = self.tokens.get(token)
        if bearer is None or bearer.expires <= self.store.now or bearer.user_id not in self.tables["user"]:
            return None
        return bearer if bearer.credential is None or self.store.holds(bearer.credential) else None

    def error(self, refusal):
        title = HTTPStatus(refusal.status).phrase
        return ({"error": {"code": refusal.status, "message": refusal.message, "title": title}},)

    def handle(self, call):
        if call.path == "/":
            return self._versions(call)
        route = (call.method, *call.parts) if call.versioned else ()
        if route == ("POST", "auth", "tokens"):
            return self._login(call)
        who = call.who = call.who or self.bearer(call.headers.get("x-auth-token"))
        if who is None:
            raise Refusal(401, DENIED)
        match route:
            case ("GET" | "HEAD" | "DELETE", "auth", "tokens"):
                token = call.headers.get("x-subject-token")
                if (subject := self.bearer(token)) is None:
                    raise Refusal(404, "Failed to validate token")
                if call.method == "DELETE":
                    del self.tokens[token]
                    return (204,)
                return 200, {"token": subject.document}, {"x-subject-token": token}
            case ("GET", "auth", "catalog"):
                return 200, {"catalog": self._catalog(who.project_id)}
            case ("GET", "auth", "projects"):
                assigned = self.tables["user"][who.user_id].private["roles"]
                return 200, {"projects": [self.tables["project"][id] for id in assigned]}
            case ("GET", "projects", id) if id == who.project_id:
                return 200, {"project": self.tables["project"][id]}
            case ("GET", "users", id) if id == who.user_id:
                return 200, {"user": self.tables["user"][id]}
            case (_, "users", id, "application_credentials", *rest) if id == who.user_id:
                return self._credentials(call, *rest[:1])
            case ("POST", "OS-TRUST", "trusts"):
                return 201, {"trust": self._trust(who, call.body["trust"])}
            case ("GET", "roles") if who.admin:
                return 200, {"roles": self._roles(call.query.get("name", ROLES))}
            case (_, "roles" | "users" | "projects" as what, *_):
                action = f"identity:list_{what}"
                raise Refusal(403, f"You are not authorized to perform the requested action: {action}.")
        raise Refusal(404, "The resource could not be found.")

    def _versions(self, call):
        version = {
            "id": "v3.14",
            "status": "stable",
            "updated": "2020-04-07T00:00:00Z",
            "links": [{"rel": "self", "href": self.cloud.front.bases["identity", call.interface] + "/v3/"}],
            "media-types": [
                {"base": "application/json", "type": "application/vnd.openstack.identity-v3+json"}
            ],
        }
        return (200, {"version": version}) if call.versioned else (300, {"versions": {"values": [version]}})

    # Tokens

    def _login(self, call):
        try:
            identity, scope = call.body["auth"]["identity"], call.body["auth"].get("scope")
            method = identity["methods"][0]
            proof = identity[method]
            if method == "application_credential":
                bearer = self._by_credential(proof, scope)
            else:
                bearer = self._scoped(
                    self._by_token(proof) if method == "token" else self._by_password(proof), scope
                )
        except (KeyError, IndexError, TypeError, AttributeError):
            raise Refusal(400, "Invalid input for field/attribute auth.") from None
        bearer.expires = min(bearer.expires, self.store.now + self.cloud.token_life)
        bearer.document = self._document(bearer, method, "nocatalog" not in call.query)
        token = f"gAAAAA{self.store.new_hex()}"
        self.tokens[token] = bearer
        return 201, {"token": bearer.document}, {"x-subject-token": token}

    def _named(self, kind, reference):
        if "id" in reference:
            return self.tables[kind].get(reference["id"])
        if "domain" not in reference:
            raise Refusal(
                400, f"Invalid input for field identity/password/{kind}: 'domain' is a required property"
            )
        domain = reference["domain"]
        if domain.get("id") != "default" and domain.get("name", "").lower() != "default":
            return None
        return next((row for row in self.tables[kind].values() if row["name"] == reference["name"]), None)

    def _by_password(self, proof):
        user = self._named("user", proof["user"])
        if user is None or user.private["password"] != proof["user"]["password"]:
            raise Refusal(401, DENIED)
        return Bearer(None, [], user["id"])

    def _by_token(self, proof):
        if (old := self.bearer(proof["id"])) is None:
            raise Refusal(404, "Failed to validate token")
        return Bearer(None, [], old.user_id, old.expires, old.credential)

    def _by_credential(self, proof, scope):
        table = self.tables["application_credential"]
        if "id" in proof:
            row = table.get(proof["id"])
            if row is None:
                raise Refusal(404, f"Could not find Application Credential: {proof['id']}.")
        else:
            user = self._named("user", proof["user"]) or {"id": None}
            row = next(
                (r for r in table.values() if (r["user_id"], r["name"]) == (user["id"], proof["name"])), None
            )
        if (
            row is None
            or row.private["secret"] != proof["secret"]
            or row.private["expires"] <= self.store.now
        ):
            raise Refusal(401, DENIED)
        if row["user_id"] not in self.tables["user"]:
            raise Refusal(404, f"Could not find user: {row['user_id']}.")
        if scope:
            raise Refusal(
                401,
                "Error authenticating with application credential: Application "
                "credentials cannot request a scope.",
            )
        return Bearer(row["project_id"], row.private["roles"], row["user_id"], row.private["expires"], row)

    def _scoped(self, bearer, scope):
        if not scope or scope == "unscoped":
            return bearer
        if "OS-TRUST:trust" in scope:
            id = scope["OS-TRUST:trust"]["id"]
            if (trust := self.tables["trust"].get(id)) is None:
                raise Refusal(404, f"Could not find trust: {id}.")
            if trust["trustee_user_id"] != bearer.user_id:
                raise Refusal(403, "You are not authorized to perform the requested action.")
            user_id = trust["trustor_user_id"] if trust["impersonation"] else bearer.user_id
            return Bearer(trust["project_id"], trust.private["roles"], user_id, bearer.expires, trust)
        project = self._named("project", scope["project"]) if "project" in scope else None
        roles = project and self.tables["user"][bearer.user_id].private["roles"].get(project["id"])
        if not roles:
            raise Refusal(401, DENIED)
        return Bearer(project["id"], roles, bearer.user_id, bearer.expires, bearer.credential)

    def _document(self, bearer, method, with_catalog):
        user, grant = self.tables["user"][bearer.user_id], bearer.credential
        document = {
            "methods": [method],
            "user": {"id": user["id"], "name": user["name"], "domain": DOMAIN, "password_expires_at": None},
            "audit_ids": [self.store.new_hex()[:22]],
            "issued_at": f"{self.store.stamp()}.000000Z",
            "expires_at": f"{iso(bearer.expires)}.000000Z",
        }
        if bearer.project_id:
            project = self.tables["project"][bearer.project_id]
            document["project"] = {"id": project["id"], "name": project["name"], "domain": DOMAIN}
            document |= {"is_domain": False, "roles": self._roles(bearer.roles)}
            if with_catalog:
                document["catalog"] = self._catalog(bearer.project_id)
        if grant and grant.kind == "trust":
            users = {f"{side}_user": {"id": grant[f"{side}_user_id"]} for side in ("trustor", "trustee")}
            document["OS-TRUST:trust"] = {"id": grant["id"], "impersonation": grant["impersonation"], **users}
        elif grant:
            summary = {"id": grant["id"], "name": grant["name"], "restricted": not grant["unrestricted"]}
            document["application_credential"] = summary
        return document

    def _roles(self, names):
        return [{"id": self.role_ids[name], "name": name} for name in names if name in self.role_ids]

    def _catalog(self, project_id):
        cloud = self.cloud
        return [
            {
                "id": SERVICES[service][0],
                "name": SERVICES[service][0],
                "type": service,
                "endpoints": [
                    {
                        "id": f"{SERVICES[service][0]}-{interface}",
                        "interface": interface,
                        "region": cloud.region,
                        "region_id": cloud.region,
                        "url": cloud.front.endpoint(service, interface, project_id),
                    }
                    for interface in INTERFACES
                ],
            }
            for service in cloud.catalog
        ]

    # Delegation

    def _delegated(self, who, asked):
        names = {id: name for name, id in self.role_ids.items()}
        roles = [role.get("name") or names.get(role.get("id")) for role in asked or ()] or list(who.roles)
        for role in roles:
            if role not in ROLES:
                raise Refusal(404, f"Could not find role: {role}.")
            if role not in who.roles:
                where = f"role: {self.role_ids[role]}, user or group: {who.user_id}"
                raise Refusal(
                    400, f"Invalid application credential: Could not find role assignment with {where}."
                )
        return [*roles, "reader"] if "member" in roles and "reader" not in roles else roles

    def _trust(self, who, body):
        roles = self._delegated(who, body.get("roles"))
        fields = {
            key: body.get(key)
            for key in ("trustor_user_id", "trustee_user_id", "project_id", "impersonation")
        }
        return self.add("trust", {"roles": roles}, **fields, roles=self._roles(roles), expires_at=None)

    def _credentials(self, call, id=None):
        who, table, call.kind = call.who, self.tables["application_credential"], "application_credential"
        own = [row for row in table.values() if row["user_id"] == who.user_id]
        if call.write and who.credential and not who.credential.get("unrestricted"):
            method = "Using method 'application_credential'"
            raise Refusal(403, f"{method} is not allowed for managing additional application credentials.")
        if id is None and call.method == "POST":
            return self._new_credential(call, call.body["application_credential"], own)
        if id is None:
            rows = [row for row in own if call.param("name") in (None, row["name"])]
            links = {"self": call.url, "previous": None, "next": None}
            return 200, {"application_credentials": rows, "links": links}
        if id not in table or table[id]["user_id"] != who.user_id:
            raise Refusal(404, f"Could not find Application Credential: {id}.")
        if call.method == "DELETE":
            self.store.remove(table[id])
            return (204,)
        return 200, {"application_credential": table[id]}

    def _new_credential(self, call, body, own):
        if not body.get("name"):
            raise Refusal(400, "Invalid input for field/attribute name. 'name' is a required property")
        if any(row["name"] == body["name"] for row in own):
            conflict = "Conflict occurred attempting to store application_credential"
            raise Refusal(409, f"{conflict} - Duplicate entry found with name {body['name']}.")
        roles, expires = self._delegated(call.who, body.get("roles")), float("inf")
        if body.get("expires_at"):
            date = datetime.fromisoformat(body["expires_at"])
            expires = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
        secret = body.get("secret") or self.store.new_hex()
        row = self.add(
            "application_credential",
            {"secret": secret, "roles": roles, "expires": expires},
            name=body["name"],
            description=body.get("description"),
            user_id=call.who.user_id,
            project_id=call.who.project_id,
            system=None,
            expires_at=f"{iso(expires)}.000000" if body.get("expires_at") else None,
            unrestricted=body.get("unrestricted"),
            roles=[
                {**role, "domain_id": None, "description": None, "options": {"immutable": True}}
                for role in self._roles(roles)
            ],
        )
        row["links"] = {"self": f"{self.cloud.auth_url}/application_credentials/{row['id']}"}
        call.created = (row,)
        return 201, {"application_credential": {**row, "secret": secret}}
