"""A wrong annotation is reported, and changes nothing."""

import pytest

from moorage.frontends.services import annotations
from tests.harness.services import (
    delete,
    noted,
    serve,
    upload,
    warned,
    written,
)
from tests.harness.world import World


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (noted(**{"class": "nope"}), "nope"),
        (noted(proxy_protocol="true", x_forwarded_for="true"), "together"),
        (noted(hostname="Web.example"), "DNS name"),
        (noted(hostname="192.0.2.1"), "DNS name"),
        (noted(floating_subnet="~("), "regular expression"),
        (noted(floating_subnet="~" + "a" * 2000), "longer than"),
        (noted(floating_subnet="~(.*)*" * 30 + "x"), "matches"),
        (noted(default_tls_container_ref="cert.pem"), "/secrets/ID"),
        (noted(member_subnet_id="x&y=1"), "member-subnet-id"),
        ({annotations.SOURCE_RANGES: "10.0.0.0/33"}, "10.0.0.0/33"),
        ({annotations.SOURCE_RANGES: "2001:db8::/32"}, "everybody"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_annotation_gets_one_message_and_changes_nothing_and_does_not_stop_deletion(given, named):
    async with World() as world:
        address = await serve(world)
        world.cloud.forget()
        world.annotate("web", given)
        await world.wait(200)
        (warning,) = world.warnings("web")
        assert named in warning and written(world) == [] and world.address("web") == address
        await delete(world)
        assert world.leftovers() == []


@pytest.mark.parametrize("name", ["proxy-protocol", "x-forwarded-for", "enable-health-monitor"])
async def test_a_slip_in_a_switch_of_a_live_service_is_reported_and_changes_nothing(name):
    async with World() as world:
        await serve(world, externalTrafficPolicy="Local", annotations={annotations.full(name): "true"})
        world.cloud.forget()
        world.annotate("web", {annotations.full(name): "True"})
        await world.wait(130)
        (warning,) = world.warnings("web")
        assert name in warning and "'True'" in warning and written(world) == []


async def test_a_loosely_spelt_switch_counts_for_a_new_service():
    async with World() as world:
        await serve(world, annotations=noted(proxy_protocol="True", enable_health_monitor="yes"))
        assert world.one("pool")["protocol"] == "PROXY" and world.one("healthmonitor")


async def test_a_loosely_spelt_switch_changes_neither_the_pool_nor_the_status_of_a_live_service():
    async with World(conf="enable-ingress-hostname=true") as world:
        address = await serve(world)
        world.annotate("web", noted(proxy_protocol="True"))
        await world.settle()
        assert (world.one("pool")["protocol"], world.address("web")) == ("TCP", address)


async def test_what_occm_silently_ignores_is_ignored_aloud():
    async with World() as world:
        await serve(world, annotations=noted(connection_limit="1k", time_out="5"))
        assert world.one("listener")["connection_limit"] == -1
        assert warned(world, "'1k' is not a whole number") and warned(world, "time-out means nothing")


async def test_a_slip_in_x_forwarded_for_leaves_the_header_on_a_tls_listener():
    async with World() as world:
        ref = upload(world)
        await serve(world, annotations=noted(default_tls_container_ref=ref, x_forwarded_for="true"))
        world.annotate("web", noted(x_forwarded_for="True"))
        await world.settle()
        assert world.one("listener")["insert_headers"] == {"X-Forwarded-For": "true"}


@pytest.mark.parametrize(
    ("text", "timeout"),
    [("3.6e+06", 3600000), ("7000\n", 7000), ("7000.0", 7000), ("1h", 900000), ("0.5", 900000), ("", 50000)],
)
async def test_a_number_is_read_as_generators_write_it_and_a_slip_leaves_the_listener_as_it_is(text, timeout):
    async with World() as world:
        await serve(world, annotations=noted(timeout_client_data="900000", connection_limit="100"))
        world.annotate("web", noted(timeout_client_data=text, connection_limit="1k"))
        await world.settle()
        listener = world.one("listener")
        assert (listener["timeout_client_data"], listener["connection_limit"]) == (timeout, 100)


async def test_more_retries_than_octavia_takes_do_not_cost_a_service_its_monitor():
    async with World() as world:
        given = noted(health_monitor_max_retries="20", lb_method="least_connections")
        await serve(world, externalTrafficPolicy="Local", annotations=given)
        assert world.one("healthmonitor") and warned(world, "between 1 and 10")
        assert world.one("pool")["lb_algorithm"] == "LEAST_CONNECTIONS"
