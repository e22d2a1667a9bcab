"""User data from plain values, and the functions of its bootstrap script under real bash."""

import subprocess

from msgspec.structs import replace

from moorage.frontends.cluster.bootstrap.kubeadm import NodeConfig
from moorage.frontends.cluster.settings.spec import Spec, WorkerSettings
from moorage.frontends.cluster.state.pki import Keys
from tests.harness.cluster import tools
from tests.harness.cluster.guests import files_in


def boot(**changes):
    given = {"name": "n", "group": "nodes", "address": "127.0.0.2", "token": "abcdef.0123456789abcdef"}
    spec = replace(changes.pop("spec", Spec(name="a")), node_groups={"nodes": WorkerSettings()})
    return replace(NodeConfig(spec=spec, keys=Keys.new(0), api_addresses=("127.0.0.1",), **given), **changes)


def bash(tmp_path, user_data, script):
    """Loads the bootstrap script's functions and runs `script`, with no program at all on the PATH."""
    for name, text in files_in(user_data).items():
        if "/" not in name:
            (tmp_path / name).write_text(text)
    start = "PATH=/nowhere; dirname() { echo .; }; sleep() { :; }; source ./bootstrap.sh; "
    return subprocess.run(
        ["bash", "-c", start + script],
        cwd=tmp_path,
        env=tools.BARE,
        capture_output=True,
        text=True,
        timeout=60,
    )
