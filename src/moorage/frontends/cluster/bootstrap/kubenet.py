"""A Node's side of `--networking kubenet`: a bridge for its Pods. The cloud controller routes between Nodes."""

import json

from moorage.frontends.cluster.settings.spec import Spec

TEMPLATE = "/etc/containerd/kubenet.template"


def template(spec: Spec) -> str:
    """Returns the CNI's settings. The bootstrap script fills in the MTU, and containerd the Node's range."""
    ranges = (
        ["{{index .PodCIDRRanges 0}}", "{{index .PodCIDRRanges 1}}"]
        if spec.network.ipv6_cidr
        else ["{{.PodCIDR}}"]
    )
    addresses = {
        "type": "host-local",
        "ranges": [[{"subnet": each}] for each in ranges],
        "dataDir": "/run/cni/networks",  # no Pod outlives a reboot, so no lease may
    }
    bridge = {
        "type": "bridge",
        "bridge": "cbr0",
        "mtu": "@MTU@",
        "isDefaultGateway": True,
        "hairpinMode": True,
        "ipMasq": False,  # it would hide a Pod's address from Pods on other Nodes too
        "ipam": addresses,
    }
    plugins = [bridge, {"type": "portmap", "capabilities": {"portMappings": True}}]
    return json.dumps({"cniVersion": "0.4.0", "name": "kubenet", "plugins": plugins}, indent=1) + "\n"


def firewall(spec: Spec, *, control_plane: bool) -> list[tuple[str, str]]:
    """Returns iptables rules, each with its table."""
    rules = []
    for pods, servers in zip(spec.network.pod_ranges, spec.network.server_ranges, strict=True):
        rules.append(("nat", f"POSTROUTING -s {pods} ! -d {pods} -j MASQUERADE"))
        if control_plane:
            # No security group sees a Pod call its own Node, and to another it has its Node's address.
            rules.append(("raw", f"PREROUTING -s {pods} -d {servers} -p tcp --dport 2379:2381 -j DROP"))
    return rules
