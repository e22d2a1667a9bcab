from moorage.cli.controller_flags import Output, Switch, operator
from moorage.support.errors import UserError


@operator()
def command(
    arguments: list[str],
    *,
    from_cluster_id: str | None = None,
    from_scope: str | None = None,
    yes: Switch = False,
    timeout: str = "30m",
    output: Output = "text",
) -> None:
    """List, and with --yes move, another cluster's resources into this one's scope, after a restore.

    Parameters
    ----------
    from_cluster_id
        The id of the cluster that the backup came from.
    from_scope
        If that id is lost: its scope, as Events and `moorage gc --list-scopes` show it.
    yes
        Rewrite the marks.
    timeout
        How long to wait for the cloud.
    """
    from moorage.cli import operating
    from moorage.frontends.operations import adoption, scopes

    scope = scopes.chosen(from_cluster_id, from_scope, ("--from-cluster-id", "--from-scope"))
    if scope is None:
        raise UserError("name the former cluster with --from-cluster-id or --from-scope")
    limit = operating.seconds("--timeout", timeout)
    operating.run(arguments, output, lambda access: adoption.adopt(access, scope, yes=yes, timeout=limit))
