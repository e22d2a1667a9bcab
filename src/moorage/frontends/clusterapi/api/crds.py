"""CustomResourceDefinitions, generated from our types. `make generate` writes them into the chart."""

import copy
import sys
from typing import Annotated, NamedTuple

import yaml
from msgspec import field

from moorage.frontends.clusterapi.api import conversion, immutability, schemas
from moorage.frontends.clusterapi.api.conversion import ALPHA, GROUP, NEW, OLD, Document
from moorage.frontends.clusterapi.api.describing import CapoModel, Schema, rules
from moorage.frontends.clusterapi.api.specs.cluster import ClusterSpec
from moorage.frontends.clusterapi.api.specs.identity import ClusterIdentitySpec
from moorage.frontends.clusterapi.api.specs.machine import MachineSpec, ServerSpec
from moorage.frontends.clusterapi.api.specs.pool import PoolSpec
from moorage.frontends.clusterapi.api.statuses import (
    ClusterStatus,
    MachineStatus,
    MachineTemplateStatus,
    PoolStatus,
    ServerStatus,
)

_READY = (
    ("Ready", '.status.conditions[?(@.type=="Ready")].status'),
    ("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
)
_CLUSTER = ("Cluster", r".metadata.labels.cluster\.x-k8s\.io/cluster-name")
_STATE = ("State", ".status.instanceState")


class _Metadata(CapoModel, frozen=True):
    labels: Annotated[dict[str, str], "Their labels."] = field(default_factory=dict)
    annotations: Annotated[dict[str, str], "Their annotations."] = field(default_factory=dict)


class _Definition(NamedTuple):
    kind: str
    short_name: str
    description: str
    spec: type
    status: type | None = None
    columns: tuple[tuple[str, str], ...] = ()
    provisioned: str = ""  # in CEL: the test for when its fixed fields can no longer change


_VERSIONED = (
    _Definition(
        "OpenStackCluster",
        "osc",
        "The network, router, security groups, API endpoint and bastion of a Cluster.",
        ClusterSpec,
        ClusterStatus,
        (_CLUSTER, *_READY, ("Endpoint", ".spec.controlPlaneEndpoint.host")),
        "oldSelf.?status.?initialization.?provisioned.orValue(false)",
    ),
    _Definition(
        "OpenStackMachine",
        "osm",
        "The server of a Machine, with its ports and volumes.",
        MachineSpec,
        MachineStatus,
        (_CLUSTER, *_READY, _STATE),
        "has(oldSelf.spec.providerID) && size(oldSelf.spec.providerID) > 0",
    ),
    _Definition(
        "OpenStackClusterTemplate", "osct", "What a ClusterClass makes OpenStackClusters from.", ClusterSpec
    ),
    _Definition(
        "OpenStackMachineTemplate",
        "osmt",
        "What OpenStackMachines are made from. An edit reaches only those that are made later.",
        MachineSpec,
        MachineTemplateStatus,
    ),
)
_SERVER = _Definition(
    "OpenStackServer",
    "oss",
    "A server that is no Machine's, with its ports and volumes.",
    ServerSpec,
    ServerStatus,
    (*_READY, _STATE),
    "oldSelf.?status.?addresses.hasValue()",
)
_POOL = _Definition(
    "OpenStackFloatingIPPool",
    "osfip",
    "Gives a floating IP to each IPAddressClaim that names it.",
    PoolSpec,
    PoolStatus,
    _READY,
)
_IDENTITY = _Definition(
    "OpenStackClusterIdentity", "osci", "Credentials that several namespaces may use.", ClusterIdentitySpec
)


def definitions(webhook: Document) -> list[Document]:
    """Returns all our CRDs. `webhook` is the client configuration by which the API server reaches our conversions."""
    alone = [_crd(_SERVER, {ALPHA: _server_schema()}), _crd(_POOL, {ALPHA: _schema(_POOL)})]
    for each in alone:
        each["metadata"]["labels"]["clusterctl.cluster.x-k8s.io/move-hierarchy"] = ""  # no Cluster owns them
    identity = _crd(_IDENTITY, {ALPHA: _schema(_IDENTITY)}, "openstackclusteridentities")
    identity["spec"]["scope"] = "Cluster"
    return [*(_converted(each, webhook) for each in _VERSIONED), *alone, identity]


def _converted(definition: _Definition, webhook: Document) -> Document:
    new = _schema(definition)
    old = _old_schema(definition.kind, new)
    if definition.spec is MachineSpec and definition.provisioned:
        for each in (old, new):
            immutability.fix_all_but(each["properties"]["spec"], "identityRef")
    crd = _crd(definition, {OLD: old, NEW: new})
    crd["metadata"]["labels"] = {f"cluster.x-k8s.io/{version}": version for version in (OLD, NEW)}
    settings = {"conversionReviewVersions": ["v1"], "clientConfig": copy.deepcopy(webhook)}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": settings}
    return crd


def _crd(definition: _Definition, by_version: dict[str, Schema], plural: str = "") -> Document:
    kind, plural = definition.kind, plural or f"{definition.kind.lower()}s"
    names = {
        "kind": kind,
        "plural": plural,
        "shortNames": [definition.short_name],
        "categories": ["cluster-api"],
    }
    versions = [_version(definition, name, schema) for name, schema in by_version.items()]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}", "labels": {}},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": versions},
    }


