"""`moorage doctor`: checks a cloud and a configuration, and changes nothing."""

import ipaddress
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.frontends.shared.doctor.report import Diagnosis


def command(
    *,
    cloud_config: Path | None = None,
    os_cloud: str | None = None,
    compute: Annotated[bool, Parameter(negative=())] = False,
    cluster_cidr: str = "",
    output: Annotated[Literal["text", "json"], Parameter(alias="-o")] = "text",
) -> None:
    """Check credentials, roles, catalog, versions, networks and quota. Exits with 1 on a problem.

    Parameters
    ----------
    cloud_config
        A cloud.conf. Without it and --os-cloud, the OS_* variables are used.
    os_cloud
        An entry of clouds.yaml to take the credentials from.
    compute
        Check Nova and Glance too.
    cluster_cidr
        The Pods' range, or two with a comma: check that load balancers can reach them.
    output
        The form of the report.
    """
    import asyncio

    import msgspec

    from moorage.frontends.shared.doctor.report import Diagnosis, problem

    try:
        report = asyncio.run(_examine(cloud_config, os_cloud, compute, cluster_cidr))
    except UserError as error:
        if output == "text":
            raise
        report = Diagnosis.of(problem("config", str(error), "Correct the configuration."))
    print(report.text() if output == "text" else msgspec.json.format(msgspec.json.encode(report)).decode())
    if not report.healthy:
        sys.exit(1)


async def _examine(
    cloud_config: Path | None, os_cloud: str | None, compute: bool, cluster_cidr: str
) -> "Diagnosis":
    from moorage.clients.openstack.cloud import connect
    from moorage.frontends.shared.doctor.examine import Needs, examine
    from moorage.support.clock import Clock
    from moorage.support.config import load

    try:
        ranges = tuple(
            ipaddress.ip_network(each, strict=False) for each in cluster_cidr.replace(",", " ").split()
        )
    except ValueError as error:
        raise UserError(f"--cluster-cidr: {error}") from None
    config = load(cloud_config, os_cloud)
    cloud = connect(config.credentials, config.moorage, Clock())
    try:
        return await examine(
            cloud,
            config,
            Needs(load_balancers=config.load_balancer.enabled, compute=compute, pod_ranges=ranges),
        )
    finally:
        await cloud.close()
