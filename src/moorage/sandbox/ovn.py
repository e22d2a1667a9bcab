"""Open vSwitch and OVN, as one chassis on the userspace datapath, which needs no kernel module.

They listen on their usual ports, since the sandbox's network namespace has no other user.
"""

import shlex
import subprocess
from pathlib import Path

from moorage.sandbox import cache, debian
from moorage.sandbox.folder import Folder
from moorage.sandbox.layout import (
    CLOUD_ADDRESS,
    HOST,
    IPV6_GATEWAY,
    IPV6_OUTSIDE_ADDRESSES,
    MTU,
    OUTSIDE_ADDRESSES,
    PHYSICAL_NETWORK,
    STATE,
)
from moorage.support.errors import UserError

TOOLS = "tools"  # the state folder's folder of Debian's programs

_PROGRAMS = (
    "usr/bin/ip",
    "usr/bin/ovn-controller",
    "usr/bin/ovn-nbctl",
    "usr/bin/ovn-northd",
    "usr/bin/ovn-sbctl",
    "usr/bin/ovs-vsctl",
    "usr/bin/ovsdb-client",
    "usr/bin/ovsdb-tool",
    "usr/lib/openvswitch-switch/ovs-vswitchd",
    "usr/sbin/ethtool",
    "usr/sbin/haproxy",
    "usr/sbin/mke2fs",
    "usr/sbin/nft",
    "usr/sbin/ovsdb-server",
)
_DATABASES = {
    "ovs-database": ("openvswitch/vswitch.ovsschema", "punix:db.sock"),
    "ovn-northbound": ("ovn/ovn-nb.ovsschema", "ptcp:6641:127.0.0.1"),
    "ovn-southbound": ("ovn/ovn-sb.ovsschema", "ptcp:6642:127.0.0.1"),
}
_NORTHBOUND, _SOUTHBOUND = "tcp:127.0.0.1:6641", "tcp:127.0.0.1:6642"
_CHASSIS = {
    "system-id": HOST,
    "hostname": HOST,
    "ovn-remote": _SOUTHBOUND,
    "ovn-encap-type": "geneve",  # never used, with one chassis
    "ovn-encap-ip": "127.0.0.1",
    "ovn-bridge-datapath-type": "netdev",
    "ovn-bridge-mappings": f"{PHYSICAL_NETWORK}:br-ex",
    "ovn-cms-options": "enable-chassis-as-gw",
}
PROCESSES = (*_DATABASES, "ovs-vswitchd", "ovn-northd", "ovn-controller")


def software(progress: cache.Progress) -> Path:
    """Returns the cached tree of Debian's network programs."""
    return debian.extracted("network", *debian.pinned("network"), progress)


def start(folder: Folder, root: Path) -> None:
    """Starts Open vSwitch and OVN in this thread's network, and gives the cloud its address on the external bridge."""
    _write_launchers(folder.path / TOOLS, root)
    (folder.path / "ovn").mkdir()

    def run(program: str, *arguments: str | Path) -> None:
        command = [folder.path / TOOLS / program, *arguments]
        result = subprocess.run(command, cwd=folder.path, capture_output=True, text=True)
        if result.returncode:
            raise UserError(f"cannot set up the sandbox's network: {program}: {result.stderr.strip()}")

    def spawn(program: str, *arguments: str) -> None:
        folder.spawn(program, [folder.path / TOOLS / program, *arguments], {})

    run("ip", "link", "set", "lo", "up")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("0")  # a new namespace copies the host's setting
    for name, (schema, remote) in _DATABASES.items():
        run("ovsdb-tool", "create", f"ovn/{name}.db", root / "usr/share" / schema)
        folder.spawn(name, [folder.path / TOOLS / "ovsdb-server", f"ovn/{name}.db", f"--remote={remote}"], {})
    vsctl = ("ovs-vsctl", "--retry", "--timeout=120")
    chassis = (f"external_ids:{key}={value}" for key, value in _CHASSIS.items())
    run(*vsctl, "--no-wait", "init", "--", "set", "Open_vSwitch", ".", *chassis)
    # Packets go before the APIs, with which it shares a control group.
    urgent = ["/usr/bin/nice", "--adjustment=-10"]
    folder.spawn("ovs-vswitchd", [*urgent, folder.path / TOOLS / "ovs-vswitchd", "--disable-system"], {})
    spawn("ovn-northd", f"--ovnnb-db={_NORTHBOUND}", f"--ovnsb-db={_SOUTHBOUND}")
    # Neutron's maintenance worker would set this. Without it, a load balancer's port answers ARP for its address.
    run("ovn-nbctl", "--timeout=120", "set", "NB_Global", ".", "options:ignore_lsp_down=false")
    # ovn-controller crashes if it finds the southbound database empty.
    run("ovn-nbctl", "--timeout=120", "--wait=sb", "sync")
    spawn("ovn-controller")

    userspace = ("set", "Bridge", "br-ex", "datapath_type=netdev")
    run(*vsctl, "add-br", "br-ex", "--", *userspace, "--", "set", "Interface", "br-ex", f"mtu_request={MTU}")
    run(*vsctl, "wait-until", "Bridge", "br-int")
    run("ip", "address", "add", f"{CLOUD_ADDRESS}/16", "dev", "br-ex")
    run("ip", "link", "set", "br-ex", "up")
    for address in OUTSIDE_ADDRESSES:
        run("ip", "address", "add", f"{address}/32", "dev", "lo")
    run("ip", "address", "add", f"{IPV6_GATEWAY}/64", "dev", "br-ex", "nodad")
    for address in IPV6_OUTSIDE_ADDRESSES:
        run("ip", "address", "add", f"{address}/128", "dev", "lo")


def _write_launchers(tools: Path, root: Path) -> None:
    """Writes a script for each program that runs it on Debian's own loader and libraries, whatever the host has."""
    tools.mkdir()
    loader = next(root.glob("usr/lib/*/ld-linux-*"))
    settings = {
        **{f"{name}_RUNDIR": f"{STATE}/ovn" for name in ("OVS", "OVN")},
        **{f"{name}_SYSCONFDIR": f"{STATE}/ovn" for name in ("OVS", "OVN")},
        "OVN_NB_DB": _NORTHBOUND,
        "OVN_SB_DB": _SOUTHBOUND,
    }
    exports = " ".join(f"{name}={value}" for name, value in settings.items())
    for program in _PROGRAMS:
        command = shlex.join(map(str, [loader, "--library-path", loader.parent, root / program]))
        launcher = tools / Path(program).name
        launcher.write_text(f'#!/bin/sh\nexport {exports}\nexec {command} "$@"\n')
        launcher.chmod(0o755)
