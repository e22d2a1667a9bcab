"""Reads a service's own list of API versions."""

import re
from typing import Any

from moorage.clients.openstack.session import CloudSession
from moorage.clients.openstack.wire import Call, Refusal
from moorage.model.apis import CloudApi
from moorage.model.refusal import CloudError, Meaning


async def newest(session: CloudSession, api: CloudApi) -> tuple[int, int]:
    """Returns the service's newest version. The list is not in order everywhere, and 2.9 is older than 2.10."""
    return max(number for version in await _versions(session, api) if (number := _number(version.get("id"))))


async def microversion(session: CloudSession, api: CloudApi) -> tuple[int, int]:
    """Returns the newest microversion that both sides speak; x.0 for an endpoint that has none."""
    major = api.microversion[0]
    served = _number((await session.endpoint(api)).version)
    for version in await _versions(session, api):
        if _number(version.get("id")) == served and (highest := _number(version.get("version"))):
            lowest = _number(version.get("min_version")) or (major, 1)
            return max(min(highest, api.microversion), lowest)
    return (major, 0)


def headers(api: CloudApi, version: tuple[int, int]) -> dict[str, str]:
    """Returns the headers that ask for this microversion."""
    major, minor = version
    if not minor:
        return {}
    legacy = {api.legacy_version_header: f"{major}.{minor}"} if api.legacy_version_header else {}
    return {"OpenStack-API-Version": f"{api.version_name or api.type} {major}.{minor}", **legacy}


async def _versions(session: CloudSession, api: CloudApi) -> list[dict[str, Any]]:
    """Returns the listed versions that have the major number which we speak."""
    endpoint, major = await session.endpoint(api), _major(api.version)
    problem = ""
    # Below a prefix, some web servers want a slash here and some gateways refuse one.
    roots = [endpoint.root] if endpoint.root.count("/") > 2 else []
    for url in [*roots, f"{endpoint.root}/", f"{endpoint.root}/{endpoint.version}"]:
        try:
            body = (await session.send(Call(api, "GET", url, "version_list"))).body
        except Refusal as refusal:
            if refusal.transient:
                raise
            problem = problem or refusal.detail
            continue
        listed = body.get("versions") or [body.get("version")]
        listed = listed.get("values") if isinstance(listed, dict) else listed
        found = [v for v in listed or () if isinstance(v, dict) and _major(v.get("id")) == major]
        if found:
            return found
    problem = problem or f"{endpoint.root} lists no version {major}"
    raise CloudError(Meaning.UNAVAILABLE, api, f"cannot tell {api.name}'s API version: {problem}")


def _major(text: object) -> int | None:
    number = _number(text)
    return number[0] if number else None


def _number(text: object) -> tuple[int, int] | None:
    found = re.fullmatch(r"v?([0-9]{1,4})(?:\.([0-9]{1,4}))?", str(text))
    return (int(found[1]), int(found[2] or 0)) if found else None
