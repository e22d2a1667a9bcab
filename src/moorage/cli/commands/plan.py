from moorage.cli.controller_flags import Output, operator


@operator()
def command(arguments: list[str], *, output: Output = "text") -> None:
    """Show what the controller would change, and write nothing. Exits with 0 for none, 2 for changes, 1 on an error."""
    from moorage.cli import operating
    from moorage.frontends.operations import planning

    operating.run(arguments, output, planning.plan)
