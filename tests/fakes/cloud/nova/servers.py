"""Requests about servers: lists, tags, metadata, power, consoles and interfaces."""

import re

from tests.fakes.cloud import paging
from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.nova import building, views

MOST = 1000
POWER = {"os-stop": ("stop", ("ACTIVE", "ERROR"), "SHUTOFF"), "os-start": ("start", ("SHUTOFF",), "ACTIVE")}


def handle(nova, call, version, parts):
    match (call.method, *parts):
        case ("POST",):
            return building.create(nova, call, version)
        case ("GET",) | ("GET", "detail"):
            return _list(nova, call, version, bool(parts))
        case (_, id, *rest):
            server = nova.tables["server"].get(id)
            if server is None or not _visible(nova, call, server):
                raise Refusal(404, f"Instance {id} could not be found.")
            if id in nova.cloud.down_cell:
                raise Refusal(500, "Unexpected API Error. <class 'nova.exception.NovaException'>")
            return _one(nova, call, version, server, rest)
    raise Refusal(404, "The resource could not be found.")


def _visible(nova, call, server):
    return server["tenant_id"] == call.who.project_id and (server.shown_at <= nova.store.now or call.outside)


def _list(nova, call, version, detail):
    rows, since = list(nova.tables["server"].values()), call.param("changes-since")
    if since:
        rows = sorted(
            (row for row in rows + nova.deleted if row["updated"][:19] >= since[:19]),
            key=lambda row: row.serial,
        )
    rows = [row for row in reversed(rows) if _visible(nova, call, row)]
    rows = [row for row in rows if row["id"] not in nova.cloud.down_cell]
    rows = [row for row in rows if since or row["status"] != "SOFT_DELETED"]
    if "name" in call.query:
        try:
            pattern = re.compile(call.param("name"))
        except re.error:
            raise building.invalid("name", call.param("name"), "It is not a 'regex'") from None
        rows = [row for row in rows if pattern.search(row["name"])]
    if "status" in call.query:
        rows = paging.filter_by_value(rows, "status", [status.upper() for status in call.query["status"]])
    for key in paging.TAG_FILTERS:
        if key in call.query and version >= 26:  # before that, Nova ignores them
            rows = paging.filter_by_tags(rows, key, call.query[key])

    def after(rows, marker):
        last = nova.tables["server"].get(marker) or next(
            (row for row in nova.deleted if row["id"] == marker), None
        )
        if last is None:
            raise Refusal(400, f"marker [{marker}] not found")
        return [row for row in rows if row.serial < last.serial]

    limit = paging.limit_of(nova.cloud, call, int(call.param("limit", 0)), MOST)
    rows, more = paging.cut(nova.cloud, call, rows, limit, after)
    if detail:
        body = {"servers": [views.server(nova, call, row, version) for row in rows]}
    else:
        body = {
            "servers": [
                {"id": row["id"], "name": row["name"], "links": views.links(nova, call, "servers", row["id"])}
                for row in rows
            ]
        }
    if more:
        body |= paging.links(nova.cloud, call, "servers", "/v2.1", {**call.query, "marker": rows[-1]["id"]})
    return 200, body


def _require(server, action, *statuses):
    if server["status"] not in statuses:
        state = building.STATES[server["status"]][0]
        raise Refusal(409, f"Cannot '{action}' instance {server['id']} while it is in vm_state {state}")


