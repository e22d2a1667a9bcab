"""`moorage gc`: lists, then deletes, marked resources whose owner is gone."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from moorage.engine import sweep
from moorage.engine.engine import Engine
from moorage.frontends.operations import gc_rules, live_owners, scopes
from moorage.frontends.operations.access import Access, ReadOnlyApi, together
from moorage.frontends.operations.gc_report import Orphan, Sweep
from moorage.frontends.operations.gc_rules import Rules, Skipped
from moorage.frontends.operations.live_owners import LiveOwners
from moorage.frontends.operations.reports import Problem, timed_out
from moorage.frontends.shared.controller import identity
from moorage.frontends.shared.display import resources
from moorage.frontends.shared.display.terminal import counted
from moorage.model import marks, rows
from moorage.model.balancer import HOLDER
from moorage.model.kinds.neutron import FLOATING_IP
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.outcome import Notice, Ready
from moorage.model.reasons import Reason
from moorage.model.report import Report
from moorage.plan.marked import OwnerResources, Survey
from moorage.plan.special import orphans
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable

SECOND_LOOK_AFTER = 10.0  # seconds, before deleting what one wrong list could have made look like garbage


class Flags(Struct, frozen=True, kw_only=True):
    """The flags of `moorage gc`."""

    scope: str | None = None  # otherwise that of the cluster whose API server is asked
    yes: bool = False
    min_age: float = 600.0
    timeout: float = 1800.0
    keep_addresses: bool = False
    cluster_is_gone: bool = False
    ignore_signs_of_life: bool = False

    def __post_init__(self) -> None:
        if self.cluster_is_gone and not self.scope:
            raise UserError(
                "--cluster-is-gone needs --cluster-id or --scope; `gc --list-scopes` shows the scopes"
            )


async def collect(access: Access, flags: Flags) -> Sweep:
    """Finds the owners of a scope that are gone, and with `flags.yes` tears their resources down."""
    async with contextlib.AsyncExitStack() as stack:
        engine = await stack.enter_async_context(access.engine())
        # The cloud is read first. An owner is older than its resources, so it cannot slip between the two reads.
        found = await sweep.survey(engine)
        warnings = [
            f"This credential may not list {kind.label}s, so any are left." for kind in found.unlisted
        ]
        api, live = await _ask_kubernetes(access, flags, stack, warnings)
        chosen_id = access.only_project().options.cluster_id
        scope = flags.scope or (marks.scope_of(chosen_id) if chosen_id else await _own_scope(api, engine))
        rules = Rules(
            scope=scope,
            by_owner=found.of_scope(scope),
            live=live,
            cluster_is_gone=flags.cluster_is_gone,
            created_before=access.clock.now() - flags.min_age,
        )
        warnings += _if_empty(found, rules.by_owner)
        own_cluster = _check_cluster(rules)

        absent = [each for each in rules.by_owner if not rules.exists(each)]
        listed = await together(
            _orphan(engine, each, rules.why_skipped(each, own_cluster), flags) for each in absent
        )
        garbage = [each for each, orphan in zip(absent, listed, strict=True) if not orphan.skipped]
        doubted = _may_live_elsewhere(garbage, flags)
        signs = await engine.observe(lambda snapshot: gc_rules.signs_of_life(snapshot, doubted))
        _refuse_if_alive(signs, flags)

        if flags.yes and garbage:
            returned: set[str] = set()
            if api and live and not flags.cluster_is_gone:
                returned = await stack.enter_async_context(live_owners.watching(api, access.clock, live))
            await _look_again(engine, rules, garbage, flags)
            ends = await _delete(engine, garbage, flags, lambda owned: owned.owner.hash in returned)
            listed = [
                orphan if orphan.skipped else _ended(orphan, *ends[each.owner.tag])
                for each, orphan in zip(absent, listed, strict=True)
            ]
        return Sweep(
            project_id=(await engine.identity()).project_id,
            scope=scope,
            dry_run=not flags.yes,
            existing=len(rules.by_owner) - len(absent),
            orphans=tuple(listed),
            signs_of_life=tuple(signs),
            warnings=tuple(warnings),
        )


def _may_live_elsewhere(garbage: Sequence[OwnerResources], flags: Flags) -> list[OwnerResources]:
    """Returns the owners whose absence here does not prove that they are gone.

    Halfway through `clusterctl move`, a cluster is here and its running machines are elsewhere.
    """
    return [each for each in garbage if flags.cluster_is_gone or not each.is_workload]


async def _look_again(engine: Engine, rules: Rules, garbage: Sequence[OwnerResources], flags: Flags) -> None:
    """Pauses before a deletion that one wrong read could have caused, and checks for signs of life again."""
    doubted = _may_live_elsewhere(garbage, flags)
    if len(garbage) > 1 or doubted:
        await asyncio.sleep(SECOND_LOOK_AFTER)  # meanwhile the watch hears of owners that are back
    if doubted:
        _refuse_if_alive(await _signs_now(engine, rules, doubted), flags)


async def _signs_now(engine: Engine, rules: Rules, doubted: Sequence[OwnerResources]) -> list[str]:
    """Reads the signs of life again. An owner that the first read missed altogether counts too."""
    cleared = {each.owner.hash for each in rules.by_owner} - {each.owner.hash for each in doubted}
    found = (await sweep.survey(engine)).of_scope(rules.scope)
    again = [each for each in found if each.owner.hash not in cleared and not rules.exists(each)]
    return await engine.observe(lambda snapshot: gc_rules.signs_of_life(snapshot, again), reread=True)


def _refuse_if_alive(signs: Sequence[str], flags: Flags) -> None:
    if flags.yes and signs and not flags.ignore_signs_of_life:
        raise UserError(
            f"nothing was deleted, because some of it seems to be alive. {printable(signs[0])} "
            "Delete its servers first, or pass --ignore-signs-of-life to drop that traffic."
        )


async def _ask_kubernetes(
    access: Access, flags: Flags, stack: contextlib.AsyncExitStack, warnings: list[str]
) -> tuple[ReadOnlyApi | None, LiveOwners | None]:
    """Lists the owners that exist. Only with --cluster-is-gone can it do without, and then it adds a warning."""
    if flags.cluster_is_gone:
        # Any cluster is worth asking: it may be that very one, or its restored copy, which still needs `adopt`.
        asked = await stack.enter_async_context(scopes.any_cluster(access))
        if not isinstance(asked, str):
            return asked
        warnings.append(f"No cluster was asked whether it uses these resources ({asked}).")
        return None, None
    try:
        api = await stack.enter_async_context(access.api())
        live = await live_owners.read(api)
    except UserError as error:
        hint = ". If the cluster no longer exists, pass --cluster-is-gone" if flags.scope else ""
        raise UserError(f"{error}{hint}") from None
    if not live.sees_services:
        raise UserError("the list of Services lacks default/kubernetes, so it may lack others too; try again")
    return api, live


async def _own_scope(api: ReadOnlyApi | None, engine: Engine) -> str:
    assert api, "only a request that names its scope can do without Kubernetes"
    return marks.scope_of((await identity.find(api, engine, cautious=True)).id)


def _if_empty(found: Survey, by_owner: Sequence[OwnerResources]) -> list[str]:
    """Returns a warning if the scope has nothing and others have, since its id may be mistaken."""
    others = len({each.owner.scope for each in found.by_owner})
    if by_owner or not others:
        return []
    return [
        f"Nothing has this scope's mark. The project holds {counted(others, 'other')}; see --list-scopes."
    ]


def _check_cluster(rules: Rules) -> bool:
    """Refuses a cluster that is not what the flags say. Returns whether it is the scope's own."""
    live, scope = rules.live, rules.scope
    own_cluster = live is not None and live.is_cluster_of(scope, rules.by_owner)
    if rules.cluster_is_gone and (own_cluster or rules.manages_cluster()):
        raise UserError(
            f"the cluster of scope {scope} is not gone: the API server of this kubeconfig holds it. "
            "Without --cluster-is-gone, gc removes only what has lost its owner"
        )
    if not rules.cluster_is_gone and rules.by_owner and not own_cluster and not rules.manages_cluster():
        raise UserError(
            f"nothing shows that scope {scope} is this cluster's, so its owners may be alive elsewhere. "
            "Use that cluster's kubeconfig; or if it no longer exists, pass --cluster-is-gone"
        )
    return own_cluster


