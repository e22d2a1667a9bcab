"""Every key of cloud.conf, with its type, default and meaning.

An attribute is its key with `_` for `-`. A float is a duration in seconds, and a tuple a key that may repeat.
The manual's reference is written from this file.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated as Key

from msgspec import Struct

from moorage.support.config.credentials import Credentials


class Global(Struct, frozen=True, kw_only=True):
    """The [Global] section as it is written. What logs in is `CloudConfig.credentials`."""

    auth_url: Key[str, "Keystone's URL, with or without `/v3`"] = ""
    region: Key[str, "Region whose endpoints are used; needed if the catalog has several"] = ""
    os_endpoint_type: Key[str, "Interface of every service: `public` (if empty), `internal` or `admin`"] = ""
    username: Key[str, "User's name"] = ""
    user_id: Key[str, "User's id, instead of the name"] = ""
    password: Key[str, "User's password"] = ""
    token: Key[str, "A Keystone token, instead of a password; it cannot outlive its expiry"] = ""
    tenant_id: Key[str, "Project's id"] = ""
    tenant_name: Key[str, "Project's name, instead of the id"] = ""
    tenant_domain_id: Key[str, "Id of the project's domain"] = ""
    tenant_domain_name: Key[str, "Name of the project's domain"] = ""
    user_domain_id: Key[str, "Id of the user's domain"] = ""
    user_domain_name: Key[str, "Name of the user's domain"] = ""
    domain_id: Key[str, "Id of the domain of both user and project"] = ""
    domain_name: Key[str, "Name of the domain of both user and project"] = ""
    application_credential_id: Key[str, "Application credential's id"] = ""
    application_credential_name: Key[str, "Its name, instead of the id; needs the user too"] = ""
    application_credential_secret: Key[str, "Its secret"] = ""
    trust_id: Key[str, "Trust to log in with, instead of a project"] = ""
    trustee_id: Key[str, "With a trust, replaces `user-id`"] = ""
    trustee_password: Key[str, "With a trust, replaces `password`"] = ""
    ca_file: Key[str, "PEM file of authorities that replace the system's"] = ""
    cafilecontents: Key[str, "The same as inline PEM, with `\\n` for line ends; `ca-file` wins"] = ""
    cert_file: Key[str, "PEM file of a client certificate"] = ""
    key_file: Key[str, "PEM file of its key"] = ""
    tls_insecure: Key[str, "Exactly `true` turns certificate checks off"] = ""
    use_clouds: Key[bool, "Fill the keys left empty here from clouds.yaml"] = False
    clouds_file: Key[str, "Path of that clouds.yaml, if not in a usual place"] = ""
    cloud: Key[str, "Entry of that clouds.yaml"] = ""

    def __repr__(self) -> str:
        return "<Global>"

    def __rich_repr__(self) -> list[tuple[str, str]]:
        return []


class LoadBalancerClass(Struct, frozen=True, kw_only=True):
    subnet_id: Key[str, "Subnet of the virtual IP"] = ""
    network_id: Key[str, "Network of the virtual IP, if no subnet is given"] = ""
    member_subnet_id: Key[str, "Subnet on which members are reached"] = ""
    floating_network_id: Key[str, "External network of floating IPs"] = ""
    floating_subnet_id: Key[str, "Subnet of floating IPs; wins over the next two"] = ""
    floating_subnet: Key[str, "Glob on that subnet's name; a leading `~` makes it a regex, `!` negates"] = ""
    floating_subnet_tags: Key[str, "Its tags: `a,b` any, `&a,b` all, `!a,b` none, `!&a,b` not all"] = ""


class LoadBalancer(LoadBalancerClass, frozen=True, kw_only=True):
    enabled: Key[bool, "Whether Services get load balancers"] = True
    lb_version: Key[str, "Empty or `v2`"] = ""
    lb_provider: Key[str, "Octavia provider, such as `amphora` or `ovn`"] = "amphora"
    lb_method: Key[str, "Pool algorithm; on OVN, `SOURCE_IP_PORT` stands in for the default"] = "ROUND_ROBIN"
    flavor_id: Key[str, "Octavia flavor"] = ""
    availability_zone: Key[str, "Octavia availability zone"] = ""
    node_selector: Key[str, "Labels that member Nodes must have, as `key=value,key`"] = ""
    default_tls_container_ref: Key[str, "Barbican secret or container with which listeners end TLS"] = ""
    container_store: Key[str, "`barbican`, or `external` to leave that reference unchecked"] = "barbican"
    create_monitor: Key[bool, "Give each pool a health monitor"] = False
    monitor_delay: Key[float, "Time between probes, cut to whole seconds"] = 5.0
    monitor_timeout: Key[float, "Time that a probe may take, cut to whole seconds"] = 3.0
    monitor_max_retries: Key[int, "Good probes before a member is online"] = 1
    monitor_max_retries_down: Key[int, "Failed probes before a member is offline"] = 3
    manage_security_groups: Key[bool, "Open node ports with a security group for each Service"] = False
    internal_lb: Key[bool, "No Service gets a floating IP"] = False
    cascade_delete: Key[bool, "Delete a load balancer and its children in one call"] = True
    enable_ingress_hostname: Key[bool, "With PROXY protocol, publish `ADDRESS.SUFFIX`, not the IP"] = False
    ingress_hostname_suffix: Key[str, "That suffix"] = "nip.io"
    max_shared_lb: Key[int, "Most Services on one load balancer"] = 2
    provider_requires_serial_api_calls: Key[bool, "Create children and members one call at a time"] = False


class Networking(Struct, frozen=True, kw_only=True):
    ipv6_support_disabled: Key[bool, "Leave IPv6 addresses out of Nodes"] = False
    public_network_name: Key[tuple[str, ...], "Network whose addresses are a Node's ExternalIP"] = ()
    internal_network_name: Key[tuple[str, ...], "Network whose addresses are a Node's InternalIP"] = ()
    address_sort_order: Key[str, "CIDRs, separated by commas, whose addresses come first on a Node"] = ""


class Route(Struct, frozen=True, kw_only=True):
    router_id: Key[str, "Router that gets the routes to Pod networks; without it there are none"] = ""


class Metadata(Struct, frozen=True, kw_only=True):
    search_order: Key[str, "Checked, and otherwise unused"] = "configDrive,metadataService"
    request_timeout: Key[float, "Stands in for `request-timeout` of `[Moorage]` if that is not set"] = 60.0


class Settings(Struct, frozen=True, kw_only=True):
    """The [Moorage] section."""

    request_timeout: Key[float, "Time that one request to the cloud may take"] = 60.0
    max_requests: Key[int, "Most requests in flight; above 16 only while writes are answered quickly"] = 64
    late_arrival: Key[float, "How long a create with an unknown result may take to show up"] = 30.0
    read_grace: Key[float, "How long a new resource may stay unreadable before roles are blamed"] = 30.0
    stuck_after: Key[float, "How long a resource may be pending before it is reported as stuck"] = 600.0
    poll_interval: Key[float, "First pause between looks at a pending resource"] = 0.5
    max_poll_interval: Key[float, "Longest pause between those looks"] = 10.0
    members: Key[
        str, "What pools hold: `nodes`, `pods`, or `auto` for Pods only where there is no node port"
    ] = "auto"
    open_pod_ports: Key[
        bool, "Manage a security group for Pod members, whatever `manage-security-groups` says"
    ] = False
    max_members: Key[int, "Nodes in each pool, where any Node reaches every Pod; 0 for all"] = 32
    member_audits_per_minute: Key[int, "Pools whose members are read again each minute, to find drift"] = 36
    own_vip_port: Key[bool, "Create the virtual IP's port ourselves, so that it cannot leak"] = True


SECTIONS: Mapping[str, type[Struct]] = {
    "Global": Global,
    "LoadBalancer": LoadBalancer,
    "LoadBalancerClass": LoadBalancerClass,
    "Networking": Networking,
    "Route": Route,
    "Metadata": Metadata,
    "Moorage": Settings,
}


class IngressFile(Struct, frozen=True, kw_only=True):
    """What octavia-ingress-controller's file says, besides credentials."""

    cluster_name: str
    load_balancer: LoadBalancer
    kubeconfig: str = ""
    api_host: str = ""


class CloudConfig(Struct, frozen=True, kw_only=True):
    """All settings and credentials, with the files that they came from and the warnings about those."""

    credentials: Credentials = Credentials(method="password", options=())
    global_: Global = Global()
    load_balancer: LoadBalancer = LoadBalancer()
    load_balancer_classes: Mapping[str, LoadBalancerClass] = {}
    networking: Networking = Networking()
    route: Route = Route()
    metadata: Metadata = Metadata()
    moorage: Settings = Settings()
    ingress: IngressFile | None = None
    warnings: tuple[str, ...] = ()  # what looks misspelt or cut short; fit to print
    files: tuple[Path, ...] = ()  # all that were read, certificates included

    @property
    def rereadable(self) -> bool:
        """Whether the files can be read again. A pipe, as from `--cloud-config <(...)`, cannot."""
        return bool(self.files) and all(path.is_file() for path in self.files)
