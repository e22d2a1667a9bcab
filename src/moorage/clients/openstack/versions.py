"""Reads a service's own list of API versions."""

import re
from typing import Any

from moorage.clients.openstack.catalog import NAMES
from moorage.clients.openstack.session import Session
from moorage.clients.openstack.wire import Call, Refusal
from moorage.model.refusal import CloudError, Meaning, Service

# Has server tags (2.52) and volume types in a create (2.67). From 2.69 on, lists may hold partial servers.
NOVA_MICROVERSION = (2, 67)


async def octavia_version(session: Session) -> tuple[int, int]:
    """The list is not in numerical order everywhere, and 2.9 is older than 2.10."""
    versions = await _versions(session, Service.LOAD_BALANCER)
    return max(number for version in versions if (number := _number(version.get("id"))))


async def nova_microversion(session: Session) -> tuple[int, int]:
    """(2, 0) stands for an endpoint without microversions."""
    served = _number((await session.endpoint(Service.COMPUTE)).version)
    for version in await _versions(session, Service.COMPUTE):
        if _number(version.get("id")) == served and (newest := _number(version.get("version"))):
            return max(min(newest, NOVA_MICROVERSION), _number(version.get("min_version")) or (2, 1))
    return (2, 0)


async def _versions(session: Session, service: Service) -> list[dict[str, Any]]:
    endpoint = await session.endpoint(service)
    problem = ""
    # Below a prefix, some web servers want a slash here and some gateways refuse one.
    roots = [endpoint.root] if endpoint.root.count("/") > 2 else []
    for url in [*roots, f"{endpoint.root}/", f"{endpoint.root}/{endpoint.version}"]:
        try:
            body = (await session.send(Call(service, "GET", url, "version_list"))).body
        except Refusal as refusal:
            if refusal.transient:
                raise
            problem = problem or refusal.detail
            continue
        listed = body.get("versions") or [body.get("version")]
        listed = listed.get("values") if isinstance(listed, dict) else listed
        found = [v for v in listed or () if isinstance(v, dict) and (_number(v.get("id")) or (0,))[0] == 2]
        if found:
            return found
    problem = problem or f"{endpoint.root} lists no version 2"
    raise CloudError(Meaning.UNAVAILABLE, service, f"cannot tell {NAMES[service]}'s API version: {problem}")


def _number(text: object) -> tuple[int, int] | None:
    found = re.fullmatch(r"v?([0-9]{1,4})(?:\.([0-9]{1,4}))?", str(text))
    return (int(found[1]), int(found[2] or 0)) if found else None
