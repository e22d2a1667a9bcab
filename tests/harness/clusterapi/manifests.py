"""Cluster API's objects, as its core controllers would have made them."""

import base64

from moorage.frontends.clusterapi.api import conversion

CORE = "cluster.x-k8s.io/v1beta2"
ALPHA = f"{conversion.GROUP}/v1alpha1"
CLOUD = {"name": "cloud", "cloudName": "openstack"}
POOL = {"apiGroup": conversion.GROUP, "kind": "OpenStackFloatingIPPool", "name": "pool"}
MANAGED = {
    "managedSubnets": [{"cidr": "10.6.0.0/24"}],
    "managedSecurityGroups": {},
    "apiServer": {"managedLoadBalancer": {"enabled": True}},
}
SMALL = {"flavor": {"filter": {"name": "small"}}, "image": {"filter": {"name": "blank"}}}


def _object(version, kind, namespace, name, **rest):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **rest}


def secret(name, data, namespace="default"):
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return _object("v1", "Secret", namespace, name, data=encoded)


def cluster(name, namespace="default", **spec):
    ref = {"apiGroup": conversion.GROUP, "kind": "OpenStackCluster", "name": name}
    return _object(CORE, "Cluster", namespace, name, spec={"infrastructureRef": ref, **spec})


def machine(name, cluster, *, control_plane=False, namespace="default", **spec):
    spec = {
        "clusterName": cluster,
        "bootstrap": {"dataSecretName": name},
        "infrastructureRef": {"apiGroup": conversion.GROUP, "kind": "OpenStackMachine", "name": name},
        **spec,
    }
    found = _object(CORE, "Machine", namespace, name, spec=spec)
    role = {"cluster.x-k8s.io/control-plane": ""} if control_plane else {}
    found["metadata"]["labels"] = {"cluster.x-k8s.io/cluster-name": cluster, **role}
    return found


def infrastructure(owner, spec, version="v1beta2"):
    """The OpenStackCluster or OpenStackMachine of this stored Cluster or Machine. `spec` is in the new shape."""
    meta = owner["metadata"]
    kind = f"OpenStack{owner['kind']}"
    found = _object(f"{conversion.GROUP}/v1beta2", kind, meta["namespace"], meta["name"], spec=spec)
    reference = {"apiVersion": CORE, "kind": owner["kind"], "name": meta["name"], "uid": meta["uid"]}
    found["metadata"] |= {"ownerReferences": [reference], "labels": dict(meta.get("labels", {}))}
    return conversion.convert(found, version)


def template(cluster, name, spec, version="v1beta2"):
    """An OpenStackMachineTemplate that belongs to this stored Cluster."""
    found = infrastructure(cluster, {})
    found |= {"kind": "OpenStackMachineTemplate", "spec": {"template": {"spec": spec}}}
    found["metadata"]["name"] = name
    return conversion.convert(found, version)


def server(name, network_id, namespace="default", **spec):
    plain = {
        "identityRef": CLOUD,
        "flavor": "small",
        "image": SMALL["image"],
        "ports": [{"network": {"id": network_id}}],
    }
    return _object(ALPHA, "OpenStackServer", namespace, name, spec=plain | spec)


def pool(name="pool", policy="Delete", namespace="default", **spec):
    spec = {"identityRef": CLOUD, "reclaimPolicy": policy, **spec}
    return _object(ALPHA, "OpenStackFloatingIPPool", namespace, name, spec=spec)


def claim(name, namespace="default", **spec):
    return _object(f"ipam.{CORE}", "IPAddressClaim", namespace, name, spec={"poolRef": POOL, **spec})


def image(name, id=None, reason="Progressing", namespace="default"):
    """An Image of ORC, which is available if it has an id."""
    conditions = [
        {"type": "Available", "status": str(bool(id))},
        {
            "type": "Progressing",
            "status": str(reason == "Progressing" and not id),
            "reason": reason,
            "message": reason,
        },
    ]
    status = {"conditions": conditions, **({"id": id} if id else {})}
    return _object("openstack.k-orc.cloud/v1alpha1", "Image", namespace, name, status=status)


def condition(found, type="Ready"):
    conditions = (found or {}).get("status", {}).get("conditions", ())
    return next((each for each in conditions if each["type"] == type), {})


def provisioned(found):
    status = (found or {}).get("status", {})
    return status.get("ready") or status.get("initialization", {}).get("provisioned", False)
