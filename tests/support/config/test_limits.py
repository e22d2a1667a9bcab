"""What is past a stated limit is refused before it is worked on."""

import pytest

from moorage.clients.kube.kubeconfig import Kubeconfig
from moorage.support.config import cloudconf, yamltext
from moorage.support.errors import UserError

CONTEXT = "current-context: a\ncontexts: [{name: a, context: {cluster: c0}}]\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("clusters:\n" + "- a\n" * 225_000, "more than 50,000 values"),
        ("[" * 900_000, "nested too deeply"),
        ("- " * 400_000, "nested too deeply"),
        ("%TAG !a! b\n" * 1001, "directives"),
        (f"a: &a {'x' * 500_000}\nb: [{'*a,' * 100}]", "more than 50,000 values"),
        ("a: !!int " + "1:" * 400_000 + "1", "not valid YAML"),
        ("#" * (8 * 2**20 + 1), "limit of 8 MiB"),
        (
            CONTEXT + f"clusters: [{{name: c0, cluster: {{certificate-authority-data: {'A' * 2**21}}}}}]",
            "limit of 1 MiB",
        ),
    ],
    ids=["long list", "deep flow", "deep block", "directives", "aliases", "base 60", "size", "CA"],
)
def test_a_kubeconfig_past_a_limit_is_refused(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    with pytest.raises(UserError, match=cause):
        Kubeconfig([tmp_path / "config"])


def test_a_long_list_is_not_read_to_its_end():
    with pytest.raises(UserError, match="more than 50,000 values"):
        yamltext.parse("- a\n" * 60_000 + "}", "file")


def test_a_kubeconfig_of_a_thousand_clusters_is_read(tmp_path):
    cluster = "- name: c{0}\n  cluster: {{server: 'https://c{0}.test', insecure-skip-tls-verify: true, proxy-url: }}\n"
    (tmp_path / "config").write_text(
        CONTEXT + "users:\nclusters:\n" + "".join(map(cluster.format, range(1000)))
    )
    found = Kubeconfig([tmp_path / "config"]).cluster
    assert (found.server, found.insecure_skip_tls_verify) == ("https://c0.test", True)


@pytest.mark.parametrize("body", ["a\n" * 10_001, "a=" + '""' * 25_001], ids=["lines", "quotes"])
def test_a_cloud_conf_past_a_limit_is_refused(body):
    with pytest.raises(UserError, match="more than 10,000 lines, or 50,000 quotes"):
        cloudconf.parse(f"[Global]\n{body}")
