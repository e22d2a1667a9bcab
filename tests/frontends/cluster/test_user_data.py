"""What the servers are given, judged by cloud-init, kubeadm and bash. No machine is booted."""

import base64
import hashlib
import json
import re
import tomllib

import pytest
import yaml

from moorage.frontends.cluster.bootstrap import userdata
from moorage.frontends.cluster.cloud.choices import NetworkIds
from moorage.frontends.cluster.controller import manifest
from moorage.frontends.cluster.settings.spec import DownloadSettings, Spec, SshSettings
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.sandbox import install
from moorage.support.config import Credentials, Tls, cloudconf
from moorage.support.errors import UserError
from tests.harness import virtual
from tests.harness.cluster import tools
from tests.harness.cluster.guests import files_in
from tests.harness.cluster.keys import PUBLIC_KEY
from tests.harness.cluster.script import bash, boot
from tests.harness.cluster.site import Site

NODES = ("control-plane-1", "control-plane-3", "nodes-1")
AWKWARD = 'it\'s "$(touch made)" `touch made`; a: #b \\ {{ c }}'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    async def made():
        site = Site(tmp_path_factory.mktemp("state"))
        await site.create(control_plane_count=3, bastion=True, ssh_public_key=[f"{PUBLIC_KEY} {AWKWARD}"])
        return site

    return virtual.run(made())


@pytest.mark.parametrize("key", [*NODES, "bastion-1"])
def test_it_passes_cloud_inits_schema(site, tmp_path, key):
    (path := tmp_path / "user-data").write_text(site.user_data(key))
    code, said = tools.cloud_init_schema(path)
    assert (code, "deprecat" in said) == (0, False), said
    assert yaml.safe_load(path.read_text())["ssh_authorized_keys"] == [f"{PUBLIC_KEY} {AWKWARD}"]


def test_that_schema_check_can_fail(site, tmp_path):
    (path := tmp_path / "user-data").write_text(
        site.user_data("nodes-1").replace("permissions:", "permission:")
    )
    assert tools.cloud_init_schema(path)[0] == 1


@pytest.mark.parametrize("key", NODES)
def test_kubeadm_validates_its_configuration(site, tmp_path, key):
    (path := tmp_path / "kubeadm.yaml").write_text(files_in(site.user_data(key))["kubeadm.yaml"])
    assert tools.kubeadm("config", "validate", "--config", path).strip() == "ok"


def test_each_server_holds_only_the_secrets_that_it_needs(site):
    record = site.state.record()
    secrets = {
        "token": record.first_token,
        "key": "PRIVATE KEY",
        "credential": record.credential_secret,
        "password": site.project.password,
    }
    held = {
        key: {name for name, text in secrets.items() if text in site.user_data(key)} for key in site.servers()
    }
    assert held == {
        "control-plane-1": {"token", "key", "credential"},
        "control-plane-2": {"token", "key"},
        "control-plane-3": {"token", "key"},
        "nodes-1": {"token"},
        "bastion-1": set(),
    }


def test_a_worker_knows_the_cluster_by_the_hash_of_its_authority(site):
    # kubeadm's `validate` takes any hash.
    pem = tools.run("openssl", "x509", "-pubkey", "-noout", input=site.state.record().keys.ca.public)
    digest = hashlib.sha256(base64.b64decode("".join(pem.splitlines()[1:-1]))).hexdigest()
    (join,) = tools.documents(files_in(site.user_data("nodes-1"))["kubeadm.yaml"])
    assert join["discovery"]["bootstrapToken"]["caCertHashes"] == [f"sha256:{digest}"]


def test_users_text_stays_text_in_the_shell(tmp_path):
    spec = Spec(name="a", downloads=DownloadSettings(networking_manifest=AWKWARD))
    result = bash(tmp_path, userdata.for_node(boot(spec=spec), ""), 'echo "$NETWORKING_MANIFEST"')
    assert (result.stdout, result.stderr) == (AWKWARD + "\n", "")


def test_users_text_stays_text_in_cloud_conf():
    auth = {"auth_url": "https://cloud.invalid", "user_id": "u", "password": "p"}
    cloud = Credentials.of(auth, region=AWKWARD, tls=Tls(ca_pem="one\r\ntwo\r\n"))
    record, networks = ClusterRecord.new({}, 0), NetworkIds("", "", "", "")
    controller = manifest.build(Spec(name="a"), record, cloud, networks, "", "")
    text = files_in(userdata.for_node(boot(runs_init=True), controller))["cloud-controller.json"]
    read = cloudconf.parse(json.loads(text)["items"][0]["stringData"]["cloud.conf"]).global_
    assert (read.region, read.cafilecontents, read.password) == (AWKWARD, "one\ntwo\n", "")


STAND_INS = 'kubectl() { echo "kubectl $2 $5"; }; sed() { :; }; fetch() { :; }; '


def test_the_founder_resets_only_while_nobody_can_join_and_then_installs_the_rest(site, tmp_path):
    stand_ins = 'curl() { return 7; }; runs=0; kubeadm() { echo "kubeadm $1 ${3-}"; ((++runs % 3 != 1)); }; '
    result = bash(tmp_path, site.user_data("control-plane-1"), STAND_INS + stand_ins + "start_cluster")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "kubeadm init --skip-phases=bootstrap-token,show-join-command",
        "kubeadm reset ",
        "kubeadm init --skip-phases=bootstrap-token,show-join-command",
        *["kubeadm init bootstrap-token"] * 2,
        *("kubectl apply ./cloud-controller.json", "kubectl apply ./networking.yaml"),
    ]


