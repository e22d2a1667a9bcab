"""How the commands find the running controllers."""

import datetime
from pathlib import Path

import msgspec
import pytest

from moorage.cli import front_ends
from moorage.frontends.operations import controllers, planning, status
from moorage.frontends.operations.access import Access
from moorage.frontends.shared.controller import flags
from moorage.frontends.shared.controller.announcement import ANNOTATION, Announcement
from moorage.support.config import Credentials, cloudconf, load
from moorage.support.errors import UserError
from tests.fakes.kube import secret, service
from tests.harness.ingress.manifests import ingress, ingress_class, node_port_service
from tests.harness.operations import Site, text

CONF = "/etc/config/cloud.conf"
LOGIN = "[Global]\nauth-url=https://keystone.example\nusername=robot\npassword=hunter2\n"


def announce(site, line="", *, files=(CONF,), namespace="kube-system", age=0, config=None):
    """Leaves the Lease that a controller with these flags would."""
    options = flags.parse([f"--cloud-config={CONF}", *line.split()])
    config = msgspec.structs.replace(config or site.config(), files=tuple(map(Path, files)))
    announced = msgspec.json.encode(Announcement.of(options, config, "infra/moorage-1")).decode()
    renewed = datetime.datetime.fromtimestamp(site.clock.now() - age, datetime.UTC)
    metadata = {"name": options.lease_name, "namespace": namespace, "annotations": {ANNOTATION: announced}}
    spec = {"holderIdentity": "somebody", "renewTime": f"{renewed:%Y-%m-%dT%H:%M:%S.%fZ}"}
    site.kube.apply(
        {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}
    )
    return announced


def deploy(site, data, *, mount=(), source=()):
    volume = {"name": "conf", "secret": {"secretName": "cloud-config", **dict(source)}}
    container = {"volumeMounts": [{"name": "conf", "mountPath": "/etc/config", **dict(mount)}]}
    metadata, spec = (
        {"name": "moorage-1", "namespace": "infra"},
        {"containers": [container], "volumes": [volume]},
    )
    site.kube.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    site.kube.apply(
        secret("cloud-config", {key: text.encode() for key, text in data.items()}, namespace="infra")
    )


async def find(site, line="", *, own=True):
    async with site.access().api() as api:
        return await controllers.find(
            api, line.split(), Credentials.of(site.auth) if own else None, site.clock.now()
        )


async def access(site, line="", *, own=True):
    usual = site.access()
    return Access(
        await find(site, line, own=own), site.clock, usual.connect, front_ends.enabled, usual.transport
    )


async def test_the_settings_arrive_whole_and_the_announcement_has_nothing_of_the_credentials(tmp_path):
    sections = (
        '[LoadBalancerClass "a"]\nsubnet-id=x\n[Networking]\npublic-network-name=n\n[Moorage]\nmembers=pods\n'
    )
    (tmp_path / "cloud.conf").write_text(LOGIN + sections)
    async with Site(running=False) as site:
        line = "--cluster-id=prod --cluster-name=p --controllers=ingress,route --configure-cloud-routes=false"
        announced = announce(site, line, config=load(tmp_path / "cloud.conf"))
        assert not any(word in announced for word in ("hunter2", "robot", "keystone"))
        (found,) = await find(site)
        assert found.options == flags.parse(line.split())
        assert found.config == msgspec.structs.replace(
            cloudconf.parse(sections), credentials=Credentials.of(site.auth)
        )


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        ("", ["ingress", "service", "service,route"]),
        ("--controllers=ingress,route", ["ingress", "route"]),
        ("--load-balancer-class=a/b", ["service"]),
        ("--leader-elect-resource-name=moorage-ingress", ["ingress"]),
        ("--controllers=gateway", ["gateway"]),
        ("--namespace=other", ["service", "service,route"]),
        ("--leader-elect-resource-namespace=team", ["gateway"]),
    ],
)
async def test_flags_choose_among_the_controllers(given, chosen):
    async with Site(running=False) as site:
        for line in (
            "--controllers=service,route",
            "--controllers=ingress --namespace=shop",
            "--load-balancer-class=a/b",
        ):
            announce(site, line)
        announce(site, "--controllers=gateway --cluster-id=anothers", namespace="team")
        assert sorted(",".join(each.options.controllers) for each in await find(site, given)) == chosen


