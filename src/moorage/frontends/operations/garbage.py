"""`moorage gc`: lists, then deletes, marked resources whose owner is gone."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from moorage.engine import sweep
from moorage.engine.engine import Engine
from moorage.frontends.operations import scopes, verdicts, witness
from moorage.frontends.operations.access import Access, Reader, together
from moorage.frontends.operations.garbage_report import Orphan, Sweep
from moorage.frontends.operations.reports import Problem, timed_out
from moorage.frontends.operations.verdicts import Judge, Spared
from moorage.frontends.operations.witness import Witness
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


class Request(Struct, frozen=True, kw_only=True):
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


async def collect(access: Access, request: Request) -> Sweep:
    async with contextlib.AsyncExitStack() as stack:
        engine = await stack.enter_async_context(access.engine())
        # The cloud is read first. An owner is older than its resources, so it cannot slip between the two reads.
        found = await sweep.survey(engine)
        warnings = [
            f"This credential may not list {kind.label}s, so any are left." for kind in found.unlisted
        ]
        api, heard = await _ask_kubernetes(access, request, stack, warnings)
        scope = request.scope or await _own_scope(api, engine)
        holdings = found.of_scope(scope)
        warnings += _if_empty(found, holdings)
        judge = Judge(
            scope=scope,
            holdings=holdings,
            witness=heard,
            cluster_is_gone=request.cluster_is_gone,
            born_before=access.clock.now() - request.min_age,
        )
        at_home = _check_witness(judge)
        absent = [each for each in holdings if not judge.exists(each)]
        orphans = await together(
            _orphan(engine, each, judge.spare(each, at_home), request) for each in absent
        )
        garbage = [each for each, orphan in zip(absent, orphans, strict=True) if not orphan.skipped]

        # Halfway through `clusterctl move`, a cluster is here and its running machines are elsewhere.
        doubted = [each for each in garbage if request.cluster_is_gone or not each.is_workload]
        signs = await engine.observe(lambda snapshot: verdicts.signs_of_life(snapshot, doubted))
        _refuse_if_alive(signs, request)
        if request.yes and garbage:
            returned: set[str] = set()
            if api and heard and not request.cluster_is_gone:
                returned = await stack.enter_async_context(witness.watching(api, access.clock, heard))
            if len(garbage) > 1 or doubted:
                await asyncio.sleep(SECOND_LOOK_AFTER)  # meanwhile the watch hears of owners that are back
                if doubted:
                    _refuse_if_alive(await _signs_now(engine, judge, doubted), request)
            ends = await _delete(engine, garbage, request, lambda holding: holding.owner.hash in returned)
            orphans = [
                _ended(o, *ends[h.owner.tag]) if not o.skipped else o
                for h, o in zip(absent, orphans, strict=True)
            ]
        return Sweep(
            project_id=(await engine.identity()).project_id,
            scope=scope,
            dry_run=not request.yes,
            existing=len(holdings) - len(absent),
            orphans=tuple(orphans),
            signs_of_life=tuple(signs),
            warnings=tuple(warnings),
        )


async def _signs_now(engine: Engine, judge: Judge, doubted: Sequence[OwnerResources]) -> list[str]:
    """Reads the signs of life again. An owner that the first read missed altogether counts too."""
    cleared = {each.owner.hash for each in judge.holdings} - {each.owner.hash for each in doubted}
    found = (await sweep.survey(engine)).of_scope(judge.scope)
    again = [each for each in found if each.owner.hash not in cleared and not judge.exists(each)]
    return await engine.observe(lambda snapshot: verdicts.signs_of_life(snapshot, again), reread=True)


def _refuse_if_alive(signs: Sequence[str], request: Request) -> None:
    if request.yes and signs and not request.ignore_signs_of_life:
        raise UserError(
            f"nothing was deleted, because some of it seems to be alive. {printable(signs[0])} "
            "Delete its servers first, or pass --ignore-signs-of-life to drop that traffic."
        )


async def _ask_kubernetes(
    access: Access, request: Request, stack: contextlib.AsyncExitStack, warnings: list[str]
) -> tuple[Reader | None, Witness | None]:
    if request.cluster_is_gone:
        # Any cluster is worth asking: it may be that very one, or its restored copy, which still needs `adopt`.
        asked = await stack.enter_async_context(scopes.any_witness(access))
        if not isinstance(asked, str):
            return asked
        warnings.append(f"No cluster was asked whether it uses these resources ({asked}).")
        return None, None
    try:
        api = await stack.enter_async_context(access.api())
        heard = await witness.hear(api)
    except UserError as error:
        hint = ". If the cluster no longer exists, pass --cluster-is-gone" if request.scope else ""
        raise UserError(f"{error}{hint}") from None
    if not heard.sees_services:
        raise UserError("the list of Services lacks default/kubernetes, so it may lack others too; try again")
    return api, heard


async def _own_scope(api: Reader | None, engine: Engine) -> str:
    assert api, "only a request that names its scope can do without Kubernetes"
    return marks.scope_of((await identity.find(api, engine, cautious=True)).id)


def _if_empty(found: Survey, holdings: Sequence[OwnerResources]) -> list[str]:
    others = len({each.owner.scope for each in found.by_owner})
    if holdings or not others:
        return []
    return [
        f"Nothing has this scope's mark. The project holds {counted(others, 'other')}; see --list-scopes."
    ]


def _check_witness(judge: Judge) -> bool:
    """Refuses a cluster that is not what the flags say. Returns whether the witness is the scope's own."""
    heard, scope = judge.witness, judge.scope
    at_home = heard is not None and heard.is_cluster_of(scope, judge.holdings)
    if judge.cluster_is_gone and (at_home or judge.manages_cluster()):
        raise UserError(
            f"the cluster of scope {scope} is not gone: the API server of this kubeconfig holds it. "
            "Without --cluster-is-gone, gc removes only what has lost its owner"
        )
    if not judge.cluster_is_gone and judge.holdings and not at_home and not judge.manages_cluster():
        raise UserError(
            f"nothing shows that scope {scope} is this cluster's, so its owners may be alive elsewhere. "
            "Use that cluster's kubeconfig; or if it no longer exists, pass --cluster-is-gone"
        )
    return at_home


