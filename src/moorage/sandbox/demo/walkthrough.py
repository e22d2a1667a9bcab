"""The demo's steps. Everything that they print is read back from the cloud or the API server."""

import asyncio
import contextlib
import ssl
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from moorage.frontends.shared.display import terminal
from moorage.frontends.shared.display.resources import Branch
from moorage.frontends.shared.display.terminal import line
from moorage.model import owners
from moorage.sandbox import traffic
from moorage.sandbox.demo import manifests
from moorage.sandbox.demo.session import RESYNC, Session, started
from moorage.sandbox.folder import Folder
from moorage.sandbox.nodes import SandboxNode
from moorage.sandbox.sandbox import DEMO_NODES, Sandbox
from moorage.support.errors import UserError

SERVICES = "/api/v1/namespaces/default/services"
EVENTS = "/api/v1/namespaces/default/events"
INGRESSES = "/apis/networking.k8s.io/v1/namespaces/default/ingresses"
GATEWAYS = "/apis/gateway.networking.k8s.io/v1/namespaces/default/gateways"
PORTS = (80, 443)
ROUTES = {"/": "front", "/api": "api"}


def run_demo() -> None:
    """Starts a temporary sandbox, takes a Service, an Ingress and a Gateway through their lives, and stops it."""
    console = terminal.console()
    console.print(line(("Starting real OpenStack and Kubernetes on loopback", "bold")))
    folder = Folder(Path(tempfile.mkdtemp(prefix="moorage-demo-")))
    folder.tie_to_this_process()
    try:
        sandbox = Sandbox.up(
            folder.path, delay=1, progress=lambda text: console.print(line(("   " + text, "dim")))
        )

        async def steps() -> None:
            async with started(sandbox, console) as session:
                await _service(session)
                await _ingress(session)
                await _gateway(session)
                session.cost()
                used = f"{session.calls} calls to OpenStack, of which {session.writes} writes"
                console.print()
                console.print(line((f"In all: {used}, and {session.cycles} cycles.", "bold")))

        asyncio.run(steps())
    finally:
        folder.remove()
    console.print(line("The sandbox is stopped. `moorage sandbox up` starts one to try things on."))


def _count(parts: Sequence[Branch], kind: str) -> int:
    return sum(part.kind == kind for part in parts)


def _address(session: Session, path: str) -> str:
    status = session.get(path).get("status", {})
    published = status.get("loadBalancer", {}).get("ingress") or status.get("addresses")
    return str(published[0].get("ip") or published[0]["value"]) if published else ""


def _events(session: Session, *reasons: str) -> list[dict[str, Any]]:
    return [event for event in session.get(EVENTS)["items"] if event["reason"] in reasons]


async def _wait_for_controller(session: Session, times: int) -> None:
    """Waits until the controller has reported success that many times.

    The cloud is done a moment before the controller has seen that, and the next step must not overlap with this one.
    """

    def reported() -> int:
        return sum(event["count"] for event in _events(session, "EnsuredLoadBalancer", "UpdatedLoadBalancer"))

    await session.until("the controller to finish", lambda: reported() >= times)


async def _service(session: Session) -> None:
    project, web, kind = session.project, f"{SERVICES}/web", owners.SERVICE

    session.heading(f"Apply a Service with {len(PORTS)} ports to a cluster of {DEMO_NODES} Nodes")
    session.kube.apply(manifests.service("web", "LoadBalancer", *PORTS))
    await session.watch(kind, "web", "its address", lambda parts: parts and _address(session, web))
    await _wait_for_controller(session, 1)
    session.say(f"Its address is {_address(session, web)}: {session.cost()}.", "green")

    session.heading("Add a Node")
    project.add_nodes(session.kube)
    members = len(PORTS) * (DEMO_NODES + 1)
    await session.watch(
        kind, "web", "its members", lambda parts: _count(parts, "member") == members, keep=False
    )
    await _wait_for_controller(session, 2)
    session.say(f"Both pools have {DEMO_NODES + 1} members: {session.cost()}.", "green")

    session.heading(f"Delete a pool behind the controller's back (it looks every {RESYNC} s here)")
    pool = project.api.octavia.get("/pools")["pools"][0]
    project.api.octavia.delete(f"/pools/{pool['id']}")

    def repaired(parts: Sequence[Branch]) -> bool:
        pools = [child.id for part in parts if part.kind == "listener" for child in part.children]
        return len(pools) == len(PORTS) and pool["id"] not in pools

    await session.watch(kind, "web", "the repair", repaired, keep=False)
    await _wait_for_controller(session, 3)
    for event in _events(session, "DriftRepaired"):
        session.say(f"Event {event['reason']}: {event['message']}")
    session.say(f"The pool, its members and its monitor are back: {session.cost()}.", "green")

    session.heading("Delete the Service")
    await _delete(session, web)


