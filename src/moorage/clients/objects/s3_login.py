"""The way into an S3 server. It is apart from the store, which needs the extra `s3`."""

import importlib.util
from collections.abc import Mapping

from msgspec import Struct

from moorage.clients.objects import ObjectStore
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

    def open(self, bucket: str, prefix: str) -> ObjectStore:
        """Returns the objects whose names begin with `prefix`."""
        if importlib.util.find_spec("obstore") is None:
            raise UserError(
                "s3:// needs the extra 's3': pip install 'moorage[s3]', or for an image, make image EXTRAS=s3"
            )
        from moorage.clients.objects.s3 import S3Store

        return S3Store(self, bucket, prefix)

    def __repr__(self) -> str:
        return "<S3Login>"
