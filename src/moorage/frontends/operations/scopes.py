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
from moorage.frontends.operations import witness
from moorage.frontends.operations.access import Access, Reader
from moorage.frontends.operations.reports import VERSION, moment
from moorage.frontends.operations.witness import Witness
from moorage.frontends.shared.display import resources
from moorage.frontends.shared.display.resources import Branch
from moorage.frontends.shared.display.terminal import counted, line
from moorage.model import marks
from moorage.support.errors import UserError

PATIENCE = 20.0  # seconds for an API server that is not needed, and may well be dead


def chosen(cluster_id: str | None, scope: str | None, flags: tuple[str, str]) -> str | None:
    """The scope that one of two flags names: that of an id, or one as it is written in marks."""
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
async def any_witness(access: Access) -> AsyncIterator[tuple[Reader, Witness] | str]:
    """Whichever API server the kubeconfig names, or else why there is none to ask."""
    async with contextlib.AsyncExitStack() as stack:
        found: tuple[Reader, Witness] | str
        try:
            async with asyncio.timeout(PATIENCE):
                api = await stack.enter_async_context(access.api())
                found = api, await witness.hear(api)
        except UserError as error:
            found = str(error)
        except TimeoutError:
            found = f"Kubernetes did not answer within {PATIENCE:g} s"
        yield found


class Holder(Struct, frozen=True):
    owner: str
    resources: tuple[Branch, ...]


class Scope(Struct, frozen=True):
    scope: str
    this_cluster: bool
    newest: datetime
    owners: tuple[Holder, ...]


class Scopes(Struct, frozen=True, kw_only=True):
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
    async with access.engine() as engine:
        found = await sweep.survey(engine)
        project = (await engine.identity()).project_id
    async with any_witness(access) as asked:
        here = None if isinstance(asked, str) else asked[1]
    scopes = []
    for scope in sorted({holding.owner.scope for holding in found.by_owner}):
        holdings = found.of_scope(scope)
        holders = (
            Holder(each.owner.label, tuple(Branch.of(held.kind, held.row) for held in each.resources))
            for each in holdings
        )
        ours = here is not None and here.is_cluster_of(scope, holdings)
        scopes.append(Scope(scope, ours, moment(max(each.youngest() for each in holdings)), tuple(holders)))
    return Scopes(project_id=project, scopes=tuple(scopes))
