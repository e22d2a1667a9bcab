"""Creating and deleting, on the model cloud."""

import json
import shutil

import pytest

from moorage.frontends.cluster.cloud import builder
from moorage.support.config import load
from moorage.support.errors import UserError
from tests.fakes.cloud import faults
from tests.fakes.kube import service
from tests.harness.cluster.guests import files_in
from tests.harness.cluster.keys import PUBLIC_KEY
from tests.harness.cluster.site import NAME, Site, rules
from tests.harness.world import World

EVERYTHING = {"control_plane_count": 3, "node_count": 2, "bastion": True, "ssh_public_key": [PUBLIC_KEY]}


@pytest.mark.parametrize(
    ("profile", "flags"),
    [
        ("gateway", EVERYTHING),
        ("ovn", {"os_octavia_provider": "ovn", "topology": "public", "admin_access": ["192.0.2.0/24"]}),
        ("amphora", {"api_loadbalancer_type": "internal", "node_volume_size": 20}),
    ],
)
async def test_it_is_planned_made_left_alone_and_deleted(tmp_path, profile, flags):
    site = Site(tmp_path, profile)
    await site.create(yes=False, **flags)
    assert site.cloud.writes() == []
    assert "+ create server nodes-1-a-example-com" in site.output
    assert [path.name for path in site.state.path.iterdir()] == ["cluster.yaml"]

    await site.create(wait=600, **flags)
    assert "are Ready and initialised, and the cloud controller and DNS run" in site.output
    assert [call for call in site.cloud.writes() if call.status >= 400] == []
    assert len(site.project.rows("member")) == flags.get("control_plane_count", 1)
    assert (await site.get()).phase == "created"

    site.cloud.forget()
    site.guests.kube.calls.clear()
    await site.create(**flags)
    await site.update(wait=600)
    await site.update(yes=False)
    assert "Nothing to change" in site.output
    await site.delete(yes=False)
    assert "- delete network" in site.output
    assert "server nodes-1-a-example-com" in site.output
    assert (site.cloud.writes(), site.guests.kube.writes()) == ([], [])

    await site.delete()
    assert site.inventory() == site.before
    assert list(tmp_path.iterdir()) == []


async def test_the_load_balancer_takes_one_cycle_and_the_servers_boot_side_by_side(tmp_path):
    site = Site(tmp_path)
    await site.create(**EVERYTHING)
    sent = [call.time for call in site.cloud.calls("POST", "compute", "^/servers$")]
    assert (site.cloud.cycle_count(), len(sent)) == (1, 6)
    assert max(sent) - min(sent) < 1


async def test_a_write_is_shown_when_it_is_made_and_not_when_the_pass_ends(tmp_path):
    site = Site(tmp_path)
    assert await site.killed(site.create(), 12)
    assert "+ create network a.example.com" in site.output


async def test_ssh_is_closed_without_a_key_and_behind_the_bastion_with_one(tmp_path):
    site = Site(tmp_path)
    await site.create(ssh_access=["192.0.2.0/24"], admin_access=["198.51.100.0/24"])
    assert not [rule for group in ("nodes", "control-plane") for rule in rules(site, group) if rule[1] == 22]
    assert set(site.project.rows("listener")[0]["allowed_cidrs"]) == {"198.51.100.0/24", "10.0.0.0/16"}

    site.edit("publicKeys: []", f"publicKeys: [{PUBLIC_KEY}]")
    await site.update()
    assert ("tcp", 22, "192.0.2.0/24") in rules(site, "nodes")
    site.edit("bastion: false", "bastion: true")
    await site.update()
    assert ("tcp", 22, "192.0.2.0/24") in rules(site, "bastion") - rules(site, "nodes")
    site.edit("bastion: true", "bastion: false")
    await site.update()
    assert (set(site.servers()), len(site.project.rows("floatingip"))) == ({"control-plane-1", "nodes-1"}, 1)


async def test_delete_leaves_clusters_with_similar_names_even_without_its_state(tmp_path):
    others = [Site(tmp_path, name="b.a.example.com")]
    others.append(Site(tmp_path, name="a-example.com", beside=others[0]))
    for other in others:
        await other.create()
    site = Site(tmp_path, beside=others[0])
    await site.create(topology="public")
    shutil.rmtree(site.state.path)
    assert (await site.get()).phase == "unmanaged"
    await site.delete()
    assert site.inventory() == site.before
    with pytest.raises(UserError, match="there is no cluster called"):
        await site.delete()


