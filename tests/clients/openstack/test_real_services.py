"""The client against the sandbox's Keystone, Neutron, Octavia, Barbican, Nova and Glance."""

import asyncio
import contextlib
import ssl
import uuid
from urllib.parse import urlsplit

import pytest

from moorage.clients.openstack.cloud import connect
from moorage.model.apis import BARBICAN, GLANCE, KEYSTONE, NEUTRON, NOVA, OCTAVIA
from moorage.model.refusal import Meaning
from moorage.support.clock import Clock
from moorage.support.config import Credentials, Settings, load
from moorage.support.errors import UserError
from tests.harness.openstack.certificates import Authority
from tests.harness.openstack.scripted import failure

pytestmark = pytest.mark.sandbox
NET, LB, KEYS = NEUTRON, OCTAVIA, BARBICAN


@pytest.fixture(scope="module")
def project(sandbox):
    made = sandbox.new_project()
    yield made
    made.release()


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@contextlib.asynccontextmanager
async def connected(credentials):
    cloud = connect(credentials, Settings(), Clock())
    try:
        yield cloud
    finally:
        await cloud.close()


def logged_in(project, auth=None, **options):
    return connected(Credentials.of({"auth_url": project.auth_url, **(auth or project.auth)}, **options))


async def sees_its_network(cloud, project):
    network = (await cloud.get(NET, ("networks", project.network_id)))["network"]
    return network["project_id"] == (await cloud.identity()).project_id == project.id


def trust(project):
    password = 'a;b#c[d]\\e"f'
    user = project.admin.keystone.post("/users", {"user": {"name": uuid.uuid4().hex, "password": password}})[
        "user"
    ]
    body = {
        "trustor_user_id": project.user_id,
        "trustee_user_id": user["id"],
        "project_id": project.id,
        "impersonation": True,
        "roles": [{"name": "member"}, {"name": "reader"}],
    }
    made = project.api.keystone.post("/OS-TRUST/trusts", {"trust": body})["trust"]
    return made["id"], user["id"]


def named_credential(project):
    body = {"application_credential": {"name": "named", "secret": "known"}}
    project.api.keystone.post(f"/users/{project.user_id}/application_credentials", body)
    return {
        "application_credential_name": "named",
        "application_credential_secret": "known",
        "username": project.name,
    }


METHODS = {
    "password": lambda project: project.auth,
    "application credential": lambda project: project.application_credential(),
    "named application credential": named_credential,
    "token": lambda project: {"token": project.api.token},
    "token and project": lambda project: {"token": project.api.token, "project_id": project.id},
}


@pytest.mark.parametrize("method", METHODS)
async def test_each_common_method_logs_in(project, method):
    async with logged_in(project, METHODS[method](project)) as cloud:
        assert await sees_its_network(cloud, project)


async def test_a_trustees_awkward_password_reaches_keystone_exactly(project, tmp_path):
    trust_id, user_id = trust(project)
    conf = tmp_path / "cloud.conf"
    conf.write_text(
        f"[Global]\nauth-url={project.auth_url.removesuffix('/v3')}\ntrust-id={trust_id}\ntrustee-id={user_id}\n"
        + r'trustee-password="a;b#c[d]\\e\"f"'
    )
    async with connected(load(conf).credentials) as cloud:
        assert await sees_its_network(cloud, project)


async def test_other_methods_go_through_keystoneauth(project):
    auth = project.auth | {"auth_methods": "v3password"}
    async with logged_in(project, auth, auth_type="v3multifactor") as cloud:
        assert await sees_its_network(cloud, project)
    async with logged_in(project, auth | {"password": "hunter2"}, auth_type="v3multifactor") as cloud:
        assert (await failure(cloud.identity())).meaning is Meaning.UNAUTHENTICATED
    with pytest.raises(UserError, match="not an installed keystoneauth plugin"):
        connect(Credentials.of(auth, auth_type="v3nonsense"), Settings(), Clock())


async def test_a_deleted_credential_is_an_authentication_fault(project):
    auth = {"application_credential_id": uuid.uuid4().hex, "application_credential_secret": "hunter2"}
    async with logged_in(project, auth) as cloud:
        assert (await failure(cloud.get(NET, ("ports", "a")))).meaning is Meaning.UNAUTHENTICATED