@pytest.mark.parametrize(
    ("key", "function"), [("control-plane-1", "start_cluster"), ("nodes-1", "join_cluster")]
)
def test_real_kubeadm_accepts_the_scripts_own_arguments(site, tmp_path, key, function):
    """kubeadm judges its flags and phases before its pre-flight checks, at which an empty root stops it."""
    recorder = 'curl() { return 7; }; kubeadm() { printf "%s\\n" "$@"; exit; }; '
    arguments = bash(tmp_path, site.user_data(key), recorder + function).stdout.splitlines()
    (tmp_path / "kubeadm.yaml").write_text(files_in(site.user_data(key))["kubeadm.yaml"])
    said = tools.confined_kubeadm(tmp_path, *arguments)
    assert "[preflight] Running pre-flight checks" in said, said


def test_the_founder_starts_no_cluster_where_one_answers(site, tmp_path):
    stand_ins = 'curl() { :; }; kubeadm() { echo "kubeadm $1"; }; '
    result = bash(tmp_path, site.user_data("control-plane-1"), STAND_INS + stand_ins + "start_cluster")
    assert (result.returncode, result.stdout) == (1, "")


def test_the_third_control_plane_joins_after_the_second(site, tmp_path):
    stand_ins = 'asked=0; has_joined() { echo "$1?"; ((++asked > 1)); }; kubeadm() { echo "kubeadm $1"; }; '
    result = bash(tmp_path, site.user_data("control-plane-3"), stand_ins + "join_cluster")
    assert result.stdout.splitlines() == [*["control-plane-2-a-example-com?"] * 2, "kubeadm join"]


@pytest.mark.parametrize(
    ("etcd", "marking", "code", "then"),
    [
        ("etcd_data=absent", "true", 0, ["reset --force", "join --config"]),
        ("curl() { echo $'#\\netcd_server_is_learner 1'; }", "true", 0, ["reset --force", "join --config"]),
        ("curl() { echo $'#\\netcd_server_is_learner 0'; }", "true", 0, ["join phase"]),
        ("curl() { return 7; }", "false", 1, ["join phase"] * 30),
    ],
)
def test_a_control_plane_whose_join_failed_is_not_reset_if_it_may_vote(
    site, tmp_path, etcd, marking, code, then
):
    kubeadm = f'runs=0; kubeadm() {{ echo "$1 $2"; ((++runs > 1)) && {marking}; }}'
    script = f"JOIN_AFTER=; etcd_data=.; {etcd}; {kubeadm}; join_cluster"
    result = bash(tmp_path, site.user_data("control-plane-2"), script)
    assert (result.returncode, result.stdout.splitlines()) == (code, ["join --config", *then])


def test_a_control_plane_ends_with_no_copy_of_its_user_data(site, tmp_path):
    root, text = tmp_path / "root", site.user_data("control-plane-1")
    instance = root / "var/lib/cloud/instances/1"
    copies = [instance / name for name in ("user-data.txt", "user-data.txt.i", "cloud-config.txt", "obj.pkl")]
    for path in (*copies, root / "run/cloud-init/instance-data-sensitive.json", tmp_path / "pki/ca.key"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (root / "etc/cloud").mkdir(parents=True)
    steps = (
        "prepare_kernel",
        "install_packages",
        "install_kubernetes",
        "start_containerd",
        "start_cluster",
        "systemctl",
    )
    script = (
        "".join(f"{step}() {{ :; }}; " for step in steps) + "PATH=/usr/bin:/bin; cloud_init_root=root; main"
    )
    result = bash(tmp_path, text, script)
    assert (result.stdout, result.stderr) == ("moorage: this server is a Node\n", "")
    left = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert "PRIVATE KEY" not in left and site.state.record().credential_secret not in left
    assert (root / "etc/cloud/cloud-init.disabled").exists()


def test_containerd_takes_the_pause_image_that_kubeadm_lists_for_the_mirror(tmp_path):
    spec = Spec(name="a", downloads=DownloadSettings(kubernetes_images="mirror.invalid/k8s"))
    script = f"PATH={install.program('kubeadm').parent}:/usr/bin:/bin; containerd_settings"
    result = bash(tmp_path, userdata.for_node(boot(spec=spec), ""), script)
    settings = tomllib.loads(result.stdout)["plugins"]["io.containerd.grpc.v1.cri"]
    assert settings["sandbox_image"] == "mirror.invalid/k8s/pause:3.10.1", result.stderr


def test_mirrors_replace_every_download_location():
    mirrors = DownloadSettings(
        kubernetes_releases="https://mirror.invalid/kubernetes",
        cni_plugins_releases="https://mirror.invalid/cni",
        kubernetes_images="mirror.invalid/k8s",
        networking_manifest="https://mirror.invalid/cni.yaml",
    )
    text = userdata.for_node(boot(spec=Spec(name="a", downloads=mirrors), runs_init=True), "")
    assert set(re.findall(r"https://([a-z.]+)", text)) == {"mirror.invalid"}
    assert text.count("mirror.invalid/k8s") == 2


def test_user_data_beyond_novas_limit_is_refused():
    spec = Spec(name="a", ssh=SshSettings(public_keys=(PUBLIC_KEY,) * 600))
    with pytest.raises(UserError, match="Nova's limit is 65,535"):
        userdata.for_node(boot(spec=spec), "")