async def test_a_living_cluster_is_not_adopted_or_rekeyed_from_another_folder(tmp_path):
    site = Site(tmp_path / "one")
    await site.create()
    stale = shutil.copytree(tmp_path / "one", tmp_path / "stale")
    site.cloud.forget()
    with pytest.raises(UserError, match="whose keys are not in"):
        await Site(tmp_path / "empty", beside=site).create()
    assert (site.cloud.writes(), list((tmp_path / "empty").iterdir())) == ([], [])

    await site.delete()
    await site.create()
    site.cloud.forget()
    with pytest.raises(UserError, match="whose keys are not in"):
        await Site(stale, beside=site).update()
    with pytest.raises(UserError, match="is not the one that"):
        await Site(stale, beside=site).delete()
    assert site.cloud.writes() == []


async def test_under_another_projects_credentials_the_state_is_not_thrown_away(tmp_path):
    site = Site(tmp_path)
    await site.create()
    site.auth = site.cloud.project("other").auth()
    site.cloud.forget()
    with pytest.raises(UserError, match="WrongProject"):
        await site.delete()
    with pytest.raises(UserError, match="WrongProject"):
        await site.update()
    assert (site.cloud.writes(), site.state.record().deleting) == ([], False)


async def test_a_borrowed_network_stays(tmp_path):
    site = Site(tmp_path)
    await site.create(os_network=site.project.network_id, network_cidr="10.9.0.0/24")
    assert site.inventory()["network"] == site.before["network"]
    await site.delete()
    assert site.inventory() == site.before


async def test_its_cloud_controller_logs_in_and_what_that_made_goes_with_it(tmp_path):
    site = Site(tmp_path / "state")
    await site.create(wait=600)
    items = json.loads(files_in(site.user_data("control-plane-1"))["cloud-controller.json"])["items"]
    (tmp_path / "cloud.conf").write_text(items[0]["stringData"]["cloud.conf"])
    config = load(tmp_path / "cloud.conf")
    assert config.warnings == ()
    assert f"--cluster-id={builder.cluster_id(NAME)}" in site.guests.controller()["containers"][0]["args"]
    allowed = {
        kind: set(rule["verbs"])
        for item in items
        for rule in item.get("rules", ())
        for kind in rule["resources"]
    }

    world = World(
        cloud=site.cloud, project=site.project, nodes=0, rules=allowed, cluster_id=builder.cluster_id(NAME)
    )
    world.config = lambda: config
    async with world:
        world.kube.apply(service("web", [80]))
        elsewhere = {"loadbalancer.openstack.org/subnet-id": site.project.subnet_id}
        world.kube.apply(service("elsewhere", [80], annotations=elsewhere))
        await world.until(lambda: world.address("web") and world.address("elsewhere"))

    await site.delete(yes=False)
    assert "Service default/web" in site.output
    shutil.rmtree(site.state.path)
    await site.delete()
    assert site.inventory() == site.before


async def test_a_strangers_port_is_named_and_the_deletion_resumes(tmp_path):
    site = Site(tmp_path)
    await site.create()
    (network,) = site.inventory()["network"] - site.before["network"]
    port = site.project.create("port", network_id=network, name="database")
    with pytest.raises(UserError, match=f"InUse: .*database \\({port['id']}"):
        await site.delete()
    with pytest.raises(UserError, match="partly deleted"):
        await site.update()
    site.project.delete("port", port["id"])
    await site.delete()
    assert site.inventory() == site.before


async def test_a_login_that_cannot_make_a_credential_builds_nothing_and_can_bring_one(tmp_path):
    site = Site(tmp_path / "state")
    own, controllers = site.project.credential(), site.project.credential()
    site.auth, site.before = site.project.auth(own), site.inventory()
    with pytest.raises(UserError, match="--controller-cloud-config"):
        await site.create()
    assert site.inventory() == site.before

    (tmp_path / "cloud.conf").write_text(site.project.cloud_conf())
    with pytest.raises(UserError, match="--controller-cloud-config must hold an application credential"):
        await site.create(controller_cloud_config=tmp_path / "cloud.conf")
    (tmp_path / "cloud.conf").write_text(site.project.cloud_conf(controllers))
    await site.create(controller_cloud_config=tmp_path / "cloud.conf")
    assert controllers["secret"] in site.user_data("control-plane-1")
    assert own["secret"] not in site.user_data("control-plane-1")
    await site.delete()
    assert site.inventory() == site.before
    assert "LeftBehind" not in site.output


async def test_a_credential_that_cannot_be_deleted_is_reported(tmp_path):
    site = Site(tmp_path)
    await site.create()
    (made,) = site.inventory()["credential"]
    site.auth = site.project.auth(site.project.credential())
    await site.delete()
    assert {**site.inventory(), "credential": set()} == site.before
    assert f"({made}) remains" in site.output