async def test_each_service_says_gone_of_a_resource_and_never_of_a_path_that_it_does_not_know(project):
    absent = str(uuid.uuid4())
    paths = [
        (NET, ("ports", absent)),
        (LB, ("lbaas", "loadbalancers", absent)),
        (LB, ("lbaas", "pools", absent, "members", absent)),
        (KEYS, ("secrets", absent)),
        (NOVA, ("servers", absent)),
        (NOVA, ("os-server-groups", absent)),
        (GLANCE, ("images", absent)),
        (KEYSTONE, ("users", project.user_id, "application_credentials", absent)),
    ]
    async with logged_in(project) as cloud:
        for service, path in paths:
            error = await failure(cloud.get(service, path))
            assert error.meaning is Meaning.GONE, error
            error = await failure(cloud.get(service, ("nonsense", absent)))
            assert error.meaning is not Meaning.GONE, error


async def test_writes_are_refused_with_their_meanings(project):
    async with logged_in(project) as cloud:
        stale = cloud.write(
            NET, "PUT", ("networks", project.network_id), {"network": {"name": "a"}}, if_match=999
        )
        assert (await failure(stale)).meaning is Meaning.STALE
        assert (
            await failure(cloud.write(NET, "DELETE", ("subnets", project.subnet_id)))
        ).meaning is Meaning.IN_USE
        again = cloud.write(
            NET,
            "PUT",
            ("routers", project.router_id, "add_router_interface"),
            {"subnet_id": project.subnet_id},
        )
        assert (await failure(again)).meaning is Meaning.DUPLICATE


async def test_real_pages_are_read_whole_and_keep_their_filters(project):
    ports = [{"network_id": project.network_id, "name": name, "fixed_ips": []} for name in "aaab"]
    project.api.neutron.post("/ports", {"ports": ports})
    for name in "aaab":
        project.api.barbican.post("/secrets", {"name": name})
    pools = [
        {"name": f"{number}", "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN", "tags": list(tags)}
        for number, tags in enumerate(["ab", "ab", "a", "c"])
    ]
    project.api.octavia.post(
        "/loadbalancers", {"loadbalancer": {"vip_subnet_id": project.subnet_id, "pools": pools}}
    )
    async with logged_in(project) as cloud:
        for service, kind in [(NET, "ports"), (KEYS, "secrets")]:
            rows = await cloud.list(service, (kind,), kind, {"name": "a", "limit": "2"})
            assert [row["name"] for row in rows] == ["a"] * 3
        for query in ({"tags": "a"}, {"tags-any": "a,b"}):
            rows = await cloud.list(LB, ("lbaas", "pools"), "pools", query | {"fields": "name", "limit": "2"})
            assert sorted(row["name"] for row in rows) == ["0", "1", "2"]
            assert all(set(row) == {"id", "name"} for row in rows)


@contextlib.asynccontextmanager
async def relay(port, tls=None, tunnels=None):
    """Passes connections on to a loopback port: as a TLS front, or as a proxy that notes each CONNECT."""

    async def pipe(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        if tunnels is not None:
            tunnels.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    with contextlib.closing(await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)) as server:
        yield server.sockets[0].getsockname()[1]


async def test_a_private_ca_a_client_certificate_and_a_proxy_are_honoured(project, tmp_path, monkeypatch):
    ca = Authority(tmp_path)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ca.file)
    tls.verify_flags = ssl.VERIFY_DEFAULT
    tls.load_cert_chain(ca.issue("server"))

    async def log_in(keys):
        conf = tmp_path / "cloud.conf"
        conf.write_text(
            project.cloud_conf.read_text() + f"[Global]\nauth-url=https://127.0.0.1:{port}\n{keys}"
        )
        async with connected(load(conf).credentials) as cloud:
            return (await cloud.identity()).project_id

    async with relay(urlsplit(project.auth_url).port, tls) as port:
        assert "set ca-file" in (await failure(log_in(""))).detail
        inline = ca.pem.replace("\n", "\\n")
        for keys in (f"ca-file={ca.file}", f'cafilecontents="{inline}"', "tls-insecure=true"):
            assert await log_in(keys) == project.id

        tls.verify_mode = ssl.CERT_REQUIRED
        assert (await failure(log_in(f"ca-file={ca.file}"))).meaning is Meaning.UNAVAILABLE
        tunnels, client = [], ca.issue("client")
        async with relay(port, tunnels=tunnels) as proxy:
            monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy}")
            assert await log_in(f"ca-file={ca.file}\ncert-file={client}\nkey-file={client}") == project.id
        assert tunnels == [f"127.0.0.1:{port}"]
