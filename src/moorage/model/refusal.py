"""What a failed call to the cloud means. Only `moorage.clients.openstack` knows the status codes behind these."""

from enum import StrEnum

from moorage.model.apis import CloudApi


class Meaning(StrEnum):
    """What a refusal says about the cloud. `moorage.engine.retry` has what each one costs."""

    BUSY = "busy"  # locked by a change in progress; Octavia says the same of a parent in ERROR
    BROKEN = "broken"  # the cloud says that the resource is in ERROR
    STALE = "stale"  # If-Match lost to another writer
    DUPLICATE = "duplicate"  # the natural key is taken
    IN_USE = "in use"
    GONE = "gone"  # the service itself says that this resource does not exist
    HIDDEN = "hidden"  # a 404 that policy may have caused; it proves nothing
    QUOTA = "quota"  # or no capacity, such as a subnet without free addresses
    THROTTLED = "throttled"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    INVALID = "invalid"
    NO_ROUTE = "no route"  # no router joins the subnet to the external network
    UNSUPPORTED = "unsupported"  # by this version, provider or deployment, or missing from the catalog
    UNAVAILABLE = "unavailable"  # the call certainly had no effect
    UNKNOWN_RESULT = "unknown result"  # a write that may or may not have had its effect


class CloudError(Exception):
    """A failed call. `detail` is one line for people, and holds no secret."""

    def __init__(
        self,
        meaning: Meaning,
        api: CloudApi,
        detail: str,
        *,
        request_id: str = "",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(detail)
        self.meaning = meaning
        self.api = api
        self.detail = detail
        self.request_id = request_id
        self.retry_after = retry_after
