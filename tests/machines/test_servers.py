"""Nova's servers as machines, and what `moorage cluster` says of one that cannot become a Node."""

import pytest

from moorage.sandbox import mirror
from moorage.sandbox.bootstrap import GUEST_IMAGE
from moorage.sandbox.layout import CLOUD_ADDRESS
from tests.harness.e2e import eventually
from tests.harness.machines import publishing
from tests.harness.machines.cluster import KOPS_FLAGS, answer, connects, mirror_flags
from tests.harness.machines.servers import boot

pytestmark = pytest.mark.machines

# At each boot it adds a line to a file on its disk, and serves that.
USER_DATA = """\
#cloud-config
bootcmd:
- mkdir -p /srv/www && echo booted >>/srv/www/index.html
- systemd-run --no-block python3 -m http.server 80 --directory /srv/www
runcmd:
- echo "this is $(hostname)"
"""


def test_a_server_boots_from_its_user_data_and_stops_starts_reboots_and_goes(sandbox, project):
    nova, neutron = project.api.nova, project.api.neutron
    id, address = boot(project, "web", USER_DATA)

    def act(action, arguments=None):
        return nova.post(f"/servers/{id}/action", {action: arguments})

    def await_status(status):
        def state():
            server = nova.get(f"/servers/{id}")["server"]
            return server["status"], server["OS-EXT-STS:task_state"]

        eventually(lambda: state() == (status, None), status)

    def await_boots(count):
        await_status("ACTIVE")
        eventually(lambda: answer(address) == "\n".join(["booted"] * count), f"boot {count}")

    await_status("ACTIVE")
    eventually(lambda: "this is web" in act("os-getConsoleOutput", {})["output"], "the console log")
    assert not connects(address, 80)
    [group] = neutron.get("/security-groups", project_id=project.id)["security_groups"]
    rule = {"security_group_id": group["id"], "direction": "ingress", "protocol": "tcp"}
    neutron.post("/security-group-rules", {"security_group_rule": rule})
    await_boots(1)

    act("os-stop")
    await_status("SHUTOFF")
    assert "Powering off" in act("os-getConsoleOutput", {"length": 30})["output"]
    assert answer(address) is None
    act("os-start")
    await_boots(2)
    act("reboot", {"type": "SOFT"})
    await_boots(3)

    sandbox.cut_power(id)
    eventually(lambda: not connects(address, 80), "the dead machine to be silent")
    act("reboot", {"type": "HARD"})
    await_boots(4)

    nova.delete(f"/servers/{id}")
    eventually(lambda: nova.request("GET", f"/servers/{id}").status == 404, "the server to go")
    assert answer(address) is None
    assert not (sandbox.path / "servers" / id).exists()


def test_create_fails_with_the_cause_from_the_console_if_a_download_is_damaged(
    sandbox, new_cluster, tmp_path
):
    for name, text in {"kubeadm": "half a file", "kubeadm.sha256": "0" * 64}.items():
        (tmp_path / name).write_text(text)
        publishing.publish_file(sandbox.path, f"damaged/v1.34.3/bin/linux/amd64/{name}", tmp_path / name)
    damaged = {"--kubernetes-releases": f"{mirror.url(sandbox.path, CLOUD_ADDRESS)}/damaged"}
    cluster = new_cluster("damaged.test")

    process = cluster.attempt("create", *KOPS_FLAGS, *mirror_flags(sandbox, damaged), "--node-count", "0")

    assert process.returncode == 1
    assert "control-plane-1-damaged-test has failed to become a Node" in process.stderr
    assert "computed checksum did NOT match" in process.stderr
    cluster.run("delete", "--yes")
    assert cluster.project.leftovers() == []


def test_a_command_in_the_sandbox_reaches_its_cloud_and_has_no_way_out(sandbox, moorage):
    script = "openstack image list -f value -c Name; tail -n +2 /proc/net/route | cut -f 1,2; exit 7"
    process = moorage("sandbox", "run", "--dir", sandbox.path, "--", "sh", "-c", script)
    assert process.wait() == 7, process.output
    # Its one route is 198.18.0.0/16, to the external network.
    assert sorted(process.stdout.splitlines()) == ["blank", "br-ex\t000012C6", GUEST_IMAGE]
