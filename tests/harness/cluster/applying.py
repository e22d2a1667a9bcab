"""Discovery and server-side apply for the model of Kubernetes, as far as one manager needs them."""

import json
import re

import yaml

from moorage.clients.kube.objects import Object, ResourceType
from moorage.support.http import Response

_RBAC = "rbac.authorization.k8s.io"
TYPES = [
    ResourceType(group, "v1", plural, kind, namespaced, Object)
    for group, plural, kind, namespaced in (
        ("", "serviceaccounts", "ServiceAccount", True),
        ("apps", "deployments", "Deployment", True),
        ("batch", "cronjobs", "CronJob", True),
        ("policy", "poddisruptionbudgets", "PodDisruptionBudget", True),
        ("storage.k8s.io", "storageclasses", "StorageClass", False),
        ("storage.k8s.io", "csidrivers", "CSIDriver", False),
        (_RBAC, "roles", "Role", True),
        (_RBAC, "rolebindings", "RoleBinding", True),
        (_RBAC, "clusterroles", "ClusterRole", False),
        (_RBAC, "clusterrolebindings", "ClusterRoleBinding", False),
    )
]


def answer(kube, request, path):
    """Returns the reply to a request for either, or None for any other."""
    if found := re.fullmatch(r"/api/(v1)|/apis/([^/]+/[^/]+)", path):
        types = [each for each in kube.store.types.values() if each.api_version in found.groups()]
        listed = [{"name": each.plural, "kind": each.kind, "namespaced": each.namespaced} for each in types]
        return Response(200 if types else 404, {}, json.dumps({"resources": listed}).encode())
    if "apply-patch" not in request.headers.get("Content-Type", ""):
        return None
    manifest = yaml.load(request.body, yaml.CSafeLoader)
    old = kube.get(manifest["kind"], manifest["metadata"]["name"])
    if manifest["kind"] == "StorageClass" and old and old.get("parameters", {}) != manifest["parameters"]:
        return Response(422, {}, b'{"message": "updates to parameters are forbidden"}')
    return Response(200, {}, json.dumps(kube.apply(manifest)).encode())
