"""Every reason that a user can be given, with its meaning and its remedy.

The words are a public interface: conditions, Events, metrics and JSON hold them. `make generate` writes
docs/troubleshooting.md from this file.
"""

from enum import Enum, StrEnum, auto


class Group(Enum):
    """Where a user mostly meets a reason."""

    WAITING = auto()
    BLOCKED = auto()
    EVENT = auto()  # names a Warning Event whose message begins with another reason
    NOTICE = auto()
    SERVING = auto()  # the cloud is as the owner asks, and requests fail all the same, or soon will
    COMMAND = auto()


class Reason(StrEnum):
    """One CamelCase word for why an owner is not ready, or for what its user should know."""

    group: Group
    meaning: str
    remedy: str  # for a problem that gives none of its own
    manual: str  # the section that says more, if any

    def __new__(cls, word: str, *description: object) -> "Reason":
        reason = str.__new__(cls, word)
        reason._value_ = word
        return reason

    def __init__(self, word: str, group: Group, meaning: str, remedy: str, manual: str = "") -> None:
        self.group, self.meaning, self.remedy, self.manual = group, meaning, remedy, manual

    ADDRESSES_CLAIMED = (
        "AddressesClaimed",
        Group.WAITING,
        "An OpenStackFloatingIPPool that is being deleted still has addresses in use.",
        "Delete the machines or IPAddressClaims that it names.",
    )
    AWAITING_POOLS = (
        "AwaitingPools",
        Group.WAITING,
        "A Pod's readiness gate stays shut until it is a healthy member of every pool that wants it.",
        "See why its Service or Ingress waits. If the member is not ONLINE, run `moorage doctor --pods`.",
        "pods.md#the-readiness-gate",
    )
    AWAITING_SILENCE = (
        "AwaitingSilence",
        Group.WAITING,
        "Moorage is finding out whether octavia-ingress-controller still manages this Ingress.",
        "It ends by itself, in a takeover or in `OtherController`.",
    )
    BUSY = (
        "Busy",
        Group.WAITING,
        "The resource is locked by another change.",
        "Look for another writer, such as a second controller or a script.",
    )
    CLOUD_UNAVAILABLE = (
        "CloudUnavailable",
        Group.WAITING,
        "A service cannot be reached, or answers with a server or gateway error.",
        "Check the endpoint that the message names, and the network to it.",
    )
    DELETING = (
        "Deleting",
        Group.WAITING,
        "The resources of a Cluster API object are being deleted.",
        "A reason that says more takes its place.",
    )
    MACHINES_REMAIN = (
        "MachinesRemain",
        Group.WAITING,
        "An OpenStackCluster is deleted only after its OpenStackMachines.",
        "See why those wait.",
    )
    NO_NODES = (
        "NoNodes",
        Group.WAITING,
        "No Node is visible, so the routes stay as they are.",
        "Check that Nodes register.",
    )
    NOT_PAUSED = (
        "NotPaused",
        Group.WAITING,
        "The usual reason of the condition `Paused` on Cluster API objects.",
        "Nothing is wrong.",
    )
    NOT_VISIBLE_YET = (
        "NotVisibleYet",
        Group.WAITING,
        "Something that was just made cannot be read back yet, or the router's ports are hidden while a "
        "route is to go, or a Node's server shows no address yet, or a load balancer has just gone missing.",
        "After `read-grace` the first becomes `CannotReadBack`. For the second, check that the credential "
        "has `reader`.",
    )
    PAUSED = (
        "Paused",
        Group.WAITING,
        "The owner is paused, and there are writes to make.",
        "Remove the annotation `moorage/paused`.",
    )
    PROVISIONING = (
        "Provisioning",
        Group.WAITING,
        "The cloud is working on a resource.",
        "After `stuck-after` it becomes `Stuck`.",
    )
    RETRYING = (
        "Retrying",
        Group.WAITING,
        "A write was refused in a way that often passes, or has yet to show.",
        "After three tries it takes the reason of the refusal.",
    )
    STEPS_REMAIN = (
        "StepsRemain",
        Group.WAITING,
        "There are writes that have not been sent.",
        "Check that a controller is running, and read its log.",
    )
    THROTTLED = (
        "Throttled",
        Group.WAITING,
        "The cloud limits the rate of requests.",
        "Lower `max-requests`, or have the limit raised.",
    )
    UNKNOWN_RESULT = (
        "UnknownResult",
        Group.WAITING,
        "A write had no clear answer. Moorage waits for `late-arrival`, and looks before it sends again.",
        "Raise `request-timeout`. For a load balancer, check the port quota.",
    )
    WAITING_FOR_ADDRESS = (
        "WaitingForAddress",
        Group.WAITING,
        "The pool in `floatingIPPoolRef` has not answered the server's IPAddressClaim yet.",
        "Read the conditions of the pool and of the claim.",
    )
    WAITING_FOR_BOOTSTRAP_DATA = (
        "WaitingForBootstrapData",
        Group.WAITING,
        "The Secret with the server's user data does not exist yet.",
        "Check the bootstrap provider.",
    )
    WAITING_FOR_CLUSTER_INFRASTRUCTURE = (
        "WaitingForClusterInfrastructure",
        Group.WAITING,
        "The OpenStackMachine has no ready OpenStackCluster yet.",
        "See why that waits, and check the Cluster's `infrastructureRef`.",
    )
    WAITING_FOR_IMAGE = (
        "WaitingForImage",
        Group.WAITING,
        "The Image of ORC that `imageRef` names does not exist, or is not available yet.",
        "Read that Image's conditions.",
    )
    WAITING_FOR_LOAD_BALANCER = (
        "WaitingForLoadBalancer",
        Group.WAITING,
        "A control plane machine is not yet a member of the API load balancer.",
        "See why its OpenStackCluster waits.",
    )

    ADDRESS_UNAVAILABLE = (
        "AddressUnavailable",
        Group.BLOCKED,
        "The floating IP that was asked for is in use, is another owner's or namespace's, or is not the "
        "project's.",
        "Free or allocate it, or ask for another.",
    )
    AMBIGUOUS = ("Ambiguous", Group.BLOCKED, "A name or filter fits more than one resource.", "Give the id.")
    CANNOT_PROTECT = (
        "CannotProtect",
        Group.BLOCKED,
        "The owner asks to be private or guarded in a way that is misspelt or cannot be honoured. Nothing "
        "more is opened.",
        "Do what the message says. With OVN, source ranges need `manage-security-groups`.",
    )
    CANNOT_READ_BACK = (
        "CannotReadBack",
        Group.BLOCKED,
        "The cloud hides the project's resources from this credential, so nothing more is created.",
        "Use a credential that has the reader role as well as member. An application credential keeps "
        "the roles that it was made with, so make a new one.",
    )
    CERTIFICATE_REFUSED = (
        "CertificateRefused",
        Group.BLOCKED,
        "A Secret holds no usable key pair, or its certificate has expired or is for none of the "
        "Ingress's hosts. The old certificate goes on serving.",
        "Correct the Secret.",
    )
    CONFLICT = (
        "Conflict",
        Group.BLOCKED,
        "Something else holds the port, address or name.",
        "Something else has taken it. Free it, or ask for another.",
    )
    FORBIDDEN = (
        "Forbidden",
        Group.BLOCKED,
        "The cloud's policy refuses the call.",
        "The credential lacks a role, often load-balancer_member or creator, or the cloud's policy "
        "forbids this.",
    )
    HOST_TAKEN = (
        "HostTaken",
        Group.BLOCKED,
        "On a load balancer that namespaces share, an Ingress asks for requests that are another namespace's.",
        "Give each rule a host of its own namespace.",
        "ingress-groups.md#across-namespaces",
    )
    IMMUTABLE_FIELD = (
        "ImmutableField",
        Group.BLOCKED,
        "A field of a Cluster API spec was changed that cannot change after provisioning.",
        "Put it back.",
    )
    IN_ERROR = (
        "InError",
        Group.BLOCKED,
        "A resource is in ERROR, and writing it again has not helped or is not safe.",
        "Ask the cloud's operator to repair it, with a failover if it is a load balancer.",
        "operating.md#replacing-a-load-balancer-in-error",
    )
    INSTANCE_DELETED = (
        "InstanceDeleted",
        Group.BLOCKED,
        "A machine's server was deleted from outside.",
        "Delete the Machine, to have it replaced.",
    )
    INSTANCE_NOT_READY = (
        "InstanceNotReady",
        Group.BLOCKED,
        "A machine's server is stopped, or otherwise not running.",
        "Start it.",
    )
    INTERNAL_ERROR = (
        "InternalError",
        Group.BLOCKED,
        "A fault in Moorage. Other owners carry on.",
        "Report it, with the traceback from the log.",
    )
    IN_USE = (
        "InUse",
        Group.BLOCKED,
        "Something that is not this owner's uses a resource that is to be deleted or taken.",
        "Delete what uses it, or move that elsewhere.",
    )
    INVALID_IDENTITY = (
        "InvalidIdentity",
        Group.BLOCKED,
        "The Secret that `identityRef` names is missing or unusable.",
        "Correct it, or the reference.",
    )
    INVALID_SETTINGS = (
        "InvalidSettings",
        Group.BLOCKED,
        "An annotation, field or setting cannot be used, such as an `internal-network-name` that matches "
        "none of a Node's networks. What depends on it is held back.",
        "Correct it.",
        "services.md#settings-that-cannot-be-used",
    )
    INVALID_SPEC = (
        "InvalidSpec",
        Group.BLOCKED,
        "A Cluster API spec or its bootstrap Secret cannot be read.",
        "Correct what the message names.",
    )
    KUBERNETES_REFUSED = (
        "KubernetesRefused",
        Group.BLOCKED,
        "The API server refuses a write of the owner's finalizer, annotations or status.",
        "Correct the value that the message names, the controller's RBAC, or the admission policy.",
    )
    LOGIN_FAILED = (
        "LoginFailed",
        Group.BLOCKED,
        "Keystone refuses the credentials. Tries are spaced out, so that the user is not locked.",
        "Correct the credentials; `moorage doctor` checks them.",
    )
    NEEDS_ADOPTION = (
        "NeedsAdoption",
        Group.BLOCKED,
        "The owner points at resources that its namesake made in another cluster.",
        "After a restore, adopt them; `moorage gc --list-scopes` shows their scope. If that cluster ran OCCM, "
        "restore the Service's status instead. For a copy, create it again without its annotations and status.",
        "restoring.md",
    )
    NEWER_LEDGER = (
        "NewerLedger",
        Group.BLOCKED,
        "A later release wrote `moorage/ledger`.",
        "Run that release or a later one.",
    )
    NO_CERTIFICATE = (
        "NoCertificate",
        Group.BLOCKED,
        "A TLS port has no usable certificate.",
        "Create or correct the Secret.",
    )
    NO_MEMBERS = (
        "NoMembers",
        Group.BLOCKED,
        "No Node can be a member.",
        "Check the Nodes, their labels and `node-selector`.",
    )
    NO_NODE_PORT = (
        "NoNodePort",
        Group.BLOCKED,
        "A port of a Service has no node port, and its Pods are not known to be within reach.",
        "Remove `allocateLoadBalancerNodePorts: false`, set `nodePort`, or ask for `moorage/members: pods`.",
    )
    NO_ROUTE = (
        "NoRoute",
        Group.BLOCKED,
        "No router joins the subnet to the external network.",
        "Attach the subnet to a router whose gateway is on the external network.",
    )
    NOT_CONVERGING = (
        "NotConverging",
        Group.BLOCKED,
        "The cloud accepts a write, and it does not take effect.",
        "Look for something that undoes it, and in the service's own log.",
    )
    NOT_FOUND = (
        "NotFound",
        Group.BLOCKED,
        "Something that a setting names does not exist, or is hidden from this project.",
        "Check the names and ids in the settings, or have the resource shared with the project.",
    )
    OTHER_CONTROLLER = (
        "OtherController",
        Group.BLOCKED,
        "octavia-ingress-controller still manages this Ingress.",
        "Stop it.",
    )
    MAX_IPS_REACHED = (
        "MaxIPsReached",
        Group.BLOCKED,
        "An OpenStackFloatingIPPool has given out `maxIPs` addresses, and a further claim waits.",
        "Raise `maxIPs`, or delete a claim.",
    )
    PART_MISSING = (
        "PartMissing",
        Group.BLOCKED,
        "A server has lost a port, trunk or volume that it can only be given when it is made.",
        "Replace the server.",
    )
    PORT_CONFLICT = (
        "PortConflict",
        Group.BLOCKED,
        "Another listener has the port on a shared load balancer, or a Gateway lacks one that a lent address serves.",
        "Use another port or load balancer, or give the Gateway that port.",
    )
    PROXY_UNAVAILABLE = (
        "ProxyUnavailable",
        Group.BLOCKED,
        "A Gateway's proxy has no ready Pod, or its newest configuration has not been rolled out.",
        "See the Pods and Events of the Deployment that it names.",
        "gateway.md#the-proxy",
    )
    QUOTA_EXCEEDED = (
        "QuotaExceeded",
        Group.BLOCKED,
        "A quota is used up, or a subnet has no free address.",
        "Have the quota raised, or free some of it.",
    )
    REFUSED = (
        "Refused",
        Group.BLOCKED,
        "The cloud calls a value invalid.",
        "Correct the setting that the cloud names.",
    )
    SHARING_REFUSED = (
        "SharingRefused",
        Group.BLOCKED,
        "The owner names a load balancer or a secret that it may not use.",
        "Name another, or remove the annotation. Across namespaces, the holder consents with "
        "`moorage/share-with`.",
    )
    STUCK = (
        "Stuck",
        Group.BLOCKED,
        "A resource has been pending for longer than `stuck-after`.",
        "Only the cloud's operator can free it. Give them the id.",
    )
    UNSUPPORTED = (
        "Unsupported",
        Group.BLOCKED,
        "This cloud, version or provider lacks a feature or a service.",
        "Do without the feature, or choose a provider, region or cloud that has it.",
    )
    WRONG_PROJECT = (
        "WrongProject",
        Group.BLOCKED,
        "The owner's resources are in another project or region than the credentials.",
        "Go back to credentials for that project.",
        "operating.md#credentials-for-another-project",
    )
    WRONG_SCOPE = (
        "WrongScope",
        Group.BLOCKED,
        "The annotation `moorage/cluster-id` of a Cluster API object was changed.",
        "Put its old value back.",
    )

    SYNC_LOAD_BALANCER_FAILED = (
        "SyncLoadBalancerFailed",
        Group.EVENT,
        "A Service that is blocked.",
        "Follow the remedy of the reason in the message.",
    )
    FAILED = (
        "Failed",
        Group.EVENT,
        "Any other owner that is blocked.",
        "Follow the remedy of the reason in the message.",
    )
    WAITING = (
        "Waiting",
        Group.EVENT,
        "An owner that waits for anything but the cloud's usual work.",
        "Follow the remedy of the reason in the message.",
    )
    SYNC_FAILED = (
        "SyncFailed",
        Group.EVENT,
        "A Node that cannot be initialised or refreshed.",
        "Follow the remedy of the reason in the message.",
    )
    FAILED_TO_CREATE_ROUTE = (
        "FailedToCreateRoute",
        Group.EVENT,
        "A Node whose route is not in place.",
        "Follow the remedy of the reason in the message.",
    )

    ADDRESS_LENT = (
        "AddressLent",
        Group.NOTICE,
        "The owner's floating IP leads to the Gateway that it is lent to.",
        "Remove the annotation to take it back, or delete the owner to leave it there.",
        "from-ingress-nginx.md",
    )
    ALLOWED_CIDRS_IGNORED = (
        "AllowedCIDRsIgnored",
        Group.NOTICE,
        "A cluster's `allowedCIDRs` has IPv6 ranges, which are left out.",
        "Remove them.",
    )
    ANNOTATION_IGNORED = (
        "AnnotationIgnored",
        Group.NOTICE,
        "An annotation's value cannot be read, or `network-id` contradicts `subnet-id`.",
        "Correct it.",
    )
    BACKEND_UNAVAILABLE = (
        "BackendUnavailable",
        Group.NOTICE,
        "An Ingress names a Service or port that cannot be used. Its routes answer 503.",
        "Create it, with a node port.",
    )
    CANNOT_CHANGE_IN_PLACE = (
        "CannotChangeInPlace",
        Group.NOTICE,
        "The cloud cannot change this field of a live resource.",
        "Put the setting back, or make the owner anew.",
    )
    DELETING_NODE_FAILED = (
        "DeletingNodeFailed",
        Group.NOTICE,
        "Kubernetes refused to delete a Node whose server is gone.",
        "Check the controller's RBAC.",
    )
    DRIFT_REPAIRED = (
        "DriftRepaired",
        Group.NOTICE,
        "Something changed in the cloud unasked, and is being put back: it was edited by hand, went to "
        "ERROR, or a write arrived very late.",
        "Make edits on the owner instead.",
    )
    FAMILY_NOT_SERVED = (
        "FamilyNotServed",
        Group.NOTICE,
        "Both IP families are asked for, and one has no address, no members or no source range.",
        "The message says what is lacking.",
        "services.md#dual-stack",
    )
    FLAVOR_NOT_FOUND = (
        "FlavorNotFound",
        Group.NOTICE,
        "Octavia has no flavor of that name, so its default is used.",
        "Correct the name.",
    )
    LEFT_AS_FOUND = (
        "LeftAsFound",
        Group.NOTICE,
        "A difference from before the takeover was not applied to live traffic.",
        "Edit the owner when it may be applied.",
    )
    LEFT_BEHIND = (
        "LeftBehind",
        Group.NOTICE,
        "A resource was not deleted, because somebody else uses it. It is yours now.",
        "Delete it by hand when it is free.",
    )
    LOAD_BALANCER_AVAILABILITY_ZONES_IGNORED = (
        "LoadBalancerAvailabilityZonesIgnored",
        Group.NOTICE,
        "This Octavia has no availability zones.",
        "Remove the setting.",
    )
    LOAD_BALANCER_EXTERNAL_NETWORK_SEARCH_FAILED = (
        "LoadBalancerExternalNetworkSearchFailed",
        Group.NOTICE,
        "No external network was found, so there is no floating IP.",
        "Set `floating-network-id`, or make the owner internal.",
    )
    LOAD_BALANCER_FLAVOR_IGNORED = (
        "LoadBalancerFlavorIgnored",
        Group.NOTICE,
        "This Octavia has no flavors.",
        "Remove the setting.",
    )
    LOAD_BALANCER_FLOATING_IP_SKIPPED = (
        "LoadBalancerFloatingIPSkipped",
        Group.NOTICE,
        "An IPv6 Service gets no floating IP.",
        "Annotate it as internal.",
    )
    LOAD_BALANCER_FORCED_INTERNAL = (
        "LoadBalancerForcedInternal",
        Group.NOTICE,
        "`internal-lb` in cloud.conf overrides the annotation.",
        "Remove one of the two.",
    )
    LOAD_BALANCER_LB_METHOD_UNKNOWN = (
        "LoadBalancerLbMethodUnknown",
        Group.NOTICE,
        "The algorithm is none of Octavia's usual ones.",
        "Check its spelling.",
    )
    MEMBER_REFUSED = (
        "MemberRefused",
        Group.NOTICE,
        "A Node has the load balancer's own address, and is left out.",
        "Correct the Node's address.",
    )
    NO_CLEAR_ANSWER = (
        "NoClearAnswer",
        Group.NOTICE,
        "A write got no reply, or a server error. Moorage finds out what became of it, and carries on.",
        "If it keeps happening, tell the cloud's operator. If these are timeouts, raise `request-timeout`.",
    )
    NODE_NOT_DELETED = (
        "NodeNotDeleted",
        Group.NOTICE,
        "A Node's server was not found, and that is not proof enough that it is gone.",
        "Check the project and region, or delete the Node by hand.",
    )
    PODS_NOT_ROUTED = (
        "PodsNotRouted",
        Group.NOTICE,
        "The members are Pods, and no Node says that the cloud has a route to its Pods.",
        "Nothing, if the network routes them in another way. `moorage doctor --pods` checks.",
        "pods.md#reaching-pods",
    )
    PROVIDER_NOT_FOUND = (
        "ProviderNotFound",
        Group.NOTICE,
        "Octavia has no provider of that name, so its default is used.",
        "Correct the name.",
    )
    REPAIRING = (
        "Repairing",
        Group.NOTICE,
        "A part in ERROR is being written again.",
        "If it keeps happening, ask the cloud's operator for the cause.",
    )
    REPLACING = (
        "Replacing",
        Group.NOTICE,
        "Something in ERROR, or slow to be deleted, is being made anew.",
        "If it repeats, ask the cloud's operator for the cause.",
    )
    ROUTE_CHANGES = (
        "RouteChanges",
        Group.NOTICE,
        "After a takeover, some requests would reach another backend.",
        "Check the paths and their `pathType`.",
    )
    ROUTE_HIDDEN = (
        "RouteHidden",
        Group.NOTICE,
        "An Ingress, or its group, lists a route twice. The first wins.",
        "Remove one.",
    )
    STALE_SETTING = (
        "StaleSetting",
        Group.NOTICE,
        "A setting that counts only at creation can no longer be used. What exists is kept up.",
        "Correct it before the load balancer or its address has to be made anew.",
    )
    TWIN_IN_USE = (
        "TwinInUse",
        Group.NOTICE,
        "A second copy of a resource is in use, and so is left.",
        "Move its users to the published one. Moorage then deletes it.",
    )
    UNAVAILABLE_LOAD_BALANCER = (
        "UnAvailableLoadBalancer",
        Group.NOTICE,
        "No Node can be a member, or the members' subnet is of another IP family.",
        "Check the Nodes, their labels, `node-selector` and `member-subnet-id`.",
    )
    UNCLAIMED_LOAD_BALANCER = (
        "UnclaimedLoadBalancer",
        Group.NOTICE,
        "OCCM was stopped while it made a load balancer of this name, and nothing proves whose that is.",
        "Delete it if no other cluster uses it.",
    )
    UNKNOWN_ANNOTATION = (
        "UnknownAnnotation",
        Group.NOTICE,
        "An annotation under our prefix means nothing.",
        "Check its spelling.",
    )

    ADDONS = (
        "Addons",
        Group.COMMAND,
        "`cluster update` will apply the cluster's add-ons, or cannot read one of its manifests.",
        "Nothing, if that is meant. Otherwise correct `addons`, `storage` or `backups` in the cluster file.",
    )
    CANNOT_MOVE = (
        "CannotMove",
        Group.COMMAND,
        "`adopt` cannot move a mark that is in a name, which cannot change.",
        "Let the controller make another, and run `gc` to remove this one.",
    )
    CONTROLLER_IMAGE = (
        "ControllerImage",
        Group.COMMAND,
        "`cluster update` will change the image or the code that the cloud controller runs.",
        "Nothing, if that is meant.",
    )
    INTERRUPTED = (
        "Interrupted",
        Group.COMMAND,
        "The Terraform run was stopped before this write was sent.",
        "Apply again.",
    )
    KEPT = (
        "Kept",
        Group.COMMAND,
        "`gc` leaves the floating IP allocated.",
        "Release it by hand when it is not needed.",
    )
    MATCHED_BY_NAME = (
        "MatchedByName",
        Group.COMMAND,
        "`adopt` has found an object of this name, which points at none of these resources.",
        "Check that you named the right cluster.",
    )
    OUTDATED = (
        "Outdated",
        Group.COMMAND,
        "Servers were made with another version, image, size or settings than the cluster file has now.",
        "Replace them with `cluster rolling-update --yes`.",
    )
    OWNER_RETURNED = (
        "OwnerReturned",
        Group.COMMAND,
        "An object of the same name appeared while `gc` was at work, and inherits the rest.",
        "Nothing needs to be done.",
    )
    SHARED = (
        "Shared",
        Group.COMMAND,
        "`gc` removes only this owner's part of the load balancer, unless it is the last.",
        "Nothing needs to be done.",
    )
    TIMED_OUT = (
        "TimedOut",
        Group.COMMAND,
        "The time that a command or a Terraform resource allows ran out.",
        "Run the command again; it carries on from there.",
    )

    CERTIFICATE_EXPIRING = (
        "CertificateExpiring",
        Group.SERVING,
        "A certificate has less than a fifth of its life left, and less than 14 days.",
        "Renew the Secret. If cert-manager should have, see why its Certificate is not ready.",
    )
    EMPTY_POOL = (
        "EmptyPool",
        Group.SERVING,
        "A pool has no members, so its requests fail.",
        "Check that the backend exists, and has a node port on an eligible Node or a ready Pod.",
    )
    NO_HEALTHY_MEMBERS = (
        "NoHealthyMembers",
        Group.SERVING,
        "Every member of a pool fails its health check, so its requests fail.",
        "Check that the Pods answer, and that the security groups let the load balancer reach the members.",
    )
    NO_READY_PODS = (
        "NoReadyPods",
        Group.SERVING,
        "No Service behind a pool has a ready endpoint, so its requests fail.",
        "Check the Service's selector, and why its Pods are not ready.",
    )


# The notices of trouble that Moorage gets over by itself. No state shows it afterwards, so these are remembered.
RECOVERIES = (Reason.DRIFT_REPAIRED, Reason.NO_CLEAR_ANSWER, Reason.REPAIRING)
