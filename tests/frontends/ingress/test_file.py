"""octavia-ingress-controller's YAML file."""

import pytest

from moorage.cli.front_ends import load_config
from moorage.frontends.shared.controller import flags
from moorage.support.errors import UserError

FILE = """\
cluster-name: shop
kubernetes:
  kubeconfig: /etc/kubernetes/ingress.conf
openstack:
  auth-url: https://keystone.example/v3
  username: ingress
  password: 0123
  project-id: 1e10
  domain-name: default
  region: RegionOne
octavia:
  subnet-id: subnet-1
  manage-security-groups: true
"""


@pytest.fixture
def read(tmp_path):
    def read(text, *arguments):
        (tmp_path / "file").write_bytes(text.encode() if isinstance(text, str) else text)
        options = flags.parse([*arguments, "--config", str(tmp_path / "file")])
        return options, load_config(options)

    return read


def test_with_the_file_alone_the_controller_stands_in_for_upstream(read):
    options, config = read(FILE, "/bin/octavia-ingress-controller", "--debug")
    assert (options.controllers, options.cluster_name, options.lease_name) == (
        ("ingress",),
        "shop",
        "moorage-ingress",
    )
    assert options.kubeconfig == "/etc/kubernetes/ingress.conf"
    assert (config.credentials["password"], config.credentials["project_id"]) == ("0123", "1e10")
    settings = config.ingress.load_balancer
    assert (settings.subnet_id, settings.manage_security_groups, settings.lb_provider) == (
        "subnet-1",
        True,
        "",
    )
    assert config.warnings == ()
    assert read(FILE, "--kubeconfig=mine")[0].kubeconfig == "mine"


def test_beside_cloud_conf_it_speaks_for_ingresses_only(read, tmp_path):
    conf = tmp_path / "cloud.conf"
    conf.write_text(
        "[Global]\nauth-url=https://other.example\nusername=u\npassword=p\n[LoadBalancer]\nsubnet-id=s\n"
    )
    options, config = read(FILE, f"--cloud-config={conf}", "--controllers=service,ingress")
    assert (options.cluster_name, options.kubeconfig, config.credentials["password"]) == (
        "kubernetes",
        None,
        "p",
    )
    assert (config.load_balancer.subnet_id, config.ingress.load_balancer.subnet_id) == ("s", "subnet-1")


@pytest.mark.parametrize(
    "text",
    [
        FILE.replace("\n", "\r\n").encode("utf-16"),
        "\ufeff---\n" + FILE + "\n\n# the end\n",
        FILE.replace("octavia:", "Octavia:").replace("subnet-id", "Subnet-ID"),
        FILE.replace("true", '"True"').replace("subnet-1", '"subnet-1 "'),
    ],
)
def test_the_way_in_which_it_was_saved_makes_no_difference(read, text):
    assert read(text)[1] == read(FILE)[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cluster-name is missing"),
        (FILE.replace("cluster-name", "cluster_name"), "did you mean cluster-name"),
        ("- a\n", "must hold keys and values"),
        (FILE.replace("true", "maybe"), "octavia.manage-security-groups must be true or false"),
        (FILE.replace("0123", "{hunter2}"), "openstack.password must be text"),
        (FILE.replace("  username", "\tusername"), "line 6"),
        (
            FILE.replace("  subnet-id", "\u00a0\u00a0subnet-id").replace("  manage", "\u00a0\u00a0manage"),
            "no-break",
        ),
        (FILE.replace("password: 0123", "pasword: hunter2"), "did you mean password"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause_and_without_its_secrets(read, text, message):
    with pytest.raises(UserError, match=message) as refusal:
        read(text)
    assert "hunter2" not in str(refusal.value)
