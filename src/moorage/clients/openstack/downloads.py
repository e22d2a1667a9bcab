"""Fetches a file that a user has named by its URL, such as an image to upload."""

import math
from collections.abc import Mapping
from typing import BinaryIO
from urllib.parse import quote, urljoin, urlsplit

from moorage.clients.openstack.wire import Wire
from moorage.support.errors import UserError
from moorage.support.http import Request, TransportError

_REDIRECTS = 10


async def copy(
    wire: Wire, url: str, headers: Mapping[str, str], file: BinaryIO, limit: float = math.inf
) -> None:
    """Writes the body to `file`, following redirects. `headers` go only to the server that `url` names."""
    origin = urlsplit(url)[:2]
    failed = f"Could not download from {urlsplit(url).hostname}"  # the rest of a URL may hold a secret
    for _ in range(_REDIRECTS):
        if urlsplit(url).scheme not in ("http", "https"):
            raise UserError(f"{failed}: the URL must begin with http:// or https://.")
        own = {"User-Agent": wire.user_agent, "Accept-Encoding": "identity"}
        sent = {**own, **(headers if urlsplit(url)[:2] == origin else {})}
        request = Request("GET", quote(url, safe="%/:?#[]@!$&'()*+,;="), sent, timeout=wire.timeout)
        try:
            async with wire.transport.stream(request) as reply:
                if reply.status == 200:
                    async for chunk in reply.chunks:
                        if (limit := limit - file.write(chunk)) < 0:
                            raise UserError(f"{failed}: the file is too large.")
                    return
        except TransportError as error:
            raise UserError(f"{failed}: {error}.") from None
        if not (300 <= reply.status < 400 and "location" in reply.headers):
            raise UserError(f"{failed}: the server answered {reply.status}.")
        url = urljoin(url, reply.headers["location"])
    raise UserError(f"{failed}: it redirects more than {_REDIRECTS} times.")
