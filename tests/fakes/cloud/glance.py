"""Glance: a list of public images."""

from urllib.parse import urlencode

from tests.fakes.cloud import paging
from tests.fakes.cloud.calls import Refusal

CONTROLS = ("limit", "marker", "sort", "sort_key", "sort_dir", "tag", "member_status")


class Glance:
    def __init__(self, cloud):
        self.cloud, self.store = cloud, cloud.store

    def error(self, refusal):
        return f"{refusal.status}\n\n{refusal.message}\n".encode(), {"content-type": "text/plain"}

    def versions(self, call):
        links = [{"rel": "self", "href": f"{self.cloud.front.base(call)}/v2/"}]
        return 300, {"versions": [{"id": "v2.17", "status": "CURRENT", "links": links}]}

    def add_image(self, name, **fields):
        id, stamp = self.store.new_id(), self.store.stamp() + "Z"
        image = {
            "id": id,
            "name": name,
            "status": "active",
            "visibility": "public",
            "tags": [],
            "protected": False,
        }
        image |= {"disk_format": "raw", "container_format": "bare", "size": 4096, "virtual_size": 4096}
        image |= {
            "min_ram": 0,
            "min_disk": 0,
            "owner": self.cloud.admin.id,
            "os_hidden": False,
            "stores": "local",
        }
        image |= {
            "checksum": self.store.new_hex(),
            "os_hash_algo": "sha512",
            "os_hash_value": self.store.new_hex() * 4,
        }
        image |= {"self": f"/v2/images/{id}", "file": f"/v2/images/{id}/file", "schema": "/v2/schemas/image"}
        return self.store.insert(
            self.store.make("image", {**image, "created_at": stamp, "updated_at": stamp, **fields})
        )

    def handle(self, call):
        table, call.kind = self.store.tables["image"], "image"
        match (call.method, *call.parts):
            case ("GET", "images"):
                return self._list(call, list(reversed(table.values())))
            case ("GET", "images", id):
                if id not in table:
                    raise Refusal(404, f"No image found with ID {id}")
                return 200, table[id]
        raise Refusal(404, "The resource could not be found.")

    def _list(self, call, rows):
        for key, values in call.query.items():
            if key == "tag":
                rows = [row for row in rows if all(tag in row["tags"] for tag in values)]
            elif key not in CONTROLS:
                rows = paging.filter_by_value(rows, key, values[-1:])

        def after(rows, marker):
            if marker not in self.store.tables["image"]:
                raise Refusal(400, "Invalid marker. Image could not be found.")
            return [row for row in rows if row.serial < self.store.tables["image"][marker].serial]

        limit = paging.limit_of(self.cloud, call, int(call.param("limit", 25)), 1000)
        rows, more = paging.cut(self.cloud, call, rows, limit, after)
        body = {"images": rows, "first": "/v2/images", "schema": "/v2/schemas/images"}
        if more:
            body["next"] = "/v2/images?" + urlencode({**call.query, "marker": rows[-1]["id"]}, doseq=True)
        return 200, body
