"""The real programs that judge the user data. cloud-init is unpacked into the cache, and only `schema` is run."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from moorage.sandbox import cache, install
from tests.harness import debian

# What `cloud-init schema` imports beyond our own dependencies. Without jsonschema it would pass anything.
LIBRARIES = ("configobj==5.0.9", "jinja2==3.1.6", "jsonschema==4.17.3", "oauthlib==3.3.1")
BARE = {"PATH": os.defpath}  # without the developer's proxies and kubeconfig


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, f"{command[:3]}: {result.stdout}{result.stderr}"
    return result.stdout


def chroot_rights():
    """What to put before a command that calls chroot, as kubeadm does for --rootfs."""
    if os.geteuid() == 0:
        return []
    prefix = ["unshare", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("kubeadm needs root or user namespaces to work in a folder")
    return prefix


def _cloud_init():
    package = debian.unpacked("cloud-init")
    folder = cache.root() / f"cloud-init-libraries-{cache.digest(*LIBRARIES, sys.version)}"
    with cache.locked(folder.with_suffix(".lock")):
        if not (folder / ".installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            target = ("--python", sys.executable, "--target", folder)
            run(find_uv_bin(), "--quiet", "pip", "install", *target, *LIBRARIES, cwd="/")
            (folder / ".installed").touch()
    return os.pathsep.join([f"{package}/usr/lib/python3/dist-packages", str(folder)])


def cloud_init_schema(path):
    """Returns its exit code and what it said."""
    command = [sys.executable, "-m", "cloudinit.cmd.main", "schema", "--config-file", path]
    result = subprocess.run(
        command, env={"PYTHONPATH": _cloud_init()}, capture_output=True, text=True, timeout=300
    )
    return result.returncode, result.stdout + result.stderr


def kubeadm(*arguments, **environment):
    return run(install.program("kubeadm"), *arguments, env=environment)


def confined_kubeadm(root, *arguments):
    """Returns what kubeadm says when it has `root` for its file system, and no network."""
    prefix = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("kubeadm needs a network namespace to be kept from the host")
    command = [*prefix, install.program("kubeadm"), *arguments, f"--rootfs={root}"]
    result = subprocess.run(command, cwd=root, env=BARE, capture_output=True, text=True, timeout=120)
    return result.stdout + result.stderr


def documents(text):
    return [json.loads(each) for each in text.split("---\n")]
