"""One resource's refresh, plan and apply, as the answers that Terraform expects."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from moorage.frontends.terraform import mapping, planning, protocol, reports
from moorage.frontends.terraform.deletions import PlannedDeletions
from moorage.frontends.terraform.journal import Journal
from moorage.frontends.terraform.private import Private
from moorage.frontends.terraform.protocol import WARNING, Message, diagnostic
from moorage.frontends.terraform.resource import ManagedType
from moorage.frontends.terraform.validation import is_set
from moorage.frontends.terraform.values import UNKNOWN, State
from moorage.model.kind import Row
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Direct, Operation

READ_TIMEOUT = 300.0


def plan(resource: ManagedType, config: State, prior: State | None, private: Private) -> Message:
    """Returns the planned state, and the attributes whose change replaces the resource."""
    planned = planning.plan(resource.attributes, config, prior, private)
    replacing: list[str] = []
    trusted: list[str] = []
    diagnostics: list[Message] = []
    if prior:
        planned |= resource.adjusted(config, prior, planned)
        edit = resource.edit(prior, planned, config, imported=private.imported)
        for each in edit.changed:
            if resource.is_replaced_by(each, prior, planned):
                only_new_to_state = private.imported and resource.trusted(each, prior, planned)
                (trusted if only_new_to_state else replacing).append(each.name)
        diagnostics += [] if replacing else [diagnostic(WARNING, *each) for each in resource.warnings(edit)]
    if prior and prior.get("in_error"):
        diagnostics.append(reports.in_error(resource, prior))
        if resource.kind.repair:
            planned["in_error"] = False
        elif planned != prior:
            planned["in_error"] = UNKNOWN  # the operator may repair it before the apply
    if trusted and not replacing:
        diagnostics.append(reports.taken_on_trust(trusted))
    return {
        "planned": planned,
        "requires_replace": [protocol.path(name) for name in replacing],
        "diagnostics": diagnostics,
    }


def note_deletion(
    resource: ManagedType,
    deletions: PlannedDeletions,
    config: State | None,
    prior: State | None,
    private: Private,
) -> None:
    """Notes whether this plan deletes a resource whose failure would keep its children from being deleted."""
    if not resource.can_block_children:
        return
    if prior and config:
        deletions.discard(prior["id"])
    elif id := prior["id"] if prior else private.id:  # a replacement is planned again, as if it were new
        deletions.add(id)


async def refresh(resource: ManagedType, engine: Direct, state: State, stored: bytes) -> Message:
    """Returns the state as the cloud has it now, or none if the resource is gone."""
    private = replace(Private.read(stored), id=state["id"])
    async with engine.running(operation := engine.operation(), READ_TIMEOUT):
        row = await _fetch(resource, operation, state, private)
        if row is None:
            return {"state": None}
        identity = await operation.identity()
        # A shared network can be read from any project, which does not make that project its home.
        if "admin" in identity.roles or row.get("project_id", identity.project_id) == identity.project_id:
            private = replace(private, project=identity.project_id)
        state = await resource.state(operation, row, state)
    if private.imported:  # any other state keeps its spelling, or an output of it would change
        state = mapping.with_zeros(resource.attributes, state)
    return {"state": state, "private": private.within(stored)}


async def _fetch(resource: ManagedType, operation: Operation, state: State, private: Private) -> Row | None:
    """Returns the resource's row, or None if a second look confirms that it is gone.

    To another project's credential everything looks deleted, and Terraform would make it all again, so that fails.
    """
    identity, tenant = await operation.identity(), state.get("tenant_id")
    home = private.project or ("" if "admin" in identity.roles else tenant)
    if home and identity.project_id not in (home, tenant) and not await resource.visible(operation, state):
        raise reports.other_project(resource, state, home, identity.project_id)
    if (row := await resource.fetch(operation, state)) is None and resource.is_in_cloud:
        await operation.await_second_look(resource.kind)
        row = await resource.fetch(operation, state)
    return row


async def create(
    resource: ManagedType, engine: Direct, planned: State, config: State, journal: Journal
) -> Message:
    """Creates the resource. Whatever goes wrong, an id that is known reaches the state."""
    operation = engine.operation()
    entry = None
    private = Private(configured=planning.configured(resource.attributes, config))
    try:
        async with engine.running(operation, resource.timeout(planned, "create")):
            private = replace(private, project=(await operation.identity()).project_id)
            operation.creation.journal = entry = journal.entry(resource, planned, private.project)
            made = await resource.create(operation, planned, config)
            state = mapping.with_zeros(resource.attributes, await resource.state(operation, made, planned))
        journal.delivered(entry)
        notices = [reports.taken_over(resource, state)] if operation.creation.resumed else []
        return {
            "state": state,
            "private": replace(private, id=state["id"]).within(b""),
            "diagnostics": notices,
        }
    except Exception as error:
        # A resource that only changes another has its id from the start.
        row = operation.creation.row or (
            {"id": planned["id"]} if operation.wrote and is_set(planned["id"]) else None
        )
        saved = row and resource.shown(row, planned)
        if saved and entry:
            journal.delivered(entry)
        more = reports.left_behind(resource, operation, planned, saved, entry.path if entry else None)
        failure = reports.failure(f"Could not create {resource.name}", error, more)
        return {"state": saved, "private": private.within(b""), "diagnostics": [failure]}


async def update(resource: ManagedType, engine: Direct, request: Message, planned: State) -> Message:
    """Updates the resource in place, and returns its new state."""
    prior, private = request["prior"], Private.read(request["private"])
    async with engine.running(operation := engine.operation(), resource.timeout(planned, "update")):
        if row := await _fetch(resource, operation, prior, private):
            await resource.update(
                operation, row, resource.edit(prior, planned, request["config"], imported=private.imported)
            )
            row = await resource.fetch(operation, planned)
        if row is None:
            raise UserError(
                f"The {resource.kind.label} {prior['id']} has been deleted since the plan was made."
            )
        state = mapping.with_zeros(resource.attributes, await resource.state(operation, row, planned))
    private = replace(
        private, imported=False, configured=planning.configured(resource.attributes, request["config"])
    )
    return {"state": state, "private": private.within(request["private"])}


async def delete(
    resource: ManagedType, engine: Direct, state: State, stored: bytes, deletions: PlannedDeletions
) -> Message:
    """Deletes the resource. Raises if it stays, so that it stays in the state too."""
    async with engine.running(operation := engine.operation(deletions), resource.timeout(state, "delete")):
        if row := await _fetch(resource, operation, state, Private.read(stored)):
            await resource.delete(operation, row, state)
    if resource.can_block_children:
        deletions.discard(state["id"])
    summary = f"{resource.name} {state['id']} will go with its parent"
    return {"state": None, "diagnostics": [diagnostic(WARNING, summary, text) for text in operation.warnings]}
