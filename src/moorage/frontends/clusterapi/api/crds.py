"""CustomResourceDefinitions, generated from our types.

python -m moorage.frontends.clusterapi.api.crds > charts/moorage/templates/cluster-api-crds.yaml
"""

import copy
import sys
from typing import Any

import yaml
from msgspec import field, inspect

from moorage.frontends.clusterapi.api import conversion
from moorage.frontends.clusterapi.api.conversion import GROUP, NEW, OLD, Document, FieldMove
from moorage.frontends.clusterapi.api.specs import CapoModel, ClusterIdentitySpec, ClusterSpec, MachineSpec
from moorage.frontends.clusterapi.api.statuses import ClusterStatus, MachineStatus, MachineTemplateStatus

_PLAIN = {inspect.StrType: "string", inspect.IntType: "integer", inspect.BoolType: "boolean"}
_READY = ("Ready", '.status.conditions[?(@.type=="Ready")].status')
_REASON = ("Reason", '.status.conditions[?(@.type=="Ready")].reason')
_CLUSTER = ("Cluster", r".metadata.labels.cluster\.x-k8s\.io/cluster-name")
_COLUMNS = {
    "OpenStackCluster": (_CLUSTER, _READY, _REASON, ("Endpoint", ".spec.controlPlaneEndpoint.host")),
    "OpenStackMachine": (_CLUSTER, _READY, _REASON, ("State", ".status.instanceState")),
}


class _Metadata(CapoModel, frozen=True):
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)


def definitions(webhook: Document) -> list[Document]:
    """Returns all our CRDs. `webhook` is the client configuration by which the API server reaches our conversions."""
    cluster, machine = _schema_of(ClusterSpec), _schema_of(MachineSpec)
    converted = [
        _converted("OpenStackCluster", "osc", cluster, ClusterStatus),
        _converted("OpenStackMachine", "osm", machine, MachineStatus),
        _converted("OpenStackClusterTemplate", "osct", _template(cluster), None),
        _converted("OpenStackMachineTemplate", "osmt", _template(machine), MachineTemplateStatus),
    ]
    for each in converted:
        settings = {"conversionReviewVersions": ["v1"], "clientConfig": copy.deepcopy(webhook)}
        each["spec"]["conversion"] = {"strategy": "Webhook", "webhook": settings}
    kind, schema = "OpenStackClusterIdentity", _object(_schema_of(ClusterIdentitySpec), None)
    identity = _definition(kind, "osci", [_version(kind, "v1alpha1", schema)], "openstackclusteridentities")
    identity["spec"]["scope"] = "Cluster"
    return [*converted, identity]


def _converted(kind: str, short: str, spec: Document, status: type | None) -> Document:
    schema = _object(spec, status)
    versions = [_version(kind, OLD, _old_schema(kind, schema)), _version(kind, NEW, schema)]
    definition = _definition(kind, short, versions, f"{kind.lower()}s")
    definition["metadata"]["labels"] = {f"cluster.x-k8s.io/{version}": version for version in (OLD, NEW)}
    return definition


def _definition(kind: str, short: str, versions: list[Document], plural: str) -> Document:
    names = {"kind": kind, "plural": plural, "shortNames": [short], "categories": ["cluster-api"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}", "labels": {}},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": versions},
    }


def _version(kind: str, name: str, schema: Document) -> Document:
    version = {"name": name, "served": True, "storage": name != OLD, "schema": {"openAPIV3Schema": schema}}
    if "status" in schema["properties"]:
        version["subresources"] = {"status": {}}
    if kind in _COLUMNS:
        columns = [{"name": title, "type": "string", "jsonPath": path} for title, path in _COLUMNS[kind]]
        age = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}
        version["additionalPrinterColumns"] = [*columns, age]
    return version


