"""Creating and destroying a server, with the ports and volumes that go with it."""

import re

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.neutron import ports
from tests.fakes.cloud.nova import views

ACCEPTED = dict.fromkeys(
    (
        *(
            "name",
            "imageRef",
            "flavorRef",
            "networks",
            "metadata",
            "user_data",
            "key_name",
            "availability_zone",
        ),
        *(
            "security_groups",
            "config_drive",
            "block_device_mapping_v2",
            "min_count",
            "max_count",
            "adminPass",
        ),
        *("accessIPv4", "accessIPv6", "OS-DCF:diskConfig"),
    ),
    1,
) | {"description": 19, "tags": 52, "trusted_image_certificates": 63, "hostname": 90}
# status: (vm_state, power_state)
STATES = {
    "BUILD": ("building", 0),
    "ACTIVE": ("active", 1),
    "SHUTOFF": ("stopped", 4),
    "ERROR": ("error", 0),
    "DELETED": ("deleted", 0),
    "SOFT_DELETED": ("soft-delete", 4),
    "MIGRATING": ("active", 1),
    "REBOOT": ("active", 1),
}


def invalid(field, value, problem):
    return Refusal(400, f"Invalid input for field/attribute {field}. Value: {value}. {problem}")


def set_state(nova, server, status, task=None):
    vm_state, power = STATES[status]
    server.update(
        {"OS-EXT-STS:vm_state": vm_state, "OS-EXT-STS:power_state": power, "OS-EXT-STS:task_state": task}
    )
    server.update(status=status, updated=nova.store.stamp() + "Z")


def check_tags(tags):
    if len(tags) > 50:
        raise invalid("tags", tags, f"{tags} is too long")
    for index, tag in enumerate(tags):
        if not 0 < len(tag) <= 60:
            raise invalid(index, tag, f"'{tag}' is too {'long' if tag else 'short'}")
        if "," in tag or "/" in tag:
            raise invalid(index, tag, f"'{tag}' does not match '^[^,/]*$'")
    return sorted(set(tags))


def check_metadata(metadata):
    for key, value in metadata.items():
        if not re.fullmatch(r"[a-zA-Z0-9-_:. ]{1,255}", key):
            raise invalid("metadata", metadata, f"'{key}' does not match any of the regexes")
        if not isinstance(value, str) or len(value) > 255:
            raise invalid(key, value, f"{value!r} is too long")
    return dict(metadata)


def _check_body(body, version):
    if unknown := [key for key in body if ACCEPTED.get(key, version + 1) > version]:
        raise invalid(
            "server", body, f"Additional properties are not allowed ('{unknown[0]}' was unexpected)"
        )
    for key in ("name", "flavorRef", *["networks"] * (version >= 37)):
        if key not in body:
            raise invalid("server", body, f"'{key}' is a required property")
    if not 0 < len(body["name"]) <= 255 or body["name"] != body["name"].strip():
        raise Refusal(400, "An invalid 'name' value was provided.")
    if len(body.get("user_data") or "") > 65535:
        raise invalid("user_data", "...", "It is too long")


def _check_references(nova, who, body):
    tables, mappings = nova.tables, body.get("block_device_mapping_v2", ())
    if not body.get("imageRef") and not any(str(each.get("boot_index")) == "0" for each in mappings):
        raise Refusal(400, "Missing imageRef attribute")
    if body["flavorRef"] not in tables["flavor"]:
        raise Refusal(400, f"Flavor {body['flavorRef']} could not be found.")
    if body.get("imageRef") and body["imageRef"] not in tables["image"]:
        raise Refusal(400, "Can not find requested image")
    if body.get("key_name") and not nova.keypair(who.user_id, body["key_name"]):
        raise Refusal(400, "Invalid key_name provided.")
    if body.get("availability_zone") not in (None, *nova.cloud.zones):
        raise Refusal(400, "The requested availability zone is not available")
    for mapping in mappings:
        source, id = mapping.get("source_type"), mapping.get("uuid")
        if source in ("volume", "image") and id not in tables[source]:
            raise Refusal(400, f"Block Device Mapping is Invalid: failed to get {source} {id}.")
        if source == "volume" and (status := tables[source][id]["status"]) != "available":
            raise Refusal(
                400, f"Invalid volume: volume '{id}' status must be 'available'. Currently in '{status}'"
            )
        if source == "volume" and not nova.cloud.cross_az_attach:
            zone = tables[source][id]["availability_zone"]
            if body.get("availability_zone") not in (None, zone):
                raise Refusal(
                    400,
                    "Server and volumes are not in the same availability zone. "
                    f"Server is in: {body['availability_zone']}. Volumes are in: {zone}",
                )


