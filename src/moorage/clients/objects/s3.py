"""An S3 bucket as an object store, through obstore, which signs and retries.

Its calls run in threads. Its own async ones can abort the interpreter, if that exits just after one has ended.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

import obstore.exceptions
import obstore.store

from moorage.clients.objects.s3_login import S3Login
from moorage.clients.openstack.classify import one_line
from moorage.support.errors import UserError


class S3Store:
    """The objects whose names begin with `prefix`, in a bucket that exists."""

    def __init__(self, login: S3Login, bucket: str, prefix: str) -> None:
        self._login = login
        self._bucket = bucket
        config: Any = {
            "access_key_id": login.key_id,
            "secret_access_key": login.secret,
            "region": login.region or "us-east-1",
            "disable_bulk_delete": True,  # not every server has it
            **({"session_token": login.session_token} if login.session_token else {}),
            **({"endpoint": login.endpoint} if login.endpoint else {}),
        }
        client: Any = {
            "allow_http": login.endpoint.startswith("http:"),
            "timeout": timedelta(hours=1),
            "read_timeout": timedelta(seconds=60),
            **({"root_certificate": login.ca_pem} if login.ca_pem else {}),
        }
        with self._explained("open"):
            self._store = obstore.store.S3Store(
                bucket, prefix=prefix, config=config, client_options=client, retry_config={"max_retries": 5}
            )

    async def names(self, folder: str) -> list[str]:
        with self._explained("list"):
            listed = await asyncio.to_thread(self._store.list_with_delimiter, folder or None)
        paths = (*listed["common_prefixes"], *(each["path"] for each in listed["objects"]))
        return sorted({path.rpartition("/")[2] for path in paths})

    async def read(self, name: str) -> bytes | None:
        with self._explained(f"read {name} in"), contextlib.suppress(FileNotFoundError):
            return await asyncio.to_thread(lambda: bytes(self._store.get(name).bytes()))
        return None

    async def create(self, name: str, data: bytes) -> bool:
        with self._explained(f"write {name} in"), contextlib.suppress(obstore.exceptions.AlreadyExistsError):
            await asyncio.to_thread(self._store.put, name, data, mode="create")
            return True
        return False

    async def upload(self, name: str, path: Path) -> None:
        with self._explained(f"write {name} in"):
            await asyncio.to_thread(self._store.put, name, path)

    async def download(self, name: str, file: BinaryIO) -> None:
        with self._explained(f"read {name} in"):
            await asyncio.to_thread(lambda: file.writelines(self._store.get(name).stream()))

    async def delete(self, name: str) -> None:
        with self._explained(f"delete {name} in"), contextlib.suppress(FileNotFoundError):
            await asyncio.to_thread(self._store.delete, name)

    @contextlib.contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (obstore.exceptions.BaseError, OSError) as error:
            cause = str(error).partition("\n\nDebug source")[0]
            secrets = filter(None, (self._login.secret, self._login.session_token))
            raise UserError(f"cannot {action} s3://{self._bucket}: {one_line(cause, secrets)}") from None
