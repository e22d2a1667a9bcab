"""Nova: microversions, routing, and the small kinds. Servers are in servers.py."""

import base64
import binascii
import hashlib

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.nova import servers, views

FAULTS = {
    400: "badRequest",
    403: "forbidden",
    404: "itemNotFound",
    409: "conflictingRequest",
    413: "overLimit",
}
POLICIES = ("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")
# our quota's name: (its name in quota sets, in limits, and in the limits' usage)
QUOTAS = {
    "server": ("instances", "maxTotalInstances", "totalInstancesUsed"),
    "cores": ("cores", "maxTotalCores", "totalCoresUsed"),
    "ram": ("ram", "maxTotalRAMSize", "totalRAMUsed"),
    "server_group": ("server_groups", "maxServerGroups", "totalServerGroupsUsed"),
}
FIXED_QUOTAS = {
    "key_pairs": ("maxTotalKeypairs", 100),
    "metadata_items": ("maxServerMeta", 128),
}


def named_fault(refusal):
    """The error body of Nova and Cinder."""
    return (
        {FAULTS.get(refusal.status, "computeFault"): {"code": refusal.status, "message": refusal.message}},
    )


class Nova:
    error = staticmethod(named_fault)

    def __init__(self, cloud):
        self.cloud, self.store, self.tables = cloud, cloud.store, cloud.store.tables
        self.deleted = []  # servers, which `changes-since` still shows

    def add_flavor(self, name, vcpus, ram, disk):
        fields = {"id": name, "name": name, "vcpus": vcpus, "ram": ram, "disk": disk, "swap": ""}
        fields |= {"OS-FLV-EXT-DATA:ephemeral": 0, "OS-FLV-DISABLED:disabled": False, "rxtx_factor": 1.0}
        fields |= {"os-flavor-access:is_public": True, "description": None, "extra_specs": {}}
        return self.store.insert(self.store.make("flavor", fields))

    def own(self, kind, project_id):
        return [row for row in self.tables[kind].values() if self.cloud.owner(row) == project_id]

    def usage(self, project_id):
        flavors = [server["flavor"] for server in self.own("server", project_id)]
        used = {"cores": sum(each["vcpus"] for each in flavors), "ram": sum(each["ram"] for each in flavors)}
        return {"server": len(flavors), **used, "server_group": len(self.own("server_group", project_id))}

    def versions(self, call):
        version = {
            "id": "v2.1",
            "status": "CURRENT",
            "version": f"2.{self.cloud.profile.compute_api}",
            "min_version": "2.1",
            "updated": "2013-07-23T11:33:21Z",
            "links": [{"rel": "self", "href": f"{self.cloud.front.base(call)}/v2.1/"}],
        }
        return 200, {"version": version} if call.versioned else {"versions": [version]}

    def _microversion(self, call):
        service, _, asked = call.headers.get("openstack-api-version", "").partition(" ")
        asked = asked if service == "compute" else call.headers.get("x-openstack-nova-api-version", "2.1")
        newest, minor = self.cloud.profile.compute_api, asked.removeprefix("2.")
        if asked == "latest":
            return newest
        if not minor.isdecimal():
            raise Refusal(
                400, f"API Version String {asked} is of invalid format. Must be of format MajorNum.MinorNum."
            )
        if not 1 <= int(minor) <= newest:
            raise Refusal(
                406, f"Version {asked} is not supported by the API. Minimum is 2.1 and maximum is 2.{newest}."
            )
        return int(minor)

    def handle(self, call):
        if call.path == "/":
            return self.versions(call)
        version = self._microversion(call)
        if not (
            call.who.admin
            or ("member" if call.write else "reader") in call.who.roles
            or "member" in call.who.roles
        ):
            raise Refusal(403, "Policy doesn't allow this request to be performed.")
        status, *body = self._route(call, version)
        headers = {
            "openstack-api-version": f"compute 2.{version}",
            "x-openstack-nova-api-version": f"2.{version}",
        }
        return status, body[0] if body else None, headers

    def _route(self, call, version):
        project_id = call.who.project_id
        match (call.method, *call.parts):
            case (_, "servers", *rest):
                call.kind = "server"
                return servers.handle(self, call, version, rest)
            case ("GET", "flavors") | ("GET", "flavors", "detail"):
                rows = self.tables["flavor"].values()
                return 200, {
                    "flavors": [
                        views.flavor(self, call, row, version, call.path != "/flavors") for row in rows
                    ]
                }
            case ("GET", "flavors", id, *rest):
                if id not in self.tables["flavor"]:
                    raise Refusal(404, f"Flavor {id} could not be found.")
                row = self.tables["flavor"][id]
                return 200, {"extra_specs": row["extra_specs"]} if rest else {
                    "flavor": views.flavor(self, call, row, version, True)
                }
            case (_, "os-keypairs", *rest):
                return self._keypairs(call, version, *rest[:1])
            case (_, "os-server-groups", *rest):
                return self._groups(call, version, *rest[:1])
            case ("GET", "os-availability-zone"):
                zones = [
                    {"zoneName": name, "zoneState": {"available": True}, "hosts": None}
                    for name in self.cloud.zones
                ]
                return 200, {"availabilityZoneInfo": zones}
            case ("GET", "limits"):
                used, absolute = self.usage(project_id), dict(FIXED_QUOTAS.values())
                for kind, (_, limit, usage) in QUOTAS.items():
                    absolute |= {limit: self.cloud.quota(project_id, kind), usage: used[kind]}
                absolute["maxServerGroupMembers"] = self.cloud.quota(project_id, "server_group_members")
                return 200, {"limits": {"rate": [], "absolute": absolute}}
            case ("GET", "os-quota-sets", id, *detail) if id == project_id:
                used = self.usage(id)
                sets = {name: (limit, 0) for name, (_, limit) in FIXED_QUOTAS.items()}
                sets |= {names[0]: (self.cloud.quota(id, kind), used[kind]) for kind, names in QUOTAS.items()}
                sets["server_group_members"] = self.cloud.quota(id, "server_group_members"), 0
                shown = {
                    name: {"limit": limit, "in_use": count, "reserved": 0} if detail else limit
                    for name, (limit, count) in sets.items()
                }
                return 200, {"quota_set": {"id": id, **shown}}
        raise Refusal(404, "The resource could not be found.")

    def keypair(self, user_id, name):
        return next(
            (
                row
                for row in self.tables["keypair"].values()
                if (row["user_id"], row["name"]) == (user_id, name)
            ),
            None,
        )

    def _keypairs(self, call, version, name=None):
        user_id, call.kind = call.who.user_id, "keypair"
        brief = ("name", "public_key", "fingerprint", *["type"] * (version >= 2))
        if name is None and call.method == "GET":
            rows = [row for row in self.tables["keypair"].values() if row["user_id"] == user_id]
            return 200, {"keypairs": [{"keypair": {key: row[key] for key in brief}} for row in rows]}
        if name is None:
            row = self._new_keypair(call, call.body["keypair"])
            return 201 if version >= 2 else 200, {"keypair": {key: row[key] for key in (*brief, "user_id")}}
        if (row := self.keypair(user_id, name)) is None:
            raise Refusal(404, f"Keypair {name} not found for user {user_id}")
        if call.method == "DELETE":
            self.store.remove(row)
            return (204 if version >= 2 else 202,)
        shown = {key: value for key, value in row.items() if key != "type" or version >= 2}
        return 200, {"keypair": {**shown, "id": row.serial}}

    def _new_keypair(self, call, body):
        if self.keypair(call.who.user_id, body["name"]):
            raise Refusal(409, f"Key pair '{body['name']}' already exists.")
        try:
            blob = base64.b64decode(body["public_key"].split()[1], validate=True)
        except (KeyError, IndexError, binascii.Error):
            raise Refusal(400, "Keypair data is invalid: failed to generate fingerprint") from None
        fields = {
            "id": self.store.new_id(),
            "name": body["name"],
            "public_key": body["public_key"],
            "type": "ssh",
        }
        fields |= {
            "fingerprint": hashlib.md5(blob, usedforsecurity=False).digest().hex(":"),
            "user_id": call.who.user_id,
        }
        fields |= {
            "created_at": f"{self.store.stamp()}.000000",
            "updated_at": None,
            "deleted_at": None,
            "deleted": False,
        }
        row = self.store.insert(self.store.make("keypair", fields))
        row.private, call.created = {"project_id": call.who.project_id}, (row,)
        return row

    def _groups(self, call, version, id=None):
        project_id, call.kind = call.who.project_id, "server_group"
        own = self.own("server_group", project_id)
        if id is None and call.method == "GET":
            return 200, {"server_groups": [views.group(row, version) for row in own]}
        if id is None:
            body = call.body["server_group"]
            policy = body.get("policy") if version >= 64 else next(iter(body.get("policies", ())), None)
            if policy not in POLICIES[: 4 if version >= 15 else 2] or not body.get("name"):
                raise Refusal(400, f"Invalid input for field/attribute server_group. Value: {body}.")
            if 0 <= self.cloud.quota(project_id, "server_group") <= len(own):
                raise Refusal(403, "Quota exceeded, too many server groups.")
            fields = {
                "id": self.store.new_id(),
                "name": body["name"],
                "policy": policy,
                "rules": body.get("rules", {}),
            }
            fields |= {"members": [], "project_id": project_id, "user_id": call.who.user_id}
            call.created = (self.store.insert(self.store.make("server_group", fields)),)
            return 200, {"server_group": views.group(call.created[0], version)}
        if (row := next((row for row in own if row["id"] == id), None)) is None:
            raise Refusal(404, f"Instance group {id} could not be found.")
        if call.method == "DELETE":
            self.store.remove(row)
            return (204,)
        return 200, {"server_group": views.group(row, version)}
