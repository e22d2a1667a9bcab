import base64
import contextlib
import json
import os
import ssl

import pytest
import yaml
from aiohttp import web
from cryptography import x509

from moorage.clients.kube import connect as module
from moorage.clients.kube.api import Api
from moorage.clients.kube.connect import connect
from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.objects import NODES
from moorage.support.clock import Clock
from moorage.support.errors import UserError
from tests.harness.openstack.certificates import self_signed_pair

pytestmark = pytest.mark.sockets


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith("KUBE") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(module, "SERVICE_ACCOUNT", tmp_path)
    (tmp_path / "ca.crt").write_bytes(self_signed_pair())


@contextlib.asynccontextmanager
async def api_server(folder, client_certificates="", secure=True, refused=lambda certificate: False):
    """Its port, and the requests that it got. Its certificate is for localhost, and it refuses "old"."""
    requests = []

    async def answer(request):
        requests.append(request)
        certificate = secure and request.get_extra_info("ssl_object").getpeercert(binary_form=True)
        if request.headers.get("Authorization") == "Bearer old" or refused(certificate):
            return web.Response(status=401)
        return web.json_response({"metadata": {"resourceVersion": "1"}, "items": []})

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "ca.crt")
    if client_certificates:
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_verify_locations(folder / client_certificates)
    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls if secure else None).start()
    try:
        yield runner.addresses[0][1], requests
    finally:
        await runner.cleanup()


def kubeconfig(port=1, user=None, **cluster):
    usual = {"certificate-authority": "ca.crt", "tls-server-name": "localhost"}
    cluster = {"server": f"https://127.0.0.1:{port}"} | (cluster or usual)
    return {
        "current-context": "main",
        "contexts": [{"name": "main", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user or {"token": "hunter2"}}],
    }


def saved(path, document):
    path.write_text(document if isinstance(document, str) else yaml.safe_dump(document))
    return str(path)


async def call(path, between=lambda: None, times=1):
    connection = await connect(path, Clock())
    try:
        for _ in range(times):
            between()
            await Api(connection, Clock()).list(NODES)
    finally:
        await connection.transport.close()


def tokens(requests):
    return [each.headers["Authorization"].removeprefix("Bearer ") for each in requests]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_kubeconfig_works_however_it_was_saved_with_paths_relative_to_itself(tmp_path, encoding):
    async with api_server(tmp_path) as (port, requests):
        (tmp_path / "t").write_text("hunter2\n")
        text = yaml.safe_dump(kubeconfig(port, {"tokenFile": "t"})).replace("\n", "\r\n")
        (tmp_path / "config").write_bytes(text.encode(encoding))
        await call(str(tmp_path / "config"))
    assert tokens(requests) == ["hunter2"]


async def test_the_first_file_of_several_to_define_a_thing_wins(tmp_path, monkeypatch):
    async with api_server(tmp_path) as (port, requests):
        first = {"current-context": "main", "users": [{"name": "u", "user": {"token": "first"}}]}
        second = kubeconfig(port) | {"current-context": "other"}
        paths = [str(tmp_path / "absent"), saved(tmp_path / "a", first), saved(tmp_path / "b", second)]
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(paths))
        await call(None)
    assert tokens(requests) == ["first"]


async def test_the_servers_certificate_is_checked_unless_the_kubeconfig_says_not_to(tmp_path):
    async with api_server(tmp_path) as (port, requests):
        for cluster in ({"tls-server-name": "localhost"}, {"certificate-authority": "ca.crt"}):
            with pytest.raises(KubeError, match="CERTIFICATE_VERIFY_FAILED"):
                await call(saved(tmp_path / "config", kubeconfig(port, **cluster)))
        await call(saved(tmp_path / "config", kubeconfig(port, **{"insecure-skip-tls-verify": True})))
    assert len(requests) == 1


async def test_a_client_certificate_is_presented(tmp_path):
    pair = base64.b64encode((tmp_path / "ca.crt").read_bytes()).decode()
    user = {"client-certificate-data": pair, "client-key-data": pair}
    async with api_server(tmp_path, client_certificates="ca.crt") as (port, requests):
        await call(saved(tmp_path / "config", kubeconfig(port, user)))
    assert "Authorization" not in requests[0].headers


