"""What we rely on, shown on the model and on a real API server alike."""

import asyncio
import contextlib

import pytest
from msgspec import field

from moorage.clients.kube import api as api_module
from moorage.clients.kube.api import Api
from moorage.clients.kube.connect import connect
from moorage.clients.kube.edits import add_finalizer, remove_finalizer
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.events import Recorder
from moorage.clients.kube.informer import Informers
from moorage.clients.kube.lease import Election, LeaseSettings
from moorage.clients.kube.objects import (
    EVENTS,
    LEASES,
    NODES,
    SECRETS,
    SERVICES,
    LoadBalancerIngress,
    Meta,
    NodeAddress,
    Object,
    ResourceType,
)
from moorage.support.clock import Clock
from tests.fakes.kube import FakeKube, node, secret, service
from tests.harness.e2e import eventually


class Widget(Object, frozen=True):
    spec: dict = field(default_factory=dict)
    status: dict = field(default_factory=dict)


class Event(Object, frozen=True):
    count: int = 0
    message: str = ""


WIDGETS = ResourceType("example.com", "v1", "widgets", "Widget", True, Widget)
DEFINITION = {
    "metadata": {"name": "widgets.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                },
            }
        ],
    },
}
ADDRESS = {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}
clock = Clock()


class Server:
    def __init__(self, real):
        self.real, self.model = real, FakeKube()

    async def __aenter__(self):
        self.connection = (
            await connect(str(self.real.kubeconfig), clock) if self.real else self.model.connect()
        )
        return Api(self.connection, clock)

    async def __aexit__(self, *_):
        await self.connection.transport.close()

    def install_widgets(self):
        if self.real:
            self.real.api.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", DEFINITION)
            eventually(lambda: self.real.api.request("GET", WIDGETS.path()).status == 200)
        else:
            self.model.install(WIDGETS)
            self.model.compact()  # a new type's history starts when it is installed


@pytest.fixture(params=["model", pytest.param("real", marks=pytest.mark.sandbox)])
def server(request):
    return Server(request.getfixturevalue("kube") if request.param == "real" else None)


async def failure(call):
    with pytest.raises(KubeError) as caught:
        await call
    return caught.value.meaning


async def until(check):
    async with asyncio.timeout(60):
        while not check():
            await asyncio.sleep(0.02)


async def test_a_service_is_given_defaults_and_node_ports_and_loses_them_with_its_type(server):
    async with server as api:
        manifest = service(
            ports=[80, (53, "UDP")],
            externalTrafficPolicy="Local",
            loadBalancerIP="192.0.2.1",
            loadBalancerClass="x",
        )
        web = await api.create(SERVICES, "default", manifest | ADDRESS)
        spec = web.spec
        assert len({spec.health_check_node_port, *(port.node_port for port in spec.ports)} - {0}) == 3
        assert (spec.load_balancer_ip, spec.load_balancer_class, spec.ip_families) == (
            "192.0.2.1",
            "x",
            ("IPv4",),
        )
        assert (web.metadata.generation, web.status.load_balancer.ingress) == (0, ())

        assert await api.patch(SERVICES, web, ADDRESS) == web
        web = await api.patch(
            SERVICES, web, ADDRESS | {"spec": {"sessionAffinity": "ClientIP"}}, subresource="status"
        )
        assert web.status.load_balancer.ingress == (LoadBalancerIngress("192.0.2.1", ip_mode="VIP"),)
        assert web.spec == spec
        edited = await api.patch(SERVICES, web, {"spec": service(ports=[80, 81])["spec"]})
        assert edited.spec.ports[0] == spec.ports[0]

        web = await api.patch(SERVICES, web, {"spec": {"type": "ClusterIP"}})
        assert (web.status.load_balancer.ingress, web.spec.load_balancer_class) == ((), None)
        assert (web.spec.ports[0].node_port, web.spec.health_check_node_port) == (0, 0)
        assert await failure(api.patch(SERVICES, web, ADDRESS, subresource="status")) is Failure.INVALID


async def test_a_patch_of_a_services_status_carries_its_annotations_too(server):
    async with server as api:
        web = await api.create(SERVICES, "default", service())
        both = ADDRESS | {"metadata": {"annotations": {"a": "b"}}}
        web = await api.patch(SERVICES, web, both, subresource="status")
        assert web.metadata.annotations == {"a": "b"} and web.status.load_balancer.ingress
        await api.delete(SERVICES, web)


