"""Runs the checks. One that fails becomes a finding, and stops only those that depend on it."""

import asyncio
from collections.abc import Mapping

from msgspec import Struct

from moorage.clients.openstack.cloud import Cloud
from moorage.frontends.shared.doctor import access, networks, pods, quota, services
from moorage.frontends.shared.doctor.report import (
    Diagnosis,
    Finding,
    Findings,
    Severity,
    ok,
    problem,
    warning,
)
from moorage.model.apis import CINDER, GLANCE, NEUTRON, NOVA, OCTAVIA
from moorage.model.refusal import CloudError, Meaning
from moorage.support.config import CloudConfig

_REMEDIES = {
    Meaning.UNAUTHENTICATED: "Correct the credentials; `openstack token issue` tests them too.",
    Meaning.FORBIDDEN: "Ask for the roles member and reader (before Octavia 16, also load-balancer_member).",
    Meaning.UNSUPPORTED: "Correct the region or the interface, or set an endpoint override in clouds.yaml.",
    Meaning.INVALID: "Correct the configuration.",
    Meaning.THROTTLED: "Try again later, or lower max-requests in [Moorage].",
}
_UNREACHABLE = (
    "Check the address, the interface, the proxy variables and the CA; else ask the cloud's operator."
)


class Needs(Struct, frozen=True, kw_only=True):
    """What the caller is about to use."""

    load_balancers: bool = True
    compute: bool = False
    volumes: bool = False
    pod_ranges: tuple[pods.Range, ...] = ()  # which load balancers are to reach
    # Amounts beyond what is in use, under each service's own names: port, floatingip, router, load_balancer,
    # member, instances, cores, ram, volumes, gigabytes and so on. None is one more Service and server.
    quota: Mapping[str, int] | None = None


async def examine(cloud: Cloud, config: CloudConfig, needs: Needs | None = None) -> Diagnosis:
    """Runs every check that bears on these needs, and returns all that they found. It writes nothing."""
    needs = needs or Needs(load_balancers=config.load_balancer.enabled)
    findings = _configuration(config)
    try:
        identity = await cloud.identity()
    except CloudError as error:
        return Diagnosis.of(*findings, _failed("login", error))
    findings += [access.login(identity, config.credentials), access.roles(identity)]

    wanted = {
        NEUTRON: True,
        OCTAVIA: needs.load_balancers,
        NOVA: needs.compute,
        GLANCE: needs.compute,
        CINDER: needs.volumes,
    }
    used = [service for service in wanted if wanted[service]]
    offers = await asyncio.gather(*(_run("catalog", services.offered(cloud, each)) for each in used))
    findings += [finding for offer in offers for finding in offer]
    working = [service for service, offer in zip(used, offers, strict=True) if offer[0].status is Severity.OK]

    if needs.load_balancers:
        findings += await _run("catalog", services.key_manager(cloud, config.load_balancer))

    checks: list[tuple[str, Findings]] = []
    if OCTAVIA in working:
        checks.append(("octavia", services.octavia(cloud, identity, config.load_balancer)))
    if NEUTRON in working:
        visibility = await _run("visibility", access.visibility(cloud, identity))
        findings += visibility
        if visibility[0].status is not Severity.PROBLEM:  # else every network would seem to be missing
            checks.append(("networks", networks.check(cloud, identity, config, needs.load_balancers)))
            checks.append(("pods", pods.check(cloud, config, needs.pod_ranges)))
    amounts = quota.for_one_more(config.load_balancer) if needs.quota is None else needs.quota
    checks += [("quota", quota.headroom(cloud, identity, service, amounts)) for service in working]
    for found in await asyncio.gather(*(_run(name, check) for name, check in checks)):
        findings += found
    return Diagnosis.of(*dict.fromkeys(findings))


def _configuration(config: CloudConfig) -> list[Finding]:
    findings = [warning("config", text, "Correct the line, unless it is meant.") for text in config.warnings]
    if config.credentials.tls.insecure:
        remedy = "Set ca-file (cacert in clouds.yaml) instead."
        findings.append(warning("config", "the cloud's certificates are not checked", remedy))
    files = ", ".join(map(str, config.files))
    return findings or ([ok("config", f"read {files}")] if files else [])


async def _run(name: str, check: Findings) -> list[Finding]:
    """Returns a check's findings. If the cloud refuses a read, that is the last of them."""
    found = []
    try:
        async for finding in check:
            found.append(finding)
    except CloudError as error:
        found.append(_failed(name, error))
    return found


def _failed(name: str, error: CloudError) -> Finding:
    return problem(name, error.detail, _REMEDIES.get(error.meaning, _UNREACHABLE))
