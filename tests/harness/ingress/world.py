"""The Ingress controller between the two models, and where the model cloud would send a request."""

import asyncio
import functools
import itertools
import re

from cryptography.hazmat.primitives.serialization import pkcs12

from moorage.cli import front_ends
from moorage.frontends.shared.controller import process
from moorage.frontends.shared.controller.runtime import Runtime
from tests.fakes.cloud.octavia.certificates import references
from tests.harness.ingress.manifests import RULES, ingress, node_port_service
from tests.harness.world import World


class IngressWorld(World):
    def __init__(self, *arguments, services="", nodes=2, **options):
        """`services` names NodePort Services, with spaces between."""
        super().__init__(*arguments, nodes=nodes, **{"rules": RULES, "controllers": ("ingress",), **options})
        self.kube.store.listeners.append(self._note_node_ports)
        self.node_ports = {}  # never reused, and kept after their Services go
        for name in services.split():
            self.kube.apply(node_port_service(name))

    def _note_node_ports(self, revision):
        if revision.kind == "Service" and revision.new:
            for port in revision.new["spec"].get("ports", ()):
                suffix = "" if port["port"] == 80 else f":{port['port']}"
                self.node_ports[port.get("nodePort")] = revision.new["metadata"]["name"] + suffix

    async def serve(self, *arguments, **fields):
        """Applies an Ingress, and returns the cycles that it cost."""
        return await self.apply(ingress(*arguments, **fields))

    async def apply(self, *objects):
        """Applies them, and returns the cycles that it cost."""
        self.cloud.forget()
        for each in objects:
            self.kube.apply(each)
        await self.settle()
        return self.cloud.cycle_count()

    async def remove(self, name="web"):
        self.kube.delete("Ingress", f"default/{name}")
        await self.until(lambda: not self.kube.get("Ingress", f"default/{name}"))

    async def preview(self):
        """A dry run's Report for each Ingress."""
        reports = []

        async def look(running):
            async with Runtime(running, self.config(), self.cloud.transport("plan")).started() as runtime:
                [front_end] = front_ends.enabled(runtime)
                await front_end.start()
                reports.extend([await each.engine.preview(each.job) for each in await front_end.known()])
            stop.set()

        stop, connection = asyncio.Event(), self.kube.connect("plan", self.rules)
        await process.run(
            self.options,
            look,
            connection=connection,
            clock=self.clock,
            metrics=self.metrics,
            identity="plan",
            stop=stop,
        )
        return reports

    def address(self, name="web", kind="Ingress"):
        return super().address(name, kind)

    def balancers(self, name="web"):
        return self.project.rows("loadbalancer", name=f"kube_ingress_kubernetes_default_{name}")

    def listener(self, port, name="web"):
        found = (each for row in self.balancers(name) for each in row.below("listener"))
        return next((each for each in found if each["protocol_port"] == port and counts(each)), None)

    def visit(self, path, host="other.example", port=80, name="web"):
        """A backend's name, a redirect's target, 503, or None if the port is closed."""
        return self.routing(self.listener(port, name))(path, host)

    def routing(self, listener):
        """`visit` for one listener as it is now. HAProxy applies redirects before it chooses a backend."""
        if not listener or not counts(listener):
            return lambda path, host, headers=None: None
        policies = sorted(
            filter(counts, listener.below("l7policy")),
            key=lambda row: (not row["redirect_prefix"], row["position"]),
        )
        table = [(list(filter(counts, row.below("l7rule"))), row) for row in policies]
        reached = {pool["id"]: self._reached(pool) for pool in listener.parent.below("pool")}

        def visit(path, host, headers=None):
            for rules, policy in table:
                if rules and all(_holds(rule, host, path, headers or {}) for rule in rules):
                    prefix = policy["redirect_prefix"]
                    return prefix + path if prefix else reached.get(policy["redirect_pool_id"], 503)
            return reached.get(listener["default_pool_id"], 503)

        return visit

    def _reached(self, pool):
        members = filter(counts, pool.below("member")) if counts(pool) else ()
        return "+".join(sorted(set(map(self._service_at, members)))) or 503

    def _service_at(self, member):
        """A Pod is called after its Service."""
        _, is_pod, pod = member["name"].partition("/")
        return pod.rpartition("-")[0] if is_pod else self.node_ports[member["protocol_port"]]

    def survey(self, requests, port=80):
        return list(itertools.starmap(self.routing(self.listener(port)), requests))

    def certificates(self, name="web"):
        """The chains on port 443, the default first."""
        listener = self.listener(443, name)
        return self.chains(listener) if listener else []

    def chains(self, listener):
        found = map(self.cloud.barbican.resolve, dict.fromkeys(references(listener)))
        return [row and _chain(row.private["payload"]) for row in found]

    def record(self, look):
        """A list that gets what `look` sees now and after each write, without repeats."""
        seen = [look()]

        def after(call):
            if call.write and (now := look()) != seen[-1]:
                seen.append(now)

        self.cloud.after.append(after)
        return seen


@functools.lru_cache(maxsize=64)
def _chain(payload):
    _, leaf, others = pkcs12.load_key_and_certificates(payload, None)
    return leaf, *others


def counts(row):
    return row["admin_state_up"] and row["provisioning_status"] != "PENDING_DELETE"


def _holds(rule, host, path, headers):
    text = {"HOST_NAME": host.lower(), "HEADER": headers.get(rule["key"], "")}.get(rule["type"], path)
    matched = (
        text.startswith(rule["value"])
        if rule["compare_type"] == "STARTS_WITH"
        else re.search(rule["value"], text)
    )
    return bool(matched) != rule["invert"]
