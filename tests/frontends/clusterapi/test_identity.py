"""Whose credentials are used, and what a tenant's Secret can and cannot do."""

import pytest

from moorage.clients.kube.selectors import LabelSelector, Requirement
from moorage.engine.engine import Engine
from tests.fakes.cloud import faults
from tests.harness.clusterapi import definitions, manifests
from tests.harness.clusterapi.world import Management

LOGIN = "OpenStackAuthenticationSucceeded"


def logins(world):
    return len(world.cloud.calls("POST", "identity", "/auth/tokens"))


async def test_each_secret_has_one_engine_which_is_closed_when_unused(monkeypatch):
    closed, close = [], Engine.__aexit__
    monkeypatch.setattr(Engine, "__aexit__", lambda self, *error: closed.append(self) or close(self, *error))
    async with Management() as world:
        other = world.cloud.project("other", cidr="10.1.0.0/16")
        world.use(other.auth(), namespace="tenant")
        world.use(world.auth, namespace="twin")
        for namespace in ("tenant", "twin"):
            world.add_cluster(namespace=namespace)
        await world.build("cp-1", "md-1")
        assert logins(world) == 3
        assert (len(world.rows("loadbalancer")), len(other.rows("loadbalancer"))) == (2, 1)
        world.kube.delete("OpenStackCluster", "tenant/demo")
        await world.until(lambda: not world.cluster("tenant/demo"))
        await world.wait(5)
        assert len(closed) == 1
    assert len(closed) == 3


async def test_a_secret_is_read_only_when_it_changes():
    def reads():
        return sum(call.resource == "secrets" and call.verb in ("get", "list") for call in world.kube.calls)

    async with Management() as world:
        await world.build("cp-1")
        before = reads()
        await world.wait(200)
        assert reads() == before
        world.use(world.project.auth(world.project.credential()))
        await world.wait(70)
        assert reads() - before in (1, 2)  # the cluster and its machine may each ask


async def test_an_expired_token_is_renewed_once():
    async with Management() as world:
        await world.build("cp-1")
        world.cloud.expire_tokens()
        world.add_machine("cp-2")
        await world.ready()
        assert logins(world) == 2


async def test_a_service_that_refuses_every_token_is_reported_without_a_storm_of_logins():
    async with Management() as world:
        rule = world.cloud.inject(faults.error(401, "Unauthorized"), None, "network", times=None)
        world.add_cluster()
        await world.says("LoginFailed")
        await world.wait(300)
        assert logins(world) <= 15
        rule.remove()
        await world.ready()


async def test_another_users_credential_takes_over_at_once():
    async with Management() as world:
        await world.build("cp-1")
        world.use({**world.auth, "username": "removed"})
        await world.says("LoginFailed", type=LOGIN, limit=5)
        world.use(world.project.auth(world.project.credential()))
        await world.says("Ready", type=LOGIN, limit=5)
        await world.says("Ready", limit=5)
        await world.stays_quiet()
        await world.leaves_nothing()


@pytest.mark.parametrize(
    ("data", "reason", "words"),
    [
        (None, "InvalidIdentity", "default/cloud does not exist"),
        ({"cloud.conf": ""}, "InvalidIdentity", "no key clouds.yaml"),
        ({"clouds.yaml": "clouds: {mine: {}}"}, "InvalidIdentity", "openstack"),
        ({"clouds.yaml": "clouds: ["}, "InvalidIdentity", "clouds.yaml"),
        ("wrong password", "LoginFailed", "credentials"),
    ],
)
async def test_a_cluster_whose_credentials_never_worked_says_why_and_can_be_deleted(data, reason, words):
    async with Management() as world:
        world.kube.delete("Secret", "default/cloud")
        if isinstance(data, dict):
            world.kube.apply(manifests.secret("cloud", data))
        elif data:
            world.use({**world.auth, "password": data})
        world.add_cluster()
        world.add_machine("cp-1")
        assert words in await world.says(reason)
        assert world.condition(type=LOGIN)["status"] == "False"
        await world.leaves_nothing()
        assert "wrong password" not in str(world.kube.events())


