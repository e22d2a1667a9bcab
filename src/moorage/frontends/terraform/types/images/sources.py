"""The data sources of Glance."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform.schema import BOOL, MAP, NUMBER, computed, kept, optional
from moorage.frontends.terraform.source import NAME_REGEX, DataSource, IdsSource
from moorage.frontends.terraform.types.images import resources
from moorage.frontends.terraform.values import State
from moorage.model.kind import Row
from moorage.model.kinds import glance

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


class _Search(DataSource):
    """A search among the active images."""

    def query(self, config: State) -> dict[str, Any]:
        given = {name: config[name] for name in ("member_status", "sort") if config[name]}
        tags = [*(config["tags"] or ()), *filter(None, [config["tag"]])]
        hidden = {"os_hidden": "true"} if config["hidden"] else {}  # old releases take it for a property
        return super().query(config) | given | hidden | ({"tag": tags} if tags else {}) | {"status": "active"}

    async def extras(self, cloud: Operation, row: Row, config: State) -> Row:
        return {"properties": resources.properties(row)}


class _Ids(_Search, IdsSource):
    pass


_ARGUMENTS = (
    *NAME_REGEX,
    *optional("name owner container_format disk_format"),
    *optional("visibility", choices=resources.VISIBILITIES),
    *optional("hidden", "os_hidden", default=False),
    *optional("properties", type=MAP),
    *optional("member_status", "", choices="accepted pending rejected all"),
    *optional("sort", "", default="name:asc"),
    *optional("tag", ""),
    *optional("size_min size_max", "", type=NUMBER),
)
_SEARCH: dict[str, Any] = {
    "filters": "name owner visibility container_format disk_format",
    "tests": {
        "properties": lambda wanted, row: wanted.items() <= row["properties"].items(),
        "size_min": lambda least, row: (row["size"] or 0) >= least,
        "size_max": lambda most, row: not most or (row["size"] or 0) <= most,
    },
}

SOURCES = (
    _Search(
        "images_image_v2",
        glance.IMAGE,
        _ARGUMENTS,
        resources.FACTS,
        kept("tags"),
        optional("most_recent", "", type=BOOL, default=False),
        computed("protected"),
        computed("min_disk_gb", "min_disk"),
        computed("min_ram_mb", "min_ram"),
        shows_all="tags properties",
        **_SEARCH,
    ),
    _Ids("images_image_ids_v2", glance.IMAGE, _ARGUMENTS, optional("tags"), **_SEARCH),
)
