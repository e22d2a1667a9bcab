"""`moorage cluster`: a Kubernetes cluster on OpenStack, with no management cluster."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter, validators

from moorage.cli.cluster_flags import (
    AT_MOST,
    Filenames,
    Many,
    Name,
    Place,
    Shape,
    SkipBackup,
    Timeout,
    Wait,
    Yes,
    split,
)
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.frontends.cluster.commands.apply import ApplyOptions
    from moorage.frontends.cluster.state.base import ClusterState

command = App(
    help="Create, upgrade, back up and delete a Kubernetes cluster on OpenStack.",
    default_parameter=Parameter(negative=()),
)

_DEFAULT_PLACE = Place()
_DEFAULT_SHAPE = Shape()


@command.command(sort_key=1)
def create(
    name: Name = None,
    *,
    filename: Filenames = None,
    yes: Yes = False,
    wait: Wait = "15m",
    timeout: Timeout = AT_MOST,
    shape: Shape = _DEFAULT_SHAPE,
    place: Place = _DEFAULT_PLACE,
    cloud: Annotated[Literal["openstack"], Parameter(show=False)] = "openstack",
    dns: Annotated[Literal["none"], Parameter(show=False)] = "none",
    os_octavia: Annotated[bool, Parameter(show=False)] = True,
) -> None:
    """Write a cluster file and show the plan; with --yes, make the cluster. Run it again to resume."""
    from moorage.frontends.cluster.commands import apply, arguments

    if not os_octavia:
        raise UserError("--os-octavia cannot be false: Octavia is the only load balancer service")
    flags, options, given = shape.flags(), _options(yes, wait), arguments.given_file(filename)
    place.runner("create", timeout).on_cluster(
        arguments.cluster_name(name, given),
        lambda session: apply.create(session, flags, options, given),
        lock=True,
    )


@command.command(sort_key=2)
def edit(
    name: Name = None,
    *,
    assignments: Annotated[list[str] | None, Parameter(name="--set")] = None,
    filename: Filenames = None,
    timeout: Timeout = AT_MOST,
    place: Place = _DEFAULT_PLACE,
) -> None:
    """Change the cluster file in $EDITOR, or with --set or --filename. It is checked first; no server is touched.

    Parameters
    ----------
    assignments
        KEY=VALUE, such as nodeGroups.nodes.size=m1.large. It can be repeated.
    """
    from moorage.frontends.cluster.commands import arguments, editing

    given = arguments.given_file(filename)
    name, runner = arguments.cluster_name(name, given), place.runner("edit", timeout)
    if assignments or given:
        runner.on_cluster(name, lambda session: editing.assign(session, assignments or (), given), lock=True)
        return
    before = runner.on_state(name, _cluster_text)
    if not (path := editing.in_editor(before)):
        print("Nothing was changed.")
        return
    edited = arguments.given_file([str(path)])
    assert edited
    try:
        runner.on_cluster(name, lambda session: editing.store_edited(session, before, edited), lock=True)
    except BaseException:
        print(
            f"Your edit is kept. Once it is right, run: moorage cluster edit --filename {path}",
            file=sys.stderr,
        )
        raise
    path.unlink()


@command.command(sort_key=3)
def update(
    name: Name = None,
    *,
    yes: Yes = False,
    node_count: str | None = None,
    control_plane_count: str | None = None,
    controller_image: str | None = None,
    cloudonly: bool = False,
    skip_backup: SkipBackup = False,
    wait: Wait = "15m",
    timeout: Timeout = AT_MOST,
    place: Place = _DEFAULT_PLACE,
) -> None:
    """Show what differs from the cluster file; with --yes, scale groups, replace failed servers and apply add-ons.

    Parameters
    ----------
    node_count
        The size of the group `nodes`. With --yes it is written to the file.
    control_plane_count
        Likewise; 1, 3 or 5.
    controller_image
        Likewise; '' goes back to running this program's code on a stock Python image.
    cloudonly
        Remove workers without draining them. It never applies to control planes.
    """
    from moorage.frontends.cluster.commands import apply, arguments

    flags = Shape(
        node_count=node_count, control_plane_count=control_plane_count, controller_image=controller_image
    ).flags()
    options = _options(yes, wait, cloudonly, skip_backup)
    place.runner("update", timeout).on_cluster(
        arguments.cluster_name(name), lambda session: apply.update(session, flags, options), lock=yes
    )


@command.command(sort_key=4)
def upgrade(
    name: Name = None,
    *,
    kubernetes_version: str = "",
    image: str | None = None,
    yes: Annotated[bool, Parameter(alias="-y")] = False,
    timeout: Timeout = AT_MOST,
    place: Place = _DEFAULT_PLACE,
) -> None:
    """Choose a newer Kubernetes in the cluster file. `rolling-update` then replaces the servers.

    Parameters
    ----------
    kubernetes_version
        A release, or a minor version for its newest patch. Otherwise the newest patch of the present one.
    image
        Another image for the servers.
    yes
        Write the cluster file. Without this, the change is only checked.
    """
    from moorage.frontends.cluster.commands import arguments, editing

    place.runner("upgrade", timeout).on_cluster(
        arguments.cluster_name(name),
        lambda session: editing.upgrade(session, kubernetes_version, image, yes=yes),
        lock=yes,
    )


@command.command(sort_key=5)
def rolling_update(
    name: Name = None,
    *,
    yes: Yes = False,
    force: bool = False,
    instance_group: Many = None,
    instance_group_roles: Many = None,
    cloudonly: bool = False,
    control_plane_interval: Annotated[str, Parameter(alias="--master-interval")] = "0",
    node_interval: str = "0",
    skip_backup: SkipBackup = False,
    wait: Annotated[Wait, Parameter(alias="--validation-timeout")] = "15m",
    timeout: Annotated[Timeout, Parameter(alias="--drain-timeout")] = AT_MOST,
    place: Place = _DEFAULT_PLACE,
) -> None:
    """Show which servers are outdated; with --yes, update the cluster and replace them, new before old.

    Parameters
    ----------
    force
        Replace those that are not outdated too.
    instance_group
        Replace only the servers of these groups.
    instance_group_roles
        Or of these roles: control-plane, node, bastion.
    cloudonly
        Replace workers without draining them or waiting for the new ones. It never applies to control planes.
    control_plane_interval
        A pause after each control plane.
    node_interval
        A pause after each other server.
    """
    from msgspec.structs import replace

    from moorage.frontends.cluster.commands import apply, arguments
    from moorage.frontends.cluster.rollout.sequence import Pauses

    pauses = Pauses(
        arguments.seconds("--control-plane-interval", control_plane_interval, zero=True),
        arguments.seconds("--node-interval", node_interval, zero=True),
    )
    options = replace(_options(yes, wait, cloudonly, skip_backup), pauses=pauses)
    selection = apply.Selection(groups=split(instance_group), roles=split(instance_group_roles), force=force)
    place.runner("rolling-update", timeout).on_cluster(
        arguments.cluster_name(name),
        lambda session: apply.rolling_update(session, selection, options),
        lock=yes,
    )


@command.command(sort_key=6)
def validate(
    name: Name = None,
    *,
    wait: str = "0",
    count: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=1000))] = 1,
    output: Annotated[Literal["text", "table", "json"], Parameter(alias="-o")] = "text",
    place: Place = _DEFAULT_PLACE,
) -> None:
    """Check the servers, Nodes, critical Pods, certificates and backups. It exits with 2 if any is wrong.

    Parameters
    ----------
    wait
        How long to wait for all to be right.
    count
        How many checks in a row must pass, 10 s apart.
    output
        The form of the report.
    """
    from moorage.frontends.cluster.commands import arguments, validation
    from moorage.frontends.shared.display import terminal

    seconds, runner = (
        arguments.seconds("--wait", wait, zero=True),
        place.runner("validate", quiet=output == "json"),
    )
    report = runner.on_cluster(
        arguments.cluster_name(name), lambda session: validation.validate(session, seconds, count), lock=False
    )
    if output == "json":
        print(terminal.as_json(report), end="")
    else:
        for line in validation.lines(report):
            runner.progress.say(line)
    if not report.valid:
        sys.exit(2)


@command.command(sort_key=7)
def get(
    name: Name = None,
    *,
    output: Annotated[
        Literal["text", "json", "yaml"],
        Parameter(alias="-o", help="The form of the report; yaml is the cluster file."),
    ] = "text",
    place: Place = _DEFAULT_PLACE,
) -> None:
    """Show a cluster's resources and volumes; without a name, list the clusters of the state."""
    from moorage.frontends.cluster.commands import arguments, reports
    from moorage.frontends.cluster.state import location

    runner = place.runner("get", quiet=True)
    if output == "yaml":
        print(runner.on_state(arguments.cluster_name(name), _cluster_text), end="")
    elif name is None:
        reports.show(
            runner.run(lambda: reports.describe_all(location.candidates(place.state), runner.access)), output
        )
    else:
        reports.show(runner.on_cluster(arguments.cluster_name(name), reports.get, lock=False), output)


