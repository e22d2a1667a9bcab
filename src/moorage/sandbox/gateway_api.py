"""Stand-ins for the CRDs of Gateway API, for a cluster that cannot fetch upstream's."""

from typing import Any

from moorage.clients.kube.objects import ResourceType
from moorage.frontends.gateway.objects import CLASSES, GATEWAYS, GRANTS, GROUP, ROUTES

TYPES: list[ResourceType[Any]] = [CLASSES[0], GATEWAYS[0], GRANTS[0], *(each[0] for each in ROUTES)]


def definitions() -> list[dict[str, Any]]:
    """Returns CRDs that take any content and give no defaults."""
    return list(map(_definition, TYPES))


def _definition(type: ResourceType[Any]) -> dict[str, Any]:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": schema,
        "subresources": {"status": {}},
    }
    annotations = {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{type.plural}.{GROUP}", "annotations": annotations},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced" if type.namespaced else "Cluster",
            "names": {"kind": type.kind, "plural": type.plural},
            "versions": [version],
        },
    }
