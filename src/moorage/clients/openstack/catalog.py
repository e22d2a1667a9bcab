"""Finds a service in Keystone's catalog, whose URLs come with or without a version, prefix and project."""

import re

from msgspec import Struct

from moorage.model.refusal import CloudError, Meaning, Service
from moorage.support.config.credentials import Credentials, is_http_url

NAMES = {
    Service.IDENTITY: "Keystone",
    Service.NETWORK: "Neutron",
    Service.LOAD_BALANCER: "Octavia",
    Service.KEY_MANAGER: "Barbican",
    Service.COMPUTE: "Nova",
    Service.IMAGE: "Glance",
    Service.VOLUME: "Cinder",
}
_VERSIONS = {
    Service.IDENTITY: "v3",
    Service.NETWORK: "v2.0",
    Service.LOAD_BALANCER: "v2.0",  # the one spelling that every release and gateway serves
    Service.KEY_MANAGER: "v1",
    Service.COMPUTE: "v2.1",
    Service.IMAGE: "v2",
    Service.VOLUME: "v3",
}
_ALIASES = {Service.VOLUME: ("volumev3", "block-store", "volume")}


class CatalogEntry(Struct, frozen=True):
    type: str
    interface: str
    region: str
    url: str


class Endpoint(Struct, frozen=True):
    root: str  # serves the list of versions
    version: str  # such as "v2.1"
    base: str  # what paths are appended to


def find(
    service: Service, catalog: tuple[CatalogEntry, ...], credentials: Credentials, project: str
) -> Endpoint:
    types = (service.value, *_ALIASES.get(service, ()))
    overrides = dict(credentials.endpoint_overrides)
    if override := next((overrides[name] for name in types if name in overrides), ""):
        return endpoint(service, override, project)
    region, interface = credentials.region, credentials.interface
    offered = [entry for name in types for entry in catalog if entry.type == name]
    usable = [entry for entry in offered if entry.interface == interface]
    # An endpoint with no region serves them all.
    fitting = [entry for entry in usable if not region or entry.region == region] or [
        entry for entry in usable if not entry.region
    ]
    regions = sorted({entry.region for entry in fitting} - {""})
    if len(regions) > 1 and service is not Service.IDENTITY:
        # The catalog's order is arbitrary, and to change region unawares would be to lose every resource.
        problem = f"the catalog has {service} endpoints in the regions {', '.join(regions)}; set the region"
        raise CloudError(Meaning.INVALID, service, problem)
    if not fitting:
        where = f"region {region}" if region else "any region"
        others = ", ".join(sorted({f"{entry.interface} in {entry.region}" for entry in offered}))
        raise CloudError(
            Meaning.UNSUPPORTED,
            service,
            f"the catalog has no {service} ({NAMES[service]}) endpoint with interface {interface} in {where}"
            + (f"; it has {others}" if others else ""),
        )
    if not is_http_url(fitting[0].url.strip()):
        raise CloudError(Meaning.UNAVAILABLE, service, f"the catalog's {service} endpoint is not an HTTP URL")
    return endpoint(service, fitting[0].url.strip(), project)


def endpoint(service: Service, url: str, project: str = "") -> Endpoint:
    url = re.sub(r"[%$]\((project|tenant)_id\)s", lambda _: project, url).rstrip("/")
    scoped = bool(project) and url.endswith(f"/{project}")
    root = url.removesuffix(f"/{project}") if scoped else url
    version = _VERSIONS[service]
    if found := re.fullmatch(r"(.+://.+)/((v\d+)(?:\.\d+)?)", root):
        root = found[1]
        if found[3] == version.partition(".")[0]:
            version = found[2]
    elif service is Service.VOLUME:
        scoped = True  # optional only since Yoga
    return Endpoint(root, version, f"{root}/{version}/{project}" if scoped else f"{root}/{version}")


def region_in_use(catalog: tuple[CatalogEntry, ...], credentials: Credentials) -> str:
    if credentials.region:
        return credentials.region
    usable = [entry for entry in catalog if entry.interface == credentials.interface and entry.region]
    networks = [entry for entry in usable if entry.type == Service.NETWORK]
    return min((entry.region for entry in networks or usable), default="")
