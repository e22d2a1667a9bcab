"""The benchmark's own machinery: running a case, and what the manual makes of the figures."""

import asyncio
import dataclasses
from xml.etree import ElementTree

import pytest

from bench import chart, manual, results, running, tables, targets
from bench.api_server import ApiServer
from bench.cases import CASES
from bench.programs import MOORAGE
from moorage.sandbox.folder import Folder
from moorage.sandbox.kubernetes import Kubernetes


def run(**figures):
    return {"day": "2026-01-01", "machine": "a machine", "version": "v1.0.0", "figures": figures}


def joined(seconds, calls, megabytes):
    return run(
        joined={"seconds": seconds, "calls": calls, "cycles": 300, "cpu_seconds": 1.0, "megabytes": megabytes}
    )


def rolled(cycles):
    return run(rolled={"seconds": 1.0, "calls": 1, "cycles": cycles, "fewest_live": 20, "added_per_pool": 32})


def verdicts(figures):
    return [row[2:] for row in targets.verdicts(figures) if row[0] == "200 Nodes are replaced"]


def test_a_missed_target_and_a_peer_that_wins_are_shown():
    figures = {
        "join": {"moorage": joined(10.0, 400, 80), "occm": joined(700.0, 2300, 60)},
        "roll": {"moorage": rolled(401), "occm-raised": rolled(1200)},
    }
    assert verdicts(figures) == [("401; OCCM 1,200", "**missed**"), ("20 or more", "met")]
    assert tables.all_of(figures)["join"].splitlines()[2:] == [
        "| Moorage | **10.0** | 300 | **400** | 1.0 | 80 |",
        "| OCCM | 700 | 300 | 2,300 | 1.0 | **60** |",
        "| OCCM, raised, not run |  |  |  |  |  |",
    ]


def test_a_peer_that_was_not_run_gets_no_time_no_bar_and_no_verdict():
    figures = {"join": {"moorage": joined(7.0, 350, 80)}, "roll": {"moorage": rolled(400)}}
    assert verdicts(figures)[0] == ("", "not measured")
    label, *cells = tables.all_of(figures)["join"].splitlines()[3].strip("|").split("|")
    assert "OCCM, counted from source" in label and not "".join(cells).strip()
    bars = [each for each in ElementTree.fromstring(chart.svg(figures)) if each.get("height") == "16"]
    assert [bar.get("fill") for bar in bars] == [chart.OURS]


def test_a_time_of_several_runs_is_their_median_with_their_range():
    repeats = [joined(seconds, 400, 80)["figures"] for seconds in (9.0, 20.0, 7.0)]
    figures = {"join": {"moorage": run() | results.summary(repeats)}}
    assert "| Moorage | 9.0 (7.0-20.0) | 300 |" in tables.all_of(figures)["join"]


def test_the_manual_shows_the_stored_figures():
    stored, page = results.load(results.PATH), manual.PAGE.read_text()
    assert page == manual.filled(page, stored), "run: python -m bench --render"
    assert manual.CHART.read_text() == chart.svg(stored)


@pytest.mark.sandbox
async def test_a_write_to_a_service_counts_even_if_it_changes_nothing(tmp_path):
    async with ApiServer.started(tmp_path / "kubernetes") as cluster:
        api, web = Kubernetes(Folder(tmp_path / "kubernetes")).api, "/api/v1/namespaces/default/services/web"
        await cluster.add_services(["web"])
        before = await cluster.service_writes()
        stored = await asyncio.to_thread(api.get, web)
        for path in (web, f"{web}/status"):
            assert await asyncio.to_thread(api.patch, path, {}) == stored
        assert await cluster.service_writes() == before + 2


@pytest.mark.sandbox
async def test_a_case_runs_from_start_to_figures(tmp_path):
    case, path = (
        dataclasses.replace(CASES["join"], sizes={"services": 1, "nodes": 1}),
        tmp_path / "results.json",
    )
    assert await running.run_all([(case, MOORAGE)], path, repeats=1)
    stored = results.load(path)
    figures = stored["join"]["moorage"]["figures"]["joined"]
    assert (figures["writes"], figures["cycles"], figures["most_batches"]) == (3, 3, 1)
    assert f"| 3 | {figures['calls']} |" in tables.all_of(stored)["join"]
