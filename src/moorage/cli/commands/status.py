from moorage.cli.controller_flags import Output, with_controller_flags
from moorage.frontends.shared.controller.options import Options


@with_controller_flags
def command(options: Options, *, output: Output = "text") -> None:
    """Show each owner, its resources as a tree, and why it waits."""
    from moorage.cli import operating
    from moorage.frontends.operations import status

    operating.run(options, output, status.status)
