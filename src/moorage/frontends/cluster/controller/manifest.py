"""Writes the manifest that makes Moorage the new cluster's cloud controller: its cloud.conf and its rights."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.cloud.choices import NetworkIds
from moorage.frontends.cluster.controller import daemonset
from moorage.frontends.cluster.controller.daemonset import NAME, NAMESPACE
from moorage.frontends.cluster.settings.spec import SettingError, Spec
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.support import config
from moorage.support.config import Credentials
from moorage.support.errors import UserError

Rules = Sequence[tuple[str, list[str], list[str]]]  # an API group, its resources, and the verbs

_SETTING = ("cloudController", "cloudConfig")
_EVERYWHERE = (
    ("", ["services"], ["list", "watch", "patch"]),
    ("", ["services/status", "nodes/status", "pods/status"], ["patch"]),
    ("", ["pods"], ["list", "watch"]),
    ("discovery.k8s.io", ["endpointslices"], ["list", "watch"]),
    ("", ["nodes"], ["get", "list", "watch", "patch", "delete"]),
    ("", ["events"], ["create", "patch"]),
)
_IN_ITS_NAMESPACE = (("coordination.k8s.io", ["leases"], ["get", "create", "update"]),)


def build(
    spec: Spec, record: ClusterRecord, own: Credentials, networks: NetworkIds, subnet_id: str, router_id: str
) -> str:
    """Returns the JSON that the first control plane applies. `own` are the credentials of this command.

    It has the DaemonSet only if that runs an image. Our own code does not fit user data, and `delivery` sends it.
    """
    cloud, login = _login(spec, record, own)
    balancing = _balancer_settings(spec, networks, subnet_id)
    conf = _cloud_conf(cloud, login, balancing, router_id if spec.network.routed else "")
    meta = {"name": NAME, "namespace": NAMESPACE}
    items = [
        {"apiVersion": "v1", "kind": "Secret", "metadata": meta, "stringData": {"cloud.conf": conf}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": meta},
        *own_rights(),
    ]
    if spec.cloud_controller.image:
        items.append(daemonset.build(spec, builder.cluster_id(spec.name)))
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=1) + "\n"


def own_rights() -> list[dict[str, Any]]:
    return rights(NAME, _EVERYWHERE, _IN_ITS_NAMESPACE)


def _login(spec: Spec, record: ClusterRecord, own: Credentials) -> tuple[Credentials, Mapping[str, str]]:
    """Returns where the cloud controller finds the cloud, and the keys of cloud.conf that it logs in with."""
    if spec.cloud_controller.cloud_config:
        cloud = _borrowed_credentials(Path(spec.cloud_controller.cloud_config))
        login = {
            "application-credential-id": cloud["application_credential_id"],
            "application-credential-secret": cloud["application_credential_secret"],
        }
    else:
        cloud = own
        # By name, not by id: a credential that somebody deleted can then be made again, and works at once.
        login = {
            "user-id": record.credential_user,
            "application-credential-name": builder.credential_name(spec.name, record),
            "application-credential-secret": record.credential_secret,
        }
    if cloud.tls.cert_file:
        raise SettingError(
            _SETTING, "must name a cloud.conf without a client certificate, as none goes to a server"
        )
    return cloud, login


def _borrowed_credentials(path: Path) -> Credentials:
    try:
        cloud = config.load(path).credentials
    except UserError as error:
        raise SettingError(_SETTING, f"cannot be used: {error}") from None
    if not cloud["application_credential_id"]:
        problem = "must hold an application credential's id and secret, as no password goes to a server"
        raise SettingError(_SETTING, problem)
    return cloud


def _balancer_settings(spec: Spec, networks: NetworkIds, subnet_id: str) -> dict[str, str]:
    ovn = spec.openstack.octavia_provider == "ovn"
    return {
        "subnet-id": subnet_id,
        "floating-network-id": networks.external_network,
        "floating-subnet-id": networks.floating_subnet,
        "lb-provider": spec.openstack.octavia_provider,
        "lb-method": "SOURCE_IP_PORT" if ovn else "",
        "create-monitor": "true",
        "manage-security-groups": "true" if ovn else "",  # its traffic comes from the clients' own addresses
    }


def _cloud_conf(
    cloud: Credentials, login: Mapping[str, str], balancing: Mapping[str, str], router_id: str
) -> str:
    """Returns cloud.conf. It takes the address and the CA from `cloud`, and never its login."""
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
        sections["Moorage"] = {"open-pod-ports": "true"}  # with routes, Pods can be members
    for title, settings in sections.items():
        lines += [f"[{title}]", *(f"{key} = {_quoted(value)}" for key, value in settings.items() if value)]
    return "\n".join(lines) + "\n"


def _quoted(value: str) -> str:
    return '"' + value.translate({ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n", ord("\r"): ""}) + '"'


def rights(account: str, everywhere: Rules, in_its_namespace: Rules) -> list[dict[str, Any]]:
    """Returns the roles and bindings of a service account in kube-system, which all have its name."""
    return [
        *_role_and_binding("ClusterRole", {"name": account}, everywhere),
        *_role_and_binding("Role", {"name": account, "namespace": NAMESPACE}, in_its_namespace),
    ]


def _role_and_binding(kind: str, meta: dict[str, str], allowed: Rules) -> list[dict[str, Any]]:
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": meta}
    rules = [{"apiGroups": [group], "resources": kinds, "verbs": verbs} for group, kinds, verbs in allowed]
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": meta["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": meta["name"], "namespace": NAMESPACE}],
    }
    return [{**rbac, "kind": kind, "rules": rules}, {**rbac, "kind": f"{kind}Binding", **binding}]
