"""A real API server for one run, and the objects that the cases put into it."""

import asyncio
import contextlib
import itertools
import re

from moorage.clients.kube.api import Api
from moorage.clients.kube.connect import connect
from moorage.clients.kube.informer import Informers
from moorage.clients.kube.objects import NODES, SERVICES, ZONE
from moorage.frontends.shared.controller.options import OCCM_LEASE
from moorage.sandbox import nodes
from moorage.sandbox.folder import Folder
from moorage.sandbox.kubernetes import Kubernetes
from moorage.support.clock import Clock

PORTS = (80, 443, 8080)
INGRESSES = "/apis/networking.k8s.io/v1/namespaces/default/ingresses"
SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"


class ApiServer:
    @classmethod
    @contextlib.asynccontextmanager
    async def started(cls, path):
        folder, clock = Folder(path), Clock()
        folder.create()
        folder.tie_to_this_process()
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(asyncio.to_thread, folder.remove)
            kubernetes = Kubernetes(folder)
            await asyncio.to_thread(kubernetes.start, node_ports="30000-65535")  # the usual range has 2,768
            connection = await connect(str(kubernetes.kubeconfig), clock)
            stack.push_async_callback(connection.transport.close)
            api = Api(connection, clock)
            services = (await stack.enter_async_context(Informers(api, clock))).of(SERVICES)
            await services.synced.wait()
            yield cls(kubernetes, api, services)

    def __init__(self, kubernetes, api, services):
        self.kubeconfig = kubernetes.kubeconfig
        self.plain = kubernetes.api
        self.nodes = []  # the machines that are Nodes now, oldest first
        self._zones = itertools.cycle("abc")
        self._api = api
        self._unserved, self._with_endpoints = set(), set()
        services.subscribe(self._changed)

    async def add_node(self, machine):
        manifest = nodes.manifest(machine, initialized=True)
        manifest["metadata"]["labels"][ZONE] = next(self._zones)
        await self._api.create(NODES, "", manifest)
        self.nodes.append(machine)

    async def remove_node(self, machine):
        await self._api.delete(NODES, await self._api.get(NODES, "", machine.name))
        self.nodes.remove(machine)

    async def add_services(self, names, type="LoadBalancer", ports=PORTS, annotations=None):
        spec = {"type": type, "ports": [{"name": f"port-{port}", "port": port} for port in ports]}
        waiting = iter(names)

        async def create():
            for name in waiting:
                metadata = {"name": name, "annotations": annotations}
                await self._api.create(SERVICES, "default", {"metadata": metadata, "spec": spec})

        if type == "LoadBalancer":
            self._unserved.update(names)
        await asyncio.gather(*(create() for _ in range(4)))

    async def set_endpoints(self, service, addresses):
        """Writes a Service's EndpointSlice, as its controller would for Pods at these addresses."""
        manifest = {
            "metadata": {"name": service, "labels": {"kubernetes.io/service-name": service}},
            "addressType": "IPv4",
            "ports": [{"name": f"port-{port}", "port": port} for port in PORTS],
            "endpoints": [{"addresses": [each], "targetRef": {"name": f"pod-{each}"}} for each in addresses],
        }
        if service in self._with_endpoints:
            await asyncio.to_thread(self.plain.put, f"{SLICES}/{service}", manifest)
        else:
            await asyncio.to_thread(self.plain.post, SLICES, manifest)
        self._with_endpoints.add(service)

    async def all_served(self):
        """Whether every Service has an address in its status."""
        return not self._unserved

    async def service_writes(self):
        """The requests so far to change a Service or its status, even those that changed nothing or failed."""
        metrics = (await asyncio.to_thread(self.plain.get, "/metrics")).decode()
        counts = [
            float(count)
            for labels, count in re.findall(r"^apiserver_request_total\{(.*)\} (\S+)$", metrics, re.MULTILINE)
            if ',resource="services"' in labels and not re.search(r'verb="(GET|LIST|WATCH)"', labels)
        ]
        if not counts:  # the API server itself creates the Service `kubernetes`
            raise RuntimeError("the API server's apiserver_request_total shows no write to any Service")
        return round(sum(counts))

    async def add_ingress(self, backends):
        paths = [
            {
                "path": f"/{name}",
                "pathType": "Prefix",
                "backend": {"service": {"name": name, "port": {"number": PORTS[0]}}},
            }
            for name in backends
        ]
        ingress = {
            "metadata": {"name": "web", "annotations": {"kubernetes.io/ingress.class": "openstack"}},
            "spec": {"rules": [{"host": "web.example", "http": {"paths": paths}}]},
        }
        await asyncio.to_thread(self.plain.post, INGRESSES, ingress)

    async def ingress_served(self):
        ingress = await asyncio.to_thread(self.plain.get, f"{INGRESSES}/web")
        return bool(ingress["status"]["loadBalancer"].get("ingress"))

    async def free_lease(self):
        """Deletes the Lease. OCCM keeps it when it stops, and waiting that out is no part of any case."""
        path = f"/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{OCCM_LEASE}"
        await asyncio.to_thread(self.plain.delete, path)

    def _changed(self, old, new):
        if new and new.status.load_balancer.ingress:
            self._unserved.discard(new.metadata.name)
