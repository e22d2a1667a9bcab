"""Trunks, as with the drivers of ML2/OVS: none is made or deleted while a server has its parent port."""

from tests.fakes.cloud.calls import Refusal


def create_trunk(neutron, who, fields):
    port = neutron.find("port", fields["port_id"], who)
    if _trunk_with(neutron, port["id"]):
        raise Refusal(409, f"Port {port['id']} is in use by another trunk.", "TrunkPortInUse")
    if port["device_id"]:
        message = f"Port {port['id']} is currently in use and is not eligible for use as a parent port."
        raise Refusal(409, message, "ParentPortInUse")
    trunk = neutron.add("trunk", {**fields, "status": "DOWN"})
    port["trunk_details"] = {"trunk_id": trunk["id"], "sub_ports": []}
    return trunk


def add_subports(neutron, who, trunk, body):
    for each in body["sub_ports"]:
        neutron.find("port", each["port_id"], who)
    neutron.change(trunk, {"sub_ports": [*trunk["sub_ports"], *body["sub_ports"]]})
    return trunk


def delete_trunk(neutron, who, trunk):
    port = neutron.store.tables["port"][trunk["port_id"]]
    if port["device_id"] in neutron.store.tables["server"]:
        raise Refusal(409, f"Trunk {trunk['id']} is currently in use.", "TrunkInUse")
    del port["trunk_details"]
    neutron.store.remove(trunk)


def refuse_if_trunked(neutron, port):
    if trunk := _trunk_with(neutron, port["id"]):
        parent = trunk["port_id"] == port["id"]
        role, type = ("parent port", "TrunkParent") if parent else ("subport", "SubPort")
        message = f"Port {port['id']} is currently a {role} for trunk {trunk['id']}."
        raise Refusal(409, message, f"PortInUseAs{type}")


def _trunk_with(neutron, port_id):
    trunks = neutron.store.tables["trunk"].values()
    return next((t for t in trunks if port_id in (each["port_id"] for each in (t, *t["sub_ports"]))), None)
