from moorage.cli.controller_flags import Output, Switch, operator
from moorage.support.errors import UserError


@operator(namespaced=False)
def command(
    arguments: list[str],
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
        Another cluster's scope, as --list-scopes shows it. --cluster-id names one by its id.
    cluster_is_gone
        Your word that the cluster no longer exists. All its resources are garbage, and no Kubernetes is needed.
    ignore_signs_of_life
        Delete even though servers are running, or a cluster that is said to be gone still has members.
    timeout
        How long to wait for the cloud to delete.
    """
    from moorage.cli import operating
    from moorage.frontends.operations import gc, scopes
    from moorage.frontends.shared.controller import flags

    options = flags.parse(arguments)
    # It judges owners of every kind, with credentials that the controller of Cluster API would not have.
    needs = operating.Needs(credentials=True, settings=not (list_scopes or cluster_is_gone))
    if list_scopes:
        if yes:
            raise UserError("--list-scopes deletes nothing; leave out --yes")
        operating.run(arguments, output, scopes.listing, needs)
    request = gc.Flags(
        scope=scopes.chosen(options.cluster_id, scope, ("--cluster-id", "--scope")),
        yes=yes,
        min_age=operating.seconds("--min-age", min_age),
        timeout=operating.seconds("--timeout", timeout),
        keep_addresses=keep_addresses,
        cluster_is_gone=cluster_is_gone,
        ignore_signs_of_life=ignore_signs_of_life,
    )
    operating.run(arguments, output, lambda access: gc.collect(access, request), needs)
