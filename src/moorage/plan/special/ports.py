"""Ports, which other owners write to as well, and which Nova binds to servers and may fail to unbind."""

from collections.abc import Sequence
from typing import Any

from moorage.model import rows
from moorage.model.kind import Kind, Row
from moorage.model.kinds.neutron import PORT, server_of
from moorage.model.kinds.nova import SERVER
from moorage.model.outcome import some_of
from moorage.model.reasons import Reason
from moorage.model.snapshot import Missing, Query
from moorage.model.stack import Resource
from moorage.model.step import Action, After, Step
from moorage.plan import compare
from moorage.plan.draft import Draft
from moorage.plan.hooks import Hooks

# All VIP ports have one name, so that one call lists them without the project's other ports.
VIP_PORT_NAME = "moorage-vip"

_SHARED_LISTS = ("security_groups", "allowed_address_pairs")


class PortHooks(Hooks):
    def plan_changes(self, draft: Draft, key: str, row: Row, changes: dict[str, Any]) -> dict[str, Any]:
        # Other owners put their groups and address pairs on a machine's port, so ours are only ever added.
        for name in _SHARED_LISTS:
            wanted = changes.get(name, ())
            if missing := [
                each for each in wanted if not any(compare.covers(each, has) for has in row[name])
            ]:
                reason = f"it lacks some of its {name.replace('_', ' ')}"
                draft.add(Step(Action.ATTACH, PORT, key, reason, row["id"], body={name: missing}))
        # With other `fixed_ips`, a server would lose the address that it is using.
        return {name: value for name, value in changes.items() if name not in (*_SHARED_LISTS, "fixed_ips")}

    def free(self, draft: Draft, key: str, row: Row) -> bool:
        bound = bool(server_of(row)) and not _is_left_bound(draft, row)
        if bound:
            report_users(draft, PORT, row, [row])
        return not bound


class ServerHooks(Hooks):
    def before_create(self, draft: Draft, resource: Resource) -> After:
        """Frees the ports that still name the server's predecessor, which Nova would refuse."""
        own = (
            each.key for each in draft.stack.resources if each.kind is PORT and each.part_of == resource.key
        )
        keys = tuple(key for key in own if key in draft.rows and _is_left_bound(draft, draft.rows[key]))
        for key in keys:
            port, body = draft.rows[key], {"device_id": "", "device_owner": ""}
            id, revision = port["id"], port.get("revision_number")
            draft.add(
                Step(
                    Action.UPDATE, PORT, key, "its server is gone", id, body=body, revision=revision, lane=id
                )
            )
        return keys


def vip_ports(draft: Draft) -> Query:
    """Returns the read that shows the owner's VIP ports."""
    return Query(PORT, (("name", VIP_PORT_NAME), ("owner", draft.owner.tag)))


def report_users(draft: Draft, kind: Kind, row: Row, ports: Sequence[Row]) -> None:
    """Blocks the owner on these ports, if there are any: they are not its own, and keep the resource in use."""
    if not ports:
        return
    names = [
        rows.title(PORT, port)
        + (f" of {port['device_owner']} {port['device_id']}" if port.get("device_id") else "")
        for port in sorted(ports, key=rows.oldest_first)
    ]
    draft.block(
        Reason.IN_USE,
        f"The {rows.title(kind, row)} cannot be deleted while it is used by {some_of(names)}.",
        "What uses it is not this owner's, so Moorage leaves it alone. Delete that, or move it elsewhere.",
    )


def _is_left_bound(draft: Draft, port: Row) -> bool:
    """Says whether the port's server is gone. If Nova fails to unbind a port, it never tries again."""
    server_id = server_of(port)
    return bool(server_id) and draft.snapshot.get(SERVER, server_id) is Missing.GONE