async def _orphan(engine: Engine, holding: OwnerResources, spared: Spared | None, request: Request) -> Orphan:
    found = [(held.kind, held.row) for held in holding.resources]
    tree = await engine.observe(lambda snapshot: resources.branches(snapshot, found, [holding.owner]))
    notices = () if spared else tuple(_staying(holding, request))
    result: Literal["skipped", "garbage"] = "skipped" if spared else "garbage"
    return Orphan(
        owner=holding.owner.label, result=result, skipped=spared, notices=notices, resources=tuple(tree)
    )


def _staying(holding: OwnerResources, request: Request) -> Iterator[Notice]:
    for row in holding.rows(LOAD_BALANCER):
        if [mark.key for mark in row["marks"]] != [HOLDER]:
            title = rows.title(LOAD_BALANCER, row)
            yield Notice(Reason.SHARED, f"The {title} is shared, and stays unless it is ours and unused.")
    kept = orphans.teardown(holding, keep_addresses=request.keep_addresses).keep
    for held in holding.resources:
        if held.kind is FLOATING_IP and held.mark.key in kept:
            yield Notice(
                Reason.KEPT, f"The {rows.title(FLOATING_IP, held.row)} stays allocated, without its mark."
            )


async def _delete(
    engine: Engine,
    garbage: Sequence[OwnerResources],
    request: Request,
    returned: Callable[[OwnerResources], bool],
) -> dict[str, tuple[Problem | None, list[Notice]]]:
    """How each one ended, by its owner's tag."""
    heard: dict[str, list[Report]] = {each.owner.tag: [] for each in garbage}
    late = True
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(request.timeout):
            await sweep.tear_down(
                engine,
                garbage,
                lambda holding, report: heard[holding.owner.tag].append(report),
                keep_addresses=request.keep_addresses,
                returned=returned,
            )
            late = False
    ends = {}
    for tag, reports in heard.items():
        last = reports[-1].outcome if reports else None
        outcome = timed_out(last) if last is None or (late and not isinstance(last, Ready)) else last
        ends[tag] = Problem.of(outcome), [notice for report in reports for notice in report.notices]
    return ends


def _ended(orphan: Orphan, problem: Problem | None, notices: Sequence[Notice]) -> Orphan:
    notices = tuple(dict.fromkeys((*orphan.notices, *notices)))
    return replace(orphan, result="failed" if problem else "deleted", problem=problem, notices=notices)
