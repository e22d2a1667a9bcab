"""The demo's scenes. Everything that they print is read back from the cloud or the API server."""

import asyncio
import contextlib
import ssl
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from moorage.frontends.shared.display import terminal
from moorage.frontends.shared.display.resources import Branch
from moorage.frontends.shared.display.terminal import line
from moorage.model.marks import OwnerKind
from moorage.sandbox import traffic
from moorage.sandbox.demo import manifests
from moorage.sandbox.demo.stage import RESYNC, Stage, staged
from moorage.sandbox.folder import Folder
from moorage.sandbox.nodes import Node
from moorage.sandbox.sandbox import DEMO_NODES, Sandbox
from moorage.support.errors import UserError

SERVICES = "/api/v1/namespaces/default/services"
EVENTS = "/api/v1/namespaces/default/events"
INGRESSES = "/apis/networking.k8s.io/v1/namespaces/default/ingresses"
PORTS = (80, 443)
ROUTES = {"/": "front", "/api": "api"}


def play() -> None:
    console = terminal.console()
    console.print(line(("Starting real OpenStack and Kubernetes on loopback", "bold")))
    folder = Folder(Path(tempfile.mkdtemp(prefix="moorage-demo-")))
    folder.tie_to_this_process()
    try:
        sandbox = Sandbox.up(
            folder.path, delay=1, progress=lambda text: console.print(line(("   " + text, "dim")))
        )

        async def scenes() -> None:
            async with staged(sandbox, console) as stage:
                await _service(stage)
                await _ingress(stage)
                stage.cost()
                used = f"{stage.calls} calls to OpenStack, of which {stage.writes} writes, and {stage.cycles} cycles"
                console.print()
                console.print(line((f"In all: {used}.", "bold")))

        asyncio.run(scenes())
    finally:
        folder.remove()
    console.print(line("The sandbox is stopped. `moorage sandbox up` starts one to try things on."))


def _count(parts: Sequence[Branch], kind: str) -> int:
    return sum(part.kind == kind for part in parts)


def _address(stage: Stage, path: str) -> str:
    published = stage.get(path).get("status", {}).get("loadBalancer", {}).get("ingress")
    return str(published[0]["ip"]) if published else ""


def _events(stage: Stage, *reasons: str) -> list[dict[str, Any]]:
    return [event for event in stage.get(EVENTS)["items"] if event["reason"] in reasons]


async def _finished(stage: Stage, times: int) -> None:
    """The cloud is done a moment before the controller has seen that, and the next scene must not run into this one."""

    def told() -> int:
        return sum(event["count"] for event in _events(stage, "EnsuredLoadBalancer", "UpdatedLoadBalancer"))

    await stage.until("the controller to finish", lambda: told() >= times)


async def _service(stage: Stage) -> None:
    project, web, kind = stage.project, f"{SERVICES}/web", OwnerKind.SERVICE

    stage.scene(f"Apply a Service with {len(PORTS)} ports to a cluster of {DEMO_NODES} Nodes")
    stage.kube.apply(manifests.service("web", "LoadBalancer", *PORTS))
    await stage.watch(kind, "web", "its address", lambda parts: parts and _address(stage, web))
    await _finished(stage, 1)
    stage.say(f"Its address is {_address(stage, web)}: {stage.cost()}.", "green")

    stage.scene("Add a Node")
    project.add_nodes(stage.kube)
    members = len(PORTS) * (DEMO_NODES + 1)
    await stage.watch(
        kind, "web", "its members", lambda parts: _count(parts, "member") == members, keep=False
    )
    await _finished(stage, 2)
    stage.say(f"Both pools have {DEMO_NODES + 1} members: {stage.cost()}.", "green")

    stage.scene(f"Delete a pool behind the controller's back (it looks every {RESYNC} s here)")
    pool = project.api.octavia.get("/pools")["pools"][0]
    project.api.octavia.delete(f"/pools/{pool['id']}")

    def repaired(parts: Sequence[Branch]) -> bool:
        pools = [child.id for part in parts if part.kind == "listener" for child in part.children]
        return len(pools) == len(PORTS) and pool["id"] not in pools

    await stage.watch(kind, "web", "the repair", repaired, keep=False)
    await _finished(stage, 3)
    for event in _events(stage, "DriftRepaired"):
        stage.say(f"Event {event['reason']}: {event['message']}")
    stage.say(f"The pool, its members and its monitor are back: {stage.cost()}.", "green")

    stage.scene("Delete the Service")
    await _delete(stage, web)


async def _ingress(stage: Stage) -> None:
    shop = f"{INGRESSES}/shop"
    stage.scene(f"Apply an Ingress with TLS and {len(ROUTES)} paths")
    secret, authority = manifests.certificate("shop")
    stage.kube.apply(secret, *(manifests.service(name, "NodePort", 80) for name in ROUTES.values()))
    # The backends answer first: a health monitor would take them out of service, and be slow to put them back.
    with _backends(stage):
        stage.kube.apply(manifests.ingress("shop", ROUTES))
        await stage.until("its address", lambda: _address(stage, shop))
        address = _address(stage, shop)
        stage.say(f"Its address is {address}: {stage.cost()}.", "green")
        if stage.project.layout.haproxy:
            _visit(stage, address, ssl.create_default_context(cadata=authority))
        else:
            stage.say("HTTP and HTTPS requests are left out, because haproxy is not installed.", "yellow")

    stage.scene("Delete the Ingress")
    await _delete(stage, shop)


@contextlib.contextmanager
def _backends(stage: Stage) -> Iterator[None]:
    nodes = [
        Node(node["metadata"]["name"], node["status"]["addresses"][0]["address"], "", "")
        for node in stage.get("/api/v1/nodes")["items"]
    ]
    with traffic.Backends() as backends:
        for name in ROUTES.values():
            backends.serve(name, nodes, stage.get(f"{SERVICES}/{name}")["spec"]["ports"][0]["nodePort"])
        yield


def _visit(stage: Stage, address: str, trust: ssl.SSLContext) -> None:
    project = stage.project
    if project.port(80) != 80:
        stage.say(
            f"Without root, ports 80 and 443 are shifted to {project.port(80)} and {project.port(443)}."
        )
    for scheme, path in (("http", "/"), ("https", "/api/orders"), ("https", "/apiary")):
        secure = scheme == "https"
        port = project.port(443 if secure else 80)
        answer = traffic.visit(address, port, path, host=manifests.HOST, tls=secure and trust)
        if answer.seen:
            detail = f"from Service {answer.seen['name']} on {answer.seen['node']}"
        else:
            detail = f"to {answer.headers['Location']}" if "Location" in answer.headers else "from HAProxy"
        stage.say(f"GET {scheme}://{manifests.HOST}{path} at {address}:{port} -> {answer.status} {detail}")


async def _delete(stage: Stage, path: str) -> None:
    stage.kube.api.delete(path)
    await stage.until("the deletion", lambda: not stage.get(path))
    if left := stage.project.leftovers():
        raise UserError(f"the project still holds {', '.join(left)}")
    stage.say(f"Nothing is left in the project: {stage.cost()}.", "green")
