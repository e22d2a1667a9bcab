"""The configuration of each OpenStack service. Policies stay at their defaults.

Paths are relative to the state folder, in which the services run: its name may hold any character, and the
databases, which record some of these paths, can be copied to another.
"""

from collections.abc import Mapping

from moorage.sandbox.layout import CLOUD_ADDRESS, HOST, MTU, PHYSICAL_NETWORK, REGION, SERVICES, STATE, Layout

Sections = Mapping[str, Mapping[str, object]]

QUOTA = 1000
YEAR = 365 * 24 * 3600
NEUTRON_QUOTAS = (
    "network",
    "subnet",
    "port",
    "router",
    "floatingip",
    "security_group",
    "security_group_rule",
)


def render(name: str, layout: Layout) -> str:
    """Returns the text of one service's configuration file."""
    common: Sections = {
        "DEFAULT": {"transport_url": "fake://", "host": HOST, "state_path": "data", "use_stderr": True},
        "database": _database(name),
        "oslo_concurrency": {"lock_path": "tmp"},
        "oslo_messaging_notifications": {"driver": "noop"},
        "keystone_authtoken": _token_check(name, layout),
    }
    layers = [{} if name == "swift" else common, _OWN[name](layout)]
    layers += [_WITH_MACHINES.get(name, {})] if layout.machines else []
    layers += [_NEUTRON_EXTENSIONS] if name == "neutron" and "neutron-extensions" in layout.extras else []
    lines = []
    for section in dict.fromkeys(section for layer in layers for section in layer):
        options = {key: value for layer in layers for key, value in layer.get(section, {}).items()}
        lines += [f"[{section}]", *(f"{key} = {value}" for key, value in options.items()), ""]
    return "\n".join(lines)


def _database(name: str) -> dict[str, object]:
    return {"connection": f"sqlite:///data/{name}.db?timeout=120", "sqlite_synchronous": False}


def _login(layout: Layout) -> dict[str, object]:
    """Returns a service's own login. It uses the admin interface, which bypasses the gateway's records and faults."""
    return {
        "auth_type": "password",
        "auth_url": layout.direct["keystone"] + "/v3",
        "username": "service",
        "password": layout.secrets.service,
        "project_name": "service",
        "user_domain_id": "default",
        "project_domain_id": "default",
        "region_name": REGION,
        "valid_interfaces": "admin",
    }


def _token_check(name: str, layout: Layout) -> dict[str, object]:
    return {
        **_login(layout),
        "interface": "admin",
        "www_authenticate_uri": layout.public["keystone"] + "/v3",
        "service_type": SERVICES[name].type,
    }


def _keystone(layout: Layout) -> Sections:
    keys = {"key_repository": "data/keys"}
    return {
        "cache": {"enabled": True, "backend": "oslo_cache.dict"},
        "identity": {"password_hash_rounds": 4},
        "fernet_tokens": keys,
        "fernet_receipts": keys,
        "credential": keys,
    }


def _neutron(layout: Layout) -> Sections:
    return {
        "DEFAULT": {
            "core_plugin": "ml2",
            "service_plugins": "router",
            "api_paste_config": f"{STATE}/software/etc/neutron/api-paste.ini",
            "rpc_workers": 0,
            "dhcp_agent_notification": False,
            "notify_nova_on_port_status_changes": False,
            "notify_nova_on_port_data_changes": False,
        },
        "ml2": {
            "type_drivers": "flat,vxlan",
            "project_network_types": "vxlan",
            "mechanism_drivers": "sandbox",
            "extension_drivers": "port_security",
        },
        "ml2_type_vxlan": {"vni_ranges": "1:5000"},
        "quotas": {f"quota_{kind}": QUOTA for kind in NEUTRON_QUOTAS},
    }


def _octavia(layout: Layout) -> Sections:
    return {
        "api_settings": {"enabled_provider_drivers": "amphora:Amphora provider without machines"},
        "service_auth": _login(layout),
        "neutron": {**_login(layout), "endpoint_override": layout.direct["neutron"]},
        "oslo_messaging": {"topic": "octavia"},
        "task_flow": {"engine": "serial"},
        "controller_worker": {
            "amphora_driver": "sandbox",
            "compute_driver": "sandbox",
            "image_driver": "image_noop_driver",
            "network_driver": "allowed_address_pairs_driver",
            "client_ca": "data/amphora-ca.pem",
            "amp_active_wait_sec": 0,
        },
        "haproxy_amphora": {"base_path": "haproxy", "base_cert_dir": "haproxy", "connection_logging": False},
        "compute": {"max_retries": 1, "retry_interval": 0},
        "health_manager": {"heartbeat_key": "unused"},
        "certificates": {
            "ca_certificate": "data/amphora-ca.pem",
            "ca_private_key": "data/amphora-ca.key",
            "endpoint": layout.direct["barbican"],
            "endpoint_type": "admin",
        },
    }


def _barbican(layout: Layout) -> Sections:
    return {
        "DEFAULT": {"host_href": layout.public["barbican"], "db_auto_create": True},
        "secretstore": {"enabled_secretstore_plugins": "store_crypto"},
        "crypto": {"enabled_crypto_plugins": "simple_crypto"},
        "simple_crypto_plugin": {"kek": layout.secrets.barbican},
    }


def _placement(layout: Layout) -> Sections:
    return {"placement_database": {**_database("placement"), "sync_on_startup": True}}


