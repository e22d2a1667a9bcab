"""`moorage plan` and `moorage status`."""

import pytest

from moorage.frontends.shared.display.terminal import as_json
from moorage.support.errors import UserError
from tests.fakes.cloud import faults
from tests.fakes.kube import OCCM_RULES, service
from tests.harness.operations import EVERYTHING, Site, data, text

NOISE = "[bold]x[/] :smile: \x1b[2J\x9b31m\u202e\nReady"


async def test_a_plan_shows_what_the_controller_then_does_and_writes_nothing():
    async with Site(conf="create-monitor=true", running=False) as site:
        site.operator_rules = OCCM_RULES
        site.kube.apply(service("web", [80, 443]))
        plan = await site.plan()
        assert (plan.exit_code, plan.cycles, site.cloud.writes()) == (2, 1, [])
        assert text(plan).splitlines() == [
            "Service default/web (1 cycle)",
            "  + create port moorage-vip: the load balancer needs it",
            "  + create load balancer kube_service_kubernetes_default_web with 2 listeners, 2 pools, "
            "6 members: it does not exist",
            "  + create floating IP: it does not exist",
            "",
            "Plan: 3 to create, 0 to change, 0 to delete; 1 load balancer cycle.",
            "Owners: 1 changing, 0 unchanged, 0 that cannot be planned.",
        ]
        assert not [call for call in site.kube.calls if call.resource == "leases" and call.verb != "get"]

        site.start()
        await site.settle()
        (owner,) = data(plan)["owners"]
        creates = [call.kind for call in site.cloud.writes() if call.method == "POST"]
        assert creates == [step["kind"] for step in owner["steps"]]
        assert [call.body for call in site.cloud.writes() if call.method != "POST"] == [
            {"port": {"device_id": f"lb-{site.one('loadbalancer')['id']}"}}  # which no plan can know before
        ]
        plan = await site.plan()
        assert (plan.exit_code, text(plan)) == (0, "No changes. Checked 1 owner.\n")


async def test_an_owner_that_cannot_be_planned_is_an_error_and_the_others_are_still_shown():
    async with Site(running=False) as site:
        site.kube.apply(service("good", [80]))
        site.kube.apply(service("bad", [80], annotations={"loadbalancer.openstack.org/subnet-id": "nowhere"}))
        plan = await site.plan()
        assert plan.exit_code == 1
        assert [(each.owner, each.result) for each in plan.owners] == [
            ("Service default/bad", "error"),
            ("Service default/good", "changes"),
        ]
        assert "Blocked (NotFound): Project demo" in text(plan)


async def test_a_takeover_says_that_the_load_balancer_and_the_address_stay():
    async with Site() as site:
        await site.serve("web")
        await site.share("zoo", [81], host="web")
        await site.crash()
        site.unmark()
        for name in ("web", "zoo"):
            site.annotate(name, {"moorage/ledger": None})
        site.kube.patch("Service", "default/web", {"spec": {"sessionAffinity": "ClientIP"}})
        plan = await site.plan()
        for owner in plan.owners:
            assert (owner.takeover, owner.address_kept, owner.cycles) == (True, True, 1)
            assert {step.action for step in owner.steps} == {"update"}
        assert plan.cycles == 1 and "; 1 load balancer cycle." in text(plan)
        assert f"keeps its load balancer and its address, {site.address('web')}" in text(plan)
        assert "! LeftAsFound:" in text(plan) and "(2 taken over)" in text(plan)


async def test_a_paused_owner_gets_no_write_and_both_commands_show_what_is_held_back():
    async with Site() as site:
        await site.serve("web")
        site.annotate("web", {"moorage/paused": "true"})
        site.cloud.forget()
        site.kube.delete("Service", "default/web")
        await site.wait(200)
        assert "Service default/web (being deleted, paused, 1 cycle)" in text(await site.plan())
        (owner,) = (await site.status()).owners
        assert (owner.state, owner.problem.reason, site.cloud.writes()) == ("waiting", "Paused", [])
        site.annotate("web", {"moorage/paused": None})
        await site.until(lambda: not site.service("web"))
        assert site.leftovers() == []


