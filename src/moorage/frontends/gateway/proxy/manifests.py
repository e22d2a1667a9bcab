"""The Kubernetes objects of one Gateway's proxy.

Each configuration is an immutable ConfigMap that the Pods name, so a change is an ordinary rollout: HAProxy needs
no agent beside it, a Pod that cannot start leaves the old ones serving, and the Deployment says what has been applied.
"""

import hashlib
from typing import Any

from msgspec import field

from moorage.clients.kube.objects import Object, ResourceType
from moorage.frontends.gateway.compiler.gateway import Compiled
from moorage.frontends.gateway.objects import GATEWAYS, GROUP, Gateway, Raw
from moorage.frontends.gateway.proxy import haproxy
from moorage.model import marks

LABELS = {"app.kubernetes.io/managed-by": "moorage", "app.kubernetes.io/component": "gateway-proxy"}
DRAIN_SECONDS = 300  # for which an old Pod finishes its requests

_USER = 99  # of the stock image
_FOLDER = "/etc/moorage"
_LONGEST_LABEL = 63


class Managed(Object, frozen=True):
    spec: Raw = field(default_factory=dict)
    status: Raw = field(default_factory=dict)


CONFIGURATIONS = ResourceType("", "v1", "configmaps", "ConfigMap", True, Object)
SERVICES = ResourceType("", "v1", "services", "Service", True, Managed)
DEPLOYMENTS = ResourceType("apps", "v1", "deployments", "Deployment", True, Managed)
BUDGETS = ResourceType("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget", True, Managed)
TYPES: tuple[ResourceType[Any], ...] = (
    CONFIGURATIONS,
    SERVICES,
    DEPLOYMENTS,
    BUDGETS,
)  # in the order of making


def name_for(gateway: Gateway) -> str:
    """Returns the name of the objects. With a hash of the UID in it, it is nobody else's."""
    stem = gateway.metadata.name.replace(".", "-")[:32].rstrip("-")
    return f"proxy-{stem}-{marks.digest(gateway.metadata.uid, 8)}"


def of(compiled: Compiled, image: str, replicas: int) -> dict[ResourceType[Any], Raw]:
    """Returns one manifest of each type."""
    gateway, text = compiled.inputs.gateway, haproxy.configuration(compiled.proxied)
    meta, name, infrastructure = gateway.metadata, name_for(gateway), gateway.spec.infrastructure
    selector = {"moorage/proxy": name}
    names = {
        f"{GROUP}/gateway-name": meta.name,
        f"{GROUP}/gateway-class-name": gateway.spec.gateway_class_name,
    }
    fitting = {label: value for label, value in names.items() if len(value) <= _LONGEST_LABEL}
    described: Raw = {"labels": infrastructure.labels | fitting | LABELS | selector}
    if infrastructure.annotations:
        described["annotations"] = infrastructure.annotations
    owner = {"apiVersion": GATEWAYS[0].api_version, "kind": "Gateway", "name": meta.name, "uid": meta.uid}
    configuration = f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:10]}"

    def manifest(type: ResourceType[Any], name: str, **content: object) -> tuple[ResourceType[Any], Raw]:
        metadata = {
            "name": name,
            "namespace": meta.namespace,
            "ownerReferences": [owner | {"controller": True}],
        }
        return type, {
            "apiVersion": type.api_version,
            "kind": type.kind,
            "metadata": metadata | described,
            **content,
        }

    ports = [
        {
            "name": _port_name(each.number),
            "protocol": "TCP",
            "port": each.number,
            "targetPort": _port_name(each.number),
        }
        for each in compiled.proxied
    ]
    deployment = {
        "replicas": replicas,
        "selector": {"matchLabels": selector},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}},
        "revisionHistoryLimit": 0,  # an old ReplicaSet's ConfigMap is gone
        "progressDeadlineSeconds": 120,
        "template": {"metadata": described, "spec": _pod(compiled, image, configuration, selector)},
    }
    budget = {
        "maxUnavailable": 1,
        "selector": {"matchLabels": selector},
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }
    return dict(
        (
            manifest(CONFIGURATIONS, configuration, immutable=True, data={"haproxy.cfg": text}),
            manifest(SERVICES, name, spec={"type": "NodePort", "selector": selector, "ports": ports}),
            manifest(DEPLOYMENTS, name, spec=deployment),
            manifest(BUDGETS, name, spec=budget),
        )
    )


def _port_name(number: int) -> str:
    return f"port-{number}"


def _pod(compiled: Compiled, image: str, configuration: str, selector: dict[str, str]) -> Raw:
    container = {
        "name": "haproxy",
        "image": image,
        "command": ["haproxy", "-W", "-db", "-f", f"{_FOLDER}/haproxy.cfg"],
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "ports": [
            {"name": _port_name(each.number), "protocol": "TCP", "containerPort": haproxy.FIRST_PORT + index}
            for index, each in enumerate(compiled.proxied)
        ],
        "readinessProbe": {"httpGet": {"port": haproxy.HEALTH_PORT}, "periodSeconds": 2, "timeoutSeconds": 5},
        # It goes on accepting until every Node has heard that it is leaving. The image's signal then stops it softly.
        "lifecycle": {"preStop": {"exec": {"command": ["sleep", "10"]}}},
        "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
        "volumeMounts": [{"name": "configuration", "mountPath": _FOLDER, "readOnly": True}],
    }
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": selector},
        "matchLabelKeys": ["pod-template-hash"],
    }
    return {
        "containers": [container],
        "volumes": [{"name": "configuration", "configMap": {"name": configuration}}],
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": DRAIN_SECONDS,
        "topologySpreadConstraints": [spread],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