@command.command(sort_key=8)
def kubeconfig(
    name: Name = None, *, admin: str = "18h", internal: bool = False, place: Place = _DEFAULT_PLACE
) -> None:
    """Print an administrator's kubeconfig.

    Parameters
    ----------
    admin
        How long its certificate is valid.
    internal
        Use the API's address on the cluster's own network.
    """
    from moorage.frontends.cluster.commands import arguments, reports

    life, runner = arguments.seconds("--admin", admin), place.runner("kubeconfig", quiet=True)

    async def text(state: "ClusterState") -> str:
        return reports.kubeconfig(state, runner.clock.now(), life, internal=internal)

    print(runner.on_state(arguments.cluster_name(name), text), end="")


@command.command(sort_key=9)
def backup(
    name: Name = None,
    *,
    listing: Annotated[
        bool, Parameter(name="--list", help="Print the backups' names, the oldest first.")
    ] = False,
    timeout: Timeout = AT_MOST,
    place: Place = _DEFAULT_PLACE,
) -> None:
    """Store an encrypted snapshot of etcd with the cluster's state."""
    from moorage.frontends.cluster.commands import arguments, backups

    name, runner = arguments.cluster_name(name), place.runner("backup", timeout, quiet=listing)
    if listing:
        print("".join(f"{each}\n" for each in runner.on_state(name, backups.names)), end="")
    else:
        runner.on_cluster(name, backups.take, lock=True)


