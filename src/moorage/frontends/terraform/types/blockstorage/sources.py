"""The data sources of Cinder."""

from __future__ import annotations

from moorage.frontends.terraform import source, values
from moorage.frontends.terraform.schema import BOOL, MAP, computed, kept, optional
from moorage.frontends.terraform.source import DataSource, ZonesSource
from moorage.frontends.terraform.types.blockstorage.volume import ATTACHMENTS
from moorage.model.kinds import cinder

SOURCES = (
    DataSource(
        "blockstorage_volume_v3",
        cinder.VOLUME,
        ATTACHMENTS,
        kept("name status metadata bootable volume_type"),
        kept("host", "os-vol-host-attr:host"),
        computed("size"),
        computed("source_volume_id", "source_volid"),
        filters="name status",
        tests={"metadata": lambda wanted, row: wanted.items() <= row["metadata"].items()},
        shows_all="metadata",
    ),
    DataSource(
        "blockstorage_snapshot_v3",
        cinder.SNAPSHOT,
        kept("name status volume_id"),
        optional("most_recent", "", type=BOOL),
        computed("description size metadata"),
        filters="name status volume_id",
    ),
    ZonesSource("blockstorage_availability_zones_v3", cinder.VOLUME_ZONE),
    source.quota(
        "blockstorage_quotaset_v3",
        cinder.QUOTA,
        computed("volume_type_quota", "by_type", type=MAP, read=values.as_text),
    ),
)