async def test_no_write_reaches_a_successor_with_the_same_name(server):
    async with server as api:
        old = await api.create(SERVICES, "default", service())
        await api.delete(SERVICES, old)
        assert await failure(api.patch(SERVICES, old, {})) is Failure.NOT_FOUND
        new = await api.create(SERVICES, "default", service())
        label = {"metadata": {"labels": {"a": "b"}}}
        for write in (
            api.patch(SERVICES, old, label),
            api.patch(SERVICES, old, label, strategic=True),
            api.patch(SERVICES, old, ADDRESS, subresource="status"),
            add_finalizer(api, SERVICES, old, "example.com/a"),
        ):
            assert await failure(write) is Failure.NOT_FOUND
        await api.delete(SERVICES, old)
        assert await api.fetch(SERVICES, "default", "web") == new


async def test_finalizers_hold_an_object_and_those_of_other_writers_are_kept(server):
    async with server as api:
        stale = await api.create(SERVICES, "default", service())
        await add_finalizer(api, SERVICES, stale, "example.com/theirs")
        both = await add_finalizer(api, SERVICES, stale, "example.com/ours")
        assert both.metadata.finalizers == ("example.com/theirs", "example.com/ours")

        await api.delete(SERVICES, both)
        assert await failure(add_finalizer(api, SERVICES, both, "example.com/late")) is Failure.CONFLICT
        assert (
            await failure(api.patch(SERVICES, both, {"metadata": {"finalizers": ["a/b"]}})) is Failure.INVALID
        )
        await remove_finalizer(api, SERVICES, both, "example.com/ours")
        held = await api.fetch(SERVICES, "default", "web")
        assert held.metadata.deletion_timestamp and held.metadata.finalizers == ("example.com/theirs",)
        for _ in range(2):
            await remove_finalizer(api, SERVICES, held, "example.com/theirs")
            assert await api.fetch(SERVICES, "default", "web") is None


async def test_a_strategic_patch_merges_conditions_and_a_merge_patch_replaces_addresses(server):
    async with server as api:
        manifest = node("a.example", "127.0.0.1", providerID="openstack:///1", podCIDRs=["10.1.0.0/24"])
        found = await api.create(NODES, "", manifest)
        assert (found.spec.provider_id, found.spec.pod_cidrs) == ("openstack:///1", ("10.1.0.0/24",))
        condition = {"status": {"conditions": [{"type": "NetworkUnavailable", "status": "False"}]}}
        await api.patch(NODES, found, condition, subresource="status", strategic=True)
        addresses = (NodeAddress("InternalIP", "127.0.0.2"), NodeAddress("InternalIP", "127.0.0.3"))
        found = await api.patch(NODES, found, {"status": {"addresses": addresses}}, subresource="status")
        assert {each.type for each in found.status.conditions} == {"Ready", "NetworkUnavailable"}
        assert found.status.addresses == addresses


async def test_lists_are_paged_and_selected_and_names_stay_text(server, monkeypatch):
    monkeypatch.setattr(api_module, "PAGE_SIZE", 2)
    async with server as api:
        for name in "edcba":
            await api.create(SECRETS, "default", secret(name, {"k": b"\xff"}, labels={"n": name}))
        assert await failure(api.create(SECRETS, "default", secret("a", {}))) is Failure.EXISTS

        async def names(type=SECRETS, **selection):
            return "".join(each.metadata.name for each in await api.list(type, "default", **selection))

        assert await names() == await names(SECRETS.metadata_only()) == "abcde"
        assert await names(labels="n in (a,b,e),n!=b,!other") == "ae"
        assert await names(fields="type=Opaque,metadata.name!=c") == "abde"
        found = await api.get(SECRETS, "default", "a")
        assert (found.data, repr(found)) == ({"k": b"\xff"}, "<Secret default/a>")
        for name in ("a,type=Opaque", "a&limit=1", "a?x", "a\\"):
            assert await api.fetch(SECRETS, "default", name) is None
            assert await failure(api.get(SECRETS, "default", name)) is Failure.NOT_FOUND


