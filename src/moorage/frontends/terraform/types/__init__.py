"""Every type of resource and of data source, by service. Most are a table and nothing else."""

from moorage.frontends.terraform.types import (
    blockstorage,
    compute,
    dns,
    identity,
    images,
    keymanager,
    lb,
    networking,
    objectstorage,
)

_WITH_SOURCES = (blockstorage, compute, dns, identity, images, keymanager, lb, networking)

RESOURCES = {each.name: each for service in (*_WITH_SOURCES, objectstorage) for each in service.RESOURCES}
SOURCES = {each.name: each for service in _WITH_SOURCES for each in service.SOURCES}
