"""What the controller's flags say. Each field is the flag of the same name, and carries its help."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, get_args, get_origin

from msgspec import Struct

# By its name in --controllers: the class of each front end that runs in the controller.
FRONT_ENDS = {
    "service": "moorage.frontends.services.controller:Services",
    "cloud-node": "moorage.frontends.nodes.initialiser:Initialiser",
    "cloud-node-lifecycle": "moorage.frontends.nodes.lifecycle:Lifecycle",
    "route": "moorage.frontends.nodes.routes:Routes",
    "ingress": "moorage.frontends.ingress.controller:Ingresses",
    "gateway": "moorage.frontends.gateway.front_end:GatewayApi",
    "cluster-api": "moorage.frontends.clusterapi.provider:ClusterApiProvider",
}
OCCM_CONTROLLERS = ("service", "cloud-node", "cloud-node-lifecycle", "route")
BALANCING = ("service", "ingress", "gateway")  # those that make load balancers
OCCM_LEASE = "cloud-controller-manager"
CAPO_LEASE = "controller-leader-election-capo"

Seconds = Annotated[float, "DURATION"]
Port = Annotated[int, "PORT"]
Address = Annotated[str, "IP"]


class Options(Struct, frozen=True, kw_only=True):
    cloud_config: Annotated[Path | None, "OCCM's cloud.conf, with credentials and settings."] = None
    os_cloud: Annotated[str | None, "Take the credentials from this entry of clouds.yaml."] = None
    kubeconfig: Annotated[str | None, "Otherwise $KUBECONFIG, the Pod's account, or ~/.kube/config."] = None
    context: Annotated[str, "The kubeconfig's context, in place of its current one."] = ""
    master: Annotated[str | None, "The API server's URL, in place of the kubeconfig's."] = None
    cluster_name: Annotated[str, "Part of the resources' names. It proves no ownership."] = "kubernetes"
    cluster_id: Annotated[
        str | None,
        "Marks this cluster's resources. Otherwise the first UID of the Service default/kubernetes.",
    ] = None
    controllers: Annotated[
        tuple[str, ...],
        f"Any of {', '.join(FRONT_ENDS)}. "
        "* is the first four, or with a load balancer class the first; -name leaves one out.",
    ] = OCCM_CONTROLLERS
    load_balancer_class: Annotated[str | None, "Serve only Services of this class, beside OCCM."] = None
    namespace: Annotated[str, "Look for owners in this namespace only."] = ""
    watch_filter: Annotated[
        str, "Serve only Cluster API objects with this value in the watch-filter label."
    ] = ""
    ca_certs: Annotated[Path | None, "For Cluster API: the CAs to trust where a Secret has no cacert."] = None
    config: Annotated[Path | None, "octavia-ingress-controller's YAML file."] = None
    resync_period: Annotated[Seconds, "How often to look for drift."] = 60.0
    user_agent: Annotated[tuple[str, ...], "Put before our own in OpenStack calls. Repeatable."] = ()

    configure_cloud_routes: Annotated[bool, "Route Pod CIDRs on the router of cloud.conf."] = True
    allocate_node_cidrs: Annotated[bool, "Whether Kubernetes gives the Nodes Pod CIDRs."] = False
    cluster_cidr: Annotated[str, "The Pods' range, or two with a comma. Routes into it are ours."] = ""
    route_reconciliation_period: Annotated[Seconds, "How often to check the routes."] = 10.0
    node_monitor_period: Annotated[Seconds, "How often to check the servers of unready Nodes."] = 5.0
    node_status_update_frequency: Annotated[Seconds, "How often to refresh Nodes' addresses."] = 300.0

    leader_elect: Annotated[bool, "Work only while holding the Lease."] = True
    leader_elect_resource_name: Annotated[str, "The Lease. Otherwise that of the tool being replaced."] = ""
    leader_elect_resource_namespace: Annotated[
        str, "Otherwise kube-system, or for cluster-api the Pod's own namespace."
    ] = ""
    leader_elect_lease_duration: Annotated[Seconds, "How long a standby waits for a silent leader."] = 15.0
    leader_elect_renew_deadline: Annotated[Seconds, "How long a leader works without a renewal."] = 10.0
    leader_elect_retry_period: Annotated[Seconds, "How often to renew, or to try for, the Lease."] = 2.0

    bind_address: Annotated[Address, "Where to listen."] = "0.0.0.0"
    secure_port: Annotated[Port, "HTTPS for /healthz, /readyz and /metrics; 0 turns it off."] = 10258
    tls_cert_file: Annotated[Path | None, "That port's certificate. Otherwise a self-signed one."] = None
    tls_private_key_file: Annotated[Path | None, "The key of that certificate."] = None
    webhook_port: Annotated[Port, "HTTPS for Cluster API's conversion webhook; 0 turns it off."] = 9443
    webhook_cert_dir: Annotated[Path | None, "The folder with the webhook's tls.crt and tls.key."] = None
    health_addr: Annotated[str, "[HOST]:PORT for /healthz and /readyz over plain HTTP, as CAPO has."] = ""
    kube_api_qps: Annotated[float, "Calls a second to Kubernetes; 0 for no limit."] = 0.0
    kube_api_burst: Annotated[int, "Calls that may go at once above that rate."] = 30
    logging_format: Annotated[Literal["text", "json"], "How to write the log."] = "text"
    v: Annotated[int, "Verbosity; 4 and above add debugging."] = 0

    ignored: tuple[str, ...] = ()  # the replaced tools' flags that were given and have no effect here

    def enabled(self, controller: str) -> bool:
        return controller in self.controllers

    @property
    def own_credentials(self) -> bool:
        """Whether the controller needs credentials of its own. Cluster API's objects bring theirs."""
        return self.controllers != ("cluster-api",)

    @property
    def lease_name(self) -> str:
        """The Lease to hold: the replaced tool's, which keeps that from writing, unless both are to run."""
        if self.leader_elect_resource_name:
            return self.leader_elect_resource_name
        if self.load_balancer_class:
            words = re.findall("[a-z0-9]+", self.load_balancer_class.lower()[-40:])
            digest = hashlib.sha256(self.load_balancer_class.encode(errors="replace")).hexdigest()[:8]
            return "-".join(["moorage", *words, digest])
        if any(map(self.enabled, OCCM_CONTROLLERS)):
            return OCCM_LEASE
        if self.enabled("cluster-api"):
            return CAPO_LEASE
        return "moorage-ingress" if self.enabled("ingress") else "moorage-gateway"


class Flag(NamedTuple):
    field: str
    placeholder: str  # the kind of value; empty for a switch, which takes one only after "="
    default: object
    help: str


def described() -> dict[str, Flag]:
    """Returns the flags that have an effect, by name."""
    placeholders: dict[object, str] = {bool: "", int: "N", float: "RATE", Path | None: "PATH"}
    flags, defaults = {}, Options()
    for field, hint in Options.__annotations__.items():
        if hasattr(hint, "__metadata__"):
            type, *named, help = get_args(hint)
            if get_origin(type) is Literal:
                named = ["|".join(get_args(type))]
            placeholder = named[0] if named else placeholders.get(type, "TEXT")
            flags[field.replace("_", "-")] = Flag(field, placeholder, getattr(defaults, field), help)
    return flags
