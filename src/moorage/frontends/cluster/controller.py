"""Moorage as the new cluster's cloud controller: its cloud.conf and its manifest."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from moorage.frontends.cluster import daemonset
from moorage.frontends.cluster.daemonset import NAME, NAMESPACE
from moorage.frontends.cluster.spec import Spec
from moorage.support.config import Credentials

_EVERYWHERE = (
    ("", ["services"], ["list", "watch", "patch"]),
    ("", ["services/status", "nodes/status"], ["patch"]),
    ("", ["nodes"], ["get", "list", "watch", "patch", "delete"]),
    ("", ["events"], ["create", "patch"]),
)
_IN_ITS_NAMESPACE = (("coordination.k8s.io", ["leases"], ["get", "create", "update"]),)


def cloud_conf(
    cloud: Credentials, login: Mapping[str, str], balancing: Mapping[str, str], router_id: str = ""
) -> str:
    """Of `cloud` it takes only the way there. `login` and `balancing` are keys of cloud.conf."""
    way = {
        "auth-url": cloud["auth_url"],
        "region": cloud.region,
        "os-endpoint-type": cloud.interface,
        "cafilecontents": cloud.tls.ca_pem,
        "tls-insecure": "true" if cloud.tls.insecure else "",
    }
    lines = []
    sections = {"Global": {**way, **login}, "LoadBalancer": balancing}
    if router_id:
        sections["Route"] = {"router-id": router_id}
    for title, settings in sections.items():
        lines += [f"[{title}]", *(f"{key} = {_quoted(value)}" for key, value in settings.items() if value)]
    return "\n".join(lines) + "\n"


def _quoted(value: str) -> str:
    return '"' + value.translate({ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n", ord("\r"): ""}) + '"'


def manifest(spec: Spec, cluster_id: str, conf: str) -> str:
    """Returns what the first control plane applies. Our own code does not fit user data: see `delivery.py`."""
    meta = {"name": NAME, "namespace": NAMESPACE}
    items = [
        {"apiVersion": "v1", "kind": "Secret", "metadata": meta, "stringData": {"cloud.conf": conf}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": meta},
        *_granted("ClusterRole", {"name": NAME}, _EVERYWHERE),
        *_granted("Role", meta, _IN_ITS_NAMESPACE),
    ]
    if spec.cloud_controller.image:
        items.append(daemonset.build(spec, cluster_id))
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=1) + "\n"


def _granted(
    kind: str, meta: dict[str, str], allowed: Sequence[tuple[str, list[str], list[str]]]
) -> list[dict[str, Any]]:
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": meta}
    rules = [{"apiGroups": [group], "resources": kinds, "verbs": verbs} for group, kinds, verbs in allowed]
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": NAME},
        "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE}],
    }
    return [{**rbac, "kind": kind, "rules": rules}, {**rbac, "kind": f"{kind}Binding", **binding}]
