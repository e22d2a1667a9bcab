"""The kinds of Octavia."""

from dataclasses import replace

from moorage.model import networking
from moorage.model.apis import OCTAVIA
from moorage.model.kind import PARENT, Batch, Key, Kind, MarkIn, Parent, Repair, Row, States, fields
from moorage.model.members import MemberList
from moorage.model.refs import Fields
from moorage.model.refusal import Meaning

_COMMON = {"admin_state_up": bool, "tags": set}
_NAMED = {"name": str, "description": str, **_COMMON}
_TLS = {"tls_ciphers": str, "tls_versions": set}
_STATUS = {
    "project_id": str,
    "provisioning_status": str,
    "operating_status": str,
    "created_at": str,
    "updated_at": str,
}

_STATES = States(
    pending={"PENDING_CREATE", "PENDING_UPDATE"}, deleting={"PENDING_DELETE", "DELETED"}, failed={"ERROR"}
)

# Octavia stores new values before it tries them, and tries again at any later write. A load balancer in ERROR
# takes no write at all: only the operator's failover repairs it.
REWRITE = Repair(field="admin_state_up", tries=2)


def _left_pending_by_ovn(listener: Row, balancer: Row) -> bool:
    """Says whether the OVN provider has left the listener out of its report on a monitor's or a pool's update."""
    finished = balancer.get("provider") == "ovn" and balancer.get("provisioning_status") == "ACTIVE"
    return finished and listener.get("provisioning_status") == "PENDING_UPDATE"


def _same_headers(wanted: Row | None, actual: Row | None) -> bool:
    """Compares exactly. Unlike other mappings, this one comes back with no keys added."""
    return (wanted or {}) == (actual or {})


Socket = tuple[str, int]
"""A transport protocol and a port: what no two listeners of a load balancer can share."""


def socket(listener: Fields) -> Socket:
    """Returns what a listener listens on, given its row or its wanted fields."""
    protocol = listener["protocol"]
    return protocol if protocol in ("UDP", "SCTP") else "TCP", listener["protocol_port"]


def ipv6_vip(balancer: Row) -> str:
    """Returns the IPv6 address that a load balancer has beside an IPv4 one, or an empty string."""
    more = (each.get("ip_address") or "" for each in balancer.get("additional_vips") or ())
    second = next((each for each in more if networking.version(each) == 6), "")
    return second if second and networking.version(balancer["vip_address"]) == 4 else ""


LOAD_BALANCER = Kind(
    name="loadbalancer",
    label="load balancer",
    api=OCTAVIA,
    path=("lbaas", "loadbalancers"),
    singular="loadbalancer",
    plural="loadbalancers",
    mark=MarkIn.TAGS,
    alternative_keys=(Key(("vip_subnet_id", "vip_address")),),
    indexes=frozenset({"id", "owner", "name"}),
    states=_STATES,
    side_effects=True,
    locks=True,
    failure_blocks_children=True,
    cascade_flag="cascade",
    hints={Meaning.UNKNOWN_RESULT: "Some clouds answer so when the port quota is full."},
    links={"child_ids": ("listeners", "pools")},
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
        computed={**_STATUS, "additional_vips": set},
    ),
    rare=fields(computed={"listeners": set, "pools": set}),
)

LISTENER = Kind(
    name="listener",
    label="listener",
    api=OCTAVIA,
    path=("lbaas", "listeners"),
    singular="listener",
    plural="listeners",
    mark=MarkIn.TAGS,
    natural_key=Key(("loadbalancer_id", "protocol", "protocol_port")),
    indexes=frozenset({"id", "loadbalancer_id"}),
    states=replace(_STATES, abandoned=_left_pending_by_ovn),
    repair=REWRITE,
    parents=(Parent(LOAD_BALANCER, "loadbalancer_id", links="loadbalancers"),),
    child_list="l7policies",
    equality={"allowed_cidrs": networking.same_ranges, "insert_headers": _same_headers},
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
            "alpn_protocols": set,
            "client_authentication": str,
            "client_ca_tls_container_ref": str,
            "client_crl_container_ref": str,
            "hsts_include_subdomains": bool,
            "hsts_max_age": int,
            "hsts_preload": bool,
        },
        computed={"loadbalancers": set, "l7policies": set},
    ),
)