@command.command(sort_key=10)
def restore(
    name: Name = None,
    *,
    backup: Annotated[str | None, Parameter(help="One of `backup --list`. Otherwise the newest.")] = None,
    yes: Yes = False,
    skip_backup: SkipBackup = False,
    wait: Wait = "15m",
    timeout: Timeout = AT_MOST,
    place: Place = _DEFAULT_PLACE,
) -> None:
    """Check a backup; with --yes, replace all control planes with ones that have its data. Run it again to resume."""
    from moorage.frontends.cluster.commands import arguments, backups

    options = _options(yes, wait, skip_backup=skip_backup)
    place.runner("restore", timeout).on_cluster(
        arguments.cluster_name(name), lambda session: backups.restore(session, backup, options), lock=yes
    )


@command.command(sort_key=11)
def move_state(
    name: Name = None,
    *,
    to: Annotated[str, Parameter(help="A folder, swift://CONTAINER or s3://BUCKET.")],
    yes: Annotated[
        bool, Parameter(alias="-y", help="Move it. Without this, both places are only read.")
    ] = False,
    timeout: Timeout = AT_MOST,
    place: Place = _DEFAULT_PLACE,
) -> None:
    """Move a cluster's state and backups, as from a local folder to an object store."""
    from moorage.frontends.cluster.commands import arguments, moving

    name, runner = arguments.cluster_name(name), place.runner("move-state", timeout)
    runner.run(lambda: moving.move(runner, name, to, yes=yes))


@command.command(sort_key=12)
def delete(
    name: Name = None,
    *,
    yes: Yes = False,
    delete_volumes: Annotated[
        bool, Parameter(help="Delete the volumes of its claims too, with their data.")
    ] = False,
    timeout: Timeout = AT_MOST,
    place: Place = _DEFAULT_PLACE,
) -> None:
    """Show all that belongs to a cluster and its Services; with --yes, delete it. The state may be lost."""
    from moorage.frontends.cluster.commands import arguments, teardown

    place.runner("delete", timeout).on_cluster(
        arguments.cluster_name(name),
        lambda session: teardown.delete(session, yes=yes, delete_volumes=delete_volumes),
        lock=yes,
    )


def _options(yes: bool, wait: str, cloud_only: bool = False, skip_backup: bool = False) -> "ApplyOptions":
    from moorage.frontends.cluster.commands import apply, arguments

    seconds = arguments.seconds("--wait", wait, zero=True)
    return apply.ApplyOptions(yes=yes, wait=seconds, cloud_only=cloud_only, skip_backup=skip_backup)


async def _cluster_text(state: "ClusterState") -> str:
    return state.cluster_text()