async def test_status_goes_down_to_members_and_shows_each_sharer_only_its_own():
    async with Site(conf=EVERYTHING, nodes=2) as site:
        await site.serve("a", [80])
        await site.share("b", [81], host="a")
        site.cloud.forget()
        report = await site.status()
        assert site.cloud.writes() == []
        for owner, port in zip(data(report)["owners"], (80, 81), strict=True):
            assert (owner["state"], owner["address"]) == ("ready", site.address("a"))
            balancer = next(each for each in owner["resources"] if each["kind"] == "loadbalancer")
            (listener,) = [each for each in balancer["children"] if each["kind"] == "listener"]
            (pool,) = listener["children"]
            assert listener["detail"] == f"TCP:{port}"
            assert [each["kind"] for each in pool["children"]] == ["healthmonitor", "member", "member"]
        assert text(report).splitlines()[-1].startswith("2 owners: 2 ready, 0 waiting, 0 blocked")


async def test_status_passes_on_what_only_the_running_controller_knows_and_since_when():
    async with Site() as site:
        site.project.set_quota(floatingip=0)
        site.kube.apply(service("web", [80]))
        await site.wait(630)
        report = await site.status()
        (owner,) = report.owners
        assert (owner.state, owner.problem.reason) == ("blocked", "QuotaExceeded")
        assert "Blocked for 10m (QuotaExceeded): Could not create" in text(report)
        assert text(report).count(owner.problem.remedy) == 1


async def test_status_says_for_how_long_a_load_balancer_has_been_stuck():
    async with Site() as site:
        site.cloud.stall("create_load_balancer")
        site.kube.apply(service("web", [80]))
        await site.wait(930)
        shown = text(await site.status())
        assert "Blocked for 15m (Stuck)" in shown and "PENDING_CREATE" in shown


async def test_names_and_annotations_stay_text():
    async with Site() as site:
        await site.serve("web")
        await site.crash()
        site.project.update("listener", site.one("listener")["id"], name=NOISE)
        site.annotate("web", {f"loadbalancer.openstack.org/{NOISE}": "x"})
        for report in (await site.status(), await site.plan()):
            assert all(line.isprintable() for line in text(report).splitlines())
            assert r"[bold]x[/] :smile: \x1b[2J\x9b31m\u202e\nReady" in text(report)
            assert NOISE in data(report)["owners"][0]["notices"][0]["message"]
            assert as_json(report).isascii()


@pytest.mark.parametrize("command", ["plan", "gc"])
@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        (lambda site: site.kube.unreachable.add("operator"), "Kubernetes: cannot list"),
        (lambda site: setattr(site, "operator_rules", {"nodes": {"list"}}), "cannot list resource"),
        (lambda site: site.cloud.inject(faults.refused(), times=None), "Keystone at .* connection refused"),
        (lambda site: site.cloud.inject(faults.hang(), "GET", "load-balancer", times=None), "Octavia at"),
        (lambda site: site.auth.update(password="wrong"), "cannot log in"),
    ],
    ids=["no API server", "no permission", "no cloud", "Octavia hangs", "wrong password"],
)
async def test_what_cannot_be_reached_is_one_message_and_no_hang(command, trouble, message, caplog):
    async with Site(running=False) as site:
        for name in "abc":
            site.kube.apply(service(name, [80]))
        trouble(site)
        began = site.clock.monotonic()
        with pytest.raises(UserError, match=message) as failure:
            await getattr(site, command)()
        assert "\n" not in str(failure.value) and site.clock.monotonic() - began < 600
        assert [record for record in caplog.records if record.levelname in ("WARNING", "ERROR")] == []
