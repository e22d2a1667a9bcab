"""The command line, as far as it gets without a cloud."""

import dataclasses
import json

import pytest

from moorage.cli.cluster_flags import Shape
from moorage.cli.commands.cluster import command
from moorage.frontends.cluster.commands import reports
from moorage.frontends.cluster.commands.reports import Description
from moorage.frontends.cluster.settings.specfile import FLAGS
from moorage.frontends.shared.display.resources import Branch
from moorage.support.errors import UserError


def run(*arguments):
    command(list(map(str, arguments)), exit_on_error=False, result_action="return_value")


def test_every_flag_has_a_setting():
    flags = {"--" + field.name.replace("_", "-") for field in dataclasses.fields(Shape)}
    assert flags == set(FLAGS.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["create"], "give the cluster's name"),
        (["create", "a", "--wait", "10"], "--wait must be a duration"),
        (["delete", "a", "--timeout", "0"], "--timeout must be more than 0"),
        (["create", "a", "--os-octavia=false"], "Octavia is the only"),
        (["create", "a", "--ssh-public-key", "absent.pub"], "cannot read the SSH public key"),
        (["create", "a", "--subnets", "one,two"], "takes one subnet"),
        (["create", "-f", "absent.yaml"], "cannot read the file"),
        (["rolling-update", "a", "--node-interval", "soon"], "--node-interval must be a duration"),
        (["move-state", "a", "--to", "gs://b"], "--to must be a folder, swift://CONTAINER or s3://BUCKET"),
        (["edit", "a"], "there is no .*cluster.yaml"),
        (["backup", "a", "--list"], "knows of no API"),
        (["kubeconfig", "--name", "a"], "knows of no API"),
        *(([verb, "--name", "a b"], "must be a DNS name") for verb in ("create", "update", "get", "delete")),
    ],
)
def test_bad_input_is_refused_and_leaves_no_state(tmp_path, arguments, message):
    with pytest.raises(UserError, match=message):
        run(*arguments, "--state", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_get_without_a_name_lists_the_state_folder(tmp_path, capsys):
    (tmp_path / "a.example.com").mkdir()
    (tmp_path / "a.example.com/cluster.yaml").write_text("version: 1\n")
    run("get", "-o", "json", "--state", tmp_path)
    (listed,) = json.loads(capsys.readouterr().out)
    assert (listed["name"], listed["phase"]) == ("a.example.com", "planned")


def test_a_json_report_is_ascii_whatever_the_clouds_names_are(capsys):
    name = "caf\xe9 \x9b2J \u202e"
    found = Description(name="a", phase="created", cluster_id="a", resources=[Branch("server", "1", name)])
    reports.show(found, "json")
    text = capsys.readouterr().out
    assert text.isascii()
    assert json.loads(text)["resources"][0]["name"] == name
