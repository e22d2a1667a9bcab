# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""An ML2 mechanism driver for a cloud that has no agents and no switches."""

from typing import Any

from neutron_lib.plugins.ml2 import api


class MechanismDriver(api.MechanismDriver):
    """Binds any port that names a host, and calls it ACTIVE."""

    connectivity = "l2"

    def initialize(self) -> None:
        pass

    def bind_port(self, context: Any) -> None:
        context.set_binding(context.segments_to_bind[0]["id"], "ovs", {"port_filter": True}, status="ACTIVE")
