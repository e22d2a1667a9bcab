"""Cinder: volumes, their types, and what Nova does with them."""

import ast

from tests.fakes.cloud import paging
from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.nova import named_fault

ATTACHED = "os-extended-volumes:volumes_attached"


class Cinder:
    error = staticmethod(named_fault)

    def __init__(self, cloud):
        self.cloud, self.store, self.tables = cloud, cloud.store, cloud.store.tables
        self.add_type("__DEFAULT__")

    def add_type(self, name):
        fields = {"id": self.store.new_id(), "name": name, "description": None, "is_public": True}
        return self.store.insert(self.store.make("volume_type", fields))

    def versions(self, call):
        links = [{"rel": "self", "href": f"{self.cloud.front.base(call)}/v3/"}]
        version = {"id": "v3.0", "status": "CURRENT", "version": "3.71", "min_version": "3.0", "links": links}
        return 200 if call.versioned else 300, {"versions": [version]}

    def handle(self, call):
        call.kind, project_id = "volume", call.who.project_id
        match (call.method, *call.parts):
            case ("GET", ""):
                return self.versions(call)
            case ("POST", "volumes"):
                return 202, {"volume": self._create(call, call.body["volume"])}
            case ("GET", "volumes") | ("GET", "volumes", "detail"):
                return self._list(call)
            case (_, "volumes", id):
                return self._one(call, id)
            case ("GET", "attachments"):
                asked = call.query.get("volume_id")
                found = (row for row in self._reserved(project_id) if not asked or row["id"] in asked)
                return 200, {"attachments": [row.private["reservation"] for row in found]}
            case ("DELETE", "attachments", id):
                for row in self._reserved(project_id):
                    if row.private["reservation"]["id"] == id:
                        row["status"] = "available"
                        return 200, {"attachments": []}
                raise Refusal(404, f"Volume attachment could not be found with filter: attachment_id = {id}.")
            case ("GET", "types"):
                return 200, {"volume_types": list(self.tables["volume_type"].values())}
            case ("GET", "os-availability-zone"):
                zones = [{"zoneName": name, "zoneState": {"available": True}} for name in self._zones()]
                return 200, {"availabilityZoneInfo": zones}
            case ("GET", "limits"):
                absolute = {}
                for kind, used in self._usage(project_id).items():
                    name = "Volumes" if kind == "volume" else "Gigabytes"
                    limit = "maxTotalVolumes" if kind == "volume" else "maxTotalVolumeGigabytes"
                    absolute |= {limit: self.cloud.quota(project_id, kind), f"total{name}Used": used}
                return 200, {"limits": {"rate": [], "absolute": absolute}}
        raise Refusal(404, "The resource could not be found.")

    def _zones(self):
        return self.cloud.volume_zones or self.cloud.zones

    def _own(self, project_id):
        return [row for row in self.tables["volume"].values() if row.private["project_id"] == project_id]

    def _reserved(self, project_id):
        return [row for row in self._own(project_id) if row["status"] == "reserved"]

    def _usage(self, project_id):
        own = self._own(project_id)
        return {"volume": len(own), "gigabytes": sum(row["size"] for row in own)}

    def _list(self, call):
        rows = [
            row
            for row in reversed(self._own(call.who.project_id))
            if row.shown_at <= self.store.now or call.outside
        ]
        for key in ("name", "status", "availability_zone"):
            rows = paging.filter_by_value(rows, key, call.query[key]) if key in call.query else rows
        if "metadata" in call.query:
            wanted = ast.literal_eval(call.param("metadata"))
            rows = [row for row in rows if wanted.items() <= row["metadata"].items()]

        def after(rows, marker):
            if marker not in self.tables["volume"]:
                raise Refusal(404, f"Volume {marker} could not be found.")
            return [row for row in rows if row.serial < self.tables["volume"][marker].serial]

        limit = paging.limit_of(self.cloud, call, int(call.param("limit", 0)), 1000)
        rows, more = paging.cut(self.cloud, call, rows, limit, after)
        fields = None if call.path.endswith("/detail") else ("id", "name", "links")
        body = {"volumes": [paging.trim(row, fields) for row in rows]}
        if more:
            query = {**call.query, "marker": rows[-1]["id"]}
            body |= paging.links(self.cloud, call, "volumes", f"/v3/{call.who.project_id}", query)
        return 200, body

    def _add(self, project_id, user_id, body, status):
        stamp = f"{self.store.stamp()}.000000"
        fields = {key: body.get(key) for key in ("name", "description", "snapshot_id", "source_volid")}
        fields |= {"id": self.store.new_id(), "status": status, "size": int(body["size"]), "attachments": []}
        fields |= {
            "metadata": dict(body.get("metadata") or {}),
            "volume_type": body.get("volume_type") or "__DEFAULT__",
        }
        fields |= {
            "availability_zone": body.get("availability_zone") or self._zones()[0],
            "user_id": user_id,
        }
        fields |= {
            "bootable": "true" if body.get("imageRef") else "false",
            "encrypted": False,
            "multiattach": False,
        }
        fields |= {
            "created_at": stamp,
            "updated_at": stamp,
            "links": [],
            "os-vol-tenant-attr:tenant_id": project_id,
        }
        volume = self.store.insert(self.store.make("volume", fields))
        volume.private = {"project_id": project_id}
        return volume

    def _create(self, call, body):
        project_id, size = call.who.project_id, body.get("size")
        if not str(size).isdecimal() or int(size) < 1:
            raise Refusal(400, f"Invalid input for field/attribute size. Value: {size}.")
        if name := body.get("volume_type"):
            if not (
                types := [
                    row for row in self.tables["volume_type"].values() if name in (row["id"], row["name"])
                ]
            ):
                raise Refusal(404, f"Volume type with name {name} could not be found.")
            body = {**body, "volume_type": types[0]["name"]}
        if body.get("availability_zone") not in (None, "", *self._zones()):
            raise Refusal(400, f"Availability zone '{body['availability_zone']}' is invalid.")
        if body.get("imageRef") and body["imageRef"] not in self.tables["image"]:
            raise Refusal(400, "Invalid image identifier or unable to access requested image.")
        used = self._usage(project_id)
        if 0 <= (limit := self.cloud.quota(project_id, "volume")) <= used["volume"]:
            raise Refusal(
                413,
                "VolumeLimitExceeded: Maximum number of volumes allowed "
                f"({limit}) exceeded for quota 'volumes'.",
            )
        if 0 <= self.cloud.quota(project_id, "gigabytes") < used["gigabytes"] + int(size):
            raise Refusal(
                413,
                "VolumeSizeExceedsAvailableQuota: Requested volume or "
                "snapshot exceeds allowed gigabytes quota.",
            )
        volume = self._add(project_id, call.who.user_id, body, "creating")
        call.created = (volume,)
        self.cloud.work.start(
            call,
            "create_volume",
            volume["id"],
            self.cloud.boot,
            lambda ok: volume.update(status="available" if ok else "error"),
        )
        return volume

    def _one(self, call, id):
        volume = self.tables["volume"].get(id)
        hidden = volume is None or (volume.shown_at > self.store.now and not call.outside)
        if hidden or volume.private["project_id"] != call.who.project_id:
            raise Refusal(404, f"Volume {id} could not be found.")
        if call.method == "PUT":
            volume.update(
                {
                    key: value
                    for key, value in call.body["volume"].items()
                    if key in ("name", "description", "metadata")
                }
            )
        if call.method != "DELETE":
            return 200, {"volume": volume}
        if volume["status"] not in ("available", "error"):
            raise Refusal(
                400,
                "Invalid volume: Volume status must be available or error or error_restoring or "
                "error_extending or error_managing and must not be attached.",
            )
        volume["status"] = "deleting"
        self.cloud.work.start(
            call,
            "delete_volume",
            id,
            self.cloud.boot,
            lambda ok: self.store.remove(volume) if ok else volume.update(status="error_deleting"),
        )
        return (202,)

    # For Nova

    def reserve(self, server, mapping):
        if mapping.get("destination_type") != "volume":
            return
        if mapping["source_type"] == "volume":
            volume = self.tables["volume"][mapping["uuid"]]
        else:
            body = {
                "name": "",
                "size": mapping["volume_size"],
                "imageRef": mapping.get("uuid"),
                "volume_type": mapping.get("volume_type"),
            }
            volume = self._add(server["tenant_id"], server["user_id"], body, "creating")
        self.reserve_for(server["id"], volume)
        server[ATTACHED] = [
            *server[ATTACHED],
            {"id": volume["id"], "delete_on_termination": bool(mapping.get("delete_on_termination"))},
        ]

    def reserve_for(self, server_id, volume):
        volume["status"] = "reserved"
        names = {
            "id": f"{server_id[:18]}{volume['id'][18:]}",
            "volume_id": volume["id"],
            "instance": server_id,
        }
        volume.private["reservation"] = {**names, "status": "reserved"}

    def attach_all(self, server):
        for letter, entry in zip("abcdefghijklmnopqrstuvwxyz", server[ATTACHED], strict=False):
            attachment = {"id": entry["id"], "volume_id": entry["id"], "attachment_id": self.store.new_id()}
            attachment |= {"server_id": server["id"], "device": f"/dev/vd{letter}", "host_name": None}
            attachment["attached_at"] = f"{self.store.stamp()}.000000"
            self.tables["volume"][entry["id"]].update(status="in-use", attachments=[attachment])

    def detach_all(self, server):
        for entry in server[ATTACHED]:
            volume = self.tables["volume"][entry["id"]]
            volume.update(status="available", attachments=[])
            if entry["delete_on_termination"]:
                self.store.remove(volume)
