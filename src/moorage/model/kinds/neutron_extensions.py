"""The kinds that Neutron has through extensions, and that no controller uses."""

from moorage.model.apis import NEUTRON
from moorage.model.kind import PARENT, Key, Kind, Verb, fields

_NAMED = {"name": str, "description": str}
_STANDARD = {"project_id": str, "revision_number": int, "created_at": str, "updated_at": str}
_REMOVES = Verb(removes=True)

ADDRESS_GROUP = Kind(
    name="address-group",
    label="address group",
    api=NEUTRON,
    path=("address-groups",),
    singular="address_group",
    plural="address_groups",
    extension="address-group",
    verbs={"add_addresses": Verb(), "remove_addresses": _REMOVES},
    fields=fields(mutable=_NAMED, given={"addresses": set}, computed=_STANDARD),
)

ADDRESS_SCOPE = Kind(
    name="address-scope",
    label="address scope",
    api=NEUTRON,
    path=("address-scopes",),
    singular="address_scope",
    plural="address_scopes",
    extension="address-scope",
    fields=fields(mutable={"name": str, "shared": bool}, fixed={"ip_version": int, "project_id": str}),
)

SUBNET_POOL = Kind(
    name="subnet-pool",
    label="subnet pool",
    api=NEUTRON,
    path=("subnetpools",),
    singular="subnetpool",
    plural="subnetpools",
    fields=fields(
        mutable={
            **_NAMED,
            **dict.fromkeys(("default_quota", "default_prefixlen", "min_prefixlen", "max_prefixlen"), int),
            "tags": set,
            "prefixes": set,
            "address_scope_id": str,
            "is_default": bool,
        },
        fixed={"shared": bool},
        computed={**_STANDARD, "ip_version": int},
    ),
)

SEGMENT = Kind(
    name="network-segment",
    label="segment",
    api=NEUTRON,
    path=("segments",),
    singular="segment",
    plural="segments",
    extension="segment",
    fields=fields(
        mutable={**_NAMED, "segmentation_id": int},
        fixed={"network_id": str, "network_type": str, "physical_network": str},
        computed=_STANDARD,
    ),
)

PORT_FORWARDING = Kind(
    name="port-forwarding",
    label="port forwarding",
    api=NEUTRON,
    path=("floatingips", PARENT, "port_forwardings"),
    singular="port_forwarding",
    plural="port_forwardings",
    extension="floating-ip-port-forwarding",
    natural_key=Key(("protocol", "external_port")),
    fields=fields(
        mutable={
            **dict.fromkeys(("description", "protocol", "internal_port_id", "internal_ip_address"), str),
            **dict.fromkeys(("internal_port", "external_port"), int),
        }
    ),
)

RBAC_POLICY = Kind(
    name="rbac-policy",
    label="RBAC policy",
    api=NEUTRON,
    path=("rbac-policies",),
    singular="rbac_policy",
    plural="rbac_policies",
    extension="rbac-policies",
    natural_key=Key(("object_id", "action", "target_tenant")),
    fields=fields(
        mutable={"target_tenant": str},
        fixed={"action": str, "object_type": str, "object_id": str},
        computed={"project_id": str},
    ),
)

QOS_POLICY = Kind(
    name="qos-policy",
    label="QoS policy",
    api=NEUTRON,
    path=("qos", "policies"),
    singular="policy",
    plural="policies",
    extension="qos",
    verbs={"tags": Verb(collection=("policies",))},
    fields=fields(mutable={**_NAMED, "tags": set, "shared": bool, "is_default": bool}, computed=_STANDARD),
)

BANDWIDTH_LIMIT_RULE = Kind(
    name="bandwidth-limit-rule",
    label="bandwidth limit rule",
    api=NEUTRON,
    path=("qos", "policies", PARENT, "bandwidth_limit_rules"),
    singular="bandwidth_limit_rule",
    plural="bandwidth_limit_rules",
    extension="qos",
    natural_key=Key(("direction",)),
    fields=fields(mutable={"max_kbps": int, "max_burst_kbps": int, "direction": str}),
)

