"""Turns what Moorage has made into what CAPO would have left: the same names, and no trace of ours."""

from moorage.frontends.clusterapi.api import conversion
from moorage.model import marks

KINDS = ("network", "subnet", "router", "security_group", "port", "floatingip", "server", "volume")
KINDS += ("loadbalancer", "listener", "pool", "healthmonitor")


def unmark(world):
    for row in (row for kind in KINDS for row in world.rows(kind)):
        if "tags" in row:
            row["tags"] = marks.retagged(row["tags"], ())
        if row.get("description"):
            row["description"] = marks.as_suffix(row["description"], None)
    for found in world.all():
        ours = {name: None for name in found["metadata"]["annotations"] if name.startswith("moorage/")}
        world.annotate(found["metadata"]["name"], ours, found["kind"])


def server_object(name, **status):
    metadata = {"name": name, "finalizers": ["openstackserver.infrastructure.cluster.x-k8s.io"]}
    version = f"{conversion.GROUP}/v1alpha1"
    return {"apiVersion": version, "kind": "OpenStackServer", "metadata": metadata, "status": status}
