"""Scopes: naming one, and `moorage gc --list-scopes`. A mark holds only the hash of a cluster's id."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Iterator
from datetime import datetime

from msgspec import Struct
from rich.console import RenderableType
from rich.tree import Tree

from moorage.engine import sweep
from moorage.frontends.operations import live_owners
from moorage.frontends.operations.access import Access, ReadOnlyApi
from moorage.frontends.operations.live_owners import LiveOwners
from moorage.frontends.operations.reports import VERSION, moment
from moorage.frontends.shared.display import resources
from moorage.frontends.shared.display.resources import Branch
from moorage.frontends.shared.display.terminal import counted, line
from moorage.model import marks
from moorage.support.errors import UserError

ANSWER_TIME = 20.0  # seconds for an API server that is not needed, and may well be dead


def chosen(cluster_id: str | None, scope: str | None, flags: tuple[str, str]) -> str | None:
    """Returns the scope that one of two flags names: that of an id, or one as it is written in marks."""
    if cluster_id is not None and scope is not None:
        raise UserError(f"give {flags[0]} or {flags[1]}, not both")
    if cluster_id is not None:
        if not cluster_id.strip():
            raise UserError(f"{flags[0]} is empty")
        return marks.scope_of(cluster_id)
    if scope is not None and not re.fullmatch("[a-z2-7]{12}", scope := scope.strip().lower()):
        raise UserError(f"{flags[1]} takes 12 letters and digits, as `moorage gc --list-scopes` shows them")
    return scope


@contextlib.asynccontextmanager
async def any_cluster(access: Access) -> AsyncIterator[tuple[ReadOnlyApi, LiveOwners] | str]:
    """Yields the owners of whichever API server the kubeconfig names, or else why there is none to ask."""
    async with contextlib.AsyncExitStack() as stack:
        found: tuple[ReadOnlyApi, LiveOwners] | str
        try:
            async with asyncio.timeout(ANSWER_TIME):
                api = await stack.enter_async_context(access.api())
                found = api, await live_owners.read(api)
        except UserError as error:
            found = str(error)
        except TimeoutError:
            found = f"Kubernetes did not answer within {ANSWER_TIME:g} s"
        yield found


class Holder(Struct, frozen=True):
    owner: str
    resources: tuple[Branch, ...]


class Scope(Struct, frozen=True):
    scope: str
    this_cluster: bool
    newest: datetime  # when its newest resource was made
    owners: tuple[Holder, ...]


class Scopes(Struct, frozen=True, kw_only=True):
    """The report of `moorage gc --list-scopes`."""

    version: int = VERSION
    project_id: str
    scopes: tuple[Scope, ...]

    @property
    def exit_code(self) -> int:
        return 0

    def shown(self) -> Iterator[RenderableType]:
        for each in self.scopes:
            about = f"{counted(len(each.owners), 'owner')}, newest resource {each.newest:%Y-%m-%d %H:%M} UTC"
            title = line(
                (f"Scope {each.scope}", "bold"), ("(this cluster)" * each.this_cluster, "green"), about
            )
            tree = Tree(title, guide_style="dim")
            tree.children = [resources.tree(holder.owner, holder.resources) for holder in each.owners]
            yield tree
            yield ""
        yield line(f"Project {self.project_id} holds {counted(len(self.scopes), 'scope')}.")


async def listing(access: Access) -> Scopes:
    """Lists every scope that has a mark in the project."""
    async with access.engine() as engine:
        found = await sweep.survey(engine)
        project = (await engine.identity()).project_id
    async with any_cluster(access) as asked:
        here = None if isinstance(asked, str) else asked[1]
    scopes = []
    for scope in sorted({owned.owner.scope for owned in found.by_owner}):
        by_owner = found.of_scope(scope)
        holders = (
            Holder(each.owner.label, tuple(Branch.of(marked.kind, marked.row) for marked in each.resources))
            for each in by_owner
        )
        ours = here is not None and here.is_cluster_of(scope, by_owner)
        scopes.append(Scope(scope, ours, moment(max(each.youngest() for each in by_owner)), tuple(holders)))
    return Scopes(project_id=project, scopes=tuple(scopes))
