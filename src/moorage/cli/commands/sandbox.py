"""`moorage sandbox`: real OpenStack and Kubernetes on this machine."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators

from moorage.support.errors import UserError

command = App(
    help="Run real OpenStack and Kubernetes on this machine.", default_parameter=Parameter(negative=())
)

Dir = Annotated[Path | None, Parameter(help="The state folder; ~/.cache/moorage/sandbox by default.")]


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _path(dir: Path | None) -> Path:
    from moorage.sandbox.sandbox import default_path

    if sys.platform != "linux":
        raise UserError("the sandbox runs only on Linux")
    return dir or default_path()


@command.command(sort_key=1)
def up(
    *,
    dir: Dir = None,
    nova: bool = False,
    cinder: bool = False,
    swift: bool = False,
    designate: bool = False,
    neutron_extensions: bool = False,
    machines: bool = False,
    delay: Annotated[float, Parameter(validator=validators.Number(gte=0))] = 1.0,
) -> None:
    """Install what is missing and start the sandbox, with a project, a network and three Nodes.

    Parameters
    ----------
    nova
        Add Nova, Glance and Placement.
    cinder
        Add Cinder, and with it Nova.
    swift
        Add Swift.
    designate
        Add Designate.
    neutron_extensions
        Add trunks, QoS, segments, port forwarding, DNS names and BGP to Neutron.
    machines
        Boot servers as containers on a real OVN network with no way out, in place of the Nodes. It needs root.
    delay
        Extra seconds for which each Octavia operation stays PENDING.
    """
    from moorage.sandbox.sandbox import Sandbox

    if machines and neutron_extensions:
        raise UserError("--neutron-extensions does not go with --machines")
    asked = {
        "nova": nova,
        "cinder": cinder,
        "swift": swift,
        "designate": designate,
        "neutron-extensions": neutron_extensions,
    }
    extras = [name for name, wanted in asked.items() if wanted]
    try:
        sandbox = Sandbox.up(_path(dir), extras=extras, machines=machines, delay=delay, progress=_say)
    except OSError as error:
        raise UserError(f"cannot start the sandbox: {error}") from error
    kubernetes = {"kubernetes": sandbox.kube.api.url} if sandbox.seeded else {}
    for name, url in {**sandbox.layout.public, **kubernetes}.items():
        _say(f"  {name:11} {url}")
    if not sandbox.layout.haproxy:
        _say("Load balancers will carry no traffic, because haproxy is not installed.")
    elif sandbox.layout.port_shift:
        _say(f"Without root, low ports are shifted: a listener on 80 answers on {sandbox.demo.port(80)}.")
    option = f" --dir {shlex.quote(str(sandbox.path))}" if dir else ""
    if sandbox.layout.machines:
        _say(f"The sandbox is up. For a shell inside its network: moorage sandbox run{option} -- bash")
    else:
        _say(f'The sandbox is up. To use it: eval "$(moorage sandbox env{option})"')


@command.command(sort_key=2)
def env(*, dir: Dir = None) -> None:
    """Print shell exports that point kubectl, openstack and moorage at the sandbox."""
    from moorage.sandbox.sandbox import Sandbox

    sandbox = Sandbox(_path(dir))
    for name, value in sandbox.environment().items():
        print(f"export {name}={shlex.quote(value)}")
    print(f'export PATH={shlex.quote(str(sandbox.path / "bin"))}:"$PATH"')


@command.command(sort_key=3)
def run(*words: Annotated[str, Parameter(name="COMMAND")], dir: Dir = None) -> None:
    """Run a command in the sandbox's network, with the variables of `env`. Put `--` before it.

    Parameters
    ----------
    words
        The program and its arguments.
    """
    from moorage.sandbox.sandbox import Sandbox

    if not words:
        raise UserError("give the command to run, as in `moorage sandbox run -- openstack server list`")
    sandbox = Sandbox(_path(dir))
    search = f"{sandbox.path / 'bin'}:{os.environ.get('PATH', os.defpath)}"
    # A proxy is out of reach from there, and other OS_* variables would be mixed with the sandbox's cloud.
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("OS_") and not name.lower().endswith("_proxy")
    }
    with sandbox.entered():
        try:
            os.execvpe(words[0], words, {**kept, **sandbox.environment(), "PATH": search})
        except OSError as error:
            raise UserError(f"cannot run {words[0]!r}: {error.strerror}") from error


@command.command(sort_key=4)
def fault(
    name: str | None = None,
    /,
    *,
    dir: Dir = None,
    times: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    clear: bool = False,
) -> None:
    """Put a fault in front of the services, or without a name list the faults.

    Parameters
    ----------
    name
        The fault.
    times
        End the fault after this many calls. Otherwise it lasts until it is cleared.
    clear
        End the named fault, or all.
    """
    from moorage.sandbox import fault_command
    from moorage.sandbox.sandbox import Sandbox

    if name is not None and name not in fault_command.FAULTS:
        raise UserError(f"there is no fault called {name!r}; there are {', '.join(fault_command.FAULTS)}")
    if times and (clear or name is None):
        raise UserError("--times goes with the name of a fault to switch on")
    sandbox = Sandbox(_path(dir))
    with sandbox.entered():
        if clear:
            fault_command.switch_off(sandbox, name)
        elif name:
            fault_command.switch_on(sandbox, name, times)
        active = fault_command.active(sandbox)
    for each in [name] if name else fault_command.FAULTS:
        print(f"{each:15} {'on ' if each in active else 'off'}  {fault_command.FAULTS[each]}")


@command.command(sort_key=5)
def down(*, dir: Dir = None) -> None:
    """Stop the sandbox and remove its state folder. The installed software stays."""
    from moorage.sandbox import sandbox

    try:
        sandbox.down(_path(dir))
    except OSError as error:
        raise UserError(f"cannot take the sandbox down: {error}") from error
