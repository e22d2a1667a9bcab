"""The Ingress controller between the two models, and where the model cloud would send a request."""

import asyncio
import re

from cryptography.hazmat.primitives.serialization import pkcs12

from moorage.cli import front_ends
from moorage.controller import process
from moorage.controller.runtime import Runtime
from tests.ingress.manifests import RULES, ingress, node_port_service
from tests.world import World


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

    async def apply(self, manifest):
        self.cloud.forget()
        self.kube.apply(manifest)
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
        return next((each for each in found if each["protocol_port"] == port and _counts(each)), None)

    def visit(self, path, host="other.example", port=80, name="web"):
        """A backend's name, a redirect's target, 503, or None if the port is closed."""
        listener = self.listener(port, name)
        if not listener:
            return None
        policies = sorted(filter(_counts, listener.below("l7policy")), key=lambda row: row["position"])
        matching = [
            policy
            for policy in policies
            if (rules := list(filter(_counts, policy.below("l7rule"))))
            and all(_holds(r, host, path) for r in rules)
        ]
        if redirects := [policy["redirect_prefix"] for policy in matching if policy["redirect_prefix"]]:
            return redirects[0] + path
        pool_id = matching[0]["redirect_pool_id"] if matching else listener["default_pool_id"]
        members = filter(_counts, self.cloud.row("pool", pool_id).below("member")) if pool_id else ()
        reached = sorted({self.node_ports[member["protocol_port"]] for member in members})
        return "+".join(reached) or 503

    def certificates(self, name="web"):
        """The chains on port 443, the default first."""
        listener = self.listener(443, name)
        refs = (
            dict.fromkeys([listener["default_tls_container_ref"], *listener["sni_container_refs"]])
            if listener
            else ()
        )
        found = [self.cloud.barbican.resolve(ref) for ref in refs]
        bundles = [row and pkcs12.load_key_and_certificates(row.private["payload"], None) for row in found]
        return [each and (each[1], *each[2]) for each in bundles]

    def record(self, look):
        """A list that gets what `look` sees now and after each write, without repeats."""
        seen = [look()]

        def after(call):
            if call.write and (now := look()) != seen[-1]:
                seen.append(now)

        self.cloud.after.append(after)
        return seen


def _counts(row):
    return row["admin_state_up"] and row["provisioning_status"] != "PENDING_DELETE"


def _holds(rule, host, path):
    text = host.lower() if rule["type"] == "HOST_NAME" else path
    matched = (
        text.startswith(rule["value"])
        if rule["compare_type"] == "STARTS_WITH"
        else re.search(rule["value"], text)
    )
    return bool(matched) != rule["invert"]
