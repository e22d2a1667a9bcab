"""Converts between the shapes of v1beta1 and v1beta2, on plain JSON, so that unknown fields pass through."""

import copy
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

GROUP = "infrastructure.cluster.x-k8s.io"
OLD, NEW = "v1beta1", "v1beta2"
ALPHA = "v1alpha1"  # the only version of the kinds that are not in these two

Document = dict[str, Any]

_TEMPLATE_METADATA = "moorage/template-metadata"  # which v1beta1 has no field for
_CAPOS_COPY = "cluster.x-k8s.io/conversion-data"  # CAPO would later restore it over any newer edit


class FieldMove(NamedTuple):
    """Where a field is in each shape. Paths have dots, and `*` for every item of a list; both have the same `*`s."""

    old: str
    new: str
    inverted: bool = False

    def under(self, path: str) -> "FieldMove":
        """Returns the same move inside the field at `path`."""
        return FieldMove(f"{path}.{self.old}", f"{path}.{self.new}", self.inverted)


_PORTS = FieldMove("ports.*.disablePortSecurity", "ports.*.enablePortSecurity", inverted=True)
_MACHINE_SPEC = (FieldMove("flavor", "flavor.filter.name"), FieldMove("flavorID", "flavor.id"), _PORTS)
_CLUSTER_SPEC = (
    FieldMove("apiServerFixedIP", "apiServer.fixedIP"),
    FieldMove("apiServerFloatingIP", "apiServer.floatingIP"),
    FieldMove("apiServerPort", "apiServer.port"),
    FieldMove("disableAPIServerFloatingIP", "apiServer.enableFloatingIP", inverted=True),
    FieldMove("apiServerLoadBalancer", "apiServer.managedLoadBalancer"),
    FieldMove("disableExternalNetwork", "enableExternalNetwork", inverted=True),
    FieldMove("disablePortSecurity", "managedNetwork.enablePortSecurity", inverted=True),
    FieldMove("networkMTU", "managedNetwork.mtu"),
    FieldMove("externalRouterIPs", "managedRouter.externalIPs"),
    FieldMove("allNodesSecurityGroupRules", "clusterNodesSecurityGroupRules").under("managedSecurityGroups"),
    *(move.under("bastion.spec") for move in _MACHINE_SPEC),
)
MOVES: dict[str, tuple[FieldMove, ...]] = {
    "OpenStackCluster": (
        *(move.under("spec") for move in _CLUSTER_SPEC),
        FieldMove("apiServerLoadBalancer", "apiServerManagedLoadBalancer").under("status"),
        _PORTS.under("status.bastion.resolved"),
    ),
    "OpenStackMachine": (*(move.under("spec") for move in _MACHINE_SPEC), _PORTS.under("status.resolved")),
    "OpenStackClusterTemplate": tuple(move.under("spec.template.spec") for move in _CLUSTER_SPEC),
    "OpenStackMachineTemplate": tuple(move.under("spec.template.spec") for move in _MACHINE_SPEC),
    "OpenStackServer": tuple(move.under("spec") for move in _MACHINE_SPEC),
    "OpenStackFloatingIPPool": (),
}
_ALPHA_KINDS = ("OpenStackServer", "OpenStackFloatingIPPool")


def convert(document: Document, version: str) -> Document:
    """Returns a whole object in that version. Raises `ValueError` for one that is none of ours."""
    kind, (group, _, current) = document.get("kind"), str(document.get("apiVersion")).partition("/")
    if (
        group != GROUP
        or not isinstance(kind, str)
        or kind not in MOVES.keys() - _ALPHA_KINDS
        or not {current, version} <= {OLD, NEW}
    ):
        raise ValueError(f"cannot convert a {kind} of {document.get('apiVersion')} to {version}")
    if current == version:
        return document
    converted = (to_new_shape if version == NEW else to_old_shape)(kind, document)
    _carry_template_metadata(converted, version)
    return {**converted, "apiVersion": f"{GROUP}/{version}"}


def to_new_shape(kind: str, document: Document) -> Document:
    """Returns a copy in the shape of v1beta2, whichever shape it had."""
    document = copy.deepcopy(document)
    for move in MOVES[kind]:
        for holder, old, new in _places(document, move):
            value = _peek(holder, old)
            if value is None or (isinstance(value, dict) and new[: len(old)] == old):
                continue
            _take(holder, old)
            if new[-2:] == ["flavor", "id"]:
                _take(holder, new[:-1])  # the id wins, and the new shape takes only one
            _put(holder, new, not value if move.inverted else value)
    _restyle_status(document, _new_conditions if kind in _ALPHA_KINDS else _new_status)
    return document


