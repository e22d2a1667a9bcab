"""One resource's refresh, plan and apply, as the answers that Terraform expects."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from moorage.frontends.terraform import planning, protocol, reports
from moorage.frontends.terraform.private import Private
from moorage.frontends.terraform.protocol import WARNING, Message, diagnostic
from moorage.frontends.terraform.resource import Resource
from moorage.frontends.terraform.validation import is_set
from moorage.frontends.terraform.values import UNKNOWN, State
from moorage.model.kind import Row
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Direct, Operation

READ_TIMEOUT = 300.0


def plan(resource: Resource, config: State, prior: State | None, private: Private) -> Message:
    planned = planning.plan(resource.attributes, config, prior, imported=private.imported)
    replacing: list[str] = []
    trusted: list[str] = []
    diagnostics = []
    if prior:
        planned |= {name: prior[name] for name in resource.unchanged(prior, planned)}
        for each in planning.changes(resource.attributes, prior, planned):
            if each.replaces:
                unlearnt = private.imported and resource.trusted(each, prior, planned)
                (trusted if unlearnt else replacing).append(each.name)
    if prior and prior.get("in_error"):
        diagnostics.append(reports.in_error(resource, prior))
        if resource.rewritten_in_error:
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


async def refresh(resource: Resource, engine: Direct, state: State, stored: bytes) -> Message:
    private = Private.read(stored)
    async with engine.running(operation := engine.operation(), READ_TIMEOUT):
        row = await _fetch(resource, operation, state, private)
        if row is None:
            return {"state": None}
        identity = await operation.identity()
        # A shared network can be read from any project, which does not make that project its home.
        if "admin" in identity.roles or row.get("project_id", identity.project_id) == identity.project_id:
            private = replace(private, project=identity.project_id)
        return {"state": await resource.state(operation, row, state), "private": private.within(stored)}


async def _fetch(resource: Resource, operation: Operation, state: State, private: Private) -> Row | None:
    """To another project's credential everything looks deleted, and Terraform would make it all again."""
    identity, tenant = await operation.identity(), state.get("tenant_id")
    home = private.project or ("" if "admin" in identity.roles else tenant)
    if home and identity.project_id not in (home, tenant) and not await resource.visible(operation, state):
        raise reports.foreign(resource, state, home, identity.project_id)
    if (row := await resource.fetch(operation, state)) is None:
        await operation.await_second_look(resource.kind)
        row = await resource.fetch(operation, state)
    return row


async def create(resource: Resource, engine: Direct, planned: State) -> Message:
    """Whatever goes wrong, an id that is known reaches the state."""
    operation, private = engine.operation(), Private()
    try:
        async with engine.running(operation, resource.timeout(planned, "create")):
            private = Private((await operation.identity()).project_id)
            state = await resource.state(operation, await resource.create(operation, planned), planned)
        return {"state": state, "private": private.within(b"")}
    except Exception as error:
        # A resource that only changes another has its id from the start.
        row = operation.creation.row or (
            {"id": planned["id"]} if operation.wrote and is_set(planned["id"]) else None
        )
        saved = row and resource.shown(row, planned)
        more = reports.aftermath(resource, operation, planned, saved)
        failure = reports.failure(f"Could not create {resource.name}", error, more)
        return {"state": saved, "private": private.within(b""), "diagnostics": [failure]}


async def update(resource: Resource, engine: Direct, request: Message, planned: State) -> Message:
    prior, private = request["prior"], Private.read(request["private"])
    async with engine.running(operation := engine.operation(), resource.timeout(planned, "update")):
        if row := await _fetch(resource, operation, prior, private):
            await resource.update(operation, row, resource.edit(prior, planned, request["config"]))
            row = await resource.fetch(operation, planned)
        if row is None:
            raise UserError(
                f"The {resource.kind.label} {prior['id']} has been deleted since the plan was made."
            )
        state = await resource.state(operation, row, planned)
    return {"state": state, "private": replace(private, imported=False).within(request["private"])}


async def delete(resource: Resource, engine: Direct, state: State, stored: bytes) -> Message:
    async with engine.running(operation := engine.operation(), resource.timeout(state, "delete")):
        if row := await _fetch(resource, operation, state, Private.read(stored)):
            await resource.delete(operation, row, state)
    summary = f"{resource.name} {state['id']} has left the state, but not the cloud"
    return {"state": None, "diagnostics": [diagnostic(WARNING, summary, text) for text in operation.warnings]}