MINIMUM_BANDWIDTH_RULE = Kind(
    name="minimum-bandwidth-rule",
    label="minimum bandwidth rule",
    api=NEUTRON,
    path=("qos", "policies", PARENT, "minimum_bandwidth_rules"),
    singular="minimum_bandwidth_rule",
    plural="minimum_bandwidth_rules",
    extension="qos",
    natural_key=Key(("direction",)),
    fields=fields(mutable={"min_kbps": int, "direction": str}),
)

DSCP_MARKING_RULE = Kind(
    name="dscp-marking-rule",
    label="DSCP marking rule",
    api=NEUTRON,
    path=("qos", "policies", PARENT, "dscp_marking_rules"),
    singular="dscp_marking_rule",
    plural="dscp_marking_rules",
    extension="qos",
    natural_key=Key(()),  # a policy has at most one
    fields=fields(mutable={"dscp_mark": int}),
)

BGP_PEER = Kind(
    name="bgp-peer",
    label="BGP peer",
    api=NEUTRON,
    path=("bgp-peers",),
    singular="bgp_peer",
    plural="bgp_peers",
    extension="bgp",
    secret=frozenset({"password"}),
    fields=fields(
        mutable={"name": str, "password": str},
        fixed={"auth_type": str, "peer_ip": str, "remote_as": int, "tenant_id": str},
        computed={"project_id": str},  # newer releases show tenant_id only beside this
    ),
)

BGP_SPEAKER = Kind(
    name="bgp-speaker",
    label="BGP speaker",
    api=NEUTRON,
    path=("bgp-speakers",),
    singular="bgp_speaker",
    plural="bgp_speakers",
    extension="bgp",
    verbs={
        "add_bgp_peer": Verb(),
        "remove_bgp_peer": _REMOVES,
        "add_gateway_network": Verb(),
        "remove_gateway_network": _REMOVES,
    },
    fields=fields(
        mutable={"name": str, "advertise_floating_ip_host_routes": bool, "advertise_tenant_networks": bool},
        fixed={"ip_version": int, "local_as": int, "tenant_id": str},
        computed={"project_id": str, "networks": set, "peers": set},
    ),
)

ADVERTISED_ROUTE = Kind(
    name="advertised-route",
    label="advertised route",
    api=NEUTRON,
    path=("bgp-speakers", PARENT, "get_advertised_routes"),
    plural="advertised_routes",
    extension="bgp",
    fields=fields(computed={"destination": str, "next_hop": str}),
)

SPEAKERS_AGENT = Kind(
    name="speakers-agent",
    label="agent of a BGP speaker",
    api=NEUTRON,
    path=("bgp-speakers", PARENT, "bgp-dragents"),
    plural="agents",
    extension="bgp",
)

AGENTS_SPEAKERS = Kind(
    name="agents-speakers",
    label="agent's list of BGP speakers",
    api=NEUTRON,
    path=("agents", PARENT, "bgp-drinstances"),
    extension="bgp",
    single=True,
    update_method="POST",
)

AGENT = Kind(
    name="network-agent",
    label="agent",
    api=NEUTRON,
    path=("agents",),
    singular="agent",
    plural="agents",
    extension="agent",
    name_field="host",
    fields=fields(
        computed={
            **dict.fromkeys(
                ("agent_type", "availability_zone", "binary", "description", "host", "topic"), str
            ),
            **dict.fromkeys(("alive", "admin_state_up", "resources_synced"), bool),
            **dict.fromkeys(("created_at", "started_at", "heartbeat_timestamp"), str),
            "configurations": dict,
        }
    ),
)

# Every project has one, under the project's id.
QUOTA = Kind(
    name="network-quota",
    label="network quota",
    api=NEUTRON,
    path=("quotas",),
    singular="quota",
    plural="quotas",
    extension="quotas",
    fields=fields(
        mutable=dict.fromkeys(
            (
                *("network", "subnet", "subnetpool", "port", "router", "floatingip"),
                *("security_group", "security_group_rule", "rbac_policy"),
            ),
            int,
        )
    ),
)
