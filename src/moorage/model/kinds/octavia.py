"""The kinds of Octavia."""

from moorage.model.kind import PARENT, Kind, MarkIn, fields
from moorage.model.refusal import Service

_COMMON = {"admin_state_up": bool, "tags": set}
_NAMED = {"name": str, "description": str, **_COMMON}
_TLS = {"alpn_protocols": set, "tls_ciphers": str, "tls_versions": set}
_STATUS = {
    "project_id": str,
    "provisioning_status": str,
    "operating_status": str,
    "created_at": str,
    "updated_at": str,
}

LOAD_BALANCER = Kind(
    name="loadbalancer",
    label="load balancer",
    service=Service.LOAD_BALANCER,
    path=("lbaas", "loadbalancers"),
    singular="loadbalancer",
    plural="loadbalancers",
    mark=MarkIn.TAGS,
    indexes=frozenset({"id", "owner", "name"}),
    fields=fields(
        mutable={**_NAMED, "vip_qos_policy_id": str},
        fixed={
            "vip_address": str,
            "vip_network_id": str,
            "vip_subnet_id": str,
            "vip_port_id": str,
            "provider": str,
            "flavor_id": str,
            "availability_zone": str,
        },
        computed=_STATUS,
    ),
    rare=fields(computed={"additional_vips": set, "listeners": set, "pools": set}),
)

LISTENER = Kind(
    name="listener",
    label="listener",
    service=Service.LOAD_BALANCER,
    path=("lbaas", "listeners"),
    singular="listener",
    plural="listeners",
    mark=MarkIn.TAGS,
    natural_key=("loadbalancer_id", "protocol", "protocol_port"),
    indexes=frozenset({"id", "loadbalancer_id"}),
    fields=fields(
        mutable={
            **_NAMED,
            "default_pool_id": str,
            "connection_limit": int,
            "allowed_cidrs": set,
            "insert_headers": dict,
            "default_tls_container_ref": str,
            "sni_container_refs": set,
            "timeout_client_data": int,
            "timeout_member_connect": int,
            "timeout_member_data": int,
            "timeout_tcp_inspect": int,
        },
        fixed={"loadbalancer_id": str, "protocol": str, "protocol_port": int},
        computed=_STATUS,
    ),
    rare=fields(
        mutable={
            **_TLS,
            "client_authentication": str,
            "client_ca_tls_container_ref": str,
            "client_crl_container_ref": str,
            "hsts_include_subdomains": bool,
            "hsts_max_age": int,
            "hsts_preload": bool,
        }
    ),
)

POOL = Kind(
    name="pool",
    label="pool",
    service=Service.LOAD_BALANCER,
    path=("lbaas", "pools"),
    singular="pool",
    plural="pools",
    mark=MarkIn.TAGS,
    indexes=frozenset({"id", "loadbalancer_id"}),
    fields=fields(
        mutable={**_NAMED, "lb_algorithm": str, "session_persistence": dict},
        fixed={"loadbalancer_id": str, "protocol": str},
        given={"listener_id": str},
        computed={**_STATUS, "healthmonitor_id": str},
    ),
    rare=fields(
        mutable={
            **_TLS,
            "tls_enabled": bool,
            "tls_container_ref": str,
            "ca_tls_container_ref": str,
            "crl_container_ref": str,
        }
    ),
)

MEMBER = Kind(
    name="member",
    label="member",
    service=Service.LOAD_BALANCER,
    path=("lbaas", "pools", PARENT, "members"),
    singular="member",
    plural="members",
    natural_key=("address", "protocol_port"),
    fields=fields(
        mutable={
            **_COMMON,
            "name": str,
            "weight": int,
            "backup": bool,
            "monitor_address": str,
            "monitor_port": int,
        },
        fixed={"address": str, "protocol_port": int, "subnet_id": str},
        computed=_STATUS,
    ),
)

MONITOR = Kind(
    name="healthmonitor",
    label="health monitor",
    service=Service.LOAD_BALANCER,
    path=("lbaas", "healthmonitors"),
    singular="healthmonitor",
    plural="healthmonitors",
    mark=MarkIn.TAGS,
    natural_key=("pool_id",),
    indexes=frozenset({"id", "pool_id"}),
    fields=fields(
        mutable={
            **_COMMON,
            "name": str,
            "delay": int,
            "timeout": int,
            "max_retries": int,
            "max_retries_down": int,
            "http_method": str,
            "url_path": str,
            "expected_codes": str,
        },
        fixed={"pool_id": str, "type": str},
        computed=_STATUS,
    ),
    rare=fields(mutable={"domain_name": str, "http_version": str}),
)

L7_POLICY = Kind(
    name="l7policy",
    label="L7 policy",
    service=Service.LOAD_BALANCER,
    path=("lbaas", "l7policies"),
    singular="l7policy",
    plural="l7policies",
    mark=MarkIn.TAGS,
    indexes=frozenset({"id", "listener_id"}),
    fields=fields(
        mutable={
            **_NAMED,
            "action": str,
            "position": int,
            "redirect_pool_id": str,
            "redirect_url": str,
            "redirect_prefix": str,
            "redirect_http_code": int,
        },
        fixed={"listener_id": str},
        computed=_STATUS,
    ),
)

L7_RULE = Kind(
    name="l7rule",
    label="L7 rule",
    service=Service.LOAD_BALANCER,
    path=("lbaas", "l7policies", PARENT, "rules"),
    singular="rule",
    plural="rules",
    fields=fields(
        mutable={**_COMMON, "type": str, "compare_type": str, "key": str, "value": str, "invert": bool},
        computed=_STATUS,
    ),
)

FLAVOR = Kind(
    name="loadbalancer-flavor",
    label="load balancer flavor",
    service=Service.LOAD_BALANCER,
    path=("lbaas", "flavors"),
    singular="flavor",
    plural="flavors",
    natural_key=("name",),
    fields=fields(
        mutable={"name": str, "description": str, "enabled": bool}, fixed={"flavor_profile_id": str}
    ),
)

FLAVOR_PROFILE = Kind(
    name="loadbalancer-flavor-profile",
    label="flavor profile",
    service=Service.LOAD_BALANCER,
    path=("lbaas", "flavorprofiles"),
    singular="flavorprofile",
    plural="flavorprofiles",
    fields=fields(mutable={"name": str, "provider_name": str, "flavor_data": str}),
)

# Every project has one, under the project's id.
QUOTA = Kind(
    name="loadbalancer-quota",
    label="load balancer quota",
    service=Service.LOAD_BALANCER,
    path=("lbaas", "quotas"),
    singular="quota",
    plural="quotas",
    fields=fields(
        mutable=dict.fromkeys(
            ("loadbalancer", "listener", "pool", "member", "healthmonitor", "l7policy", "l7rule"), int
        )
    ),
)

PROVIDER = Kind(
    name="provider",
    label="load balancer provider",
    service=Service.LOAD_BALANCER,
    path=("lbaas", "providers"),
    singular="provider",
    plural="providers",
    fields=fields(computed={"name": str}),
)
