"""Does in the models what CAPO and clusterctl would have done."""

from moorage.frontends.clusterapi.api import conversion
from moorage.model import marks

KINDS = ("network", "subnet", "router", "security_group", "port", "trunk", "floatingip", "server", "volume")
KINDS += ("loadbalancer", "listener", "pool", "healthmonitor")


def unmark(world):
    """Turns what Moorage has made into what CAPO would have left: the same names, and no trace of ours."""
    for row in (row for kind in KINDS for row in world.rows(kind)):
        if "tags" in row:
            row["tags"] = marks.retagged(row["tags"], ())
        if row.get("description"):
            row["description"] = marks.as_suffix(row["description"], None)
    for found in world.all():
        ours = {name: None for name in found["metadata"]["annotations"] if name.startswith("moorage/")}
        world.annotate(found["metadata"]["name"], ours, found["kind"])
    for found in world.kube.list("IPAddressClaim"):
        world.annotate(found["metadata"]["name"], {"moorage/address": None}, "IPAddressClaim")


def server_object(name, **status):
    metadata = {"name": name, "finalizers": ["openstackserver.infrastructure.cluster.x-k8s.io"]}
    metadata["ownerReferences"] = [
        {"apiVersion": f"{conversion.GROUP}/v1beta1", "kind": "OpenStackMachine", "name": name}
    ]
    version = f"{conversion.GROUP}/v1alpha1"
    return {
        "apiVersion": version,
        "kind": "OpenStackServer",
        "metadata": metadata,
        "status": {"ready": False, **status},
    }


async def move(source, target, kinds, pause=0):
    """As `clusterctl move` does it: owners first, with new UIDs and no status, and taken from the source by force."""
    uids = {}
    for kind in kinds:
        for found in source.kube.list(kind):
            meta = {k: v for k, v in found["metadata"].items() if k not in ("uid", "resourceVersion")}
            for owner in meta.get("ownerReferences", ()):
                owner["uid"] = uids[owner["uid"]]
            body = {name: value for name, value in found.items() if name != "status"} | {"metadata": meta}
            uids[found["metadata"]["uid"]] = target.kube.apply(body)["metadata"]["uid"]
        await target.wait(pause)
    for kind in reversed(kinds):
        for key in list(source.kube.store.objects[kind]):
            source.annotate(key.partition("/")[2], {"clusterctl.cluster.x-k8s.io/delete-for-move": ""}, kind)
            source.kube.delete(kind, key)
            if source.kube.get(kind, key):
                source.kube.patch(kind, key, {"metadata": {"finalizers": None}})
        await source.wait(pause)
    target.before = source.before
