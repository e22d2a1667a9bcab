"""Certificates, from the Secret to the listener, and what port 80 does beside them."""

import pytest

from moorage.clients.kube import api, informer
from moorage.clients.kube.objects import Secret
from tests.fakes.cloud import faults
from tests.fakes.kube import secret
from tests.harness.ingress import upstream
from tests.harness.ingress.manifests import ingress, pair
from tests.harness.ingress.world import IngressWorld

HOST = "shop.example"
ROUTES = [(HOST, "/", "Prefix", "shop")]
OLD, NEW, OTHER = pair(HOST, 1), pair(HOST, 2), pair("other.example", 3)


async def serving(world, tls=("tls",)):
    world.kube.apply(OLD.secret("tls"))
    world.kube.apply(OTHER.secret("other"))
    await world.serve("web", ROUTES, tls=tls)


def writes(world):
    return [(call.method, call.kind) for call in world.cloud.writes()]


async def test_a_rotation_is_upload_repoint_wait_delete_and_the_secret_goes_after_its_load_balancer():
    async with IngressWorld(services="shop") as world:
        await serving(world)
        deleted_under = []

        def before(call):
            if (call.method, call.service) == ("DELETE", "key-manager"):
                deleted_under.append([row["provisioning_status"] for row in world.balancers()])

        world.cloud.before.append(before)
        assert await world.apply(NEW.secret()) == 1
        assert writes(world) == [("POST", "secret"), ("PUT", "listener"), ("DELETE", "secret")]
        assert world.certificates() == [NEW.chain]
        await world.remove()
        assert (deleted_under, world.leftovers()) == ([["ACTIVE"], []], [])


async def test_the_secret_goes_if_tls_and_the_ledger_are_removed_while_the_controller_is_down():
    async with IngressWorld(services="shop") as world:
        await serving(world)
        await world.crash()
        world.annotate("web", {"moorage/ledger": None}, "Ingress")
        world.kube.patch("Ingress", "default/web", {"spec": {"tls": None}})
        world.start()
        await world.settle()
        assert world.listener(443) is None and world.rows("secret") == []


async def test_every_chain_is_uploaded_whole_and_equal_content_only_once():
    async with IngressWorld(services="shop") as world:
        world.kube.apply(OLD.secret("copy"))
        await serving(world, ["tls", "other", "copy"])
        assert (world.certificates(), len(world.rows("secret"))) == ([OLD.chain, OTHER.chain], 2)
        assert await world.apply(OLD.secret(crt=b"renewed by hand\n" + OLD.crt)) == 0
        assert writes(world) == []


async def test_a_certificate_that_octavia_cannot_fetch_is_reported_and_uploaded_only_once():
    async with IngressWorld(services="shop") as world:
        refusal = faults.error(400, "Could not retrieve certificate: ['ref']")
        rule = world.cloud.inject(refusal, "POST", "load-balancer", "loadbalancers", times=None)
        await serving(world)
        await world.restart()
        await world.wait(100)
        assert rule.hits > 3 and "Could not retrieve certificate" in world.warnings("web")[0]
        rule.remove()
        await world.until(world.address)
        assert (len(world.rows("secret")), world.certificates()) == (1, [OLD.chain])


@pytest.mark.parametrize("spoil", ["mismatch", "empty", "deleted", "renamed"])
async def test_an_unusable_secret_leaves_the_old_certificate_serving_across_restarts_and_holds_up_nothing(
    spoil,
):
    async with IngressWorld(services="shop") as world:
        await serving(world, ["tls", "other"])
        names = ["next" if spoil == "renamed" else "tls", "other"]
        {
            "mismatch": lambda: world.kube.apply(NEW.secret(key=OLD.pem_key())),
            "empty": lambda: world.kube.apply(NEW.secret(crt=b"")),
            "deleted": lambda: world.kube.delete("Secret", "default/tls"),
            "renamed": lambda: world.kube.apply(ingress("web", ROUTES, tls=names)),
        }[spoil]()
        world.cloud.forget()
        await world.wait(20)
        await world.crash()
        world.annotate("web", {"moorage/ledger": None}, "Ingress")
        world.start()
        await world.wait(130)
        assert (writes(world), world.certificates()) == ([], [OLD.chain, OTHER.chain])
        assert {warning.partition(":")[0] for warning in world.warnings("web")} == {
            "CertificateRefused",
            "Failed",
        }

        renewed = pair("other.example", 4)
        world.add_node()
        await world.apply(renewed.secret("other"))
        assert (world.certificates(), len(world.rows("member"))) == ([OLD.chain, renewed.chain], 3)
        await world.apply(NEW.secret(names[0]))
        assert (world.certificates(), len(world.rows("secret"))) == ([NEW.chain, renewed.chain], 2)