def _version(definition: _Definition, name: str, schema: Schema) -> Document:
    immutability.enforce(schema, definition.provisioned)
    version = {"name": name, "served": True, "storage": name != OLD, "schema": {"openAPIV3Schema": schema}}
    if definition.status:
        version["subresources"] = {"status": {}}
    if definition.columns:
        columns = [{"name": title, "type": "string", "jsonPath": path} for title, path in definition.columns]
        age = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}
        version["additionalPrinterColumns"] = [*columns, age]
    return version


def _schema(definition: _Definition) -> Schema:
    spec = schemas.of(definition.spec)
    if definition.kind.endswith("Template"):
        spec = _template(spec)
    properties = {"spec": {"description": "What is wanted.", **spec}}
    if definition.status:
        properties["status"] = {"description": "What Moorage last saw.", **schemas.of(definition.status)}
    return {"description": definition.description, **_object(properties, "spec")}


def _object(properties: dict[str, Schema], required: str) -> Schema:
    return {"type": "object", "required": [required], "properties": properties}


def _template(spec: Schema) -> Schema:
    if "providerID" in spec["properties"]:
        schemas.add_rules(spec, rules({"!has(self.providerID)": "a template can have no providerID"}))
    parts = {
        "metadata": {"description": "Their labels and annotations.", **schemas.of(_Metadata)},
        "spec": {"description": "Their spec.", **spec},
    }
    template = {"description": "The objects that are made from it.", **_object(parts, "spec")}
    return _object({"template": template}, "template")


def _server_schema() -> Schema:
    """Returns the schema of v1alpha1, whose ports CAPO has spelt in the way of either other version."""
    new = _schema(_SERVER)
    schema = schemas.moved_down(new, conversion.MOVES[_SERVER.kind])
    port = ["spec", "ports", "*"]
    schemas.at(schema, port)["properties"]["enablePortSecurity"] = schemas.at(
        new, [*port, "enablePortSecurity"]
    )
    spec = schema["properties"]["spec"]
    del spec["properties"]["providerID"]
    spec["required"].append("identityRef")
    immutability.fix_all_but(spec, "identityRef")
    return schema


def _old_schema(kind: str, new: Schema) -> Schema:
    """Returns the schema of v1beta1, from that of v1beta2."""
    schema = schemas.moved_down(new, conversion.MOVES[kind])
    if template := schemas.at(schema, ["spec", "template"]):
        del template["properties"]["metadata"]
    if status := schemas.at(schema, ["status"]):
        fields = status["properties"]
        condition = fields["conditions"]["items"]["properties"]
        del condition["observedGeneration"]
        condition["severity"] = {"description": "Moorage sets none.", "type": "string"}
        if "initialization" in fields:
            fields["ready"] = {"description": "The same as initialization.provisioned.", "type": "boolean"}
        if domains := fields.get("failureDomains"):
            domain = {
                name: each for name, each in domains.pop("items")["properties"].items() if name != "name"
            }
            domains |= {"type": "object", "additionalProperties": {"type": "object", "properties": domain}}
    return schema


def chart_template() -> str:
    """Returns the CRDs as a Helm template."""
    name = '{{ include "moorage.fullname" . }}-webhook'
    service = {"namespace": "NAMESPACE", "name": "NAME", "path": "/convert"}
    documents = definitions({"service": service})
    for each in documents:
        each["metadata"]["labels"]["clusterctl.cluster.x-k8s.io"] = ""  # `clusterctl move` looks for it
        # Deleting a definition would delete every cluster.
        each["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
        if "conversion" in each["spec"]:
            each["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] = "NAMESPACE/NAME"
    text = yaml.safe_dump_all(documents, sort_keys=False, default_flow_style=None, width=110)
    return (
        "{{- /* Generated by `make generate`. */}}\n"
        "{{- if and .Values.clusterAPI.enabled .Values.clusterAPI.installCRDs }}\n"
        + text.replace("NAMESPACE/NAME", f"'{{{{ .Release.Namespace }}}}/{name}'")
        .replace("NAMESPACE", "'{{ .Release.Namespace }}'")
        .replace("NAME", f"'{name}'")
        + "{{- end }}\n"
    )


if __name__ == "__main__":
    sys.stdout.write(chart_template())