async def _orphan(engine: Engine, owned: OwnerResources, skipped: Skipped | None, flags: Flags) -> Orphan:
    """Returns the report's entry for an owner that does not exist here."""
    found = [(marked.kind, marked.row) for marked in owned.resources]
    tree = await engine.observe(lambda snapshot: resources.branches(snapshot, found, [owned.owner]))
    notices = () if skipped else tuple(_staying(owned, flags))
    result: Literal["skipped", "garbage"] = "skipped" if skipped else "garbage"
    return Orphan(
        owner=owned.owner.label, result=result, skipped=skipped, notices=notices, resources=tuple(tree)
    )


def _staying(owned: OwnerResources, flags: Flags) -> Iterator[Notice]:
    """Yields a notice for each resource that a teardown may leave."""
    for row in owned.rows(LOAD_BALANCER):
        if [mark.key for mark in row["marks"]] != [HOLDER]:
            title = rows.title(LOAD_BALANCER, row)
            yield Notice(Reason.SHARED, f"The {title} is shared, and stays unless it is ours and unused.")
    kept = orphans.teardown(owned, keep_addresses=flags.keep_addresses).keep
    for marked in owned.resources:
        if marked.kind is FLOATING_IP and marked.mark.key in kept:
            yield Notice(
                Reason.KEPT, f"The {rows.title(FLOATING_IP, marked.row)} stays allocated, without its mark."
            )


async def _delete(
    engine: Engine,
    garbage: Sequence[OwnerResources],
    flags: Flags,
    returned: Callable[[OwnerResources], bool],
) -> dict[str, tuple[Problem | None, list[Notice]]]:
    """Tears them down within the timeout, and returns how each one ended, by its owner's tag."""
    passes: dict[str, list[Report]] = {each.owner.tag: [] for each in garbage}
    late = True
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(flags.timeout):
            await sweep.tear_down(
                engine,
                garbage,
                lambda owned, report: passes[owned.owner.tag].append(report),
                keep_addresses=flags.keep_addresses,
                returned=returned,
            )
            late = False
    ends = {}
    for tag, reports in passes.items():
        last = reports[-1].outcome if reports else None
        outcome = timed_out(last) if last is None or (late and not isinstance(last, Ready)) else last
        ends[tag] = Problem.of(outcome), [notice for report in reports for notice in report.notices]
    return ends


def _ended(orphan: Orphan, problem: Problem | None, notices: Sequence[Notice]) -> Orphan:
    notices = tuple(dict.fromkeys((*orphan.notices, *notices)))
    return replace(orphan, result="failed" if problem else "deleted", problem=problem, notices=notices)
