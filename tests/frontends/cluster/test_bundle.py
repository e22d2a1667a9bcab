"""The packed code, and the init container's program with real pip against an index on loopback."""

import base64
import functools
import hashlib
import http.server
import re
import shutil
import ssl
import subprocess
import sys
import threading
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

import moorage
from moorage.frontends.cluster.controller import bundle
from tests.harness.cluster import tools
from tests.harness.openstack.certificates import Authority

PACKAGE = Path(moorage.__file__).parent


def install(tmp_path, packed, **environment):
    """Does what the kubelet does for the init container. Returns the result, and the two folders."""
    mount, store = tmp_path / "mount", tmp_path / "store"
    for folder in (mount, store):
        folder.mkdir(exist_ok=True)
    config_map = packed.config_map()
    (mount / "installer.py").write_text(config_map["data"]["installer.py"])
    (mount / "code.tar.xz").write_bytes(base64.b64decode(config_map["binaryData"]["code.tar.xz"]))
    folders = [store / packed.code, store / packed.libraries]
    command = [sys.executable, mount / "installer.py", mount / "code.tar.xz", *folders]
    environment |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_RETRIES": "0", **tools.BARE}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120), *folders


def test_a_wheel_gives_the_same_bytes_as_the_clone_and_they_leave_room(request, tmp_path):
    build = (sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={tmp_path}")
    tools.run(*build, cwd=request.config.rootpath)
    config_map = bundle.CodeBundle(zipfile.Path(next(tmp_path.glob("*.whl")), "moorage/")).config_map()
    assert config_map == bundle.CodeBundle(PACKAGE).config_map()
    assert len(base64.b64decode(config_map["binaryData"]["code.tar.xz"])) < 2**20 / 2


def test_the_packed_code_needs_only_the_pinned_libraries(tmp_path):
    packed = bundle.installed()
    (libraries := tmp_path / "store" / packed.libraries).mkdir(parents=True)
    result, code, _ = install(tmp_path, packed)
    assert result.returncode == 0, result.stderr
    assert list(code.glob("moorage/support/__pycache__/errors.*.pyc"))
    for name in re.findall(r"^([\w-]+)==", (code / "requirements.txt").read_text(), re.MULTILINE):
        found = metadata.distribution(name)
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            (libraries / top).symlink_to(found.locate_file(top))

    def python(*arguments):
        return tools.run(sys.executable, "-S", *arguments, env={"PYTHONPATH": f"{code}:{libraries}"}, cwd="/")

    assert "--cloud-config" in python("-m", "moorage", "controller", "--help")
    late = (
        "cli.front_ends",
        "frontends.shared.controller.serving",
        "clients.kube.connect",
        "clients.openstack.network",
        "support.telemetry.prometheus",
    )
    front_ends = ("services.controller", "nodes.initialiser", "nodes.lifecycle", "nodes.routes")
    modules = (*late, *(f"frontends.{name}" for name in front_ends))
    python("-c", "import re2, " + ", ".join(f"moorage.{name}" for name in modules))


@pytest.fixture
def index(tmp_path):
    """Serves the project `tiny` over HTTPS. Yields the installer's environment and the project's pin."""
    wheel = tmp_path / "www/simple/tiny/tiny-1-py3-none-any.whl"
    wheel.parent.mkdir(parents=True)
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    authority = Authority(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(authority.issue("index"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"https://127.0.0.1:{server.server_port}/simple"
        pin = f"tiny==1 --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}"
        yield {"PYTHON_INDEX": url, "MIRROR_CA": (authority.file).read_text()}, pin
        server.shutdown()


def release(tmp_path, source, pin):
    package = tmp_path / "package"
    (own := package / "frontends/cluster/controller").mkdir(parents=True, exist_ok=True)
    shutil.copy(PACKAGE / "frontends/cluster/controller/installer.py", own)
    (own / "controller-requirements.txt").write_text(pin)
    (package / "__init__.py").write_text(source)
    return bundle.CodeBundle(package)


@pytest.mark.sockets
def test_libraries_are_installed_once_and_only_if_their_hashes_match(tmp_path, index):
    environment, pin = index
    result, _, libraries = install(tmp_path, release(tmp_path, "", pin[:-8] + "0" * 8), **environment)
    assert (result.returncode, libraries.exists()) == (1, False)
    assert "DO NOT MATCH THE HASHES" in result.stderr and "see --python-index" in result.stderr

    result, _, libraries = install(tmp_path, release(tmp_path, "", pin), **environment)
    assert result.returncode == 0, result.stderr
    assert list(libraries.glob("__pycache__/tiny.*.pyc"))

    shutil.rmtree(tmp_path / "www")
    result, code, libraries = install(tmp_path, release(tmp_path, "newer = True", pin), **environment)
    assert (result.returncode, set(code.parent.iterdir())) == (0, {code, libraries})
    assert (code / "moorage/__init__.py").read_text() == "newer = True"