def _check_local_disks(nova, body, flavor):
    """Nova comes to this after it has reserved the volumes, and does not undo that."""
    mappings = body.get("block_device_mapping_v2", ())
    local = (
        each for each in mappings if (each["source_type"], each.get("destination_type")) == ("blank", "local")
    )
    if sum(each.get("volume_size", 0) for each in local) > flavor["OS-FLV-EXT-DATA:ephemeral"]:
        server_id = nova.store.new_id()
        for each in (each for each in mappings if each["source_type"] == "volume"):
            nova.cloud.cinder.reserve_for(server_id, nova.tables["volume"][each["uuid"]])
        raise Refusal(400, "Ephemeral disks requested are larger than the instance type allows.")


def find_in_neutron(nova, who, kind, id, status=400):
    """Nova reads with the caller's token."""
    neutron = nova.cloud.neutron
    row = nova.tables[kind].get(id)
    if row is None or not (neutron.readable(row, who) and neutron.arrived(row, who)):
        raise Refusal(status, f"{'Port id' if kind == 'port' else 'Network'} {id} could not be found.")
    if row.get("device_id"):
        raise Refusal(409, f"Port {id} is still in use.")
    return row


def _requested_networks(nova, who, body):
    wanted = body.get("networks", "auto")
    if wanted == "auto":
        found = [
            row
            for row in nova.tables["network"].values()
            if row["project_id"] == who.project_id or row["shared"]
        ]
        if len(found) > 1:
            raise Refusal(409, "Multiple possible networks found, use a Network ID to be more specific.")
        return [{"uuid": row["id"]} for row in found]
    for entry in () if wanted == "none" else wanted:
        find_in_neutron(
            nova, who, *(("port", entry["port"]) if entry.get("port") else ("network", entry.get("uuid")))
        )
    return [] if wanted == "none" else wanted


def _groups(nova, who, body):
    own, ids = nova.own("security_group", who.project_id) if body.get("security_groups") else (), []
    for name in (each["name"] for each in body.get("security_groups") or ()):
        if not (found := [row["id"] for row in own if name in (row["id"], row["name"])]):
            raise Refusal(400, f"Security group {name} not found.")
        ids.append(found[0])
    return ids


def _check_quota(nova, project_id, flavor):
    asked = {"server": 1, "cores": flavor["vcpus"], "ram": flavor["ram"]}
    for kind, count in asked.items():
        limit, name = nova.cloud.quota(project_id, kind), "instances" if kind == "server" else kind
        if limit >= 0 and (used := nova.usage(project_id)[kind]) + count > limit:
            raise Refusal(
                403,
                f"Quota exceeded for {name}: Requested {count}, but already used {used} of {limit} {name}",
            )


def create(nova, call, version):
    who, body, stamp = call.who, call.body["server"], nova.store.stamp() + "Z"
    hints = call.body.get("os:scheduler_hints") or call.body.get("OS-SCH-HNT:scheduler_hints") or {}
    _check_body(body, version)
    tags, metadata = check_tags(body.get("tags", [])), check_metadata(body.get("metadata", {}))
    _check_references(nova, who, body)
    networks, groups = _requested_networks(nova, who, body), _groups(nova, who, body)
    if "group" in hints and hints["group"] not in nova.tables["server_group"]:
        raise Refusal(400, f"Instance group {hints['group']} could not be found.")
    flavor = nova.tables["flavor"][body["flavorRef"]]
    _check_quota(nova, who.project_id, flavor)
    _check_local_disks(nova, body, flavor)
    if "group" in hints:
        members = nova.tables["server_group"][hints["group"]]["members"]
        if 0 <= nova.cloud.quota(who.project_id, "server_group_members") <= len(members):
            raise Refusal(403, "Quota exceeded, too many servers in group")
    sizes = {key: flavor[key] for key in ("vcpus", "ram", "disk", "extra_specs")}
    fields = {
        **dict.fromkeys(("accessIPv4", "accessIPv6", "hostId", "OS-EXT-AZ:availability_zone"), ""),
        **dict.fromkeys(
            (
                "OS-SRV-USG:launched_at",
                "OS-SRV-USG:terminated_at",
                "trusted_image_certificates",
                "locked_reason",
            )
        ),
        "id": nova.store.new_id(),
        "name": body["name"],
        "description": body.get("description"),
        "tenant_id": who.project_id,
        "user_id": who.user_id,
        "created": stamp,
        "flavor": {**sizes, "ephemeral": 0, "swap": 0, "original_name": flavor["name"]},
        "image": {"id": body["imageRef"]} if body.get("imageRef") else "",
        "metadata": metadata,
        "tags": tags,
        "addresses": {},
        "key_name": body.get("key_name"),
        "config_drive": "True" if body.get("config_drive") else "",
        "locked": False,
        "OS-DCF:diskConfig": "MANUAL",
        "OS-EXT-SRV-ATTR:hostname": body.get("hostname")
        or re.sub(r"[^a-z0-9]+", "-", body["name"].lower()).strip("-")[:63],
        "os-extended-volumes:volumes_attached": [],
        "pinned_availability_zone": body.get("availability_zone"),
        "scheduler_hints": {key: [value] for key, value in hints.items()},
    }
    server = nova.store.insert(nova.store.make("server", fields))
    server.private = {
        "project_id": who.project_id,
        "flavor_id": flavor["id"],
        "user_data": body.get("user_data"),
        "made": [],
    }
    call.created = (server,)
    set_state(nova, server, "BUILD", "scheduling")
    if "group" in hints:
        group = nova.tables["server_group"][hints["group"]]
        group["members"] = [*group["members"], server["id"]]
    for mapping in body.get("block_device_mapping_v2", ()):
        nova.cloud.cinder.reserve(server, mapping)
    nova.cloud.work.start(
        call,
        "create_server",
        server["id"],
        nova.cloud.boot,
        lambda ok: _boot(nova, server, networks, groups, ok),
    )
    named = body.get("security_groups") or [{"name": "default"}]
    shown = {
        "id": server["id"],
        "links": views.links(nova, call, "servers", server["id"]),
        "security_groups": named,
    }
    return 202, {"server": {**shown, "OS-DCF:diskConfig": "MANUAL", "adminPass": nova.store.new_hex()[:12]}}