def _glance(layout: Layout) -> Sections:
    return {
        "DEFAULT": {"enabled_backends": "local:file", "worker_self_reference_url": layout.direct["glance"]},
        "paste_deploy": {
            "flavor": "keystone",
            "config_file": f"{STATE}/software/etc/glance/glance-api-paste.ini",
        },
        "glance_store": {"default_backend": "local"},
        "local": {"filesystem_store_datadir": f"{STATE}/data/images"},
        "os_glance_staging_store": {"filesystem_store_datadir": f"{STATE}/tmp/staging"},
        "os_glance_tasks_store": {"filesystem_store_datadir": f"{STATE}/tmp/tasks"},
    }


def _nova(layout: Layout) -> Sections:
    return {
        "DEFAULT": {
            "my_ip": "127.0.0.1",
            "compute_driver": "fake.FakeDriverWithoutFakeNodes",
            "state_path": "data/nova",
            "vif_plugging_timeout": 0,
            "allow_resize_to_same_host": True,
            "block_device_allocate_retries_interval": 1,
            # The one compute host is never down, so it need not keep saying so.
            "report_interval": YEAR,
            "service_down_time": 100 * YEAR,
        },
        "api_database": _database("nova_api"),
        "quota": {"instances": QUOTA, "cores": -1, "ram": -1},
        "vnc": {"enabled": False},
        "glance": {"endpoint_override": layout.direct["glance"]},
        "neutron": {**_login(layout), "endpoint_override": layout.direct["neutron"]},
        "placement": _login(layout),
        "cinder": {**_login(layout), "catalog_info": "block-storage::adminURL"},
        "service_user": {**_login(layout), "send_service_user_token": True},
    }


def _cinder(layout: Layout) -> Sections:
    return {
        "DEFAULT": {
            "my_ip": "127.0.0.1",
            "api_paste_config": f"{STATE}/software/etc/cinder/api-paste.ini",
            "resource_query_filters_file": f"{STATE}/software/etc/cinder/resource_filters.json",
            "enabled_backends": "sandbox",
            "glance_api_servers": layout.direct["glance"],
            "image_conversion_dir": "tmp",
            "scheduler_driver_init_wait_time": 1,
            "quota_volumes": QUOTA,
            "quota_gigabytes": 100 * QUOTA,
            "report_interval": YEAR,
            "service_down_time": 100 * YEAR,
        },
        "sandbox": {"volume_driver": "inside.volumes.VolumeDriver", "volume_backend_name": "sandbox"},
        "coordination": {"backend_url": f"file://{STATE}/tmp"},
        "nova": {**_login(layout), "interface": "admin"},
        "service_user": {**_login(layout), "send_service_user_token": True},
    }


def _swift(layout: Layout) -> Sections:
    """Returns swift.conf, which here holds the proxy's pipeline too."""
    own = (
        "catch_errors",
        "gatekeeper",
        "listing_formats",
        "tempurl",
        "keystoneauth",
        "copy",
        "dlo",
        "versioned_writes",
        "symlink",
    )
    filters: dict[str, dict[str, object]] = {name: {"use": f"egg:swift#{name}"} for name in own}
    filters["keystoneauth"] |= {"operator_roles": "admin, member", "reseller_admin_role": "admin"}
    filters["versioned_writes"] |= {"allow_versioned_writes": True, "allow_object_versioning": True}
    filters["authtoken"] = {
        "paste.filter_factory": "keystonemiddleware.auth_token:filter_factory",
        "delay_auth_decision": True,
        **_token_check("swift", layout),
    }
    return {
        "DEFAULT": {"swift_dir": ".", "log_level": "WARNING"},
        "swift-hash": {"swift_hash_path_suffix": HOST},
        "pipeline:main": {"pipeline": " ".join((*own[:4], "authtoken", *own[4:], "proxy-server"))},
        "app:proxy-server": {"use": "egg:swift#proxy", "account_autocreate": True},
        **{f"filter:{name}": options for name, options in filters.items()},
    }


def _designate(layout: Layout) -> Sections:
    return {
        "storage:sqlalchemy": _database("designate"),
        "service:api": {"enable_host_header": True},
        "service:worker": {"poll_delay": 0},
        "heartbeat_emitter": {"emitter_type": "noop"},
    }


_OWN = {
    "keystone": _keystone,
    "neutron": _neutron,
    "octavia": _octavia,
    "barbican": _barbican,
    "placement": _placement,
    "glance": _glance,
    "nova": _nova,
    "cinder": _cinder,
    "swift": _swift,
    "designate": _designate,
}

_NEUTRON_EXTENSIONS: Sections = {
    "DEFAULT": {
        "service_plugins": "router,trunk,qos,segments,port_forwarding,bgp",
        "dns_domain": "sandbox.test.",
    },
    "ml2": {
        "type_drivers": "flat,vxlan,vlan,geneve,local",
        "extension_drivers": "port_security,qos,subnet_dns_publish_fixed_ip",
    },
    "ml2_type_geneve": {"vni_ranges": "1:5000"},
    "ml2_type_vlan": {"network_vlan_ranges": "physnet1,public"},
}

_WITH_MACHINES: Mapping[str, Sections] = {
    "neutron": {
        "DEFAULT": {"service_plugins": "ovn-router", "global_physnet_mtu": MTU},
        "ml2": {"type_drivers": "flat,geneve", "project_network_types": "geneve", "mechanism_drivers": "ovn"},
        "ml2_type_geneve": {"vni_ranges": "1:5000", "max_header_size": 38},
        "ml2_type_flat": {"flat_networks": PHYSICAL_NETWORK},
        # Nothing answers there, but without a resolver OVN would hand out the host's.
        "ovn": {"dns_servers": CLOUD_ADDRESS, "ovn_metadata_enabled": False},
    },
    "octavia": {"api_settings": {"enabled_provider_drivers": "amphora:Amphora provider,ovn:OVN provider"}},
    "nova": {"DEFAULT": {"compute_driver": "sandbox.ContainerDriver", "force_config_drive": True}},
}
