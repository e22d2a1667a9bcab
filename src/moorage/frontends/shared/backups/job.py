"""The program of a cluster's CronJob. It stores the snapshot that etcdctl has left, and deletes expired backups.

It has only the public key, so the cluster cannot read its own backups.
"""

import asyncio
import contextlib
import re
import sys
from pathlib import Path

import msgspec

from moorage.clients.objects import ObjectStore
from moorage.clients.objects.s3_login import S3Login
from moorage.clients.objects.swift import SwiftStore
from moorage.clients.openstack.cloud import connect
from moorage.frontends.shared.backups import archive, catalog
from moorage.frontends.shared.backups.catalog import Backup
from moorage.model.refusal import CloudError
from moorage.support import config
from moorage.support.clock import Clock
from moorage.support.errors import UserError


class Destination(msgspec.Struct, frozen=True):
    """Where the backups go, and how. Without `s3`, the bucket is a container of the cloud's Swift."""

    bucket: str
    prefix: str
    recipient: str
    retention_days: int
    s3: S3Login | None = None


async def run(destination_file: Path, cloud_conf: Path, api_server_manifest: Path, snapshot: Path) -> Backup:
    """Takes one backup. The manifest of the API server beside it gives the version, also during an upgrade."""
    destination, clock = msgspec.json.decode(destination_file.read_bytes(), type=Destination), Clock()
    if not (image := re.search(r"/kube-apiserver:v(\d+\.\d+\.\d+)", api_server_manifest.read_text())):
        raise UserError(f"{api_server_manifest} names no version of kube-apiserver")
    backup = Backup(int(clock.now()), image[1], catalog.SCHEDULED)
    async with contextlib.AsyncExitStack() as stack:
        objects: ObjectStore
        if destination.s3:
            objects = destination.s3.open(destination.bucket, destination.prefix)
        else:
            settings = config.load(cloud_conf)
            cloud = connect(settings.credentials, settings.moorage, clock)
            stack.push_async_callback(cloud.close)
            objects = SwiftStore(cloud, destination.bucket, destination.prefix)
        file = stack.enter_context(snapshot.open("rb"))
        await archive.store(objects, backup, archive.chunks(file), destination.recipient)
        await catalog.prune(objects, clock.now(), destination.retention_days)
    return backup


if __name__ == "__main__":
    try:
        print(f"Stored {asyncio.run(run(*map(Path, sys.argv[1:]))).name}")
    except (UserError, CloudError) as error:
        sys.exit(f"moorage: {error}")
