"""`--networking kubenet`: the Node's files, and the cluster's own route controller beside the commands."""

import ipaddress
import json
import re
import shutil
import subprocess
import tomllib

import pytest
from msgspec.structs import replace

from moorage.frontends.cluster.bootstrap import kubenet, userdata
from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.settings.spec import DownloadSettings, NetworkSettings, Spec
from moorage.support.config import load
from tests.fakes.kube import node
from tests.harness.cluster.guests import files_in
from tests.harness.cluster.script import bash, boot
from tests.harness.cluster.site import NAME, running
from tests.harness.world import World

PODS = "10.64.0.0/16"
SPEC = Spec(name="a", network=NetworkSettings(networking="kubenet", pod_cidr=PODS))


def test_containerd_gets_a_template_with_the_mtu_of_the_servers_link(tmp_path):
    text = userdata.for_node(boot(spec=SPEC), "")
    address = "2: ens3    inet 127.0.0.2/24 brd 127.0.0.255 scope global ens3"
    link = "2: ens3: <BROADCAST,UP> mtu 1442 qdisc fq state UP"
    ip = f'ip() {{ case "$2 $5" in "address 127.0.0.2/32") echo "{address}";; "link ens3") echo "{link}";; esac; }}'
    result = bash(tmp_path, text, f'PATH=/usr/bin:/bin; {ip}; echo "$CNI_TEMPLATE"; kubenet_template')
    path, template = result.stdout.split("\n", 1)
    settings = tomllib.loads(files_in(text)["containerd.toml"])["plugins"]["io.containerd.grpc.v1.cri"]
    assert settings["cni"]["conf_template"] == path
    assert json.loads(template)["plugins"][0]["mtu"] == 1442


def test_a_mirrors_manifest_brings_no_second_pod_network(tmp_path):
    spec = replace(SPEC, downloads=DownloadSettings(networking_manifest="https://mirror.invalid/flannel.yml"))
    result = bash(tmp_path, userdata.for_node(boot(spec=spec), ""), 'echo "[$NETWORKING_MANIFEST]"')
    assert result.stdout == "[]\n"


def test_real_iptables_takes_the_rules_and_a_second_start_of_the_kubelet_adds_none():
    isolated = ["unshare", "--net", "sh", "-ec"]
    if (
        not shutil.which("unshare")
        or subprocess.run([*isolated, "iptables -t nat -S"], capture_output=True).returncode
    ):
        pytest.skip("this needs iptables, and root for a network namespace")
    files = files_in(userdata.for_node(boot(spec=SPEC, group="control-plane"), ""))
    commands = re.findall(r"^ExecStartPre=(.*)", files["/etc/systemd/system/kubelet.service"], re.MULTILINE)
    script = "\n".join(
        [*commands, *commands, "iptables -t nat -S POSTROUTING; iptables -t raw -S PREROUTING"]
    )
    rules = re.findall(r"^-A (.*)", subprocess.check_output([*isolated, script], text=True), re.MULTILINE)
    assert rules[:-1] == [
        f"POSTROUTING -s {PODS} ! -d {PODS} -j MASQUERADE",
        f"PREROUTING -s {PODS} -d 10.0.0.0/16 -p tcp -m tcp --dport 2379:2381 -j DROP",
    ]


def lets_in(site, role, source, port):
    (group,) = [each for each in site.project.rows("security_group") if each["name"] == f"{role}.{NAME}"]
    return any(
        rule["protocol"] in (None, "tcp")
        and (rule["port_range_min"] or 1) <= port <= (rule["port_range_max"] or 65535)
        and ipaddress.ip_address(source) in ipaddress.ip_network(rule["remote_ip_prefix"])
        for rule in site.cloud.rows("security_group_rule", security_group_id=group["id"], direction="ingress")
        if rule["remote_ip_prefix"]
    )


async def test_pods_reach_every_port_but_etcds(tmp_path):
    site = await running(tmp_path, networking="kubenet", pod_cidr=PODS)
    ports = (53, 2379, 2380, 2381, 8080)
    assert [port for port in ports if lets_in(site, "control-plane", "10.64.1.2", port)] == [53, 8080]
    assert all(lets_in(site, "nodes", "10.64.1.2", port) for port in ports)


def test_a_dual_stack_node_has_both_ranges_and_guards_etcd_in_both():
    spec = replace(SPEC, network=replace(SPEC.network, ipv6_cidr="2001:db8::/64"))
    assert len(json.loads(kubenet.template(spec))["plugins"][0]["ipam"]["ranges"]) == 2
    guards = [rule for _, rule in kubenet.firewall(spec, control_plane=True) if "2379" in rule]
    assert [rule.split()[2:5:2] for rule in guards] == [
        [PODS, "10.0.0.0/16"],
        ["fd00:10:244::/48", "2001:db8::/64"],
    ]


async def test_its_controller_makes_routes_that_update_leaves_and_delete_removes(tmp_path):
    site = await running(tmp_path / "state", networking="kubenet", pod_cidr=PODS, node_count=2)
    items = json.loads(files_in(site.user_data("control-plane-1"))["cloud-controller.json"])["items"]
    (tmp_path / "cloud.conf").write_text(items[0]["stringData"]["cloud.conf"])
    config = load(tmp_path / "cloud.conf")
    flags = dict(each.split("=") for each in site.guests.controller()["containers"][0]["args"])
    rules = {
        kind: set(r["verbs"]) for item in items for r in item.get("rules", ()) for kind in r["resources"]
    }
    world = World(
        cloud=site.cloud,
        project=site.project,
        nodes=0,
        rules=rules,
        cluster_id=builder.cluster_id(NAME),
        controllers=tuple(flags["--controllers"].split(",")),
        cluster_cidr=flags["--cluster-cidr"],
    )
    world.config = lambda: config
    (router,) = [row for row in site.project.rows("router") if row["name"] == NAME]

    def routed():
        pairs = {
            pair["ip_address"] for port in site.project.rows("port") for pair in port["allowed_address_pairs"]
        }
        return sorted(route["destination"] for route in router["routes"] if route["destination"] in pairs)

    ranges = [f"10.64.{number}.0/24" for number in range(3)]
    async with world:
        for cidr, (key, server) in zip(ranges, sorted(site.servers().items()), strict=True):
            (port,) = site.cloud.rows("port", device_id=server["id"])
            registered = {"providerID": f"openstack:///{server['id']}", "podCIDRs": [cidr]}
            world.kube.apply(node(site.node_name(key), port["fixed_ips"][0]["ip_address"], **registered))
        await world.until(lambda: routed() == ranges)
        site.cloud.forget()
        await site.update()
        assert site.cloud.writes() == []

        await site.update(node_count=1)
        world.kube.delete("Node", site.node_name("nodes-2"))  # as the command did in the other model
        await world.until(lambda: len(router["routes"]) == 2)
        assert routed() == ranges[:2]

    await site.delete()
    assert site.inventory() == site.before
