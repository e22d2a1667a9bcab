from moorage.cli.controller_flags import Output, with_controller_flags
from moorage.frontends.shared.controller.options import Options


@with_controller_flags
def command(options: Options, *, output: Output = "text") -> None:
    """Show what the controller would change, and write nothing. Exits with 0 for none, 2 for changes, 1 on an error."""
    from moorage.cli import operating
    from moorage.frontends.operations import planning

    operating.run(options, output, planning.plan)