async def test_a_renewed_client_certificate_is_presented_although_a_connection_is_open(tmp_path, monkeypatch):
    old, attribute = self_signed_pair(), x509.NameAttribute
    # Of two trusted certificates with one name, OpenSSL tries only the first.
    monkeypatch.setattr(x509, "NameAttribute", lambda oid, name: attribute(oid, "renewed"))
    new, seen = self_signed_pair(), []
    (tmp_path / "both.pem").write_bytes(old + new)
    (tmp_path / "me.pem").write_bytes(old)
    user = {"client-certificate": "me.pem", "client-key": "me.pem"}

    def expired(certificate):
        seen.append(certificate)
        (tmp_path / "me.pem").write_bytes(new)
        return certificate == seen[0]

    async with api_server(tmp_path, client_certificates="both.pem", refused=expired) as (port, requests):
        await call(saved(tmp_path / "config", kubeconfig(port, user)))
    assert len(requests) == len(set(seen)) == 2


async def test_after_use_context_another_clusters_token_is_not_sent_to_ours(tmp_path):
    async with api_server(tmp_path) as (port, requests):
        later = kubeconfig(port, {"token": "new"}) | {"current-context": "other"}
        later["contexts"].append({"name": "other", "context": {"cluster": "c", "user": "other"}})
        later["users"].append({"name": "other", "user": {"token": "hunter2"}})
        path = saved(tmp_path / "config", kubeconfig(port, {"token": "old"}))
        await call(path, lambda: saved(tmp_path / "config", later))
    assert tokens(requests) == ["old", "new"]


async def test_a_kubeconfig_may_be_a_pipe(tmp_path):
    async with api_server(tmp_path) as (port, requests):
        reading, writing = os.pipe()
        with os.fdopen(reading), os.fdopen(writing, "w") as pipe:
            json.dump(kubeconfig(port, **{"insecure-skip-tls-verify": True}), pipe)
            pipe.close()
            await call(f"/dev/fd/{reading}")
    assert tokens(requests) == ["hunter2"]


@pytest.mark.parametrize("path", ["~no-such-user/config", "x" * 300], ids=["home", "unreadable"])
async def test_a_path_that_cannot_be_looked_at_gets_a_message(path):
    with pytest.raises(UserError, match=path):
        await connect(path, Clock())


@pytest.mark.parametrize("proxy", ["socks5://me:hunter2@127.0.0.1:1", "http://", "127.0.0.1:x"])
async def test_a_proxy_that_cannot_be_used_is_named_as_the_cause(tmp_path, proxy):
    with pytest.raises(KubeError, match="the proxy must be") as caught:
        await call(saved(tmp_path / "config", kubeconfig(**{"proxy-url": proxy})))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("scheme", ["http://", ""])
async def test_the_kubeconfigs_proxy_is_used(tmp_path, scheme):
    async with api_server(tmp_path, secure=False) as (port, requests):
        cluster = {"server": "http://127.0.0.1:1/prefix/", "proxy-url": f"{scheme}127.0.0.1:{port}"}
        await call(saved(tmp_path / "config", kubeconfig(**cluster)))
    assert requests[0].raw_path.startswith("http://127.0.0.1:1/prefix/api/v1/nodes")


def test_networks_in_no_proxy_are_reached_directly(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid")
    monkeypatch.setenv("NO_PROXY", ".internal, 10.96.0.0/12")
    for host in ("10.96.0.1", "api.internal:6443", "127.0.0.1:6443", "[::1]"):
        assert module._proxy(f"https://{host}") is None
    assert module._proxy("https://192.0.2.1") == "http://proxy.invalid"


@pytest.mark.parametrize(
    ("expiry", "sent"), [("2101-01-01T00:00:00Z", "old t1 t1"), ("2001-01-01T00:00:00Z", "t1 t2")]
)
async def test_an_exec_plugin_runs_again_when_its_token_is_refused_or_expires(tmp_path, expiry, sent):
    version = "client.authentication.k8s.io/v1"
    status = {"token": "$token", "expirationTimestamp": expiry}
    reply = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    (tmp_path / "runs").touch()
    script = f'n=$(wc -l < "$RUNS"); echo >> "$RUNS"; token=t$n; [ $n = 0 ] && token=old\ncat <<E\n{reply}\nE'
    (tmp_path / "login").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "login").chmod(0o700)
    plugin = {
        "apiVersion": version,
        "command": "./login",
        "env": [{"name": "RUNS", "value": f"{tmp_path}/runs"}],
    }
    async with api_server(tmp_path) as (port, requests):
        await call(saved(tmp_path / "config", kubeconfig(port, {"exec": plugin})), times=2)
    assert tokens(requests) == sent.split()


