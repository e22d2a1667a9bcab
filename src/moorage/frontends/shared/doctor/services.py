"""Whether the services are there, new enough, and offer what the configuration names."""

from typing import Any

from moorage.clients.openstack.cloud import Cloud
from moorage.frontends.shared.doctor.report import Findings, ok, problem, warning
from moorage.model.apis import BARBICAN, NEUTRON, NOVA, OCTAVIA, CloudApi
from moorage.model.cloud import ALLOWED_CIDRS_SINCE, TAGS_SINCE, Identity
from moorage.model.refusal import CloudError, Meaning
from moorage.support.config.sections import LoadBalancer

_UPGRADE = "Ask the cloud's operator for an upgrade."
# Tags carry the marks of ownership.
_NEEDED = {OCTAVIA: TAGS_SINCE, NOVA: (2, 52)}
_EXTENSIONS = {
    "standard-attr-description": (problem, "resources cannot be marked as ours"),
    "router": (warning, "there are no routers and no floating IPs"),
}
_OVN_METHODS = ("SOURCE_IP_PORT", "SOURCE_IP", "ROUND_ROBIN")  # for the last, Services get the first


async def offered(cloud: Cloud, service: CloudApi) -> Findings:
    """Yields whether a service answers, and then what its version or its extensions lack."""
    features, name = await cloud.features(service), service.name
    version = ", API {}.{}".format(*features.version) if any(features.version) else ""
    yield ok("catalog", f"{name} at {await cloud.endpoint(service)}{version}")
    if features.version < (needed := _NEEDED.get(service, (0, 0))):
        yield problem("versions", "{} has no tags before API {}.{}".format(name, *needed), _UPGRADE)
    if service is OCTAVIA and needed <= features.version < ALLOWED_CIDRS_SINCE:
        yield warning("versions", "Octavia cannot enforce source ranges before API 2.12", _UPGRADE)
    if service is NEUTRON:
        for alias, (finding, effect) in _EXTENSIONS.items():
            if alias not in features.extensions:
                message = f"Neutron lacks the extension {alias}, so {effect}"
                yield finding("versions", message, "Ask the cloud's operator to enable it.")


async def key_manager(cloud: Cloud, settings: LoadBalancer) -> Findings:
    """Yields whether there is a Barbican. Its absence is a problem only if a certificate is configured."""
    try:
        yield ok("catalog", f"Barbican at {await cloud.endpoint(BARBICAN)}")
    except CloudError as error:
        needed = settings.default_tls_container_ref and settings.container_store != "external"
        if needed or error.meaning is not Meaning.UNSUPPORTED:
            raise
        yield warning("catalog", error.detail, "Nothing, unless load balancers are to end TLS.")


async def octavia(cloud: Cloud, identity: Identity, settings: LoadBalancer) -> Findings:
    """Yields whether load balancers can be listed, and the configured provider, flavor, zone and method be had."""
    query = {"project_id": identity.project_id, "fields": "id"}
    found = await cloud.list(OCTAVIA, ("lbaas", "loadbalancers"), "loadbalancers", query)
    yield ok("octavia", f"load balancers can be listed; the project has {len(found)}")
    choices = [
        ("lb-provider", settings.lb_provider, "providers", "name"),
        ("flavor-id", settings.flavor_id, "flavors", "id"),
        ("availability-zone", settings.availability_zone, "availability_zones", "name"),
    ]
    for key, chosen, collection, field in choices:
        if not chosen:
            continue
        rows = await _choices(cloud, collection)
        names = sorted(str(row.get(field)) for row in rows or () if row.get("enabled", True))
        if rows is None:
            remedy = f"Ask the cloud's operator whether {chosen} exists."
            yield warning("octavia", f"{key} is unchecked: Octavia does not list its {collection}", remedy)
        elif chosen in names:
            yield ok("octavia", f"{key} {chosen} is offered")
        else:
            remedy = f"Set {key} to one of: {', '.join(names)}." if names else f"Remove {key}."
            yield problem("octavia", f"{key} {chosen} is not offered", remedy)
    if settings.lb_provider == "ovn" and settings.lb_method not in _OVN_METHODS:
        yield problem("octavia", f"OVN refuses lb-method {settings.lb_method}", "Set it to SOURCE_IP_PORT.")
    elif settings.lb_provider.startswith("amphora") and settings.lb_method == "SOURCE_IP_PORT":
        yield problem("octavia", "amphora refuses lb-method SOURCE_IP_PORT", "Set it to ROUND_ROBIN.")


async def _choices(cloud: Cloud, collection: str) -> list[dict[str, Any]] | None:
    """Returns what Octavia offers in a collection, or None if it does not say."""
    try:
        return await cloud.list(OCTAVIA, ("lbaas", collection.replace("_", "")), collection)
    except CloudError:  # Octavia has just answered, so it is policy, its age or a gateway that hides these
        return None
