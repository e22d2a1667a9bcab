# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Stand-ins for the two things that Octavia's flows need a machine for: booting one, and talking to it."""

import threading
from typing import Any

from octavia.amphorae.drivers.noop_driver import driver as noop_amphora
from octavia.common import clients
from octavia.compute.drivers.noop_driver import driver as noop_compute
from octavia.network import data_models


class ThreadState(threading.local):
    doomed = False  # the operation in this thread has been told to fail


thread = ThreadState()


def fail_if_doomed() -> None:
    if thread.doomed:
        raise RuntimeError("the sandbox was asked to fail this operation")


def _neutron() -> Any:
    return clients.NeutronAuth.get_neutron_client().network


class ComputeDriver(noop_compute.NoopComputeDriver):
    """Boots nothing, but attaches and detaches ports in Neutron as Nova does."""

    def build(self, *arguments: Any, **options: Any) -> Any:
        fail_if_doomed()
        return super().build(*arguments, **options)

    def delete(self, compute_id: str) -> None:
        fail_if_doomed()
        for port in list(_neutron().ports(device_id=compute_id)):
            self.detach_port(compute_id, port.id)

    def attach_network_or_port(
        self, compute_id: str, network_id: str = "", ip_address: str = "", port_id: str = ""
    ) -> Any:
        port = _neutron().update_port(port_id, device_id=compute_id)
        interface = data_models.Interface(port_id=port.id, fixed_ips=port.fixed_ips)
        interface.net_id = port.network_id  # Nova's name for it
        return interface

    def detach_port(self, compute_id: str, port_id: str) -> None:
        _neutron().update_port(port_id, device_id="")


class AmphoraDriver(noop_amphora.NoopAmphoraLoadBalancerDriver):
    """Accepts every configuration that the worker pushes, unless told to fail."""

    def update(self, loadbalancer: Any) -> None:
        fail_if_doomed()

    def delete(self, listener: Any) -> None:
        fail_if_doomed()

    def update_amphora_listeners(self, loadbalancer: Any, amphora: Any, timeout_dict: Any = None) -> None:
        fail_if_doomed()
