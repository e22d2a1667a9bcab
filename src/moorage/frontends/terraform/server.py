"""The plugin's process: the handshake with Terraform, and gRPC on a private Unix socket."""

import asyncio
import base64
import functools
import os
import signal
import ssl
import sys
import tempfile
from pathlib import Path
from typing import Any

import grpc

from moorage.frontends.terraform import protocol
from moorage.frontends.terraform.provider import Provider
from moorage.support.clock import Clock
from moorage.support.telemetry import logs

_MESSAGE_LIMIT = 256 * 2**20  # Terraform's own
_LONGEST_FOLDER = 60  # a socket's whole path has to fit into about 100 bytes


def main() -> None:
    """Serves one Terraform process until that is done with the plugin."""
    if "TF_PLUGIN_MAGIC_COOKIE" not in os.environ:
        sys.exit("This is a plugin, which terraform or tofu starts. See `moorage terraform install`.")
    logs.configure()  # Terraform shows this stream under TF_LOG=debug
    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_FOLDER
    with tempfile.TemporaryDirectory(prefix="moorage-", dir=None if short else "/tmp") as folder:
        asyncio.run(_serve(Path(folder)))


async def _serve(folder: Path) -> None:
    data_folder = Path(os.environ.get("TF_DATA_DIR") or ".terraform")
    provider, ended = Provider(Clock(), folder, data_folder), asyncio.Event()
    # Ctrl-C, or a CI job's end, reaches the whole process group. Terraform is waiting for our ids just then.
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, lambda: None)

    async def shut_down(request: bytes, context: Any) -> bytes:
        ended.set()
        return b""

    server = grpc.aio.server(
        handlers=[
            grpc.method_handlers_generic_handler(
                protocol.SERVICE, {name: _handler(provider, name) for name in protocol.CALLS}
            ),
            grpc.method_handlers_generic_handler(
                "plugin.GRPCController", {"Shutdown": grpc.unary_unary_rpc_method_handler(shut_down)}
            ),
        ],
        options=[("grpc.max_receive_message_length", _MESSAGE_LIMIT)],
    )
    socket, certificate = folder / "socket", ""
    if os.environ.get("PLUGIN_CLIENT_CERT"):
        # grpcio cannot check Terraform's own certificate. The folder, which only this user may enter, stands in.
        key, pem, certificate = _certificate()
        server.add_secure_port(f"unix:{socket}", grpc.ssl_server_credentials([(key, pem)]))
    else:
        server.add_insecure_port(f"unix:{socket}")
    await server.start()
    print(f"1|6|unix|{socket}|grpc|{certificate}", flush=True)

    watcher = asyncio.create_task(_until_orphaned(ended))
    await ended.wait()
    await provider.close(orphaned=watcher.done())
    watcher.cancel()
    await server.stop(grace=0.05)


def _handler(provider: Provider, name: str) -> Any:
    async def handle(request: protocol.Message, context: Any) -> protocol.Message:
        # If Terraform hangs up on a call, a write that has left still runs to its end.
        return await asyncio.shield(provider.call(name, request))

    request, response = protocol.CALLS[name]
    return grpc.unary_unary_rpc_method_handler(
        handle, functools.partial(protocol.decode, request), functools.partial(protocol.encode, response)
    )


async def _until_orphaned(ended: asyncio.Event) -> None:
    """Sets `ended` when Terraform has died. It says no goodbye then."""
    parent = os.getppid()
    while os.getppid() == parent:
        await asyncio.sleep(0.5)
    ended.set()


def _certificate() -> tuple[bytes, bytes, str]:
    """Returns a key, a certificate for it, and that certificate as the handshake carries it."""
    from moorage.support.certificates import self_signed  # loads cryptography

    pair = self_signed("localhost", Clock().now(), host="localhost", authority=True)
    announced = base64.b64encode(ssl.PEM_cert_to_DER_cert(pair.public)).decode().rstrip("=")
    return pair.private.encode(), pair.public.encode(), announced
