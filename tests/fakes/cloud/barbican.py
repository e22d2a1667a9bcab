"""Barbican: secrets and their payloads, and the certificate containers of old."""

import base64
import binascii
import re
from datetime import UTC, datetime
from http import HTTPStatus
from urllib.parse import urlencode

from tests.fakes.cloud.calls import Refusal

TYPES = ("symmetric", "passphrase", "private", "public", "certificate", "opaque")
FILTERS = {"alg": "algorithm", "mode": "mode", "secret_type": "secret_type", "type": "type"}


def invalid(problem, field):
    schema = "Provided object does not match schema 'Secret'"
    return Refusal(400, f"{schema}: {problem}. Invalid property: '{field}'")


class Barbican:
    def __init__(self, cloud):
        self.cloud, self.store = cloud, cloud.store

    def error(self, refusal):
        title = HTTPStatus(refusal.status).phrase
        return ({"code": refusal.status, "title": title, "description": refusal.message},)

    def versions(self, call):
        version = {
            "id": "v1",
            "status": "stable",
            "updated": "2015-04-28T00:00:00Z",
            "links": [{"rel": "self", "href": f"{self.cloud.front.base(call)}/v1/"}],
            "media-types": [
                {"base": "application/json", "type": "application/vnd.openstack.key-manager-v1+json"}
            ],
        }
        return 300, {"versions": {"values": [version]}}

    def live(self, kind, id):
        row = self.store.tables[kind].get(id)
        return row if row is not None and row.private["expires"] > self.store.now else None

    def resolve(self, ref):
        """The secret or container that a reference names. Like the real client, this reads only its end."""
        id = ref.rstrip("/").rpartition("/")[2]
        return self.live("secret", id) or self.live("container", id)

    def handle(self, call):
        plural, *rest = call.parts
        if call.path == "/":
            return 200, {"version": self.versions(call)[1]["versions"]["values"][0]}
        if plural not in ("secrets", "containers"):
            raise Refusal(404, "The resource could not be found.")
        kind = call.kind = plural[:-1]
        if not (call.who.admin or "member" in call.who.roles):
            raise self._forbidden(kind)
        if not rest:
            return self._create(call, kind) if call.method == "POST" else self._list(call, kind)
        row = self.live(kind, rest[0])
        if row is None or (row.shown_at > self.store.now and not call.outside):
            raise Refusal(404, "Secret not found." if kind == "secret" else "Secrets container not found.")
        if row.private["project_id"] != call.who.project_id:
            raise self._forbidden(kind)
        match (call.method, *rest[1:]):
            case ("GET",):
                return 200, self._shown(row)
            case ("GET", "payload") if row.private.get("payload"):
                return 200, row.private["payload"], {"content-type": row["content_types"]["default"]}
            case ("DELETE",):
                self.store.remove(row)
                return (204,)
        raise Refusal(404, "The resource could not be found.")

    def _forbidden(self, kind):
        advice = "please review your user/project privileges"
        return Refusal(403, f"{kind.title()} retrieval attempt not allowed - {advice}")

    def _shown(self, row):
        return {key: value for key, value in row.items() if key != "id"}

    def _own(self, call, kind):
        rows = self.store.tables[kind].values()
        project_id, now = call.who.project_id, self.store.now
        return [
            row for row in rows if row.private["project_id"] == project_id and row.private["expires"] > now
        ]

    def _list(self, call, kind):
        rows = [row for row in self._own(call, kind) if row.shown_at <= self.store.now or call.outside]
        if name := call.param("name"):
            like = re.compile(re.escape(name).replace("%", ".*").replace("_", "."), re.IGNORECASE)
            rows = [row for row in rows if like.fullmatch(row["name"] or "")]
        for key, field in FILTERS.items():
            if key in call.query:
                rows = [row for row in rows if row.get(field) == call.param(key)]
        sort = call.param("sort", "")
        # Unsorted lists have no order that a client may rely on.
        rows.sort(
            key=lambda row: row.serial if sort.startswith("created") else row["id"], reverse=":desc" in sort
        )
        offset, limit = (call.param(key, "") for key in ("offset", "limit"))
        offset = int(offset) if offset.isdecimal() else 0
        limit = max(1, min(int(limit) if limit.isdecimal() else 10, 100, self.cloud.page_size or 100))
        body = {f"{kind}s": [self._shown(row) for row in rows[offset : offset + limit]], "total": len(rows)}
        link = f"{self.cloud.front.base(call)}/v1/{kind}s?limit={limit}&offset="
        kept = "".join(
            f"&{urlencode({key: call.param(key)})}" for key in call.query if key not in ("limit", "offset")
        )
        if offset:
            body["previous"] = f"{link}{max(0, offset - limit)}{kept}"
        if offset + limit < len(rows):
            body["next"] = f"{link}{offset + limit}{kept}"
        return 200, body

    def _create(self, call, kind):
        body, id, project_id = call.body, self.store.new_id(), call.who.project_id
        if not isinstance(body, dict):
            raise Refusal(400, "Malformed JSON")
        if len(body.get("name") or "") > 255:
            raise invalid(f"'{body['name']}' is too long", "name")
        private = {"project_id": project_id, "expires": float("inf")}
        ref = f"{self.cloud.front.bases['key-manager', 'public']}/v1/{kind}s/{id}"
        fields = {"id": id, f"{kind}_ref": ref, "name": body.get("name"), "status": "ACTIVE"}
        fields |= {
            "created": self.store.stamp(),
            "updated": self.store.stamp(),
            "creator_id": call.who.user_id,
        }
        if kind == "secret":
            fields |= self._secret(body, private)
        else:
            fields |= {"type": body.get("type"), "secret_refs": body.get("secret_refs", []), "consumers": []}
        limit = self.cloud.quota(project_id, kind)
        if 0 <= limit <= len(self._own(call, kind)):
            raise Refusal(403, f"Quota reached for project {project_id}. Only {limit} {kind}s are allowed.")
        row = self.store.make(kind, fields)
        row.private = private
        call.created = (self.store.insert(row),)
        return 201, {f"{kind}_ref": ref}, {"location": ref}

    def _secret(self, body, private):
        fields = {key: body.get(key) for key in ("algorithm", "bit_length", "mode", "expiration")}
        fields["secret_type"] = body.get("secret_type", "opaque")
        if fields["secret_type"] not in TYPES:
            raise invalid(f"'{fields['secret_type']}' is not one of {list(TYPES)}", "secret_type")
        if fields["expiration"]:
            date = datetime.fromisoformat(fields["expiration"])
            private["expires"] = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
            if private["expires"] <= self.store.now:
                raise invalid("'expiration' is before current time", "expiration")
        if "payload" not in body:
            return fields
        payload, content_type = body["payload"].encode(), body.get("payload_content_type")
        if not payload:
            raise invalid("If 'payload' specified, must be non empty", "payload")
        if len(payload) > 20_000:
            raise Refusal(413, "Provided information too large to process")
        if not content_type:
            problem = "If 'payload' is supplied, 'payload_content_type' must also be supplied."
            raise invalid(problem, "payload_content_type")
        if not content_type.startswith("text/plain"):
            if body.get("payload_content_encoding") != "base64":
                raise invalid("payload_content_encoding is not one of ['base64']", "payload_content_encoding")
            try:
                payload = base64.b64decode(payload)
            except binascii.Error:
                raise invalid("Invalid payload for payload_content_encoding", "payload") from None
        private["payload"] = payload
        return {**fields, "content_types": {"default": content_type.partition(";")[0]}}