async def test_a_cluster_that_has_resources_is_held_without_credentials():
    async with Management() as world:
        await world.build()
        world.use({**world.auth, "password": "wrong"})
        world.delete("demo")
        await world.says("LoginFailed")
        await world.wait(300)
        assert world.cluster()
        world.use(world.auth)
        await world.leaves_nothing()


async def test_credentials_for_another_project_make_nothing_there():
    async with Management() as world:
        await world.build("cp-1")
        world.cloud.forget()
        world.use(world.cloud.project("other", cidr="10.1.0.0/16").auth())
        await world.says("WrongProject")
        await world.says("WrongProject", "cp-1")
        assert world.cloud.writes() == []


async def test_a_secret_is_held_until_the_last_teardown_and_released_when_nothing_names_it():
    async with Management() as world:
        await world.build()
        world.kube.delete("Secret", "default/cloud")
        await world.wait(70)
        assert world.kube.get("Secret", "default/cloud")["metadata"]["finalizers"] == ["moorage/identity"]
        world.use(world.auth, "second")
        world.edit(identityRef={"name": "second"})
        await world.until(lambda: not world.kube.get("Secret", "default/cloud"), limit=10)
        await world.leaves_nothing()


async def test_without_the_right_to_hold_a_secret_it_says_so_and_makes_nothing():
    async with Management(
        rules=definitions.chart().rights() | {"secrets": {"get", "list", "watch"}}
    ) as world:
        world.add_cluster()
        assert "patch Secrets" in await world.says("Forbidden")
        await world.leaves_nothing()
        assert world.cloud.writes() == []


async def test_a_clouds_yaml_cannot_make_the_controller_read_its_files_or_environment(tmp_path, monkeypatch):
    async with Management() as world:
        monkeypatch.setenv("OS_PASSWORD", world.auth["password"])
        (tmp_path / "secure.yaml").write_text(
            f"clouds: {{openstack: {{auth: {{password: {world.auth['password']}}}}}}}"
        )
        monkeypatch.chdir(tmp_path)
        world.use({name: value for name, value in world.auth.items() if name != "password"})
        world.add_cluster()
        assert "password" in await world.says("InvalidIdentity")
        missing = str(tmp_path / "missing.pem")  # reading it would fail
        world.use(world.auth, cacert=missing, cert=missing, key=missing)
        await world.says("Ready")


async def test_a_cluster_identity_serves_only_the_namespaces_that_it_selects():
    async with Management() as world:
        world.use(world.auth, "shared", "platform")
        spec = {
            "secretRef": {"name": "shared", "namespace": "platform"},
            "namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "In", "values": ["a"]}]},
        }
        world.kube.apply({"kind": "Namespace", "metadata": {"name": "default"}})
        world.add_cluster(identityRef={"type": "ClusterIdentity", "name": "ours", "cloudName": "openstack"})
        assert "does not exist" in await world.says("InvalidIdentity")
        world.kube.apply({"kind": "OpenStackClusterIdentity", "metadata": {"name": "ours"}, "spec": spec})
        await world.wait(5)
        assert "not for namespace default" in await world.says("InvalidIdentity")
        assert logins(world) == 0
        assert not world.kube.get("Secret", "platform/shared")["metadata"].get("finalizers")
        world.kube.patch("Namespace", "default", {"metadata": {"labels": {"team": "a"}}})
        await world.ready()
        await world.leaves_nothing()


@pytest.mark.parametrize(
    ("operator", "key", "selected"),
    [("In", "a", True), ("In", "b", False), ("NotIn", "a", False), ("NotIn", "b", True), ("Exists", "a", True),
     ("DoesNotExist", "a", False), ("Near", "a", False)],
)  # fmt: skip
def test_a_selector_reads_as_kubernetes_reads_it(operator, key, selected):
    selector = LabelSelector(match_expressions=(Requirement(key, operator, ("x",)),))
    assert selector.selects({"a": "x"}) is selected
