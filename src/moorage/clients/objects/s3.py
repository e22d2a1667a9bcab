"""An S3 bucket as an object store, through obstore, which signs and retries."""

import contextlib
from collections.abc import Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

import obstore.exceptions
import obstore.store
from msgspec import Struct

from moorage.clients.openstack.classify import one_line
from moorage.support.config.credentials import is_http_url
from moorage.support.config.files import Files
from moorage.support.errors import UserError


class S3Login(Struct, frozen=True):
    """Where the S3 server is, and the key for it."""

    key_id: str
    secret: str
    session_token: str = ""
    endpoint: str = ""  # empty for Amazon's
    region: str = ""
    ca_pem: str = ""

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "S3Login":
        """Reads kOps's variables, or else Amazon's. A key is required, so no metadata service is ever asked."""

        def first(*names: str) -> str:
            return next(filter(None, (environment.get(name, "").strip() for name in names)), "")

        family = "S3" if first("S3_ACCESS_KEY_ID") else "AWS"
        authority = first("AWS_CA_BUNDLE")
        login = cls(
            first(f"{family}_ACCESS_KEY_ID"),
            first(f"{family}_SECRET_ACCESS_KEY"),
            first(f"{family}_SESSION_TOKEN"),
            first("S3_ENDPOINT", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL").rstrip("/"),
            first("S3_REGION", "AWS_REGION", "AWS_DEFAULT_REGION"),
            Files().text(authority, "$AWS_CA_BUNDLE") if authority else "",
        )
        if not (login.key_id and login.secret):
            raise UserError(
                "s3:// needs S3_ACCESS_KEY_ID and S3_SECRET_ACCESS_KEY, and S3_ENDPOINT unless it is Amazon's"
            )
        if login.endpoint and not is_http_url(login.endpoint):
            raise UserError("S3_ENDPOINT must be an http or https URL with no user, query or spaces")
        return login

    def __repr__(self) -> str:
        return "<S3Login>"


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
            listed = await self._store.list_with_delimiter_async(folder or None)
        paths = (*listed["common_prefixes"], *(each["path"] for each in listed["objects"]))
        return sorted({path.rpartition("/")[2] for path in paths})

    async def read(self, name: str) -> bytes | None:
        with self._explained(f"read {name} in"), contextlib.suppress(FileNotFoundError):
            return bytes(await (await self._store.get_async(name)).bytes_async())
        return None

    async def create(self, name: str, data: bytes) -> bool:
        with self._explained(f"write {name} in"), contextlib.suppress(obstore.exceptions.AlreadyExistsError):
            await self._store.put_async(name, data, mode="create")
            return True
        return False

    async def upload(self, name: str, path: Path) -> None:
        with self._explained(f"write {name} in"):
            await self._store.put_async(name, path)

    async def download(self, name: str, file: BinaryIO) -> None:
        with self._explained(f"read {name} in"):
            async for chunk in (await self._store.get_async(name)).stream():
                file.write(chunk)

    async def delete(self, name: str) -> None:
        with self._explained(f"delete {name} in"), contextlib.suppress(FileNotFoundError):
            await self._store.delete_async(name)

    @contextlib.contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (obstore.exceptions.BaseError, OSError) as error:
            cause = str(error).partition("\n\nDebug source")[0]
            secrets = filter(None, (self._login.secret, self._login.session_token))
            raise UserError(f"cannot {action} s3://{self._bucket}: {one_line(cause, secrets)}") from None
