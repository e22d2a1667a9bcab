"""The commands of docs/tutorial.md, as a new user types them."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from moorage.sandbox import sandbox
from tests import ROOT


@pytest.mark.sandbox
@pytest.mark.long
def test_the_tutorial_does_what_it_says():
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL))
    env = {name: value for name, value in os.environ.items() if not name.startswith(("OS_", "KUBE"))}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    with tempfile.TemporaryDirectory() as folder, Path(folder, "said").open("w+") as log:
        shell = subprocess.Popen(
            ["bash", "-e", "-c", script], cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
        )
        try:
            code = shell.wait(560)
        finally:
            if shell.poll() != 0:
                os.killpg(shell.pid, signal.SIGKILL)
            if Path(folder, "sandbox").exists():
                sandbox.down(Path(folder, "sandbox"))
            print(said := Path(log.name).read_text())

    assert code == 0
    assert "Plan: 3 to create, 0 to change, 0 to delete; 1 load balancer cycle." in said
    assert said.count("member node-") == 3 and "! NoReadyPods" in said
    assert said.count("Hello from behind Octavia") == 2
    assert re.search(r"Service default/web \S+ Unchecked", said) and "CloudUnavailable" in said
    assert sorted(re.findall(r"(?m)^kube_service_kubernetes_default_(\w+)$", said)) == ["shop", "web"]
    assert "0 garbage" in said
