"""What Terraform shows when something has gone wrong."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from moorage.frontends.terraform.journal import Note
from moorage.frontends.terraform.protocol import ERROR, WARNING, Message, diagnostic
from moorage.frontends.terraform.resource import ManagedType
from moorage.frontends.terraform.values import State
from moorage.model import rows
from moorage.model.outcome import Blocked, Halt
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

log = logging.getLogger(__name__)

_LISTED = 10


def failure(summary: str, error: Exception, *more: str) -> Message:
    """Returns the diagnostic for an error, with these further paragraphs."""
    if isinstance(error, Halt):
        parts = [error.outcome.message, error.outcome.remedy if isinstance(error.outcome, Blocked) else ""]
    elif isinstance(error, UserError):
        parts = [str(error)]
    else:
        log.error("%s", summary, exc_info=error)
        parts = [f"This is a fault in Moorage ({type(error).__name__}). TF_LOG=debug shows where."]
    text = "\n\n".join(filter(None, (*parts, *more)))
    return diagnostic(ERROR, summary, _printable(text))


def _printable(text: str) -> str:
    """Returns text for a terminal. Names come from the cloud."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def left_behind(
    resource: ManagedType, operation: Operation, planned: State, saved: State | None, note: Path | None
) -> str:
    """Returns the text that says what a create that failed has left in the cloud."""
    label = resource.kind.label
    if saved:
        return f"The {label} {saved['id']} is in the state as tainted: the next apply replaces it."
    commands = "".join(
        f"\n  # {rows.title(resource.kind, row)}, created {row.get('created_at') or 'at an unknown time'}"
        f"\n  terraform import {resource.name}.NAME {shlex.quote(resource.import_id(row, planned))}"
        for row in operation.creation.candidates[:_LISTED]
    )
    if not operation.creation.unanswered:
        return commands and f"To manage the {label} that exists, import it:{commands}"
    if commands:
        return (
            f"The cloud may have made the {label} all the same, and nothing in the request would tell it from a "
            f"twin, so it was not sent again. Import or delete it before the next apply. Candidates:{commands}"
            f"\n\nIf none of these is it, delete {note}."
        )
    return (
        f"The cloud may yet make the {label}, though it shows none so far. The next apply in this folder looks for "
        f"it. If it is there:\n  terraform import {resource.name}.NAME {resource.import_id({'id': 'ID'}, planned)}"
    )


def taken_over(resource: ManagedType, state: State) -> Message:
    """Returns the warning for a create that has found its resource made."""
    summary = f"The {resource.kind.label} {state['id']} was taken over, not created"
    return diagnostic(WARNING, summary, "An earlier run made it, and ended before the state was stored.")


def in_no_state(notes: Sequence[tuple[Path, Note]]) -> Message:
    """Returns the warning for what earlier runs have made, or may have, and no state has."""
    lines = "".join(
        f"\n  # {note.name}, {'made' if note.id else 'perhaps made'}; the note is {path}"
        f"\n  terraform import {note.type}.NAME {shlex.quote(note.import_id)}"
        for path, note in notes
    )
    detail = (
        "An apply takes over each whose arguments are as they were. Import any other, or else delete it in the "
        f"cloud and delete its note.\n{lines}"
    )
    return diagnostic(WARNING, "An earlier run left resources that are not in the state", _printable(detail))


def partial_run(resource: ManagedType) -> UserError:
    """Returns the error for a create that might take over what an unseen part of the state has."""
    return UserError(
        f"An earlier run ended while it was creating {resource.name} resources. Which of them reached the state can "
        "only be told from all of it, so run a plan without -target, -exclude or -state first."
    )


def in_error(resource: ManagedType, state: State) -> Message:
    """Returns the warning that a plan gives for a resource in ERROR."""
    summary = f"The {resource.kind.label} {state['id']} is in ERROR"
    if not resource.kind.repair:
        detail = (
            "It may still be forwarding traffic, so it is not replaced for that. Octavia takes no change for it "
            "until the cloud's operator fails it over. To make a new one, use -replace; that gets another address "
            "unless vip_address or vip_port_id is set."
        )
    else:
        detail = "This plan writes it again, which has Octavia retry. If that does not help, use -replace."
    return diagnostic(WARNING, summary, detail)


def taken_on_trust(names: list[str]) -> Message:
    """Returns the warning for attributes that an import could not read."""
    detail = "An import cannot learn how a resource was created, so the state takes what is configured."
    return diagnostic(WARNING, f"{', '.join(names)} will be recorded, and not applied", detail, names[0])


def other_project(resource: ManagedType, state: State, home: str, project: str) -> UserError:
    """Returns the error for a state that another project's credential has made."""
    return UserError(
        f"The state has {resource.kind.label} {state['id']} from project {home}, but the credential is for project "
        f"{project}, which cannot tell whether it exists. Use that project's credential, or drop the resource "
        "with `terraform state rm`."
    )


def other_region(resource: ManagedType, state: State, region: str) -> UserError:
    """Returns the error for a state that was made in another region."""
    return UserError(
        f"The state has {resource.kind.label} {state['id']} in region {state['region']}, but the provider is set "
        f"to region {region}. Set the provider back, or give the resource a region of its own: "
        f'region = "{state["region"]}" keeps it, and any other moves it by replacement.'
    )
