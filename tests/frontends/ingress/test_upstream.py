"""Taking over from octavia-ingress-controller itself, whose binary MOORAGE_UPSTREAM_INGRESS names."""

import contextlib
import os
import subprocess

import pytest

from tests.harness.ingress.manifests import OLD_CLASS, PUBLIC, ingress, pair
from tests.harness.ingress.site import trusting, watching

PROGRAM = os.environ.get("MOORAGE_UPSTREAM_INGRESS")
UPSTREAM = "openstack-ingress-controller"
HOST = "shop.example"
ROUTES = [(HOST, "/api", "Prefix", "api:tcp-80"), (HOST, "/api/admin", "Prefix", "admin")]

pytestmark = [
    pytest.mark.sandbox,
    pytest.mark.timeout(1500),
    pytest.mark.skipif(not PROGRAM, reason="MOORAGE_UPSTREAM_INGRESS is not set"),
]


@contextlib.contextmanager
def upstream(file):
    """It listens nowhere, and speaks only to what its file names."""
    with file.with_suffix(".log").open("w+") as log:
        process = subprocess.Popen([PROGRAM, f"--config={file}"], env={}, stdout=log, stderr=log)
        try:
            yield
        finally:
            process.kill()
            process.wait()
            log.seek(0)
            print(log.read()[-10_000:])


def test_its_load_balancer_is_taken_over_under_traffic_once_it_has_stopped(site, project, tmp_path):
    old, new = pair(HOST, 1, "rsa"), pair(HOST, 2)
    client, file = trusting(old, new), site.write_upstream_file(tmp_path / "ingress.yaml")
    site.add_services("shop", "api", "admin")
    site.apply(old.secret())
    site.apply(ingress("web", ROUTES, default="shop", tls=["tls"], annotations=OLD_CLASS | PUBLIC))

    def look():
        return [site.reached(address, path, HOST, client) for path in ("/", "/api/x", "/api/admin", "/apix")]

    def inherited():
        pools = {each["id"] for each in site.listed("pools")}
        return pools | {each.split()[1] for each in project.leftovers() if not each.startswith("secret")}

    with upstream(file):
        site.await_event("web", "Created", source=UPSTREAM)
        address, made = site.address("web"), inherited()
        assert look() == ["shop", "api", "api", "api"]
        site.apply(new.secret())  # which it never notices

        project.forget_calls()
        plan = site.run("plan", f"--config={file}")
        assert (plan.wait(), project.writes()) == (2, [])
        said = " ".join(plan.stdout.split())
        assert f"{HOST}/api/admin goes to admin:80, not api:tcp-80" in said
        assert f"{HOST}/apix goes to shop:80, not api:tcp-80" in said

        controller = site.run("controller", f"--config={file}")
        site.await_event("web", "Failed", "OtherController")
        site.await_event("web", "Updated", "Ingress default/web", source=UPSTREAM)
        assert controller.stop() == 0
        assert site.listed("loadbalancers")[0]["tags"] == [] and inherited() == made
    project.settle()

    with watching(look) as met, site.updating("web"):
        controller = site.run("controller", f"--config={file}")
    assert (site.address("web"), inherited()) == (address, made)
    assert met[-1] == ["shop", "api", "admin", "shop"]
    assert all(set(answers) == {answers[0], answers[-1]} for answers in zip(*met, strict=True))
    assert site.visit(address, "/", HOST, client).certificate == new.der
    assert project.cycles() == 2 + 5 * len(ROUTES)  # the mark and the listener, then the policies

    site.delete("web")
    assert project.leftovers() == []
