"""The settings for mirrors, from the command line to what containerd and apt make of them."""

import functools
import http.server
import threading
import tomllib
from pathlib import Path

import pytest

from moorage.cli.commands.cluster import Shape
from moorage.frontends.cluster.bootstrap import userdata
from moorage.frontends.cluster.settings import specfile
from moorage.frontends.cluster.settings.specfile import SpecFile
from moorage.frontends.cluster.state.pki import Keys
from moorage.support.errors import UserError
from tests.harness.cluster import tools
from tests.harness.cluster.guests import files_in
from tests.harness.cluster.script import bash, boot

CA = Keys.new(0).ca
MIRROR = "https://mirror.invalid"


def spec_of(**flags):
    return SpecFile("version: 1\nname: a\n", "", Shape(**flags).flags()).spec


def hosts_of(**flags):
    files = files_in(userdata.for_node(boot(spec=spec_of(**flags)), ""))
    folder = tomllib.loads(files["containerd.toml"])["plugins"]["io.containerd.grpc.v1.cri"]["registry"]
    return {
        Path(path).parent.name: tomllib.loads(text)["host"]
        for path, text in files.items()
        if Path(path).match(f"{folder['config_path']}/*/hosts.toml")
    }


def test_a_mirror_without_a_registry_serves_all_after_any_that_has_one():
    own = 'http://hub.invalid/v2/a,"b"=c'
    hosts = hosts_of(registry_mirror=[MIRROR, f"Docker.io={own}"], controller_image="ours.invalid:5000/m:1")
    assert list(hosts.pop("docker.io").items()) == [
        (own, {"capabilities": ["pull", "resolve"], "override_path": True}),
        (MIRROR, {"capabilities": ["pull", "resolve"]}),
    ]
    others = ("_default", "registry.k8s.io", "ghcr.io", "quay.io", "ours.invalid:5000")
    assert {registry: list(urls) for registry, urls in hosts.items()} == {each: [MIRROR] for each in others}


def test_a_mirror_of_one_registry_serves_no_other():
    assert list(hosts_of(registry_mirror=[f"quay.io={MIRROR}"])) == ["quay.io"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"registry_mirror": ["mirror.invalid"]}, "--registry-mirror must be URL or REGISTRY=URL"),
        ({"registry_mirror": ["quay.io=https://me:hunter2@a"]}, "--registry-mirror must be URL or"),
        ({"registry_mirror": [f"../x={MIRROR}"]}, "--registry-mirror must name a registry by its host"),
        ({"registry_mirror": [f"={MIRROR}"]}, "--registry-mirror must name a registry by its host"),
        ({"apt_mirror": f"{MIRROR} bookworm"}, "--apt-mirror must be an http or https URL"),
        ({"python_index": "simple"}, "--python-index must be an http or https URL"),
        ({"mirror_ca": Path("absent.pem")}, "cannot read the mirror's CA"),
    ],
)
def test_a_bad_setting_is_named_by_its_flag(flags, message):
    with pytest.raises(UserError, match=message) as raised:
        spec_of(**flags)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("hello", "must hold PEM certificates"),
        (CA.public + CA.private, "holds a private key"),
    ],
    ids=["empty", "text", "key"],
)
def test_the_ca_file_must_hold_certificates_alone(tmp_path, text, message):
    (tmp_path / "ca.pem").write_text(text)
    with pytest.raises(UserError, match=f"--mirror-ca.* {message}"):
        spec_of(mirror_ca=tmp_path / "ca.pem")


def test_the_ca_is_kept_in_the_cluster_file_and_trusted_before_the_first_download(tmp_path):
    (tmp_path / "ca.pem").write_text("Our authority\r\n" + CA.public.replace("\n", "\r\n"))
    spec = spec_of(mirror_ca=tmp_path / "ca.pem", registry_mirror=[MIRROR], apt_mirror=MIRROR)
    assert SpecFile(specfile.dump(spec), "cluster.yaml").spec == spec
    (path := tmp_path / "user-data").write_text(text := userdata.for_node(boot(spec=spec), ""))
    assert tools.cloud_init_schema(path)[0] == 0
    assert files_in(text)["/usr/local/share/ca-certificates/moorage-mirror.crt"] == CA.public
    stand_ins = (
        "update-ca-certificates() { echo trust; }; use_apt_mirror() { echo mirror; }; apt-get() { echo $1; }"
    )
    ran = bash(tmp_path, text, f"{stand_ins}; install_packages").stdout.split()
    assert ran == ["trust", "mirror", "update", "install"]


@pytest.fixture
def archive(tmp_path):
    if not Path("/usr/lib/apt/apt-helper").exists():
        pytest.skip("this needs apt")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.sockets
@pytest.mark.parametrize(
    "suites",
    [
        ["os/dists/old", "os/dists/old-updates", "os-security/dists/old-security"],
        ["os/dists/old", "os/dists/old-updates", "os/dists/old-security"],
        ["os/dists/old"],
    ],
)
def test_apt_is_given_the_suites_that_the_mirror_has_and_no_other_source(tmp_path, archive, suites):
    for suite in suites:
        (tmp_path / "www" / suite).mkdir(parents=True)
        (tmp_path / "www" / suite / "InRelease").write_text("Origin: test\n")
    (tmp_path / "apt/sources.list.d").mkdir(parents=True)
    (tmp_path / "apt/sources.list.d/own.list").write_text("deb http://own.invalid old main\n")
    folders = {"Etc": "apt", "State": "state", "Cache": "cache"}
    (tmp_path / "apt.conf").write_text("".join(f'Dir::{k} "{tmp_path}/{v}";\n' for k, v in folders.items()))
    text = userdata.for_node(boot(spec=spec_of(apt_mirror=f"{archive}/os/")), "")
    script = f"export PATH=/usr/bin:/bin APT_CONFIG={tmp_path}/apt.conf; apt_folder=apt; use_apt_mirror old"
    result = bash(tmp_path, text, script)
    assert (result.returncode, result.stderr.count("the apt mirror lacks")) == (0, 3 - len(suites))

    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)dists/$(RELEASE)"]
    sources = tools.run(*listing, env={"APT_CONFIG": tmp_path / "apt.conf", **tools.BARE})
    assert set(sources.split()) == {f"{archive}/{suite}" for suite in suites}