def _one(nova, call, version, server, rest):
    match (call.method, *rest):
        case ("GET" | "PUT",):
            if call.write:
                server.update(
                    {
                        key: value
                        for key, value in call.body["server"].items()
                        if key in ("name", "description")
                    }
                )
                server["updated"] = nova.store.stamp() + "Z"
            return 200, {"server": views.server(nova, call, server, version, alone=True)}
        case ("DELETE",):
            soft = nova.cloud.soft_delete and server["OS-SRV-USG:launched_at"]
            return (building.soft_delete if soft else building.delete)(nova, call, server)
        case ("POST", "action") if "forceDelete" in call.body:
            building.delete(nova, call, server)
            return (202,)
        case ("POST", "action") if "restore" in call.body:
            _require(server, "restore", "SOFT_DELETED")
            building.set_state(nova, server, "ACTIVE")
            return (202,)
        case ("POST", "action") if (name := next(iter(call.body), None)) in POWER:
            action, statuses, result = POWER[name]
            _require(server, action, *statuses)
            building.set_state(nova, server, result)
            return (202,)
        case ("POST", "action") if "os-getConsoleOutput" in call.body:
            return _console(server, call.body["os-getConsoleOutput"].get("length"))
        case (_, "tags", *tag) if version >= 26:
            return _tags(call, server, *tag[:1])
        case (_, "metadata", *key):
            return _metadata(call, server, *key[:1])
        case (_, "os-interface", *id):
            return _interfaces(nova, call, version, server, *id[:1])
        case ("GET", "os-volume_attachments"):
            volumes = [
                nova.tables["volume"][each["id"]] for each in server["os-extended-volumes:volumes_attached"]
            ]
            attachments = [attachment for volume in volumes for attachment in volume["attachments"]]
            shown = [
                {"id": a["id"], "volumeId": a["id"], "serverId": server["id"], "device": a["device"]}
                for a in attachments
            ]
            return 200, {"volumeAttachments": shown}
    raise Refusal(404, "The resource could not be found.")


def _console(server, length):
    """A test writes the log to `server.private["console"]`."""
    if length is not None and not re.fullmatch("-?[0-9]+", str(length)):
        raise building.invalid("length", length, f"{length!r} does not match '^-?[0-9]+$'")
    if server["status"] == "BUILD":
        raise Refusal(409, f"Instance {server['id']} is not ready")
    lines = server.private.get("console", "").split("\n")
    if length not in (None, -1):
        lines = lines[-int(length) :] if int(length) else []
    return 200, {"output": re.sub("[\x00-\x08\x0b-\x1f]", "", "\n".join(lines))}


def _tags(call, server, tag=None):
    old = server["tags"]
    if call.write:
        _require(server, "update tags", "ACTIVE", "SHUTOFF")
    if tag is not None and tag not in old and call.method != "PUT":
        raise Refusal(404, f"Server {server['id']} has no tag '{tag}'")
    if call.method == "DELETE":
        server["tags"] = [each for each in old if tag not in (None, each)]
        return (204,)
    if call.method == "PUT":
        server["tags"] = building.check_tags([*old, tag] if tag else call.body["tags"])
    return (200, {"tags": server["tags"]}) if tag is None else (204 if tag in old else 201,)


def _metadata(call, server, key=None):
    old = server["metadata"]
    if call.write:
        _require(server, "update metadata", "ACTIVE", "SHUTOFF")
    if key is not None and key not in old and call.method != "PUT":
        raise Refusal(404, "Metadata item was not found")
    if call.method == "DELETE":
        server["metadata"] = {name: value for name, value in old.items() if name != key}
        return (204,)
    if call.write:
        kept = {} if call.method == "PUT" and key is None else old
        server["metadata"] = {**kept, **building.check_metadata(call.body["meta" if key else "metadata"])}
    return 200, {"meta": {key: server["metadata"][key]}} if key else {"metadata": server["metadata"]}


def _interfaces(nova, call, version, server, id=None):
    attached = views.ports(nova, server)
    if call.method == "POST":
        _require(server, "attach_interface", "ACTIVE", "SHUTOFF")
        body = call.body["interfaceAttachment"]
        entry = {"port": body.get("port_id"), "uuid": body.get("net_id")}
        building.find_in_neutron(
            nova, call.who, "port" if entry["port"] else "network", entry["port"] or entry["uuid"], 404
        )
        port = building.attach(nova, server, entry, (), server["OS-EXT-AZ:availability_zone"])
        return 200, {"interfaceAttachment": views.interface(port, version)}
    if id is None:
        readable = [port for port in attached if nova.cloud.neutron.readable(port, call.who)]
        return 200, {"interfaceAttachments": [views.interface(port, version) for port in readable]}
    if call.write:
        _require(server, "detach_interface", "ACTIVE", "SHUTOFF")
    if (port := next((port for port in attached if port["id"] == id), None)) is None:
        raise Refusal(404, f"Port {id} is not attached")
    if call.method == "DELETE":
        building.detach(nova, server, port)
        return (202,)
    return 200, {"interfaceAttachment": views.interface(port, version)}
