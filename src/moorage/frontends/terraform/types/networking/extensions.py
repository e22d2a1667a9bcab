"""The resources that Neutron has through extensions."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import values
from moorage.frontends.terraform.patterns import TAGS, VALUE_SPECS, QuotaType, TaggedType, differences, verb
from moorage.frontends.terraform.resource import TENANT, Edit, ManagedType
from moorage.frontends.terraform.schema import (
    LIST,
    NUMBER,
    SET,
    Attributes,
    block,
    computed,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.validation import Problem
from moorage.frontends.terraform.values import State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import neutron_extensions as kinds
from moorage.model.kinds.neutron import TRUNK
from moorage.model.step import Action, Step

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


class AddressGroupType(ManagedType):
    """An address group, whose addresses are added and removed by calls of their own."""

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await super().update(cloud, row, edit)
        coming, going = differences(row["addresses"], map(values.cidr, edit.planned["addresses"]))
        for name, addresses in (("add_addresses", coming), ("remove_addresses", going)):
            if addresses:
                await cloud.update([verb(self.kind, row["id"], name, {"addresses": addresses})])


class SubnetPoolType(TaggedType):
    """A subnet pool. Neutron joins prefixes that are next to each other."""

    def adjusted(self, config: State, prior: State, planned: State) -> State:
        same = values.known(planned["prefixes"]) and _joined(planned["prefixes"]) == _joined(
            prior["prefixes"]
        )
        return {"prefixes": prior["prefixes"]} if same else {}


def _joined(prefixes: list[str]) -> set[object]:
    networks: list[Any] = [ipaddress.ip_network(each, strict=False) for each in prefixes]
    families = ([each for each in networks if each.version == version] for version in (4, 6))
    return {each for family in families for each in ipaddress.collapse_addresses(family)}


class TrunkType(TaggedType):
    """A trunk. Subports that stay as they are carry on through a change of the others."""

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await super().update(cloud, row, edit)
        actual = [{each.name: port[each.name] for each in SUB_PORT} for port in row["sub_ports"]]
        coming, going = differences(actual, edit.planned["sub_port"])
        for name, ports in (("remove_subports", going), ("add_subports", coming)):  # a port or a tag may move
            if ports:
                await cloud.update([verb(self.kind, row["id"], name, {"sub_ports": ports})])


class PeerType(ManagedType):
    """A BGP peer."""

    def problems(self, config: State) -> Iterator[Problem]:
        yield from super().problems(config)
        how, password = config["auth_type"], config["password"]
        if values.known([how, password]) and (how == "md5") != bool(password):
            yield "password", 'password must be set if auth_type is "md5", and only then.'


class SpeakerType(ManagedType):
    """A BGP speaker, which gets its networks, peers and agents one at a time."""

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        for name, what, key in (
            ("networks", "gateway_network", "network_id"),
            ("peers", "bgp_peer", "bgp_peer_id"),
        ):
            coming, going = differences(row[name], planned[name])
            for id in coming:
                await cloud.update([verb(self.kind, row["id"], f"add_{what}", {key: id})])
            for id in going:
                await cloud.remove(verb(self.kind, row["id"], f"remove_{what}", {key: id}))
        if planned["dragents"]:  # otherwise Neutron chooses
            await self._schedule(cloud, row["id"], planned["dragents"])
        return True

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await super().update(cloud, row, edit)
        await self.complete(cloud, row, edit.planned)
        if edit.prior["dragents"] and not edit.planned["dragents"]:
            await self._schedule(cloud, row["id"], [])

    async def _schedule(self, cloud: Operation, id: str, agents: list[str]) -> None:
        coming, going = differences(await _agents(cloud, id), agents)
        kind, reason = kinds.AGENTS_SPEAKERS, "dragents is planned so"
        for agent in going:
            await cloud.remove(Step(Action.DELETE, kind, id, reason, id, agent))
        for agent in coming:
            await cloud.update(
                [Step(Action.UPDATE, kind, agent, reason, parent=agent, body={"bgp_speaker_id": id})]
            )

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        return await speaker_extras(cloud, row, before)


async def speaker_extras(cloud: Operation, row: Row, before: State) -> Row:
    routes = await cloud.find(kinds.ADVERTISED_ROUTE, parent=row["id"])
    return {"advertised_routes": routes, "dragents": await _agents(cloud, row["id"])}


async def _agents(cloud: Operation, speaker: str) -> list[str]:
    return [each["id"] for each in await cloud.find(kinds.SPEAKERS_AGENT, parent=speaker)]


def _rule(name: str, kind: Kind, *attributes: Attributes) -> ManagedType:
    return ManagedType(
        f"networking_qos_{name}_rule_v2",
        kind,
        required("qos_policy_id", "", replaces=True),
        *attributes,
        parent="qos_policy_id",
        lane="qos_policy_id",
        id="{qos_policy_id}/{id}",
    )


_PROJECT = kept("project_id", replaces=True)
_DIRECTION = optional("direction", default="egress")
_PORTS = (1, 65535)
_AS_NUMBERS = (1, 2**32 - 1)

# These are also what the data sources show.
REVISION = (*computed("revision_number"), *computed("created_at updated_at", read=values.timestamp))
SUB_PORT = block(required("port_id segmentation_type"), required("segmentation_id", type=NUMBER))
ADVERTISED_ROUTES = computed(
    "advertised_routes", type=LIST, block=block(computed("destination next_hop")), follows="networks"
)

RESOURCES = (
    AddressGroupType(
        "networking_address_group_v2",
        kinds.ADDRESS_GROUP,
        _PROJECT,
        optional("name description"),
        required("addresses", replaces=False, normal=values.cidr),
    ),
    ManagedType(
        "networking_addressscope_v2",
        kinds.ADDRESS_SCOPE,
        _PROJECT,
        required("name"),
        optional("ip_version", default=4, choices="4 6"),
        kept("shared"),
    ),
    SubnetPoolType(
        "networking_subnetpool_v2",
        kinds.SUBNET_POOL,
        _PROJECT,
        TAGS,
        VALUE_SPECS,
        REVISION,
        required("name"),
        required("prefixes", type=LIST, normal=values.cidr),
        optional("description default_quota address_scope_id shared is_default"),
        kept("default_prefixlen min_prefixlen max_prefixlen", read=int),
        kept("ip_version", apart=True, choices="4 6"),
    ),
    ManagedType(
        "networking_segment_v2",
        kinds.SEGMENT,
        required("network_id"),
        required("network_type", choices="vlan vxlan flat gre geneve local", normal=str.lower),
        optional("name description physical_network"),
        kept("segmentation_id"),
        computed("revision_number"),
        computed("created_at updated_at", read=values.go_time),
    ),
    TrunkType(
        "networking_trunk_v2",
        TRUNK,
        TENANT,
        TAGS,
        required("port_id"),
        optional("name description"),
        optional("admin_state_up", default=True),
        optional("sub_port", "sub_ports", replaces=False, block=SUB_PORT),
    ),
    ManagedType(
        "networking_portforwarding_v2",
        kinds.PORT_FORWARDING,
        required("floatingip_id", "", replaces=True),
        required("internal_port_id"),
        required("internal_ip_address", normal=values.address),
        required("internal_port external_port", between=_PORTS),
        required("protocol", normal=str.lower),
        optional("description"),
        parent="floatingip_id",
        lane="floatingip_id",
        imports="{floatingip_id}/{id}",
    ),
    ManagedType(
        "networking_rbac_policy_v2",
        kinds.RBAC_POLICY,
        required("action", choices="access_as_external access_as_shared"),
        required(
            "object_type",
            choices="address_scope address_group network qos_policy security_group subnetpool bgpvpn",
        ),
        required("object_id target_tenant"),
        computed("project_id"),
    ),
    TaggedType(
        "networking_qos_policy_v2",
        kinds.QOS_POLICY,
        _PROJECT,
        TAGS,
        VALUE_SPECS,
        REVISION,
        optional("name description shared is_default"),
    ),
    _rule(
        "bandwidth_limit",
        kinds.BANDWIDTH_LIMIT_RULE,
        _DIRECTION,
        required("max_kbps"),
        optional("max_burst_kbps", write=lambda kbps: kbps or 0),
    ),
    _rule("minimum_bandwidth", kinds.MINIMUM_BANDWIDTH_RULE, _DIRECTION, required("min_kbps")),
    _rule("dscp_marking", kinds.DSCP_MARKING_RULE, required("dscp_mark")),
    PeerType(
        "networking_bgp_peer_v2",
        kinds.BGP_PEER,
        kept("tenant_id"),
        required("peer_ip", normal=values.address),
        required("remote_as", between=_AS_NUMBERS, read=int),
        optional("name"),
        optional("auth_type", default="none", choices="none md5"),
        optional("password", sensitive=True, unread=True),
    ),
    SpeakerType(
        "networking_bgp_speaker_v2",
        kinds.BGP_SPEAKER,
        ADVERTISED_ROUTES,
        kept("tenant_id advertise_floating_ip_host_routes advertise_tenant_networks"),
        required("local_as", between=_AS_NUMBERS, read=int),
        optional("name"),
        optional("ip_version", default=4, choices="4 6"),
        optional("networks peers dragents", type=SET, apart=True),
    ),
    QuotaType("networking_quota_v2", kinds.QUOTA, kept(" ".join(kinds.QUOTA.fields))),
)
