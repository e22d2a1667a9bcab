"""Finds the fields that cannot be honoured: unknown ones, unsupported ones, and edits of fixed ones."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from moorage.frontends.clusterapi.api.objects import OpenStackCluster, Served
from moorage.frontends.clusterapi.api.specs.cluster import ClusterSpec
from moorage.frontends.clusterapi.api.specs.machine import MachineSpec, PortSpec, ServerSpec
from moorage.frontends.clusterapi.api.specs.pool import PoolSpec
from moorage.frontends.clusterapi.api.specs.references import Reference, SubnetReference
from moorage.model.kinds.neutron import PORT
from moorage.model.marks import digest
from moorage.model.outcome import Blocked, Notice, Outcome, Ready
from moorage.model.reasons import Reason

PROVISIONED_AS = "moorage/provisioned-as"  # a stored format: a version, and a hash of each fixed field

HONOURED = "moorage/SpecHonoured"  # the type of a condition

# A port's own field, by Neutron's name for it.
_TEXT_VALUES = {"description": "description", "mac_address": "mac_address", "binding:vnic_type": "vnic_type"}
_SWITCH_VALUES = {"port_security_enabled": "enable_port_security", "admin_state_up": "admin_state_up"}

_NOT_AS_ASKED = (
    Reason.ALLOWED_CIDRS_IGNORED,
    Reason.CANNOT_CHANGE_IN_PLACE,
    Reason.FLAVOR_NOT_FOUND,
    Reason.PROVIDER_NOT_FOUND,
)
_SHAPES = {shape: inspect.type_info(shape) for shape in (ClusterSpec, MachineSpec, ServerSpec, PoolSpec)}


def unreadable(target: Served) -> Blocked | None:
    """Returns why the spec does not fit our types, if it does not."""
    try:
        msgspec.convert(target.document["spec"], type(target.spec))
    except msgspec.ValidationError as error:
        return Blocked(
            Reason.INVALID_SPEC, f"The spec cannot be read: {error}.".replace("`$", "`spec"), "Correct it."
        )
    return None


def with_value_specs(port: PortSpec) -> PortSpec:
    """Returns the port with those of its `valueSpecs` that it has a field for put into that field."""
    rest, changes = [], dict[str, object]()
    for each in port.value_specs:
        if each.key in _TEXT_VALUES:
            changes[_TEXT_VALUES[each.key]] = each.value
        elif each.key in _SWITCH_VALUES and each.value.lower() in ("true", "false"):
            changes[_SWITCH_VALUES[each.key]] = each.value.lower() == "true"
        else:
            rest.append(each)
    return replace(port, value_specs=tuple(rest), **changes)


def unsupported(spec: MachineSpec, path: str = "spec") -> list[str]:
    """Returns the paths of `valueSpecs` that would replace what Moorage manages, such as a port's name."""
    return [
        f"{path}.ports[{index}].valueSpecs"
        for index, port in enumerate(spec.ports)
        if any(each.key in PORT.fields for each in with_value_specs(port).value_specs)
    ]


def honoured(ignored: Sequence[str], notices: Iterable[Notice] = ()) -> Outcome:
    """Returns the outcome for `HONOURED`: it names the `ignored` fields, and what the cloud falls short of."""
    sentences = [f"Moorage does not honour {', '.join(ignored)}."] if ignored else []
    sentences += [each.message for each in notices if each.reason in _NOT_AS_ASKED]
    return Blocked(Reason.UNSUPPORTED, " ".join(sentences)) if sentences else Ready()


def of_machine(stored: object, spec: MachineSpec, path: str = "spec") -> list[str]:
    """Returns the paths of the unknown and unsupported fields of a machine's spec."""
    return [*_unknown(stored, _SHAPES[type(spec)], path), *unsupported(spec, path)]


def not_honoured(target: Served) -> list[str]:
    """Returns the paths of all fields that are unknown, unsupported, or left without effect by others."""
    spec = target.spec
    if isinstance(spec, MachineSpec):
        return of_machine(target.document["spec"], spec)
    found = list(_unknown(target.document["spec"], _SHAPES[type(spec)], "spec"))
    if isinstance(spec, PoolSpec):
        return found
    bastion, api, isolated = spec.bastion_wanted, spec.api_server, spec.enable_external_network is False
    without_effect = {
        "managedNetwork": spec.managed_network and (spec.network or not spec.managed_subnets),
        "managedRouter": spec.managed_router and (spec.router or isolated or not spec.managed_subnets),
        "subnets": spec.subnets and spec.managed_subnets,
        "externalNetwork": spec.external_network and isolated,
        "apiServer.floatingIP": api.floating_ip and api.enable_floating_ip is False,
        "bastion.floatingIP": bastion and bastion.floating_ip and (isolated or spec.bastion_pool),
        "bastion.spec.identityRef": bastion and bastion.spec and bastion.spec.identity_ref,
    }
    found += [f"spec.{name}" for name, value in without_effect.items() if value]
    return found + (unsupported(bastion.spec, "spec.bastion.spec") if bastion and bastion.spec else [])


