from moorage.cli.controller_flags import Output, Switch, operator

WATCH_PERIOD = "--resync-period=5s"


@operator()
def command(
    arguments: list[str], *, problems: Switch = False, watch: Switch = False, output: Output = "text"
) -> None:
    """Show each owner, its resources, why it waits, and whether its requests are served.

    To show one owner, name it as `Service default/web`, `service/web` or `web`.

    Parameters
    ----------
    problems
        Only the owners that are not ready, or whose requests fail or soon will.
    watch
        Look every five seconds, and show each change.
    """
    from moorage.cli import operating
    from moorage.frontends.operations import status
    from moorage.frontends.shared.controller import flags

    arguments, words = flags.split(arguments)
    selection = status.Selection(" ".join(words), problems)
    if watch:
        show = operating.redrawing(output)
        operating.run(
            [WATCH_PERIOD, *arguments], output, lambda access: status.watch(access, selection, show)
        )
    operating.run(arguments, output, lambda access: status.status(access, selection))
