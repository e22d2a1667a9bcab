"""Starts the OpenStack services and the gateway, from cached databases where there are any."""

import contextlib
import os
import shutil
import socket
import sys
import time
from pathlib import Path

import msgspec

from moorage.sandbox import bootstrap, cache, ovn, settings
from moorage.sandbox.folder import Folder
from moorage.sandbox.layout import CLOUD_ADDRESS, SERVICES, STATE, Layout, Secrets, new_key
from moorage.support.certificates import self_signed
from moorage.support.errors import UserError

HERE = Path(__file__).parent
PORT_SHIFT = 10000
ENTRY_POINTS = """\
[octavia.compute.drivers]
sandbox = inside.drivers:ComputeDriver
[octavia.amphora.drivers]
sandbox = inside.drivers:AmphoraDriver
[neutron.ml2.mechanism_drivers]
sandbox = inside.network:MechanismDriver
"""


def start(
    folder: Folder, venv: Path, progress: cache.Progress, *, extras: frozenset[str], machines: bool
) -> Layout:
    """Starts the services, waits until they answer, and returns where they are.

    With `machines`, call it in the sandbox's own network, once OVN runs there.
    """
    names = [name for name, service in SERVICES.items() if service.extra in ("", *extras)]
    saved = bootstrap.saved_data(venv, extras, machines)
    first = not saved.exists()
    progress(
        f"Starting {', '.join(map(str.title, names))}" + (" and making their databases" if first else "")
    )
    data = folder.path / "data"
    if first:
        _new_data(data)
    else:
        shutil.copytree(saved, data)

    # The sockets are bound here and inherited, so no port can be lost to another program, and a service
    # that calls another before that one is up just waits.
    with contextlib.ExitStack() as stack:

        def listen(address: str = "127.0.0.1") -> socket.socket:
            return stack.enter_context(socket.create_server((address, 0), backlog=512))

        direct = {name: listen() for name in names}
        public = {name: listen(CLOUD_ADDRESS) if machines else listen() for name in names}
        control = listen()
        block, claim = _claim_addresses()
        stack.enter_context(claim)
        layout = Layout(
            direct={name: _url(each) for name, each in direct.items()},
            public={name: _url(each) for name, each in public.items()},
            control=_url(control),
            block=block,
            haproxy=str(folder.path / ovn.TOOLS / "haproxy") if machines else _hosts_haproxy(),
            port_shift=0 if _may_bind_low_ports(block) else PORT_SHIFT,
            secrets=msgspec.json.decode((data / "secrets.json").read_bytes(), type=Secrets),
            machines=machines,
            extras=extras,
        )
        _configure(folder.path, layout, venv)
        if not first:
            bootstrap.move_catalog(data, layout)
        _spawn_gateway(folder, {**public, "control": control}, claim)
        for name in names:
            _spawn_service(folder, venv, name, direct[name])

    def wait_for(*services: str) -> None:
        for name in services:
            folder.wait_until(name, (folder.path / f"run/{name}.ready").exists)

    if first:
        wait_for("keystone")
        bootstrap.fill_keystone(layout)
    (folder.path / "run/catalog.ready").touch()
    wait_for(*names)
    if first:
        bootstrap.fill_services(layout)
        bootstrap.save(data, saved)
    bootstrap.add_external_network(layout)
    return layout


def _url(listener: socket.socket) -> str:
    address, port = listener.getsockname()
    return f"http://{address}:{port}"


def _hosts_haproxy() -> str | None:
    return shutil.which("haproxy", path=f"{os.environ.get('PATH', '')}:/usr/local/sbin:/usr/sbin:/sbin")


def _claim_addresses() -> tuple[int, socket.socket]:
    """Takes a sixteenth of 127/8 that no sandbox of any user has, for as long as the socket is open."""
    claim = socket.socket(socket.AF_UNIX)
    for block in range(16, 256, 16):
        with contextlib.suppress(OSError):
            claim.bind(f"\0moorage-sandbox-127.{block}")
            return block, claim
    claim.close()
    raise UserError("15 sandboxes are running, and they use all loopback addresses; stop one")


def _may_bind_low_ports(block: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((f"127.{block}.0.1", 1))
        except PermissionError:
            return False
    return True


def _new_data(data: Path) -> None:
    for name in ("keys", "nova"):
        (data / name).mkdir(mode=0o700, parents=True)
    for index in "01":
        (data / "keys" / index).write_text(new_key())
    (data / "secrets.json").write_bytes(msgspec.json.encode(Secrets()))
    amphora_ca = self_signed("sandbox amphora CA", time.time(), authority=True)  # Octavia signs with it
    (data / "amphora-ca.pem").write_text(amphora_ca.public)
    (data / "amphora-ca.key").write_text(amphora_ca.private)


def _configure(path: Path, layout: Layout, venv: Path) -> None:
    layout.save(path)
    (path / "tmp").mkdir()
    (path / "software").symlink_to(venv)
    shutil.copytree(HERE / "inside", path / "plugins/inside")
    metadata = path / "plugins/inside-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: inside\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    for name in layout.direct:
        (path / ("glance-api.conf" if name == "glance" else f"{name}.conf")).write_text(
            settings.render(name, layout)
        )


def _spawn_gateway(folder: Folder, listeners: dict[str, socket.socket], claim: socket.socket) -> None:
    arguments = [f"{name}={listener.fileno()}" for name, listener in listeners.items()]
    command = [sys.executable, "-m", "moorage.sandbox.gateway", *arguments]
    folder.spawn("gateway", command, {"PYTHONPATH": str(HERE.parents[1])}, [*listeners.values(), claim])


def _spawn_service(folder: Folder, venv: Path, name: str, listener: socket.socket) -> None:
    environment = {
        "PATH": f"{venv}/bin:{STATE}/{ovn.TOOLS}:{os.defpath}",
        "HOME": STATE,
        "TMPDIR": str(folder.path / "tmp"),
        "PYTHONPATH": "plugins",
        "LANG": "C.UTF-8",
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [str(venv / "bin/python"), "-P", "-m", "inside.serve", name, str(listener.fileno())]
    folder.spawn(name, command, environment, [listener])