async def test_a_secret_spoilt_in_the_middle_of_a_rotation_leaves_whichever_certificate_is_serving():
    for delay in (0.05, 0.2, 1, 3):
        async with IngressWorld(services="shop") as world:
            await serving(world)
            served = world.record(world.certificates)
            world.kube.apply(NEW.secret())
            await world.wait(delay)
            world.kube.delete("Secret", "default/tls")
            await world.wait(100)
            assert served in ([[OLD.chain]], [[OLD.chain], [NEW.chain]])
            assert len(world.rows("secret")) == 1


async def test_an_ingress_that_comes_before_its_secret_waits_and_then_takes_one_cycle():
    async with IngressWorld(services="shop") as world:
        await world.serve("web", ROUTES, tls=["tls"])
        assert world.leftovers() == []
        assert any("NoCertificate" in warning for warning in world.warnings("web"))
        assert await world.apply(OLD.secret()) == 1


async def test_a_missing_secret_costs_only_the_hosts_that_it_is_for_which_are_never_served_in_plain():
    async with IngressWorld(services="shop blog") as world:
        routes = [*ROUTES, ("blog.example", "/", "Prefix", "blog")]
        met = world.record(lambda: world.visit("/", HOST))
        await world.serve("web", routes, default="blog", tls=[("tls", [HOST])])
        assert world.address()
        assert (world.visit("/", "blog.example"), world.visit("/", HOST, 443)) == ("blog", None)
        await world.apply(OLD.secret())
        assert (world.visit("/", HOST, 443), met) == ("shop", [None, f"https://{HOST}/"])


async def test_tls_can_be_added_and_removed_and_no_redirect_ever_leads_to_a_closed_port():
    async with IngressWorld(services="shop") as world:
        await world.serve("web", ROUTES)
        met = world.record(lambda: (world.visit("/", HOST), world.visit("/", HOST, 443)))
        await world.serve("web", ROUTES, tls=["tls"])
        await world.apply(OLD.secret())
        await world.serve("web", ROUTES)
        plain, both, redirected = ("shop", None), ("shop", "shop"), (f"https://{HOST}/", "shop")
        assert met == [plain, both, redirected, both, plain]
        assert world.rows("secret") == []


@pytest.mark.parametrize(
    ("mode", "hosts", "expected"),
    [
        (None, [], ["https://a.example/", 503, "https://blog.test/", 503]),
        (None, ["*.example"], ["https://a.example/", 503, "blog", "rest"]),
        (None, ["a.example"], ["https://a.example/", "any", "blog", "rest"]),
        ("Serve", [], ["shop", "any", "blog", "rest"]),
        ("serve", [], ["shop", "any", "blog", "rest"]),
        ("closed", [], [None] * 4),
    ],
)
async def test_port_80_serves_nothing_that_tls_covers_unless_it_is_told_to(mode, hosts, expected):
    targets = {"a.example": "shop", "*.example": "any", "blog.test": "blog"}
    routes = [(host, "/", "Prefix", name) for host, name in targets.items()]
    visitors = ["a.example", "b.example", "blog.test", "other"]
    async with IngressWorld(services="shop any blog rest") as world:
        world.kube.apply(OLD.secret())
        annotations = {"moorage/plain-http": mode} if mode else {}
        assert (
            await world.serve("web", routes, default="rest", tls=[("tls", hosts)], annotations=annotations)
            == 1
        )
        assert [world.visit("/", host) for host in visitors] == expected
        assert [world.visit("/", host, 443) for host in visitors] == ["shop", "any", "blog", "rest"]


async def test_a_secret_deleted_from_barbican_is_put_back_before_any_write_that_would_hang():
    async with IngressWorld(services="shop blog") as world:
        await serving(world)
        world.project.delete("secret", world.one("secret")["id"])
        await world.serve("web", [*ROUTES, ("/blog", "blog")], tls=["tls"])
        assert writes(world)[:2] == [("POST", "secret"), ("PUT", "listener")]
        assert (world.certificates(), world.visit("/blog", port=443)) == ([OLD.chain], "blog")


@pytest.mark.parametrize("late", ["/loadbalancers$", "/listeners/"])
async def test_a_secret_outlasts_a_write_that_names_it_and_is_still_on_its_way(late):
    async with IngressWorld(services="shop") as world:
        rule = world.cloud.inject(faults.late(20, reset=True), "WRITE", "load-balancer", late)
        if late == "/listeners/":
            await serving(world)
        world.kube.apply(NEW.secret())
        world.kube.apply(ingress("web", ROUTES, tls=["tls"]))
        await world.until(lambda: rule.hits)
        world.kube.apply(OLD.secret())
        await world.wait(150)
        [write] = [call for call in world.cloud.writes() if call.fault]
        assert min(call.sent for call in world.cloud.calls("DELETE", "key-manager")) > write.time
        assert (world.certificates(), len(world.rows("secret"))) == ([OLD.chain], 1)