def _object(spec: Document, status: type | None) -> Document:
    properties = {"spec": copy.deepcopy(spec), **({"status": _schema_of(status)} if status else {})}
    return {"type": "object", "required": ["spec"], "properties": properties}


def _template(spec: Document) -> Document:
    template = {"type": "object", "required": ["spec"]}
    template_properties = {"metadata": _schema_of(_Metadata), "spec": spec}
    properties = {"template": {**template, "properties": template_properties}}
    return {"type": "object", "required": ["template"], "properties": properties}


def _schema_of(struct: type) -> Document:
    return _schema(inspect.type_info(struct))


def _schema(type_: inspect.Type) -> Document:
    match type_:
        case inspect.StructType(fields=fields):
            schema: Document = {"type": "object"}
            if required := [each.encode_name for each in fields if each.required]:
                schema["required"] = required
            return {**schema, "properties": {each.encode_name: _field(each) for each in fields}}
        case inspect.VarTupleType(item_type=item):
            return {"type": "array", "items": _schema(item)}
        case inspect.DictType(value_type=value):
            return {"type": "object", "additionalProperties": _schema(value)}
        case inspect.LiteralType(values=values):
            return {"type": "string", "enum": list(values)}
        case inspect.DateTimeType():
            return {"type": "string", "format": "date-time"}
        case inspect.UnionType(types=types):
            options = [each for each in types if not isinstance(each, inspect.NoneType)]
            return _schema(options[0]) if len(options) == 1 else {"x-kubernetes-int-or-string": True}
    return {"type": _PLAIN[type(type_)]}


def _field(each: inspect.Field) -> Document:
    shown = each.default is True or (isinstance(each.type, inspect.LiteralType) and not each.required)
    return {**_schema(each.type), **({"default": each.default} if shown else {})}


def _old_schema(kind: str, schema: Document) -> Document:
    """Returns the schema of v1beta1, from that of v1beta2."""
    schema = copy.deepcopy(schema)
    for move in reversed(conversion.MOVES[kind]):
        _move_down(schema, move)
    if template := _at(schema, ["spec", "template"]):
        del template["properties"]["metadata"]
    if status := _at(schema, ["status"]):
        fields = status["properties"]
        condition = fields["conditions"]["items"]["properties"]
        del condition["observedGeneration"]
        condition["severity"] = {"type": "string"}
        if "initialization" in fields:
            fields["ready"] = {"type": "boolean"}
        if domains := fields.get("failureDomains"):
            domain = {name: each for name, each in domains["items"]["properties"].items() if name != "name"}
            values = {"type": "object", "properties": domain}
            fields["failureDomains"] = {"type": "object", "additionalProperties": values}
    return schema


def _move_down(schema: Document, move: FieldMove) -> None:
    old, new = move.old.split("."), move.new.split(".")
    moved = _at(schema, new)
    if moved is None:
        return  # of a status that only CAPO writes
    for length in range(len(new), len(old) - 1, -1):
        parent, name = _at(schema, new[: length - 1]), new[length - 1]
        if length == len(new) or not parent["properties"][name]["properties"]:
            del parent["properties"][name]
            if name in parent.get("required", ()):
                parent["required"].remove(name)
    _at(schema, old[:-1])["properties"][old[-1]] = moved


def _at(schema: Any, path: list[str]) -> Any:
    for name in path:
        schema = schema and (schema["items"] if name == "*" else schema["properties"].get(name))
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
        "{{- /* Generated: python -m moorage.frontends.clusterapi.api.crds */}}\n"
        "{{- if and .Values.clusterAPI.enabled .Values.clusterAPI.installCRDs }}\n"
        + text.replace("NAMESPACE/NAME", f"'{{{{ .Release.Namespace }}}}/{name}'")
        .replace("NAMESPACE", "'{{ .Release.Namespace }}'")
        .replace("NAME", f"'{name}'")
        + "{{- end }}\n"
    )


if __name__ == "__main__":
    sys.stdout.write(chart_template())
