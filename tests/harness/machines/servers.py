"""Single servers that boot, outside any cluster."""

import base64

from moorage.sandbox.bootstrap import GUEST_IMAGE
from moorage.sandbox.nodes import create_server


def boot(project, name, user_data):
    """Creates a server with a floating IP, and returns its id and that address."""
    neutron = project.api.neutron
    port = neutron.post("/ports", {"port": {"network_id": project.network_id}})["port"]
    encoded = base64.b64encode(user_data.encode()).decode()
    id = create_server(project.api, name, port["id"], GUEST_IMAGE, user_data=encoded)
    floating = {"floating_network_id": project.external_network_id, "port_id": port["id"]}
    return id, neutron.post("/floatingips", {"floatingip": floating})["floatingip"]["floating_ip_address"]