async def test_a_secret_whose_delete_is_still_on_its_way_is_given_to_no_listener():
    async with IngressWorld(services="shop") as world:
        await serving(world)
        served = world.record(world.certificates)
        rule = world.cloud.inject(faults.late(20, reset=True), "DELETE", "key-manager")
        world.kube.apply(NEW.secret())
        await world.until(lambda: rule.hits)
        world.kube.apply(OLD.secret())
        await world.wait(150)
        assert (served, len(world.rows("secret"))) == ([[OLD.chain], [NEW.chain], [OLD.chain]], 1)


async def test_members_too_are_set_only_after_a_new_look_at_the_secrets():
    async with IngressWorld(services="shop") as world:
        await serving(world)
        await world.wait(45)  # past a resync, whose reads all owners share
        world.project.delete("secret", world.one("secret")["id"])
        world.cloud.forget()
        world.add_node()
        await world.settle()
        assert writes(world) == [("POST", "secret"), ("PUT", "listener"), ("PUT", "member")]


async def test_only_the_secrets_in_use_are_read_and_each_only_when_it_changes(monkeypatch):
    read = []

    def noting(data, type, decode=api.decode):
        found = decode(data, type)
        read.extend([found.key] if isinstance(found, Secret) else [])
        return found

    monkeypatch.setattr(api, "decode", noting)
    monkeypatch.setattr(informer, "decode", noting)
    async with IngressWorld(services="shop") as world:
        world.kube.apply(secret("unrelated", {"password": "hunter2"}))
        await serving(world)
        await world.apply(secret("unrelated", {"password": "hunter3"}))
        await world.wait(200)
        await world.apply(NEW.secret())
    assert read == ["default/tls"] * 2


async def test_an_ingress_without_tls_does_not_need_barbican():
    async with IngressWorld(services="shop") as world:
        world.cloud.inject(faults.bad_gateway(), "GET", "key-manager", times=None)
        assert await world.serve("web", ROUTES) == 1


async def test_deleting_web_leaves_nothing_of_it_and_changes_nothing_of_web2():
    async with IngressWorld(services="shop", conf="manage-security-groups=true") as world:
        world.kube.apply(OLD.secret())
        await world.serve("web2", [("/", "shop")], tls=["tls"])
        theirs = {id: dict(world.cloud.row(kind, id)) for kind, id in world.leftovers()}
        await serving(world)
        assert world.certificates("web") == world.certificates("web2") == [OLD.chain]
        await world.remove("web")
        assert {id: dict(world.cloud.row(kind, id)) for kind, id in world.leftovers()} == theirs


@pytest.mark.parametrize("hosts", [[HOST], ["*.example"]])
async def test_a_host_that_waits_for_its_first_certificate_serves_on_and_holds_up_no_other(hosts):
    async with IngressWorld(services="shop blog news") as world:
        await world.serve("web", [*ROUTES, ("blog.test", "/", "Prefix", "blog")])
        met = world.record(lambda: world.visit("/", HOST))
        routes = [*ROUTES, ("blog.test", "/new", "Prefix", "blog"), ("/", "news")]
        await world.serve("web", routes, tls=[("tls", hosts)])
        assert [world.visit(path, "blog.test") for path in ("/new", "/")] == ["blog", "news"]
        await world.apply(OLD.secret())
        assert (met, world.visit("/", HOST, 443)) == (["shop", f"https://{HOST}/"], "shop")


async def test_port_80_does_not_close_in_favour_of_a_port_443_that_cannot_open():
    async with IngressWorld(services="shop") as world:
        await world.serve("web", [("/", "shop")])
        met = world.record(lambda: (world.visit("/"), world.visit("/", port=443)))
        await world.serve("web", [("/", "shop")], tls=["tls"])
        await world.apply(OLD.secret())
        assert met == [("shop", None), ("shop", "shop"), (None, "shop")]


async def test_of_two_copies_of_a_secret_the_one_in_use_goes_only_once_the_listener_has_the_other():
    async with IngressWorld(services="shop") as world:
        await serving(world)
        ref = upstream.upload(world, world.one("secret")["name"], OLD)["secret_ref"]
        world.project.update(
            "listener", world.listener(443)["id"], default_tls_container_ref=ref, sni_container_refs=[ref]
        )
        world.cloud.inject(faults.throttled(5), "PUT", "load-balancer")
        served = world.record(world.certificates)
        await world.wait(130)
        assert (served, len(world.rows("secret"))) == ([[OLD.chain]], 1)


async def test_a_listener_that_has_lost_its_secret_goes_first_or_an_older_cloud_would_hang():
    async with IngressWorld("octavia14", services="shop") as world:
        await serving(world)
        world.project.delete("secret", world.one("secret")["id"])
        await world.remove()
        assert world.leftovers() == []


async def test_a_pool_that_waits_for_a_secret_is_kept_out_of_the_create_where_it_would_hang():
    async with IngressWorld("old", services="shop api") as world:
        await world.serve("web", ROUTES, default="api", tls=[("tls", [HOST])])
        await world.wait(60)
        assert [row["provisioning_status"] for row in world.rows("pool")] == ["ACTIVE"] * 2