async def _ingress(session: Session) -> None:
    shop = f"{INGRESSES}/shop"
    session.heading(f"Apply an Ingress with TLS and {len(ROUTES)} paths")
    secret, authority = manifests.certificate("shop")
    session.kube.apply(secret, *(manifests.service(name, "NodePort", 80) for name in ROUTES.values()))
    # The backends answer first: a health monitor would take them out of service, and be slow to put them back.
    with _backends(session, ROUTES.values()):
        session.kube.apply(manifests.ingress("shop", ROUTES))
        await session.until("its address", lambda: _address(session, shop))
        address = _address(session, shop)
        session.say(f"Its address is {address}: {session.cost()}.", "green")
        if session.project.layout.haproxy:
            _send_requests(session, address, ssl.create_default_context(cadata=authority))
        else:
            session.say("HTTP and HTTPS requests are left out, because haproxy is not installed.", "yellow")

    session.heading("Delete the Ingress")
    await _delete(session, shop)


async def _gateway(session: Session) -> None:
    path, names = f"{GATEWAYS}/shop", ("front", "canary")
    session.heading("Apply a Gateway, and an HTTPRoute that sends one header to a canary")
    session.kube.apply(manifests.service("canary", "NodePort", 80), manifests.route("shop", *names))
    with _backends(session, names):
        session.kube.apply(*manifests.gateway("shop"))
        await session.until("its address", lambda: _address(session, path))
        address, port = _address(session, path), session.project.port(80)
        session.say(f"Its address is {address}: {session.cost()}.", "green")
        for headers in ({}, manifests.CANARY) if session.project.layout.haproxy else ():
            answer = traffic.visit(address, port, host=manifests.HOST, headers=headers)
            sent = "".join(f" with {name}: {value}" for name, value in headers.items())
            session.say(f"GET http://{manifests.HOST}/{sent} at {address}:{port} -> {_described(answer)}")

    session.heading("Delete the Gateway")
    await _delete(session, path)


@contextlib.contextmanager
def _backends(session: Session, names: Iterable[str]) -> Iterator[None]:
    nodes = [
        SandboxNode(node["metadata"]["name"], node["status"]["addresses"][0]["address"], "", "")
        for node in session.get("/api/v1/nodes")["items"]
    ]
    with traffic.EchoServers() as backends:
        for name in names:
            backends.serve(name, nodes, session.get(f"{SERVICES}/{name}")["spec"]["ports"][0]["nodePort"])
        yield


def _send_requests(session: Session, address: str, trust: ssl.SSLContext) -> None:
    project = session.project
    if project.port(80) != 80:
        session.say(
            f"Without root, ports 80 and 443 are shifted to {project.port(80)} and {project.port(443)}."
        )
    for scheme, path in (("http", "/"), ("https", "/api/orders"), ("https", "/apiary")):
        secure = scheme == "https"
        port = project.port(443 if secure else 80)
        answer = traffic.visit(address, port, path, host=manifests.HOST, tls=secure and trust)
        session.say(f"GET {scheme}://{manifests.HOST}{path} at {address}:{port} -> {_described(answer)}")


def _described(answer: traffic.Visit) -> str:
    if answer.seen:
        return f"{answer.status} from Service {answer.seen['name']} on {answer.seen['node']}"
    location = answer.headers.get("Location")
    return f"{answer.status} to {location}" if location else f"{answer.status} from HAProxy"


async def _delete(session: Session, path: str) -> None:
    session.kube.api.delete(path)
    await session.until("the deletion", lambda: not session.get(path))
    if left := session.project.leftovers():
        raise UserError(f"the project still holds {', '.join(left)}")
    session.say(f"Nothing is left in the project: {session.cost()}.", "green")