def to_old_shape(kind: str, document: Document) -> Document:
    """Returns a copy in the shape of v1beta1."""
    document = copy.deepcopy(document)
    for move in reversed(MOVES[kind]):
        for holder, old, new in _places(document, move):
            value = _take(holder, new)
            # What is left empty has no place in the old shape.
            for length in range(len(new) - 1, len(old) - 1, -1):
                if _peek(holder, new[:length]) == {}:
                    _take(holder, new[:length])
            if value is not None:
                _put(holder, old, not value if move.inverted else value)
    for groups in _groups(document):
        groups.setdefault("allowAllInClusterTraffic", False)  # required there
    _restyle_status(document, _old_conditions if kind.endswith("Template") else _old_status)
    return document


def _groups(document: Document) -> Iterator[Document]:
    for path in ("spec", "spec.template.spec"):
        if isinstance(found := _peek(document, [*path.split("."), "managedSecurityGroups"]), dict):
            yield found


def _restyle_status(document: Document, restyle: Callable[[Document], None]) -> None:
    if isinstance(status := document.get("status"), dict):
        restyle(status)


def _new_status(status: Document) -> None:
    if status.pop("ready", False):
        status["initialization"] = {"provisioned": True}
    status.pop("failureReason", None)
    status.pop("failureMessage", None)
    if isinstance(domains := status.get("failureDomains"), dict):
        status["failureDomains"] = [{"name": name, **domains[name]} for name in sorted(domains)]
        if not domains:
            del status["failureDomains"]
    _new_conditions(status)


def _new_conditions(status: Document) -> None:
    for condition in status.get("conditions") or ():
        condition.pop("severity", None)
        # Both are required there.
        condition["reason"] = condition.get("reason") or "NoReasonReported"
        condition.setdefault("message", "")


def _old_status(status: Document) -> None:
    # The contract never takes `ready` back, so it follows the provisioning and not the Ready condition.
    status["ready"] = bool(_peek(status, ["initialization", "provisioned"]))
    if isinstance(domains := status.get("failureDomains"), list):
        status["failureDomains"] = {each.pop("name"): each for each in domains}
    _old_conditions(status)


def _old_conditions(status: Document) -> None:
    for condition in status.get("conditions") or ():
        condition.pop("observedGeneration", None)
        if not condition.get("message"):
            condition.pop("message", None)


def _carry_template_metadata(document: Document, version: str) -> None:
    """Moves a template's metadata into an annotation, or back, since v1beta1 has no field for it."""
    annotations = _peek(document, ["metadata", "annotations"]) or {}
    annotations.pop(_CAPOS_COPY, None)
    carried, path = annotations.pop(_TEMPLATE_METADATA, None), ["spec", "template", "metadata"]
    if version == OLD and (metadata := _take(document, path)):
        _put(document, ["metadata", "annotations", _TEMPLATE_METADATA], json.dumps(metadata))
    elif version == NEW and carried:
        try:
            if isinstance(metadata := json.loads(carried), dict):
                _put(document, path, metadata)
        except (ValueError, RecursionError):
            pass  # somebody has edited it, which must not make the object unreadable


def _places(document: Document, move: FieldMove) -> Iterator[tuple[Document, list[str], list[str]]]:
    """Yields each mapping that a move applies to, with the old and the new path within it."""
    path, _, old = move.old.rpartition(".*.")
    holders = _peek(document, path.split(".")) or () if path else (document,)
    for holder in holders:
        yield holder, old.split("."), move.new.rpartition(".*.")[2].split(".")


def _peek(document: Any, path: list[str]) -> Any:
    for name in path:
        document = document.get(name) if isinstance(document, dict) else None
    return document


def _take(document: Document, path: list[str]) -> Any:
    parent = _peek(document, path[:-1])
    return parent.pop(path[-1], None) if isinstance(parent, dict) else None


def _put(document: Document, path: list[str], value: object) -> None:
    for name in path[:-1]:
        if not isinstance(document.get(name), dict):
            document[name] = {}
        document = document[name]
    document[path[-1]] = value
