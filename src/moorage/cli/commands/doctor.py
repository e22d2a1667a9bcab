"""`moorage doctor`: checks a cloud and a configuration, and changes nothing."""

import ipaddress
import sys
from typing import TYPE_CHECKING

from moorage.cli.controller_flags import Output, Switch, operator
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.frontends.operations.access import Access
    from moorage.frontends.shared.doctor.pods import Range
    from moorage.frontends.shared.doctor.report import Diagnosis


@operator(namespaced=False)
def command(
    arguments: list[str], *, compute: Switch = False, pods: Switch = False, output: Output = "text"
) -> None:
    """Check credentials, roles, catalog, versions, networks and quota. Exits with 1 on a problem.

    Parameters
    ----------
    compute
        Check Nova and Glance too.
    pods
        Check that load balancers can reach the Pods. Where neither the controller nor the Nodes tell their range,
        give it with --cluster-cidr.
    """
    import asyncio

    from moorage.frontends.shared.display import terminal
    from moorage.frontends.shared.doctor.report import Diagnosis, problem

    try:
        report = asyncio.run(_examine(arguments, compute=compute, pods=pods))
    except UserError as error:
        if output == "text":
            raise
        report = Diagnosis.of(problem("config", str(error), "Correct the configuration."))
    print(f"{report.text()}\n" if output == "text" else terminal.as_json(report), end="")
    if not report.healthy:
        sys.exit(1)


async def _examine(arguments: list[str], *, compute: bool, pods: bool) -> "Diagnosis":
    from moorage.cli import operating
    from moorage.clients.openstack.cloud import connect
    from moorage.frontends.shared.controller import flags
    from moorage.frontends.shared.doctor.examine import Needs, examine

    given = flags.names_in(arguments)
    # Credentials that the user has set may be for a cloud that has nothing to do with the current cluster.
    of_cluster = pods or not given.isdisjoint(("kubeconfig", "context"))
    needs = operating.Needs(credentials=True, settings=of_cluster, warnings=False)
    access = await operating.access_for(arguments, needs)
    config = access.only_project().config
    ranges = await _pod_ranges(access) if pods or flags.parse(arguments).cluster_cidr else ()
    cloud = connect(config.credentials, config.moorage, access.clock)
    try:
        return await examine(
            cloud,
            config,
            Needs(load_balancers=config.load_balancer.enabled, compute=compute, pod_ranges=ranges),
        )
    finally:
        await cloud.close()


async def _pod_ranges(access: "Access") -> tuple["Range", ...]:
    from moorage.clients.kube.objects import NODES

    texts = [
        text for each in access.controllers for text in each.options.cluster_cidr.replace(",", " ").split()
    ]
    if not texts:
        async with access.api() as api:
            texts = [text for node in await api.list(NODES) for text in node.spec.pod_cidrs]
    if not texts:
        raise UserError("no Node has a podCIDR; give the Pods' range with --cluster-cidr")
    try:
        return tuple(dict.fromkeys(ipaddress.ip_network(each, strict=False) for each in texts))
    except ValueError as error:
        raise UserError(f"--cluster-cidr: {error}") from None
