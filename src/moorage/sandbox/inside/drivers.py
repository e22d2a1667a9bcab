# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Stand-ins for the two things that Octavia's flows need a machine for: booting one, and talking to it."""

import copy
import functools
import threading
from typing import Any

from octavia.amphorae.drivers.haproxy import rest_api_driver
from octavia.amphorae.drivers.noop_driver import driver as noop_amphora
from octavia.common import clients
from octavia.compute.drivers.noop_driver import driver as noop_compute
from octavia.network import data_models
from oslo_config import cfg

from . import amphorae, switch, udp
from .haproxy import HaproxyInstance, haproxies
from .layout import layout


class OperationState(threading.local):
    must_fail = False  # the operation in this thread has been told to fail


thread = OperationState()


def fail_if_asked() -> None:
    if thread.must_fail:
        raise RuntimeError("the sandbox was asked to fail this operation")


def _neutron() -> Any:
    return clients.NeutronAuth.get_neutron_client().network


class ComputeDriver(noop_compute.NoopComputeDriver):
    """Attaches and detaches ports in Neutron as Nova does. With machines, it connects them to OVN too."""

    def build(self, *arguments: Any, **options: Any) -> Any:
        fail_if_asked()
        compute_id = super().build(*arguments, **options)
        if layout()["machines"]:
            amphorae.networks[compute_id] = switch.NetworkNamespace()
        return compute_id

    def delete(self, compute_id: str) -> None:
        fail_if_asked()
        haproxies().stop(compute_id)
        for port in list(_neutron().ports(device_id=compute_id)):
            self.detach_port(compute_id, port.id)
        if network := amphorae.networks.pop(compute_id, None):
            network.close()

    def attach_network_or_port(
        self, compute_id: str, network_id: str = "", ip_address: str = "", port_id: str = ""
    ) -> Any:
        network = amphorae.networks.get(compute_id)
        binding = {"binding_host_id": cfg.CONF.host} if network else {}
        port = _neutron().update_port(port_id, device_id=compute_id, **binding)
        if network:
            network.plug(
                switch.VirtualPort(port.id, port.mac_address, _neutron().get_network(port.network_id).mtu)
            )
        interface = data_models.Interface(port_id=port.id, fixed_ips=port.fixed_ips)
        interface.net_id = port.network_id  # Nova's name for it
        return interface

    def detach_port(self, compute_id: str, port_id: str) -> None:
        if network := amphorae.networks.get(compute_id):
            network.unplug(port_id)
        _neutron().update_port(port_id, device_id="")


class AmphoraDriver(noop_amphora.NoopAmphoraLoadBalancerDriver):
    """Leaves listeners to Octavia's real driver, which reads Barbican and renders HAProxy's configuration."""

    def update(self, loadbalancer: Any) -> None:
        _real_driver(loadbalancer).update(loadbalancer)

    def delete(self, listener: Any) -> None:
        _real_driver(listener.load_balancer).delete(listener)

    def update_amphora_listeners(self, loadbalancer: Any, amphora: Any, timeout_dict: Any = None) -> None:
        _real_driver(loadbalancer).update_amphora_listeners(loadbalancer, amphora, timeout_dict)

    def post_vip_plug(self, amphora: Any, loadbalancer: Any, *more: Any, **options: Any) -> None:
        if layout()["machines"]:
            _driver_with(NetworkAgent()).post_vip_plug(amphora, loadbalancer, *more, **options)

    def post_network_plug(self, *arguments: Any, **options: Any) -> None:
        if layout()["machines"]:
            _driver_with(NetworkAgent()).post_network_plug(*arguments, **options)


_template_driver = functools.cache(rest_api_driver.HaproxyAmphoraLoadBalancerDriver)


def _real_driver(loadbalancer: Any) -> Any:
    fail_if_asked()
    return _driver_with(ListenerAgent(loadbalancer))


def _driver_with(agent: "Agent") -> Any:
    driver = copy.copy(_template_driver())
    driver.clients = dict.fromkeys(driver.clients, agent)
    return driver


class Agent:
    """Answers the calls that the real driver would send to the agent in an amphora."""

    def get_api_version(self, amphora: Any, **_: object) -> dict[str, str]:
        return {"api_version": "1.0"}


class NetworkAgent(Agent):
    def plug_vip(self, amphora: Any, vip: str, request: dict[str, Any]) -> None:
        amphorae.plug_vip(amphora.compute_id, vip, request)

    def plug_network(self, amphora: Any, request: dict[str, Any]) -> None:
        amphorae.plug_network(amphora.compute_id, request)


class ListenerAgent(Agent):
    def __init__(self, loadbalancer: Any) -> None:
        self._project = loadbalancer.project_id
        self._vip = loadbalancer.vip

    def get_info(self, amphora: Any, **_: object) -> dict[str, str]:
        return {"haproxy_version": haproxies().version}

    def upload_cert_pem(self, amphora: Any, id: str, name: str, pem: bytes) -> None:
        if haproxies().serves(self._project):
            haproxies().write_certificate(id, name, pem)

    def upload_config(self, amphora: Any, id: str, config: str, **_: object) -> None:
        vip = self._vip
        haproxies().run(
            HaproxyInstance(id, self._project, amphora.compute_id, vip.ip_address, vip.port_id, config)
        )

    def delete_listener(self, amphora: Any, id: str) -> None:
        """Stops a load balancer's HAProxy. Octavia calls it with that id when the last TCP listener goes."""
        haproxies().stop(id)
        self.upload_udp_config(amphora, id, "")

    def upload_udp_config(self, amphora: Any, id: str, config: str, **_: object) -> None:
        if network := amphorae.networks.get(amphora.compute_id):
            udp.forward(network, id, config)

    def _ignore(self, *arguments: object, **options: object) -> None:
        pass

    # An upload reloads by itself.
    reload_listener = get_details = get_cert_md5sum = delete_cert_pem = _ignore