def _unknown(value: Any, shape: inspect.Type, path: str) -> Iterator[str]:
    """Yields the paths of fields that our types lack, as they may with a later release of the CRDs."""
    if isinstance(shape, inspect.UnionType):
        for option in shape.types:
            yield from _unknown(value, option, path)
    elif isinstance(shape, inspect.VarTupleType) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown(item, shape.item_type, f"{path}[{index}]")
    elif isinstance(shape, inspect.StructType) and isinstance(value, dict):
        known = {each.encode_name: each.type for each in shape.fields}
        for name, item in value.items():
            yield from _unknown(item, known[name], f"{path}.{name}") if name in known else [f"{path}.{name}"]


def fingerprint(spec: ClusterSpec | MachineSpec | PoolSpec) -> str:
    """Returns the value of `PROVISIONED_AS`: a hash of each field that may not change after provisioning."""
    fixed: dict[str, Any] = {}
    if isinstance(spec, MachineSpec):
        fixed = msgspec.to_builtins(replace(spec, identity_ref=None))
    elif isinstance(spec, ClusterSpec):
        api, balancer = spec.api_server, spec.balancer
        balancer = balancer and replace(balancer, allowed_cidrs=(), additional_ports=(), monitor=None)
        # To spell out the address or the port that it already has changes nothing.
        host, port = spec.control_plane_endpoint.host, spec.control_plane_endpoint.port
        api = replace(
            api,
            floating_ip="" if api.floating_ip == host else api.floating_ip,
            fixed_ip="" if api.fixed_ip == host else api.fixed_ip,
            port=0 if api.port == port else api.port,
            enable_floating_ip=False if api.enable_floating_ip is False else None,
        )
        fixed = {
            "managedSubnets": [each.cidr for each in spec.managed_subnets],
            "network": spec.network,
            "subnets": spec.subnets,
            "router": spec.router,
            "externalNetwork": spec.external_network,
            "enableExternalNetwork": spec.enable_external_network is False,
            "managedSecurityGroups": spec.managed_security_groups is not None,
            "controlPlaneEndpoint": spec.control_plane_endpoint,
            "apiServer": replace(api, managed_load_balancer=balancer),
        }
    hashes = {name: digest(msgspec.json.encode(value).decode(), 6) for name, value in fixed.items() if value}
    return json.dumps({"version": 1, "fields": hashes}, separators=(",", ":"), sort_keys=True)


class _Fingerprint(msgspec.Struct):
    version: int
    fields: dict[str, str]


def _spelt_out(target: Served) -> set[str]:
    """Returns the fields that give by id just what the cluster is using, as a filter may have done before."""
    if not isinstance(target, OpenStackCluster):
        return set()
    spec, status = target.spec, target.status
    subnets = status.network.subnets if status.network else ()
    same = {
        "network": status.network and spec.network == Reference(status.network.id),
        "subnets": subnets and spec.subnets == tuple(SubnetReference(each.id) for each in subnets),
        "router": status.router and spec.router == Reference(status.router.id),
        "externalNetwork": status.external_network
        and spec.external_network == Reference(status.external_network.id),
    }
    return {name for name, value in same.items() if value}


def edited_fields(target: Served) -> set[str]:
    """Returns the names of the fixed fields that have been edited since it was provisioned."""
    try:
        before = msgspec.json.decode(target.metadata.annotations.get(PROVISIONED_AS, ""), type=_Fingerprint)
    except (msgspec.MsgspecError, RecursionError):
        return set()
    now = msgspec.json.decode(fingerprint(target.spec), type=_Fingerprint)
    changed = {name for name in before.fields | now.fields if before.fields.get(name) != now.fields.get(name)}
    # A field that was unset meant something of our own, which an id would turn into something borrowed.
    spelt_out = _spelt_out(target) & before.fields.keys()
    return changed - spelt_out if before.version == now.version else set()


def edited(target: Served) -> Blocked | None:
    """Returns the refusal of any edit of a fixed field, which could cost a cluster its load balancer."""
    if not (names := sorted(edited_fields(target))):
        return None
    return Blocked(
        Reason.IMMUTABLE_FIELD,
        f"{', '.join(f'spec.{name}' for name in names)} cannot change after provisioning.",
        f"Put it back. To have it applied, whatever that deletes, remove the annotation {PROVISIONED_AS}.",
    )
