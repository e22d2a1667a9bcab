"""The programs that run on a control plane after its bootstrap: certificate renewal, and a restore's receiver."""

import hashlib
import http.client
import ssl
import subprocess
import sys
import time

import pytest
import yaml

from moorage.frontends.cluster.bootstrap import receiver, userdata
from moorage.frontends.cluster.settings.spec import ControlPlaneSettings, Spec
from moorage.frontends.cluster.state import pki
from moorage.sandbox import install
from moorage.support import pem
from tests.harness.cluster import tools
from tests.harness.cluster.guests import files_in
from tests.harness.cluster.script import boot
from tests.harness.e2e import eventually
from tests.harness.takeover import free_port


@pytest.mark.sandbox
def test_real_kubeadm_renews_the_certificates_when_they_are_due_and_only_then(tmp_path):
    spec = Spec(name="a", control_plane=ControlPlaneSettings(certificate_lifetime="1h"))
    node = boot(
        spec=spec, group="control-plane", runs_init=True, address="192.0.2.2", keys=pki.Keys.new(time.time())
    )
    for name, text in files_in(userdata.for_node(node, "")).items():
        (path := tmp_path / name.replace("pki/", "etc/kubernetes/pki/").lstrip("/")).parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_text(text)
    kubeadm = [*tools.chroot_rights(), str(install.program("kubeadm")), f"--rootfs={tmp_path}"]
    for phase in ("certs", "kubeconfig", "control-plane"):
        tools.run(*kubeadm, "init", "phase", phase, "all", "--config=/kubeadm.yaml", env=tools.BARE)

    def check(minutes_later):
        """Returns the certificate, the manifests' annotations, and what the Node is told."""
        now, kubectl = int(time.time()) + 60 * minutes_later, install.program("kubectl")
        script = f"""
            source ./certificates.sh; kubernetes=etc/kubernetes
            kubeadm() {{ {" ".join(kubeadm)} "$@" >&2; }}
            kubectl() {{ if [[ $1 == annotate ]]; then {kubectl} "$@"; else echo "${{@: -1}}" >told; fi; }}
            date() {{ if [[ $* == +%s ]]; then echo {now}; else command date "$@"; fi; }}
            main"""
        tools.run("bash", "-c", script, cwd=tmp_path, env=tools.BARE)
        manifests = [
            yaml.safe_load(path.read_text()) for path in (tmp_path / "etc/kubernetes/manifests").iterdir()
        ]
        restarted = ["moorage/renewed" in each["metadata"].get("annotations", ()) for each in manifests]
        return (tmp_path / "etc/kubernetes/pki/etcd/peer.crt").read_text(), restarted

    first, restarted = check(29)
    assert restarted == [False] * 3
    renewed, restarted = check(40)
    assert renewed != first and restarted == [True] * 3
    end = pki.expiry(pki.Pair(renewed, ""))
    assert abs(end - time.time() - 3600) < 300
    assert (
        (tmp_path / "told")
        .read_text()
        .startswith(time.strftime("moorage/certificates-expire=%Y-%m-%dT%H", time.gmtime(end)))
    )
    (tmp_path / "renewing").touch()  # as after a power cut
    assert check(0)[0] != renewed


@pytest.mark.sockets
def test_the_receiver_takes_only_the_expected_file_from_an_administrator(tmp_path):
    ca, data, port = pki.Keys.new(time.time()).ca, b"snapshot" * 300_000, free_port()
    identity, user = pki.api_server(ca, ["127.0.0.1"], time.time()), pki.administrator(ca, time.time(), 600)
    (tmp_path / "identity").write_text(identity.public + identity.private)
    (tmp_path / "ca").write_text(ca.public)

    def status(method, path, body=None, login=True):
        tls = ssl.create_default_context(cadata=ca.public)
        if login:
            pem.load_pair(tls, user.public.encode(), user.private.encode())
        connection = http.client.HTTPSConnection("127.0.0.1", port, context=tls, timeout=60)
        try:
            connection.request(method, path, body)
            return connection.getresponse().status
        except OSError:
            return None  # it has hung up on a body that it does not want
        finally:
            connection.close()

    expected = (hashlib.sha256(data).hexdigest(), str(len(data)), "./etcd.db.gz")
    command = [
        sys.executable,
        "-I",
        "-S",
        receiver.__file__,
        "127.0.0.1",
        str(port),
        "identity",
        "ca",
        *expected,
    ]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            eventually(lambda: status("GET", "/readyz", login=False) == 200, "the receiver")
            assert status("GET", "/api/v1/pods") == 503
            assert status("PUT", receiver.PATH, data, login=False) in (503, None)
            assert status("PUT", receiver.PATH, data[::-1]) == 400
            assert not (tmp_path / "etcd.db.gz").exists()
            assert (status("PUT", receiver.PATH, data), process.wait(60)) == (200, 0)
        finally:
            process.kill()
    assert (tmp_path / "etcd.db.gz").read_bytes() == data
