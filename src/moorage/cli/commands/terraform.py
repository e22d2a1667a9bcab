"""`moorage terraform`: the provider for Terraform and OpenTofu."""

from pathlib import Path

from cyclopts import App, Parameter

command = App(
    help="Set up the provider for Terraform and OpenTofu.", default_parameter=Parameter(negative=())
)


@command.command
def install(*, mirror: Path | None = None, host: tuple[str, ...] = ()) -> None:
    """Make the provider available as source "moorage/openstack", and print the configuration for it.

    Parameters
    ----------
    mirror
        The filesystem mirror to install into. By default ~/.terraform.d/plugins, which needs no configuration.
    host
        The host that your program puts before a source, as `terraform providers` prints it. By default, both
        Terraform's and OpenTofu's.
    """
    from moorage.frontends.terraform import install

    install.check_extra()
    folder = mirror.expanduser().absolute() if mirror else install.default_mirror()
    hosts = host or install.DEFAULT_HOSTS
    install.install(folder, hosts)
    print(install.instructions(folder, hosts))


@command.command(show=False)
def serve() -> None:
    """Be the plugin. Its launcher falls back on this when it has been copied out of the mirror."""
    from moorage.frontends.terraform.install import check_extra

    check_extra()
    from moorage.frontends.terraform.server import main

    main()
