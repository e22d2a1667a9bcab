"""The cases. Each is an async function of a `Testbed` and some sizes, which returns figures by phase."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.cases import clusters, ingress, nodes, pods, scale, services, startup, terraform
from bench.programs import CAPO, INGRESS, MOORAGE, OCCM, OCCM_RAISED, PROVIDER, Tool

REPEATS = 3  # of a short case


@dataclass(frozen=True)
class Case:
    name: str
    measure: Callable
    sizes: dict
    tools: tuple[Tool, ...]
    slow_tools: tuple[Tool, ...] = ()  # these spend minutes waiting for one thing at a time
    needs: tuple[str, ...] = ()  # variables, without which it is not run

    @property
    def real(self):
        """Whether it runs on the sandbox's OpenStack, and not on the model."""
        return self.name.startswith("real-")

    @property
    def long(self):
        return (
            self.measure in (services.fleet, nodes.roll, pods.change, scale.services)
            or self.name == "clusters-200"
        )

    def runs(self, tool):
        """Returns how often it is run on this tool."""
        return 1 if self.long or tool in self.slow_tools else REPEATS


_TUNED = (MOORAGE, OCCM_RAISED)
_CONTROLLERS = (MOORAGE, OCCM, OCCM_RAISED)
_UPSTREAM_PROVIDERS = (PROVIDER, PROVIDER.with_workers())
_PROVIDERS = (MOORAGE, MOORAGE.with_workers(), *_UPSTREAM_PROVIDERS)
_CLUSTER_API = (MOORAGE, CAPO, CAPO.with_workers())
_HUNDRED = {"services": 100, "nodes": 10}

CASES = {
    case.name: case
    for case in (
        Case("create", services.create, _HUNDRED, _CONTROLLERS, (OCCM,)),
        Case("join", nodes.join, _HUNDRED, _CONTROLLERS, (OCCM,)),
        Case("join-100", nodes.join, {"services": 100, "nodes": 100}, _TUNED),
        Case("burst", nodes.join, {**_HUNDRED, "joining": 20, "within": 10}, _TUNED),
        Case("roll", nodes.roll, {"services": 100, "nodes": 200, "step": 10}, _TUNED, (MOORAGE,)),
        Case("fleet", services.fleet, {"services": 1000, "nodes": 100}, _CONTROLLERS, (OCCM,)),
        Case("pod", pods.change, {"services": 1000, "pods": 3}, (MOORAGE,)),
        Case("scale-1000", scale.services, {"services": 1000, "nodes": 100}, (MOORAGE,)),
        Case("scale-10000", scale.services, {"services": 10000, "nodes": 1000}, (MOORAGE,)),
        Case("clusters-20", clusters.create, {"clusters": 20}, (MOORAGE,)),
        Case("clusters-200", clusters.create, {"clusters": 200}, (MOORAGE,)),
        Case(
            "provision",
            clusters.provision,
            {"clusters": 1, "control_planes": 3, "workers": 20},
            _CLUSTER_API,
            _CLUSTER_API[1:],
        ),
        Case(
            "provision-20",
            clusters.provision,
            {"clusters": 20, "control_planes": 1, "workers": 1},
            _CLUSTER_API,
            _CLUSTER_API[1:],
        ),
        Case("ingress", ingress.create, {"paths": 10, "nodes": 10}, (MOORAGE, INGRESS), (INGRESS,)),
        Case("terraform", terraform.members, {"members": 20}, _PROVIDERS, _UPSTREAM_PROVIDERS),
        Case("terraform-list", terraform.members, {"members": 20, "listed": True}, (MOORAGE, PROVIDER)),
        Case("terraform-100", terraform.members, {"members": 100, "at_once": True}, (MOORAGE,)),
        Case("terraform-1000", terraform.members, {"members": 1000, "at_once": True}, (MOORAGE,)),
        Case("help", startup.show_help, {}, (MOORAGE, OCCM)),
        Case("real-create", services.create, {"services": 5, "nodes": 3}, _TUNED),
        Case(
            "real-kubespray",
            terraform.kubespray,
            {"servers": 20},
            (MOORAGE, PROVIDER),
            needs=(terraform.KUBESPRAY, terraform.MIRROR),
        ),
    )
}
