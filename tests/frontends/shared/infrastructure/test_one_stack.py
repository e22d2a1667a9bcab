"""A whole cluster as one Stack, through the engine, on the model cloud."""

import asyncio
import contextlib

import pytest

from moorage.clients.openstack.cloud import connect
from moorage.engine.engine import Engine
from moorage.engine.job import Job, Unstored
from moorage.frontends.shared.infrastructure import groups, lookups, network, part
from moorage.frontends.shared.infrastructure.api import ApiBalancer, api_balancer
from moorage.frontends.shared.infrastructure.machine import (
    Boot,
    Disk,
    WantedMachine,
    WantedPort,
    machine,
    port_key,
)
from moorage.frontends.shared.infrastructure.part import Label
from moorage.model import owners
from moorage.model.balancer import Address
from moorage.model.marks import Owner
from moorage.model.outcome import Ready
from moorage.model.refs import Ref
from moorage.support.config import Credentials, Settings
from tests.fakes.cloud import FakeCloud
from tests.fakes.kube import service
from tests.harness.virtual import VirtualClock
from tests.harness.world import World

OWNER = Owner.of("scope", owners.CLUSTER, "", "demo", "uid")


def build(snapshot, count, image="blank"):
    external = lookups.external_network(snapshot, "--external")["id"]
    router = network.WantedRouter(label=Label("ours"), external_network_id=external)
    net = network.WantedNetwork(
        label=Label("ours", tags=("a",)), subnet_label=Label("ours"), cidr="10.6.0.0/24", router=router
    )
    rules = [*groups.open_egress(), groups.ingress("tcp", 6443), groups.ingress(group=Ref("nodes"))]
    boot = lookups.or_obstacle(
        lambda: Boot(
            lookups.image(snapshot, image, "--image")["id"],
            lookups.flavor(snapshot, "small", "--size")["id"],
            b"#cloud-config",
            Ref("spread"),
        )
    )
    names = [f"cp-{number}" for number in range(count)]
    machines = [
        WantedMachine(
            key=name,
            name=name,
            boot=boot,
            ports=(
                WantedPort(label=Label(f"{name}-0"), location=net.location, security_groups=(Ref("nodes"),)),
            ),
            root=Disk(label=Label(f"{name}-root"), size=5) if name == "cp-1" else None,
            disks=(Disk(label=Label(f"{name}-etcd"), size=1, device="etcd"),) if name != "cp-0" else (),
            floating=Address(network_id=external) if name == "cp-0" else None,
        )
        for name in names
    ]
    api = ApiBalancer(
        label=Label("api"),
        location=net.location,
        floating=Address(network_id=external),
        allowed_cidrs=("192.0.2.0/24",),
        allowed_routers=(network.ROUTER,),
        backend_ports=tuple((name, port_key(name)) for name in names),
    )
    parts = [
        network.network(net),
        groups.security_group("nodes", Label("nodes"), rules),
        groups.server_group(snapshot, "spread", "spread"),
        *map(machine, machines),
        api_balancer(snapshot, api),
    ]
    return part.stack(OWNER, parts)


class Site:
    def __init__(self, cloud, project, engine):
        self.cloud, self.project, self.engine = cloud, project, engine
        self.ledger = Unstored()

    def job(self, count=3, **more):
        return Job(OWNER, lambda snapshot: build(snapshot, count, **more), self.ledger)

    async def make(self, count=3, **more):
        return await self.settle(self.job(count, **more))

    async def delete(self):
        job = Job(OWNER, lambda snapshot: part.cluster_teardown(OWNER), self.ledger, leaving=True)
        return await self.settle(job)

    async def settle(self, job):
        seen = []
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(600):
                await self.engine.settle(job, seen.append)
        return seen[-1].outcome

    def named(self, kind, name):
        return next(row for row in self.project.rows(kind) if row["name"] == name)


