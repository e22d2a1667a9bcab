"""The cluster file."""

from pathlib import Path

import pytest

from moorage.frontends.cluster.commands import arguments
from moorage.frontends.cluster.settings import specfile
from moorage.frontends.cluster.settings.specfile import SpecFile
from moorage.frontends.cluster.state.base import CLUSTER_FILE
from moorage.frontends.cluster.state.folder import StateFolder
from moorage.support.errors import UserError
from tests.harness.cluster.keys import PUBLIC_KEY

TEXT = """\
version: 1
name: a.example.com
zones: [nova]
controlPlane:
  count: 3  # for the quorum
  size: small
nodeGroups:
  nodes:
    count: 2
network:
  cidr: 10.0.0.0/16
ssh:
  bastion: false
"""


def read(text, **flags):
    return SpecFile(
        text, "cluster.yaml", {"--" + name.replace("_", "-"): value for name, value in flags.items()}
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("nodeGroups", "node_groups", "line 7: node_groups is not a setting; did you mean nodeGroups?"),
        ("  size:", "  flavor:", "line 6: controlPlane.flavor is not a setting; choose from count, size"),
        ("count: 3", "count: 2", "line 5: controlPlane.count must be 1, 3 or 5"),
        ("count: 2", "count: two", "line 9: nodeGroups.nodes.count must be a whole number"),
        ("count: 2", "count:", "line 9: nodeGroups.nodes.count must be a whole number"),
        ("count: 2", "count: 2\n    count: 0", "line 10: nodeGroups.nodes.count is on line 9 too"),
        ("count: 2", "count: 400", "network.podCidr is too small for 403 Nodes"),
        ("    count: 2", "\tcount: 2", "line 9: this is not valid YAML; indent with spaces"),
        ("    count: 2", "  count: 2", "line 9: nodeGroups.count must hold `key: value` lines"),
        ("  nodes:", "  GPU nodes:", "line 8: nodeGroups.GPU nodes must be a name of"),
        ("  nodes:", "  bastion:", "line 8: nodeGroups.bastion is a name that is taken"),
        (
            "10.0.0.0/16",
            "10.0.0.1/16",
            "line 11: network.cidr has host bits set in 10.0.0.1/16; did you mean 10.0.0.0/16",
        ),
        ("10.0.0.0/16", "10.0.0.0/8", "line 11: network.cidr (10.0.0.0/8) overlaps network.podCidr"),
        (
            "cidr: 10.0.0.0/16",
            "networking: flanel",
            "line 11: network.networking cannot be 'flanel'; did you mean flannel?",
        ),
        ("bastion: false", "bastion: yes", "line 13: ssh.bastion needs an SSH public key"),
        (
            "bastion: false",
            "access:\n  - 192.0.2.0/24\n  - office",
            "line 15: ssh.access must be an IPv4 range",
        ),
        ("zones: [nova]", "kubernetesVersion: 1.30", "line 3: kubernetesVersion must name a release in full"),
        (
            "zones: [nova]",
            "kubernetesVersion: 1.99.0",
            "line 3: kubernetesVersion must be a release of 1.31 to",
        ),
        ("zones: [nova]", 'image: "a\\e[2J"', "line 3: image must be one line of at most 255 printable"),
        ("zones: [nova]", "image: &a [*a]", "line 3: image must be a single value"),
        *(
            ("    count: 2", f"    {setting}", f"line 9: nodeGroups.nodes.{message}")
            for setting, message in (
                ("labels: {a b: c}", "labels.a b must be a label's key"),
                ("labels: {a: 'b,c=d'}", "labels.a must be at most 63 letters"),
                ("taints: ['a=b:NoSchedul']", "taints has the effect 'NoSchedul'; did you mean NoSchedule?"),
                ("userData: [echo]", "userData must begin with one of #!"),
                ("kubelet: {extraArgs: {node-ip: a}}", "kubelet.extraArgs.node-ip is set by Moorage"),
                ("kubelet: {extraArgs: {v: '1 --x'}}", "kubelet.extraArgs.v cannot hold spaces"),
                ("kubelet: {files: {/a/../b: c}}", "kubelet.files./a/../b must be the whole path"),
                ("maxSurge: 0", "maxSurge must be a whole number from 1"),
            )
        ),
        (
            "zones: [nova]",
            "apiServer: {extraArgs: {anonymous-auth: 'false'}}",
            "anonymous-auth cannot be off",
        ),
        (
            "zones: [nova]",
            "backups: {interval: 7m}",
            "backups.interval must be 0, minutes that divide an hour",
        ),
        ("zones: [nova]", "api: {loadBalancerType: ''}", "the API always has a load balancer"),
        ("version: 1", "version: 2", "has format 2, and this release reads up to 1"),
        ("version: 1\n", "apiVersion: kops.k8s.io/v1alpha2\n", "is not a cluster file"),
        ("zones: [nova]", "#" * 100_000, "longer than the limit"),
        ("zones: [nova]", "zones: " + "[" * 600, "nested too deeply"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_gets_its_line_and_a_suggestion(old, new, message):
    with pytest.raises(UserError) as raised:
        read(TEXT.replace(old, new))
    assert message in str(raised.value)
    assert str(raised.value).isprintable()


def test_a_mistake_in_a_flag_names_the_flag_and_never_shows_a_private_key():
    with pytest.raises(UserError, match=r"^--node-count must be a whole number"):
        read(TEXT, node_count="-1")
    with pytest.raises(UserError, match=r"^--ssh-public-key is a private key") as raised:
        read(TEXT, ssh_public_key=["-----BEGIN OPENSSH PRIVATE KEY----- hunter2"])
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        ("---\n" + TEXT.replace("  ", "\u00a0\u00a0")).encode(),
        TEXT.replace("[nova]", "nova").replace("count: 2", "count: '2'").replace("false", "No").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(tmp_path, saved):
    folder = StateFolder(tmp_path, "a.example.com")
    folder.path.mkdir()
    (folder.path / CLUSTER_FILE).write_bytes(saved)
    assert read(folder.read(CLUSTER_FILE)).spec == read(TEXT).spec


@pytest.mark.parametrize("image", ["1.10", "no", "null", "Débian: #12 'x'", "012"])
def test_what_is_written_reads_back(image):
    spec = read(TEXT, image=image, ssh_public_key=[f"{PUBLIC_KEY} me@home: #1"]).spec
    assert (read(specfile.dump(spec)).spec, spec.image) == (spec, image)


def test_a_flag_is_written_into_the_file_and_changes_nothing_else():
    assert read(TEXT, control_plane_count="1").with_flags() == TEXT.replace("count: 3", "count: 1")
    shared = TEXT.replace("  nodes:\n    count: 2", "  nodes: &both {count: 2}\n  more: *both")
    groups = read(read(shared, node_count="4").with_flags()).spec.node_groups
    assert (groups["nodes"].count, groups["more"].count) == (4, 2)


@pytest.mark.parametrize("name", ["../other", "a/b", "a..b", "-a", "a b", "a" * 64, "\u00e4.example.com"])
def test_a_name_must_be_a_dns_name(name):
    with pytest.raises(UserError, match="must be a DNS name"):
        arguments.cluster_name(name)


def test_set_changes_any_setting_and_names_its_mistakes():
    assignments = (
        "nodeGroups.nodes.labels.example.com/tier=web",
        "zones=[a, b]",
        "spec.controlPlane.count=5",
    )
    spec = SpecFile(TEXT, "cluster.yaml", assignments=assignments).spec
    assert (spec.node_groups["nodes"].labels, spec.zones) == ({"example.com/tier": "web"}, ("a", "b"))
    assert spec.control_plane.count == 5
    with pytest.raises(UserError, match=r"^--set: nodeGroup is not a setting; did you mean nodeGroups"):
        SpecFile(TEXT, "cluster.yaml", assignments=["nodeGroup.nodes.count=1"])


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["ipv6Cidr=2001:db8::/48"], "must be a /64"),
        (["ipv6Cidr=10.1.0.0/24"], "must be an IPv6 range"),
        (["ipv6Cidr=2001:db8::/64", "networking=flannel"], "needs the networking kubenet or cni"),
        (["ipv6Cidr=fd00:10:244::/64", "networking=kubenet"], "overlap"),
    ],
)
def test_dual_stack_is_refused_where_it_would_not_work(assignments, message):
    with pytest.raises(UserError, match=message):
        SpecFile(TEXT, "cluster.yaml", assignments=[f"network.{each}" for each in assignments])


def test_a_server_of_release_0_1_0_has_the_digest_of_the_same_settings_today():
    released = (Path(__file__).with_name("released") / "cluster-1.yaml").read_text()
    assert {read(released).spec.server_settings(group) for group in ("control-plane", "nodes")} == {
        "yjjxk3uxjl3v"
    }
