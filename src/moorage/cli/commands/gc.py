from moorage.cli.controller_flags import Output, Switch, with_controller_flags
from moorage.frontends.shared.controller.options import OCCM_CONTROLLERS, Options
from moorage.support.errors import UserError


@with_controller_flags
def command(
    options: Options,
    *,
    yes: Switch = False,
    min_age: str = "10m",
    keep_addresses: Switch = False,
    list_scopes: Switch = False,
    scope: str | None = None,
    cluster_is_gone: Switch = False,
    ignore_signs_of_life: Switch = False,
    timeout: str = "30m",
    output: Output = "text",
) -> None:
    """List, and with --yes delete, marked resources whose owner is gone.

    Parameters
    ----------
    yes
        Delete what is listed as garbage.
    min_age
        Skip an owner that has a resource younger than this.
    keep_addresses
        Leave floating IPs allocated to the project.
    list_scopes
        Only show which clusters have resources in the project.
    scope
        In place of --cluster-id, if the id is lost: a scope as --list-scopes shows it.
    cluster_is_gone
        Your word that the cluster no longer exists. All its resources are garbage, and no Kubernetes is needed.
    ignore_signs_of_life
        Delete even though servers are running, or a cluster that is said to be gone still has members.
    timeout
        How long to wait for the cloud to delete.
    """
    from msgspec.structs import replace

    from moorage.cli import operating
    from moorage.frontends.operations import gc, scopes

    # It judges owners of every kind, and with credentials of its own, which cluster-api alone would not load.
    options = replace(options, controllers=OCCM_CONTROLLERS)
    if list_scopes:
        if yes:
            raise UserError("--list-scopes deletes nothing; leave out --yes")
        operating.run(options, output, scopes.listing)
    request = gc.Flags(
        scope=scopes.chosen(options.cluster_id, scope, ("--cluster-id", "--scope")),
        yes=yes,
        min_age=operating.seconds("--min-age", min_age),
        timeout=operating.seconds("--timeout", timeout),
        keep_addresses=keep_addresses,
        cluster_is_gone=cluster_is_gone,
        ignore_signs_of_life=ignore_signs_of_life,
    )
    operating.run(options, output, lambda access: gc.collect(access, request))