async def test_in_a_pod_the_rotated_token_is_picked_up(tmp_path, monkeypatch):
    async with api_server(tmp_path) as (port, requests):
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "localhost")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(port))
        with pytest.raises(UserError, match="automountServiceAccountToken"):
            await call(None)
        (tmp_path / "token").write_text("old\n")
        await call(None, lambda: (tmp_path / "token").write_text("new\n"))
    assert tokens(requests) == ["old", "new"]


async def test_in_a_pod_the_rotated_authority_is_picked_up(tmp_path, monkeypatch):
    async with api_server(tmp_path) as (port, requests):
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "localhost")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(port))
        monkeypatch.setattr(module, "REREAD_SECONDS", 0)
        (tmp_path / "token").write_text("hunter2")
        new = (tmp_path / "ca.crt").read_bytes()
        (tmp_path / "ca.crt").write_bytes(self_signed_pair())
        await call(None, lambda: (tmp_path / "ca.crt").write_bytes(new))
    assert len(requests) == 1


async def test_a_kubeconfigs_new_authority_is_picked_up_unless_it_is_another_clusters(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "REREAD_SECONDS", 0)
    async with api_server(tmp_path) as (port, requests):
        path, ca = saved(tmp_path / "config", kubeconfig(port)), tmp_path / "ca.crt"
        right = ca.read_bytes()
        ca.write_bytes(self_signed_pair())
        await call(path, lambda: ca.write_bytes(right))

        def overwrite():
            ca.write_bytes(self_signed_pair())
            saved(tmp_path / "config", kubeconfig(1))

        await call(path, overwrite)
    assert len(requests) == 2


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (None, "there is no kubeconfig at"),
        ("", "has no current-context"),
        ("hunter2", "is not a kubeconfig"),
        ('users:\n- user:\n    token: "hunter2\n', "line 4: this is not valid YAML"),
        ("token: !!int hunter2", "not valid YAML"),
        (kubeconfig() | {"current-context": "other"}, "defines no context 'other'"),
        (kubeconfig() | {"users": ["hunter2"]}, "Expected `object`, got `str`"),
        (kubeconfig() | {"users": []}, "defines no user 'u'"),
        (kubeconfig(server="https://me:hunter2@127.0.0.1"), "must be a URL"),
        (kubeconfig(server="https://127.0.0.1:x"), "must be a URL"),
        (kubeconfig(**{"certificate-authority": "absent.crt"}), "absent.crt"),
        (kubeconfig(**{"certificate-authority-data": "AAAA"}), "not a PEM certificate"),
        (kubeconfig(user={"token": "hunter2\x01"}), "unprintable"),
        (
            kubeconfig(user={"exec": {"apiVersion": "v1", "command": "./absent"}}),
            "cannot run .*: No such file",
        ),
        (kubeconfig(user={"exec": {"apiVersion": "v1", "command": "false"}}), "exit code 1"),
        (kubeconfig(user={"exec": {"apiVersion": "v1", "command": "true"}}), "did not print"),
        (kubeconfig(user={"client-certificate": "ca.crt", "client-key-data": "hunter2"}), "not base64"),
        (kubeconfig(user={"client-certificate-data": "AAAA"}), "not a PEM pair"),
        (kubeconfig(user={"token": "hunter2", "as": "viewer"}), "impersonates"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_kubeconfig_gets_a_message_that_holds_no_secret(tmp_path, document, message):
    if document is not None:
        saved(tmp_path / "config", document)
    with pytest.raises(UserError, match=message) as caught:
        await connect(str(tmp_path / "config"), Clock())
    assert "hunter2" not in str(caught.value)
