"""The labels that say what a Node is and where."""

import re
from collections.abc import Mapping

from moorage.clients.kube.objects import ZONE
from moorage.model.kind import Row
from moorage.model.kinds.nova import SERVER_FLAVOR
from moorage.model.snapshot import Snapshot
from moorage.plan import lookups

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
REGION = "topology.kubernetes.io/region"
_BETA = {
    INSTANCE_TYPE: "beta.kubernetes.io/instance-type",
    ZONE: "failure-domain.beta.kubernetes.io/zone",
    REGION: "failure-domain.beta.kubernetes.io/region",
}


def of(server: Row, region: str, snapshot: Snapshot) -> dict[str, str]:
    """Returns the labels of a new Node on this server, with their beta twins."""
    values = {
        INSTANCE_TYPE: _instance_type(server, snapshot),
        ZONE: sanitised(server.get("OS-EXT-AZ:availability_zone") or ""),
        REGION: sanitised(region),
    }
    return {name: value for stable, value in values.items() if value for name in (stable, _BETA[stable])}


def outdated(labels: Mapping[str, str]) -> dict[str, str]:
    """Returns the stable labels that differ from their beta twins, which old releases set alone."""
    return {
        stable: labels[beta]
        for stable, beta in _BETA.items()
        if beta in labels and labels.get(stable) != labels[beta]
    }


def sanitised(text: str) -> str:
    """Returns the nearest text that can be a label's value."""
    return re.sub(r"[^-a-zA-Z0-9_.]+", "-", text).strip("-_.")[:63].rstrip("-_.")


def _instance_type(server: Row, snapshot: Snapshot) -> str:
    """Returns the flavor's name, or its id if that is no label.

    A server shows the name only from microversion 2.47.
    """
    flavor = server["flavor"]
    if "original_name" not in flavor:
        flavor = lookups.require(snapshot, SERVER_FLAVOR, flavor["id"])
    name: str = flavor.get("original_name") or flavor["name"]
    if name == sanitised(name):
        return name
    alike = [flavor] if "id" in flavor else [r for r in snapshot.where(SERVER_FLAVOR) if r["name"] == name]
    if not alike:
        raise lookups.not_found(snapshot, SERVER_FLAVOR, f"named {name}")
    return sanitised(alike[0]["id"])
