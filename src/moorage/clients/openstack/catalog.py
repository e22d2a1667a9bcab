"""Finds a service in Keystone's catalog, whose URLs come with or without a version, prefix and project."""

import re

from msgspec import Struct

from moorage.model.apis import CloudApi
from moorage.model.refusal import CloudError, Meaning
from moorage.support.config.credentials import Credentials, is_http_url


class CatalogEntry(Struct, frozen=True):
    type: str
    interface: str
    region: str
    url: str


class Endpoint(Struct, frozen=True):
    """A service's URL, in its parts."""

    root: str  # serves the list of versions
    version: str  # such as "v2.1"
    base: str  # what paths are appended to


def find(
    api: CloudApi, catalog: tuple[CatalogEntry, ...], credentials: Credentials, project: str
) -> Endpoint:
    """Returns the service's endpoint: the one that the credentials override it with, or else the catalog's."""
    types = (api.type, *api.aliases)
    overrides = dict(credentials.endpoint_overrides)
    if override := next((overrides[name] for name in types if name in overrides), ""):
        return endpoint(api, override, project)
    region, interface = credentials.region, credentials.interface
    offered = [entry for name in types for entry in catalog if entry.type == name]
    usable = [entry for entry in offered if entry.interface == interface]
    # An endpoint with no region serves them all.
    fitting = [entry for entry in usable if not region or entry.region == region] or [
        entry for entry in usable if not entry.region
    ]
    regions = sorted({entry.region for entry in fitting} - {""})
    if len(regions) > 1 and api.regional:
        # The catalog's order is arbitrary, and to change region unawares would be to lose every resource.
        problem = f"the catalog has {api} endpoints in the regions {', '.join(regions)}; set the region"
        raise CloudError(Meaning.INVALID, api, problem)
    if not fitting:
        where = f"region {region}" if region else "any region"
        others = ", ".join(sorted({f"{entry.interface} in {entry.region}" for entry in offered}))
        raise CloudError(
            Meaning.UNSUPPORTED,
            api,
            f"the catalog has no {api} ({api.name}) endpoint with interface {interface} in {where}"
            + (f"; it has {others}" if others else ""),
        )
    if not is_http_url(fitting[0].url.strip()):
        raise CloudError(Meaning.UNAVAILABLE, api, f"the catalog's {api} endpoint is not an HTTP URL")
    return endpoint(api, fitting[0].url.strip(), project)


def endpoint(api: CloudApi, url: str, project: str = "") -> Endpoint:
    """Splits a URL into its parts, and supplies those that it lacks."""
    url = re.sub(r"[%$]\((project|tenant)_id\)s", lambda _: project, url).rstrip("/")
    if not api.version:
        return Endpoint(url, "", url)
    scoped = bool(project) and url.endswith(f"/{project}")
    root = url.removesuffix(f"/{project}") if scoped else url
    version = api.version
    if found := re.fullmatch(r"(.+://.+)/((v\d+)(?:\.\d+)?)", root):
        root = found[1]
        if found[3] == version.partition(".")[0]:
            version = found[2]
    elif api.project_in_path:
        scoped = True
    return Endpoint(root, version, f"{root}/{version}/{project}" if scoped else f"{root}/{version}")
