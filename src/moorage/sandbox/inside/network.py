# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Stands in for Neutron's agents: binds ports, and has floating IPs put into effect."""

import urllib.request
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from neutron.services.qos.drivers.openvswitch.driver import SUPPORTED_RULES
from neutron.services.trunk.drivers import base as trunks
from neutron_lib.plugins.ml2 import api
from neutron_lib.services.qos import base as qos

from .layout import layout


class TrunkDriver(trunks.DriverBase):
    is_loaded = True


class MechanismDriver(api.MechanismDriver):
    """Binds any port that names a host, and calls it ACTIVE."""

    connectivity = "l2"

    def initialize(self) -> None:
        # Each registers itself with its plugin, if that is loaded.
        self._drivers = (
            TrunkDriver("sandbox", ["ovs"], ["vlan"], can_trunk_bound_port=True),
            qos.DriverBase("sandbox", ["ovs"], ["normal"], SUPPORTED_RULES),
        )

    def bind_port(self, context: Any) -> None:
        context.set_binding(context.segments_to_bind[0]["id"], "ovs", {"port_filter": True}, status="ACTIVE")


def announce_floating_ips(app: WSGIApplication) -> WSGIApplication:
    """Tells Octavia's process, which runs the HAProxies, before the client hears that its change is made."""
    url = layout()["direct"]["octavia"] + "/sandbox/follow_floating_ips"

    def announcing(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        changes = environ["REQUEST_METHOD"] != "GET" and "/floatingips" in environ["PATH_INFO"]
        body = app(environ, start_response)
        if changes:
            urllib.request.urlopen(url, b"{}", timeout=120).close()
        return body

    return announcing
