"""Creating and updating any resource, from the description of its kind."""

from collections.abc import Sequence

from moorage.model import marks, rows
from moorage.model.kind import Change, Kind, Row
from moorage.model.kinds.compute import SERVER
from moorage.model.kinds.neutron import ADD_INTERFACE, PORT, ROUTER, SECURITY_GROUP
from moorage.model.reasons import Reason
from moorage.model.refs import Fields, Unknown
from moorage.model.rows import State
from moorage.model.stack import Claim, Interface, Resource
from moorage.model.step import Action, Record, Step
from moorage.plan import compare, groups, inventory, ownership, removal
from moorage.plan.draft import Draft


def plan_resource(draft: Draft, resource: Resource) -> None:
    kind, key = resource.kind, resource.key
    # Without a claim, the name still recognises one that the ledger points at and whose mark was overwritten.
    claim = inventory.claim_for(draft, kind, key) or Claim(kind, key, name=resource.fields.get("name"))
    found = ownership.find(draft, kind, key, inventory.owned(draft, kind), claim)
    if found is None or ownership.await_deletion(draft, kind, key):
        return
    wanted = draft.resolve(dict(resource.fields))
    if not found:
        if _may_be_made(draft, resource) and ownership.may_create(draft, kind, key):
            _create(draft, resource, wanted)
        return

    row = ownership.senior(draft, kind, key, found, claim.ids)
    for twin in found:
        if twin is not row:
            removal.remove_twin(draft, kind, key, twin)
    state = rows.state(kind, row)
    entry = ownership.remember(draft, kind, key, row, worked=state is State.SETTLED)
    draft.found(key, row, ready=state is State.SETTLED)
    if rows.moving(kind, row):
        draft.wait_for(kind, row)
    elif state is State.SOFT_DELETED:
        # One that is not to be made again is left, so that whoever deleted it can still restore it.
        if _may_be_made(draft, resource):
            removal.force_deletion(draft, key, row)
    elif state is State.FAILED:
        _failed(draft, resource, row, replace=entry.fresh or resource.replace_on_error)
    else:
        _update(draft, resource, wanted, row)


def _may_be_made(draft: Draft, resource: Resource) -> bool:
    if server := _running(draft, resource.part_of):
        draft.block(
            Reason.PART_MISSING,
            f"The {rows.title(SERVER, server)} has lost its {resource.kind.label} {resource.fields['name']}.",
            "A server is given it only when it is made, so replace the server.",
        )
        return False
    if resource.obstacle and resource.obstacle not in draft.problems:
        draft.problems.append(resource.obstacle)
    return resource.obstacle is None


def _running(draft: Draft, key: str) -> Row | None:
    servers = inventory.owned(draft, SERVER) if key else ()
    ours = (row for row in servers if ownership.is_ours(draft, row, key))
    return next((row for row in ours if rows.state(SERVER, row) is State.SETTLED), None)


def _create(draft: Draft, resource: Resource, wanted: Fields) -> None:
    kind, key = resource.kind, resource.key
    body = draft.marked(kind, key, wanted)
    if not kind.api.tags_in_create:
        body.pop("tags", None)  # refused or dropped in a create; the next plan adds them
    after = tuple(other for other in resource.after if other not in draft.ready)
    if kind is SERVER:
        after += _unbind_ports(draft, key)
    draft.add(Step(Action.CREATE, kind, key, "it does not exist", body=body, after=after, record=Record.ID))
    if resource.rules is not None:
        groups.plan_rules(draft, resource, Unknown(key), ())


def _unbind_ports(draft: Draft, server_key: str) -> tuple[str, ...]:
    """Frees the ports that still name a server's predecessor, which Nova would refuse. Returns their keys."""
    parts = (each.key for each in draft.stack.resources if each.kind is PORT and each.part_of == server_key)
    keys = tuple(key for key in parts if key in draft.rows and removal.is_left_bound(draft, draft.rows[key]))
    for key in keys:
        port, body = draft.rows[key], {"device_id": "", "device_owner": ""}
        id, revision = port["id"], port.get("revision_number")
        draft.add(
            Step(Action.UPDATE, PORT, key, "its server is gone", id, body=body, revision=revision, lane=id)
        )
    return keys