@contextlib.asynccontextmanager
async def location(profile="amphora"):
    cloud = FakeCloud(VirtualClock(), profile, seed=1, cycle=2.0, latency=0.02)
    project, clock = cloud.project(), VirtualClock()
    client = connect(Credentials.of(project.auth()), Settings(), clock, transport=cloud.transport())
    async with Engine(client, Settings(), clock) as engine:
        yield Site(cloud, project, engine)
    assert not cloud.errors


@pytest.mark.parametrize("profile", ["amphora", "gateway"])
async def test_it_is_previewed_made_left_alone_scaled_and_deleted(profile):
    async with location(profile) as it:
        before = it.project.inventory()
        preview = await it.engine.preview(it.job())
        assert {"server", "loadbalancer", "volume", "router"} <= {
            step.kind.name for step in preview.remaining
        }
        assert it.cloud.writes() == []

        assert await it.make() == Ready()
        assert len(it.project.rows("member")) == 3
        gateway = it.named("router", "ours")["external_gateway_info"]["external_fixed_ips"][0]["ip_address"]
        assert set(it.project.rows("listener")[0]["allowed_cidrs"]) == {"192.0.2.0/24", f"{gateway}/32"}
        assert [call for call in it.cloud.writes() if call.status >= 400] == []

        it.cloud.forget()
        assert await it.make() == Ready()
        assert await it.make(image="deleted since") == Ready()
        assert it.cloud.writes() == []

        assert await it.make(1) == Ready()
        assert [len(it.project.rows(kind)) for kind in ("server", "member", "volume")] == [1, 1, 0]
        assert await it.delete() == Ready()
        assert it.project.inventory() == before


async def test_an_image_that_is_missing_blocks_only_the_servers_that_are_missing():
    async with location() as it:
        await it.make(1)
        outcome = await it.make(2, image="ubuntu")
        assert (outcome.reason, len(it.project.rows("server"))) == ("NotFound", 1)
        assert "image named ubuntu (from --image)" in outcome.message


async def test_a_port_taken_from_a_running_server_is_reported_and_not_made_again():
    async with location() as it:
        await it.make()
        it.project.delete("port", it.named("port", "cp-2-0")["id"])
        await asyncio.sleep(60)  # the shared reads expire
        assert (await it.make()).reason == "PartMissing"
        assert all(row["name"] != "cp-2-0" for row in it.project.rows("port"))


async def workload(it, cluster_id, subnet_id, *names):
    """A controller serves these Services and dies."""
    conf = f"subnet-id={subnet_id}\nmanage-security-groups=true\n"
    async with World(cloud=it.cloud, project=it.project, nodes=0, conf=conf, cluster_id=cluster_id) as world:
        for number, name in enumerate(names):
            shared = {
                "loadbalancer.openstack.org/load-balancer-id": it.project.rows("loadbalancer")[-1]["id"]
            }
            world.kube.apply(service(name, [80 + number], annotations=shared if name == "guest" else {}))
            await world.until(lambda name=name: world.address(name))
        await world.settle()


async def test_what_its_services_left_on_its_network_goes_with_it():
    async with location() as it:
        await it.make(1)
        own = it.project.inventory()
        await workload(it, "scope", it.project.subnet_id, "elsewhere")
        elsewhere = {kind: set(ids) - set(own.get(kind, ())) for kind, ids in it.project.inventory().items()}
        await workload(it, "scope", it.named("subnet", "ours")["id"], "web", "shared", "guest")
        assert await it.delete() == Ready()
        for kind in ("loadbalancer", "floatingip", "port"):
            assert elsewhere[kind] <= set(it.project.inventory()[kind])
        assert [len(it.project.rows(kind)) for kind in ("loadbalancer", "floatingip", "network")] == [1, 1, 1]
        assert len(it.project.rows("security_group")) == 2


async def test_a_load_balancer_of_another_scope_is_named_and_left():
    async with location() as it:
        await it.make(1)
        await workload(it, "another", it.named("subnet", "ours")["id"], "web")
        outcome = await it.delete()
        assert outcome.reason == "InUse"
        assert it.project.rows("loadbalancer")[0]["vip_port_id"] in outcome.message