POOL = Kind(
    name="pool",
    label="pool",
    api=OCTAVIA,
    path=("lbaas", "pools"),
    singular="pool",
    plural="pools",
    mark=MarkIn.TAGS,
    alternative_keys=(Key(("listener_id",)),),
    indexes=frozenset({"id", "loadbalancer_id"}),
    states=_STATES,
    repair=REWRITE,
    parents=(
        Parent(LOAD_BALANCER, "loadbalancer_id", links="loadbalancers"),
        Parent(LISTENER, "listener_id", child_field="default_pool_id"),
    ),
    failure_blocks_children=True,
    rows_per_call=2,  # Octavia loads the members of each, and calls side by side end much sooner
    links={"listener_ids": ("listeners",)},
    child_list="members",
    fields=fields(
        mutable={
            **_NAMED,
            "lb_algorithm": str,
            "session_persistence": dict,
            "tls_enabled": bool,
            "alpn_protocols": set,
        },
        fixed={"loadbalancer_id": str, "protocol": str},
        given={"listener_id": str},
        computed={**_STATUS, "healthmonitor_id": str},
    ),
    rare=fields(
        mutable={
            **_TLS,
            "tls_container_ref": str,
            "ca_tls_container_ref": str,
            "crl_container_ref": str,
        },
        computed={"loadbalancers": set, "listeners": set},
    ),
)

MEMBER = Kind(
    name="member",
    label="member",
    api=OCTAVIA,
    path=("lbaas", "pools", PARENT, "members"),
    singular="member",
    plural="members",
    natural_key=Key(("address", "protocol_port")),
    batch=Batch(pack=MemberList.of, additive_flag="additive_only", additive_since=(2, 11)),
    states=_STATES,
    repair=REWRITE,
    parents=(Parent(POOL),),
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
    api=OCTAVIA,
    path=("lbaas", "healthmonitors"),
    singular="healthmonitor",
    plural="healthmonitors",
    mark=MarkIn.TAGS,
    natural_key=Key(("pool_id",)),
    indexes=frozenset({"id", "pool_id"}),
    states=_STATES,
    repair=REWRITE,
    parents=(Parent(POOL, "pool_id", links="pools", child_field="healthmonitor_id"),),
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
    rare=fields(mutable={"domain_name": str, "http_version": str}, computed={"pools": set}),
)

L7_POLICY = Kind(
    name="l7policy",
    label="L7 policy",
    api=OCTAVIA,
    path=("lbaas", "l7policies"),
    singular="l7policy",
    plural="l7policies",
    mark=MarkIn.TAGS,
    indexes=frozenset({"id", "listener_id"}),
    states=_STATES,
    repair=REWRITE,
    parents=(Parent(LISTENER, "listener_id"),),
    failure_blocks_children=True,
    child_list="rules",
    volatile=frozenset({"position"}),  # one that is too high is lowered, and any later policy moves it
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
    api=OCTAVIA,
    path=("lbaas", "l7policies", PARENT, "rules"),
    singular="rule",
    plural="rules",
    states=_STATES,
    repair=REWRITE,
    parents=(Parent(L7_POLICY),),
    fields=fields(
        mutable={**_COMMON, "type": str, "compare_type": str, "key": str, "value": str, "invert": bool},
        computed=_STATUS,
    ),
)

FLAVOR = Kind(
    name="loadbalancer-flavor",
    label="load balancer flavor",
    api=OCTAVIA,
    path=("lbaas", "flavors"),
    singular="flavor",
    plural="flavors",
    natural_key=Key(("name",)),
    fields=fields(
        mutable={"name": str, "description": str, "enabled": bool}, fixed={"flavor_profile_id": str}
    ),
)

FLAVOR_PROFILE = Kind(
    name="loadbalancer-flavor-profile",
    label="flavor profile",
    api=OCTAVIA,
    path=("lbaas", "flavorprofiles"),
    singular="flavorprofile",
    plural="flavorprofiles",
    fields=fields(mutable={"name": str, "provider_name": str, "flavor_data": str}),
)

# Every project has one, under the project's id.
QUOTA = Kind(
    name="loadbalancer-quota",
    label="load balancer quota",
    api=OCTAVIA,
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
    api=OCTAVIA,
    path=("lbaas", "providers"),
    singular="provider",
    plural="providers",
    fields=fields(computed={"name": str}),
)
