"""As much of the Dockerfile as can be run without a container engine."""

import re
import subprocess
import sys
from pathlib import Path

from tests.deploy.support import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")


def test_occms_program_is_ours_and_takes_occms_arguments(tmp_path):
    (step,) = re.findall(r"^RUN (printf .*)", DOCKERFILE, re.MULTILINE)
    name = "/openstack-cloud-controller-manager"
    step = step.replace("/opt/moorage/bin", str(Path(sys.executable).parent)).replace(
        f" /bin{name}", f" .{name}"
    )
    subprocess.run(["/bin/sh", "-c", step], cwd=tmp_path, check=True)
    arguments = [
        "--v=1",
        "--cloud-provider=openstack",
        "--cloud-config=a folder/cloud.conf",
        "--secure-port=0",
    ]
    result = subprocess.run([f".{name}", *arguments], cwd=tmp_path, env={}, capture_output=True, text=True)
    assert result.returncode == 1 and "a folder/cloud.conf" in result.stderr
    assert "\nENTRYPOINT" not in DOCKERFILE  # manifests put the program first in `args`


def test_all_that_it_copies_exists_and_is_sent_to_the_builder():
    sent = (ROOT / ".dockerignore").read_text().split()
    steps = re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE, re.MULTILINE)
    sources = " ".join(steps).split()
    assert sources and all((ROOT / each).exists() and f"!{each}" in sent for each in sources)
