"""The calls of the plugin protocol."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import arguments, journal, lifecycle, reports, schema, validation
from moorage.frontends.terraform.deletions import PlannedDeletions
from moorage.frontends.terraform.private import Private
from moorage.frontends.terraform.protocol import Message
from moorage.frontends.terraform.types import RESOURCES, SOURCES
from moorage.frontends.terraform.values import State
from moorage.model.apis import CloudApi
from moorage.support.clock import Clock
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Direct
    from moorage.frontends.terraform.connection import CloudConnection
    from moorage.support.http import Transport

# Upstream's schemas give defaults to attributes that are not computed, and let the cloud fill blocks. Terraform
# allows both only to a provider that sets this, and a stricter schema could not take over their states.
_LEGACY = {"legacy_type_system": True}


class Provider:
    """Answers the calls of one Terraform process."""

    def __init__(
        self, clock: Clock, folder: Path, data_folder: Path, transport: Transport | None = None
    ) -> None:
        """`folder` is private to this process, and goes with it. `data_folder` is Terraform's, and lasts."""
        self._clock = clock
        self._folder = folder
        self._deletions = PlannedDeletions(data_folder)
        self._journal = journal.Journal(journal.folder_in(data_folder))
        self._applying: set[asyncio.Task[Any]] = set()
        self._transport = transport
        self._config: State = schema.conformed(arguments.ATTRIBUTES, {})
        self._connected: CloudConnection | None = None
        self._stopped = False
        self._calls: dict[str, tuple[str, Callable[[Message], Awaitable[Message]]]] = {
            "GetProviderSchema": ("describe", self._describe),
            "ValidateProviderConfig": ("validate", self._validate_provider),
            "ValidateResourceConfig": ("validate", self._validate_resource),
            "ValidateDataResourceConfig": ("validate", self._validate_source),
            "ConfigureProvider": ("configure", self._configure),
            "UpgradeResourceState": ("load the state of", self._upgrade),
            "ReadResource": ("read", self._read),
            "PlanResourceChange": ("plan", self._plan),
            "ApplyResourceChange": ("change", self._apply),
            "ImportResourceState": ("import", self._import),
            "ReadDataSource": ("read", self._read_source),
            "StopProvider": ("stop", self._stop),
        }

    async def call(self, name: str, request: Message) -> Message:
        """Answers a call. It never raises: a failed call would take Terraform's record of the resource with it."""
        verb, handle = self._calls[name]
        try:
            return await handle(request)
        except Exception as error:
            summary = f"Could not {verb} {request.get('type_name', 'the provider')}"
            answer: Message = {"diagnostics": [reports.failure(summary, error)]}
            if name == "ApplyResourceChange":
                answer |= {"state": request["prior"], "private": request["private"], **_LEGACY}
            return answer

    async def close(self, *, orphaned: bool = False) -> None:
        """Ends the process's work. If Terraform has died, the replies to creates are awaited for the journal's sake."""
        if orphaned:
            self._journal.release()
            await self._stop({})
            await asyncio.gather(*self._applying, return_exceptions=True)
        else:
            self._journal.close()
        if self._connected:
            await self._connected.close()

    @property
    def _connection(self) -> CloudConnection:
        if self._connected is None:
            from moorage.frontends.terraform.connection import CloudConnection

            self._connected = CloudConnection(self._config, self._clock, self._folder, self._transport)
        return self._connected

    async def _engine(self, state: State, api: CloudApi) -> tuple[Direct, State]:
        """Returns the engine for the region of this resource, and the resource with its region filled in."""
        region = (
            state["region"]
            if validation.is_set(state["region"])
            else await self._connection.default_region(api)
        )
        if self._stopped:
            raise UserError("Interrupted before anything was sent.")
        return self._connection.engine(region), {**state, "region": region}

    async def _describe(self, request: Message) -> Message:
        return {
            "provider": schema.described(arguments.ATTRIBUTES),
            "resources": [
                {"name": name, "schema": schema.described(each.attributes, each.version)}
                for name, each in RESOURCES.items()
            ],
            "data_sources": [
                {"name": name, "schema": schema.described(each.attributes)} for name, each in SOURCES.items()
            ],
            "capabilities": {"plan_destroy": True, "schema_call_optional": True},
        }

    async def _validate_provider(self, request: Message) -> Message:
        return {"diagnostics": list(arguments.diagnostics(request["config"]))}

    async def _validate_resource(self, request: Message) -> Message:
        return _invalid(RESOURCES[request["type_name"]].problems(request["config"]))

    async def _validate_source(self, request: Message) -> Message:
        return _invalid(SOURCES[request["type_name"]].problems(request["config"]))

    async def _configure(self, request: Message) -> Message:
        self._config = request["config"]  # a plan that only creates needs no credentials
        self._journal.open()
        missed = [(path, note) for path, note in self._journal.left() if note.missed]
        return {"diagnostics": [reports.in_no_state(missed)] if missed else []}

    async def _upgrade(self, request: Message) -> Message:
        resource = RESOURCES[request["type_name"]]
        if request["version"] > resource.version or not request["stored"]["json"]:
            raise UserError(
                "It is in a format that Moorage does not know: from before Terraform 0.12, or from a release of "
                "the upstream provider after 3.4. Drop it with `terraform state rm`, and import it."
            )
        stored = resource.upgraded(request["version"], json.loads(request["stored"]["json"]))
        return {"state": schema.conformed(resource.attributes, stored)}

    async def _read(self, request: Message) -> Message:
        resource = RESOURCES[request["type_name"]]
        self._journal.in_state(resource, request["state"])
        engine, state = await self._engine(request["state"], resource.kind.api)
        answer = await lifecycle.refresh(resource, engine, state, request["private"])
        if answer["state"] and Private.read(request["private"]).imported:
            self._journal.in_state(resource, answer["state"], imported=True)
        return answer

    async def _plan(self, request: Message) -> Message:
        resource, config, prior = RESOURCES[request["type_name"]], request["config"], request["prior"]
        private = Private.read(request["private"])
        lifecycle.note_deletion(resource, self._deletions, config, prior, private)
        if prior:
            self._journal.in_state(resource, prior)
        elif self._journal.has_left(resource) and journal.run_is_partial():
            raise reports.partial_run(resource)
        if config is None:
            return {"planned": None, "private": request["private"], **_LEGACY}
        if prior and prior["region"] and not config["region"]:
            region = self._connection.region
            if region and region != prior["region"]:
                raise reports.other_region(resource, prior, region)
        answer = lifecycle.plan(resource, config, prior, private)
        return {**answer, "private": request["private"], **_LEGACY}

    async def _apply(self, request: Message) -> Message:
        resource = RESOURCES[request["type_name"]]
        engine, state = await self._engine(request["planned"] or request["prior"], resource.kind.api)
        if task := asyncio.current_task():
            self._applying.add(task)
            task.add_done_callback(self._applying.discard)
        if request["planned"] is None:
            answer = await lifecycle.delete(resource, engine, state, request["private"], self._deletions)
        elif request["prior"] is None:
            answer = await lifecycle.create(resource, engine, state, request["config"], self._journal)
        else:
            answer = await lifecycle.update(resource, engine, request, state)
        return {**answer, **_LEGACY}

    async def _import(self, request: Message) -> Message:
        """Returns a state with only the ids. Terraform refreshes it, and says so itself if that finds nothing."""
        resource = RESOURCES[request["type_name"]]
        state = schema.conformed(resource.attributes, resource.imported(request["id"]))
        private = Private(imported=True).within(b"")
        return {"resources": [{"type_name": resource.name, "state": state, "private": private}]}

    async def _read_source(self, request: Message) -> Message:
        source = SOURCES[request["type_name"]]
        engine, config = await self._engine(request["config"], source.kind.api)
        async with engine.running(operation := engine.operation(), lifecycle.READ_TIMEOUT):
            return {"state": await source.read(operation, config)}

    async def _stop(self, request: Message) -> Message:
        self._stopped = True
        if self._connected:
            self._connected.stop()
        return {}


def _invalid(problems: Iterable[validation.Problem]) -> Message:
    return {"diagnostics": validation.diagnostics(problems)}
