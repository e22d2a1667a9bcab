"""The cases. Each is an async function of a `Testbed` and some sizes, which returns figures by phase."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.cases import ingress, services, startup, terraform
from bench.programs import INGRESS, MOORAGE, OCCM, OCCM_RAISED, PROVIDER, Tool


@dataclass(frozen=True)
class Case:
    name: str
    measure: Callable
    sizes: dict
    tools: tuple[Tool, ...]
    slow_tools: tuple[Tool, ...] = ()  # these spend minutes waiting for one thing at a time

    @property
    def real(self):
        """Whether it runs on the sandbox's OpenStack, and not on the model."""
        return self.name.startswith("real-")

    @property
    def long(self):
        return self.measure is services.fleet


_CONTROLLERS = (MOORAGE, OCCM, OCCM_RAISED)
_UPSTREAM_PROVIDERS = (PROVIDER, PROVIDER.with_workers())
_PROVIDERS = (MOORAGE, MOORAGE.with_workers(), *_UPSTREAM_PROVIDERS)
_HUNDRED = {"services": 100, "nodes": 10}
_THREE = {"services": 3, "nodes": 3}

CASES = {
    case.name: case
    for case in (
        Case("burst", services.join, {**_HUNDRED, "joining": 20, "within": 10}, _CONTROLLERS, (OCCM,)),
        Case("join", services.join, _HUNDRED, _CONTROLLERS, (OCCM,)),
        Case("create", services.create, _HUNDRED, _CONTROLLERS, (OCCM,)),
        Case("fleet-1000", services.fleet, {"services": 1000, "nodes": 100}, _CONTROLLERS, (OCCM,)),
        Case("fleet-300", services.fleet, {"services": 300, "nodes": 100}, (MOORAGE,)),
        Case("fleet-100", services.fleet, {"services": 100, "nodes": 100}, (MOORAGE,)),
        Case("ingress", ingress.create, {"paths": 10, "nodes": 10}, (MOORAGE, INGRESS), (INGRESS,)),
        Case("terraform", terraform.members, {"members": 20}, _PROVIDERS, _UPSTREAM_PROVIDERS),
        Case("terraform-list", terraform.members, {"members": 20, "listed": True}, (MOORAGE, PROVIDER)),
        Case("help", startup.show_help, {}, (MOORAGE, OCCM)),
        Case("real-create", services.create, {"services": 5, "nodes": 3}, _CONTROLLERS),
        Case("real-join", services.join, _THREE, _CONTROLLERS),
        Case("real-burst", services.join, {**_THREE, "joining": 4, "within": 2}, _CONTROLLERS),
        # This restart has too few calls to overlook any, and is over long before the first audit.
        Case("real-fleet", services.fleet, {**_THREE, "stray_calls": 0}, _CONTROLLERS),
        Case("real-ingress", ingress.create, {"paths": 2, "nodes": 3}, (MOORAGE, INGRESS)),
        Case("real-terraform", terraform.members, {"members": 5}, _PROVIDERS),
    )
}
