"""A real S3 server on loopback: SeaweedFS, from conda-forge."""

import contextlib
import json
import subprocess

from moorage.sandbox import install
from moorage.sandbox.client import Client
from tests.harness.e2e import eventually
from tests.harness.takeover import free_port

BUCKET = "state"


@contextlib.contextmanager
def serving(folder):
    """Yields kOps's variables for a server that has the bucket `BUCKET`."""
    login = {"accessKey": "operator", "secretKey": "not-a-real-secret"}
    identities = [{"name": "operator", "credentials": [login], "actions": ["Admin", "Read", "Write", "List"]}]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    options = {
        **ports,
        **dict.fromkeys(("ip", "ip.bind"), "127.0.0.1"),
        **{f"{part}.localSocket": folder / f"{part}.socket" for part in ("filer", "s3")},
        "dir": folder,
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 100,
    }
    command = [
        install.program("weed"),
        "server",
        "-s3",
        *(f"-{name}={value}" for name, value in options.items()),
    ]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env={"HOME": folder}, stdout=log, stderr=log)
    try:
        filer, s3 = (Client(f"http://127.0.0.1:{ports[f'{part}.port']}") for part in ("filer", "s3"))

        def ready():
            with contextlib.suppress(OSError):
                return (
                    s3.request("GET", "/").status == 403
                    and filer.request("POST", f"/buckets/{BUCKET}/").status < 300
                )

        eventually(ready, "SeaweedFS")
        yield {
            "S3_ENDPOINT": s3.url,
            "S3_ACCESS_KEY_ID": login["accessKey"],
            "S3_SECRET_ACCESS_KEY": login["secretKey"],
        }
    finally:
        server.kill()
        server.wait()
