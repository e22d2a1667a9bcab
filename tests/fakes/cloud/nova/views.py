"""Nova's rows as each microversion shows them. They are stored as the newest does."""

SERVER_SINCE = {
    "locked": 9,
    "description": 19,
    "tags": 26,
    "trusted_image_certificates": 63,
    "locked_reason": 73,
    "OS-EXT-SRV-ATTR:hostname": 90,
    "pinned_availability_zone": 96,
    "scheduler_hints": 100,
}
FLAVOR_SINCE = {"description": 55, "extra_specs": 61}


def links(nova, call, plural, id):
    base = nova.cloud.front.base(call)
    return [
        {"rel": "self", "href": f"{base}/v2.1/{plural}/{id}"},
        {"rel": "bookmark", "href": f"{base}/{plural}/{id}"},
    ]


def flavor(nova, call, row, version, detail):
    keys = [
        key
        for key in row
        if FLAVOR_SINCE.get(key, 0) <= version and (detail or key in ("id", "name", "description"))
    ]
    swap = {"swap": row["swap"] or 0} if detail and version >= 75 else {}
    return {**{key: row[key] for key in keys}, **swap, "links": links(nova, call, "flavors", row["id"])}


def group(row, version):
    shown = dict(row)
    if version < 64:
        shown |= {"policies": [shown.pop("policy")], "metadata": {}}
        del shown["rules"]
    if version < 13:
        del shown["project_id"], shown["user_id"]
    return shown


def ports(nova, row):
    return list(nova.cloud.neutron.devices.get(row["id"], {}).values())


def addresses(nova, row):
    found = {}
    for port in ports(nova, row):
        entries = [(entry["ip_address"], "fixed") for entry in port["fixed_ips"]]
        entries += [(floating["floating_ip_address"], "floating") for floating in port.private.values()]
        found.setdefault(port.parent["name"], []).extend(
            {
                "version": 6 if ":" in address else 4,
                "addr": address,
                "OS-EXT-IPS:type": kind,
                "OS-EXT-IPS-MAC:mac_addr": port["mac_address"],
            }
            for address, kind in entries
        )
    return found


def server(nova, call, row, version, *, alone=False):
    row["addresses"] = addresses(nova, row)
    shown = {key: value for key, value in row.items() if SERVER_SINCE.get(key, 0) <= version}
    shown["links"] = links(nova, call, "servers", row["id"])
    if version < 47:
        id = row.private["flavor_id"]
        shown["flavor"] = {"id": id, "links": links(nova, call, "flavors", id)[1:]}
    if row["image"]:
        shown["image"] = {**row["image"], "links": links(nova, call, "images", row["image"]["id"])[1:]}
        shown["image"] |= {"properties": {}} if version >= 98 else {}
    if row["status"] in ("ACTIVE", "BUILD"):
        shown["progress"] = 0
    groups = nova.tables["security_group"]
    if names := [{"name": groups[id]["name"]} for port in ports(nova, row) for id in port["security_groups"]]:
        shown["security_groups"] = names
    if alone and version >= 71:
        shown["server_groups"] = [
            each["id"] for each in nova.tables["server_group"].values() if row["id"] in each["members"]
        ]
    return shown


def interface(port, version):
    shown = {"port_id": port["id"], "net_id": port["network_id"], "mac_addr": port["mac_address"]}
    return {
        **shown,
        "port_state": port["status"],
        "fixed_ips": port["fixed_ips"],
        **({"tag": None} if version >= 70 else {}),
    }