async def test_a_deleted_credential_comes_back_under_its_name_with_its_secret(tmp_path):
    site = Site(tmp_path)
    await site.create()
    (old,) = site.cloud.rows("application_credential")
    site.project.call(
        "DELETE", "identity", f"/users/{site.project.user_id}/application_credentials/{old['id']}"
    )
    await site.update()
    (new,) = site.cloud.rows("application_credential")
    assert new["id"] != old["id"]
    assert (new["name"], new.private["secret"]) == (old["name"], old.private["secret"])


async def test_an_administrators_role_is_not_passed_on_to_the_cluster(tmp_path):
    site = Site(tmp_path)
    site.project.roles.append("admin")
    await site.create()
    (credential,) = site.cloud.rows("application_credential")
    assert set(credential.private["roles"]) == set(site.project.roles) - {"admin"}


async def test_the_doctor_stops_a_blind_credential(tmp_path):
    site = Site(tmp_path)
    site.project.blind()
    with pytest.raises(UserError, match="reader"):
        await site.create()
    assert site.cloud.writes() == []


async def test_the_plan_is_held_against_the_quota_before_any_write(tmp_path):
    site = Site(tmp_path)
    site.project.set_quota(server=2)
    with pytest.raises(UserError, match="instances 0 of 2 used, and 3 more needed"):
        await site.create(node_count=2)
    assert site.cloud.writes() == []
    await site.create(node_count=1)
    site.cloud.force("server", site.servers()["nodes-1"]["id"], "ERROR")
    await site.update(cloud_only=True)
    assert site.servers()["nodes-1"]["status"] == "ACTIVE"


async def test_a_server_that_fails_to_build_is_replaced_and_one_that_always_does_is_reported(tmp_path):
    site = Site(tmp_path)
    site.cloud.fail("create_server", times=None)
    with pytest.raises(UserError, match="NotConverging"):
        await site.create()
    assert "is in ERROR" in site.output
    site.cloud.heal()
    site.cloud.fail("create_server")
    await site.create(wait=600)
    assert [row["status"] for row in site.servers().values()] == ["ACTIVE"] * 2


async def test_a_wait_ends_with_its_reason_and_the_next_run_resumes(tmp_path):
    site = Site(tmp_path)
    site.cloud.stall("create_load_balancer")
    with pytest.raises(UserError, match=r"load balancer api.a.example.com .* PENDING_CREATE"):
        await site.create()
    site.cloud.release()
    site.guests.booting = False
    with pytest.raises(UserError, match=r"gave up waiting for the cluster: .*refused"):
        await site.create(wait=60)
    assert [len(site.project.rows(kind)) for kind in ("loadbalancer", "server")] == [1, 2]


async def test_when_every_reply_to_a_create_is_lost_nothing_is_made_twice(tmp_path):
    plain = Site(tmp_path / "plain")
    await plain.create()
    site = Site(tmp_path / "lossy")
    site.cloud.inject(faults.lost_reply(), "POST", times=None, when=lambda call: "/auth" not in call.path)
    await site.create()
    assert site.counts() == plain.counts()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.34.3", "1.34.2", r"line 4: kubernetesVersion is 1.34.2, but the cluster runs 1.34.3"),
        ("10.244.0.0/16", "10.245.0.0/16", r"line \d+: network.podCidr was 10.244.0.0/16 .* cannot change"),
        ("name: a.", "name: b.", r"line 3: name must be a.example.com"),
        (
            "externalNetwork: ",
            "externalNetwork: publik #",
            r"line \d+: openstack.externalNetwork .* mean public\?",
        ),
        ("  nodes:\n", "  gpu: {size: smal}\n  nodes:\n", r"line \d+: nodeGroups.gpu.size .* mean small\?"),
        (
            "  nodes:\n",
            "  gpu: {zones: [nowa]}\n  nodes:\n",
            r"line \d+: nodeGroups.gpu.zones .* mean nova\?",
        ),
    ],
)
async def test_a_mistake_that_only_the_cloud_or_the_record_shows_gets_its_line_too(
    tmp_path, old, new, message
):
    site = Site(tmp_path)
    await site.create()
    site.edit(old, new)
    site.cloud.forget()
    with pytest.raises(UserError, match=message):
        await site.update()
    assert site.cloud.writes() == []


async def test_create_with_other_flags_does_not_change_a_cluster_that_exists(tmp_path):
    site = Site(tmp_path)
    await site.create(yes=False, node_count=5)
    await site.create(node_count=2)
    with pytest.raises(UserError, match="--node-count differs from"):
        await site.create(node_count=1)
    assert len(site.servers()) == 3


async def test_no_secret_is_shown(tmp_path):
    site = Site(tmp_path)
    await site.create()
    shown, record = site.output + repr(await site.get()), site.state.record()
    shown += repr(record) + repr(record.keys) + site.file.read_text() + site.state.load()
    for secret in (record.credential_secret, record.first_token, site.project.password, "PRIVATE KEY"):
        assert secret not in shown
