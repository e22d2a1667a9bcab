"""The data sources of Nova."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moorage.frontends.terraform import source
from moorage.frontends.terraform.schema import LIST, NUMBER, STRING, block, computed, kept, optional, required
from moorage.frontends.terraform.source import DataSource, ZonesSource
from moorage.frontends.terraform.types.compute import instance, resources
from moorage.frontends.terraform.types.compute.actions import SERVER
from moorage.frontends.terraform.types.compute.launch import ALL_FLAVORS
from moorage.frontends.terraform.values import State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import nova

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


class _KeyPair(DataSource):
    def kind_for(self, config: State) -> Kind:
        return resources.key_pairs_of(config["user_id"])


class _Limits(DataSource):
    async def candidates(self, cloud: Operation, config: State) -> list[Row]:
        """Names only another project. To name any at all takes an administrator."""
        project = config["project_id"]
        own = project == (await cloud.identity()).project_id
        return [await cloud.need(self.kind.using(query={} if own else {"tenant_id": project}), project)]


async def _server(cloud: Operation, row: Row, config: State) -> Row:
    return await instance.facts(cloud, row, config | {"network": []})


_LIMITS = {
    "max_total_cores": "maxTotalCores",
    "max_image_meta": "maxImageMeta",
    "max_server_meta": "maxServerMeta",
    "max_personality": "maxPersonality",
    "max_personality_size": "maxPersonalitySize",
    "max_total_keypairs": "maxTotalKeypairs",
    "max_security_groups": "maxSecurityGroups",
    "max_security_group_rules": "maxSecurityGroupRules",
    "max_server_groups": "maxServerGroups",
    "max_server_group_members": "maxServerGroupMembers",
    "max_total_floating_ips": "maxTotalFloatingIps",
    "max_total_instances": "maxTotalInstances",
    "max_total_ram_size": "maxTotalRAMSize",
    "total_cores_used": "totalCoresUsed",
    "total_instances_used": "totalInstancesUsed",
    "total_floating_ips_used": "totalFloatingIpsUsed",
    "total_ram_used": "totalRAMUsed",
    "total_security_groups_used": "totalSecurityGroupsUsed",
    "total_server_groups_used": "totalServerGroupsUsed",
}

SOURCES = (
    DataSource(
        "compute_instance_v2",
        SERVER,
        instance.TIMES,
        instance.ACCESS,
        required("id", type=STRING),
        computed("name metadata tags availability_zone"),
        computed("image_id image_name flavor_id flavor_name power_state", type=STRING),
        computed("key_pair", "key_name"),
        computed("security_groups", read=instance.names),
        kept("user_data", ""),
        kept("network", type=LIST, block=block(computed("uuid name port fixed_ip_v4 fixed_ip_v6 mac"))),
        by_id="id",
        extras=_server,
    ),
    DataSource(
        "compute_flavor_v2",
        ALL_FLAVORS,
        optional("flavor_id", "id", conflicts="name min_ram min_disk"),
        optional("name description ram vcpus disk"),
        optional("swap", read=resources.swap),
        optional("rx_tx_factor", "rxtx_factor"),
        optional("is_public", "os-flavor-access:is_public"),
        optional("min_ram min_disk", "", type=NUMBER),
        computed("extra_specs"),
        filters="",
        by_id="flavor_id",
        tests={
            "min_ram": lambda least, row: row["ram"] >= least,
            "min_disk": lambda least, row: row["disk"] >= least,
        },
        extras=resources.flavor_specs,
    ),
    _KeyPair(
        "compute_keypair_v2",
        nova.KEY_PAIR,
        required("name"),
        kept("user_id"),
        computed("fingerprint public_key"),
        by_id="name",
    ),
    DataSource(
        "compute_servergroup_v2",
        nova.SERVER_GROUP,
        required("name"),
        computed("user_id project_id policies members metadata"),
        computed("rules", type=LIST, single=True, block=resources.RULES),
        filters="",
        extras=resources.group_extras,
    ),
    DataSource(
        "compute_aggregate_v2",
        nova.AGGREGATE,
        required("name"),
        computed("zone", "availability_zone"),
        kept("hosts"),
        kept("metadata", read=resources.own_metadata),
        filters="",
    ),
    DataSource(
        "compute_hypervisor_v2",
        nova.HYPERVISOR,
        kept("hostname", "hypervisor_hostname"),
        computed("host_ip state status vcpus"),
        computed("type", "hypervisor_type"),
        computed("memory", "memory_mb"),
        computed("disk", "local_gb"),
    ),
    ZonesSource("compute_availability_zones_v2", nova.ZONE),
    source.quota("compute_quotaset_v2", nova.QUOTA),
    _Limits(
        "compute_limits_v2",
        nova.LIMITS,
        required("project_id", ""),
        *(computed(name, f"absolute.{field}", type=NUMBER) for name, field in _LIMITS.items()),
        by_id="project_id",
        id="{project_id}/{region}",
    ),
)
