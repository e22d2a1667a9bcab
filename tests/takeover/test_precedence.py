"""Settings of OCCM that no other test sets, and the order in which it reads them."""

import pytest

from moorage.config import load
from moorage.errors import UserError
from tests.fakekube import service
from tests.services.support import noted, serve
from tests.world import World


@pytest.mark.parametrize("key", ["floating-network-id", "floating-subnet-id", "floating-subnet"])
async def test_a_floating_ip_comes_from_the_class_then_the_annotation_then_cloud_conf(key):
    async with World(running=False) as world:
        admin, project, values = world.cloud.admin, world.project, []
        for number in (1, 2, 3):
            network = project.external_network_id
            if key == "floating-network-id":
                network = admin.create("network", **{"router:external": True})["id"]
            fields = {"name": f"s{number}", "cidr": f"198.18.{number}.0/24", "ip_version": 4}
            subnet = admin.create("subnet", network_id=network, **fields)
            if key == "floating-network-id":
                router = project.create("router", external_gateway_info={"network_id": network})
                port = project.create("port", network_id=project.network_id)
                path = f"/routers/{router['id']}/add_router_interface"
                project.call("PUT", "network", path, {"port_id": port["id"]})
            values.append(
                {"floating-network-id": network, "floating-subnet-id": subnet["id"]}.get(key, f"s{number}")
            )
        world.conf = f'{key}={values[2]}\n[LoadBalancerClass "edge"]\n{key}={values[0]}'
        world.start()
        given = noted(**{key: values[1]})
        assert (await serve(world, "a", annotations=given | noted(**{"class": "edge"}))).startswith(
            "198.18.1."
        )
        assert (await serve(world, "b", annotations=given)).startswith("198.18.2.")
        assert (await serve(world, "c")).startswith("198.18.3.")


async def test_with_load_balancers_switched_off_a_service_is_left_alone():
    async with World(conf="enabled=false", controllers=("service", "cloud-node")) as world:
        world.kube.apply(service("web"))
        await world.wait(70)
        assert not world.cloud.writes() and not world.service("web")["metadata"].get("finalizers")


def loaded(tmp_path, text):
    path = tmp_path / "cloud.conf"
    path.write_text(
        f"[Global]\nauth-url=http://127.0.0.1/v3\nusername=ann\npassword=x\ntenant-name=shop\n{text}"
    )
    return load(path)


def test_domains_and_the_endpoint_type_reach_the_credentials(tmp_path):
    text = "tenant-domain-id=a\ntenant-domain-name=b\nuser-domain-id=c\nos-endpoint-type=internal"
    found = loaded(tmp_path, text).credentials
    assert [found[name] for name in ("project_domain_id", "project_domain_name", "user_domain_id")] == [
        "a",
        "b",
        "c",
    ]
    assert found.interface == "internal"


@pytest.mark.parametrize("text", ["[LoadBalancer]\nlb-version=v1", "[Metadata]\nsearch-order=disk"])
def test_what_stops_occm_is_refused_with_its_line(tmp_path, text):
    with pytest.raises(UserError, match="line 7"):
        loaded(tmp_path, text)
