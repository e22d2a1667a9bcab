"""The kinds of Octavia."""

from moorage.model.kind import PARENT, Kind, MarkIn, fields
from moorage.model.refusal import Service

_COMMON = {"admin_state_up": bool, "tags": set}
_NAMED = {"name": str, "description": str, **_COMMON}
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
    fields=fields(
        mutable={"name": str, "description": str, "enabled": bool}, fixed={"flavor_profile_id": str}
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
