"""The labels that say what a Node is and where."""

import re
from collections.abc import Mapping

from moorage.model.kind import Row
from moorage.model.kinds.compute import SERVER_FLAVOR
from moorage.model.snapshot import Snapshot
from moorage.plan import lookups

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
_BETA = {
    INSTANCE_TYPE: "beta.kubernetes.io/instance-type",
    ZONE: "failure-domain.beta.kubernetes.io/zone",
    REGION: "failure-domain.beta.kubernetes.io/region",
}


def of(server: Row, region: str, snapshot: Snapshot) -> dict[str, str]:
    values = {
        INSTANCE_TYPE: _instance_type(server, snapshot),
        ZONE: sanitised(server.get("OS-EXT-AZ:availability_zone") or ""),
        REGION: sanitised(region),
    }
    return {name: value for stable, value in values.items() if value for name in (stable, _BETA[stable])}


def lagging(held: Mapping[str, str]) -> dict[str, str]:
    """The stable labels that differ from their beta twins, which old releases set alone."""
    return {
        stable: held[beta]
        for stable, beta in _BETA.items()
        if beta in held and held.get(stable) != held[beta]
    }


def sanitised(text: str) -> str:
    """The nearest text that is a label's value."""
    return re.sub(r"[^-a-zA-Z0-9_.]+", "-", text).strip("-_.")[:63].rstrip("-_.")


def _instance_type(server: Row, snapshot: Snapshot) -> str:
    """From microversion 2.47 a server shows its flavor's name, and before that its id."""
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
