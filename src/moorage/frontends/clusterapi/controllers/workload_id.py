"""Hands a cluster's id to the Moorage that runs inside it, so that its Services' load balancers go with it.

No template can: the id is not known before the OpenStackCluster exists.
"""

import json

from moorage.clients.kube.api import Api
from moorage.clients.kube.objects import CONFIG_MAPS, ResourceType
from moorage.frontends.clusterapi.api.neighbours import CLUSTER_NAME
from moorage.frontends.clusterapi.api.objects import OpenStackCluster
from moorage.frontends.clusterapi.controllers.contract import owner_reference

WANTED = "moorage/cloud-controller"  # a label of a Cluster
NAME = "moorage-cluster-id"


async def publish(api: Api, type: ResourceType[OpenStackCluster], target: OpenStackCluster, id: str) -> None:
    """Writes the ConfigMap from which a ClusterResourceSet makes kube-system/moorage-cluster-id in the cluster."""
    inner = {"metadata": {"name": NAME, "namespace": "kube-system"}, "data": {"id": id}}
    data = {"manifest.json": json.dumps({"apiVersion": "v1", "kind": "ConfigMap", **inner})}
    namespace, name = target.metadata.namespace, f"{target.cluster_name}-{NAME}"
    metadata = {
        "labels": {CLUSTER_NAME: target.cluster_name},
        "ownerReferences": [owner_reference(type, target)],
    }
    found = await api.fetch(CONFIG_MAPS, namespace, name)
    if found is None:
        await api.create(CONFIG_MAPS, namespace, {"metadata": {"name": name, **metadata}, "data": data})
    elif found.data != data:  # a ClusterResourceSet has kept that of an earlier cluster with this name
        await api.patch(CONFIG_MAPS, found, {"metadata": metadata, "data": data})