async def test_a_custom_resource_counts_generations_and_expires_old_watches(server):
    async with server as api:
        assert await failure(api.fetch(WIDGETS, "default", "a")) is Failure.UNSUPPORTED
        assert await failure(api.get(WIDGETS, "default", "a")) is Failure.UNSUPPORTED
        server.install_widgets()
        first = await api.create(WIDGETS, "default", {"metadata": {"name": "a"}, "spec": {"n": 1}})
        await api.patch(WIDGETS, first, {"spec": {"n": 2}, "status": {"ignored": True}})
        found = await api.patch(WIDGETS, first, {"status": {"ready": True}}, subresource="status")
        assert (first.metadata.generation, found.metadata.generation, found.status) == (1, 2, {"ready": True})
        assert await failure(api.patch(WIDGETS, found, {}, strategic=True)) is Failure.UNSUPPORTED
        assert await failure(anext(api.watch(WIDGETS, "", "", "", "1", 10))) is Failure.EXPIRED

        await api.delete(WIDGETS, found)
        new = await api.create(WIDGETS, "default", {"metadata": {"name": "a"}})
        late = api.patch(WIDGETS, found, {"status": {"ready": True}}, subresource="status")
        assert await failure(late) is Failure.NOT_FOUND
        assert await api.get(WIDGETS, "default", "a") == new

        # An informer whose first watch comes too late to see this deletion.
        watch = api.watch

        async def too_old(type, namespace, labels, fields, version, seconds):
            api.watch = watch
            await api.delete(WIDGETS, new)
            async for change in watch(type, namespace, labels, fields, "1", seconds):
                yield change

        api.watch, heard = too_old, []
        async with Informers(api, clock) as informers:
            informers.of(WIDGETS).subscribe(lambda *pair: heard.append(pair))
            await until(lambda: heard)
        assert heard == [(new, None)]


async def test_a_watch_carries_large_objects_odd_text_and_metadata_alone(server):
    async with server as api, Informers(api, clock) as informers:
        whole, heads = informers.of(SECRETS, "default"), informers.of(SECRETS.metadata_only(), labels="a=b")
        await informers.synced()
        manifest = secret("big", {"k": b"x" * 1_000_000}, labels={"a": "b"})
        manifest["metadata"]["annotations"] = {"note": "a\u0085b\u2028\n"}
        big = await api.create(SECRETS, "default", manifest)
        await until(lambda: whole.items() and heads.items())
        assert (whole.items(), heads.items()) == ([big], [Object(big.metadata)])
        await api.patch(SECRETS, big, {"metadata": {"labels": None}})
        await until(lambda: not heads.items())
        await api.delete(SECRETS, big)
        await until(lambda: not whole.items())


async def test_of_racing_candidates_one_gets_the_lease_whether_it_is_new_or_released(server):
    async with server as api:
        terms = LeaseSettings("kube-system", "race", duration=600, renew_deadline=300, retry_period=100)
        for transitions in range(2):
            elections = [Election(api, clock, terms, f"{transitions}-{n}") for n in range(5)]
            tasks = {asyncio.create_task(each.acquire()): each for each in elections}
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.sleep(0.2)
            (winner,) = (election for task, election in tasks.items() if not task.cancel())
            lease = await api.get(LEASES, "kube-system", "race")
            assert lease.spec.lease_transitions == transitions
            await winner.release()
            assert await failure(api.replace(LEASES, lease)) is Failure.CONFLICT


async def test_events_are_accepted_and_counted(server):
    async with server as api:
        recorder = Recorder(api, clock, "host")
        sending = asyncio.create_task(recorder.run())
        web = await api.create(SERVICES, "default", service())
        for _ in range(2):
            recorder.warning(SERVICES, web, "Failed", "é" * 5000)
            recorder.normal(NODES, Object(Meta(name="n" * 253, uid="1")), "Synced", "done")
            await recorder.flush()
        sending.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await sending
        type = ResourceType("", "v1", EVENTS.plural, EVENTS.kind, True, Event)
        found = await api.list(type, "default", fields="reportingComponent=moorage")
        assert [(each.count, each.message[:4]) for each in found] == [(2, "done"), (2, "éééé")]
