"""The demo, from a wheel that is installed outside the checkout."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests import ROOT
from tests.harness import footprint
from tests.harness.e2e import eventually


@pytest.mark.sandbox
@pytest.mark.long
def test_a_plain_install_is_light_and_its_demo_runs_and_stops_what_it_started(tmp_path_factory):
    home = tmp_path_factory.mktemp("demo")
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--no-build-isolation", "--out-dir", home, ROOT], check=True)
    subprocess.run([*uv, "venv", "--python", sys.executable, home / "venv"], check=True)
    (wheel,) = home.glob("*.whl")
    pins = ROOT / "requirements.txt"
    subprocess.run(
        [*uv, "pip", "install", "--python", home / "venv", "--constraint", pins, wheel], check=True
    )
    measure = [home / "venv/bin/python", "-c", footprint.SCRIPT]
    footprint.check(subprocess.check_output(measure, cwd=home))
    login = {"S3_ENDPOINT": "http://127.0.0.1:1", "S3_ACCESS_KEY_ID": "id", "S3_SECRET_ACCESS_KEY": "secret"}
    listing = [home / "venv/bin/moorage", "cluster", "get", "--state=s3://bucket"]
    assert b"pip install 'moorage[s3]'" in subprocess.run(listing, env=login, capture_output=True).stderr

    scratch = home / "tmp"
    scratch.mkdir()
    env = {**os.environ, "TMPDIR": str(scratch)}
    demo = subprocess.run(
        [home / "venv/bin/moorage", "demo"], cwd=home, env=env, capture_output=True, text=True
    )
    said = demo.stdout
    assert demo.returncode == 0, said + demo.stderr

    assert re.findall(r"(\d+) cycles?\.$", said, re.M) == ["1", "2", "4", "1", "1", "1", "1", "1", "12"]
    assert said.count("Nothing is left") == 3, said
    assert said.count("Event DriftRepaired") == 1, said
    if "haproxy is not installed" not in said:
        assert "308 to https://shop.example/" in said
        assert re.findall(r"GET (https?)://shop.example(\S+) .* 200 from Service (\w+)", said) == [
            ("https", "/api/orders", "api"),
            ("https", "/apiary", "front"),
            ("http", "/", "front"),
            ("http", "/", "canary"),
        ]
    assert list(scratch.iterdir()) == []
    eventually(
        lambda: not any(bytes(scratch) in command for command in running()), "its processes to end", 30
    )


def running():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            yield path.read_bytes()
