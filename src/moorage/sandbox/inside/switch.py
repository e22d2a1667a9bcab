"""Connects a server or an amphora to OVN's bridge, as a hypervisor does."""

import os
import subprocess
from dataclasses import dataclass

from . import namespaces


def run(*command: str) -> None:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{' '.join(command)} failed: {result.stderr}")


@dataclass(frozen=True)
class VirtualPort:
    id: str
    mac: str
    mtu: int

    @property
    def link(self) -> str:
        """The name of its end on the bridge."""
        return f"tap{self.id[:11]}"


class NetworkNamespace:
    """The network namespace of one machine, with a veth pair for each of its Neutron ports."""

    def __init__(self) -> None:
        self.namespace = namespaces.new_network()
        self._ports: dict[str, VirtualPort] = {}  # by the name of the interface
        self.run("ip", "link", "set", "lo", "up")

    def run(self, *command: str) -> None:
        with namespaces.entered(self.namespace):
            run(*command)

    def interface(self, mac: str) -> str:
        return next(name for name, port in self._ports.items() if port.mac == mac)

    def plug(self, port: VirtualPort) -> None:
        name = next(name for number in range(256) if (name := f"eth{number}") not in self._ports)
        there = f"/proc/{os.getpid()}/fd/{self.namespace.fileno()}"
        peer = ("peer", "name", name, "address", port.mac, "mtu", str(port.mtu), "netns", there)
        run("ip", "link", "add", port.link, "mtu", str(port.mtu), "type", "veth", *peer)
        self._ports[name] = port
        # The userspace datapath does not complete checksums, and only it may speak on the bridge's end.
        self.run("ethtool", "--offload", name, "tx", "off")
        run("ip", "link", "set", port.link, "arp", "off", "addrgenmode", "none", "up")
        identity = (f"external_ids:iface-id={port.id}", f"external_ids:attached-mac={port.mac}")
        run("ovs-vsctl", "add-port", "br-int", port.link, "--", "set", "Interface", port.link, *identity)

    def unplug(self, port_id: str) -> None:
        for name, port in list(self._ports.items()):
            if port.id == port_id:
                run("ovs-vsctl", "--if-exists", "del-port", port.link)
                run("ip", "link", "delete", port.link)
                del self._ports[name]

    def close(self) -> None:
        for port in list(self._ports.values()):
            self.unplug(port.id)
        self.namespace.close()