def _boot(nova, server, networks, groups, succeeded):
    zone = server["pinned_availability_zone"] or nova.cloud.zones[0]
    given = [nova.tables["port"].get(entry["port"]) for entry in networks if entry.get("port")]
    problem = None if succeeded else "No valid host was found. There are not enough hosts available."
    if any(port is None or port["device_id"] for port in given):
        problem = f"Exhausted all hosts available for retrying build failures for instance {server['id']}."
        # The loser of a race for a port cleans up by unbinding it, from the winner.
        for port in filter(None, given):
            unbind(nova, port)
    try:
        for entry in () if problem else networks:
            attach(nova, server, entry, groups, zone)
    except Refusal:
        problem = (
            f"Build of instance {server['id']} aborted: Failed to allocate the network(s), not rescheduling."
        )
    if problem:
        for port in views.ports(nova, server):
            detach(nova, server, port)
        server["fault"] = {"code": 500, "created": nova.store.stamp() + "Z", "message": problem}
    else:
        server.update({"OS-EXT-AZ:availability_zone": zone, "hostId": nova.store.new_hex()})
        server.update(
            {
                "OS-SRV-USG:launched_at": f"{nova.store.stamp()}.000000",
                "addresses": views.addresses(nova, server),
            }
        )
        nova.cloud.cinder.attach_all(server)
    set_state(nova, server, "ERROR" if problem else "ACTIVE")


def attach(nova, server, entry, groups, zone):
    neutron = nova.cloud.neutron
    admin, port = neutron.admin(server["tenant_id"]), nova.tables["port"].get(entry.get("port"))
    if port is None:
        body = {"network_id": entry["uuid"], **({"security_groups": groups} if groups else {})}
        body |= {"fixed_ips": [{"ip_address": entry["fixed_ip"]}]} if entry.get("fixed_ip") else {}
        port = neutron.create("port", admin, body)
        server.private["made"].append(port["id"])
    ports.update_port(
        neutron,
        admin,
        port,
        {"device_id": server["id"], "device_owner": f"compute:{zone}", "status": "ACTIVE"},
    )
    return port


def unbind(nova, port):
    ports.update_port(nova.cloud.neutron, None, port, {"device_id": "", "device_owner": "", "status": "DOWN"})


def detach(nova, server, port):
    """A port that Nova made goes; one that it was given stays."""
    if port["id"] in server.private["made"]:
        ports.remove_port(nova.cloud.neutron, port)
    else:
        unbind(nova, port)


def soft_delete(nova, call, server):
    """Powers the server off. It keeps its tags, ports and volumes."""

    def finish(succeeded):
        set_state(nova, server, "SOFT_DELETED" if succeeded else "ERROR")

    if server["status"] != "SOFT_DELETED" and not server["OS-EXT-STS:task_state"]:
        set_state(nova, server, server["status"], "soft-deleting")
        nova.cloud.work.start(call, "delete_server", server["id"], nova.cloud.boot, finish)
    return (204,)


def delete(nova, call, server):
    def finish(succeeded):
        if not succeeded:
            set_state(nova, server, "ERROR")
            return
        for port in () if nova.cloud.unbinding_fails else views.ports(nova, server):
            detach(nova, server, port)
        nova.cloud.cinder.detach_all(server)
        for group in nova.tables["server_group"].values():
            group["members"] = [id for id in group["members"] if id != server["id"]]
        set_state(nova, server, "DELETED")
        server.update(tags=[], metadata={})
        nova.store.remove(server)
        nova.deleted.append(server)

    if server["OS-EXT-STS:task_state"] != "deleting":
        nova.cloud.work.drop(server["id"])
        set_state(nova, server, server["status"], "deleting")
        nova.cloud.work.start(call, "delete_server", server["id"], nova.cloud.boot, finish)
    return (204,)
