"""A run that is killed: the next takes over what it made, or names it."""

import os
import signal
from collections import Counter

import pytest

from moorage.frontends.terraform import journal
from moorage.sandbox.faults import FaultRule
from tests.fakes.cloud import faults
from tests.harness.e2e import eventually
from tests.harness.terraform.stage import Failed, balancer, named, site

NETWORK = {"network.a": {"name": "a"}}


def made(stage):
    return [row.kind for call in stage.cloud.log for row in call.created]


def notes(stage):
    return list(stage.folder.glob("moorage-journal/*/*/*.json"))


@pytest.mark.parametrize("state_is_stored", [True, False])
@pytest.mark.parametrize("write", range(1, 15))
async def test_after_a_kill_at_any_write_nothing_is_made_twice_or_left(stage, write, state_is_stored):
    configuration = site(stage.project)
    await stage.apply_until_killed(configuration, lambda: len(stage.cloud.writes()) >= write)
    if not state_is_stored:
        stage.stored.clear()

    for _ in configuration:
        for address, error in (errors := dict(await stage.apply(configuration))).items():
            [(_, id)] = named(error)
            await stage.import_(address, id)
        if not errors:
            break

    assert await stage.plan(configuration) == {}
    assert Counter(made(stage)).most_common(1)[0][1] == 1
    assert await stage.destroy() == {}
    assert stage.project.inventory() == stage.empty
    assert notes(stage) == []


async def test_a_load_balancer_whose_id_was_heard_is_taken_over(stage):
    configuration = balancer(stage.project)
    await stage.apply_until_killed(configuration, lambda: stage.cloud.calls("GET", None, "/loadbalancers"))
    assert stage.stored == {}

    assert await stage.apply(configuration) == {}

    assert made(stage).count("loadbalancer") == 1
    assert any("was taken over, not created" in text for text in stage.warnings)


async def test_a_lookalike_is_named_and_never_taken(stage):
    stage.cloud.inject(faults.lost_reply(), "POST", path="/networks$")
    await stage.apply_until_killed(NETWORK, stage.cloud.writes)

    for _ in range(2):
        [(type_, id)] = named((await stage.apply(NETWORK))["network.a"])
    assert (type_, made(stage), stage.stored) == ("openstack_networking_network_v2", ["network"], {})
    await stage.import_("network.a", id)
    assert await stage.plan(NETWORK) == {}
    assert notes(stage) == []


async def test_a_twin_that_the_state_has_is_not_taken(stage):
    await stage.apply_until_killed(NETWORK | balancer(stage.project), lambda: "network.a" in stage.stored)
    twins = NETWORK | {"network.b": NETWORK["network.a"]}
    assert await stage.apply(twins) == {}
    assert stage["network.a"]["id"] != stage["network.b"]["id"]


async def test_what_is_no_longer_configured_is_named_in_every_later_plan(stage):
    await stage.apply_until_killed(
        balancer(stage.project), lambda: stage.cloud.calls("GET", None, "/loadbalancers")
    )
    [lost] = (row for call in stage.cloud.log for row in call.created if row.kind == "loadbalancer")
    for _ in range(2):
        await stage.plan(NETWORK)
        assert named(stage.warnings[-1]) == [("openstack_lb_loadbalancer_v2", lost["id"])]


async def test_a_targeted_run_takes_nothing_over(stage, monkeypatch):
    configuration = balancer(stage.project)
    await stage.apply_until_killed(configuration, lambda: stage.cloud.calls("GET", None, "/loadbalancers"))
    monkeypatch.setenv("TF_CLI_ARGS_apply", "-target=openstack_lb_loadbalancer_v2.web")
    with pytest.raises(Failed, match="run a plan without -target"):
        await stage.apply(configuration)


@pytest.mark.parametrize("damage", ["", "{", "[]", '{"version": 2}'])
async def test_a_note_that_cannot_be_read_counts_as_none(stage, damage):
    await stage.apply_until_killed(NETWORK, stage.cloud.writes)
    [note] = notes(stage)
    note.write_text(damage)
    assert await stage.apply(NETWORK) == {}


async def test_a_folder_that_cannot_be_written_stops_no_create(stage):
    (stage.folder / "moorage-journal").write_text("a file is in the way")
    assert await stage.apply(NETWORK) == {}


def test_each_workspace_has_its_own_journal(tmp_path, monkeypatch):
    default = journal.folder_in(tmp_path)
    (tmp_path / "environment").write_text("staging")
    staging = journal.folder_in(tmp_path)
    monkeypatch.setenv("TF_WORKSPACE", "default")
    assert staging != default == journal.folder_in(tmp_path)


KILLED = """
variable "subnet" {}
resource "openstack_lb_loadbalancer_v2" "it" {
  vip_subnet_id = var.subnet
}
resource "openstack_identity_application_credential_v3" "it" {
  name   = "robot"
  secret = "open-sesame"
}
"""


@pytest.mark.sandbox
@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["tofu", "tofu and the provider"])
def test_sigkill_while_a_load_balancer_is_made_leaves_one_and_then_none(tofu, project, kill):
    def stored():
        return "".join(path.read_text() for path in tofu.folder.glob(".terraform/moorage-journal/*/*/*.json"))

    tofu.set(subnet=project.subnet_id)
    project.delay(600)
    project.add_rule(
        FaultRule(
            name="hold",
            service="keystone",
            methods=("POST",),
            path="_credentials$",
            effect=True,
            action="hold",
        )
    )
    process = tofu.write(KILLED).start("apply", "-auto-approve")
    try:
        [made] = eventually(lambda: project.api.octavia.get("/loadbalancers")["loadbalancers"], "the create")
        eventually(lambda: made["id"] in stored() and project.holding(), "both notes")
        assert "robot" in stored() and "sesame" not in stored()
        kill(process.pid, signal.SIGKILL)
        process.wait()
    finally:
        process.kill()
        process.stdout.close()
        project.clear_faults()
        project.delay(0)

    tofu.run("plan")  # by its end, a provider that has outlived tofu has noticed
    assert "was taken over" in tofu.apply()
    assert tofu.state()["openstack_lb_loadbalancer_v2.it"]["id"] == made["id"]
    tofu.assert_converged()
    tofu.destroy()
    assert (project.leftovers(), stored()) == ([], "")
    credentials = project.api.keystone.get(f"/users/{project.user_id}/application_credentials")
    assert credentials["application_credentials"] == []
