"""The data sources of Octavia."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import values
from moorage.frontends.terraform.schema import (
    BOOL,
    LIST,
    NUMBER,
    SET,
    STRING,
    Attributes,
    block,
    computed,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.source import DataSource
from moorage.frontends.terraform.values import State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import octavia

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


async def _members(cloud: Operation, row: Row, config: State) -> Row:
    members = await cloud.find(octavia.MEMBER, parent=row["id"])
    return {"members": [each | {"pool_id": row["id"]} for each in members]}


async def _pools(cloud: Operation, row: Row, config: State) -> Row:
    return {"pools": [{"id": row["default_pool_id"]}] if row["default_pool_id"] else []}


def _flavor(name: str) -> DataSource:
    return DataSource(
        name,
        octavia.FLAVOR,
        kept("flavor_id", "id", type=STRING, conflicts="name"),
        kept("name"),
        computed("description enabled flavor_profile_id"),
        by_id="flavor_id",
        any_of="flavor_id name",
    )


def _part(name: str, kind: Kind, *attributes: Attributes, **options: Any) -> DataSource:
    """Returns the data source for a part of a load balancer, which is named by its id or by its name."""
    return DataSource(
        f"lb_{name}_v2",
        kind,
        kept(f"{name}_id", "id", type=STRING, conflicts="name"),
        kept("name"),
        kept("tags", type=LIST),
        computed("project_id admin_state_up provisioning_status operating_status"),
        *attributes,
        by_id=f"{name}_id",
        any_of=f"{name}_id name",
        shows_all="tags",
        **options,
    )


_LINK = block(computed("id"))
_MEMBER = block(
    computed(
        "id name project_id subnet_id pool_id address monitor_address provisioning_status operating_status"
    ),
    computed("weight protocol_port monitor_port", type=NUMBER),
    computed("admin_state_up backup", type=BOOL),
    computed("tags", type=LIST),
)

SOURCES = (
    DataSource(
        "lb_loadbalancer_v2",
        octavia.LOAD_BALANCER,
        kept("loadbalancer_id", "id", type=STRING),
        kept("name description"),
        kept("vip_address", normal=values.address),
        kept("tags", type=LIST),
        optional("tags_any tags_not tags_not_any", "", type=LIST),
        computed(
            "admin_state_up availability_zone flavor_id project_id operating_status provisioning_status"
        ),
        computed("vip_network_id vip_port_id vip_qos_policy_id vip_subnet_id"),
        computed("loadbalancer_provider", "provider"),
        computed("additional_vips", read=lambda actual: [each["ip_address"] for each in actual]),
        computed("listeners pools", block=_LINK),
        filters="id name",
        tests={
            "tags_any": lambda tags, row: not set(tags).isdisjoint(row.get("tags") or ()),
            "tags_not": lambda tags, row: not set(tags) <= set(row.get("tags") or ()),
            "tags_not_any": lambda tags, row: set(tags).isdisjoint(row.get("tags") or ()),
        },
    ),
    _part(
        "listener",
        octavia.LISTENER,
        kept("loadbalancer_id protocol protocol_port"),
        computed(
            "description default_pool_id connection_limit insert_headers default_tls_container_ref tls_ciphers"
        ),
        computed("timeout_client_data timeout_member_connect timeout_member_data timeout_tcp_inspect"),
        computed("client_authentication client_ca_tls_container_ref client_crl_container_ref"),
        computed("hsts_include_subdomains hsts_max_age hsts_preload"),
        computed("sni_container_refs allowed_cidrs tls_versions alpn_protocols", type=LIST),
        computed("loadbalancers l7policies pools", type=SET, block=_LINK),
        computed("default_pool", ""),
        extras=_pools,
    ),
    _part(
        "pool",
        octavia.POOL,
        kept("loadbalancer_id protocol"),
        kept("lb_method", "lb_algorithm"),
        computed("description healthmonitor_id alpn_protocols tls_enabled tls_ciphers tls_versions"),
        computed("tls_container_ref ca_tls_container_ref crl_container_ref"),
        computed("loadbalancers listeners", block=_LINK),
        computed("members", type=SET, block=_MEMBER),
        computed("session_persistence", type=LIST, single=True, block=block(computed("type cookie_name"))),
        extras=_members,
    ),
    _part(
        "member",
        octavia.MEMBER,
        required("pool_id", ""),
        kept("weight"),
        kept("address", normal=values.address),
        computed("protocol_port subnet_id backup monitor_address monitor_port"),
        parent="pool_id",
    ),
    _part(
        "monitor",
        octavia.MONITOR,
        optional("pool_id"),
        kept("type http_method url_path expected_codes"),
        kept("status", "provisioning_status"),
        computed("delay timeout max_retries max_retries_down domain_name"),
        computed("http_version", read=str),
        computed("pools", block=_LINK),
    ),
    _flavor("lb_flavor_v2"),
    _flavor("loadbalancer_flavor_v2"),
    DataSource(
        "lb_flavorprofile_v2",
        octavia.FLAVOR_PROFILE,
        kept("flavorprofile_id", "id", type=STRING, conflicts="name provider_name"),
        kept("name provider_name"),
        computed("flavor_data"),
        by_id="flavorprofile_id",
    ),
)