async def test_a_lease_that_was_left_behind_counts_only_if_no_controller_runs(caplog):
    async with Site(running=False) as site:
        announce(site, "--controllers=ingress --cluster-name=old", age=9000)
        announce(site, "--controllers=gateway", age=9000)
        announce(site, "--controllers=service,ingress --cluster-name=new")
        assert [each.options.cluster_name for each in await find(site)] == ["new"]
        assert "give --leader-elect-resource-name=moorage-gateway" in caplog.text
        await site.wait(600)
        found = {each.options.controllers: each.options.cluster_name for each in await find(site)}
        assert found == {("service", "ingress"): "new", ("gateway",): "kubernetes"}


async def test_the_owners_of_two_controllers_are_planned_together_each_with_its_own_settings():
    async with Site(running=False) as site:
        announce(site, "--controllers=service --cluster-name=one")
        announce(site, "--controllers=ingress --cluster-name=two --cluster-id=other")
        for each in (
            service("web"),
            node_port_service("cart"),
            ingress_class("openstack"),
            ingress("shop", default="cart"),
        ):
            site.kube.apply(each)
        both = await access(site)
        shown = text(await planning.plan(both))
        assert "kube_service_one_default_web" in shown and "kube_ingress_two_default_shop" in shown
        with pytest.raises(
            UserError, match="differ in credentials or id; choose with --leader-elect-resource-name"
        ):
            await site.gc(both)


async def test_gc_goes_by_the_id_that_the_controller_was_given():
    async with Site(cluster_id="prod") as site:
        announce(site, "--cluster-id=prod")
        await site.serve("stays")
        await site.serve("web")
        await site.orphan("web")
        (orphan,) = (await site.gc(await access(site), yes=True)).orphans
        assert (orphan.owner, orphan.result, len(site.rows("loadbalancer"))) == (
            "Service default/web",
            "deleted",
            1,
        )


@pytest.mark.parametrize(
    ("key", "layout"),
    [
        ("cloud.conf", {}),
        ("other", {"source": {"items": [{"key": "other", "path": "cloud.conf"}]}}),
        ("other", {"mount": {"mountPath": CONF, "subPath": "other"}}),
    ],
)
async def test_the_credentials_come_from_the_secret_that_the_pod_mounts(key, layout):
    async with Site(running=False) as site:
        announce(site)
        deploy(site, {key: "\ufeff" + LOGIN.replace("\n", "\r\n")}, **layout)
        (found,) = await find(site, own=False)
        assert (found.config.credentials["password"], found.secrets) == ("hunter2", ("infra/cloud-config",))


async def test_the_pods_paths_and_variables_are_never_this_machines(tmp_path, monkeypatch):
    clouds = "clouds: {prod: {auth: {auth_url: 'https://keystone.example', username: robot, password: %s}}}"
    (tmp_path / "secure.yaml").write_text(clouds % "mine")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OS_CLIENT_SECURE_FILE", str(tmp_path / "secure.yaml"))
    async with Site(running=False) as site:
        announce(site, files=(CONF, "/etc/config/clouds.yaml"))
        conf = "[Global]\nuse-clouds=true\nclouds-file=%s\n"
        deploy(site, {"cloud.conf": conf % "/etc/config/clouds.yaml", "clouds.yaml": clouds % "theirs"})
        (found,) = await find(site, own=False)
        assert found.config.credentials["password"] == "theirs"
        deploy(site, {"cloud.conf": conf % (tmp_path / "secure.yaml")})
        (found,) = await find(site, own=False)
        assert "Pod has it from no Secret or ConfigMap" in found.lacks_credentials


async def test_a_user_who_may_not_read_the_secret_gets_what_kubernetes_knows_and_is_told_what_to_do():
    async with Site() as site:
        announce(site, "--controllers=service")
        deploy(site, {"cloud.conf": LOGIN})
        await site.serve("web")
        site.operator_rules = {
            name: {"get", "list", "watch"} for name in ("services", "nodes", "leases", "pods")
        }
        without = await access(site, own=False)
        shown = text(await status.status(without))
        assert f"Service default/web {site.address('web')} Unchecked" in shown
        assert "cannot get Secret infra/cloud-config" in shown and "Give your own with --os-cloud" in shown
        for command in (planning.plan, site.gc):
            with pytest.raises(UserError, match=r"cannot get Secret .* Give your own"):
                await command(without)


@pytest.mark.parametrize("spoilt", ["{", '{"version": 2, "flags": {}, "settings": {}, "credentials": {}}'])
async def test_settings_that_cannot_be_read_are_never_taken_for_the_defaults(spoilt):
    async with Site(running=False) as site:
        announce(site)
        site.kube.patch(
            "Lease",
            "kube-system/cloud-controller-manager",
            {"metadata": {"annotations": {ANNOTATION: spoilt}}},
        )
        with pytest.raises(
            UserError, match="cannot use the settings on the Lease kube-system/cloud-controller-manager"
        ):
            await find(site)