def _failed(draft: Draft, resource: Resource, row: Row, *, replace: bool) -> None:
    kind = resource.kind
    if removal.is_undeletable(draft, kind, row):
        return
    fault = (row.get("fault") or {}).get("message")
    message = f"The {rows.title(kind, row)} is in ERROR{f': {fault}' if fault else '.'}"
    if replace:
        draft.notice(Reason.REPLACING, f"{message} It is being replaced.")
        draft.add(Step(Action.DELETE, kind, resource.key, "it is in ERROR", row["id"]))
    else:
        draft.block(
            Reason.IN_ERROR, message, "It has been in use, so it is left alone. Repair it, or delete it."
        )


def _update(draft: Draft, resource: Resource, wanted: Fields, row: Row) -> None:
    kind, key, id = resource.kind, resource.key, row["id"]
    if not row["marks"] and (step := ownership.marking(kind, key, row, draft.owner.mark(key), "adopted")):
        draft.add(step)
        return
    for name in compare.differences(kind, wanted, row, Change.FIXED):
        if not isinstance(wanted[name], Unknown):
            report_fixed(draft, kind, row, name, wanted[name])
    changes = compare.differences(kind, wanted, row)
    if kind is PORT:
        changes.pop("fixed_ips", None)  # a server would lose the address that it is using
        for name in ("security_groups", "allowed_address_pairs"):
            _attach(draft, key, row, name, changes.pop(name, ()))
    if changes:
        draft.add(Step(Action.UPDATE, kind, key, compare.described(changes), id, body=changes, lane=id))
    add_tags(draft, kind, key, row, wanted.get("tags") or ())


def _attach(draft: Draft, key: str, port: Row, name: str, wanted: Sequence[object]) -> None:
    # Other owners put their groups and address pairs on a machine's port, so ours are only ever added.
    if missing := [each for each in wanted if not any(compare.covers(each, held) for held in port[name])]:
        reason = f"it lacks some of its {name.replace('_', ' ')}"
        draft.add(Step(Action.ATTACH, PORT, key, reason, port["id"], body={name: missing}))


def report_fixed(draft: Draft, kind: Kind, row: Row, name: str, wanted: object) -> None:
    draft.notice(
        Reason.CANNOT_CHANGE_IN_PLACE,
        f"The {rows.title(kind, row)} has {name} {row[name]}, not {wanted}. The cloud cannot change that in "
        "place, so it stays until the resource is made anew.",
    )


def add_tags(draft: Draft, kind: Kind, key: str, row: Row, wanted: Sequence[str]) -> None:
    """Tags that others have put there stay."""
    held = row.get("tags") or ()
    missing = [tag for tag in marks.retagged(wanted, ()) if tag not in held]
    if missing and "tags" in row and kind.api.tags_call:
        body = {"tags": [*held, *missing]}
        lane = row["id"] if kind.later_marks_in_tags else ""  # the tags may hold its mark
        draft.add(
            Step(Action.UPDATE, kind, key, "it lacks a tag", row["id"], body=body, verb="tags", lane=lane)
        )


def plan_group_rules(draft: Draft, resource: Resource) -> None:
    """Comes after all resources, since the rules of two groups may name each other."""
    row = draft.rows.get(resource.key)
    if resource.kind is SECURITY_GROUP and resource.rules is not None and row:
        groups.plan_rules(draft, resource, row["id"], row.get("security_group_rules") or ())


def plan_interface(draft: Draft, interface: Interface) -> None:
    router, subnet = draft.resolve(interface.router_id), draft.resolve(interface.subnet_id)
    if isinstance(router, str):
        for port in draft.snapshot.where(PORT, device_id=router):
            if any(fixed["subnet_id"] == subnet for fixed in port["fixed_ips"]):
                draft.found(interface.key, port)
                return
    draft.add(
        Step(
            Action.UPDATE,
            ROUTER,
            interface.key,
            "it has no interface on the subnet",
            router,
            body={"subnet_id": subnet},
            verb=ADD_INTERFACE,
            lane=router,
        )
    )
