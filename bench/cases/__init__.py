"""The cases. Each is an async function of a `Stage` and some sizes, which returns figures by phase."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.cases import ingress, services, startup, terraform
from bench.programs import INGRESS, MOORAGE, OCCM, PROVIDER, Tool


@dataclass(frozen=True)
class Case:
    name: str
    play: Callable
    sizes: dict
    tools: tuple[Tool, ...]

    @property
    def real(self):
        """Whether it runs on the sandbox's OpenStack, and not on the model."""
        return self.name.startswith("real-")


_CONTROLLERS = (MOORAGE, OCCM, OCCM.with_workers())
_PROVIDERS = (MOORAGE, MOORAGE.with_workers(), PROVIDER, PROVIDER.with_workers())

# Those that sleep longest come first, so that the others can run meanwhile.
CASES = {
    case.name: case
    for case in (
        Case(
            "burst", services.join, {"services": 100, "nodes": 10, "joining": 20, "within": 10}, _CONTROLLERS
        ),
        Case("join", services.join, {"services": 100, "nodes": 10}, _CONTROLLERS),
        Case("create", services.create, {"services": 100, "nodes": 10}, _CONTROLLERS),
        Case("fleet-1000", services.fleet, {"services": 1000, "nodes": 100}, _CONTROLLERS),
        Case("fleet-300", services.fleet, {"services": 300, "nodes": 100}, (MOORAGE,)),
        Case("fleet-100", services.fleet, {"services": 100, "nodes": 100}, (MOORAGE,)),
        Case("ingress", ingress.create, {"paths": 10, "nodes": 10}, (MOORAGE, INGRESS)),
        Case("terraform", terraform.members, {"members": 20}, _PROVIDERS),
        Case("help", startup.show_help, {}, (MOORAGE, OCCM)),
        Case("real-create", services.create, {"services": 5, "nodes": 3}, _CONTROLLERS),
        Case("real-join", services.join, {"services": 5, "nodes": 3}, _CONTROLLERS),
        Case("real-ingress", ingress.create, {"paths": 3, "nodes": 3}, (MOORAGE, INGRESS)),
        Case("real-terraform", terraform.members, {"members": 10}, (MOORAGE, PROVIDER)),
    )
}
